//! Checks each agent's file and its sessions' permissions.

use super::commands;
use crate::config::Config;
use crate::config::finding::Finding;
use crate::store::Store;
use crate::work::agent::Roster;

pub fn check(config: &Config) -> Vec<Finding> {
    // An empty store, since only the files are examined.
    let roster = match Store::in_memory().and_then(|store| store.read(|db| Roster::load(config, db))) {
        Ok(roster) => roster,
        Err(error) => return vec![Finding::fail("agents", format!("{error:#}"), "run `doctor` again")],
    };
    let mut findings: Vec<_> =
        roster.problems.iter().map(|problem| Finding::of_problem("agents", problem)).collect();
    for agent in &roster.agents {
        let Ok(org) = config.org(&agent.org) else { continue };
        let check = format!("agent {}", agent.name);
        let faults = commands::session(&check, &agent.settings, &agent.cwd, config, org);
        findings.extend(commands::or_ok(
            faults,
            &check,
            format!("of {}, in {}", org.name, agent.file.display()),
        ));
    }
    findings
}
