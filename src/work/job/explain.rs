//! What a job would run, as `jobs explain` shows it. Users' scripts rely on these keys.

use std::path::PathBuf;

use serde::Serialize;

use super::steps::Guard;
use super::{Action, Job};
use crate::base::text::{secrets, words};

#[derive(Serialize)]
pub struct Explained {
    pub number: usize,
    pub label: String,
    pub kind: &'static str,
    pub file: PathBuf,
    pub cwd: Option<PathBuf>,
    pub timeout: Option<String>,
    pub only_if: Vec<Vec<String>>,
    pub argv: Option<Vec<String>>,
    pub prompt: Option<String>,
    pub model: Option<String>,
    pub agent: Option<String>,
    /// The title of the card that it files.
    pub task: Option<String>,
}

/// A job that is no flow is its own only step.
pub fn steps(job: &Job) -> Vec<Explained> {
    let Action::Steps(steps) = &job.action else {
        return vec![explained(1, &job.name, job, Guard::of(job).as_slice())];
    };
    steps
        .iter()
        .zip(1..)
        .map(|(step, number)| explained(number, &step.label, &step.job, &step.guards))
        .collect()
}

fn explained(number: usize, label: &str, job: &Job, guards: &[Guard]) -> Explained {
    let masked = |argv: &[String]| argv.iter().map(|word| secrets::mask(word)).collect();
    let mut step = Explained {
        number,
        label: label.into(),
        kind: job.kind(),
        file: job.file.clone(),
        // A turn has those of its agent.
        cwd: job.agent().is_none().then(|| job.cwd.clone()),
        timeout: job.agent().is_none().then(|| words::duration(job.timeout)),
        only_if: guards.iter().map(|guard| masked(&guard.argv)).collect(),
        argv: None,
        prompt: None,
        model: None,
        agent: job.agent().map(String::from),
        task: None,
    };
    match &job.action {
        Action::Command { argv } => step.argv = Some(masked(argv)),
        Action::Claude { prompt, settings } => {
            (step.prompt, step.model) = (Some(secrets::mask(prompt)), settings.model.clone());
        }
        Action::Agent { prompt, .. } => step.prompt = Some(secrets::mask(prompt)),
        Action::Task(task) => step.task = Some(secrets::mask(&task.title)),
        Action::Steps(_) => {}
    }
    step
}
