//! What a run asks of memory. The simulation replaces the index behind this trait.

use anyhow::Result;
use async_trait::async_trait;

use super::index::Document;
use super::{Asker, Query, Recalled, recall};
use crate::config::{Config, Org};

#[async_trait]
pub trait Memory: Send + Sync {
    async fn recall(&self, config: &Config, org: &Org, query: &Query, run_id: &str) -> Recalled;

    async fn remember(&self, config: &Config, org: &Org, document: Document) -> Result<()>;
}

/// The org's index, or `agent_ctx_bin`.
pub struct ConfiguredMemory;

#[async_trait]
impl Memory for ConfiguredMemory {
    async fn recall(&self, config: &Config, org: &Org, query: &Query, run_id: &str) -> Recalled {
        recall::recall(config, org, query, Asker::Run(run_id)).await
    }

    async fn remember(&self, config: &Config, org: &Org, document: Document) -> Result<()> {
        recall::remember(config, org, document).await
    }
}
