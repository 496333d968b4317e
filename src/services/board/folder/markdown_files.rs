//! One folder of Markdown files: finding one by id, and reading all of them cheaply.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;

use crate::base::clock::Time;
use crate::base::text::{file, words};

pub const FILE_LIMIT: u64 = 4 << 20;
const EXTENSIONS: [&str; 4] = ["md", "MD", "Md", "markdown"];
/// The coarsest timestamp resolution of a file system. A file younger than this can change again with the same stamp.
const TICK: Duration = Duration::from_secs(2);
const FILES_PER_YIELD: usize = 256;
const AGE_ATTRIBUTE: &str = "user.agent-worker.created";

/// Caches each file's parsed value until the file changes.
pub struct FileCache<T> {
    pub folder: PathBuf,
    seen: Mutex<HashMap<String, (Stamp, T)>>,
}

#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    fn of(metadata: &Metadata) -> Stamp {
        Stamp {
            inode: metadata.ino(),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

impl<T> FileCache<T> {
    pub fn new(folder: &Path) -> Self {
        FileCache { folder: folder.to_path_buf(), seen: Mutex::default() }
    }

    /// Calls `visit` with each file's value. Calls `read` only for files that changed.
    pub async fn scan(&self, read: impl Fn(&str, &Path) -> T, mut visit: impl FnMut(&T)) -> io::Result<()> {
        let entries = fs::read_dir(&self.folder)?;
        let mut before = std::mem::take(&mut *self.seen.lock());
        let mut now = HashMap::with_capacity(before.len());
        for (index, entry) in entries.enumerate() {
            if index % FILES_PER_YIELD == FILES_PER_YIELD - 1 {
                tokio::task::yield_now().await;
            }
            let entry = entry?;
            let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            let Some(id) = id_of(&name) else { continue };
            let metadata = match fs::metadata(&path) {
                Ok(metadata) if metadata.is_file() => metadata,
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    visit(&read(id, &path));
                    continue;
                }
                _ => continue,
            };
            let stamp = Stamp::of(&metadata);
            let known = before.remove(&name).filter(|(old, _)| *old == stamp);
            let value = known.map_or_else(|| read(id, &path), |(_, value)| value);
            visit(&value);
            if !just_changed(&metadata) {
                now.insert(name, (stamp, value));
            }
        }
        *self.seen.lock() = now;
        Ok(())
    }
}

pub fn just_changed(metadata: &Metadata) -> bool {
    metadata.modified().is_ok_and(|time| time.elapsed().unwrap_or_else(|ahead| ahead.duration()) < TICK)
}

fn id_of(name: &str) -> Option<&str> {
    let (id, extension) = name.rsplit_once('.')?;
    (EXTENSIONS.contains(&extension) && !file::is_clutter(name)).then_some(id)
}

/// The file with exactly this id. An id is a file's name, so it cannot lead out of the folder.
pub fn find(folder: &Path, id: &str) -> Option<PathBuf> {
    if id.is_empty() || id.starts_with('.') || id.contains(['/', '\0']) {
        return None;
    }
    // A file that cannot be looked at is not gone: reading it gives the reason.
    let is_there = |path: &PathBuf| {
        fs::metadata(path)
            .map_or_else(|error| error.kind() == io::ErrorKind::PermissionDenied, |found| found.is_file())
            && !file::is_misspelled(path)
    };
    EXTENSIONS.iter().map(|extension| folder.join(format!("{id}.{extension}"))).find(is_there)
}

/// Each folder's ids by their folded spelling, so that broken links do not each list the folder.
#[derive(Default)]
pub struct IdLookup(Mutex<HashMap<PathBuf, (Stamp, Ids)>>);

type Ids = HashMap<String, String>;

impl IdLookup {
    /// The id that a person means by `web`, `Web`, `web.md` or `[[web|the site]]`.
    pub fn resolve(&self, folder: &Path, typed: &str) -> String {
        if find(folder, typed).is_some() {
            return typed.to_string();
        }
        let name = typed.trim_start_matches('[').trim_end_matches(']');
        let name = name.split('|').next().unwrap_or(name).trim().trim_start_matches("./");
        let name = id_of(name).unwrap_or(name);
        if find(folder, name).is_some() {
            return name.to_string();
        }
        self.find_loosely(folder, name).unwrap_or_else(|| name.to_string())
    }

    fn find_loosely(&self, folder: &Path, name: &str) -> Option<String> {
        let metadata = fs::metadata(folder).ok()?;
        let (stamp, mut folders) = (Stamp::of(&metadata), self.0.lock());
        let known = folders.remove(folder).filter(|(old, _)| *old == stamp);
        let ids = known.map_or_else(|| ids_in(folder), |(_, ids)| ids);
        let found = ids.get(&words::fold(name)).cloned();
        if !just_changed(&metadata) {
            folders.insert(folder.to_path_buf(), (stamp, ids));
        }
        found
    }
}

/// If two ids have the same folded spelling, the first in sort order wins.
fn ids_in(folder: &Path) -> Ids {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut ids: Vec<_> =
        files.filter_map(|entry| id_of(entry.file_name().to_str()?).map(String::from)).collect();
    ids.sort();
    ids.into_iter().rev().map(|id| (words::fold(&id), id)).collect()
}

/// The earliest time at which the file is known to have existed.
pub fn age(path: &Path) -> Time {
    let mut value = [0; 64];
    let kept = rustix::fs::getxattr(path, AGE_ATTRIBUTE, &mut value[..]).ok();
    let kept = kept.and_then(|length| std::str::from_utf8(value.get(..length)?).ok()?.parse::<Time>().ok());
    let times = fs::metadata(path).into_iter().flat_map(|metadata| [metadata.created(), metadata.modified()]);
    let since_1970 = times.flatten().filter_map(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    let times = since_1970.map(|span| crate::base::clock::after(Time::UNIX_EPOCH, span));
    times.chain(kept).min().unwrap_or_default()
}

/// Replacing a file makes it a new one, so its age moves into an extended attribute if the file system has them.
pub fn rewrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let age = age(path).to_rfc3339();
    file::write_atomic(path, bytes)?;
    let _ = rustix::fs::setxattr(path, AGE_ATTRIBUTE, age.as_bytes(), rustix::fs::XattrFlags::empty());
    Ok(())
}

/// The first of `stem`, `stem-2`, `stem-3` and so on that no file has as its id, with its path.
pub fn unused_id(folder: &Path, stem: &str) -> (String, PathBuf) {
    let ids = std::iter::once(stem.to_string()).chain((2..).map(|number| format!("{stem}-{number}")));
    let mut files = ids.map(|id| (id.clone(), folder.join(format!("{id}.md"))));
    files.find(|(_, path)| path.symlink_metadata().is_err()).unwrap_or_default()
}
