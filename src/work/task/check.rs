//! `tasks.check`: the worker runs it when the session has finished, and hands a failure back to the session.

use std::collections::BTreeSet;

use super::check_files;
use crate::base::clock::awake::Instant;
use crate::base::process::Spawn;
use crate::base::text::{cut, fence, secrets, words};
use crate::config::task_settings::TaskSettings;
use crate::model::{Check, CheckResult, Ending, Run, Task, Workspace};
use crate::run::attention::questions;
use crate::run::conversation::{Brief, Conversation};
use crate::run::{Context, RunHandle};
use crate::services::workspace::Maker;
use crate::store::{inbox, runs, tasks};

const OUTPUT_LIMIT: usize = 12_000;
const KEPT_PATHS: usize = 100;
const NAMED_PATHS: usize = 10;

pub struct Checker<'a> {
    context: &'a Context,
    handle: &'a RunHandle,
    task: &'a Task,
    workspace: &'a Workspace,
    spawn: Spawn,
    deadline: Instant,
}

struct Failure {
    reason: String,
    output: String,
    /// False if the check could not start, since a session cannot install a program.
    is_fixable: bool,
}

/// The check result of a run whose check has not run yet.
pub fn not_yet(task: &Task, settings: &TaskSettings) -> Check {
    let reason =
        if settings.check.is_some() { "the session did not finish" } else { "no `tasks.check` is set" };
    Check {
        command: settings.check.as_ref().map(|argv| secrets::mask(&cut::line(&words::shell_line(argv), 200))),
        reason: Some(reason.into()),
        rounds: task.claim.as_ref().map_or(0, |claim| claim.used.check_rounds),
        ..Check::default()
    }
}

/// Records the changed files that make the check's result doubtful.
pub fn note_doubts(run: &mut Run, workspace: &Workspace, settings: &TaskSettings) {
    let (Some(check), Some(argv), Some(tree)) = (&mut run.check, &settings.check, workspace.trees.first())
    else {
        return;
    };
    let prefix = workspace.prefix(tree);
    let changed = run.changes.iter().flatten().map(|change| &change.path);
    let defining = changed
        .filter(|path| path.strip_prefix(&prefix).is_some_and(|path| check_files::defines(argv, path)));
    check.definition_changed = defining.take(KEPT_PATHS).cloned().collect();
    if !check.left_behind.is_empty() {
        run.notes.push(format!("Changed by the check, not by the session: {}", named(&check.left_behind)));
    }
}

pub fn named(paths: &[String]) -> String {
    let names: Vec<_> = paths.iter().take(NAMED_PATHS).map(|path| cut::line(path, 200)).collect();
    names.join(", ") + if paths.len() > NAMED_PATHS { " and more" } else { "" }
}

impl<'a> Checker<'a> {
    /// Adds the check to the session's prompt and allowed commands. `None` if there is no check.
    pub fn announce(
        context: &'a Context,
        handle: &'a RunHandle,
        task: &'a Task,
        workspace: &'a Workspace,
        brief: &mut Brief,
    ) -> Option<Self> {
        let argv = task.settings(context.org()).check.as_ref()?;
        let line = words::shell_line(argv);
        brief.settings.allowed_commands.push(line.clone());
        brief.system_prompt += &format!(
            "\n\nWhen you finish, the worker runs the project's check in the working directory, and it must exit 0. \
             You may run it yourself, exactly as written here:\n\n{line}\n"
        );
        let spawn = Spawn::new(argv, &brief.cwd, &brief.vars);
        Some(Checker { context, handle, task, workspace, spawn, deadline: brief.deadline })
    }

    /// Returns when the check has passed, the claim's rounds are used up, or the session cannot go on.
    pub async fn supervise(
        &self,
        conversation: &mut Conversation<'_>,
        run: &mut Run,
    ) -> Result<Ending, Ending> {
        let (store, settings) = (self.context.store(), self.task.settings(self.context.org()));
        loop {
            let ending = conversation.listen(run).await;
            if ending != Ending::Finished {
                return Ok(ending);
            }
            let has_asked = !store.read(|db| questions::open_for(db, run))?.is_empty();
            let check = run.check.get_or_insert_default();
            if has_asked {
                set(check, CheckResult::NotChecked, Some("the session waits for an answer"));
                return Ok(ending);
            }
            set(check, CheckResult::NotChecked, Some("it was stopped before it ended"));
            let trial = self.run_once(run).await;
            self.handle.check_stopped()?;
            let check = run.check.get_or_insert_default();
            let failure = match trial {
                Err(failure) if Instant::now() < self.deadline => failure,
                Ok(()) => {
                    set(check, CheckResult::Passed, None);
                    return Ok(ending);
                }
                Err(_) => {
                    set(
                        check,
                        CheckResult::Failed,
                        Some("it was still running when the task's `timeout` ran out"),
                    );
                    return Ok(Ending::TimeLimit);
                }
            };
            set(check, CheckResult::Failed, Some(&failure.reason));
            check.output = Some(failure.output.clone()).filter(|output| !output.is_empty());
            if !failure.is_fixable || check.rounds >= settings.check_rounds {
                run.flags.push(format!("The check fails: {}.", failure.reason));
                return Ok(ending);
            }
            check.rounds += 1;
            let (rounds, message) = (check.rounds, message(check, &failure, settings.check_rounds));
            tracing::info!("{}: the check goes back to the session: {}", run.label(), failure.reason);
            store.write(|db| {
                inbox::push(db, &self.task.session_id, &message)?;
                tasks::update(db, &self.task.address(), |task| {
                    task.claim.iter_mut().for_each(|claim| claim.used.check_rounds = rounds)
                })?;
                runs::save(db, run)
            })?;
        }
    }

    async fn run_once(&self, run: &mut Run) -> Result<(), Failure> {
        let limit = self.task.settings(self.context.org()).check_timeout;
        let before = self.workspace.contents(&self.spawn.vars).await;
        let limit = limit.min(self.deadline.saturating_duration_since(Instant::now()));
        let output = self
            .workspace
            .noting_files(Maker::Check, self.handle.output(&self.spawn, limit, OUTPUT_LIMIT))
            .await;
        match (before, self.workspace.contents(&self.spawn.vars).await) {
            (Ok(before), Ok(after)) => {
                let left = &mut run.check.get_or_insert_default().left_behind;
                let all: BTreeSet<_> = left.drain(..).chain(before.differences(&after)).collect();
                left.extend(all.into_iter().take(KEPT_PATHS));
            }
            (Err(error), _) | (_, Err(error)) => run.notes.push(format!(
                "The check's own files could not be distinguished from the session's: {error:#}"
            )),
        }
        match output {
            Ok(output) if output.succeeded() => Ok(()),
            Ok(output) => Err(Failure {
                reason: format!("it {}", output.exit),
                output: secrets::mask(&fence::printable(output.both.trim_end())),
                is_fixable: true,
            }),
            Err(error) => Err(Failure {
                reason: secrets::mask(&error.to_string()),
                output: String::new(),
                is_fixable: false,
            }),
        }
    }
}

fn set(check: &mut Check, result: CheckResult, reason: Option<&str>) {
    (check.result, check.reason, check.output) = (result, reason.map(String::from), None);
}

fn message(check: &Check, failure: &Failure, allowed: u32) -> String {
    format!(
        "The worker ran the project's check, and {}. This is round {} of {allowed}.\n\n{}\n\n\
         Fix the cause, and do not weaken the check. If the cause lies outside this task, say so and stop. \
         Bring the journal entry up to date. Your next final answer replaces your last on the card, \
         so let it report the whole task.",
        failure.reason,
        check.rounds,
        fence::untrusted("check", &failure.output),
    )
}
