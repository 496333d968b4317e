//! A repository's commands, as its lock and build files suggest them.

use std::path::Path;

use super::options::Trust;
use super::proposal::{Proposal, argv, text};
use super::python;

/// The files that show a tool, its `setup`, and the commands that a session needs, its tests first.
/// The first in a group wins.
type Recipe = (&'static [&'static str], &'static str, &'static [&'static str]);

const GROUPS: [&[Recipe]; 7] = [
    &[
        (&["pnpm-lock.yaml"], "pnpm install --frozen-lockfile", &["pnpm test", "pnpm run"]),
        (&[".yarnrc.yml"], "yarn install --immutable", &["yarn test", "yarn run"]),
        (&["yarn.lock"], "yarn install --frozen-lockfile", &["yarn test", "yarn run"]),
        (&["bun.lock", "bun.lockb"], "bun install --frozen-lockfile", &["bun test", "bun run"]),
        (&["package-lock.json", "npm-shrinkwrap.json"], "npm ci", &["npm test", "npm run"]),
        (&["package.json"], "npm install --no-package-lock", &["npm test", "npm run"]),
    ],
    &[(&["Cargo.lock"], "cargo fetch --locked", CARGO), (&["Cargo.toml"], "", CARGO)],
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

/// What `dev` allows besides, by the program of a recipe's commands.
const DEV_TOOLS: [(&str, &[&str]); 11] = [
    ("npm", &["npm", "npx", "node"]),
    ("pnpm", &["pnpm", "npx", "node"]),
    ("yarn", &["yarn", "npx", "node"]),
    ("bun", &["bun", "bunx", "node"]),
    ("cargo", &["cargo", "rustc"]),
    ("go", &["go", "gofmt"]),
    ("bundle", &["bundle", "ruby"]),
    ("composer", &["composer", "php"]),
    ("uv", &["uv", "python3", "python"]),
    ("poetry", &["poetry", "python3", "python"]),
    ("pipenv", &["pipenv", "python3", "python"]),
];

pub fn read(checkout: &Path, trust: Trust) -> Proposal {
    let mut proposal = Proposal::default();
    let applies = |(files, ..): &&Recipe| files.iter().any(|name| checkout.join(name).is_file());
    for (_, setup, commands) in GROUPS.iter().filter_map(|group| group.iter().find(applies)) {
        proposal.setup.extend((!setup.is_empty()).then(|| argv(setup)));
        proposal.commands.extend(commands.iter().map(|command| command.to_string()));
        let check = || commands.first().and_then(|command| as_check(command, checkout));
        proposal.check = proposal.check.or_else(|| check().as_deref().map(argv));
    }
    let python = python::read(checkout, trust).unwrap_or_default();
    // A target of the project's would run the Python on PATH, which lacks the environment's packages.
    let needs_environment =
        python.check.as_ref().is_some_and(|check| check.iter().any(|word| word == python::INTERPRETER));
    proposal.setup.extend(python.setup);
    proposal.commands.extend(python.commands);
    proposal.check = proposal.check.or(python.check);

    for (program, name) in [("make", "Makefile"), ("just", "justfile")] {
        let text = text(checkout, name);
        let has = |target: &&str| {
            text.lines().any(|line| line.split_once(':').is_some_and(|(it, _)| it.trim_end() == *target))
        };
        let targets = ["test", "check", "lint", "build"].into_iter().filter(has);
        proposal.commands.extend(targets.map(|target| format!("{program} {target}")));
    }
    // Prefer the project's own target, which covers all of its languages.
    let own = ["make check", "make test", "just check", "just test"];
    let own = own.into_iter().find(|target| proposal.commands.iter().any(|command| command == target));
    proposal.check = own.filter(|_| !needs_environment).map(argv).or(proposal.check);
    if trust == Trust::Dev {
        proposal.commands = dev_tools(&proposal.commands);
    }
    proposal
}

/// Each program with any arguments, and those that are used with it.
fn dev_tools(commands: &[String]) -> Vec<String> {
    let mut tools = Vec::new();
    for command in commands {
        let words: Vec<_> = command.split(' ').collect();
        let program = words
            [..=words.iter().take_while(|word| word.contains('=')).count().min(words.len() - 1)]
            .join(" ");
        match DEV_TOOLS.iter().find(|(name, _)| *name == program) {
            Some((_, usual)) => tools.extend(usual.iter().map(|tool| tool.to_string())),
            None => tools.push(program),
        }
    }
    tools.sort();
    tools.dedup();
    tools
}

/// `None` where the command would fail for want of tests, and so flag every task.
fn as_check(command: &str, checkout: &Path) -> Option<String> {
    let text = |name| text(checkout, name);
    let has_script = |name| {
        let manifest: serde_json::Value = serde_json::from_str(&text(name)).unwrap_or_default();
        let script = &manifest["scripts"]["test"];
        !script.is_null() && !script.to_string().contains("no test specified")
    };
    let has_tests = match command {
        "go test" => return Some("go test ./...".into()),
        "cargo test" if text("Cargo.toml").contains("[workspace]") => {
            return Some("cargo test --workspace".into());
        }
        // Without `CI` it watches for changes and never ends.
        "npm test" | "pnpm test" | "yarn test" if text("package.json").contains("react-scripts test") => {
            return Some(format!("env CI=true {command}"));
        }
        "npm test" | "pnpm test" | "yarn test" | "bun test" => has_script("package.json"),
        "composer test" => has_script("composer.json"),
        "bundle exec rake" => checkout.join("Rakefile").is_file(),
        _ => true,
    };
    has_tests.then(|| command.to_string())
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
        let proposal = read(folder.path(), Trust::Tests);
        assert_eq!(
            proposal.lines(None)[0],
            "setup: [[pnpm, install, --frozen-lockfile], [uv, sync, --frozen]]"
        );
        assert_eq!(proposal.commands, ["pnpm test", "pnpm run", "uv run pytest", "uv run ruff", "make test"]);
        assert_eq!(proposal.lines(None)[1], "check: [make, test]");
        assert_eq!(
            read(folder.path(), Trust::Dev).commands,
            ["make", "node", "npx", "pnpm", "python", "python3", "uv"]
        );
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
            assert_eq!(read(folder.path(), Trust::Tests).check, check.map(argv));
        }
    }
}
