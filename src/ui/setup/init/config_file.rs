//! Writes a new `config.yaml`, or adds an org to one and keeps every other byte.

use std::path::Path;

use anyhow::{Context, Result};

use super::setup::{Change, Setup, create_file};
use crate::base::text::{encoding, file, words};
use crate::config::yaml::{self, Node, quote};
use crate::config::{Config, FILE_LIMIT};

const HEADER: &str = "\
# agent-worker's settings. Relative paths start at this file's folder.
# Secrets go in the file `env` beside it. After a change, run `agent-worker doctor`.";

/// False if the org is not in the file, and a person has to add it.
pub fn save(setup: &Setup) -> Result<bool> {
    let (path, name) = (&setup.config.file, &setup.org.name);
    let mut entry = vec![format!("- name: {}", quote(name))];
    entry.extend(setup.org_lines.iter().map(|line| format!("  {line}")));
    match setup.change {
        Change::NewConfig => {
            let text =
                format!("{HEADER}\n{}\n\norgs:\n  {}\n", setup.top_lines.join("\n"), entry.join("\n  "));
            Config::parse(path, &text)?;
            let jobs = path.with_file_name("jobs");
            file::create_private_dir(&jobs).with_context(|| format!("cannot create {}", jobs.display()))?;
            create_file(path, &text)?;
        }
        Change::NewOrg => {
            if let Err(why) = add_org(path, &entry) {
                let (path, entry) = (path.display(), entry.join("\n  "));
                outln!(
                    "Kept {path}: {why:#}.\nAdd this under `orgs`, then run `init` again with the same org:\n  {entry}"
                );
                return Ok(false);
            }
            outln!("Added {name} to {}", path.display());
        }
        Change::None if setup.org_lines.is_empty() => outln!("Kept {}", path.display()),
        Change::None => {
            let (path, lines) = (path.display(), setup.org_lines.join("\n    "));
            outln!("Kept {path}. To use those commands, add this to {name}'s entry:\n    {lines}");
        }
    }
    Ok(true)
}

fn add_org(path: &Path, entry: &[String]) -> Result<()> {
    let (old, encoding) = encoding::decode(&file::read_bytes(path, FILE_LIMIT)?);
    let new = with_entry(&old, entry).filter(|new| adds_only_an_org(path, &old, new));
    let new = new.context("its `orgs` is written in a form that cannot be added to safely")?;
    Ok(file::write_atomic(path, &encoding::encode(&new, encoding))?)
}

/// After the last line of the block list under `orgs`, indented like its items.
fn with_entry(text: &str, entry: &[String]) -> Option<String> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let is_key = |line: &&str| {
        line.split_once(':').is_some_and(|(key, _)| key.trim_end().eq_ignore_ascii_case("orgs"))
    };
    let start = lines.iter().position(is_key)? + 1;
    let is_inside = |line: &str| line.starts_with([' ', '-']) && !line.trim().is_empty();
    let is_neutral = |line: &str| line.starts_with('#') || line.trim().is_empty();
    let length = lines[start..].iter().take_while(|line| is_inside(line) || is_neutral(line)).count();
    let block = &lines[start..start + length];
    let (indent, _) = block.iter().find(|line| line.trim_start().starts_with('-'))?.split_once('-')?;
    let (before, after) = lines.split_at(start + block.iter().rposition(|line| is_inside(line))? + 1);
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let separator = if before.last()?.ends_with('\n') { "" } else { newline };
    let added: String = entry.iter().map(|line| format!("{indent}{line}{newline}")).collect();
    Some(format!("{}{separator}{added}{}", before.concat(), after.concat()))
}

fn adds_only_an_org(path: &Path, old: &str, new: &str) -> bool {
    let (old, new) = (encoding::unix_newlines(old), encoding::unix_newlines(new));
    let Ok(Node::Map(mut entries)) = yaml::parse(path, &new, 1) else { return false };
    if let Some((_, Node::List(orgs))) = entries.iter_mut().find(|(key, _)| words::same(key, "orgs")) {
        orgs.pop();
    }
    yaml::parse(path, &old, 1) == Ok(Node::Map(entries)) && Config::parse(path, &new).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_follows_the_last_org_in_the_files_own_style() {
        for (old, new) in [
            ("orgs:\n- name: a", Some("orgs:\n- name: a\n- name: b\n")),
            (
                "Orgs: # all\r\n    - name: a\r\n\r\n# Slow\r\npoll_seconds: 60\r\n",
                Some("Orgs: # all\r\n    - name: a\r\n    - name: b\r\n\r\n# Slow\r\npoll_seconds: 60\r\n"),
            ),
            ("orgs: [{name: a}]\n", None),
        ] {
            assert_eq!(with_entry(old, &["- name: b".into()]).as_deref(), new);
        }
    }
}
