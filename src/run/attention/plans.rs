//! A plan's way to approval, and what its session is told at each step.

use anyhow::Result;

use crate::base::text::{fence, words};
use crate::model::PlanState;
use crate::store::{Db, inbox, sessions};

const APPROVE: &str = "approve";
const PLAN: &str = "Do not carry out the task yet: a person wants to approve a plan first. In this run you can only \
    read and search, and every call that could change something is denied. Study the task and the code, call \
    `journal`, and end with the plan as your final message: what you would change and where, how you would test it, \
    and what is uncertain. That message goes on the card as it is, so give the whole plan, even after a revision.";
const CARRY_OUT: &str = "A person approved your plan, and you can change files now. Carry it out, then call `journal` \
    with the whole entry brought up to date, and report on the work.";

pub fn is_approval(answer: &str) -> bool {
    let mut lines = answer.lines().filter(|line| !line.trim().is_empty()).peekable();
    lines.peek().is_some() && lines.all(|line| words::same(line, APPROVE))
}

/// Whether `enter` wrote this message.
pub fn is_instruction(message: &str) -> bool {
    [PLAN, CARRY_OUT].contains(&message)
}

pub fn answer(db: &Db, session_id: &str, text: &str, by: Option<&str>) -> Result<()> {
    if is_approval(text) {
        if let Some(name) = by {
            inbox::push(db, session_id, &format!("{} read your plan and approved it.", fence::inert(name)))?;
        }
        return enter(db, session_id, PlanState::Approved);
    }
    let who = fence::inert(by.unwrap_or("A person"));
    let message = format!("{who} answered your plan, and has not approved it:\n\n{}", fence::inert(text));
    inbox::push(db, session_id, &message)?;
    enter(db, session_id, PlanState::Planning)
}

/// What a session is told when its plan enters this state.
pub fn instruction(state: PlanState) -> Option<&'static str> {
    match state {
        PlanState::Planning => Some(PLAN),
        PlanState::Proposed => None,
        PlanState::Approved => Some(CARRY_OUT),
    }
}

pub fn enter(db: &Db, session_id: &str, state: PlanState) -> Result<()> {
    // What the session said of its planning does not describe its work.
    sessions::update(db, session_id, |session| (session.plan, session.result) = (Some(state), None))?;
    let Some(message) = instruction(state) else { return Ok(()) };
    // A run that ended before its prompt has left the message there.
    if inbox::unread(db, session_id)?.iter().any(|unread| unread.text == message) {
        return Ok(());
    }
    inbox::push(db, session_id, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bare_word_approves() {
        assert!(["approve", " APPROVE\u{a0}\r\n", "Approve\n\napprove"].into_iter().all(is_approval));
        assert!(
            !["", "yes", "do not approve", "approve, but skip step 2", "No.\napprove"]
                .into_iter()
                .any(is_approval)
        );
    }
}
