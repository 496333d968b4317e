//! Builds a run's `Progress` from the CLI's events.

use std::path::Path;
use std::time::Duration;

use super::event::Event;
use crate::model::Ending;
use crate::services::runner::{Progress, stream_file};

impl Progress {
    /// From a stored stream, as far as it goes.
    pub fn replay(events: &Path) -> Progress {
        let mut progress = Progress::default();
        stream_file::lines(events)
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
            Event::Answer { text, calls, nested, id, input_tokens } => {
                if self.counted_answers.insert(id.clone()) {
                    self.tokens = self.tokens.saturating_add(*input_tokens);
                }
                (self.worked, self.api_error, self.retry_wait, self.ending) = (true, None, None, None);
                if !nested {
                    self.summarize(text);
                }
                calls.iter().for_each(|call| self.open_call(&call.id, call.summary()));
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
                result.denials.iter().for_each(|denial| self.note_denial(denial.clone()));
                self.tokens = self.tokens.saturating_add(result.output_tokens);
                self.counted_answers.clear();
                self.turns = self.turns.saturating_add(result.turns);
                self.open_calls.clear();
                self.ending = Some(ending);
            }
            Event::Receipt { .. } | Event::Control { .. } | Event::Partial(_) | Event::Other => {}
        }
    }
}
