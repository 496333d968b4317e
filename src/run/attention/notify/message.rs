//! One notification, and the shapes that chat services show.

use serde::Serialize;
use serde_json::{Value, json};

use crate::base::text::{cut, fence, secrets};
use crate::model::{Request, RequestKind, Run};

/// Discord takes 2,000 characters, and ntfy 4,096 bytes.
const TEXT_LIMIT: usize = 1800;

/// What a `notify.command` reads. Users' scripts rely on these keys.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Message {
    /// `alert`, `question`, `approval` or `digest`.
    pub kind: &'static str,
    /// `open`, or `cleared` once the condition is gone.
    pub state: &'static str,
    /// The request's number, which is the same in both of its messages.
    pub id: Option<i64>,
    pub org: Option<String>,
    pub title: String,
    pub body: String,
    pub url: Option<String>,
}

impl Message {
    pub fn of_request(request: &Request, asker: Option<&Run>) -> Message {
        let Request { id, title, .. } = request;
        let is_open = request.closed_at.is_none();
        let (title, reply) = match request.kind {
            _ if !is_open && request.kind == RequestKind::Alert => (format!("Cleared: {title}"), None),
            _ if !is_open => (format!("Cleared ({}): {title}", request.state()), None),
            RequestKind::Alert => (title.clone(), None),
            RequestKind::Question => (format!("Question: {title}"), Some("TEXT")),
            RequestKind::Approval => (format!("Approval needed: {title}"), Some("approve|deny")),
        };
        let lines = [
            Some(request.body.clone()).filter(|body| is_open && !body.is_empty()),
            asker.filter(|_| reply.is_some()).map(|run| format!("From {}", run.label())),
            reply.map(|reply| format!("agent-worker attention answer {id} {reply}")),
        ];
        Message {
            kind: request.kind.name(),
            state: if is_open { "open" } else { "cleared" },
            id: Some(*id),
            org: request.org.clone(),
            title,
            body: lines.into_iter().flatten().collect::<Vec<_>>().join("\n"),
            url: asker.and_then(|run| run.url.clone()),
        }
    }

    pub(super) fn cleaned(&self) -> Message {
        let clean = |text: &str| fence::printable(&secrets::mask(text));
        Message { title: clean(&self.title), body: clean(&self.body), ..self.clone() }
    }

    /// The text for a chat service: short, and with mentions disabled.
    pub(super) fn text(&self) -> String {
        let whole = [&self.title, &self.body].into_iter().chain(&self.url).filter(|part| !part.is_empty());
        let text = whole
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join("\n")
            .replace('@', "@\u{200b}")
            .replace("<!", "<\u{200b}!");
        cut::head_and_tail(&text, TEXT_LIMIT)
    }

    /// Slack reads `text` and Discord `content`; each ignores the other's keys.
    pub(super) fn chat_json(&self) -> Value {
        let text = self.text();
        json!({
            "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            "content": text,
            "allowed_mentions": {"parse": []},
            "kind": self.kind,
            "state": self.state,
            "id": self.id,
            "org": self.org,
        })
    }
}
