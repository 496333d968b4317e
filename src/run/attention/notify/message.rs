//! One notification, and the shapes that chat services show.

use serde::Serialize;
use serde_json::{Value, json};

use crate::base::text::{cut, fence, secrets};
use crate::model::{Request, RequestKind, Run};
use crate::run::approval::wording;

/// Discord takes 2,000 characters, and ntfy 4,096 bytes.
const TEXT_LIMIT: usize = 1800;
const DISCORD_LIMIT: usize = 2000;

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
            Some(wording::body(request)).filter(|body| is_open && !body.is_empty()),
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
            "content": for_discord(&text),
            "allowed_mentions": {"parse": []},
            "kind": self.kind,
            "state": self.state,
            "id": self.id,
            "org": self.org,
        })
    }
}

/// Discord renders Markdown. Escaping can double the length, so the text may have to be cut again.
fn for_discord(text: &str) -> String {
    let whole = Some(without_markdown(text)).filter(|escaped| escaped.chars().count() <= DISCORD_LIMIT);
    whole.unwrap_or_else(|| without_markdown(&cut::head_and_tail(text, TEXT_LIMIT / 2)))
}

fn without_markdown(text: &str) -> String {
    const MARKS: &str = "\\*_~`|[]<>#";
    let mut escaped = String::new();
    for word in text.split_inclusive(char::is_whitespace) {
        // A backslash would become a part of the link.
        let is_link = ["https://", "http://"].iter().any(|scheme| word.starts_with(scheme))
            && !word.contains(['[', ']', '<', '`']);
        for (at, letter) in word.char_indices() {
            let starts_list = at == 0 && word.trim_end() == "-";
            escaped.extend((starts_list || !is_link && MARKS.contains(letter)).then_some('\\'));
            escaped.push(letter);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discord_shows_the_text_as_it_is() {
        let content = |title: &str| {
            let sent = Message { title: title.into(), ..Message::default() }.chat_json();
            sent["content"].as_str().unwrap().to_string()
        };
        assert_eq!(
            content("# __init__.py [a](https://example.com) `b`\n- https://example.com/a_b"),
            "\\# \\_\\_init\\_\\_.py \\[a\\](https://example.com) \\`b\\`\n\\- https://example.com/a_b"
        );
        assert!(content(&"*".repeat(5000)).chars().count() <= DISCORD_LIMIT);
    }
}
