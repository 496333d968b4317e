//! Where things are: `~`, the XDG folders, and paths relative to a file.

use std::path::{Component, Path, PathBuf};

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| PathBuf::from("/"))
}

/// The product's folder under an XDG variable, or under `fallback` in the home folder.
pub fn xdg(variable: &str, fallback: &str) -> PathBuf {
    let base = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    base.unwrap_or_else(|| home().join(fallback)).join("agent-worker")
}

pub fn config_file(flag: Option<&Path>) -> PathBuf {
    let named = std::env::var_os("AGENT_WORKER_CONFIG").filter(|value| !value.is_empty()).map(PathBuf::from);
    let file = flag.map(Path::to_path_buf).or(named);
    absolute(&file.unwrap_or_else(|| xdg("XDG_CONFIG_HOME", ".config").join("config.yaml")))
}

/// A path from the command line, made absolute.
pub fn absolute(path: &Path) -> PathBuf {
    let path = expand(&text(path));
    tidy(&std::path::absolute(&path).unwrap_or(path))
}

pub fn expand(path: &str) -> PathBuf {
    match path.strip_prefix('~') {
        Some("") => home(),
        Some(rest) if rest.starts_with('/') => home().join(rest.trim_start_matches('/')),
        _ => PathBuf::from(path),
    }
}

/// A path that `file` names.
pub fn beside(file: &Path, path: &str) -> PathBuf {
    tidy(&file.parent().unwrap_or(Path::new("")).join(expand(path)))
}

/// With symlinks resolved as far as the path exists.
pub fn real(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => real(parent).join(name),
        _ => tidy(path),
    }
}

/// What a folder holds, in no particular order. Empty if it cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Without `.` and `..` steps.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.is_symlink() => {
                tidy = tidy.canonicalize().unwrap_or(tidy);
                tidy.pop();
            }
            Component::ParentDir if tidy.file_name().is_some() => drop(tidy.pop()),
            part => tidy.push(part),
        }
    }
    tidy
}
