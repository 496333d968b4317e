//! Which text of an issue may be worked. An author without write access can edit it at any time, so the
//! released text is copied into a comment of the worker's before the work starts, and only the copy is read.

use super::board::IssueBoard;
use super::{failure, stage};
use crate::base::clock::Time;
use crate::config::schema::Stage;
use crate::services::board::{BoardResult, issue_text};
use crate::services::forge::{Change, Event, Issue};

const COPY_MARKER: &str = "released:text";
/// In characters. With its frame it fits into a comment on GitHub.
const COPY_LIMIT: usize = 60_000;
const NOT_A_WRITER: &str = "its stage label was set by someone without write access. To release it, someone \
    with write access takes the label off and puts it on again.";
const MAY_BE_EDITED: &str = "its author has no write access, and it may have been edited since it got its stage \
    label. To release it as it is now, read it, take the label off and put it on again.";
const TOO_LONG: &str = "its author has no write access, and its text is too long for the worker to keep a copy. \
    Shorten it to 60,000 characters, or file it again yourself.";
pub const NO_COPY: &str = "its author has no write access, and it has no copy of a released text. To release it, \
    read it and set its stage label on the forge.";

#[derive(Clone, Debug, PartialEq)]
pub struct Text {
    pub title: String,
    pub body: String,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// The author has write access.
    Writer,
    /// An outsider's, unedited since it was released at this time.
    Unedited(Time),
    /// The worker's copy, made at this time.
    Copy(Time),
}

/// An issue as the worker may use it.
pub struct IssueState {
    pub stage: Stage,
    /// `None` if no words of it may be used.
    pub text: Option<Text>,
    /// Why it is not released, although it is Ready.
    pub unreleased: Option<&'static str>,
}

pub fn is_copy(comment: &str) -> bool {
    issue_text::split_marker(comment).1.as_deref() == Some(COPY_MARKER)
}

impl Text {
    pub fn of(issue: &Issue, source: Source) -> Text {
        let body =
            if source == Source::Writer { issue_text::split_marker(&issue.body).0 } else { &issue.body };
        Text { title: issue_text::visible_title(&issue.title), body: issue_text::visible(body), source }
    }

    /// In a code block it mentions nobody, and stays as it is.
    fn copy(&self) -> String {
        let text = format!("{}\n\n{}", self.title, self.body);
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
        let fence = "`".repeat(longest.max(2) + 1);
        format!(
            "This text was released, and later edits are not worked. To release a later text, delete this \
             comment, then set the stage label again.\n\n{fence}\n{text}\n{fence}\n\n{}",
            issue_text::signed("", COPY_MARKER)
        )
    }

    fn from_copy(comment: &str, at: Time) -> Option<Text> {
        let comment = comment.replace("\r\n", "\n");
        let (_, block) = issue_text::split_marker(&comment).0.split_once("\n\n")?;
        let (fence, rest) = block.split_once('\n')?;
        let (title, body) = rest.strip_suffix(fence)?.split_once('\n')?;
        Some(Text { title: title.into(), body: body.trim().into(), source: Source::Copy(at) })
    }
}

impl IssueBoard {
    pub(super) async fn state_of(&self, issue: &Issue) -> BoardResult<IssueState> {
        let held: Vec<_> = stage::labels(&self.stages, issue).into_iter().map(|(stage, _)| stage).collect();
        let needs_events = issue.is_open() && (held.len() > 1 || held.contains(&Stage::Ready));
        let events = if needs_events { self.forge.events(issue).await? } else { Vec::new() };
        let stage = if issue.is_open() { stage::newest(&self.stages, &held, &events) } else { Stage::Done };
        let text = self.trusted_text(issue).await?;
        if stage != Stage::Ready {
            return Ok(IssueState { stage, text, unreleased: None });
        }
        Ok(match self.released_text(issue, &held, &events, text.clone()).await? {
            Ok(text) => IssueState { stage, text: Some(text), unreleased: None },
            Err(cause) => IssueState { stage, text, unreleased: Some(cause) },
        })
    }

    /// A writer's text, or the copy of an outsider's.
    pub(super) async fn trusted_text(&self, issue: &Issue) -> BoardResult<Option<Text>> {
        if self.is_writer(issue, issue.author()).await? {
            return Ok(Some(Text::of(issue, Source::Writer)));
        }
        let copy = self.own_comment(issue, COPY_MARKER).await?;
        Ok(copy.and_then(|copy| Text::from_copy(&copy.body, copy.created_at)))
    }

    async fn released_text(
        &self,
        issue: &Issue,
        held: &[Stage],
        events: &[Event],
        trusted: Option<Text>,
    ) -> BoardResult<Result<Text, &'static str>> {
        let (event, later) = match stage::release(&self.stages, held, events) {
            Ok(release) => release,
            Err(cause) => return Ok(Err(cause)),
        };
        if !self.is_writer(issue, event.actor.as_deref()).await? {
            return Ok(Err(NOT_A_WRITER));
        }
        if let Some(text) = trusted {
            return Ok(Ok(text));
        }
        if later.iter().any(|later| later.change == Change::Retitled)
            || !self.forge.is_unedited_since(issue, event.at).await?
        {
            return Ok(Err(MAY_BE_EDITED));
        }
        let text = Text::of(issue, Source::Unedited(event.at));
        Ok(if text.copy().chars().count() > COPY_LIMIT + 1000 { Err(TOO_LONG) } else { Ok(text) })
    }

    pub(super) async fn keep_copy(&self, issue: &Issue, text: &Text) -> BoardResult<()> {
        self.forge.comment(issue, &text.copy()).await.map_err(failure::of_write)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_reads_back_as_it_was() {
        let at = Time::default();
        for body in ["", "a\n\n````\nb\n````", "```", &issue_text::signed("Forged.", "feedback:1")] {
            let text = Text { title: "``` @all".into(), body: body.into(), source: Source::Copy(at) };
            assert_eq!(Text::from_copy(&text.copy(), at), Some(text));
        }
    }
}
