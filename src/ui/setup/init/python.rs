//! The proposal for a Python project: an environment inside the workspace, and its tests.

use std::path::Path;

use super::options::Trust;
use super::proposal::{Proposal, argv, text};
use crate::base::text::file;
use crate::config::{FILE_LIMIT, paths};

pub const INTERPRETER: &str = ".venv/bin/python";
pub const REQUIREMENTS: [&str; 10] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "requirements-test.txt",
    "requirements_test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
    "requirements/base.txt",
    "requirements/dev.txt",
    "requirements/test.txt",
];
const MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"];
/// The usual names of the extra or the group that holds what the tests need.
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];
const MOST_TEST_FILES: usize = 50;

/// `None` if it is no Python project.
pub fn read(checkout: &Path, trust: Trust) -> Option<Proposal> {
    let has = |name: &str| checkout.join(name).is_file();
    let declared: String = MANIFESTS.iter().chain(&REQUIREMENTS).map(|name| text(checkout, name)).collect();
    let names_pytest = declared.contains("pytest")
        || ["pytest.ini", "conftest.py", "tests/conftest.py"].into_iter().any(has);
    let extras = groups(&text(checkout, "pyproject.toml"), "[project.optional-dependencies]");
    // These tools keep their environments in the home folder, which a sandbox hides.
    let local =
        |variable: &str| if trust == Trust::Sandbox { format!("env {variable}=true") } else { String::new() };
    let (tool, setup) = if has("uv.lock") {
        ("uv", extras.iter().fold("uv sync --frozen".into(), |line, extra| format!("{line} --extra {extra}")))
    } else if has("poetry.lock") {
        ("poetry", format!("{} poetry install", local("POETRY_VIRTUALENVS_IN_PROJECT")))
    } else if has("Pipfile.lock") {
        ("pipenv", format!("{} pipenv sync --dev", local("PIPENV_VENV_IN_PROJECT")))
    } else {
        let is_python = MANIFESTS.into_iter().chain(REQUIREMENTS).any(has);
        return is_python.then(|| with_pip(checkout, trust, names_pytest, &extras));
    };
    let commands = ["pytest", "ruff"].map(|program| format!("{tool} run {program}"));
    let check = if names_pytest {
        Some("pytest".into())
    } else {
        unittest(checkout).map(|module| format!("python -m {module}"))
    };
    Some(Proposal {
        setup: vec![argv(&setup)],
        check: check.map(|check| argv(&format!("{tool} run {check}"))),
        commands: commands.into(),
    })
}

fn with_pip(checkout: &Path, trust: Trust, names_pytest: bool, extras: &[&str]) -> Proposal {
    let project = text(checkout, "pyproject.toml");
    let is_package = checkout.join("setup.py").is_file()
        || project.lines().any(|line| ["[project]", "[build-system]"].contains(&line.trim()));
    let module = if names_pytest {
        Some("pytest".into())
    } else {
        unittest(checkout).or_else(|| (!test_files(checkout).is_empty()).then(|| "pytest".into()))
    };

    let mut setup = vec![argv("python3 -m venv .venv")];
    if !text(checkout, ".gitignore").lines().any(|line| line.trim().trim_matches(['/', '*']) == ".venv") {
        setup.push(["sh", "-c", "echo '*' >.venv/.gitignore"].map(String::from).into());
    }
    let files = REQUIREMENTS.iter().filter(|name| checkout.join(name).is_file());
    let mut wanted: Vec<_> = files.map(|name| format!("-r {name}")).collect();
    if is_package {
        wanted.push(if extras.is_empty() { "-e .".into() } else { format!("-e .[{}]", extras.join(",")) });
    }
    let groups = groups(&project, "[dependency-groups]");
    // `--group` came with pip 25.1.
    setup.extend((!groups.is_empty()).then(|| argv(&format!("{INTERPRETER} -m pip install -q pip>=25.1"))));
    wanted.extend(groups.iter().map(|group| format!("--group {group}")));
    wanted.extend(module.clone().filter(|module| module == "pytest"));
    setup.extend(
        (!wanted.is_empty()).then(|| argv(&format!("{INTERPRETER} -m pip install -q {}", wanted.join(" ")))),
    );

    let search_path = if !is_package && checkout.join("src").is_dir() { "PYTHONPATH=src " } else { "" };
    let mut commands =
        ["pytest", "python3 -m pytest", "python3 -m unittest", ".venv/bin/pytest"].map(String::from).to_vec();
    for prefix in [""].into_iter().chain(Some(search_path).filter(|path| !path.is_empty())) {
        commands.extend(["pytest", "unittest"].map(|module| format!("{prefix}{INTERPRETER} -m {module}")));
    }
    if trust == Trust::Dev {
        commands.extend(["python", ".venv/bin/pip", ".venv/bin/ruff", ".venv/bin/mypy"].map(String::from));
    }
    let env = if search_path.is_empty() { "" } else { "env " };
    Proposal {
        setup,
        check: module.map(|module| argv(&format!("{env}{search_path}{INTERPRETER} -m {module}"))),
        commands,
    }
}

/// The `TEST_GROUPS` that are keys of this table of `pyproject.toml`.
fn groups(project: &str, heading: &str) -> Vec<&'static str> {
    let table = project
        .lines()
        .skip_while(|line| !line.starts_with(heading))
        .skip(1)
        .take_while(|line| !line.starts_with('['));
    let keys: Vec<_> = table.filter_map(|line| Some(line.split_once('=')?.0.trim())).collect();
    TEST_GROUPS.into_iter().filter(|name| keys.contains(name)).collect()
}

/// The module and its arguments, if all of the tests are written for `unittest`.
fn unittest(checkout: &Path) -> Option<String> {
    let files = test_files(checkout);
    let (folder, _) = files.first()?;
    let is_found = folder.is_empty() || checkout.join(folder).join("__init__.py").is_file();
    let module = if is_found { "unittest".into() } else { format!("unittest discover -s {folder}") };
    files.iter().all(|(_, text)| text.contains("unittest") && !text.contains("pytest")).then_some(module)
}

/// The folder and the text of each.
fn test_files(checkout: &Path) -> Vec<(&'static str, String)> {
    let in_folder = |folder: &'static str| {
        let files = file::list(&checkout.join(folder), &["py"]).unwrap_or_default();
        let is_test = |path: &std::path::PathBuf| {
            path.file_name().is_some_and(|name| paths::text(name.as_ref()).starts_with("test"))
        };
        files
            .into_iter()
            .filter(is_test)
            .map(move |path| (folder, file::read_text(&path, FILE_LIMIT).unwrap_or_default()))
    };
    ["tests", "test", ""].into_iter().flat_map(in_folder).take(MOST_TEST_FILES).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layout_installs_what_its_tests_need() {
        let package =
            "[project]\n[project.optional-dependencies]\ndocs = []\ndev = ['pytest']\n[tool.x]\ntest = 1";
        for (files, install, check) in [
            (&[("pyproject.toml", package)][..], "-q -e .[dev] pytest", ".venv/bin/python -m pytest"),
            (
                &[("pyproject.toml", package), ("uv.lock", "")],
                "uv sync --frozen --extra dev",
                "uv run pytest",
            ),
            (&[("pyproject.toml", "[dependency-groups]\ntest = []")], "-q --group test", ""),
            (
                &[("Pipfile.lock", ""), ("test_a.py", "unittest")],
                "PIPENV_VENV_IN_PROJECT=true pipenv sync --dev",
                "pipenv run python -m unittest",
            ),
            (
                &[("requirements.txt", ""), ("src/a.py", ""), ("tests/test_a.py", "def test_a(): ...")],
                "-q -r requirements.txt pytest",
                "env PYTHONPATH=src .venv/bin/python -m pytest",
            ),
        ] {
            let folder = tempfile::tempdir().unwrap();
            for (name, text) in files {
                let path = folder.path().join(name);
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, text).unwrap();
            }
            let proposal = read(folder.path(), Trust::Sandbox).unwrap();
            assert!(proposal.setup.last().unwrap().join(" ").ends_with(install), "{proposal:?}");
            assert_eq!(proposal.check.unwrap_or_default().join(" "), check);
        }
    }
}
