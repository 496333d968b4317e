//! What Claude Code's hooks run: it passes the event to the run's socket, and prints the answer.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, BufReader};

use crate::base::mcp::HOOK_METHOD;
use crate::base::process::socket::{self, Line, Lines};
use crate::ui::terminal;

const ANSWER_LIMIT: usize = 1 << 20;

pub async fn run(path: &Path) -> Result<()> {
    let output = ask(path).await.context("the approval gate denies this call; do not retry it")?;
    terminal::json(&output)
}

/// Claude Code bounds both the input and the wait.
async fn ask(path: &Path) -> Result<Value> {
    let event: Value = serde_json::from_reader(std::io::stdin().lock())?;
    let mut stream = socket::connect(path).await.context("the worker is not listening")?;
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": HOOK_METHOD, "params": event});
    stream.write_all(format!("{request}\n").as_bytes()).await?;
    let Some(Line::Whole(line)) = Lines::new(BufReader::new(stream), ANSWER_LIMIT).next().await else {
        bail!("the worker stopped before it answered")
    };
    let mut answer: Value = serde_json::from_slice(&line)?;
    ensure!(
        answer["result"].is_object(),
        "{}",
        answer["error"]["message"].as_str().unwrap_or("the worker gave no decision")
    );
    Ok(answer["result"].take())
}
