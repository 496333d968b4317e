//! `jobs.json`: each job's last attempt. `state.db` keeps a copy, from which a damaged file is rebuilt.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use anyhow::{Context, Result};
use chrono::SecondsFormat;

use crate::base::clock::Time;
use crate::base::sort;
use crate::base::text::file;
use crate::store::folder::StateFolder;
use crate::store::{Store, jobs};

const SIZE_LIMIT: u64 = 16 << 20;
/// A file up to this size is replaced whole. In a larger one, only the job's own line is written.
const REPLACED_UP_TO: usize = 4096;
const END: &str = "\n}";

#[derive(Default)]
pub struct Attempts {
    times: BTreeMap<String, Time>,
    /// Why the file could not be used, if it could not.
    damage: Option<String>,
    /// Of a large file, as this process last wrote it.
    layout: Option<Layout>,
}

struct Layout {
    /// Where each job's time starts.
    offsets: BTreeMap<String, u64>,
    stamp: Stamp,
}

/// The inode, size and change time, one of which differs after a person's edit.
type Stamp = (u64, u64, i64, i64);

impl Attempts {
    /// Writes nothing.
    pub fn read(state_dir: &Path, store: &Store) -> Result<Attempts> {
        let damage = match file::read_text(&StateFolder(state_dir).jobs_json(), SIZE_LIMIT) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Attempts::default()),
            Err(error) => error.to_string(),
            Ok(text) => match serde_json::from_str(&text) {
                Ok(times) => return Ok(Attempts { times, ..Attempts::default() }),
                Err(error) => error.to_string(),
            },
        };
        let copies = store.read(jobs::all)?.into_iter().filter_map(|job| Some((job.name, job.attempt?)));
        Ok(Attempts { times: sort::collect(copies), damage: Some(damage), layout: None })
    }

    /// Sets a damaged file aside. Only the holder of the state folder calls it. The times stay valid if it fails.
    pub fn repair(&mut self, state_dir: &Path, now: Time) -> Result<()> {
        if let Some(damage) = self.damage.take() {
            let path = StateFolder(state_dir).jobs_json();
            let aside = path.with_extension(format!("json.corrupt-{}", now.format("%Y%m%dT%H%M%S")));
            fs::copy(&path, &aside)
                .with_context(|| format!("{} is damaged, and cannot be set aside", path.display()))?;
            self.save(state_dir)?;
            tracing::error!(
                "{} is corrupt ({damage}); it is set aside as {}, and rebuilt from state.db",
                path.display(),
                aside.display()
            );
        }
        Ok(())
    }

    pub fn damage(&self) -> Option<&str> {
        self.damage.as_deref()
    }

    pub fn last(&self, name: &str) -> Option<Time> {
        self.times.get(name).copied()
    }

    /// On disk when this returns. `None` forgets the job.
    pub fn record(&mut self, state_dir: &Path, store: &Store, name: &str, time: Option<Time>) -> Result<()> {
        store.write(|db| jobs::update(db, name, |job| job.attempt = time))?;
        match time {
            Some(time) => self.times.insert(name.to_string(), time),
            None => self.times.remove(name),
        };
        // A write that a crash cuts off damages the file, which is then rebuilt from the copy above.
        if let (Some(mut layout), Some(time)) = (self.layout.take(), time)
            && layout.write(&StateFolder(state_dir).jobs_json(), name, time).unwrap_or(false)
        {
            self.layout = Some(layout);
            return Ok(());
        }
        self.save(state_dir)
    }

    fn save(&mut self, state_dir: &Path) -> Result<()> {
        let (mut text, mut offsets) = (String::from("{"), BTreeMap::new());
        for (name, time) in &self.times {
            text += if offsets.is_empty() { "" } else { "," };
            text += &key(name);
            offsets.insert(name.clone(), text.len() as u64);
            text += &value(*time);
        }
        text += END;
        let path = StateFolder(state_dir).jobs_json();
        file::write_atomic(&path, text.as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))?;
        let written = path.metadata().ok().filter(|_| text.len() > REPLACED_UP_TO);
        self.layout = written.map(|written| Layout { offsets, stamp: stamp(&written) });
        Ok(())
    }
}

impl Layout {
    /// Overwrites the job's time, or adds its line at the end. False if someone else has changed the file.
    fn write(&mut self, path: &Path, name: &str, time: Time) -> io::Result<bool> {
        let file = File::options().write(true).open(path)?;
        let found = file.metadata()?;
        if stamp(&found) != self.stamp {
            return Ok(false);
        }
        if let Some(offset) = self.offsets.get(name) {
            file.write_all_at(value(time).as_bytes(), *offset)?;
        } else {
            let (start, end) = (format!(",{}", key(name)), found.len().saturating_sub(END.len() as u64));
            file.write_all_at(format!("{start}{}{END}", value(time)).as_bytes(), end)?;
            self.offsets.insert(name.to_string(), end + start.len() as u64);
        }
        file.sync_all()?;
        self.stamp = stamp(&file.metadata()?);
        Ok(true)
    }
}

fn stamp(found: &Metadata) -> Stamp {
    (found.ino(), found.len(), found.ctime(), found.ctime_nsec())
}

fn key(name: &str) -> String {
    format!("\n  {}: ", serde_json::Value::from(name))
}

/// With all nine decimals, so that any time fits in the place of another.
fn value(time: Time) -> String {
    format!("\"{}\"", time.to_rfc3339_opts(SecondsFormat::Nanos, true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_is_changed_in_place_and_always_has_every_attempt() {
        let folder = tempfile::tempdir().unwrap();
        let (state, path) = (folder.path(), StateFolder(folder.path()).jobs_json());
        let store = Store::open(state).unwrap();
        let at = |nanos| Time::from_timestamp(1_700_000_000, nanos).unwrap();
        let mut expected = BTreeMap::from_iter((0..200).map(|job| (format!("job-{job}"), at(job))));
        fs::write(&path, serde_json::to_vec(&expected).unwrap()).unwrap();
        let mut attempts = Attempts::read(state, &store).unwrap();
        // Returns whether the file was replaced.
        let mut record = |name: &str, time: Option<Time>| {
            let inode = path.metadata().unwrap().ino();
            attempts.record(state, &store, name, time).unwrap();
            expected.remove(name);
            expected.extend(time.map(|time| (name.to_string(), time)));
            let written: BTreeMap<String, Time> = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            assert_eq!(written, expected);
            path.metadata().unwrap().ino() != inode
        };

        assert!(record("job-7", Some(at(0))));
        for (name, nanos) in
            [("job-7", 123_456_789), ("ç\"é", 5_000_000), ("a", 0), ("ç\"é", 1), ("job-0", 2)]
        {
            assert!(!record(name, Some(at(nanos))), "{name}");
        }
        assert!(record("job-8", None));
        assert!(!record("job-9", Some(at(3))));
        fs::write(&path, "{}").unwrap();
        assert!(record("job-9", Some(at(4))));
    }
}
