//! A context for board work outside of any run.

use std::sync::Arc;

use crate::config::{Config, Org};
use crate::run::live::LiveRuns;
use crate::run::{Context, Shared};
use crate::store::Store;
use crate::work::tools;

pub fn open(store: Store, config: &Arc<Config>, org: &Org) -> Context {
    Context::open(&Shared::new(store, LiveRuns::default(), tools::for_caller), config, org)
}
