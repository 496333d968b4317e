//! Unix sockets at paths of any length, and lines of bounded length.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tokio::io::{AsyncBufRead, AsyncBufReadExt};
use tokio::net::{UnixListener, UnixStream};

/// What fits in a socket address on every platform.
const LONGEST_PATH: usize = 100;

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

/// A long path is reached through its open folder, which must outlive the address.
fn address(path: &Path) -> io::Result<(PathBuf, Option<File>)> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.as_os_str().len() > LONGEST_PATH => {
            let folder = File::open(folder)?;
            Ok((super::linux::short_path(&folder).join(name), Some(folder)))
        }
        _ => Ok((path.to_path_buf(), None)),
    }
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
