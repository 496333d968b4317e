//! The digest: a period's results and what waits now. Users' scripts rely on these JSON keys.

use anyhow::Result;
use serde::Serialize;

use super::needs::{self, Need, NeedKind};
use super::review::ToReview;
use super::{OpenRequest, Overview, Reason};
use crate::base::clock::Time;
use crate::model::{Kind, Outcome, Person, Run};
use crate::store::Db;
use crate::store::holder::State;
use crate::store::proposals::{self, Proposed};
use crate::store::tally::{self, ResultGroup, Tally};
use crate::store::unmerged::Unmerged;
use crate::work::job::results::ALERT_SCOPE;

const MOST_RESULTS: usize = 100;

#[derive(Serialize)]
pub struct Digest {
    pub at: Time,
    pub worker: State,
    pub attention: Vec<OpenRequest>,
    pub attention_total: usize,
    /// Every card that waits for a verdict, whatever its age.
    pub to_review: ToReview,
    /// Of the period, as is `failed`. A task whose card no longer waits is in neither.
    pub review: Results,
    pub failed: Results,
    /// In the period, oldest first.
    pub proposed: Vec<Proposed>,
    pub not_merged: Vec<Unmerged>,
    /// What else needs a person, and is in no other list here.
    pub other_needs: Vec<String>,
    /// Those, and the ones under `not_merged` and `to_review.problems`.
    #[serde(skip)]
    pub other_needs_total: usize,
    pub running: usize,
    pub queued: usize,
    /// Why orgs with queued tasks cannot start one, other than having no free slot.
    pub held: Vec<Reason>,
    pub unsent: usize,
    pub period: Tally,
}

#[derive(Serialize)]
pub struct Results {
    /// Flagged ones first, then the newest.
    pub runs: Vec<Ended>,
    pub total: usize,
}

#[derive(Serialize)]
pub struct Ended {
    pub id: String,
    pub kind: &'static str,
    pub org: String,
    pub task_id: Option<String>,
    pub title: String,
    pub url: Option<String>,
    pub outcome: Option<Outcome>,
    pub reason: Option<String>,
    /// Such as `not checked` or `2 tool calls denied`.
    pub caveats: Vec<String>,
}

impl Ended {
    fn is_subject_of(&self, alert: &OpenRequest) -> bool {
        let job = || format!("{ALERT_SCOPE}{}/{}", self.org, self.title);
        alert.run_id.as_ref() == Some(&self.id) || (self.kind == Kind::Job.name() && alert.scope == job())
    }
}

/// `overview` is as `reader` may see it.
pub fn of(db: &Db, overview: Overview, since: Time, reader: &Person) -> Result<Digest> {
    let visible = reader.orgs.as_deref();
    let mut others = needs::of(&overview).others;
    let Overview { at, worker, mut attention, attention_total, running, orgs, not_merged, to_review, .. } =
        overview;
    let waiting: Vec<_> = to_review.cards.iter().filter_map(|card| card.run_id.as_deref()).collect();
    let (review, failed) = (
        results(db, ResultGroup::Review, since, visible, &waiting)?,
        results(db, ResultGroup::Failed, since, visible, &waiting)?,
    );
    // A failed run also has an alert; list it only once.
    let is_listed = |request: &mut OpenRequest| {
        request.kind == "alert" && failed.runs.iter().any(|run| run.is_subject_of(request))
    };
    let attention_total = attention_total - attention.extract_if(.., is_listed).count();
    others.retain(|need| review.runs.iter().all(|run| need.run_id.as_ref() != Some(&run.id)));
    let other_needs_total = others.len();
    let is_unlisted =
        |need: &Need| need.kind != NeedKind::NotMerged && !to_review.problems.contains(&need.text);
    let other_needs = others.into_iter().filter(is_unlisted).map(|need| need.text).collect();
    let mut held = Vec::new();
    for reason in orgs.iter().filter(|org| org.queue.total > 0).filter_map(|org| org.held.as_ref()) {
        if !reason.is_no_slot && !held.contains(reason) {
            held.push(reason.clone());
        }
    }
    Ok(Digest {
        at,
        worker: worker.state,
        attention,
        attention_total,
        to_review,
        review,
        failed,
        proposed: proposals::since(db, since)?.into_iter().filter(|task| reader.sees(&task.org)).collect(),
        not_merged,
        other_needs,
        other_needs_total,
        running: if worker.state == State::Down { 0 } else { running.len() },
        queued: orgs.iter().map(|org| org.queue.total).sum(),
        held,
        unsent: orgs.iter().map(|org| org.unsent.pending).sum(),
        period: Tally::of_ended(db, since, visible)?,
    })
}

fn results(
    db: &Db,
    group: ResultGroup,
    since: Time,
    orgs: Option<&[String]>,
    waiting: &[&str],
) -> Result<Results> {
    let (runs, total) = tally::latest_results(db, group, since, orgs, waiting, MOST_RESULTS)?;
    let ended = |run: Run| {
        let (caveats, task_id) = (run.caveats(), run.task_id().map(String::from));
        let Run { id, kind, org, title, url, outcome, reason, .. } = run;
        Ended { id, kind: kind.name(), org, task_id, title, url, outcome, reason, caveats }
    };
    Ok(Results { runs: runs.into_iter().map(ended).collect(), total })
}
#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::config::Config;
    use crate::model::Totals;
    use crate::store::Store;
    use crate::store::runs;

    #[test]
    fn a_run_counts_where_it_ended_and_a_mended_failure_is_not_listed() {
        let config = "constellation_root: /\nstate_dir: /nonexistent\norgs: [{name: a}]";
        let (config, store) = (Config::parse("/c".as_ref(), config).unwrap(), Store::in_memory().unwrap());
        let since: Time = "2027-01-04T07:00:00Z".parse().unwrap();
        for (task, started, outcome, cost) in [
            ("before", -3, Outcome::Done, Some(8.0)),
            ("across", -1, Outcome::Flagged, Some(4.0)),
            ("mended", 1, Outcome::Failed, Some(2.0)),
            ("mended", 4, Outcome::Done, Some(1.0)),
            ("broken", 7, Outcome::Failed, None),
        ] {
            let started = since + TimeDelta::hours(started);
            let spent = cost.map(|cost_usd| Totals { cost_usd, ..Totals::default() });
            let mut run = Run { spent, prompted: true, ..Run::new(Kind::Task, "a", task, task, started) };
            run.decide(outcome, "", started + TimeDelta::hours(2));
            store.write(|db| runs::save(db, &run)).unwrap();
        }

        let overview = crate::ops::report::gather(&config, &store, since + TimeDelta::hours(12)).unwrap();
        let Digest { review, failed, period, .. } =
            store.read(|db| of(db, overview, since, &Person::default())).unwrap();

        let titles = |results: Results| results.runs.into_iter().map(|run| run.title).collect::<Vec<_>>();
        assert_eq!([titles(review), titles(failed)], [vec!["across", "mended"], vec!["broken"]]);
        assert_eq!((period.cost_usd, period.runs, period.unpriced), (7.0, 4, 1));
    }
}
