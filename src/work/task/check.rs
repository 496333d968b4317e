//! `tasks.check`: the worker runs it when the session has finished, and hands a failure back to the session.

use std::collections::BTreeSet;

use super::check_files;
use crate::base::clock::awake::Instant;
use crate::base::process::{Spawn, Vars};
use crate::base::sort;
use crate::base::text::{cut, fence, secrets, words};
use crate::config::{Org, paths};
use crate::model::{Check, CheckResult, Ending, Run, Task, Tree, Workspace};
use crate::run::attention::questions;
use crate::run::conversation::{Brief, Conversation};
use crate::run::{Context, RunHandle};
use crate::services::workspace::Maker;
use crate::store::{inbox, runs, tasks};

const OUTPUT_LIMIT: usize = 12_000;
const KEPT_PATHS: usize = 100;
pub const NAMED_PATHS: usize = 10;

pub struct Checker<'a> {
    context: &'a Context,
    handle: &'a RunHandle,
    task: &'a Task,
    workspace: &'a Workspace,
    vars: Vars,
    deadline: Instant,
}

struct Failure {
    reason: String,
    output: String,
    /// False if the check could not start, since a session cannot install a program.
    is_fixable: bool,
}

impl Failure {
    /// For a task over several repositories.
    fn of(self, repo: &str) -> Failure {
        let output =
            if self.output.is_empty() { self.output } else { format!("In {repo}:\n{}", self.output) };
        Failure { reason: format!("in {repo} {}", self.reason), output, ..self }
    }

    fn and(self, other: Failure) -> Failure {
        Failure {
            reason: format!("{}, and {}", self.reason, other.reason),
            output: format!("{}\n\n{}", self.output, other.output).trim().into(),
            is_fixable: self.is_fixable || other.is_fixable,
        }
    }
}

/// The repositories that have a check, each with its command.
pub fn checks<'a>(workspace: &'a Workspace, org: &'a Org) -> impl Iterator<Item = (&'a Tree, &'a [String])> {
    let trees = workspace.trees.iter().filter(|tree| !tree.retired);
    trees.filter_map(|tree| Some((tree, org.tasks_in(&tree.repo).check.as_deref()?)))
}

/// The check result of a run whose check has not run yet.
pub fn not_yet(task: &Task, org: &Org) -> Check {
    let is_alone = task.repos().len() == 1;
    let line = |(tree, argv): (&Tree, &[String])| {
        let line = cut::line(&secrets::mask(&words::shell_line(argv)), 200);
        if is_alone { line } else { format!("{}: {line}", tree.repo) }
    };
    let lines: Vec<_> =
        task.workspace.iter().flat_map(|workspace| checks(workspace, org)).map(line).collect();
    let reason = if lines.is_empty() { "no `tasks.check` is set" } else { "the session did not finish" };
    Check {
        command: (!lines.is_empty()).then(|| lines.join("; ")),
        reason: Some(reason.into()),
        rounds: task.claim.as_ref().map_or(0, |claim| claim.used.check_rounds),
        ..Check::default()
    }
}

/// Records the changed files that make the check's result doubtful.
pub fn note_doubts(run: &mut Run, workspace: &Workspace, org: &Org) {
    let Some(check) = &mut run.check else { return };
    let defining = run.changes.iter().flatten().map(|change| &change.path).filter(|path| {
        checks(workspace, org).any(|(tree, argv)| {
            path.strip_prefix(&workspace.prefix(tree)).is_some_and(|path| check_files::defines(argv, path))
        })
    });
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
        let mut lines = Vec::new();
        for (tree, argv) in checks(workspace, context.org()) {
            let line = words::shell_line(argv);
            let enter = words::shell_line(&["cd".into(), paths::text(&tree.path)]);
            lines.push(if task.repos().len() == 1 { line.clone() } else { format!("{enter} && {line}") });
            brief.settings.allowed_commands.push(line);
        }
        if lines.is_empty() {
            return None;
        }
        brief.system_prompt += &format!(
            "\n\nWhen you finish, the worker runs the project's check, and each line of it must exit 0. \
             You may run a line yourself, exactly as written here:\n\n{}\n",
            lines.join("\n")
        );
        Some(Checker { context, handle, task, workspace, vars: brief.vars.clone(), deadline: brief.deadline })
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
                    set(check, CheckResult::Passed, self.unchecked().as_deref());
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
                run.flags.insert(0, format!("The check fails: {}.", failure.reason));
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

    /// Names the repositories that a pass says nothing about.
    fn unchecked(&self) -> Option<String> {
        let mut repos = self.task.repos();
        repos.retain(|repo| self.context.org().tasks_in(repo).check.is_none());
        (!repos.is_empty()).then(|| format!("no check is set for {}", repos.join(", ")))
    }

    /// Runs every repository's check, also after one has failed.
    async fn run_once(&self, run: &mut Run) -> Result<(), Failure> {
        let before = self.workspace.contents(&self.vars).await;
        let run_all = async {
            let mut failures = Vec::new();
            for (tree, argv) in checks(self.workspace, self.context.org()) {
                let failure = self.run_in(tree, argv).await.err();
                let is_alone = self.task.repos().len() == 1;
                failures
                    .extend(failure.map(|failure| if is_alone { failure } else { failure.of(&tree.repo) }));
            }
            failures
        };
        let failures = self.workspace.noting_files(Maker::Check, run_all).await;
        match (before, self.workspace.contents(&self.vars).await) {
            (Ok(before), Ok(after)) => {
                let left = &mut run.check.get_or_insert_default().left_behind;
                let all: BTreeSet<_> = sort::collect(left.drain(..).chain(before.differences(&after)));
                left.extend(all.into_iter().take(KEPT_PATHS));
            }
            (Err(error), _) | (_, Err(error)) => run.notes.push(format!(
                "The check's own files could not be distinguished from the session's: {error:#}"
            )),
        }
        failures.into_iter().reduce(Failure::and).map_or(Ok(()), Err)
    }

    async fn run_in(&self, tree: &Tree, argv: &[String]) -> Result<(), Failure> {
        let org = self.context.org();
        let limit = org
            .tasks_in(&tree.repo)
            .check_timeout
            .min(self.deadline.saturating_duration_since(Instant::now()));
        let mut spawn = Spawn::new(argv, &tree.path, &self.vars);
        tree.export(&mut spawn.vars);
        let output = async {
            let confined = self.workspace.confine(org, &spawn)?;
            self.handle.output(&confined.spawn, limit, OUTPUT_LIMIT).await
        };
        match output.await {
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
