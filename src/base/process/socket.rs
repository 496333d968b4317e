//! Unix sockets at paths of any length, and lines of bounded length.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::io::{AsyncBufRead, AsyncBufReadExt};
use tokio::net::{UnixListener, UnixStream};

use super::is_portable;

/// What fits in a socket address on every platform.
const LONGEST_PATH: usize = 100;
/// Leaves room for a private folder, a link in it and the name of a socket.
const LONGEST_TMPDIR: usize = 64;

/// Replaces a socket that a dead process left.
pub fn listen(path: &Path) -> io::Result<UnixListener> {
    let _ = std::fs::remove_file(path);
    let (address, _folder) = address(path)?;
    UnixListener::bind(address)
}

pub async fn connect(path: &Path) -> io::Result<UnixStream> {
    let (address, _folder) = address(path)?;
    UnixStream::connect(address).await
}

/// A long path is reached by a short way to its folder. The way lasts as long as the second value.
fn address(path: &Path) -> io::Result<(PathBuf, Box<dyn Send>)> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.as_os_str().len() > LONGEST_PATH && is_portable() => {
            let private = short_private_folder()?;
            let link = private.path().join("to");
            std::os::unix::fs::symlink(std::path::absolute(folder)?, &link)?;
            Ok((link.join(name), Box::new(private)))
        }
        (Some(folder), Some(name)) if path.as_os_str().len() > LONGEST_PATH => {
            let folder = File::open(folder)?;
            Ok((super::linux::short_path(&folder).join(name), Box::new(folder)))
        }
        _ => Ok((path.to_path_buf(), Box::new(()))),
    }
}

/// It is always a new one, in a folder where no other user could replace it.
fn short_private_folder() -> io::Result<TempDir> {
    let is_usable = |folder: &PathBuf| folder.is_dir() && folder.as_os_str().len() <= LONGEST_TMPDIR;
    let parent = Some(std::env::temp_dir()).filter(is_usable).unwrap_or_else(|| "/tmp".into());
    let found = parent.metadata()?;
    let (is_shared, is_sticky) = (found.mode() & 0o022 != 0, found.mode() & 0o1000 != 0);
    if ![0, nix::unistd::geteuid().as_raw()].contains(&found.uid()) || (is_shared && !is_sticky) {
        let fix = "set TMPDIR to a short folder of your own";
        return Err(io::Error::other(format!("other users can change {}; {fix}", parent.display())));
    }
    tempfile::Builder::new().prefix("aw-").permissions(Permissions::from_mode(0o700)).tempdir_in(parent)
}

#[derive(Debug, PartialEq)]
pub enum Line {
    Whole(Vec<u8>),
    /// Its length; the bytes were dropped as they came.
    TooLong(u64),
}

/// Safe to cancel: a half-read line is kept for the next call.
pub struct Lines<R> {
    reader: R,
    limit: usize,
    line: Vec<u8>,
    length: u64,
}

impl<R: AsyncBufRead + Unpin> Lines<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        Lines { reader, limit, line: Vec::new(), length: 0 }
    }

    /// `None` at the end of the stream, or when it breaks.
    pub async fn next(&mut self) -> Option<Line> {
        loop {
            let chunk = self.reader.fill_buf().await.unwrap_or_default();
            if chunk.is_empty() {
                return (self.length > 0).then(|| self.take());
            }
            let end = chunk.iter().position(|byte| *byte == b'\n');
            let part = &chunk[..end.unwrap_or(chunk.len())];
            self.length += part.len() as u64;
            if self.length <= self.limit as u64 {
                self.line.extend_from_slice(part);
            } else {
                self.line = Vec::new();
            }
            let used = part.len() + usize::from(end.is_some());
            self.reader.consume(used);
            if end.is_some() {
                return Some(self.take());
            }
        }
    }

    fn take(&mut self) -> Line {
        let (line, length) = (std::mem::take(&mut self.line), std::mem::take(&mut self.length));
        if length > self.limit as u64 { Line::TooLong(length) } else { Line::Whole(line) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_long_line_is_dropped_and_the_next_is_read() {
        let mut lines = Lines::new(tokio::io::BufReader::with_capacity(3, &b"0123456789\nok\nend"[..]), 5);
        assert_eq!(lines.next().await, Some(Line::TooLong(10)));
        assert_eq!(lines.next().await, Some(Line::Whole(b"ok".into())));
        assert_eq!(lines.next().await, Some(Line::Whole(b"end".into())));
        assert_eq!(lines.next().await, None);
    }

    #[tokio::test]
    async fn a_socket_works_under_a_long_path() {
        let folder = tempfile::Builder::new().prefix(&"x".repeat(150)).tempdir().unwrap();
        let path = folder.path().join("s.sock");
        let listener = listen(&path).unwrap();
        let _client = connect(&path).await.unwrap();
        assert!(listener.accept().await.is_ok());
    }
}
