//! The bundled read-only subagents. Each is one file, in the form that Claude Code's own `agents` folder takes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::base::sort;
use crate::base::text::{file, words};
use crate::config::session_settings::ENGINES;
use crate::config::{FILE_LIMIT, front_matter};

/// In the order of `ENGINES`.
const TEXTS: [&str; ENGINES.len()] = [
    include_str!("../../../../assets/engines/memory.md"),
    include_str!("../../../../assets/engines/interpretation.md"),
    include_str!("../../../../assets/engines/epistemic.md"),
    include_str!("../../../../assets/engines/action-gate.md"),
    include_str!("../../../../assets/engines/goals.md"),
    include_str!("../../../../assets/engines/curiosity.md"),
];
/// The hash of each file as it was installed, which tells an edit from an older version.
const MANIFEST: &str = ".agent-worker-engines.json";

#[derive(Clone, Copy, PartialEq)]
pub enum Installed {
    Written,
    Current,
    /// The user's own file stays, and the bundled one is written beside it.
    Beside,
}

/// The value of `--agents`.
pub(super) fn definitions(names: &[&str]) -> Value {
    let chosen = ENGINES.into_iter().zip(TEXTS).filter(|(name, _)| names.contains(name));
    Value::Object(sort::collect(
        chosen.filter_map(|(name, text)| Some((name.to_string(), definition(text)?))),
    ))
}

fn definition(text: &str) -> Option<Value> {
    let block = front_matter::front_matter(text)?;
    let keys: BTreeMap<_, _> =
        sort::collect(text[block.yaml].lines().filter_map(|line| line.split_once(": ")));
    Some(json!({
        "description": keys.get("description")?,
        "tools": keys.get("tools")?.split(", ").collect::<Vec<_>>(),
        "model": keys.get("model")?,
        "maxTurns": keys.get("maxTurns")?.parse::<u32>().ok()?,
        "omitClaudeMd": true,
        "prompt": text[block.rest].trim(),
    }))
}

pub fn install(claude_folder: &Path) -> Result<Vec<(PathBuf, Installed)>> {
    let folder = claude_folder.join("agents");
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let write = |path: &Path, bytes: &[u8]| {
        file::write_atomic(path, bytes).with_context(|| format!("cannot write {}", path.display()))
    };
    let manifest = file::read_text(&folder.join(MANIFEST), FILE_LIMIT).unwrap_or_default();
    let mut hashes: BTreeMap<String, String> = serde_json::from_str(&manifest).unwrap_or_default();
    let mut results = Vec::new();
    for (name, text) in ENGINES.into_iter().zip(TEXTS) {
        let path = folder.join(format!("{name}.md"));
        let found = file::read_text(&path, FILE_LIMIT).ok();
        let is_ours = found.as_ref().is_some_and(|found| hashes.get(name) == Some(&words::digest(found, 64)));
        let (path, how) = match found {
            Some(found) if found == text => (path, Installed::Current),
            _ if is_ours || path.symlink_metadata().is_err() => (path, Installed::Written),
            _ => (path.with_extension("md.new"), Installed::Beside),
        };
        if how != Installed::Current {
            write(&path, text.as_bytes())?;
        }
        if how != Installed::Beside {
            hashes.insert(name.into(), words::digest(text, 64));
        }
        results.push((path, how));
    }
    write(&folder.join(MANIFEST), &serde_json::to_vec(&hashes)?)?;
    Ok(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_has_its_model_and_turns() {
        let all = definitions(&ENGINES);
        let found = ENGINES
            .map(|name| (all[name]["model"].as_str().unwrap(), all[name]["maxTurns"].as_u64().unwrap()));
        assert_eq!(
            found,
            [("haiku", 8), ("sonnet", 3), ("sonnet", 2), ("sonnet", 4), ("haiku", 4), ("sonnet", 3)]
        );
    }

    #[test]
    fn an_older_version_is_replaced_and_an_edit_stays() {
        let home = tempfile::tempdir().unwrap();
        install(home.path()).unwrap();
        let path = |name: &str| home.path().join("agents").join(name);
        std::fs::write(path("memory.md"), "older").unwrap();
        std::fs::write(path(MANIFEST), json!({"memory": words::digest("older", 64)}).to_string()).unwrap();
        std::fs::write(path("goals.md"), "edited").unwrap();

        install(home.path()).unwrap();

        let texts = ["memory.md", "goals.md", "goals.md.new"]
            .map(|name| std::fs::read_to_string(path(name)).unwrap());
        assert_eq!(texts, [TEXTS[0], "edited", TEXTS[4]]);
    }
}
