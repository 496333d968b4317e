//! A journal entry's text, from what a transcript shows. Tool results stay out of it.

use std::collections::{BTreeSet, VecDeque};

use super::survey::Found;
use crate::base::clock;
use crate::base::text::{cut, fence};
use crate::run::journal::{bullets, draft_text};
use crate::services::runner::claude::signature::{Effect, Signature};
use crate::services::runner::claude::transcript::Step;

const KEPT_PROMPTS: usize = 10;
const KEPT_FILES: usize = 50;
const KEPT_CALLS: usize = 20;

#[derive(Default)]
pub struct Draft {
    /// The model answered at least once.
    pub worked: bool,
    prompts: Vec<String>,
    last_words: String,
    files: BTreeSet<String>,
    calls: VecDeque<String>,
}

/// Masked before any cut, which could otherwise leave half a secret.
fn clean(text: &str) -> String {
    fence::masked(text.trim())
}

impl Draft {
    pub fn take(&mut self, step: Step, found: &Found) {
        match step {
            Step::Prompt(text) if self.prompts.len() < KEPT_PROMPTS && !text.trim().is_empty() => {
                self.prompts.push(cut::line(&clean(&text), 600));
            }
            Step::Answer { text, calls } => {
                self.worked = true;
                if !text.trim().is_empty() {
                    self.last_words = cut::head_and_tail(&clean(&text), 4000);
                }
                for call in calls {
                    if let Effect::EditsFile(file) = Signature::of(&call, &found.cwd).effect
                        && self.files.len() < KEPT_FILES
                    {
                        self.files.insert(cut::line(&clean(&file), 200));
                    }
                    self.calls.push_back(call.summary());
                    self.calls.drain(..self.calls.len().saturating_sub(KEPT_CALLS));
                }
            }
            _ => {}
        }
    }

    /// A task's prompt starts with recalled text, and its title says more.
    pub fn is_about(&mut self, title: &str) {
        self.prompts = vec![cut::line(title, 600)];
    }

    pub fn title(&self) -> String {
        self.prompts.first().map_or("A session without a prompt".into(), |prompt| cut::line(prompt, 100))
    }

    pub fn body(&self, found: &Found) -> String {
        let opening = format!(
            "This session has no journal entry, so `sweep` made this Draft from its transcript. It ran in {}, until {}.",
            found.cwd.display(),
            clock::rfc3339(found.transcript.changed)
        );
        let sections = [
            ("What was asked", bullets(&self.prompts)),
            ("Its last words", self.last_words.clone()),
            ("Files it edited, or tried to", bullets(&self.files)),
            ("Its last tool calls", bullets(&self.calls)),
        ];
        draft_text(opening, sections)
    }
}
