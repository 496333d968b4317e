//! Imports point only down the table in `docs/development/architecture.md`, and never in a cycle.
#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex_lite::Regex;

/// The code of each module that is in the binary, by a path such as `run/live`.
type Sources = BTreeMap<String, String>;
type Graph = BTreeMap<String, BTreeSet<String>>;

const TEST_ONLY: [&str; 7] =
    ["simulation", "sabotage", "fuzz", "tests", "suite", "test_server", "recorded_tests"];

fn read(folder: &Path, module: &str, sources: &mut Sources) {
    let comment = Regex::new(r"(?m)^\s*//.*").unwrap();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        if TEST_ONLY.contains(&name) || (module.is_empty() && path.is_file()) {
            continue;
        } else if path.is_dir() {
            read(&path, &join(module, name), sources);
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = comment.replace_all(text.split("mod tests {").next().unwrap(), "").into_owned();
            sources.insert(if name == "mod" { module.into() } else { join(module, name) }, code);
        }
    }
}

fn join(module: &str, name: &str) -> String {
    format!("{module}/{name}").trim_matches('/').into()
}

/// `a::{b, c::{self, d}}` gives `a/b`, `a/c` and `a/c/d`.
fn flatten(tree: &str) -> Vec<String> {
    let (mut paths, mut open, mut path) = (Vec::new(), vec![String::new()], String::new());
    let tokens = Regex::new(r" as \w+|\w+|[{},*]").unwrap();
    for token in tokens.find_iter(&format!("{tree},")).map(|token| token.as_str()) {
        match token {
            "{" => open.push(path.clone()),
            "," | "}" => {
                paths
                    .extend((Some(&path) != open.last()).then(|| path.trim_end_matches("/self").to_string()));
                open.truncate(open.len() - usize::from(token == "}"));
                path = open.last().unwrap().clone();
            }
            name if !name.starts_with(' ') => path = join(&path, name),
            _ => {}
        }
    }
    paths
}

fn absolute(module: &str, path: &str) -> String {
    match path.split_once('/') {
        Some(("crate", rest)) => rest.into(),
        Some(("super", rest)) => absolute(module.rsplit_once('/').map_or("", |(parent, _)| parent), rest),
        _ => join(module, path),
    }
}

/// The module that defines what `path` names, past any `pub use`.
fn defining_module(sources: &Sources, path: &str) -> Option<String> {
    let mut prefixes = std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0));
    let module = prefixes.find(|prefix| sources.contains_key(*prefix))?;
    let Some(name) = path[module.len()..].split('/').nth(1) else { return Some(module.into()) };
    let exports =
        sources[module].split("\npub use ").skip(1).flat_map(|rest| flatten(rest.split(';').next().unwrap()));
    for export in exports.map(|export| absolute(module, &export)) {
        let defines = |file: &str| {
            ["struct", "enum", "trait", "type", "fn"].iter().any(|kind| {
                [" ", "(", "<", ":"]
                    .iter()
                    .any(|end| sources[file].contains(&format!("pub {kind} {name}{end}")))
            })
        };
        match export.rsplit_once('/') {
            Some((file, "*")) if defines(file) => return Some(file.into()),
            Some((_, exported)) if exported == name => return defining_module(sources, &export),
            _ => {}
        }
    }
    Some(module.into())
}

fn graph(sources: &Sources) -> Graph {
    let import = Regex::new(r"\buse ((?:crate|super)::[^;]*);|\b((?:crate|super)(?:::\w+)+)").unwrap();
    let imports_of = |(module, code): (&String, &String)| {
        let paths = import
            .captures_iter(code)
            .flat_map(|found| flatten(found.get(1).or(found.get(2)).unwrap().as_str()));
        let targets = paths.filter_map(|path| defining_module(sources, &absolute(module, &path)));
        (module.clone(), targets.filter(|target| target != module).collect())
    };
    sources.iter().map(imports_of).collect()
}

fn crate_graph() -> Graph {
    let mut sources = Sources::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), "", &mut sources);
    graph(&sources)
}

/// The modules that lie on a cycle, each with the next step of it.
fn cyclic(graph: Graph) -> Graph {
    let reaches = |from: &String, goal: &String| {
        let (mut seen, mut open) = (BTreeSet::new(), vec![from]);
        while let Some(module) = open.pop() {
            open.extend(graph[module].iter().filter(|target| seen.insert(*target)));
        }
        seen.contains(goal)
    };
    let steps =
        |module: &String| graph[module].iter().filter(|target| reaches(target, module)).cloned().collect();
    graph
        .keys()
        .filter(|module| reaches(module, module))
        .map(|module| (module.clone(), steps(module)))
        .collect()
}

#[test]
fn a_cycle_is_seen_through_groups_and_exports() {
    let files = [
        ("a", "\npub use x::X;\npub use y::*;"),
        ("a/x", "use crate::{b::{self}, c};\npub struct X {}"),
        ("a/y", "pub struct Y {}\nfn f() { super::X::new() }"),
        ("b", "use crate::a::Y as Z;"),
        ("c", ""),
    ];
    let sources = files.into_iter().map(|(module, code)| (module.into(), code.into())).collect();
    assert_eq!(cyclic(graph(&sources)).keys().collect::<Vec<_>>(), ["a/x", "a/y", "b"]);
}

#[test]
fn no_files_import_each_other_in_a_cycle() {
    let cycles = cyclic(crate_graph());
    assert!(cycles.is_empty(), "{cycles:#?}");
}

#[test]
fn imports_point_down() {
    let page = include_str!("../docs/development/architecture.md");
    let section = page.split("\n## ").find(|text| text.starts_with("Layers")).unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    let groups: Vec<_> = cells
        .enumerate()
        .flat_map(|(row, (names, _))| names.split("`, `").map(move |name| (name, row)))
        .collect();
    let group_of = |module: &str| {
        let found = groups.iter().find(|(name, _)| format!("{module}/").starts_with(&format!("{name}/")));
        *found.unwrap_or_else(|| panic!("`{module}` has no row in the table"))
    };
    let (mut faults, mut downward) = (Vec::new(), 0);
    for (module, targets) in crate_graph() {
        for target in targets {
            let (own, other) = (group_of(&module), group_of(&target));
            downward += usize::from(other.1 > own.1);
            faults.extend((other != own && other.1 <= own.1).then(|| format!("{module} imports {target}")));
        }
    }
    assert!(faults.is_empty() && downward > 0, "{faults:#?}");
}

#[test]
fn a_runners_flags_and_events_stay_in_its_adapter() {
    let claude =
        ["stream-json", "--permission-mode", "--allowedTools", "--mcp-config", "tool_use", "PreToolUse"];
    let codex =
        ["app-server", "thread/start", "turn/start", "turn/completed", "agentMessage", "approvalPolicy"];
    let mut sources = Sources::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), "", &mut sources);
    for (adapter, words) in [("services/runner/claude", claude), ("services/runner/codex", codex)] {
        let has_a_word = |code: &String| words.iter().any(|word| code.contains(word));
        let modules = sources.iter().filter(|(_, code)| has_a_word(code)).map(|(module, _)| module);
        let (inside, outside): (Vec<_>, Vec<_>) = modules.partition(|module| module.starts_with(adapter));
        assert!(!inside.is_empty() && outside.is_empty(), "{outside:?} use words of {adapter}");
    }
}
