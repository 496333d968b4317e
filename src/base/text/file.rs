//! Bounded reads and all-or-nothing writes.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use super::encoding;

pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // Opening a named pipe would block for ever.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        let cause = format!("it is larger than the limit of {}", super::words::bytes(limit));
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    Ok(bytes)
}

/// The file's text with `\n` line endings, whatever it was saved as.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    Ok(encoding::unix_newlines(&encoding::decode(&read_bytes(path, limit)?).0))
}

/// Replaces the file by a synced rename. It keeps its mode and stays behind any symlink; a new one is 0600.
pub fn write_atomic(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_path_buf());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().prefix(".agent-worker-").tempfile_in(folder)?;
    if let Ok(metadata) = fs::metadata(&path) {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    File::open(folder)?.sync_all()
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Hidden files, and editors' backup and lock files.
pub fn is_clutter(name: &str) -> bool {
    name.starts_with(['.', '#']) || name.starts_with("~$") || name.ends_with('~')
}

pub fn has_extension(path: &Path, wanted: &[&str]) -> bool {
    path.extension().is_some_and(|found| wanted.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

/// Whether `path` only exists because its file system ignores case, as that of macOS does.
/// There, a real path has the stored spelling.
pub fn is_misspelled(path: &Path) -> bool {
    cfg!(target_os = "macos")
        && !path.is_symlink()
        && path.canonicalize().is_ok_and(|real| real.file_name() != path.file_name())
}

/// Whether files could be made in `folder`, once it is created if need be. Nothing is written.
pub fn can_write_in(folder: &Path) -> Result<(), String> {
    use rustix::fs::{Access, access};
    let nearest = folder.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(folder);
    if !nearest.is_dir() {
        return Err(format!("{} is not a folder", nearest.display()));
    }
    access(nearest, Access::WRITE_OK | Access::EXEC_OK)
        .map_err(|error| format!("cannot write in {}: {error}", nearest.display()))
}

/// A folder's files with these extensions, sorted by name. Hidden and backup files are left out.
pub fn list(folder: &Path, extensions: &[&str]) -> io::Result<Vec<std::path::PathBuf>> {
    let entries =
        fs::read_dir(folder)?.flatten().filter(|entry| !is_clutter(&entry.file_name().to_string_lossy()));
    let entries = entries.filter(|entry| !entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut files: Vec<_> =
        entries.map(|entry| entry.path()).filter(|path| has_extension(path, extensions)).collect();
    files.sort();
    Ok(files)
}

/// At most the last `limit` bytes of a file.
pub fn read_tail(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit)))?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
