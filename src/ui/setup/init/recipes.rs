//! Proposes each repository's commands from its lock and build files.

use std::path::Path;

use anyhow::Result;

use super::Options;
use super::ask::question;
use super::setup::Setup;
use crate::base::text::file;
use crate::config::FILE_LIMIT;
use crate::config::yaml::quote;
use crate::services::workspace;

/// The files that show a tool, its `setup`, and the commands that a session needs, its tests first.
/// The first in a group wins.
type Recipe = (&'static [&'static str], &'static str, &'static [&'static str]);

const GROUPS: [&[Recipe]; 8] = [
    &[
        (&["pnpm-lock.yaml"], "pnpm install --frozen-lockfile", &["pnpm test", "pnpm run"]),
        (&[".yarnrc.yml"], "yarn install --immutable", &["yarn test", "yarn run"]),
        (&["yarn.lock"], "yarn install --frozen-lockfile", &["yarn test", "yarn run"]),
        (&["bun.lock", "bun.lockb"], "bun install --frozen-lockfile", &["bun test", "bun run"]),
        (&["package-lock.json", "npm-shrinkwrap.json"], "npm ci", &["npm test", "npm run"]),
        (&["package.json"], "npm install --no-package-lock", &["npm test", "npm run"]),
    ],
    &[(&["Cargo.lock"], "cargo fetch --locked", CARGO), (&["Cargo.toml"], "", CARGO)],
    &[
        (&["uv.lock"], "uv sync --frozen", &["uv run pytest", "uv run ruff"]),
        (&["poetry.lock"], "poetry install", &["poetry run pytest", "poetry run ruff"]),
        (&["Pipfile.lock"], "pipenv sync --dev", &["pipenv run pytest"]),
        (
            &["pyproject.toml", "requirements.txt", "setup.py"],
            "",
            &["pytest", "python3 -m pytest", "python3 -m unittest"],
        ),
    ],
    &[(&["go.mod"], "go mod download", &["go test", "go build", "go vet", "gofmt"])],
    &[(&["Gemfile.lock"], "bundle install", &["bundle exec rake", "bundle exec rspec"])],
    &[(&["composer.lock"], "composer install", &["composer test", "vendor/bin/phpunit"])],
    &[
        (&["gradlew"], "", &["./gradlew test", "./gradlew build"]),
        (&["mvnw"], "", &["./mvnw test", "./mvnw verify"]),
        (&["pom.xml"], "", &["mvn test", "mvn verify"]),
    ],
    &[(&["mix.lock"], "mix deps.get", &["mix test", "mix compile", "mix format"])],
];
const CARGO: &[&str] = &["cargo test", "cargo build", "cargo check", "cargo clippy", "cargo fmt"];

#[derive(Debug, Default, PartialEq)]
struct Proposal {
    setup: Vec<&'static str>,
    commands: Vec<String>,
    check: Option<String>,
}

pub async fn propose(setup: &mut Setup, options: &Options) -> Result<()> {
    let mut lines = Vec::new();
    for repo in workspace::checkouts(&setup.org) {
        if setup.org.repos.iter().any(|(name, _)| name.eq_ignore_ascii_case(&repo.name)) {
            continue;
        }
        let proposal = read(&repo.checkout);
        if proposal.commands.is_empty() {
            let name = &repo.name;
            outln!("{name} has no build file that `init` knows; allow its tests in `allowed_tools`.");
        } else {
            lines.push(format!("  {}:", quote(&repo.name)));
            lines.extend(proposal.lines().iter().map(|line| format!("    {line}")));
        }
    }
    if lines.is_empty() {
        return Ok(());
    }
    outln!(
        "`setup` prepares each workspace, `check` must pass before Review, and a session may run `allowed_tools`:\n{}",
        lines.join("\n")
    );
    let text = "They run the repository's code as you. Use them";
    if setup.asker.confirm(question("--commands", &options.commands, text).or("yes")).await? {
        setup.org_lines.push("repos:".into());
        setup.org_lines.extend(lines);
    }
    Ok(())
}

fn read(checkout: &Path) -> Proposal {
    let mut proposal = Proposal::default();
    let applies = |(files, ..): &&Recipe| files.iter().any(|name| checkout.join(name).is_file());
    for (_, setup, commands) in GROUPS.iter().filter_map(|group| group.iter().find(applies)) {
        proposal.setup.extend(Some(*setup).filter(|setup| !setup.is_empty()));
        proposal.commands.extend(commands.iter().map(|command| command.to_string()));
    }
    for (program, name) in [("make", "Makefile"), ("just", "justfile")] {
        let text = file::read_text(&checkout.join(name), FILE_LIMIT).unwrap_or_default();
        let has = |target: &&str| {
            text.lines().any(|line| line.split_once(':').is_some_and(|(it, _)| it.trim_end() == *target))
        };
        let targets = ["test", "check", "lint", "build"].into_iter().filter(has);
        proposal.commands.extend(targets.map(|target| format!("{program} {target}")));
    }
    // Prefer the project's own target, which covers all of its languages.
    let own = ["make check", "make test", "just check", "just test"];
    let own = own.into_iter().find(|target| proposal.commands.iter().any(|command| command == target));
    let mut tests = GROUPS.iter().filter_map(|group| group.iter().find(applies)?.2.first());
    proposal.check = own.map(String::from).or_else(|| tests.find_map(|command| as_check(command, checkout)));
    proposal
}

/// `None` where the command would fail for want of tests, and so flag every task.
fn as_check(command: &str, checkout: &Path) -> Option<String> {
    let text = |name| file::read_text(&checkout.join(name), FILE_LIMIT).unwrap_or_default();
    let has_script = |name| {
        let manifest: serde_json::Value = serde_json::from_str(&text(name)).unwrap_or_default();
        let script = &manifest["scripts"]["test"];
        !script.is_null() && !script.to_string().contains("no test specified")
    };
    let has_tests = match command {
        "go test" => return Some("go test ./...".into()),
        "npm test" | "pnpm test" | "yarn test" | "bun test" => has_script("package.json"),
        "composer test" => has_script("composer.json"),
        "bundle exec rake" => checkout.join("Rakefile").is_file(),
        _ if command.ends_with("pytest") => ["pyproject.toml", "requirements.txt", "Pipfile", "pytest.ini"]
            .into_iter()
            .any(|name| text(name).contains("pytest")),
        _ => true,
    };
    has_tests.then(|| command.to_string())
}

impl Proposal {
    fn lines(&self) -> Vec<String> {
        let argvs: Vec<_> =
            self.setup.iter().map(|command| format!("[{}]", command.replace(' ', ", "))).collect();
        let rules: Vec<_> = self.commands.iter().map(|command| format!("\"Bash({command}:*)\"")).collect();
        let setup = match &argvs[..] {
            [] => None,
            [only] => Some(format!("setup: {only}")),
            several => Some(format!("setup: [{}]", several.join(", "))),
        };
        let check = self.check.iter().map(|command| format!("check: [{}]", command.replace(' ', ", ")));
        setup.into_iter().chain(check).chain([format!("allowed_tools: [{}]", rules.join(", "))]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ecosystem_counts_once_and_make_gets_only_its_harmless_targets() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["package.json", "pnpm-lock.yaml", "uv.lock", "Makefile"] {
            std::fs::write(folder.path().join(name), "deploy:\r\ntest: deps\r\n").unwrap();
        }
        let proposal = read(folder.path());
        assert_eq!(proposal.lines()[0], "setup: [[pnpm, install, --frozen-lockfile], [uv, sync, --frozen]]");
        assert_eq!(proposal.commands, ["pnpm test", "pnpm run", "uv run pytest", "uv run ruff", "make test"]);
        assert_eq!(proposal.lines()[1], "check: [make, test]");
    }

    #[test]
    fn a_package_without_tests_gets_no_check() {
        let folder = tempfile::tempdir().unwrap();
        for (script, check) in [("jest", Some("npm test")), ("echo Error: no test specified && exit 1", None)]
        {
            std::fs::write(
                folder.path().join("package.json"),
                format!(r#"{{"scripts": {{"test": "{script}"}}}}"#),
            )
            .unwrap();
            assert_eq!(read(folder.path()).check.as_deref(), check);
        }
    }
}
