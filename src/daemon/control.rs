//! The control socket: one command in, one reply out, each a line of JSON.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::Code;
use crate::base::process::socket::{self, Line, Lines};
use crate::model::{Kind, Stop};
use crate::store::folder::StateFolder;

pub const STOPPING: &str = "the worker is stopping, and starts nothing new";
const MESSAGE_LIMIT: usize = 16 << 20;
const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// One tick, answered when the runs that it started have ended.
    Tick { org: Option<String> },
    /// Shows that the event loop is responding, and does nothing.
    Ping,
    /// The store has changed. Answered at once.
    Wake,
    /// Ends the live run of a task or a job, and a task's claim.
    Stop { org: String, kind: Kind, subject: String, stop: Stop },
    /// Sends a card's writes that another process has queued.
    Send { org: String, task: String },
    /// One turn of an agent.
    Chat {
        name: String,
        #[serde(rename = "spoken")]
        message: crate::work::agent::turn::ChatMessage,
    },
    /// Runs a job now, due or not.
    Job { name: String, org: Option<String> },
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub code: Code,
    pub run_ids: Vec<String>,
    /// What went wrong or was held back. The holder has logged these.
    pub complaints: Vec<String>,
    /// Ready cards that were passed over.
    pub waiting: usize,
    /// Jobs that their `only_if` skipped.
    pub skipped: usize,
    /// The command was refused because the worker is stopping.
    #[serde(default)]
    pub is_stopping: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the worker that holds the state folder ended before it answered")]
pub struct Unanswered;

pub type Call = (Command, oneshot::Sender<Reply>);

/// Passes each command to the event loop. Ends when the loop has ended and the last replies are written.
pub async fn serve(listener: UnixListener, calls: mpsc::UnboundedSender<Call>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(connections.spawn(answer(stream, calls.clone()))),
                // Out of file descriptors; they come back when a run ends.
                Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            },
            Some(_) = connections.join_next() => {}
            () = calls.closed() => break,
        }
    }
    let _ = tokio::time::timeout(Duration::from_secs(1), connections.join_all()).await;
}

async fn answer(mut stream: UnixStream, calls: mpsc::UnboundedSender<Call>) -> Result<()> {
    let command = tokio::time::timeout(COMMAND_TIMEOUT, read(&mut stream)).await??;
    let (is_chat, (sender, reply)) = (matches!(command, Command::Chat { .. }), oneshot::channel());
    calls.send((command, sender)).ok().context("the loop has ended")?;
    let reply = tokio::select! {
        reply = reply => reply?,
        // The person has left, which the loop learns from the dropped receiver.
        _ = stream.read_u8(), if is_chat => return Ok(()),
    };
    write(&mut stream, &reply).await
}

/// `None` when nobody listens.
pub async fn ask(state_dir: &Path, command: &Command) -> Option<Result<Reply>> {
    let mut stream = socket::connect(&StateFolder(state_dir).control_socket()).await.ok()?;
    let exchange = async {
        write(&mut stream, command).await?;
        read(&mut stream).await
    };
    Some(exchange.await.context(Unanswered))
}

async fn read<T: DeserializeOwned>(stream: impl AsyncRead + Unpin) -> Result<T> {
    match Lines::new(BufReader::new(stream), MESSAGE_LIMIT).next().await {
        Some(Line::Whole(line)) => Ok(serde_json::from_slice(&line)?),
        _ => bail!("no message came"),
    }
}

async fn write(stream: &mut UnixStream, message: &impl Serialize) -> Result<()> {
    Ok(stream.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes()).await?)
}

/// Has the holder, if there is one, read the store now rather than at its next deadline.
pub async fn wake(state_dir: &Path) {
    let _ = tokio::time::timeout(Duration::from_secs(2), ask(state_dir, &Command::Wake)).await;
}

pub async fn answers(state_dir: &Path) -> bool {
    let reply = tokio::time::timeout(Duration::from_secs(3), ask(state_dir, &Command::Ping)).await;
    matches!(reply, Ok(Some(Ok(_))))
}
