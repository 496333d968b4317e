//! Claude Code as a `Runner`.

use std::sync::Arc;

use async_trait::async_trait;

use super::child::ClaudeSession;
use super::{saved_cost, transcript};
use crate::base::blocking;
use crate::base::clock::Time;
use crate::base::mcp::Tools;
use crate::base::process::Spawn;
use crate::config::Config;
use crate::model::{Ending, Provider, SessionState, Totals};
use crate::services::runner::gate::Gatekeeper;
use crate::services::runner::interface::{Interactive, Runner};
use crate::services::runner::{Launch, Progress, Session};
use crate::store::folder::RunFolder;

pub struct Claude;

#[async_trait]
impl Runner for Claude {
    fn provider(&self) -> Provider {
        Provider::Claude
    }

    fn login_changed_at(&self, config: &Config) -> Option<Time> {
        let files = [transcript::claude_folder(&config.vars).join(".credentials.json"), config.env_file()];
        files.iter().filter_map(|file| file.metadata().ok()?.modified().ok()).max().map(Time::from)
    }

    fn start(
        &self,
        launch: &Launch,
        tools: Arc<dyn Tools>,
        gate: Option<Arc<dyn Gatekeeper>>,
    ) -> Result<Box<dyn Session>, Ending> {
        Ok(Box::new(ClaudeSession::start(launch, tools, gate)?))
    }

    async fn replay(&self, folder: &RunFolder, session_id: &str, known: &SessionState) -> Progress {
        let events = folder.events();
        let mut progress =
            Progress { are_totals_saved: true, ..blocking::run(move || Progress::replay(&events)).await };
        saved_cost::complete(&mut progress, session_id, known).await;
        progress
    }

    fn interactive(&self, launch: &Interactive) -> anyhow::Result<Spawn> {
        launch.command()
    }

    async fn saved_totals(&self, session_id: &str, known: &SessionState) -> Option<Totals> {
        saved_cost::latest(session_id, known).await
    }
}
