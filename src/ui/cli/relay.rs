//! The stdio end of the MCP server `worker`: it only passes bytes to the run's socket and back.

use std::path::Path;

use anyhow::{Context, Result};

use crate::base::process::socket;

pub async fn run(path: &Path) -> Result<()> {
    let mut stream = socket::connect(path).await.context("the worker is not listening")?;
    let (mut from_worker, mut to_worker) = stream.split();
    let (mut stdin, mut stdout) = (tokio::io::stdin(), tokio::io::stdout());
    tokio::select! {
        sent = tokio::io::copy(&mut stdin, &mut to_worker) => sent?,
        received = tokio::io::copy(&mut from_worker, &mut stdout) => received?,
    };
    Ok(())
}
