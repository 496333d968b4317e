//! `once --dry-run`: the cycle's own decisions, with nothing written anywhere.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::once;
use crate::base::text::{cut, words};
use crate::config::{Config, Org};
use crate::daemon::{Code, Settings};
use crate::model::{Phase, Task, Workspace};
use crate::run::Context;
use crate::run::admission::conditions::{self, Conditions, WaitReason};
use crate::services::memory::{self, Asker, Query};
use crate::services::runner::prompt;
use crate::store::{Store, outbox, sessions, tasks};
use crate::ui::terminal;
use crate::work::job::Action;
use crate::work::job::listing::{self, Listed};
use crate::work::task::brief::CardText;
use crate::work::task::queue::{self, Blockers, Pick};

#[derive(Default, Serialize)]
struct Plan {
    org: String,
    error: Option<String>,
    unsent_writes: usize,
    unfinished: Vec<Mention>,
    claim: Option<Claim>,
    waiting: Vec<Mention>,
    broken: Vec<String>,
}

#[derive(Serialize)]
struct Claim {
    task_id: String,
    title: String,
    workspace: Vec<PathBuf>,
    branch: Option<String>,
    prompt: Option<String>,
}

#[derive(Serialize)]
struct Mention {
    task_id: String,
    title: String,
    reason: String,
}

pub async fn run(config: Config, options: &once::Options) -> Result<Code> {
    let store = Store::open_untouched(&config.state_dir)?;
    let settings = Settings::new(config, store);
    settings.warnings().for_each(|warning| terminal::complaint(&format!("warning: {warning}")));
    let (mut code, mut plans) = (Code::Fine, Vec::new());
    let jobs = due_jobs(&settings, options).await?;
    for context in settings.chosen(options.org.as_deref())? {
        let mut plan = Plan { org: context.org().name.clone(), ..Plan::default() };
        if let Err(error) = plan.fill(context, options.show_prompt).await {
            code = code.max(Code::of_error(&error));
            plan.error = Some(format!("{error:#}"));
        }
        if !options.json {
            plan.print();
        }
        plans.push(plan);
    }
    if options.json {
        terminal::json(&serde_json::json!({"jobs": jobs, "orgs": plans}))?;
    }
    Ok(code)
}

async fn due_jobs(settings: &Settings, options: &once::Options) -> Result<Vec<Listed>> {
    let (chosen, shared) = (settings.chosen(options.org.as_deref())?, &settings.shared);
    let is_chosen = |org: &String| chosen.iter().any(|context| context.org().name == *org);
    let mut jobs = listing::all(&settings.config, &settings.jobs, &shared.store, shared.clock.now())?;
    jobs.retain(|job| job.due && job.orgs.iter().all(is_chosen));
    settings.jobs.problems.iter().for_each(|problem| terminal::complaint(&format!("skipped {problem}")));
    for job in jobs.iter().filter(|_| !options.json) {
        terminal::line(&format!(
            "{}: would run the job {} ({})",
            job.orgs.join(", "),
            job.name,
            job.schedule
        ));
        if let Action::Claude { prompt, .. } = &settings.jobs.find(&job.name)?.action
            && options.show_prompt
        {
            for org in &job.orgs {
                let (config, query) = (&settings.config, Query::new(&job.name, prompt, None));
                terminal::line(&format!(
                    "\n{}\n",
                    with_recall(config, config.org(org)?, &query, prompt).await
                ));
            }
        }
    }
    Ok(jobs)
}

pub async fn with_recall(config: &Config, org: &Org, query: &Query, body: &str) -> String {
    let recalled = memory::recall(config, org, query, Asker::DryRun).await;
    if let Some(complaint) = recalled.memory.complaint(&org.name) {
        terminal::complaint(&format!("warning: {}: {complaint}", org.name));
    }
    prompt::assemble(recalled.block.as_deref(), body)
}

impl Plan {
    async fn fill(&mut self, context: &Context, show_prompt: bool) -> Result<()> {
        let mut conditions = Conditions::of(&context.config, &context.shared, context.org())?;
        // The plan is worth seeing on a machine that has no CLI yet.
        if let Some(program) = conditions.missing_cli.take() {
            terminal::complaint(&format!("warning: {}", WaitReason::NoCli(program)));
        }
        let held = conditions::admit(&conditions, context.now()).err();
        self.unsent_writes = context.store().read(|db| outbox::pending(db, &self.org))?.len();
        for task in context.store().read(|db| tasks::claimed(db, &self.org))? {
            let reason = match (task.claim.map(|claim| claim.phase), &held) {
                (Some(Phase::Due { at }), _) if at > context.now() => {
                    format!("resumes at {}", terminal::time(at, context.config.timezone))
                }
                (Some(Phase::Due { .. }), Some(held)) => held.to_string(),
                (Some(Phase::Due { .. }), None) => "would resume".into(),
                (Some(Phase::Waiting { .. }), _) => "waits for an answer".into(),
                _ => "is running, or would be settled if its worker is gone".into(),
            };
            self.unfinished.push(Mention { task_id: task.id, title: task.title, reason });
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
                    format!("one task per org per tick, and \"{}\" goes first", cut::line(&first.title, 80))
                }
                (Ok(pick), None, None) => {
                    self.claim = Some(claim(context, pick, show_prompt).await?);
                    continue;
                }
            };
            self.waiting.push(Mention { task_id: card.id, title: card.title, reason });
        }
        Ok(())
    }

    fn print(&self) {
        let org = &self.org;
        let title = |title: &str| cut::line(title, 120);
        if self.unsent_writes > 0 {
            terminal::line(&format!("{org}: would try {}", words::count(self.unsent_writes, "unsent write")));
        }
        self.unfinished
            .iter()
            .for_each(|task| terminal::line(&format!("{org}: \"{}\" {}", title(&task.title), task.reason)));
        match (&self.claim, &self.error) {
            (Some(claim), _) => {
                terminal::line(&format!(
                    "{org}: would claim \"{}\" ({})",
                    title(&claim.title),
                    claim.task_id
                ));
                claim.workspace.iter().for_each(|path| terminal::line(&format!("  in {}", path.display())));
                claim.branch.iter().for_each(|branch| terminal::line(&format!("  on branch {branch}")));
            }
            (None, None) => terminal::line(&format!("{org}: nothing to claim")),
            (None, Some(_)) => {}
        }
        self.waiting.iter().for_each(|task| {
            terminal::line(&format!("{org}: not \"{}\": {}", title(&task.title), task.reason))
        });
        self.broken.iter().for_each(|problem| terminal::line(&format!("{org}: skipped {problem}")));
        self.error.iter().for_each(|error| terminal::complaint(&format!("error: {org}: {error}")));
        self.claim
            .iter()
            .flat_map(|claim| &claim.prompt)
            .for_each(|prompt| terminal::line(&format!("\n{prompt}\n")));
    }
}

async fn claim(context: &Context, Pick { card, workplaces }: Pick, show_prompt: bool) -> Result<Claim> {
    let address = context.address(&card.id)?;
    let known = context.store().read(|db| tasks::get(db, &address))?;
    let workspace = Workspace::plan(
        &context.config.workspaces_dir,
        context.org(),
        &card.id,
        &card.title,
        &workplaces,
        known.workspace.as_ref(),
    );
    let task = Task { title: card.title.clone(), url: card.url, workspace: Some(workspace.clone()), ..known };
    let mut prompt = None;
    if show_prompt {
        let text = CardText::read(context.tracker()?, &card.id).await?;
        let has_worked = context.store().read(|db| sessions::get(db, &task.session_id))?.worked;
        prompt = Some(if has_worked {
            text.news(&task)
        } else {
            let query = text.query(&task, workplaces.first().map(|workplace| workplace.name.as_str()));
            with_recall(&context.config, context.org(), &query, &text.body(&task)).await
        });
    }
    Ok(Claim {
        task_id: card.id,
        title: card.title,
        branch: workspace.trees.first().and_then(|tree| tree.branch.clone()),
        workspace: workspace.trees.into_iter().filter(|tree| !tree.retired).map(|tree| tree.path).collect(),
        prompt,
    })
}
