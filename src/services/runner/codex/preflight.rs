//! What comes before the first turn: the handshake, the check of the account, and the thread.

use std::time::Duration;

use serde_json::{Value, json};

use super::launch::Setup;
use super::message::text_of;
use super::session::CodexSession;
use super::{billing, ending, limits};
use crate::base::clock::awake::{self, Instant};
use crate::base::text::{file, words};
use crate::model::{Ending, Fault};

/// Covers MCP servers that are slow to connect.
const REPLY_LIMIT: Duration = Duration::from_secs(90);
/// A run goes on without the usage windows.
const WINDOWS_LIMIT: Duration = Duration::from_secs(15);
const REPLACED: &str = "These instructions replace the developer instructions that this session had so far.";

impl CodexSession {
    pub(super) async fn prepare(&mut self, mut setup: Setup) -> Result<(), Ending> {
        let client = json!({"name": "agent-worker", "version": env!("CARGO_PKG_VERSION")});
        self.ask("initialize", json!({"clientInfo": client, "capabilities": {"experimentalApi": true}}))
            .await?;
        self.child.write(json!({"method": "initialized"}));
        if setup.codex.server.is_none() {
            self.check_account(setup.codex.allow_overage).await?;
        }
        let layers = self
            .ask("config/read", json!({"cwd": setup.cwd.to_string_lossy(), "includeLayers": true}))
            .await?;
        for (folder, entry) in billing::distrust(&layers) {
            setup.params["config"]["projects"][folder] = entry;
        }
        if !setup.skill_roots.is_empty() {
            self.ask("skills/extraRoots/set", json!({"extraRoots": setup.skill_roots})).await?;
        }
        self.open_thread(setup).await
    }

    async fn check_account(&mut self, allows_overage: bool) -> Result<(), Ending> {
        billing::verify_account(&self.ask("account/read", json!({})).await?)?;
        let windows = self.ask("account/rateLimits/read", Value::Null);
        if let Some(Ok(answer)) = awake::timeout_at(Instant::now() + WINDOWS_LIMIT, windows).await {
            limits::update(&mut self.tracker.progress.limits, &answer["rateLimits"]);
        }
        if allows_overage { Ok(()) } else { billing::refuse_overage(&self.tracker.progress.limits) }
    }

    async fn open_thread(
        &mut self,
        Setup { codex, thread, mut params, tools, .. }: Setup,
    ) -> Result<(), Ending> {
        let instructions = text_of(&params["developerInstructions"]).to_string();
        let answer = if let Some(thread) = &thread {
            (params["threadId"], params["excludeTurns"]) = (thread.as_str().into(), true.into());
            self.ask("thread/resume", params).await?
        } else {
            params["dynamicTools"] = tools.into();
            self.ask("thread/start", params).await?
        };
        billing::verify_provider(&answer, billing::provider(&codex), thread.is_some())?;
        let Ok(id) = uuid::Uuid::try_parse(text_of(&answer["thread"]["id"])) else {
            return Err(Ending::fault(Fault::CliStart, "Codex gave its thread no id"));
        };

        // A resume keeps the thread's first instructions, so changed ones are added as a message.
        let (folder, digest) =
            (codex.home.join("agent-worker-instructions"), words::digest(&instructions, 16));
        let record = folder.join(id.to_string());
        if thread.is_some() && file::read_text(&record, 64).ok().as_ref() != Some(&digest) {
            let content = json!([{"type": "input_text", "text": format!("{REPLACED}\n\n{instructions}")}]);
            let message = json!({"type": "message", "role": "developer", "content": content});
            self.ask("thread/inject_items", json!({"threadId": thread, "items": [message]})).await?;
        }
        let written =
            file::create_private_dir(&folder).and_then(|()| file::write_atomic(&record, digest.as_bytes()));
        written.map_err(|error| {
            Ending::fault(Fault::Worker, format!("cannot write {}: {error}", record.display()))
        })
    }

    async fn ask(&mut self, method: &str, params: Value) -> Result<Value, Ending> {
        let id = self.request(method, params);
        match awake::timeout_at(Instant::now() + REPLY_LIMIT, self.reply_to(id)).await {
            Some(Some(outcome)) => outcome.map_err(|message| ending::of_refusal(method, &message)),
            Some(None) => Err(self.ending_at_exit().await),
            None => {
                Err(Ending::fault(Fault::CliStart, format!("Codex did not answer `{method}` at its start")))
            }
        }
    }
}
