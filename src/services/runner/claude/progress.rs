//! Builds a run's `Progress` from the CLI's events.

use std::io::BufRead;
use std::path::Path;
use std::time::Duration;

use super::event::Event;
use crate::base::text::{cut, secrets};
use crate::model::Ending;
use crate::services::runner::Progress;

const KEPT_ACTIONS: usize = 40;
const MOST_OPEN_CALLS: usize = 1000;
const KEPT_DENIALS: usize = 20;
const SUMMARY_LIMIT: usize = 20_000;

impl Progress {
    /// From a stored stream, as far as it goes.
    pub fn replay(events: &Path) -> Progress {
        let mut progress = Progress::default();
        let lines = std::fs::File::open(events)
            .into_iter()
            .flat_map(|file| std::io::BufReader::new(file).split(b'\n'));
        lines
            .map_while(Result::ok)
            .flat_map(|line| Event::parse(&line))
            .for_each(|event| progress.take(&event));
        progress
    }

    pub(super) fn take(&mut self, event: &Event) {
        match event {
            Event::Init { model, unconnected_servers } => {
                (self.model, self.unconnected_servers) = (model.clone(), unconnected_servers.clone());
                self.ending = None;
            }
            Event::Answer { text, calls, nested } => {
                (self.worked, self.api_error, self.retry_wait, self.ending) = (true, None, None, None);
                if !nested {
                    self.summarize(text);
                }
                let room = MOST_OPEN_CALLS.saturating_sub(self.open_calls.len());
                self.open_calls.extend(calls.iter().take(room).map(|call| call.id.clone()));
                self.actions.extend(
                    calls[calls.len().saturating_sub(KEPT_ACTIONS)..].iter().map(|call| call.summary()),
                );
                self.actions.drain(..self.actions.len().saturating_sub(KEPT_ACTIONS));
            }
            Event::ApiError { kind, is_usage_limit } => {
                self.api_error = Some((kind.clone(), *is_usage_limit))
            }
            Event::ToolResults(results) => {
                for result in results {
                    self.open_calls.remove(&result.id);
                }
            }
            Event::Retry { delay_ms } => self.retry_wait = Some(Duration::from_millis(*delay_ms)),
            Event::Limits(limits) => {
                let earlier = std::mem::replace(&mut self.limits, limits.clone());
                if limits.windows.is_empty() {
                    self.limits.windows = earlier.windows;
                }
            }
            Event::Result(result) => {
                let ending = Ending::of(result, self.api_error.as_ref(), &self.limits);
                self.has_final_answer = ending == Ending::Finished && !result.text.trim().is_empty();
                if ending == Ending::Finished {
                    self.worked = true;
                    self.summarize(&result.text);
                }
                // A failed resume reports zeros, which are not the session's totals.
                if ending != Ending::SessionLost {
                    self.totals = result.totals.clone().or(self.totals.take());
                }
                for denial in &result.denials {
                    if !self.denials.contains(denial) && self.denials.len() < KEPT_DENIALS {
                        self.denials.push(denial.clone());
                    }
                }
                self.turns = self.turns.saturating_add(result.turns);
                self.open_calls.clear();
                self.ending = Some(ending);
            }
            Event::Receipt { .. } | Event::Control { .. } | Event::Partial(_) | Event::Other => {}
        }
    }

    fn summarize(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.summary = cut::head_and_tail(
                &secrets::mask(&cut::head_and_tail(text.trim(), SUMMARY_LIMIT)),
                SUMMARY_LIMIT,
            );
        }
    }
}
