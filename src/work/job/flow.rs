//! Decides how an attempt of a flow goes on. Nothing here does I/O.

use std::time::Duration;

use super::steps::Step;
use super::{Action, Job};
use crate::base::clock::{self, Time};
use crate::base::text::{cut, words};
use crate::model::{Ending, Fault, FlowState, JobStatus, Outcome, Request, Run, StepOf, Stop, new_id};

/// A step fails when it has been interrupted this often.
const MOST_INTERRUPTIONS: u32 = 3;
const FIRST_RETRY: Duration = Duration::from_secs(60);
const SLOWEST_RETRY: Duration = Duration::from_secs(600);

/// The job's result.
#[derive(Debug, PartialEq)]
pub struct End {
    pub status: JobStatus,
    pub reason: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    /// The step with this index.
    Run(usize),
    /// The same, once this time has come.
    Retry(usize, Time),
    /// For an answer, or else until this time.
    Wait(Time),
    End(End),
}

impl FlowState {
    pub fn new(job: &Job, now: Time) -> FlowState {
        let step = StepOf { job: job.name.clone(), attempt: new_id(), ..StepOf::default() };
        FlowState { step, started_at: now, file: job.file.clone(), ..FlowState::default() }
    }

    /// `asked` holds the requests that `self.asked` names.
    pub fn next(&self, steps: &[Step], asked: &[Request], now: Time) -> Next {
        if let Some(end) = self.end_by_edit(steps) {
            return Next::End(end);
        }
        if self.asked.is_empty() || asked.iter().any(|question| question.answer().is_some()) {
            let retry = self.retry_at.filter(|at| *at > now);
            return retry.map_or(Next::Run(self.done), |at| Next::Retry(self.done, at));
        }
        let open = asked.iter().filter(|question| question.closed_at.is_none() && !question.has_expired(now));
        match open.map(|question| question.expires_at.unwrap_or(Time::MAX_UTC)).max() {
            Some(expiry) => Next::Wait(expiry),
            None => Next::End(self.end(Outcome::Failed, "Its question expired with no answer.")),
        }
    }

    /// An edit may change the steps that have not begun, but no other.
    pub fn end_by_edit(&self, steps: &[Step]) -> Option<End> {
        let is_same = |index: usize| steps.get(index).map(fingerprint).as_ref() == self.begun.get(index);
        if let Some(changed) = (0..self.begun.len()).find(|index| !is_same(*index)) {
            let reason = format!(
                "Step {} was changed or removed after it had begun. The next attempt starts at step 1.",
                changed + 1
            );
            return Some(End { status: JobStatus::Ran(Outcome::Failed), reason: Some(reason) });
        }
        (self.done >= steps.len()).then(|| self.success())
    }

    /// Before each run of `step`, which is the first unfinished one of `count`.
    pub fn begin(&mut self, step: &Step, count: usize) {
        self.begun.truncate(self.done);
        self.begun.push(fingerprint(step));
        (self.step.number, self.step.of) = (self.done as u32 + 1, count as u32);
        self.step.label = step.label.clone();
        (self.asked, self.retry_at) = (Vec::new(), None);
    }

    /// Takes in a decided run of the current step. `open` are the questions for which it waits.
    pub fn after_run(&mut self, run: &Run, open: Vec<i64>, now: Time) -> Option<End> {
        let reason = run.reason.as_deref().unwrap_or_default();
        self.pending_run = None;
        self.runs.push(run.id.clone());
        self.session = run.session_id.clone();
        match run.outcome.unwrap_or(Outcome::Interrupted) {
            outcome @ (Outcome::Done | Outcome::Flagged) => {
                let flag = (outcome == Outcome::Flagged).then(|| self.about_step(reason));
                *self = FlowState {
                    done: self.done + 1,
                    previous_run: Some(run.id.clone()),
                    flag: self.flag.take().or(flag),
                    step: self.step.clone(),
                    started_at: self.started_at,
                    file: self.file.clone(),
                    begun: self.begun.clone(),
                    ..FlowState::default()
                };
                return (self.step.number >= self.step.of).then(|| self.success());
            }
            outcome @ (Outcome::Failed | Outcome::Cancelled) => return Some(self.end(outcome, reason)),
            Outcome::Waiting => self.asked = open,
            Outcome::Paused => {}
            Outcome::Interrupted => return self.after_interruption(run.ending.as_ref(), reason, now),
        }
        None
    }

    fn after_interruption(&mut self, ending: Option<&Ending>, reason: &str, now: Time) -> Option<End> {
        if matches!(ending, Some(Ending::SessionLost | Ending::Fault(Fault::Rejected, _))) {
            self.session = None;
        }
        if ending == Some(&Ending::Stopped(Stop::Shutdown)) {
            return None;
        }
        if !matches!(ending, Some(Ending::SessionLost | Ending::Fault(Fault::Crash, _))) {
            self.retry_at =
                Some(clock::after(now, clock::backoff(FIRST_RETRY, self.interruptions + 1, SLOWEST_RETRY)));
        }
        self.interruptions += 1;
        (self.interruptions >= MOST_INTERRUPTIONS).then(|| {
            self.end(Outcome::Failed, &format!("It was interrupted {MOST_INTERRUPTIONS} times. {reason}"))
        })
    }

    pub fn end(&self, outcome: Outcome, reason: &str) -> End {
        End { status: JobStatus::Ran(outcome), reason: Some(self.about_step(reason)) }
    }

    pub fn about_step(&self, text: &str) -> String {
        let StepOf { number, of, label, .. } = &self.step;
        format!("step {number} of {of} ({}): {text}", cut::line(label, 80))
    }

    pub fn latest_run(&self) -> Option<&String> {
        self.pending_run.as_ref().or(self.runs.last()).or(self.previous_run.as_ref())
    }

    /// Whether the current step has made the run with this id.
    pub fn has_run(&self, id: &str) -> bool {
        self.runs.iter().chain(&self.pending_run).any(|run| run == id)
    }

    fn success(&self) -> End {
        let outcome = if self.flag.is_some() { Outcome::Flagged } else { Outcome::Done };
        End { status: JobStatus::Ran(outcome), reason: self.flag.clone() }
    }
}

/// What the step does, without its limits and settings. It is stored, so its form must not change.
fn fingerprint(step: &Step) -> String {
    let parts = match &step.job.action {
        Action::Command { argv } => format!("command\0{}", argv.join("\0")),
        Action::Claude { prompt, .. } => format!("claude\0{prompt}"),
        Action::Agent { name, prompt } => format!("agent\0{name}\0{prompt}"),
        Action::Task(task) => format!("task\0{}", task.title),
        Action::Steps(_) => String::new(),
    };
    words::digest(&parts, 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time::UNIX_EPOCH;

    fn at_step(number: u32, of: u32) -> FlowState {
        let step = StepOf { number, of, label: "judge".into(), ..StepOf::default() };
        FlowState { step, done: number as usize - 1, ..FlowState::default() }
    }

    fn ended(ending: Ending) -> Run {
        let mut run = Run { session_id: Some("s".into()), ending: Some(ending.clone()), ..Run::default() };
        run.decide(Outcome::of(&ending), &ending.reason(), NOW);
        run
    }

    #[test]
    fn a_fault_is_retried_later_and_the_third_ends_the_flow() {
        let (mut flow, run) = (at_step(2, 3), ended(Ending::fault(Fault::Api, "Overloaded.")));
        for minutes in [1, 2] {
            assert_eq!(flow.after_run(&run, vec![], NOW), None);
            assert_eq!(flow.retry_at, Some(clock::after(NOW, Duration::from_secs(minutes * 60))));
        }
        let reason = "step 2 of 3 (judge): It was interrupted 3 times. Overloaded.";
        assert_eq!(flow.after_run(&run, vec![], NOW).unwrap().reason.unwrap(), reason);
    }

    #[test]
    fn a_stop_or_a_limit_is_not_counted_and_keeps_the_session() {
        let mut flow = at_step(1, 2);
        for ending in [Ending::Stopped(Stop::Shutdown), Ending::BudgetSpent].iter().cycle().take(10) {
            assert_eq!(flow.after_run(&ended(ending.clone()), vec![], NOW), None);
        }
        assert_eq!((flow.interruptions, flow.retry_at, flow.session.as_deref()), (0, None, Some("s")));
        flow.after_run(&ended(Ending::SessionLost), vec![], NOW);
        assert_eq!((flow.retry_at, flow.session), (None, None));
    }

    #[test]
    fn a_flagged_step_lets_the_flow_go_on_and_flags_its_result() {
        let (mut flow, mut flagged) = (at_step(1, 2), ended(Ending::Finished));
        flagged.decide(Outcome::Flagged, "Partly.", NOW);
        assert_eq!(flow.after_run(&flagged, vec![], NOW), None);
        assert_eq!((flow.done, &flow.session), (1, &None));
        flow.step.number = 2;
        let end = flow.after_run(&ended(Ending::Finished), vec![], NOW).unwrap();
        assert_eq!(end.status, JobStatus::Ran(Outcome::Flagged));
        assert_eq!(end.reason.unwrap(), "step 1 of 2 (judge): Partly.");
    }
}
