//! Imports point only down the table in `docs/architecture.md`.
#![cfg(test)]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// The crate's roots, and what is compiled only for tests.
const UNRANKED: [&str; 5] = ["lib", "main", "fuzz", "sabotage", "simulation"];

fn rows() -> BTreeMap<&'static str, usize> {
    let section =
        include_str!("../docs/architecture.md").split("\n## ").find(|text| text.starts_with("Layers"));
    let cells = section.unwrap().lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    cells.enumerate().flat_map(|(row, (names, _))| names.split("`, `").map(move |name| (name, row))).collect()
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).collect()
}

/// The top modules that `code` names: by `crate::`, alone or in a group, or by as many `super::` as its depth.
fn imports(code: &str, depth: usize) -> Vec<String> {
    let roots = Regex::new(&format!(r"\bcrate::|\b(super::){{{depth}}}")).unwrap();
    let mut names = Vec::new();
    for root in roots.find_iter(code) {
        let (mut rest, mut open) = (&code[root.end()..], 0);
        loop {
            let name = rest.trim_start_matches(['{', ',', ' ', '\n']);
            open += rest[..rest.len() - name.len()].matches('{').count();
            if open <= 1 {
                names.extend(name.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next());
            }
            let Some(end) = name.find(['{', ',', '}']).filter(|_| open > 0) else { break };
            rest = name[end..].trim_start_matches('}');
            open = open.saturating_sub(name.len() - end - rest.len());
            if open == 0 {
                break;
            }
        }
    }
    names.into_iter().filter(|name| !name.is_empty()).map(String::from).collect()
}

#[test]
fn every_way_to_import_is_seen() {
    let code =
        "use crate::{a::{x, y}, b};\nuse super::near;\nfn f() { super::super::c::g(1, 2); crate::d::h() }";
    assert_eq!(imports(code, 2), ["a", "b", "c", "d"]);
}

#[test]
fn imports_point_down() {
    let (rows, src) = (rows(), Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let (mut faults, mut downward) = (Vec::new(), 0);
    for file in sources(&src) {
        let path = file.strip_prefix(&src).unwrap().with_extension("");
        let parts: Vec<_> =
            path.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod").collect();
        if UNRANKED.contains(&parts[0]) {
            continue;
        }
        let own = rows.get(parts[0]).unwrap_or_else(|| panic!("`{}` has no row in the table", parts[0]));
        for name in imports(&fs::read_to_string(&file).unwrap(), parts.len()) {
            match rows.get(name.as_str()) {
                Some(row) if row > own => downward += 1,
                Some(_) if name != parts[0] => faults.push(format!("{} imports {name}", path.display())),
                _ => {}
            }
        }
    }
    assert!(faults.is_empty() && downward > 0, "{faults:#?}");
}
