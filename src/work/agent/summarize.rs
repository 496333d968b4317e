//! Summarizes a history's older turns. The file keeps them all.

use std::path::Path;

use anyhow::Result;

use super::history::{self, History, Summary};
use super::{Agent, delegation, prompt};
use crate::base::text::{cut, fence};
use crate::model::{Outcome, Role};
use crate::run::{Context, RunHandle};

const MOST_INPUT: usize = 400_000;

/// If it fails, the turn goes on with the newest lines that fit, and the next turn tries again.
pub async fn if_outgrown(
    context: &Context,
    handle: &RunHandle,
    agent: &Agent,
    path: &Path,
) -> Result<History> {
    let history = History::read(path)?;
    let older = &history.lines[..history.start_of_last(agent.history_budget / 3)];
    let Some((_, bytes)) = older.last().filter(|_| history.size() > agent.history_budget) else {
        return Ok(history);
    };
    let room = agent.history_budget / 4;
    let material = prompt::summary(&history) + &prompt::transcript(older.iter().map(|(line, _)| line));
    let instruction = format!(
        "Distil this history of the agent `{}` into a summary of at most {room} characters, which will stand in for it. \
         Keep decisions, promises, open matters, names and dates, and who said each. Use no tools. Answer with the summary alone.\n\n{}",
        agent.name,
        fence::untrusted("history", &cut::head_and_tail(&material, MOST_INPUT))
    );
    let mut summarizer = agent.clone();
    (summarizer.settings.allowed_tools, summarizer.settings.mcp_servers, summarizer.settings.engines) =
        Default::default();
    (summarizer.settings.permission_mode, summarizer.settings.max_turns) = ("dontAsk", 3);
    // A sandbox would allow Bash.
    summarizer.settings.sandbox = None;
    let run = delegation::one_off(context, handle, &summarizer, Role::Summarizer, &instruction).await?;
    if run.outcome != Some(Outcome::Done) || run.summary.is_empty() {
        return Ok(history);
    }
    history::save_summary(
        path,
        &Summary { bytes: *bytes, text: cut::head_and_tail(&run.summary, room * 2) },
    )?;
    History::read(path)
}
