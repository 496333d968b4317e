//! Checks the host: git, the worker's folders and their free space.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use crate::base::process::{ProcessTable, Spawn, SystemProcesses};
use crate::base::text::{file, words};
use crate::config::Config;
use crate::config::finding::Finding;
use crate::services::workspace::git_version::OLDEST as OLDEST_GIT;
use crate::store::{Store, space};

pub async fn check(config: &Config) -> Vec<Finding> {
    let mut findings = vec![
        root(&config.root),
        git(config).await,
        state_folder(&config.state_dir),
        writable("workspaces", "workspaces_dir", &config.workspaces_dir),
    ];
    findings.extend(free_space([&config.state_dir, &config.workspaces_dir], config.disk.min_free));
    findings.extend(SystemProcesses.of_run("none").err().map(|error| {
        let fix = "let the worker see its user's processes, or it cannot end those that a run leaves";
        Finding::fail("processes", error.to_string(), fix)
    }));
    findings
}

fn root(root: &Path) -> Finding {
    if root.is_dir() {
        return Finding::ok("root", root.display().to_string());
    }
    let fix = "create it and clone the org's repositories there, or correct `constellation_root`";
    Finding::fail("root", format!("there is no folder {}", root.display()), fix)
}

async fn git(config: &Config) -> Finding {
    let fix = format!("install git {}.{} or newer", OLDEST_GIT[0], OLDEST_GIT[1]);
    let vars = config.orgs.iter().find_map(|org| config.child_vars(org).ok()).unwrap_or_default();
    let git = Spawn::new(&["git", "--version"], Path::new("/"), &vars);
    let said = match git.output(Duration::from_secs(20), 4096).await {
        Ok(output) if output.succeeded() => output.stdout,
        Ok(output) => return Finding::fail("git", format!("`git --version` {}", output.failure()), fix),
        Err(error) => return Finding::fail("git", error.to_string(), fix),
    };
    match words::version(&said) {
        Some(version) if version[..] >= OLDEST_GIT[..] => Finding::ok("git", said.trim()),
        _ => Finding::fail("git", format!("`{}` is too old", said.trim()), fix),
    }
}

fn writable(check: &str, key: &str, folder: &Path) -> Finding {
    match file::can_write_in(folder) {
        Ok(()) if folder.exists() => Finding::ok(check, folder.display().to_string()),
        Ok(()) => Finding::ok(check, format!("{} will be created", folder.display())),
        Err(cause) => {
            Finding::fail(check, cause, format!("make it a folder that you own, or change `{key}`"))
        }
    }
}

fn state_folder(folder: &Path) -> Finding {
    const CHECK: &str = "state folder";
    let finding = writable(CHECK, "state_dir", folder);
    if finding.is_failure() {
        return finding;
    }
    if let Err(error) = Store::open_untouched(folder).and_then(|store| store.examine()) {
        let fix = "stop the worker, and restore that file from a backup or move it away";
        return Finding::of_error(CHECK, &error, fix);
    }
    if folder.metadata().is_ok_and(|folder| folder.permissions().mode() & 0o077 != 0) {
        let folder = folder.display();
        return Finding::warn(
            CHECK,
            format!("other users can open {folder}"),
            format!("run `chmod 700 {folder}`"),
        );
    }
    finding
}

/// One finding for each file system.
fn free_space(folders: [&Path; 2], min_free: u64) -> Vec<Finding> {
    let measure = |folder: &Path| {
        let (disk, free) = space::free(folder)?;
        Some((disk, space_finding(folder, free, min_free)))
    };
    let mut disks: Vec<_> = folders.into_iter().filter_map(measure).collect();
    disks.dedup_by_key(|(disk, _)| *disk);
    disks.into_iter().map(|(_, finding)| finding).collect()
}

fn space_finding(folder: &Path, free: u64, min_free: u64) -> Finding {
    let detail = format!("{} for {}", words::bytes(free), folder.display());
    let fix = "free some space (see `agent-worker gc`), lower `disk.min_free`, or move `state_dir` and `workspaces_dir` to a larger disk";
    match free {
        _ if free < min_free => Finding::fail("free space", format!("only {detail}"), fix),
        _ if free / 2 < min_free => Finding::warn("free space", format!("only {detail}"), fix),
        _ => Finding::ok("free space", detail),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::finding::Status;

    #[test]
    fn a_filling_disk_warns_and_then_fails() {
        let findings =
            [5 << 30, 1 << 30, 1 << 20].map(|free| space_finding(Path::new("/state"), free, 1 << 30));
        assert_eq!(findings.each_ref().map(|found| found.status), [Status::Ok, Status::Warn, Status::Fail]);
        assert!(findings[2].detail.starts_with("only 1") && findings[2].detail.ends_with("for /state"));
    }
}
