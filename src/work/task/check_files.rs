//! Which files define a check. A session that edits them can make the check pass without fixing anything.

/// Programs, and the name prefixes of their configuration files.
const READS: [(&[&str], &[&str]); 10] = [
    (
        &["npm", "npx", "pnpm", "yarn", "bun", "jest", "vitest", "eslint", "tsc"],
        &[
            "package.json",
            ".npmrc",
            "jest.config.",
            "vitest.config.",
            ".mocharc",
            "eslint.config.",
            ".eslintrc",
            "tsconfig.",
        ],
    ),
    (&["cargo"], &["Cargo.toml", ".cargo/config", "build.rs", "clippy.toml", "rust-toolchain"]),
    (
        &["pytest", "tox", "nox", "ruff", "mypy", "uv", "poetry", "pipenv"],
        &[
            "pyproject.toml",
            "pytest.ini",
            "conftest.py",
            "setup.cfg",
            "tox.ini",
            "noxfile.py",
            "ruff.toml",
            "mypy.ini",
        ],
    ),
    (&["make"], &["Makefile", "makefile", "GNUmakefile"]),
    (&["just"], &["justfile", "Justfile", ".justfile"]),
    (&["go"], &["go.mod", "go.work"]),
    (&["bundle", "rake", "rspec"], &["Rakefile", ".rspec", "spec_helper.rb"]),
    (&["composer", "phpunit"], &["composer.json", "phpunit.xml"]),
    (&["gradle", "gradlew", "mvn", "mvnw"], &["build.gradle", "settings.gradle", "pom.xml"]),
    (&["mix"], &["mix.exs", "test_helper.exs"]),
];

/// `path` starts at the working directory. The script of `sh -c` is read word by word.
pub fn defines(argv: &[String], path: &str) -> bool {
    let pieces =
        argv.iter().flat_map(|word| word.split(|c: char| c.is_whitespace() || "\"';&|()<>=".contains(c)));
    argv.iter().map(String::as_str).chain(pieces).any(|word| {
        let program = word.rsplit('/').next().unwrap_or(word);
        let mut names =
            READS.iter().filter(|(programs, _)| programs.contains(&program)).flat_map(|(_, names)| *names);
        word.trim_start_matches("./") == path
            || names.any(|name| path.starts_with(name) || path.contains(&format!("/{name}")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_is_defined_by_the_files_that_it_names_and_by_its_programs_own() {
        for (argv, path, expected) in [
            (&["./ci/check.sh"][..], "ci/check.sh", true),
            (&["sh", "my check.sh"], "my check.sh", true),
            (&["sh", "-c", "npm test&&./lint"], "lint", true),
            (&["sh", "-c", "npm test&&./lint"], "web/package.json", true),
            (&[".venv/bin/pytest"], "tests/conftest.py", true),
            (&["npm", "test"], "Makefile", false),
            (&["npm", "test"], "src/index.js", false),
        ] {
            let argv: Vec<_> = argv.iter().map(|word| word.to_string()).collect();
            assert_eq!(defines(&argv, path), expected, "{argv:?} {path}");
        }
    }
}
