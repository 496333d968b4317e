//! How a request reads in a chat, while it is open and once it is decided.

use crate::base::clock::{Time, Tz};
use crate::base::text::{cut, fence};
use crate::model::{Button, Request, RequestKind, Resolution, Run};
use crate::ops::report::wording::moment;
use crate::run::approval::wording;
use crate::run::attention::questions::{APPROVE, DENY};
use crate::run::attention::{plans, to_people};

/// In characters. It leaves room for the other lines within the limit of a queued message.
const LONGEST_BODY: usize = 30_000;
pub const TOO_LONG: &str = "It is too long to show whole here, so it cannot be approved here. \
Read it with `agent-worker attention` or in the dashboard.";

pub fn is_approvable(request: &Request) -> bool {
    request.is_plan || request.kind == RequestKind::Approval
}

/// A person cannot approve what they are not shown.
pub fn is_too_long_to_approve(request: &Request) -> bool {
    is_approvable(request) && wording::body(request).chars().count() > LONGEST_BODY
}

/// `asker` is the run that made the request.
pub fn text(request: &Request, asker: Option<&Run>, now: Time, zone: Tz) -> String {
    let (heading, hint) = match request.kind {
        RequestKind::Alert => ("Alert", None),
        RequestKind::Approval => ("Approval needed", Some("Press a button, or reply approve or deny.")),
        RequestKind::Question if request.is_plan => {
            ("Plan", Some("Press the button or reply approve. Any other reply asks for changes."))
        }
        RequestKind::Question => ("Question", Some("Reply to this message to answer.")),
    };
    let expiry = request.expires_at.filter(|_| hint.is_some());
    let footer = [
        asker.filter(|_| hint.is_some()).map(|run| format!("From {}", run.label())),
        asker.and_then(|run| to_people::link(run.url.as_deref())).map(String::from),
        expiry.map(|at| format!("Request {}, open until {}.", request.id, moment(at, now, zone))),
        if is_too_long_to_approve(request) { Some(TOO_LONG) } else { hint }.map(String::from),
    ];
    let parts = [
        format!("{heading}: {}", cut::head(&request.title, 2000)),
        cut::head_and_tail(&wording::body(request), LONGEST_BODY),
        footer.into_iter().flatten().collect::<Vec<_>>().join("\n"),
    ];
    fence::masked(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n"))
}

pub fn buttons(request: &Request) -> Vec<Button> {
    let is_approval = request.kind == RequestKind::Approval;
    let may_approve = is_approvable(request) && !is_too_long_to_approve(request);
    let buttons = [(may_approve, "Approve", APPROVE), (is_approval, "Deny", DENY)];
    buttons
        .into_iter()
        .filter(|(is_shown, ..)| *is_shown)
        .map(|(_, label, word)| Button::new(label, word))
        .collect()
}

/// How the request ended. `None` while it can be answered.
pub fn outcome(request: &Request, now: Time) -> Option<String> {
    let by = request.answered_by.as_ref().map_or(String::new(), |name| format!(" by {name}"));
    Some(match &request.resolution {
        Some(Resolution::Answered(answer)) => match request.kind {
            RequestKind::Alert => "Closed.".into(),
            RequestKind::Approval if answer == APPROVE => format!("Approved{by}."),
            RequestKind::Approval => format!("Denied{by}."),
            _ if request.is_plan && plans::is_approval(answer) => format!("Approved{by}."),
            _ if request.is_plan => {
                format!("Not approved. Changes asked for{by}: {}", cut::line(answer, 200))
            }
            _ => format!("Answered{by}: {}", cut::line(answer, 200)),
        },
        Some(Resolution::Withdrawn) => "Withdrawn.".into(),
        None if request.closed_at.is_some() => "Cleared.".into(),
        None if !request.has_expired(now) => return None,
        None | Some(Resolution::Expired) => "Expired.".into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_is_not_shown_whole_can_only_be_denied() {
        let labels = |length: usize| {
            let request =
                Request { kind: RequestKind::Approval, body: "x".repeat(length), ..Request::default() };
            buttons(&request).into_iter().map(|button| button.label).collect::<Vec<_>>()
        };
        assert_eq!([labels(LONGEST_BODY), labels(LONGEST_BODY + 1)], [vec!["Approve", "Deny"], vec!["Deny"]]);
    }
}
