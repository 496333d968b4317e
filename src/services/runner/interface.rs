//! What the worker needs of a coding agent.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::Progress;
use super::gate::Gatekeeper;
use crate::base::clock::Time;
use crate::base::mcp::Tools;
use crate::base::process::{Spawn, Vars};
use crate::config::session_settings::SessionSettings;
use crate::config::{Config, Org};
use crate::model::{Ending, Provider, SessionState, Totals};
use crate::store::folder::RunFolder;

#[async_trait]
pub trait Runner: Send + Sync {
    fn provider(&self) -> Provider;

    /// When the files that can hold its login were last written.
    fn login_changed_at(&self, _config: &Config) -> Option<Time> {
        None
    }

    /// Starts the program, and does not wait for it to be ready.
    fn start(
        &self,
        launch: &Launch,
        tools: Arc<dyn Tools>,
        gate: Option<Arc<dyn Gatekeeper>>,
    ) -> Result<Box<dyn Session>, Ending>;

    /// What a run had done when its worker died, from the files that it left.
    async fn replay(&self, folder: &RunFolder, session_id: &str, known: &SessionState) -> Progress;

    /// The command that continues a session on a person's terminal, with the worker's login.
    fn interactive(&self, _launch: &Interactive) -> anyhow::Result<Spawn> {
        anyhow::bail!("its runner has no interactive mode; `--shell` opens its workspace")
    }

    /// The totals from which a resume would count on, by the runner's own record of the conversation.
    async fn saved_totals(&self, _session_id: &str, _known: &SessionState) -> Option<Totals> {
        None
    }
}

#[async_trait]
pub trait Session: Send + Sync {
    /// Waits until the program is ready, and checks whom it would bill. The model is not asked.
    async fn preflight(&mut self) -> Result<(), Ending>;

    /// The runner's own id of the conversation. Known after `preflight`.
    fn id(&self) -> String;

    /// Where the runner keeps its own record of the conversation.
    fn transcripts(&self) -> Option<PathBuf>;

    /// `receipt` is a UUID, which comes back in `RunnerEvent::Receipt`. The text is never read as a command.
    fn send(&mut self, receipt: &str, text: &str, images: &[Image]);

    /// Safe to cancel.
    async fn next(&mut self) -> RunnerEvent;

    fn progress(&self) -> &Progress;

    /// Ends the program, gracefully if it can.
    async fn close(self: Box<Self>) -> Progress;
}

pub struct Launch<'a> {
    pub config: &'a Config,
    pub org: &'a Org,
    pub folder: RunFolder,
    pub session_id: String,
    /// From its earlier runs.
    pub known: SessionState,
    pub cwd: PathBuf,
    /// Already cleaned; the login token is added here.
    pub vars: Vars,
    pub settings: SessionSettings,
    pub system_prompt: String,
    /// Whether a person may be reading the answer as it is written.
    pub is_watched: bool,
    /// The git guard refuses its commits and pushes.
    pub is_guarded: bool,
}

impl Launch<'_> {
    /// For `${VAR}` in `mcp_servers`. A server may have its org's token, which the session's shell does not get.
    pub(super) fn server_vars(&self) -> Vars {
        let mut vars = self.vars.clone();
        self.config.add_board_token(self.org, &mut vars);
        vars
    }
}

pub struct Interactive<'a> {
    pub config: &'a Config,
    pub session_id: &'a str,
    pub known: &'a SessionState,
    pub cwd: &'a Path,
    pub add_dirs: Vec<PathBuf>,
    /// Already cleaned; the login token is added here.
    pub vars: &'a Vars,
    pub model: Option<String>,
    /// It takes the place of the runs' system prompt.
    pub system_prompt: &'a str,
    /// An empty folder that lasts as long as the program.
    pub scratch: &'a Path,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

impl Image {
    /// In bytes. As base64 this is the API's 5 MB, and three of them with a message fit the control socket.
    pub const LIMIT: u64 = 3_750_000;
    /// In one message.
    pub const MOST: usize = 3;

    /// Detects the type from the first bytes, since the API refuses an image whose stated type is wrong.
    pub fn of(bytes: &[u8]) -> Option<Image> {
        let kind = match bytes {
            [0x89, b'P', b'N', b'G', ..] => "png",
            [0xff, 0xd8, 0xff, ..] => "jpeg",
            [b'G', b'I', b'F', b'8', ..] => "gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
            _ => return None,
        };
        Some(Image { media_type: format!("image/{kind}"), base64: BASE64_STANDARD.encode(bytes) })
    }
}

pub enum RunnerEvent {
    /// The message with this id is now part of the conversation.
    Receipt(String),
    Progress,
    /// A result in which the model was not asked; the real one may follow.
    EmptyResult,
    TurnEnded(Ending),
    Exited(Ending),
}
