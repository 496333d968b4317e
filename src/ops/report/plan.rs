//! What the next poll would do in one org, found without writing anything.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::wording;
use crate::base::text::cut;
use crate::config::{Config, Org};
use crate::daemon::{Code, Settings};
use crate::model::Phase;
use crate::run::Context;
use crate::run::admission::conditions::{self, Conditions};
use crate::run::attention::plans;
use crate::services::memory::{self, Asker, Query};
use crate::services::runner::prompt;
use crate::store::{outbox, sessions, tasks};
use crate::work::job::listing::{self, Listed};
use crate::work::task::brief::CardText;
use crate::work::task::plan;
use crate::work::task::queue::{self, Blockers, Pick};

#[derive(Default, Serialize)]
pub struct Plan {
    pub org: String,
    pub error: Option<String>,
    pub unsent_writes: usize,
    pub unfinished: Vec<WaitingTask>,
    pub claim: Option<Claim>,
    pub waiting: Vec<WaitingTask>,
    pub broken: Vec<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Claim {
    pub task_id: String,
    pub title: String,
    pub workspace: Vec<PathBuf>,
    pub branch: Option<String>,
    pub prompt: Option<String>,
}

#[derive(Serialize)]
pub struct WaitingTask {
    pub task_id: String,
    pub title: String,
    pub reason: String,
}

/// The prompt with its recalled memory, and a warning if memory does not work.
pub async fn with_recall(config: &Config, org: &Org, query: &Query, body: &str) -> (String, Option<String>) {
    let recalled = memory::recall(config, org, query, Asker::DryRun).await;
    let warning = recalled.memory.complaint(&org.name).map(|fault| format!("{}: {fault}", org.name));
    (prompt::assemble(recalled.block.as_deref(), body), warning)
}

/// The due jobs that run only in `orgs`.
pub fn due_jobs(settings: &Settings, orgs: &[&str]) -> Result<Vec<Listed>> {
    let shared = &settings.shared;
    let mut jobs = listing::all(&settings.config, &settings.jobs, &shared.store, shared.clock.now())?;
    jobs.retain(|job| job.due && job.orgs.iter().all(|org| orgs.contains(&org.as_str())));
    Ok(jobs)
}

impl Plan {
    /// After an error, the plan holds what was found until then.
    pub async fn of(context: &Context, show_prompt: bool) -> (Plan, Code) {
        let mut plan = Plan { org: context.org().name.clone(), ..Plan::default() };
        let Err(error) = plan.fill(context, show_prompt).await else { return (plan, Code::Fine) };
        (Plan { error: Some(format!("{error:#}")), ..plan }, Code::of_error(&error))
    }

    async fn fill(&mut self, context: &Context, show_prompt: bool) -> Result<()> {
        let mut conditions = Conditions::of(&context.config, &context.shared, context.org())?;
        // A missing CLI is only a warning, so that the plan can be seen before it is installed.
        let missing = context.org().runners().into_iter().filter_map(|runner| conditions.missing_cli(runner));
        self.warnings.extend(missing.map(|reason| reason.to_string()));
        conditions.missing_clis.clear();
        let held = conditions::admit(&conditions, context.now()).err();
        self.unsent_writes = context.store().read(|db| outbox::pending(db, &self.org))?.len();
        for task in context.store().read(|db| tasks::claimed(db, &self.org))? {
            let reason = match (task.claim.map(|claim| claim.phase), &held) {
                (Some(Phase::Due { at }), _) if at > context.now() => {
                    format!("resumes at {}", wording::time(at, context.config.timezone))
                }
                (Some(Phase::Due { .. }), Some(held)) => held.to_string(),
                (Some(Phase::Due { .. }), None) => "would resume".into(),
                (Some(Phase::Waiting { .. }), _) => "waits for an answer".into(),
                _ => "is running, or would be recovered if its worker is gone".into(),
            };
            self.unfinished.push(WaitingTask { task_id: task.id, title: task.title, reason });
        }
        if let Some(lease_backend) = &context.lease_backend {
            lease_backend.check().await?;
        }
        let listing = queue::candidates(context).await?;
        self.broken = listing.broken.iter().map(|problem| problem.to_string()).collect();
        let mut blockers = Blockers::among(&listing.cards);
        for card in listing.cards {
            let reason = match (queue::examine(context, &card, &mut blockers).await?, &held, &self.claim) {
                (Err(wait), ..) => wait.to_string(),
                (_, Some(held), _) => held.to_string(),
                (_, _, Some(first)) => {
                    format!("one task per org per poll, and \"{}\" goes first", cut::line(&first.title, 80))
                }
                (Ok(pick), None, None) => {
                    self.claim = Some(claim(context, pick, show_prompt, &mut self.warnings).await?);
                    continue;
                }
            };
            self.waiting.push(WaitingTask { task_id: card.id, title: card.title, reason });
        }
        Ok(())
    }
}

async fn claim(
    context: &Context,
    pick: Pick,
    show_prompt: bool,
    warnings: &mut Vec<String>,
) -> Result<Claim> {
    let task = pick.task(context)?;
    let mut prompt = None;
    if show_prompt {
        let text = CardText::read(context.tracker()?, &task.id).await?;
        let session = context.store().read(|db| sessions::get(db, &task.session_id))?;
        let mut body = if session.worked { text.news(&task) } else { text.body(&task) };
        let state = plan::on_release(session.plan, &task, &text, task.session_settings(context.org()).1.plan);
        body.extend(state.and_then(plans::instruction).map(|instruction| format!("\n\n{instruction}")));
        prompt = Some(if session.worked {
            body
        } else {
            let query = text.query(&task, pick.workplaces.first().map(|workplace| workplace.name.as_str()));
            let (prompt, warning) = with_recall(&context.config, context.org(), &query, &body).await;
            warnings.extend(warning);
            prompt
        });
    }
    let trees = task.workspace.map(|workspace| workspace.trees).unwrap_or_default();
    Ok(Claim {
        task_id: task.id,
        title: task.title,
        branch: trees.first().and_then(|tree| tree.branch.clone()),
        workspace: trees.into_iter().filter(|tree| !tree.retired).map(|tree| tree.path).collect(),
        prompt,
    })
}
