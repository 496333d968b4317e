//! The `mirror` call of `agent_ctx_bin`.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::base::process::Spawn;
use crate::config::{Config, Org};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
const OUTPUT_LIMIT: usize = 64 << 10;
/// A wrapper may call `agent-worker mirror` itself, which must not call the wrapper again.
const NESTED: &str = "AGENT_WORKER_IN_MIRROR";

pub fn outside_program(config: &Config) -> Option<&[String]> {
    config.agent_ctx_bin.as_deref().filter(|_| config.vars.get(NESTED).is_none())
}

/// What the program printed.
pub async fn call_outside(program: &[String], config: &Config, org: &Org) -> Result<String> {
    let mut vars = config.child_vars(org)?;
    vars.set(NESTED, "1");
    config.add_board_token(org, &mut vars);
    // Beside another tracker, the other collections may still be in Notion.
    config.notion_token(org).into_iter().for_each(|token| vars.set(&org.notion_token_env, token));
    let spawn = Spawn::new(&[program, &["mirror".into(), org.name.clone()]].concat(), &config.root, &vars);
    let output = spawn.output(TIME_LIMIT, OUTPUT_LIMIT).await.context("agent_ctx_bin")?;
    if !output.succeeded() {
        bail!("agent_ctx_bin: `{}` {}", spawn.display(), output.failure());
    }
    Ok(output.both)
}
