//! Reads a flow's `steps`.

use std::path::Path;

use super::action::{self, Keys};
use super::definition::JOB_KEYS;
pub use super::definition::{Entry, Guard, Step, place};
use super::schedule::{Rule, Schedule};
use super::{Action, Job};
use crate::base::text::{cut, secrets, words};
use crate::config::table::{Read, Table};
use crate::config::yaml::{self, Node};
use crate::config::{Config, Problem};

/// In one flow, with those of the flows in it.
pub const MOST_STEPS: usize = 100;
const LABEL_LIMIT: usize = 40;

pub(super) fn read(config: &Config, flow: &Job, steps: Option<&Node>) -> Read<Vec<Entry>> {
    let problem = |cause: &str, fix: &str| Err(Problem::new(&flow.file, "steps", cause, fix));
    match steps {
        Some(Node::List(items)) if items.len() > MOST_STEPS => {
            problem(&format!("there are {}, and the limit is {MOST_STEPS}", items.len()), "use fewer")
        }
        Some(Node::List(items)) if !items.is_empty() => {
            let mut names = Vec::new();
            let read = |(index, item)| {
                let entry = entry(config, flow, index, item)?;
                // The name identifies the cards that a step files.
                if let Entry::Inline(step) = &entry {
                    if names.contains(&words::fold(&step.job.name)) {
                        let place = step.job.place_of("name");
                        return Err(Problem::new(
                            &flow.file,
                            place,
                            "an earlier step has it",
                            "rename one of them",
                        ));
                    }
                    names.push(words::fold(&step.job.name));
                }
                Ok(entry)
            };
            items.iter().enumerate().map(read).collect()
        }
        Some(Node::List(_)) | None => {
            problem("there are none", "add a line such as `- argv: [make, backup]`")
        }
        Some(_) => problem("expected a list", "start each step with `- `"),
    }
}

fn entry(config: &Config, flow: &Job, index: usize, item: &Node) -> Read<Entry> {
    let problem = |cause: &str, fix: &str| Err(Problem::new(&flow.file, place(index), cause, fix));
    if let Node::Text(text) = item {
        let text = yaml::quote(&cut::line(text, LABEL_LIMIT));
        return problem(
            "it does not say what it is",
            &format!("write `job: {text}`, `prompt: …` or `argv: […]`"),
        );
    }
    let mut table = Table::new(&flow.file, place(index), item)?;
    if let Some(key) = JOB_KEYS.into_iter().chain(["from_session"]).find(|key| table.has(key)) {
        return Err(table.problem(key, "it belongs to the job, not to a step", "move it out of `steps`"));
    }
    if table.has("steps") {
        return Err(action::nested(&table, "steps"));
    }
    let (label, job) = (action::name(&mut table)?, table.text("job")?);
    let keys = Keys::read(&mut table, config, &flow.cwd, flow.timeout)?;
    table.unknown_keys().into_iter().next().map_or(Ok(()), Err)?;

    let (cwd, timeout) = (keys.cwd.clone(), keys.timeout());
    let guard = keys.only_if.clone().map(|argv| Guard { argv, cwd: cwd.clone(), timeout });
    let given = ["job", "task", "prompt", "argv"].into_iter().filter(|key| table.has(key));
    match (&given.collect::<Vec<_>>()[..], job) {
        ([first, second, ..], _) => {
            let fix = "start a new step with `- `, or remove one of them";
            return Err(table.problem(second, format!("there is `{first}` too"), fix));
        }
        (_, Some(job)) => {
            let fix = "remove it; that job runs with the keys of its own file";
            if keys.kind.is_some() {
                return Err(table.problem("kind", "a step with `job` has no use for it", fix));
            }
            action::refuse_other_keys(&table, "step with `job`", &["job", "only_if"], fix)?;
            return Ok(Entry::Reference { job, label, guard });
        }
        _ if keys.is_empty() => {
            return problem("it has nothing to do", "give it `argv`, `prompt`, `task` or `job`");
        }
        _ => {}
    }
    let action = keys.action(&table, config, "step", &["only_if"])?;
    match &action {
        Action::Command { .. } => {
            let own = ["argv", "cwd", "timeout", "only_if"];
            action::refuse_other_keys(&table, "command step", &own, "remove it")?;
        }
        Action::Agent { name, .. } => {
            let own = action::org_of_agent(&table, config, name)?;
            if flow.orgs != [own.as_str()] {
                let fix = format!("write `org: {own}` for the job, or name another agent");
                return Err(table.problem("agent", format!("`{name}` belongs to the org `{own}`"), fix));
            }
        }
        _ => {}
    }
    let job = Job {
        name: format!("{}/{}", flow.name, label.clone().unwrap_or_else(|| (index + 1).to_string())),
        schedule: Schedule { rule: Rule::Never, zone: flow.schedule.zone, grace: None },
        action,
        cwd,
        timeout,
        needs: Vec::new(),
        only_if: None,
        shared: false,
        step_index: Some(index),
        ..flow.clone()
    };
    job.check_cwd(config)?;
    let label = label.unwrap_or_else(|| label_of(&job.action));
    Ok(Entry::Inline(Box::new(Step { label, job, guards: Vec::from_iter(guard) })))
}

/// A command's arguments are left out, since they often hold secrets.
fn label_of(action: &Action) -> String {
    let text = match action {
        Action::Command { argv } => {
            let program = argv.first().and_then(|program| Path::new(program).file_name());
            &program.unwrap_or_default().to_string_lossy().into_owned()
        }
        Action::Claude { prompt, .. } => prompt,
        Action::Agent { name, .. } => name,
        Action::Task(task) => &task.title,
        Action::Steps(_) => "steps",
    };
    cut::line(&secrets::mask(text), LABEL_LIMIT)
}
