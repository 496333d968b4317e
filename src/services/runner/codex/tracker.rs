//! Builds a run's `Progress` from the CLI's messages, live or stored.

use std::path::Path;

use serde_json::Value;

use super::item::ToolCall;
use super::message::{Message, text_of};
use super::{ending, limits};
use crate::model::{Ending, ModelUse, Totals};
use crate::services::runner::{Progress, RunnerEvent, stream_file};

#[derive(Default)]
pub struct Tracker {
    pub progress: Progress,
    pub thread: Option<String>,
    /// The id of the turn that is under way.
    pub turn: Option<String>,
    /// The turn under way has used up `max_turns`, and would ask the model again.
    pub is_at_turn_limit: bool,
    max_turns: u64,
    answers_in_turn: u64,
    /// What the answer that is not yet counted holds.
    has_words: bool,
    has_call: bool,
    /// The latest counted answer had words and no call.
    was_final: bool,
    /// The session's totals before this run.
    earlier: Totals,
    /// The CLI's latest count for the whole thread.
    counted: Option<ModelUse>,
}

impl Tracker {
    pub fn new(earlier: &Totals, max_turns: u64) -> Tracker {
        let progress = Progress { are_totals_saved: true, ..Progress::default() };
        Tracker { progress, earlier: earlier.clone(), max_turns, ..Tracker::default() }
    }

    /// From a stored stream, as far as it goes.
    pub fn replay(events: &Path, earlier: &Totals) -> Progress {
        let mut tracker = Tracker::new(earlier, u64::MAX);
        for message in stream_file::lines(events).filter_map(|line| Message::parse(&line)) {
            tracker.take(&message);
        }
        tracker.progress
    }

    /// `None` for what shows no progress, such as the notice of a retry.
    pub fn take(&mut self, message: &Message) -> Option<RunnerEvent> {
        match message {
            Message::Reply { outcome: Ok(result), .. } if result["thread"].is_object() => {
                self.thread = result["thread"]["id"].as_str().map(String::from);
                self.progress.model = result["model"].as_str().map(String::from);
                None
            }
            Message::Reply { .. } => None,
            Message::Request { .. } => Some(RunnerEvent::Progress),
            Message::Notification { method, params } => match (params["threadId"].as_str(), &self.thread) {
                // A subagent has turns and counts of its own.
                (Some(theirs), Some(own)) if theirs != own => Some(RunnerEvent::Progress),
                _ => self.take_notification(method, params),
            },
        }
    }

    fn take_notification(&mut self, method: &str, params: &Value) -> Option<RunnerEvent> {
        match method {
            "turn/started" => {
                self.turn = Some(text_of(&params["turn"]["id"]).into());
                (self.progress.ending, self.progress.has_final_answer, self.answers_in_turn) =
                    (None, false, 0);
            }
            "turn/completed" => return Some(RunnerEvent::TurnEnded(self.end_turn(&params["turn"]))),
            "item/started" => self.start_item(&params["item"]),
            "item/completed" => return Some(self.complete_item(&params["item"])),
            "thread/tokenUsage/updated" => {
                let has_grown = self.count_tokens(&params["tokenUsage"]);
                self.count_answer(has_grown);
                return has_grown.then_some(RunnerEvent::Progress);
            }
            "account/rateLimits/updated" => {
                limits::update(&mut self.progress.limits, &params["rateLimits"]);
                // This follows each answer also when the server reports no tokens.
                self.count_answer(false);
                return None;
            }
            "mcpServer/startupStatus/updated" if params["status"] == "failed" => {
                let (name, known) = (text_of(&params["name"]).into(), &mut self.progress.unconnected_servers);
                known.extend((!known.contains(&name)).then_some(name));
            }
            _ if method.starts_with("item/") => {}
            _ => return None,
        }
        Some(RunnerEvent::Progress)
    }

    fn start_item(&mut self, item: &Value) {
        if let Some(call) = ToolCall::of(item) {
            (self.progress.worked, self.has_call) = (true, true);
            self.progress.open_call(&call.id, call.summary());
        }
    }

    fn complete_item(&mut self, item: &Value) -> RunnerEvent {
        self.progress.open_calls.remove(text_of(&item["id"]));
        match (text_of(&item["type"]), item["clientId"].as_str()) {
            ("userMessage", Some(receipt)) => return RunnerEvent::Receipt(receipt.into()),
            ("agentMessage", _) => {
                (self.progress.worked, self.has_words) = (true, true);
                self.progress.summarize(text_of(&item["text"]));
            }
            _ => {}
        }
        RunnerEvent::Progress
    }

    /// Adds what the thread's count grew by during a turn. A resume repeats the count, and so can an error.
    fn count_tokens(&mut self, usage: &Value) -> bool {
        let now = tokens(&usage["total"]);
        let before = self.counted.replace(now);
        let grown = before.map_or(tokens(&usage["last"]), |before| combine(now, before, u64::saturating_sub));
        if self.turn.is_none() || grown == ModelUse::default() {
            return false;
        }
        let progress = &mut self.progress;
        let totals = progress.totals.get_or_insert_with(|| Totals::unpriced(self.earlier.models.clone()));
        let used = totals.models.entry(progress.model.clone().unwrap_or_default()).or_default();
        *used = combine(*used, grown, u64::saturating_add);
        progress.tokens = progress.tokens.saturating_add(grown.input).saturating_add(grown.output);
        true
    }

    fn count_answer(&mut self, has_tokens: bool) {
        let (has_words, has_call) = (std::mem::take(&mut self.has_words), std::mem::take(&mut self.has_call));
        if has_tokens || has_words || has_call {
            let is_final = has_words && !has_call;
            self.progress.worked = true;
            self.progress.turns += 1;
            self.answers_in_turn += 1;
            self.is_at_turn_limit |= self.answers_in_turn + u64::from(!is_final) > self.max_turns;
            self.was_final = is_final;
        }
    }

    fn end_turn(&mut self, turn: &Value) -> Ending {
        self.count_answer(false);
        let ending = match std::mem::take(&mut self.is_at_turn_limit) {
            true => Ending::TurnLimit,
            false => ending::of_turn(turn, &self.progress.limits),
        };
        let progress = &mut self.progress;
        progress.has_final_answer =
            std::mem::take(&mut self.was_final) && ending == Ending::Finished && !progress.summary.is_empty();
        progress.open_calls.clear();
        (self.turn, progress.ending) = (None, Some(ending.clone()));
        ending
    }
}

/// The CLI's input includes what was read from the cache.
fn tokens(count: &Value) -> ModelUse {
    let of = |key: &str| count[key].as_u64().unwrap_or(0);
    let cache_read = of("cachedInputTokens");
    let input = of("inputTokens").saturating_sub(cache_read);
    ModelUse { cost_usd: 0.0, input, output: of("outputTokens"), cache_read }
}

fn combine(a: ModelUse, b: ModelUse, with: fn(u64, u64) -> u64) -> ModelUse {
    ModelUse {
        cost_usd: 0.0,
        input: with(a.input, b.input),
        output: with(a.output, b.output),
        cache_read: with(a.cache_read, b.cache_read),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tell(tracker: &mut Tracker, method: &str, params: Value) -> Option<RunnerEvent> {
        tracker.take(&Message::Notification { method: method.into(), params })
    }

    fn count(tracker: &mut Tracker, answers: u64) {
        let usage = |n: u64| json!({"inputTokens": 10 * n, "cachedInputTokens": 4 * n, "outputTokens": n});
        let params = json!({"tokenUsage": {"total": usage(answers), "last": usage(1)}});
        tell(tracker, "thread/tokenUsage/updated", params);
    }

    fn in_thread(earlier: &Totals, max_turns: u64) -> Tracker {
        let mut tracker = Tracker::new(earlier, max_turns);
        tracker.take(&Message::Reply { id: 1, outcome: Ok(json!({"thread": {"id": "t"}, "model": "new"})) });
        tracker
    }

    #[test]
    fn a_resume_on_another_model_counts_only_its_own_tokens() {
        let used = ModelUse { cost_usd: 0.0, input: 6, output: 1, cache_read: 4 };
        let earlier = Totals::unpriced([("old".into(), used)].into());
        let mut tracker = in_thread(&earlier, 9);
        count(&mut tracker, 5);
        tell(&mut tracker, "turn/started", json!({"turn": {"id": "u"}}));
        count(&mut tracker, 6);
        count(&mut tracker, 6);
        let progress = tracker.progress;
        assert_eq!((progress.turns, progress.tokens), (1, 7));
        assert_eq!(
            progress.totals.unwrap().growth_since(&earlier),
            Totals::unpriced([("new".into(), used)].into())
        );
    }

    #[test]
    fn the_last_allowed_answer_may_be_final_but_not_a_call() {
        for (kind, expected) in [("agentMessage", Ending::Finished), ("commandExecution", Ending::TurnLimit)]
        {
            let mut tracker = in_thread(&Totals::default(), 1);
            tell(&mut tracker, "turn/started", json!({"turn": {"id": "u"}}));
            for method in ["item/started", "item/completed"] {
                tell(&mut tracker, method, json!({"item": {"type": kind, "text": "Done."}}));
            }
            count(&mut tracker, 1);
            tell(&mut tracker, "turn/completed", json!({"turn": {"status": "completed"}}));
            assert_eq!(tracker.progress.has_final_answer, expected == Ending::Finished);
            assert_eq!(tracker.progress.ending, Some(expected));
        }
    }

    #[test]
    fn a_retry_is_no_progress_and_another_thread_ends_nothing() {
        let mut tracker = in_thread(&Totals::default(), 9);
        assert!(tell(&mut tracker, "error", json!({"threadId": "t", "willRetry": true})).is_none());
        tell(&mut tracker, "turn/completed", json!({"threadId": "other", "turn": {"status": "completed"}}));
        assert_eq!(tracker.progress.ending, None);
    }
}
