//! Everything that the operator's files say, ready for the loop. A bad edit keeps the last good settings.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use crate::config::{Config, Org, Problem};
use crate::run::live::LiveRuns;
use crate::run::{Context, Shared};
use crate::store::Store;
use crate::work::job::{self, JobSet};

pub struct Settings {
    pub config: Arc<Config>,
    pub shared: Shared,
    /// One for each org, in the file's order.
    pub contexts: Vec<Context>,
    pub jobs: JobSet,
    /// Edits to the configuration or a schema that are not in effect.
    pub refused: Vec<Problem>,
    /// A hash of the files' metadata, taken just before they were read.
    stamps: Option<u64>,
}

impl Settings {
    /// Another process's live runs count as this one's, so that admission gives the holder's answer.
    pub fn new(config: Config, store: Store) -> Settings {
        let live = LiveRuns::of_holder(&config.state_dir);
        Settings::with(config, Shared::new(store, live, crate::work::tools::for_caller))
    }

    pub fn with(config: Config, shared: Shared) -> Settings {
        let config = Arc::new(config);
        let stamps = Some(stamps(&config));
        let contexts = config.orgs.iter().map(|org| Context::open(&shared, &config, org)).collect();
        Settings { jobs: job::load(&config), config, shared, contexts, refused: Vec::new(), stamps }
    }

    pub fn forget_stamps(&mut self) {
        self.stamps = None;
    }

    /// Reads the files again if any has changed, and says whether it did.
    pub fn reload(&mut self) -> bool {
        let now = Some(stamps(&self.config));
        if std::mem::replace(&mut self.stamps, now) == now {
            return false;
        }
        self.refused.clear();
        let old = self.config.clone();
        match Config::load(&old.file) {
            Ok(config) if config.state_dir != old.state_dir => self.refused.push(Problem::new(
                &old.file,
                "state_dir",
                "it cannot change while the worker runs",
                "restart the worker, or change it back",
            )),
            Ok(config) => self.config = Arc::new(config),
            Err(problem) => self.refused.push(problem),
        }
        let earlier = std::mem::take(&mut self.contexts);
        for org in &self.config.orgs {
            let mut context = Context::open(&self.shared, &self.config, org);
            let known = earlier.iter().find(|known| known.org().name == org.name && known.bindings.is_ok());
            if let Some(known) = known {
                let has_same_access = (&old.notion, &old.linear)
                    == (&self.config.notion, &self.config.linear)
                    && (&old.postgres, old.poll) == (&self.config.postgres, self.config.poll)
                    && old.vars == self.config.vars
                    && known.org().forge == org.forge
                    && tokens(&old, known.org()) == tokens(&self.config, org);
                match &context.bindings {
                    Err(problem) => self.refused.push(problem.clone()),
                    Ok(_) if has_same_access && context.schema() == known.schema() => {}
                    Ok(_) => {
                        self.contexts.push(context);
                        continue;
                    }
                }
                // The open board has caches that are worth keeping.
                (context.bindings, context.lease_backend) =
                    (known.bindings.clone(), known.lease_backend.clone());
            }
            self.contexts.push(context);
        }
        self.config.credentials.save(&self.config.state_dir);
        self.jobs = self.jobs.reloaded(&self.config);
        true
    }

    pub fn context(&self, org: &str) -> Result<&Context, Problem> {
        let name = &self.config.org(org)?.name;
        let found = self.contexts.iter().find(|context| context.org().name == *name);
        found.ok_or_else(|| {
            Problem::new(&self.config.file, "orgs", format!("`{org}` is not loaded"), "restart the worker")
        })
    }

    /// One org, or all of them.
    pub fn chosen(&self, org: Option<&str>) -> Result<Vec<&Context>, Problem> {
        org.map_or(Ok(self.contexts.iter().collect()), |org| Ok(vec![self.context(org)?]))
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Problem> {
        let schemas = self.contexts.iter().filter_map(|context| context.schema().ok());
        self.config.warnings.iter().chain(schemas.flat_map(|schema| &schema.warnings))
    }
}

fn tokens(config: &Config, org: &Org) -> [Option<String>; 3] {
    [config.notion_token(org).ok(), config.linear_token(org).ok(), config.forge_token(org).ok().flatten()]
}

fn stamps(config: &Config) -> u64 {
    let mut files = vec![config.file.clone(), config.env_file()];
    for org in &config.orgs {
        files.extend(org.possible_schema_files().chain(org.env_file.clone()));
    }
    files.extend(config.jobs_dir.clone());
    files.extend(job::files::list(config).unwrap_or_default());
    files.extend(crate::work::agent::roster::files(config).unwrap_or_default());
    let mut hasher = DefaultHasher::new();
    for file in files {
        let stamp =
            file.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        (file, stamp).hash(&mut hasher);
    }
    hasher.finish()
}
