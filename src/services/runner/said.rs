//! One step of a conversation as a person reads it, whichever runner it came from.

use serde::Serialize;
use serde_json::Value;

use crate::base::text::{cut, fence};

/// The type of a stored line that holds the next words of an answer.
pub(super) const WORDS: &str = "agent_worker_words";
const WORDS_LIMIT: usize = 8000;
const TOOL_LIMIT: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// What the worker told the session: the prompt, a failed check, an answer.
    Prompt,
    /// The model's text.
    Words,
    Call,
    Result,
    /// About the session rather than in it: a retry, a limit, a turn that failed.
    Note,
    /// What a command printed. A stream holds none.
    Output,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Said {
    pub kind: Kind,
    /// Masked, and without control characters. For a call, the tool and its target on one line.
    pub text: String,
    /// A call's whole input.
    pub input: Option<String>,
    /// The same for a call and its result.
    pub call_id: Option<String>,
    pub is_error: bool,
    /// Whether it comes from a subagent.
    pub nested: bool,
    #[serde(skip)]
    pub(super) is_retry: bool,
    /// The model's text as it was stored, uncut.
    #[serde(skip)]
    pub(super) whole: String,
}

fn shown(text: &str, limit: usize) -> String {
    cut::head_and_tail(&fence::masked(text.trim_end()), limit)
}

impl Said {
    pub(super) fn new(kind: Kind, text: &str) -> Said {
        let whole = if kind == Kind::Words { text.into() } else { String::new() };
        let text = shown(text, if kind == Kind::Result { TOOL_LIMIT } else { WORDS_LIMIT });
        Said {
            kind,
            text,
            input: None,
            call_id: None,
            is_error: false,
            nested: false,
            is_retry: false,
            whole,
        }
    }

    pub fn note(text: &str) -> Said {
        Said::new(Kind::Note, text)
    }

    /// Uncut, since it was bounded when it was stored.
    pub fn output(text: &str) -> Said {
        Said { text: shown(text, usize::MAX), ..Said::new(Kind::Output, "") }
    }

    pub(super) fn fault(text: &str) -> Said {
        Said { is_error: true, ..Said::new(Kind::Note, text) }
    }

    /// `summary` is the tool and its target on one line.
    pub(super) fn call(id: &str, summary: &str, input: &Value) -> Said {
        let field = |(name, value): (&String, &Value)| {
            format!("{name}: {}", value.as_str().map_or_else(|| value.to_string(), String::from))
        };
        let fields: Vec<_> = input.as_object().into_iter().flatten().map(field).collect();
        let input = Some(shown(&fields.join("\n"), TOOL_LIMIT));
        Said { input, call_id: Some(cut::line(id, 80)), ..Said::new(Kind::Call, summary) }
    }

    pub(super) fn result(call_id: &str, text: &str, is_error: bool) -> Said {
        Said { call_id: Some(cut::line(call_id, 80)), is_error, ..Said::new(Kind::Result, text) }
    }

    /// A request to the model failed, and the runner tries it again.
    pub(super) fn retry(text: &str) -> Said {
        Said { is_retry: true, ..Said::note(text) }
    }
}
