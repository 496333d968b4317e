//! `allow`: puts what a run was denied into the lists that its successors get.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::config::task_list::TaskList;
use crate::config::yaml::{self, Node, Step};
use crate::config::{Config, Problem, edit, front_matter};
use crate::model::{Denial, Kind, Run};
use crate::run::denials::{self, FOLDERS_KEY, RULES_KEY};
use crate::store::{Store, runs};
use crate::work::agent::roster::Roster;
use crate::work::job::{self, Action, Job};

pub struct Plan {
    pub run: Run,
    pub file: PathBuf,
    /// Only what the lists lack.
    pub additions: Vec<Addition>,
    /// The denials that no list would lift.
    pub others: Vec<Denial>,
}

pub struct Addition {
    pub list: String,
    pub items: Vec<String>,
    path: Vec<Step>,
}

pub fn plan(config: &Config, which: &str) -> Result<Plan> {
    let store = Store::open_if_present(&config.state_dir)?;
    let run = store.read(|db| runs::find(db, which))?;
    ensure!(run.ending.is_some(), "run {} is still live; its denials are known when it ends", run.id);
    let mut all = run.denials.clone();
    denials::advise(&mut all, &run, config);
    let (liftable, others): (Vec<_>, Vec<_>) = all
        .into_iter()
        .partition(|denial| denial.gate.is_none() && denial.rules.len() + denial.folders.len() > 0);

    let repo = run.repo.as_deref().unwrap_or_default();
    let mut step_index = None;
    let (file, settings) = match run.kind {
        Kind::Task => (config.file.clone(), config.org(&run.org)?.tasks_in(repo).session.clone()),
        Kind::Job => {
            let set = job::load(config);
            let job = job_of(set.find(&run.subject)?, &run)?;
            step_index = job.step_index;
            let Action::Claude { settings, .. } = &job.action else {
                bail!("the job `{}` has no session of its own, so there is nothing to allow", job.name);
            };
            (job.file.clone(), *settings.clone())
        }
        Kind::Agent | Kind::Subagent => {
            let agent = store.read(|db| Roster::load(config, db))?.find(&run.subject)?.clone();
            (agent.file, agent.settings)
        }
    };
    let rules = liftable
        .iter()
        .flat_map(|denial| &denial.rules)
        .filter(|rule| !settings.allowed_tools.contains(rule));
    let folders = liftable.iter().flat_map(|denial| &denial.folders);
    let folders = folders.filter(|folder| !settings.add_dirs.contains(&PathBuf::from(folder)));
    let mut additions = Vec::new();
    for (key, mut items) in
        [(RULES_KEY, Vec::from_iter(rules.cloned())), (FOLDERS_KEY, Vec::from_iter(folders.cloned()))]
    {
        items.sort();
        items.dedup();
        let list = match run.kind {
            Kind::Task => TaskList::in_effect(&file, &run.org, repo, key)
                .context("the configuration has changed; try again")?,
            _ => own_list(key, step_index),
        };
        additions.extend((!items.is_empty()).then_some(Addition { list: list.name, items, path: list.path }));
    }
    Ok(Plan { run, file, additions, others })
}

/// The job itself, or the step of it that made the run.
fn job_of<'a>(job: &'a Job, run: &Run) -> Result<&'a Job> {
    let Some(of) = &run.step else { return Ok(job) };
    let step =
        job.steps().iter().zip(1..).find(|(step, number)| *number == of.number && step.label == of.label);
    let changed =
        || format!("the steps of `{}` have changed since run {}; edit its file yourself", job.name, run.id);
    step.map(|(step, _)| &step.job).with_context(changed)
}

fn own_list(key: &str, step_index: Option<usize>) -> TaskList {
    let Some(index) = step_index else {
        return TaskList { name: key.into(), path: vec![Step::Key(key.into())] };
    };
    let path = vec![Step::Key("steps".into()), Step::Index(index), Step::Key(key.into())];
    TaskList { name: format!("{}.{key}", job::steps::place(index)), path }
}

impl Plan {
    /// Writes all of the additions, or none.
    pub fn apply(&self) -> Result<()> {
        edit::rewrite(&self.file, |text| self.added_to(text))
    }

    fn added_to(&self, text: &str) -> Result<String> {
        let (before, yaml, after) = match (self.run.kind, front_matter::front_matter(text)) {
            (Kind::Task | Kind::Job, _) => (String::new(), text, String::new()),
            (_, Some(block)) => {
                (text[..block.yaml.start].into(), &text[block.yaml.clone()], text[block.yaml.end..].into())
            }
            (_, None) => ("---\n".into(), "", format!("---\n{text}")),
        };
        let mut yaml = yaml.to_string();
        for Addition { list, items, path } in &self.additions {
            yaml = edit::add(&yaml, path, Node::List(items.iter().cloned().map(Node::Text).collect()))
                .ok_or_else(|| {
                    let items: Vec<_> = items.iter().map(|item| yaml::quote(item)).collect();

                    Problem::new(
                        &self.file,
                        list,
                        edit::UNSAFE_FORM,
                        format!("add {} yourself", items.join(", ")),
                    )
                })?;
        }
        Ok(format!("{before}{yaml}{after}"))
    }
}
