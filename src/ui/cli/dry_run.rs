//! `once --dry-run`: prints what the next poll would do.

use anyhow::Result;

use crate::base::text::{cut, words};
use crate::config::Config;
use crate::daemon::{Code, Settings};
use crate::ops::report::plan::{self, Plan};
use crate::services::memory::Query;
use crate::store::Store;
use crate::ui::terminal;
use crate::work::job::Action;
use crate::work::job::listing::Listed;

pub async fn run(config: Config, org: Option<&str>, show_prompt: bool, json: bool) -> Result<Code> {
    let store = Store::open_untouched(&config.state_dir)?;
    let settings = Settings::new(config, store);
    terminal::warnings(settings.warnings());
    let contexts = settings.chosen(org)?;
    let orgs: Vec<_> = contexts.iter().map(|context| context.org().name.as_str()).collect();
    let jobs = plan::due_jobs(&settings, &orgs)?;
    settings.jobs.problems.iter().for_each(|problem| errln!("skipped {problem}"));
    for job in jobs.iter().filter(|_| !json) {
        print_job(&settings, job, show_prompt).await?;
    }
    let (mut worst, mut plans) = (Code::Fine, Vec::new());
    for context in contexts {
        let (plan, code) = Plan::of(context, show_prompt).await;
        terminal::warnings(&plan.warnings);
        if !json {
            print_plan(&plan);
        }
        worst = worst.max(code);
        plans.push(plan);
    }
    if json {
        terminal::json(&serde_json::json!({"jobs": jobs, "orgs": plans}))?;
    }
    Ok(worst)
}

async fn print_job(settings: &Settings, job: &Listed, show_prompt: bool) -> Result<()> {
    outln!("{}: would run the job {} ({})", job.orgs.join(", "), job.name, job.schedule);
    let found = settings.jobs.find(&job.name)?;
    for (step, number) in found.steps().iter().zip(1..) {
        outln!("  {number}. {} ({})", step.label, step.job.kind());
    }
    let Action::Claude { prompt, .. } = &found.action else { return Ok(()) };
    for org in job.orgs.iter().filter(|_| show_prompt) {
        let (config, query) = (&settings.config, Query::new(&job.name, prompt, None));
        let (prompt, warning) = plan::with_recall(config, config.org(org)?, &query, prompt).await;
        terminal::warnings(warning);
        outln!("\n{prompt}\n");
    }
    Ok(())
}

fn print_plan(plan: &Plan) {
    let org = &plan.org;
    let title = |title: &str| cut::line(title, 120);
    if plan.unsent_writes > 0 {
        outln!("{org}: would try {}", words::count(plan.unsent_writes, "unsent write"));
    }
    plan.unfinished.iter().for_each(|task| outln!("{org}: \"{}\" {}", title(&task.title), task.reason));
    match (&plan.claim, &plan.error) {
        (Some(claim), _) => {
            outln!("{org}: would claim \"{}\" ({})", title(&claim.title), claim.task_id);
            claim.workspace.iter().for_each(|path| outln!("  in {}", path.display()));
            claim.branch.iter().for_each(|branch| outln!("  on branch {branch}"));
        }
        (None, None) => outln!("{org}: nothing to claim"),
        (None, Some(_)) => {}
    }
    plan.waiting.iter().for_each(|task| outln!("{org}: not \"{}\": {}", title(&task.title), task.reason));
    plan.broken.iter().for_each(|problem| outln!("{org}: skipped {problem}"));
    plan.error.iter().for_each(|error| errln!("error: {org}: {error}"));
    plan.claim.iter().flat_map(|claim| &claim.prompt).for_each(|prompt| outln!("\n{prompt}\n"));
}
