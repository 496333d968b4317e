//! Reads from the forge what is new on a task's pull requests.

use std::collections::HashMap;

use anyhow::{Context as _, Result};

use super::decision::{self, News, Relevance};
use crate::config::follow::Follow;
use crate::model::{PullEnd, PullRequest, Task};
use crate::run::Context;
use crate::services::forge::{Forge, Pull, PullState, Remark};

#[derive(Default)]
pub struct Found {
    pub news: Vec<News>,
    pub ended: Vec<(PullRequest, PullEnd)>,
    /// The keys of remarks that do not count. They are stored, so that the forge is asked about each only once.
    pub ignored: Vec<(PullRequest, String)>,
    /// Why git could not look for a conflict. The other events go on without it.
    pub git_error: Option<anyhow::Error>,
}

pub async fn read(context: &Context, forge: &dyn Forge, follow: &Follow, task: &Task) -> Result<Found> {
    let (mut found, following) = (Found::default(), &task.following);
    for request in task.pull_requests.iter().filter(|request| following.end_of(request).is_none()) {
        let pull = forge.pull(&request.project, request.number).await?;
        if pull.state != PullState::Open {
            let end = if pull.state == PullState::Merged { PullEnd::Merged } else { PullEnd::Closed };
            found.ended.push((request.clone(), end));
            continue;
        }
        let is_current = !decision::is_head_outdated(following, request, &pull);
        let (mut conflict, mut checks, mut remarks) = (None, Vec::new(), Vec::new());
        if follow.conflicts && is_current && pull.may_conflict {
            match confirm_conflict(context, task, request, &pull).await {
                Ok(base) => conflict = base,
                Err(error) => found.git_error = Some(error.context("git cannot look for a conflict")),
            }
            conflict
                .take_if(|base| following.has_handled(request, &decision::conflict_key(&pull.head, base)));
        }
        // Resolving the conflict makes a new head, which CI judges anew.
        if follow.ci && is_current && conflict.is_none() {
            checks = forge.failed_checks(&request.project, &pull.head).await?;
            checks.retain(|check| !following.has_handled(request, &decision::check_key(&pull.head, check)));
        }
        if follow.reviews {
            let ignored;
            (remarks, ignored) = new_remarks(forge, follow, task, request).await?;
            found
                .ignored
                .extend(ignored.iter().map(|remark| (request.clone(), decision::remark_key(remark))));
        }
        found.news.push(News { request: request.clone(), pull, conflict, checks, remarks });
    }
    Ok(found)
}

async fn confirm_conflict(
    context: &Context,
    task: &Task,
    request: &PullRequest,
    pull: &Pull,
) -> Result<Option<String>> {
    let workspace = task.workspace.as_ref().context("the task has no workspace")?;
    let vars = context.config.child_vars(context.org())?;
    context
        .shared
        .workspaces
        .conflicts_with_base(workspace, &request.repo, &pull.base, &pull.head, &vars)
        .await
}

/// Those that count, and those that do not.
async fn new_remarks(
    forge: &dyn Forge,
    follow: &Follow,
    task: &Task,
    request: &PullRequest,
) -> Result<(Vec<Remark>, Vec<Remark>)> {
    let (mut counted, mut ignored, mut writers) = (Vec::new(), Vec::new(), HashMap::new());
    for remark in forge.remarks(&request.project, request.number).await? {
        if !decision::has_words(&remark)
            || task.following.has_handled(request, &decision::remark_key(&remark))
        {
            continue;
        }
        let counts = match (decision::relevance(follow, &remark), writers.get(&remark.author)) {
            (Relevance::Counts, _) => true,
            (Relevance::Ignored, _) => false,
            (Relevance::CountsIfWriter, Some(can_write)) => *can_write,
            (Relevance::CountsIfWriter, None) => {
                let can_write = forge.can_write(&request.project, &remark.author).await?;
                writers.insert(remark.author.clone(), can_write);
                can_write
            }
        };
        if counts { counted.push(remark) } else { ignored.push(remark) }
    }
    Ok((counted, ignored))
}
