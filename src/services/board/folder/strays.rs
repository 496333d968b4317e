//! Files in the tracker's folder that have a task's front matter and are no task.

use crate::services::board::card::is_placeholder;

/// From Syncthing, Dropbox, Nextcloud, ownCloud, pCloud and Obsidian.
const SYNC_MARKS: [&str; 5] =
    [".sync-conflict-", "conflicted copy", "(conflict", "(case conflict", "_conflict-2"];
/// From `git mergetool`, each followed by a process id.
const MERGE_MARKS: [&str; 4] = ["_BACKUP_", "_BASE_", "_LOCAL_", "_REMOTE_"];
const BACKUP_ENDINGS: [&str; 7] = [".bak", ".backup", ".orig", ".old", ".tmp", ".swp", "~"];
const TEMPLATE_ENDINGS: [&str; 4] = [".template", ".tmpl", ".example", ".sample"];

/// Why the file is not claimed, with the fix. `text` is what follows its front matter.
pub fn reason(id: &str, title: &str, text: &str) -> Option<&'static str> {
    let name = id.to_lowercase();
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let stem = id.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_from_merge = stem != id && MERGE_MARKS.iter().any(|mark| stem.ends_with(mark));
    // An app may name a file `Untitled`, and a person may write the task in its text.
    let is_unwritten = is_placeholder(title) && (text.trim().is_empty() || title.contains(['{', '%']));
    if is_from_merge || SYNC_MARKS.iter().any(|mark| name.contains(mark)) {
        Some("its file is a copy from a conflict; merge it into the original, or rename it")
    } else if ends_with(&BACKUP_ENDINGS) {
        Some("its file is named like a backup; rename it if it is a task")
    } else if id == "README"
        || ends_with(&TEMPLATE_ENDINGS)
        || name.contains("template") && is_placeholder(id)
    {
        Some("its file is named like a README or a template; rename it if it is a task")
    } else {
        is_unwritten.then_some("it has no title of its own; give it one")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_templates_and_blank_files_are_told_from_tasks() {
        for id in [
            "fix.sync-conflict-20270104-221000-ABCDEFG",
            "fix (Ann's conflicted copy 2027-01-04)",
            "fix_LOCAL_4711",
            "fix.bak",
            "fix.md.orig",
            "README",
            "_template",
            "TASK-TEMPLATE",
            "bug.template",
        ] {
            assert!(reason(id, "Fix it", "Do it.").is_some(), "{id}");
        }
        for id in ["readme", "email-template", "merge-conflict-2", "backup", "fix copy", "Untitled"] {
            assert_eq!(reason(id, id, "Do it."), None, "{id}");
        }
        assert!(reason("Untitled 2", "Untitled 2", "\n").is_some());
        assert!(reason("a", "{{title}}", "Describe it here.").is_some());
        assert_eq!(reason("a", "{{name}} is shown in place of {{user}}", ""), None);
        assert_eq!(reason("fix-the-greeting", "fix-the-greeting", ""), None);
    }
}
