//! Hands out the session slots, and takes them back.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::task::Id;
use tokio::time::Instant;

use super::Code;
use super::round::{Readiness, Turn};
use super::worker::Worker;
use crate::clock;
use crate::run::admission::{self, Conditions, Held};
use crate::run::{Control, Run};
use crate::task::driver;
use crate::task::work::InWorkspace;

/// How long an org's look keeps others waiting. A board that is down must not hold a slot back.
const LOOK_GRACE: Duration = Duration::from_secs(2);

pub struct Live {
    pub turn: Turn,
    pub org: String,
    pub control: Arc<Control>,
}

impl Worker {
    pub(super) fn free_slots(&self) -> usize {
        1_usize.saturating_sub(self.live.len())
    }

    pub(super) fn start_runs(&mut self) {
        self.retry_at = None;
        while self.free_slots() > 0 {
            let wanting = self.wanting();
            let Some(turn) = self.round.next(&wanting) else { return };
            self.start(turn);
        }
    }

    /// What has work and is admitted, in order of precedence.
    fn wanting(&mut self) -> Vec<(Turn, Readiness)> {
        let (mut resumes, mut claims, mut grace_ends) = (Vec::new(), Vec::new(), Vec::new());
        for org in self.settings.config.orgs.iter().map(|org| &org.name) {
            let Some(lookout) = self.lookouts.get(org) else { continue };
            let resume = |task: &crate::task::Task| Turn::Resume { org: org.clone(), task: task.id.clone() };
            resumes.extend(lookout.resumes.iter().map(|task| (resume(task), org.clone(), Readiness::Ready)));
            let grace_end =
                lookout.looking_since.map(|since| since + LOOK_GRACE).filter(|end| *end > Instant::now());
            if lookout.next.is_some() && !lookout.must_query {
                claims.push((Turn::Org(org.clone()), org.clone(), Readiness::Ready));
            } else if let Some(end) = grace_end {
                claims.push((Turn::Org(org.clone()), org.clone(), Readiness::Looking));
                grace_ends.push(end);
            }
        }
        grace_ends.into_iter().for_each(|end| self.retry_by(end));
        let mut wanting = Vec::new();
        for (turn, org, readiness) in resumes.into_iter().chain(claims) {
            if self.wants(&turn) && (readiness == Readiness::Looking || self.is_admitted(&turn, &org)) {
                wanting.push((turn, readiness));
            }
        }
        wanting
    }

    pub(super) fn retry_by(&mut self, at: Instant) {
        self.retry_at = Some(self.retry_at.map_or(at, |other| other.min(at)));
    }

    fn is_admitted(&mut self, turn: &Turn, org: &str) -> bool {
        let now = self.settings.shared.clock.now();
        let conditions = self
            .settings
            .context(org)
            .map_err(Into::into)
            .and_then(|context| Conditions::gather(context, self.free_slots()));
        let complaint = match conditions.map(|conditions| admission::admit(&conditions, now)) {
            Ok(Ok(())) => return true,
            Ok(Err(Held::NoSlot)) => return false,
            Ok(Err(held)) => {
                let wait =
                    held.until().map(|until| clock::between(now, until).min(Duration::from_secs(3600)));
                wait.into_iter().for_each(|wait| self.retry_by(Instant::now() + wait));
                format!("{org}: nothing starts: {held}")
            }
            Err(error) => format!("{org}: nothing starts: {error:#}"),
        };
        for ticket in &mut self.tickets {
            if ticket.left.remove(turn) {
                tracing::warn!("{complaint}");
                ticket.complain(Code::Failed, &complaint);
            }
        }
        false
    }

    fn start(&mut self, turn: Turn) {
        let (Turn::Org(org) | Turn::Resume { org, .. }) = &turn;
        let (Ok(context), Some(lookout)) = (self.settings.context(org).cloned(), self.lookouts.get_mut(org))
        else {
            return;
        };
        let control = Arc::new(Control::default());
        let (org, theirs) = (org.clone(), control.clone());
        let (task_id, handle) = match &turn {
            Turn::Resume { task, .. } => {
                let Some(due) = lookout.resumes.extract_if(.., |due| due.id == *task).next() else { return };
                (
                    task.clone(),
                    self.runs.spawn(async move {
                        driver::resume(&context, &theirs, &due.address(), &InWorkspace).await
                    }),
                )
            }
            Turn::Org(_) => {
                let Some(pick) = lookout.next.take() else { return };
                (
                    pick.card.id.clone(),
                    self.runs
                        .spawn(async move { driver::claim(&context, &theirs, pick, &InWorkspace).await }),
                )
            }
        };
        for ticket in &mut self.tickets {
            if ticket.left.remove(&turn) {
                ticket.running.insert(handle.id());
                ticket.exclude(Turn::Resume { org: org.clone(), task: task_id.clone() });
            }
        }
        self.live.insert(handle.id(), Live { turn, org, control });
    }

    pub(super) fn run_ended(&mut self, id: Id, result: Result<Option<Run>>) {
        let Some(Live { turn, org, .. }) = self.live.remove(&id) else { return };
        let failure = result.as_ref().err().map(|error| (Code::of_error(error), format!("{org}: {error:#}")));
        match (&result, self.lookouts.get_mut(&org)) {
            (Ok(Some(_)), Some(lookout)) => lookout.run_ended(),
            (Ok(None), _) => self.round.give_back(&turn),
            // The next poll tries again; the cards behind this one would meet the same trouble.
            (Err(_), Some(lookout)) => (lookout.next, lookout.rest) = (None, Vec::new()),
            _ => {}
        }
        for ticket in &mut self.tickets {
            if !ticket.running.remove(&id) {
                continue;
            }
            failure.iter().for_each(|(code, message)| ticket.complain(*code, message));
            match &result {
                Ok(Some(run)) => {
                    ticket.reply.code = ticket.reply.code.max(Code::of_outcome(run.outcome));
                    ticket.reply.run_ids.push(run.id.clone());
                }
                Ok(None) => drop(ticket.left.insert(turn.clone())),
                Err(_) => {}
            }
        }
        let standing = failure.map(|(_, message)| (message.clone(), message));
        self.complain(&format!("runs:{org}"), Some(&org), standing.into_iter().collect());
    }
}
