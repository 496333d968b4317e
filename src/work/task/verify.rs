//! Holds what a finished session says against what it did.

use anyhow::Result;

use crate::base::text::cut;
use crate::model::{Ending, JournalState, Run, Task, WorkResult};
use crate::run::journal;
use crate::store::{Db, runs, sessions};

const ACCOUNT_LIMIT: usize = 20_000;

/// Without a final answer, the summary is the journal entry, else the last words of this run or an earlier one.
pub fn choose_account(db: &Db, run: &mut Run) -> Result<()> {
    let Some(session) = run.session_id.as_ref().filter(|_| run.worked && !run.has_final_answer) else {
        return Ok(());
    };
    let of_claim = runs::of_session(db, session)?.into_iter().filter(|other| other.claim_id == run.claim_id);
    let mut last_words = of_claim.map(|other| other.summary).chain([run.summary.clone()]);
    let account = journal::text(db, session)?.or(last_words.rfind(|words| !words.is_empty()));
    run.summary = cut::head_and_tail(&account.unwrap_or_default(), ACCOUNT_LIMIT);
    Ok(())
}

/// The reasons to flag the run, the most telling first.
pub fn flags(db: &Db, run: &Run, task: &Task) -> Result<Vec<String>> {
    if run.ending != Some(Ending::Finished) {
        return Ok(run.flags.clone());
    }
    let admitted = run.result.and_then(WorkResult::flag);
    let is_the_checks = |path| run.check.as_ref().is_some_and(|check| check.left_behind.contains(path));
    let changed_nothing =
        run.changes.as_ref().is_some_and(|all| all.iter().all(|change| is_the_checks(&change.path)));
    let empty = match run.result {
        _ if !changed_nothing || run.is_plan => None,
        _ if !run.denials.is_empty() => Some("Tools were denied, and nothing changed."),
        None | Some(WorkResult::Done) => {
            Some("Nothing changed, and the session did not say that no change was needed.")
        }
        Some(_) => None,
    };
    let has_account =
        !run.summary.is_empty() || sessions::get(db, &task.session_id)?.journal == JournalState::Found;
    let silent = (!has_account).then_some("The session gave no account of its work.");
    let own = empty.into_iter().chain(silent).map(String::from);
    Ok(admitted
        .into_iter()
        .chain(run.flags.clone())
        .chain(journal::shortfall(db, &task.session_id)?)
        .chain(own)
        .collect())
}
