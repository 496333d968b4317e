//! The fuzz target for job files.
#![allow(clippy::unwrap_used)]

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::flatten::{Known, flatten};
use super::steps::MOST_STEPS;
use super::{Action, Job};
use crate::base::text::{encoding, words};
use crate::config::{Config, paths};

static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let text = "{constellation_root: /nowhere/agents, timezone: UTC, orgs: [{name: acme}, {name: other}]}";
    Config::parse(Path::new("/nowhere/config.yaml"), text).unwrap()
});

pub fn job(bytes: &[u8]) {
    let text = encoding::unix_newlines(&encoding::decode(bytes).0);
    let read = |file: &str, text: &str| Job::parse(&CONFIG, Path::new(file), text);
    let flattened = read("/nowhere/fuzzed.yaml", &text).and_then(|job| {
        if job.entries.is_empty() {
            return Ok(job);
        }
        // The flow can name another job, and itself.
        let backup = read("/nowhere/backup.yaml", "{name: backup, argv: [make]}").unwrap();
        let jobs = HashMap::from([backup, job.clone()].map(|job| (words::fold(&job.name), Arc::new(job))));
        flatten(&job, &Known { jobs: &jobs, broken: &HashMap::new() })
    });
    let job = match flattened {
        Ok(job) => job,
        Err(problem) => return assert!(problem.to_string().contains("fuzzed.yaml"), "{problem}"),
    };
    assert!((1..=MOST_STEPS).contains(&job.leaves().count()));
    for leaf in job.leaves() {
        assert!(!leaf.orgs.is_empty() && leaf.orgs == job.orgs, "a step runs for another org");
        assert!(paths::real(&leaf.cwd).starts_with(&CONFIG.root), "{}", leaf.cwd.display());
        assert!(!matches!(&leaf.action, Action::Steps(_)), "a step is a flow");
        assert!(!matches!(&leaf.action, Action::Command { argv } if argv.is_empty()));
    }
}
