//! Tells the masker about the secrets in the files that `copy` names, and in a checkout's remotes.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::{FILE_LIMIT, Org, paths};
use crate::base::text::{file, secret_values, secrets};

/// These three limits are for each entry of `copy`.
const MOST_FILES: usize = 2000;
const MOST_BYTES: usize = 8 << 20;
const MOST_SECRET_BYTES: usize = 256 << 10;
/// Installed packages hold examples, and no secret of the operator's.
const PACKAGE_FOLDERS: [&str; 7] =
    ["node_modules", ".venv", "venv", "vendor", "target", "__pycache__", ".git"];

/// Of every checkout and workspace. A workspace keeps its copy when the checkout's file changes. It blocks.
pub fn register_all(orgs: &[Org], workspaces_dir: &Path) {
    for org in orgs {
        if org.tasks.copy.is_empty() && org.repos.iter().all(|(_, settings)| settings.copy.is_empty()) {
            continue;
        }
        let tasks = paths::entries(&workspaces_dir.join(&org.name));
        for repo in org.folders.iter().cloned().chain(tasks).flat_map(|folder| paths::entries(&folder)) {
            register(&repo, &org.tasks_in(&repo.file_name().unwrap_or_default().to_string_lossy()).copy);
        }
    }
}

/// `repo` is a checkout or a worktree. It blocks.
pub fn register(repo: &Path, copy: &[String]) {
    copy.iter().for_each(|name| register_under(repo.join(name)));
    let settings = file::read_text(&repo.join(".git/config"), FILE_LIMIT).unwrap_or_default();
    secret_values::in_urls(&settings).iter().for_each(|secret| secrets::register(secret));
}

/// Outer files first.
fn register_under(top: PathBuf) {
    let (mut queue, mut files) = (VecDeque::from([top]), 1);
    let (mut bytes, mut secret_bytes) = (0, 0);
    while let Some(path) = queue.pop_front().filter(|_| bytes < MOST_BYTES) {
        if path.is_dir() && !PACKAGE_FOLDERS.iter().any(|name| path.ends_with(name)) {
            let inside: Vec<_> = paths::entries(&path).take(MOST_FILES - files).collect();
            files += inside.len();
            queue.extend(inside);
        }
        let text = file::read_text(&path, FILE_LIMIT).unwrap_or_default();
        bytes += text.len();
        if text.contains('\0') {
            continue;
        }
        let name = path.strip_prefix(path.ancestors().nth(2).unwrap_or(Path::new(""))).unwrap_or(&path);
        let mut found = secret_values::in_file(&name.to_string_lossy(), &text);
        found.dedup();
        for secret in found {
            secret_bytes += secret.len();
            if secret_bytes > MOST_SECRET_BYTES {
                return;
            }
            secrets::register(&secret);
        }
    }
}
