//! Files and git repositories.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

/// Makes the folders above it too.
pub fn write_file(path: &Path, content: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

/// In one step, since a worker may be reading.
pub fn replace_file(path: &Path, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap()).unwrap();
    write_file(file.path(), text);
    file.persist(path).unwrap();
}

#[track_caller]
pub fn read_file(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

pub fn set_mode(path: &Path, mode: u32) {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
}

/// Everything under a folder, with its size and the time of its last change.
pub fn snapshot(folder: &Path) -> BTreeMap<PathBuf, (u64, SystemTime)> {
    let mut found = BTreeMap::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let metadata = entry.metadata().unwrap();
        found.insert(entry.path(), (metadata.len(), metadata.modified().unwrap()));
        if metadata.is_dir() {
            found.extend(snapshot(&entry.path()));
        }
    }
    found
}

/// The files under a folder that hold this text.
pub fn files_holding(folder: &Path, text: &str) -> Vec<PathBuf> {
    let holds = |path: &PathBuf| {
        path.is_file() && String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(text)
    };
    snapshot(folder).into_keys().filter(holds).collect()
}

/// Runs git with none of the host's settings, and returns its output less the last line break.
#[track_caller]
pub fn git(folder: &Path, args: &[&str]) -> String {
    let output = Command::new("git")
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"])
        .args(args)
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_string()
}

/// The operator's checkout, on `main`, and the bare repository that is its `origin`.
#[derive(Clone, Debug)]
pub struct Repo {
    pub path: PathBuf,
    pub remote: PathBuf,
}

impl Repo {
    /// Its one commit has a `README.md`.
    pub fn create(path: PathBuf, remote: PathBuf) -> Repo {
        [&path, &remote].into_iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
        git(&remote, &["init", "-q", "--bare", "--template=", "-b", "main"]);
        git(&path, &["init", "-q", "--template=", "-b", "main"]);
        git(&path, &["remote", "add", "origin", remote.to_str().unwrap()]);
        let repo = Repo { path, remote };
        repo.publish("README.md", "# A repository\n");
        repo
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        git(&self.path, args)
    }

    /// Writes a file, commits it and pushes.
    pub fn publish(&self, file: &str, content: impl AsRef<[u8]>) {
        write_file(&self.path.join(file), content);
        self.git(&["add", "--force", file]);
        self.git(&["commit", "-q", "-m", file]);
        self.git(&["push", "-q", "-u", "origin", "main"]);
    }

    /// Every branch and tag of the remote, with its commit.
    pub fn remote_refs(&self) -> String {
        git(&self.remote, &["for-each-ref"])
    }
}
