//! Puts the jobs that a flow names in the place of their steps, and refuses a flow that could not run.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::steps::{self, Entry, Guard, MOST_STEPS, Step};
use super::{Action, Job};
use crate::base::sort;
use crate::base::text::{cut, words};
use crate::config::table::Read;
use crate::config::{Fixable, Problem};

/// Flows within flows, the outermost included.
const MOST_LEVELS: usize = 8;

/// By folded name.
pub struct Known<'a> {
    pub jobs: &'a HashMap<String, Arc<Job>>,
    pub broken: &'a HashMap<String, PathBuf>,
}

/// The flow with its flat list of steps, and with the `needs` of the jobs in it that no earlier step meets.
pub fn flatten(flow: &Job, known: &Known) -> Read<Job> {
    let mut walk = Walk {
        flow,
        known,
        open: vec![flow],
        finished: Vec::new(),
        guards: Vec::from_iter(Guard::of(flow)),
        steps: Vec::new(),
        needs: flow.needs.clone(),
    };
    for (index, entry) in flow.entries.iter().enumerate() {
        walk.add(entry, "")
            .map_err(|Fixable { cause, fix }| Problem::new(&flow.file, steps::place(index), cause, fix))?;
    }
    Ok(Job { action: Action::Steps(walk.steps), needs: walk.needs, ..flow.clone() })
}

/// Every entry adds a step within `MOST_LEVELS` calls, so `MOST_STEPS` also bounds the work.
struct Walk<'a> {
    flow: &'a Job,
    known: &'a Known<'a>,
    /// The flows that are being walked, the outermost first.
    open: Vec<&'a Job>,
    /// The names of the jobs whose steps are all in the list.
    finished: Vec<&'a str>,
    /// For the next step.
    guards: Vec<Guard>,
    steps: Vec<Step>,
    needs: Vec<String>,
}

impl<'a> Walk<'a> {
    fn add(&mut self, entry: &'a Entry, prefix: &str) -> Result<(), Fixable> {
        let (job, label) = match entry {
            Entry::Inline(step) => {
                self.guards.extend(step.guards.iter().cloned());
                return self.push(format!("{prefix}{}", step.label), &step.job);
            }
            Entry::Reference { job, label, guard } => {
                let job = self.find(job)?;
                self.guards.extend(guard.iter().cloned().chain(Guard::of(job)));
                (job, format!("{prefix}{}", label.as_ref().unwrap_or(&job.name)))
            }
        };
        self.check(job)?;
        for need in &job.needs {
            if words::same(need, &self.flow.name) {
                let cause = format!("there is a cycle: {}, which needs {need}", self.path_to(job));
                return Err(Fixable::new(cause, "remove the step, or that need"));
            }
            if !self.finished.contains(&need.as_str()) && !self.needs.contains(need) {
                self.needs.push(need.clone());
            }
        }
        if job.entries.is_empty() {
            self.push(label, job)?;
        } else {
            self.open.push(job);
            job.entries.iter().try_for_each(|entry| self.add(entry, &format!("{label} / ")))?;
            self.open.pop();
        }
        self.finished.push(&job.name);
        Ok(())
    }

    fn find(&self, name: &str) -> Result<&'a Job, Fixable> {
        let key = words::fold(name);
        if let Some(job) = self.known.jobs.get(&key) {
            return Ok(job);
        }
        let name = cut::line(name, 100);
        if let Some(file) = self.known.broken.get(&key) {
            return Err(self.refuse(format!("the job `{name}` is broken"), format!("fix {}", file.display())));
        }
        let mut others: Vec<_> = self.known.jobs.values().map(|job| job.name.as_str()).collect();
        others.retain(|other| *other != self.flow.name);
        sort::by(&mut others, Ord::cmp);
        let fix = words::nearest(&name, others)
            .map_or("name a job of `jobs_dir`".into(), |near| format!("did you mean `{near}`?"));
        Err(self.refuse(format!("there is no job `{name}`"), fix))
    }

    fn check(&self, job: &Job) -> Result<(), Fixable> {
        let name = &job.name;
        if self.open.iter().any(|open| open.name == *name) {
            let cause = format!("there is a cycle: {}", self.path_to(job));
            return Err(Fixable::new(cause, "remove one of these steps"));
        }
        if !job.entries.is_empty() && self.open.len() == MOST_LEVELS {
            let cause =
                format!("its nesting is past the limit of {MOST_LEVELS} levels: {}", self.path_to(job));
            return Err(Fixable::new(cause, "name the inner jobs directly"));
        }
        // A nested flow must be sound by itself, so the jobs in it run for all of its orgs too.
        let outer = self.open.last().unwrap_or(&self.flow);
        if let Some(org) = outer.orgs.iter().find(|org| !job.orgs.contains(org)) {
            let cause =
                format!("the job `{name}` belongs to the org `{}`, not to `{org}`", job.orgs.join(", "));
            return Err(
                self.refuse(cause, format!("give both jobs the same `org`, or give `{name}` `org: all`"))
            );
        }
        if job.is_one_shot() {
            let cause = format!("the job `{name}` has `once_at`, so its file goes once it has run");
            return Err(self.refuse(cause, "remove its `once_at`"));
        }
        Ok(())
    }

    fn push(&mut self, label: String, job: &Job) -> Result<(), Fixable> {
        if self.steps.len() == MOST_STEPS {
            return Err(Fixable::new(
                format!("the job is past the limit of {MOST_STEPS} steps"),
                "use fewer",
            ));
        }
        let session = self.open.iter().find_map(|flow| flow.from_session.clone());
        if session.is_some() && job.files_a_task() {
            let cause = "it releases a task, which a job that a session added may not do";
            return Err(self.refuse(cause.into(), "remove the step"));
        }
        let from_session = session.or_else(|| job.from_session.clone());
        let job = Job { orgs: self.flow.orgs.clone(), only_if: None, from_session, ..job.clone() };
        self.steps.push(Step { label, job, guards: std::mem::take(&mut self.guards) });
        Ok(())
    }

    /// Says in which nested flow the cause lies.
    fn refuse(&self, cause: String, fix: impl Into<String>) -> Fixable {
        match &self.open[..] {
            [_, .., inner] => Fixable::new(format!("in `{}`, {cause}", inner.name), fix),
            _ => Fixable::new(cause, fix),
        }
    }

    fn path_to(&self, job: &Job) -> String {
        let names = self.open.iter().map(|open| open.name.as_str()).chain([job.name.as_str()]);
        names.collect::<Vec<_>>().join(" runs ")
    }
}
