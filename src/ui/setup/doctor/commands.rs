//! Checks for tasks and jobs alike: the programs that they start, and their sessions' permissions.

use std::path::Path;

use crate::base::process::{Vars, find_program};
use crate::config::finding::Finding;
use crate::config::session_settings::SessionSettings;
use crate::config::{Config, Org};
use crate::services::runner::claude::inspect;

/// Reports a missing program or an unpinned `npx` package. `key` is the setting that holds `argv`.
pub fn program(check: &str, key: &str, argv: &[String], cwd: &Path, vars: &Vars) -> Vec<Finding> {
    let missing = argv.first().filter(|name| find_program(name, cwd, vars).is_none()).map(|name| {
        let detail = format!("`{name}` is not installed, not executable or not on PATH");
        Finding::fail(check, detail, format!("install it, or give its whole path in `{key}`"))
    });
    let unpinned = unpinned_packages(argv).into_iter().map(|package| {
        let detail =
            format!("npx runs `{package}` with no fixed version, so any new release runs unattended");
        Finding::warn(
            check,
            detail,
            format!("write `{}@<exact version>` in `{key}`", split_version(package).0),
        )
    });
    missing.into_iter().chain(unpinned).collect()
}

/// Reports risky or broken session settings.
pub fn session(
    check: &str,
    settings: &SessionSettings,
    cwd: &Path,
    config: &Config,
    org: &Org,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let is_confined = settings.sandbox.is_some() || inspect::is_always_sandboxed(config);
    findings.extend(inspect::unrestricted_bash(settings).filter(|_| !is_confined).map(|setting| {
        let fix = "set `sandbox: true`, or allow single commands, such as `Bash(npm test:*)`";
        Finding::warn(
            check,
            format!("{setting} gives a session unrestricted Bash, and so all of your powers"),
            fix,
        )
    }));
    findings.extend(settings.add_dirs.iter().filter(|folder| !folder.is_dir()).map(|folder| {
        Finding::warn(
            check,
            format!("there is no folder {}", folder.display()),
            "create it, or correct `add_dirs`",
        )
    }));
    let mut vars = config.child_vars(org).unwrap_or_default();
    let approval = &settings.approval;
    if let Some(argv) = approval.command.as_ref().filter(|_| approval.is_on()) {
        findings.extend(program(check, "approval.command", argv, &approval.folder, &vars));
    }
    config.add_board_token(org, &mut vars);
    for server in &settings.mcp_servers {
        let key = format!("mcp_servers.{}", server.name);
        match inspect::server_argv(server, &vars) {
            Ok(argv) => findings.extend(program(check, &key, &argv, cwd, &vars)),
            Err(error) => findings.push(Finding::of_error(check, &error.context(key), "correct it")),
        }
    }
    findings
}

/// Also looks behind a wrapper such as `env`, and into the script of `sh -c`.
fn unpinned_packages(argv: &[String]) -> Vec<&str> {
    let words: Vec<_> = argv
        .iter()
        .flat_map(|word| word.split_whitespace())
        .map(|word| word.trim_matches(['"', '\'', ';']))
        .collect();
    let calls = words.iter().enumerate().filter(|(_, word)| Path::new(word).ends_with("npx"));
    let mut packages: Vec<_> = calls.flat_map(|(at, _)| packages(&words[at + 1..])).collect();
    packages.retain(|package| !package.starts_with(['.', '/']) && !is_exact(split_version(package).1));
    packages
}

/// The packages that `--package` names, or else the command itself.
fn packages<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    let (mut named, mut arguments) = (Vec::new(), arguments.iter().copied());
    while let Some(argument) = arguments.next() {
        match argument {
            "--no" | "--no-install" | "--offline" => return Vec::new(),
            "-p" | "--package" => named.extend(arguments.next()),
            "--registry" | "--cache" | "--prefix" | "--loglevel" | "-w" | "--workspace" => {
                arguments.next();
            }
            flag if flag.starts_with('-') => named.extend(flag.strip_prefix("--package=")),
            command if named.is_empty() => return vec![command],
            _ => break,
        }
    }
    named
}

fn split_version(package: &str) -> (&str, &str) {
    package.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((package, ""))
}

fn is_exact(version: &str) -> bool {
    let release = version.trim_start_matches(['v', '=']).split(['-', '+']).next().unwrap_or_default();
    release.split('.').map(|part| part.parse::<u64>().is_ok()).eq([true; 3])
}

/// The faults, or one passing finding if there are none.
pub fn or_ok(faults: Vec<Finding>, check: &str, detail: String) -> Vec<Finding> {
    if faults.is_empty() { vec![Finding::ok(check, detail)] } else { faults }
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_exact_version_pins_a_package() {
        for (command, expected) in [
            ("npx tool", "tool"),
            ("/usr/bin/npx -y @scope/tool@latest run", "@scope/tool@latest"),
            ("npx @scope/tool --to a@1.2.3", "@scope/tool"),
            ("env A=1 npx --registry https://r.example tool@^1.2.3", "tool@^1.2.3"),
            ("npx -p a@1.0.0 --package=b@2 run", "b@2"),
            ("npx --yes @scope/tool@1.2.3-rc.1 other", ""),
            ("npx -p a@1.0.0 run", ""),
            ("npx --no-install tool", ""),
            ("npx ./local", ""),
            ("node tool", ""),
        ] {
            let argv: Vec<_> = command.split(' ').map(String::from).collect();
            assert_eq!(unpinned_packages(&argv).join(" "), expected, "{command}");
            assert_eq!(unpinned_packages(&["sh".into(), "-c".into(), command.into()]).join(" "), expected);
        }
    }
}
