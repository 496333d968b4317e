//! A task's settings once its card has had its say.

use crate::config::Org;
use crate::config::card_settings::CardSettings;
use crate::config::session_settings::SessionSettings;
use crate::model::{Ending, Fault, Run, Task};

impl Task {
    /// What its session runs with, and the card's part in that.
    pub fn session_settings(&self, org: &Org) -> (SessionSettings, CardSettings) {
        let mut settings = org.session_in(self.repos().iter().map(String::as_str));
        let must_plan = self.repos().iter().any(|repo| org.tasks_in(repo).plan);
        let mut card = CardSettings::choose(&self.card_settings, &settings, must_plan);
        match self.workspace.as_ref().and_then(|workspace| workspace.trees.first()) {
            Some(tree) if tree.branch.is_none() => {
                card.refuse_base("`isolation: none` works in the checkout")
            }
            Some(tree) if tree.wanted_base != card.base => {
                card.refuse_base("the work has begun on another base; `send-back --fresh` starts over")
            }
            _ => {}
        }
        card.apply(&mut settings);
        (settings, card)
    }

    /// Gives the card's `base` to its first repository, unless that has been checked out already.
    pub fn adopt_card_base(&mut self, org: &Org) {
        let base = CardSettings::choose(&self.card_settings, &self.settings(org).session, false).base;
        self.workspace.iter_mut().for_each(|workspace| workspace.start_from(base.clone()));
    }
}

/// A model that only this card names is its own fault, and must not pause the other tasks.
pub fn blame_card(ending: Ending, card: &CardSettings, run: &Run) -> Ending {
    match (ending, &card.model) {
        (Ending::Fault(Fault::UnknownModel, _), Some(model)) if run.asked_model == card.model => {
            Ending::Failed(format!(
                "There is no model `{model}` for this login. Correct `model` on the card."
            ))
        }
        (ending, _) => ending,
    }
}
