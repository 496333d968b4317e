//! `jobs.json`: each job's last attempt. `state.db` keeps a copy, from which a damaged file is rebuilt.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};

use crate::base::clock::Time;
use crate::base::text::file;
use crate::store::folder::StateFolder;
use crate::store::{Store, jobs};

const SIZE_LIMIT: u64 = 16 << 20;

#[derive(Default)]
pub struct Attempts {
    times: BTreeMap<String, Time>,
    /// Why the file could not be used, if it could not.
    damage: Option<String>,
}

impl Attempts {
    /// Writes nothing.
    pub fn read(state_dir: &Path, store: &Store) -> Result<Attempts> {
        let damage = match file::read_text(&StateFolder(state_dir).jobs_json(), SIZE_LIMIT) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Attempts::default()),
            Err(error) => error.to_string(),
            Ok(text) => match serde_json::from_str(&text) {
                Ok(times) => return Ok(Attempts { times, damage: None }),
                Err(error) => error.to_string(),
            },
        };
        let copies = store.read(jobs::all)?.into_iter().filter_map(|job| Some((job.name, job.attempt?)));
        Ok(Attempts { times: copies.collect(), damage: Some(damage) })
    }

    /// Sets a damaged file aside. Only the holder of the state folder calls it. The times stay valid if it fails.
    pub fn repair(&mut self, state_dir: &Path, now: Time) -> Result<()> {
        if let Some(damage) = self.damage.take() {
            let path = StateFolder(state_dir).jobs_json();
            let aside = path.with_extension(format!("json.corrupt-{}", now.format("%Y%m%dT%H%M%S")));
            std::fs::copy(&path, &aside)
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
        self.save(state_dir)
    }

    fn save(&self, state_dir: &Path) -> Result<()> {
        let path = StateFolder(state_dir).jobs_json();
        file::write_atomic(&path, &serde_json::to_vec_pretty(&self.times)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}
