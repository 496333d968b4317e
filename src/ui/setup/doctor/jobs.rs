//! Checks each job file, the programs that it starts, and `jobs.json`.

use super::commands;
use crate::base::text::words;
use crate::config::finding::Finding;
use crate::config::{Config, Org};
use crate::services::workspace;
use crate::store::Store;
use crate::work::job::attempts::Attempts;
use crate::work::job::{self, Action, Job};

pub fn check(config: &Config) -> Vec<Finding> {
    let set = job::load(config);
    let mut findings: Vec<_> =
        set.problems.iter().map(|problem| Finding::of_problem("jobs", problem)).collect();
    for job in &set.jobs {
        let check = format!("job {}", job.name);
        let orgs = job.orgs.iter().filter_map(|name| config.org(name).ok());
        let faults: Vec<_> = orgs.flat_map(|org| faults(&check, job, config, org)).collect();
        let detail = format!("{} job, in {}", words::a(job.kind()), job.file.display());
        findings.extend(commands::or_ok(faults, &check, detail));
    }
    if config.state_dir.is_dir() {
        findings.extend(damaged_attempts(config));
    }
    findings
}

fn faults(check: &str, job: &Job, config: &Config, org: &Org) -> Vec<Finding> {
    if !job.cwd.is_dir() {
        let fix = format!("create it, or correct `cwd` in {}", job.file.display());
        return vec![Finding::fail(check, format!("there is no folder {}", job.cwd.display()), fix)];
    }
    let vars = config.child_vars(org).unwrap_or_default();
    let mut faults = match &job.action {
        Action::Command { argv } => commands::program(check, &job.place_of("argv"), argv, &job.cwd, &vars),
        Action::Agent { .. } => Vec::new(),
        Action::Steps(steps) => {
            let own = job.written_here().flat_map(|step| faults(check, step, config, org));
            let guards = steps.iter().flat_map(|step| &step.guards);
            let guards =
                guards.flat_map(|guard| commands::program(check, "only_if", &guard.argv, &guard.cwd, &vars));
            return own.chain(guards).collect();
        }
        Action::Task(task) => {
            let fix = format!(
                "add it with `agent-worker repo add`, or correct `task.repos` in {}",
                job.file.display()
            );
            let unknown = workspace::resolve(org, &task.repos).err().filter(|_| !task.repos.is_empty());
            unknown.map(|why| Finding::fail(check, why, fix)).into_iter().collect()
        }
        Action::Claude { settings, .. } => commands::session(check, settings, &job.cwd, config, org),
    };
    faults.extend(
        job.only_if.iter().flat_map(|argv| commands::program(check, "only_if", argv, &job.cwd, &vars)),
    );
    faults
}

fn damaged_attempts(config: &Config) -> Option<Finding> {
    let attempts = Attempts::read(&config.state_dir, &Store::open_untouched(&config.state_dir).ok()?).ok()?;
    let fix = "run `agent-worker once`, which sets it aside and rebuilds it";
    Some(Finding::warn("jobs", format!("jobs.json is corrupt: {}", attempts.damage()?), fix))
}
