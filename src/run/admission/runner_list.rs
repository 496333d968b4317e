//! The runners that a piece of work may use, in the order in which it tries them.

use crate::base::sort;
use crate::config::Org;
use crate::config::session_settings::SessionSettings;
use crate::model::{Provider, SessionState};

/// A runner that some work may use, and the `model` setting that it would get.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choice {
    pub runner: Provider,
    /// `None` if the work is not known yet. `Some(None)` is the runner's default.
    pub model: Option<Option<String>>,
}

impl Choice {
    pub fn any_model(runner: Provider) -> Choice {
        Choice { runner, model: None }
    }

    /// For whichever task of the org comes next.
    pub fn of_org(org: &Org) -> Vec<Choice> {
        org.runners().into_iter().map(Choice::any_model).collect()
    }

    /// In the order of the list.
    pub fn of(settings: &SessionSettings) -> Vec<Choice> {
        let choice = |&runner: &Provider| Choice { runner, model: Some(settings.model_on(runner)) };
        settings.runners.iter().map(choice).collect()
    }

    /// A task stays with its session, and tries a runner that was down in this claim last.
    pub fn of_task(settings: &SessionSettings, session: &SessionState, down: &[Provider]) -> Vec<Choice> {
        let (mut choices, own) = (Choice::of(settings), session.worked.then_some(session.provider));
        sort::by_key(&mut choices, |choice| (down.contains(&choice.runner), Some(choice.runner) != own));
        choices
    }

    /// A job's session that has begun waits for its own runner, as long as that is listed.
    pub fn of_job(settings: &SessionSettings, session: &SessionState) -> Vec<Choice> {
        let mut choices = Choice::of(settings);
        if session.established && settings.runners.contains(&session.provider) {
            choices.retain(|choice| choice.runner == session.provider);
        }
        choices
    }
}
