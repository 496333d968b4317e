//! Codex as a `Runner`.

use std::sync::Arc;

use async_trait::async_trait;

use super::session::CodexSession;
use super::tracker::Tracker;
use crate::base::blocking;
use crate::base::clock::Time;
use crate::base::mcp::Tools;
use crate::base::process::Spawn;
use crate::config::Config;
use crate::model::{Ending, Fault, Provider, SessionState};
use crate::services::runner::gate::Gatekeeper;
use crate::services::runner::interface::{Interactive, Runner};
use crate::services::runner::{Launch, Progress, Session};
use crate::store::folder::RunFolder;

pub struct Codex;

#[async_trait]
impl Runner for Codex {
    fn provider(&self) -> Provider {
        Provider::Codex
    }

    fn login_changed_at(&self, config: &Config) -> Option<Time> {
        let file = if config.codex.server.is_some() {
            config.env_file()
        } else {
            config.codex.home.join("auth.json")
        };
        file.metadata().ok()?.modified().ok().map(Time::from)
    }

    fn start(
        &self,
        launch: &Launch,
        tools: Arc<dyn Tools>,
        gate: Option<Arc<dyn Gatekeeper>>,
    ) -> Result<Box<dyn Session>, Ending> {
        let session = CodexSession::start(launch, tools, gate);
        Ok(Box::new(session.map_err(|error| Ending::fault(Fault::CliStart, error))?))
    }

    async fn replay(&self, folder: &RunFolder, _session_id: &str, known: &SessionState) -> Progress {
        let (events, earlier) = (folder.events(), known.totals.clone());
        blocking::run(move || Tracker::replay(&events, &earlier)).await
    }

    fn interactive(&self, launch: &Interactive) -> anyhow::Result<Spawn> {
        super::interactive::command(launch)
    }
}
