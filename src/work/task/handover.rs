//! What a new session is told of the one that it replaces. The card's text and comments are in its prompt.

use anyhow::Result;

use crate::base::text::{cut, fence};
use crate::model::{Change, Ending, Fault, Request, Run, Task};
use crate::run::attention::questions;
use crate::store::{Db, requests, runs};

const LISTED_FILES: usize = 200;
const WORDS_LIMIT: usize = 4000;

/// `last` is the earlier session's run that has just ended.
pub fn text(db: &Db, task: &Task, session_id: &str, last: Option<&Run>) -> Result<String> {
    let stored = runs_so_far(db, task, session_id)?;
    let newest_first = || last.into_iter().chain(stored.iter().rev());
    let mut parts = Vec::new();
    if let Some(Ending::Fault(Fault::Rejected, cause)) = last.and_then(|run| run.ending.as_ref()) {
        let calls = newest_first()
            .flat_map(|run| run.actions.iter().rev())
            .take(3)
            .cloned()
            .collect::<Vec<_>>()
            .join("\n");
        parts.push(format!(
            "The API refused the earlier conversation. Avoid what caused that.\n{}",
            fence::untrusted("error", &format!("{cause}\nIts last tool calls, newest first:\n{calls}"))
        ));
    }
    if let Some(changes) =
        newest_first().find_map(|run| run.changes.as_ref()).filter(|changes| !changes.is_empty())
    {
        let lines: Vec<_> = changes.iter().take(LISTED_FILES).map(Change::to_string).collect();
        parts.push(format!("The changes so far:\n{}", fence::untrusted("changes", &lines.join("\n"))));
    }
    if let Some(run) = newest_first().find(|run| !run.summary.is_empty()) {
        parts.push(format!(
            "Its last words:\n{}",
            fence::untrusted("session", &cut::head_and_tail(&run.summary, WORDS_LIMIT))
        ));
    }
    let asked = requests::latest_in(db, &questions::scope(&task.key()))?;
    let is_its_own = |question: &&Request| stored.iter().any(|run| question.run_id.as_ref() == Some(&run.id));
    let plan = asked.iter().filter(is_its_own).find(|question| question.is_plan);
    parts.extend(plan.map(|plan| format!("Its latest plan:\n{}", fence::untrusted("session", &plan.body))));
    for question in asked.iter().rev() {
        parts.extend(question.answer().map(|answer| {
            let (title, who) = (&question.title, question.answerer());
            fence::inert(&format!("It asked \"{title}\", and {who} answered: {answer}"))
        }));
    }
    parts.push("Go on from there.".into());
    Ok(parts.join("\n\n"))
}

/// The runs of this session, after those of the task's sessions on other runners.
pub fn runs_so_far(db: &Db, task: &Task, session_id: &str) -> Result<Vec<Run>> {
    let mut all = Vec::new();
    for id in task.earlier_sessions.iter().map(String::as_str).chain([session_id]) {
        all.extend(runs::of_session(db, id)?);
    }
    Ok(all)
}
