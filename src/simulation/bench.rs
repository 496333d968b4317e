//! The files and the store that the histories of one thread share, because they are costly to make.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use super::world::{ATTEMPTS, JOB_INTERVAL, ORGS, Outside, POLL, REPOS};
use crate::config::Config;
use crate::daemon::{Settings, Worker};
use crate::run::Shared;
use crate::run::live::LiveRuns;
use crate::services::board::Board;
use crate::store::Store;

pub struct Bench {
    pub store: Store,
    config: Config,
    _root: tempfile::TempDir,
}

impl Bench {
    pub fn new() -> Bench {
        // In memory if possible, since the worker syncs its files.
        let root = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let write = |name: &str, text: &str| {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        };
        for org in ORGS {
            write(&format!("{org}/agent-context/_schema.md"), "---\ntracker: t\nactivity_log: l\n---\n");
            REPOS.iter().for_each(|repo| write(&format!("{org}/{repo}/README"), ""));
        }
        let minutes = JOB_INTERVAL.as_secs() / 60;
        write(
            "jobs/audit.yaml",
            &format!("{{name: audit, every_minutes: {minutes}, org: all, prompt: Audit.}}"),
        );
        write(
            "jobs/standup.yaml",
            &format!("{{name: standup, every_minutes: {minutes}, agent: lead, prompt: Report.}}"),
        );
        write("agents/lead.md", "Lead the work.");
        write("agents/aide.md", "---\nparent: lead\n---\nHelp.");
        write("env", "CLAUDE_CODE_OAUTH_TOKEN=made-up-token");
        write("config.yaml", &config_text(1, [false; 2], true));
        let config = Config::load(&root.path().join("config.yaml")).unwrap();
        Bench { store: Store::in_memory().unwrap(), config, _root: root }
    }

    /// Empties the store and the state folder, and draws the configuration of a new history.
    pub fn reset(&self, outside: &Outside) -> Config {
        self.store.clear().unwrap();
        let _ = fs::remove_dir_all(&self.config.state_dir);
        fs::create_dir(&self.config.state_dir).unwrap();
        let mut world = outside.world();
        let (exposes, has_jobs) = (ORGS.map(|_| world.chance(30)), world.chance(40));
        if world.chance(40) {
            world.open_pull_requests(&self.store);
        }
        // The worker reads the file again after a jump of the clock.
        fs::write(&self.config.file, config_text(world.slots, exposes, has_jobs)).unwrap();
        let mut config = Config { max_sessions: world.slots, ..self.config.clone() };
        config.orgs.iter_mut().zip(exposes).for_each(|(org, exposes)| org.tasks.expose_token = exposes);
        config.jobs_dir = config.jobs_dir.filter(|_| has_jobs);
        config
    }
}

fn config_text(slots: usize, [acme_exposes, beta_exposes]: [bool; 2], has_jobs: bool) -> String {
    format!(
        "constellation_root: .\nstate_dir: state\nworkspaces_dir: workspaces\nagents_dir: agents\n{jobs}\
        orgs:\n\
        - {{name: acme, notion_token_env: UNUSED_A, forge: {{kind: github}}, tasks: {{expose_token: {acme_exposes}}}}}\n\
        - {{name: beta, notion_token_env: UNUSED_B, forge: {{kind: github}}, tasks: {{expose_token: {beta_exposes}, runner: [claude, codex]}}}}\n\
        claude: {{bin: /bin/sh}}\ncodex: {{bin: /bin/sh}}\ndisk: {{min_free: 0}}\npoll_seconds: {poll}\nmax_sessions: {slots}\n\
        tasks: {{isolation: none, attempts: {ATTEMPTS}, follow: {{rounds: 2, quiet: 30s}}}}",
        jobs = if has_jobs { "jobs_dir: jobs\n" } else { "" },
        poll = POLL.as_secs()
    )
}

/// The real worker, with `outside` in place of each service.
pub fn worker(config: &Config, outside: &Outside) -> Worker {
    let (service, boards) = (Arc::new(outside.clone()), outside.clone());
    let shared = Shared {
        clock: outside.clock.clone(),
        runners: vec![service.clone(), Arc::new(super::session::SecondRunner(outside.clone()))],
        processes: service.clone(),
        workspaces: service.clone(),
        memory: service.clone(),
        open_forge: Arc::new(move |_, _| Ok(Some(service.clone()))),
        open_board: Arc::new(move |_, org, _| Ok(Board::of(Arc::new(boards.of_org(&org.name))))),
        ..Shared::new(outside.store.clone(), LiveRuns::default(), crate::work::tools::for_caller)
    };
    Worker::new(Settings::with(config.clone(), shared), true, Vec::new())
}
