//! The report on the card. It is read on a phone, so what matters most comes first.

use super::check;
use crate::base::clock;
use crate::base::text::{cut, fence, words};
use crate::model::{CheckResult, Ending, Note, Outcome, Provider, Request, Run, Stop, Task, Totals, Write};
use crate::run::journal;
use crate::store::proposals::Proposed;

const SUMMARY_LIMIT: usize = 3000;
const CHECK_OUTPUT_LIMIT: usize = 1000;
const LISTED_FILES: usize = 15;
const LISTED_PROPOSALS: usize = 20;
const LISTED_RUNNERS: usize = 10;
const LISTED_DENIALS: usize = 5;

/// `session_runs` are the runs of the task's sessions, of which those of this claim add to the cost.
pub fn text(run: &Run, session_runs: &[Run], questions: &[Request], proposed: &[Proposed]) -> String {
    let earlier = session_runs.iter().filter(|other| other.claim_id == run.claim_id && other.id != run.id);
    let claim: Vec<&Run> = earlier.chain([run]).collect();
    let mut notes: Vec<&str> = Vec::new();
    for note in claim.iter().flat_map(|run| &run.notes) {
        if !notes.contains(&note.as_str()) {
            notes.push(note);
        }
    }
    let shows_plan =
        run.outcome == Some(Outcome::Waiting) && questions.iter().any(|question| question.is_plan);
    let unless_plan = |part: String| if shows_plan { String::new() } else { part };
    let parts = [
        if run.outcome == Some(Outcome::Waiting) { asking(questions) } else { headline(run) },
        unless_plan(cut::head_and_tail(&run.summary, SUMMARY_LIMIT)),
        unless_plan(check_result(run)),
        runners(&claim),
        files(run),
        proposals(proposed),
        denials(run),
        notes.join("\n"),
        facts(run, &claim),
    ];
    fence::masked(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n"))
}

pub fn write(run: &Run, task: &Task) -> Write {
    let outcome = run.outcome.map_or("over", Outcome::name);
    // A run that waited is reported a second time if it is cancelled.
    let has_waited = run.ending == Some(Ending::Finished) && run.outcome == Some(Outcome::Cancelled);
    let marker = format!("run:{}{}", run.id, if has_waited { "-cancelled" } else { "" });
    Write::Note {
        note: Note { marker, text: run.report.clone().unwrap_or_default() },
        plain: format!(
            "This run is {outcome}. Its report could not be posted. Read it with: agent-worker show {}",
            run.id
        ),
        journal: Some(journal::token(&task.session_id)),
    }
}

fn asking(questions: &[Request]) -> String {
    let one = |question: &Request| {
        let expiry = question.expires_at.map(clock::rfc3339).unwrap_or_default();
        let (title, body, id) = (&question.title, &question.body, question.id);
        if question.is_plan {
            return format!(
                "Question: {title}\n\n{body}\n\nComment `approve` here before {expiry}, or run: agent-worker attention \
                 answer {id} approve\nAny other answer gets a revised plan."
            );
        }
        format!(
            "Question: {title}\n{body}\nAnswer in a comment here before {expiry}, or run: agent-worker attention answer {id} TEXT"
        )
    };
    questions.iter().map(one).collect::<Vec<_>>().join("\n\n")
}

fn headline(run: &Run) -> String {
    let reason = run.reason.as_deref().unwrap_or_default();
    let caveats = Some(run.caveats().join(", "))
        .filter(|text| !text.is_empty())
        .map_or(String::new(), |text| format!(" ({text})"));
    match run.outcome {
        Some(Outcome::Done) if run.changes.as_ref().is_some_and(Vec::is_empty) => {
            format!("Done, with no change needed{caveats}.")
        }
        Some(Outcome::Done) => format!("Done, and ready for review{caveats}."),
        Some(Outcome::Flagged) => format!("Flagged: {reason}{caveats}"),
        Some(Outcome::Cancelled) if reason == Ending::Stopped(Stop::Cancelled).reason() => {
            format!("Cancelled: {reason}\nSet the card to Ready to go on from here.")
        }
        Some(Outcome::Cancelled) => format!("Cancelled: {reason}"),
        _ => format!("Failed: {reason}\nSet the card to Ready to go on from here."),
    }
}

fn check_result(run: &Run) -> String {
    let check = run.check.clone().unwrap_or_default();
    let mut text = String::from(match check.result {
        CheckResult::Passed => "Check: passed",
        CheckResult::Failed => "Check: failed",
        CheckResult::NotChecked => "Check: not checked",
    });
    if check.rounds > 0 {
        text += &format!(" after {} of fixes", words::count(check.rounds as usize, "round"));
    }
    text.extend(check.command.map(|command| format!(" (`{command}`)")));
    text.extend(check.reason.map(|reason| format!("; {reason}")));
    text.push('.');
    if !check.definition_changed.is_empty() {
        text += &format!(
            "\nThe task changed files that define the check: {}",
            check::named(&check.definition_changed)
        );
    }
    let output =
        check.output.map(|output| cut::head_and_tail(&output, CHECK_OUTPUT_LIMIT).replace("```", "'''"));
    text.extend(output.map(|output| format!("\n```\n{output}\n```")));
    text
}

fn files(run: &Run) -> String {
    match &run.changes {
        None => String::new(),
        Some(changes) if changes.is_empty() => "No files changed.".into(),
        Some(changes) => {
            let heading = format!("{} changed:", words::count(changes.len(), "file"));
            list(heading, changes.iter().map(|change| change.to_string()).collect(), LISTED_FILES)
        }
    }
}

/// Who did what. Empty if it was all Claude.
fn runners(claim: &[&Run]) -> String {
    if claim.iter().all(|run| run.provider == Provider::Claude) {
        return String::new();
    }
    let line = |stretch: &[&Run]| {
        let last = stretch.last()?;
        let turns = stretch.iter().map(|run| run.turns as usize).sum();
        let files = stretch.iter().rev().find_map(|run| run.changes.as_ref());
        let files = files.map(|files| format!(", {} changed by then", words::count(files.len(), "file")));
        let work = match stretch.iter().any(|run| run.worked) {
            true => words::count(turns, "turn") + &files.unwrap_or_default(),
            false => "no work".into(),
        };
        let reason = last.ending.as_ref().map(|ending| ending.reason_on(last.provider)).unwrap_or_default();
        Some(format!("{}: {work}. {}", last.provider.title(), cut::line(&reason, 160)).trim_end().to_string())
    };
    let lines = claim.chunk_by(|a, b| a.provider == b.provider).filter_map(line).collect();
    list("Runners:".into(), lines, LISTED_RUNNERS)
}

fn proposals(proposed: &[Proposed]) -> String {
    if proposed.is_empty() {
        return String::new();
    }
    let line = |task: &Proposed| {
        format!("{}: {}", task.title, task.url.as_deref().unwrap_or("not on the board yet"))
    };
    let heading = format!("{} proposed, for you to release:", words::count(proposed.len(), "task"));
    list(heading, proposed.iter().map(line).collect(), LISTED_PROPOSALS)
}

fn denials(run: &Run) -> String {
    if run.denials.is_empty() {
        return String::new();
    }
    let lines = run.denials.iter().map(|denial| match &denial.gate {
        Some(reason) => format!("{}\n  By the approval gate: {reason}", denial.call),
        None => format!("{}\n  {}", denial.call, denial.advice).trim_end().into(),
    });
    list("Denied tools:".into(), lines.collect(), LISTED_DENIALS)
}

fn list(heading: String, items: Vec<String>, limit: usize) -> String {
    let more = (items.len() > limit).then(|| format!("and {} more", items.len() - limit));
    items.into_iter().take(limit).chain(more).fold(heading, |text, item| format!("{text}\n- {item}"))
}

fn facts(run: &Run, claim: &[&Run]) -> String {
    let priced: Vec<f64> = claim.iter().filter_map(|run| run.cost_usd()).collect();
    let unpriced = claim.iter().filter(|run| run.prompted && run.cost_usd().is_none()).count();
    let time = words::duration(claim.iter().map(|run| run.duration(run.started_at)).sum());
    let tokens = claim
        .iter()
        .filter_map(|run| run.spent.as_ref())
        .map(Totals::counted_tokens)
        .fold(0, u64::saturating_add);
    let cost = match (priced.iter().sum::<f64>(), unpriced) {
        (_, 0) if priced.is_empty() => "nothing".to_string(),
        _ if priced.is_empty() && tokens > 0 => format!("unpriced, {tokens} tokens"),
        _ if priced.is_empty() => "not reported".into(),
        (usd, 0) => format!("${usd:.4} at list price"),
        (usd, _) => format!("${usd:.4} at list price, and {}", words::count(unpriced, "unpriced run")),
    };
    let branch = run.branch.iter().map(|branch| format!("Branch: {branch}"));
    let workspace = run.workspace.iter().map(|path| format!("Workspace: {}", path.display()));
    branch.chain(workspace).chain([format!("Cost: {cost}, in {time}")]).collect::<Vec<_>>().join("\n")
}
