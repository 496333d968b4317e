//! Starts an action. A form that is posted twice is carried out once.

use std::sync::Arc;

use anyhow::Result;
use axum::http::StatusCode;
use tokio::runtime::Handle;

use super::Form;
use super::history::{Action, Done};
use crate::ui::web::site::{Failure, Site};

const MOST_KEPT: usize = 100;
const MOST_UNDER_WAY: usize = 8;

/// Whether an action may run beside another one of its page, and whether an equal form repeats it.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeats {
    /// A task takes one verdict at a time.
    Verdict,
    /// The form has a key of its own.
    Keyed,
    /// Equal forms are separate actions.
    Never,
}

/// Starts `work` on a thread of its own, or returns the action that this one repeats.
pub fn start<F: Future<Output = Result<Done>>>(
    site: &Arc<Site>,
    action: Action,
    repeats: Repeats,
    work: impl FnOnce(Arc<Site>, Form) -> F + Send + 'static,
) -> Arc<Action> {
    let mut actions = site.reviewing.history.actions.lock();
    let of_page = || actions.iter().filter(|other| other.page == action.page && !other.is_refused());
    let is_same = |other: &&Arc<Action>| other.form == action.form && other.label == action.label;
    let repeated = match repeats {
        Repeats::Verdict => of_page().next().filter(is_same),
        Repeats::Keyed => of_page().find(is_same),
        Repeats::Never => None,
    };
    if let Some(repeated) = repeated {
        return repeated.clone();
    }
    let rival = of_page().find(|other| repeats == Repeats::Verdict && other.is_under_way());
    let is_full = actions.iter().filter(|other| other.is_under_way()).count() >= MOST_UNDER_WAY;
    let obstacle = rival
        .map(|rival| format!("{} is still under way; wait for its result", rival.label))
        .or(is_full.then(|| format!("{MOST_UNDER_WAY} actions are under way; wait for one to end")));
    let action = Arc::new(action);
    if actions.len() >= MOST_KEPT
        && let Some(oldest) = actions.iter().rposition(|other| !other.is_under_way())
    {
        actions.remove(oldest);
    }
    if let Some(obstacle) = obstacle {
        let _ = action.result.set(Err(Failure(StatusCode::CONFLICT, obstacle)));
        // Behind those under way, which stay the latest of their pages.
        let place = actions.iter().rposition(|other| other.is_under_way()).map_or(0, |last| last + 1);
        actions.insert(place, action.clone());
        return action;
    }
    actions.push_front(action.clone());
    let (site, own) = (site.clone(), action.clone());
    tokio::task::spawn_blocking(move || {
        let history = &site.reviewing.history;
        let _working = history.working.read();
        let work = history.stopping.run_until_cancelled(work(site.clone(), own.form.clone()));
        let result = Handle::current()
            .block_on(work)
            .unwrap_or_else(|| Err(anyhow::anyhow!("the worker is stopping")));
        match &result {
            Ok(done) => tracing::info!("from the dashboard: {}", done.message),
            Err(error) => tracing::warn!("from the dashboard: {} did not work: {error:#}", own.label),
        }
        site.reviewing.list.clear();
        let _ = own.result.set(result.map_err(Failure::refusal));
    });
    action
}
