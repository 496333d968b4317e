//! Restores what release 1 stored, from `tests/fixtures/release-1`.

use std::path::{Path, PathBuf};

use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
use regex_lite::{Captures, Regex};

use super::{World, read_file, snapshot, write_file};

pub fn release_fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/release-1").join(name)
}

/// One of the fixture's recordings, as if it had been made in a given world a moment ago.
pub struct Recording {
    folder: PathBuf,
    world: String,
    base_commit: String,
    age: TimeDelta,
}

impl Recording {
    pub fn new(name: &str, world: &World) -> Recording {
        let folder = release_fixture(name);
        let made_at: DateTime<Utc> = read_file(&folder.join("time.txt")).trim().parse().unwrap();
        Recording {
            folder,
            world: world.home.parent().unwrap().display().to_string(),
            base_commit: world.site.git(&["rev-parse", "HEAD"]),
            age: TimeDelta::seconds(Utc::now().timestamp() - made_at.timestamp()),
        }
    }

    /// A file's text, with this world's paths and times.
    pub fn read(&self, file: impl AsRef<Path>) -> String {
        let text = self.move_times(&read_file(&self.folder.join(file)));
        text.replace("@WORLD@", &self.world).replace("@BASE@", &self.base_commit)
    }

    /// What all hosts of the board have: its files, the jobs and the settings.
    pub fn restore_board(&self, world: &mut World) {
        self.copy("board", &world.layer());
        self.copy("jobs", &world.path("jobs"));
        world.configure(&format!("jobs_dir: {}", world.path("jobs").display()));
        world.allow_bash().configure("tasks: {backoff: 0s, check: ['true']}");
    }

    /// What the recorded host alone has: its state folder, agents, worktrees and transcripts.
    pub fn restore_host(&self, world: &mut World) {
        self.copy("state", &world.state_dir());
        super::set_mode(&world.state_dir(), 0o700);
        let database = rusqlite::Connection::open(world.state_dir().join("state.db")).unwrap();
        database.execute_batch(&self.read("state.sql")).unwrap();

        for line in self.read("branches.txt").lines() {
            let (task, branch) = line.split_once(' ').unwrap();
            let worktree = format!("{}/acme/{task}/site", world.workspaces_dir().display());
            world.site.git(&["worktree", "add", "-q", "-b", branch, &worktree]);
            let project = worktree.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            self.copy(&format!("transcripts/{task}"), &world.home.join(".claude/projects").join(project));
        }
        self.copy("workspaces", &world.workspaces_dir());

        if self.folder.join("roster").exists() {
            self.copy("roster", &world.path("roster"));
            world.configure(&format!("agents_dir: {}", world.path("roster").display()));
        }
    }

    fn copy(&self, name: &str, target: &Path) {
        let source = self.folder.join(name);
        for file in snapshot(&source).into_keys().filter(|path| path.is_file()) {
            write_file(&target.join(file.strip_prefix(&source).unwrap()), self.read(&file));
        }
    }

    /// Written times, and Unix times in seconds or milliseconds. Those of the recordings all start with 1798.
    fn move_times(&self, text: &str) -> String {
        let times = Regex::new(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d|\b(1798\d{6})(\d{3})?\b").unwrap();
        let moved = times.replace_all(text, |found: &Captures| match found.get(1) {
            Some(separator) => {
                let format = format!("%F{}%T", separator.as_str());
                let time = NaiveDateTime::parse_from_str(&found[0], &format).unwrap();
                (time + self.age).format(&format).to_string()
            }
            None => {
                let seconds = found[2].parse::<i64>().unwrap() + self.age.num_seconds();
                format!("{seconds}{}", found.get(3).map_or("", |millis| millis.as_str()))
            }
        });
        moved.into_owned()
    }
}
