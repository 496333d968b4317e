//! Every kind of session that the configuration, the jobs and the agents can start.

use crate::config::session_settings::SessionSettings;
use crate::config::{Config, Org};
use crate::store::Store;
use crate::work::agent::Roster;
use crate::work::job::{self, Action};

pub struct Planned<'a> {
    /// Such as "acme's tasks".
    pub name: String,
    pub org: &'a Org,
    pub settings: SessionSettings,
}

pub fn all(config: &Config) -> Vec<Planned<'_>> {
    let mut all = Vec::new();
    let mut add = |name: String, org: &str, settings: &SessionSettings| {
        all.extend(config.org(org).map(|org| Planned { name, org, settings: settings.clone() }));
    };
    for org in &config.orgs {
        add(format!("{}'s tasks", org.name), &org.name, &org.tasks.session);
        for (repo, tasks) in &org.repos {
            add(format!("the tasks in {}/{repo}", org.name), &org.name, &tasks.session);
        }
    }
    // An empty store, since only the files are examined.
    let roster = Store::in_memory().and_then(|store| store.read(|db| Roster::load(config, db)));
    for agent in &roster.unwrap_or_default().agents {
        add(format!("the agent {}", agent.name), &agent.org, &agent.settings);
    }
    for job in job::load(config).jobs.iter().flat_map(|job| job.written_here()) {
        if let Action::Claude { settings, .. } = &job.action {
            job.orgs.iter().for_each(|org| add(format!("the job {}", job.name), org, settings));
        }
    }
    all
}
