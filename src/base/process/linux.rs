//! Everything that reads `/proc`.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use nix::unistd::Pid;

use super::descendants::{RUN_VARIABLE, limit_marker};

/// Of all processes but this one.
fn pids() -> io::Result<Vec<i32>> {
    let entries = std::fs::read_dir("/proc")?.flatten();
    let mut pids: Vec<_> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    if pids.is_empty() {
        return Err(io::Error::other("/proc is not mounted"));
    }
    pids.retain(|pid| *pid != Pid::this().as_raw());
    Ok(pids)
}

pub(super) fn of_run(run_id: &str) -> io::Result<Vec<Pid>> {
    let (variable, marker) = (format!("{RUN_VARIABLE}={run_id}"), format!(" {} ", limit_marker(run_id)));
    let is_marked = |pid: &i32| {
        let read = |name| std::fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default();
        let is_zombie = || {
            String::from_utf8_lossy(&read("stat"))
                .rsplit_once(") ")
                .is_none_or(|(_, rest)| rest.starts_with('Z'))
        };
        let has_variable =
            || read("environ").split(|byte| *byte == 0).any(|entry| entry == variable.as_bytes());
        (String::from_utf8_lossy(&read("limits")).contains(&marker) || has_variable()) && !is_zombie()
    };
    Ok(pids()?.into_iter().filter(is_marked).map(Pid::from_raw).collect())
}

/// A short path to a folder, valid while the folder is open.
pub(super) fn short_path(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}", folder.as_raw_fd()).into()
}

/// `folder` is a real path.
pub(super) fn find_user(folder: &Path) -> io::Result<Option<(i32, String)>> {
    let mapped = format!(" {}/", folder.display());
    let entries = |path: String| std::fs::read_dir(path).into_iter().flatten().flatten();
    let read = |pid: i32, name: &str| {
        String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default())
            .into_owned()
    };
    let uses = |pid: &i32| {
        let mut links = entries(format!("/proc/{pid}/fd"))
            .map(|entry| entry.path())
            .chain([format!("/proc/{pid}/cwd").into()]);
        links.any(|link| link.read_link().is_ok_and(|target| target.starts_with(folder)))
            || read(*pid, "maps").contains(&mapped)
    };
    Ok(pids()?.into_iter().find(uses).map(|pid| (pid, read(pid, "comm").trim().to_string())))
}

/// Where anything is mounted, as any process of this user sees it. Only the sandbox asks, which needs Linux.
pub fn mount_points() -> HashSet<PathBuf> {
    let (mut namespaces, mut points) = (HashSet::new(), HashSet::new());
    for process in std::fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path()) {
        if process.join("ns/mnt").read_link().is_ok_and(|namespace| namespaces.insert(namespace)) {
            let table = std::fs::read(process.join("mountinfo")).unwrap_or_default();
            let table = String::from_utf8_lossy(&table);
            let named = table.lines().filter_map(|line| line.split(' ').nth(4));
            points.extend(named.map(|point| PathBuf::from(point.replace(r"\040", " "))));
        }
    }
    points
}
