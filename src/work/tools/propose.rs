//! `propose_task {key, title, body, repos, blocked_by}`

use std::collections::HashSet;

use anyhow::{Result, bail};
use serde_json::Value;

use super::arguments::{self, List, Text};
use super::sending;
use super::tool::Tool;
use crate::base::mcp::Gating;
use crate::base::text::{cut, secrets, words};
use crate::config::Usage;
use crate::config::schema::Stage;
use crate::model::{Kind, Proposal, Run, Write};
use crate::run::{Caller, Context};
use crate::services::board::BoardError;
use crate::store::proposals::{self, Record};
use crate::store::{entries, outbox, tasks};
use crate::work::filing;

pub const KEY: Text = Text::required("key", 200, "Names the subject; the same key updates the open task.");
pub const TITLE: Text = Text::required("title", filing::TITLE_LIMIT, "What should be done.");
pub const BODY: Text = Text::required("body", 20_000, "Markdown: why, and how.");
pub const REPOS: List = List { name: "repos", about: "Repositories to work in; by default your task's." };
pub const BLOCKED_BY: List =
    List { name: "blocked_by", about: "Keys of earlier proposals that must be done first." };
const MOST_PER_RUN: u32 = 20;
/// How many cards are read in search of a circle of blockers.
const CARDS_SEARCHED: usize = 50;

pub(super) const PROPOSE_TASK: Tool = Tool {
    name: "propose_task",
    description: "File a task for a person to consider. It does not start until a person releases it. At most 20 per run.",
    schema: || arguments::with_lists(arguments::schema(&[&KEY, &TITLE, &BODY]), &[&REPOS, &BLOCKED_BY]),
    gating: Gating::Strict,
    suits: |caller| caller.run.kind != Kind::Subagent,
    most_calls: MOST_PER_RUN,
    call: |caller, arguments| Box::pin(propose_task(caller, arguments)),
};

async fn propose_task(caller: &Caller, arguments: &Value) -> Result<String> {
    let (lane, write) = enqueue(&caller.context, Some(&caller.run), arguments).await?;
    sending::send(&caller.context, lane, write).await
}

/// Returns its lane and its number in the outbox.
pub async fn enqueue(context: &Context, run: Option<&Run>, arguments: &Value) -> Result<(String, i64)> {
    let parent = run.filter(|run| run.kind == Kind::Task).map(|run| run.subject.clone());
    let title = secrets::mask(&cut::line(TITLE.read(arguments)?, TITLE.limit));
    let mut proposal = Proposal {
        token: token_of(context, parent.as_deref(), KEY.read(arguments)?, Some(&title))?,
        title,
        body: BODY.read(arguments)?.to_string(),
        repos: filing::repo_names(context.org(), &REPOS.read(arguments)?)?,
        parent,
        ..Proposal::default()
    };
    if context.tracker()?.stage_name(Stage::Unreleased).await == Ok(None) {
        bail!(
            "the tracker has no stage for unreleased tasks; the operator must add one, or name it under `stages.unreleased`"
        );
    }
    for key in BLOCKED_BY.read(arguments)? {
        let blocker = earlier(context, &proposal, &key).await?;
        if !proposal.blocked_by.contains(&blocker) {
            proposal.blocked_by.push(blocker);
        }
    }
    match fit_to_board(context, &mut proposal).await {
        // The proposal must outlast an outage. It is then filed with what the board can hold.
        Err(error) if error.is::<BoardError>() => {}
        fitted => fitted?,
    }
    let address = context.address(&proposal.token)?;
    let record = Record {
        org: address.org.clone(),
        token: proposal.token.clone(),
        title: proposal.title.clone(),
        parent: proposal.parent.clone(),
        claim_id: run.and_then(|run| run.claim_id.clone()),
        at: context.now(),
    };
    let write = context.store().write(|db| {
        proposals::save(db, &record)?;
        outbox::push(db, &address, Write::Proposal(proposal), record.at)
    })?;
    Ok((address.lane, write))
}

/// A key holds for the whole org. A task gets a token of its own if another task has used the key
/// under another title, since two splits may both call a part `step-1`.
fn token_of(context: &Context, parent: Option<&str>, key: &str, title: Option<&str>) -> Result<String> {
    let token = |text: &str| format!("{}{}", Proposal::PROPOSED, words::digest(text, 10));
    let (shared, Some(parent)) = (token(key), parent) else { return Ok(token(key)) };
    let own = token(&format!("{parent}\n{key}"));
    let record = |token| context.store().read(|db| proposals::get(db, &context.org().name, token));
    let is_taken = record(&shared)?.is_some_and(|other| {
        other.parent.is_some_and(|other| other != parent) && title.is_some_and(|title| title != other.title)
    });
    Ok(if is_taken || record(&own)?.is_some() { own } else { shared })
}

/// The token of the earlier proposal with this key.
async fn earlier(context: &Context, proposal: &Proposal, key: &str) -> Result<String> {
    let token = token_of(context, proposal.parent.as_deref(), key, None)?;
    let is_recorded = context.store().read(|db| proposals::get(db, &context.org().name, &token))?.is_some();
    if token == proposal.token {
        bail!("a task cannot wait for itself; take `{key}` out of `blocked_by`");
    }
    if !is_recorded && context.board()?.proposals.find(&token).await?.is_empty() {
        bail!("no earlier proposal has the key `{key}`; propose that task first");
    }
    Ok(token)
}

async fn fit_to_board(context: &Context, proposal: &mut Proposal) -> Result<()> {
    let (is_inherited, mut project) = (proposal.repos.is_empty(), None);
    if let Some(parent) = &proposal.parent {
        if is_inherited {
            let address = context.address(parent)?;
            proposal.repos = context.store().read(|db| tasks::get(db, &address))?.repos();
        }
        if let Some(card) = context.tracker()?.card(parent).await? {
            project = context.board()?.proposals.project_of(&card).await?;
        }
    }
    let order = Proposal { blocked_by: proposal.blocked_by.clone(), ..Proposal::default() };
    filing::check_columns(context, &order).await?;
    refuse_circle(context, proposal).await?;
    (proposal.repos, proposal.project) = match filing::place(context, proposal.repos.clone(), project.clone())
        .await
    {
        Err(error) if error.is::<Usage>() && is_inherited => (Vec::new(), project.map(|project| project.id)),
        // The parent's project does not lead there, and another may.
        Err(error) if error.is::<Usage>() && project.is_some() => {
            filing::place(context, proposal.repos.clone(), None).await?
        }
        placed => placed?,
    };
    Ok(())
}

/// Only an update can close a circle, since a new card blocks nothing yet.
async fn refuse_circle(context: &Context, proposal: &Proposal) -> Result<()> {
    let id_of = |token: &String| -> Result<_> {
        Ok(context.store().read(|db| entries::get(db, &context.org().name, token))?.map(|link| link.id))
    };
    let Some(own) = id_of(&proposal.token)? else { return Ok(()) };
    let mut pending = proposal
        .blocked_by
        .iter()
        .filter_map(|token| id_of(token).transpose())
        .collect::<Result<Vec<_>>>()?;
    let mut seen = HashSet::new();
    while let Some(id) = pending.pop().filter(|_| seen.len() < CARDS_SEARCHED) {
        if id == own {
            bail!("a task in `blocked_by` already waits for this one, so neither could start");
        }
        if seen.insert(id.clone()) {
            let open = context.tracker()?.card(&id).await?.filter(|card| card.stage != Some(Stage::Done));
            pending.extend(open.into_iter().flat_map(|card| card.blocked_by));
        }
    }
    Ok(())
}
