//! Everything that the operator's files say, ready for the loop.

use std::sync::Arc;

use crate::clock::Clock;
use crate::config::{Config, Problem};
use crate::run::{Context, Shared};
use crate::store::Store;

pub struct Settings {
    pub config: Arc<Config>,
    pub shared: Shared,
    /// One for each org, in the file's order.
    pub contexts: Vec<Context>,
}

impl Settings {
    pub fn new(config: Config, store: Store) -> Settings {
        let (config, shared) =
            (Arc::new(config), Shared::new(store, Clock::System, crate::tools::for_caller));
        let contexts = config.orgs.iter().map(|org| Context::open(&shared, &config, org)).collect();
        Settings { config, shared, contexts }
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
