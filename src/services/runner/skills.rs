//! Skills: the repository's or the layer's own, else the one in the binary.

use std::io;
use std::path::{Path, PathBuf};

use crate::base::text::file;
use crate::config::{FILE_LIMIT, Problem, front_matter};

pub const EXECUTE_TASK: &str = "execute-task";
const BUNDLED: [(&str, &str); 3] = [
    (EXECUTE_TASK, include_str!("../../../assets/skills/execute-task/SKILL.md")),
    ("sweep-activity-log", include_str!("../../../assets/skills/sweep-activity-log/SKILL.md")),
    ("mine-session-waste", include_str!("../../../assets/skills/mine-session-waste/SKILL.md")),
];
const MOST_NAMED: usize = 5;

/// The skill's instructions, from the first of the repositories, the layer and the binary that has it.
pub fn text(name: &str, repositories: &[&Path], layer: &Path) -> Result<String, Problem> {
    let folders = repositories.iter().map(|repo| repo.join(".claude/skills")).chain([layer.join("skills")]);
    let text = match folders.filter_map(|folder| skill_file(&folder.join(name))).next() {
        Some(path) => file::read_text(&path, FILE_LIMIT)
            .map_err(|error| Problem::unreadable(&path, &error, "restore it"))?,
        None => BUNDLED
            .iter()
            .find(|(bundled, _)| *bundled == name)
            .map(|(_, text)| text.to_string())
            .unwrap_or_default(),
    };
    let instructions = front_matter::front_matter(&text).map_or(&text[..], |block| &text[block.rest]);
    Ok(format!("# Skill: {name}\n\n{}\n", instructions.trim()))
}

/// The layer's and the binary's skills that a prompt names. A plain word counts only beside the word "skill".
pub fn named_in<'a>(prompt: &'a str, layer: &Path) -> Vec<&'a str> {
    let words: Vec<_> = prompt
        .split(|c: char| !c.is_alphanumeric() && !"-_".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    let mut names = Vec::new();
    for (at, &word) in words.iter().enumerate() {
        let mut around = words.iter().skip(at.saturating_sub(1)).take(if at == 0 { 2 } else { 3 });
        let is_name = word.contains(['-', '_']) || around.any(|other| other.eq_ignore_ascii_case("skill"));
        let exists = || {
            BUNDLED.iter().any(|(name, _)| *name == word)
                || skill_file(&layer.join("skills").join(word)).is_some()
        };
        if is_name && names.len() < MOST_NAMED && !names.contains(&word) && exists() {
            names.push(word);
        }
    }
    names
}

fn skill_file(folder: &Path) -> Option<PathBuf> {
    let mut files = std::fs::read_dir(folder).ok()?.flatten();
    files.find(|file| file.file_name().eq_ignore_ascii_case("SKILL.md")).map(|file| file.path())
}

/// The folders of the layer's skills, but for the one that is in a task's system prompt.
pub(super) fn of_layer(layer: &Path) -> Vec<std::fs::DirEntry> {
    let folders = std::fs::read_dir(layer.join("skills")).into_iter().flatten().flatten();
    folders
        .filter(|folder| folder.file_name() != EXECUTE_TASK && skill_file(&folder.path()).is_some())
        .collect()
}

/// Makes a plugin of the layer's other skills under `into`, if it has any.
pub(super) fn offer(layer: &Path, into: &Path) -> io::Result<Option<PathBuf>> {
    let own = of_layer(layer);
    if own.is_empty() {
        return Ok(None);
    }
    let plugin = into.join("plugin");
    std::fs::create_dir_all(plugin.join(".claude-plugin"))?;
    std::fs::create_dir_all(plugin.join("skills"))?;
    std::fs::write(plugin.join(".claude-plugin/plugin.json"), r#"{"name":"worker"}"#)?;
    for folder in own {
        std::os::unix::fs::symlink(folder.path(), plugin.join("skills").join(folder.file_name()))?;
    }
    Ok(Some(plugin))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_names_a_skill_but_an_ordinary_word_does_not() {
        let layer = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(layer.path().join("skills/review")).unwrap();
        std::fs::write(layer.path().join("skills/review/SKILL.md"), "").unwrap();
        let named = |prompt| named_in(prompt, layer.path());
        assert_eq!(
            named("Use the `review` skill, then /mine-session-waste."),
            ["review", "mine-session-waste"]
        );
        assert_eq!(named("Please review the no-such skill."), [""; 0]);
    }

    #[test]
    fn the_repository_beats_the_layer_which_beats_the_binary() {
        let root = tempfile::tempdir().unwrap();
        let (repo, layer) = (root.path().join("repo"), root.path().join("layer"));
        let found = || text(EXECUTE_TASK, &[&repo], &layer).unwrap();
        assert!(found().contains("journal"));
        for (folder, words) in
            [(layer.join("skills"), "layer's way"), (repo.join(".claude/skills"), "repo's way")]
        {
            std::fs::create_dir_all(folder.join(EXECUTE_TASK)).unwrap();
            std::fs::write(
                folder.join("execute-task/SKILL.md"),
                format!("\u{feff}---\r\nname: x\r\n---\r\n{words}"),
            )
            .unwrap();
            assert_eq!(found(), format!("# Skill: execute-task\n\n{words}\n"));
        }
    }
}
