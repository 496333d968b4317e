//! Which of its runners a piece of work starts on.

use anyhow::Result;

pub use super::conditions::choose;
use super::conditions::{Conditions, WaitReason};
pub use super::runner_list::Choice;
use crate::model::Provider;
use crate::run::Context;

/// The runner on which work that holds a slot may start now.
pub fn in_slot(context: &Context, choices: &[Choice]) -> Result<Result<Provider, WaitReason>> {
    Ok(choose(&Conditions::in_slot(context)?, choices, context.now()))
}

/// For work that has been admitted. If its runners have all become unavailable since, it tries the first.
pub fn for_admitted(context: &Context, choices: &[Choice]) -> Result<Provider> {
    let mut chosen = choices.first();
    if choices.len() > 1 {
        let mut conditions = Conditions::in_slot(context)?;
        // An operator's pause that came meanwhile would hide which runner is limited.
        conditions.pauses.retain(|pause| pause.runner().is_some());
        chosen = choices.iter().find(|choice| conditions.is_available(choice, context.now())).or(chosen);
    }
    Ok(chosen.map(|choice| choice.runner).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::Time;
    use crate::config::Config;
    use crate::config::session_settings::SessionSettings;
    use crate::model::Provider::{Claude, Codex};
    use crate::model::SessionState;
    use crate::run::admission::budget::{Measure, Meter};
    use crate::run::admission::pause::{Cause, ModelLimit, Pause};

    const NOW: Time = Time::UNIX_EPOCH;

    fn at(seconds: i64) -> Time {
        Time::from_timestamp(seconds, 0).unwrap()
    }

    fn settings(keys: &str) -> SessionSettings {
        let yaml = format!("constellation_root: /\norgs: [{{name: a}}]\ntasks: {{{keys}}}");
        Config::parse("/c".as_ref(), &yaml).unwrap().orgs[0].tasks.session.clone()
    }

    fn limit(provider: Provider, until: i64) -> Pause {
        let (reason, until) = (String::new(), Some(at(until)));
        Pause { cause: Cause::UsageLimit, reason, until, org: None, provider, model: None }
    }

    fn spent(key: Measure, runner: Option<Provider>) -> Meter {
        Meter { org: None, key, window: None, runner, used: 1.0, limit: 1.0, resets_at: at(70) }
    }

    /// The runner, or when the wait ends.
    fn chosen(change: impl FnOnce(&mut Conditions)) -> Result<Provider, Option<Time>> {
        let mut conditions = Conditions { has_slot: true, has_share: true, ..Conditions::default() };
        change(&mut conditions);
        let choices = Choice::of(&settings("runner: [claude, codex], model: opus"));
        choose(&conditions, &choices, NOW).map_err(|reason| reason.until())
    }

    #[test]
    fn what_holds_one_runner_leaves_the_next() {
        let opus = Some(ModelLimit { family: "opus".into(), settings: Vec::new() });
        assert_eq!(chosen(|all| all.pauses = vec![limit(Codex, 9), limit(Claude, 0)]), Ok(Claude));
        assert_eq!(chosen(|all| all.pauses = vec![limit(Claude, 9)]), Ok(Codex));
        assert_eq!(chosen(|all| all.pauses = vec![Pause { model: opus, ..limit(Claude, 9) }]), Ok(Codex));
        assert_eq!(chosen(|all| all.missing_clis = vec![(Claude, "claude".into())]), Ok(Codex));
        assert_eq!(chosen(|all| all.meters = vec![spent(Measure::Reserve, Some(Claude))]), Ok(Codex));
        assert_eq!(chosen(|all| all.probing = vec![Claude]), Ok(Codex));
    }

    #[test]
    fn with_all_limited_the_earlier_reset_counts() {
        for (claude, codex) in [(50, 90), (90, 50)] {
            let pauses = vec![limit(Claude, claude), limit(Codex, codex)];
            assert_eq!(chosen(|all| all.pauses = pauses), Err(Some(at(50))));
        }
    }

    #[test]
    fn the_operators_pause_and_a_spent_dollar_budget_hold_every_runner() {
        let pause = Pause { cause: Cause::Operator, ..limit(Claude, 9) };
        assert_eq!(chosen(|all| all.pauses = vec![pause]), Err(Some(at(9))));
        let (pauses, meters) = (vec![limit(Claude, 9)], vec![spent(Measure::DayUsd, None)]);
        assert_eq!(chosen(|all| (all.pauses, all.meters) = (pauses, meters)), Err(Some(at(70))));
    }

    #[test]
    fn only_a_priced_runner_waits_for_a_share() {
        assert_eq!(chosen(|all| all.has_share = false), Err(None));
        assert_eq!(chosen(|all| (all.has_share, all.pauses) = (false, vec![limit(Claude, 9)])), Ok(Codex));
    }

    #[test]
    fn a_session_keeps_its_runner_unless_that_is_down_or_no_longer_listed() {
        let session = SessionState { provider: Codex, established: true, worked: true, ..Default::default() };
        let order = |keys, down: &[Provider]| {
            Vec::from_iter(Choice::of_task(&settings(keys), &session, down).iter().map(|it| it.runner))
        };
        assert_eq!(order("runner: [claude, codex]", &[]), [Codex, Claude]);
        assert_eq!(order("runner: [claude, codex]", &[Codex]), [Claude, Codex]);
        assert_eq!(order("runner: claude", &[]), [Claude]);
    }

    #[test]
    fn a_model_goes_only_to_the_runner_that_it_is_for() {
        let models = |keys| Provider::ALL.map(|runner| settings(keys).model_on(runner).is_some());
        assert_eq!(models("runner: [codex, claude], model: Opus"), [true, false]);
        assert_eq!(models("runner: [codex, claude], model: claude-sonnet-4-5"), [true, false]);
        assert_eq!(models("runner: [claude, codex], model: gpt-5"), [false, true]);
        assert_eq!(models("model: own-proxy-model"), [true, false]);
    }
}
