//! Gets a slot back for a run that lent its own while it waited for a board.

use std::time::Duration;

use super::budget::Measure;
use super::choice::Choice;
use super::conditions::{self, WaitReason};
use crate::base::clock::awake;
use crate::model::{Ending, Provider};
use crate::run::live::SlotState;
use crate::run::{Context, RunHandle};

/// Returns how long it waited. The run ends instead if its org's work has been held back meanwhile.
pub async fn retake(context: &Context, handle: &RunHandle, runner: Provider) -> Result<Duration, Ending> {
    let (live, org, started) = (&context.shared.live, context.org(), awake::Instant::now());
    while live.slot(handle.key()).is_some_and(|slot| slot != SlotState::Held) {
        match conditions::wait_reason(context, &[Choice::any_model(runner)])? {
            // This run is already counted in `day_runs`.
            Some(WaitReason::Budget(meter)) if meter.key == Measure::DayRuns => {}
            None | Some(WaitReason::NoSlot) => {}
            Some(reason) => {
                return Err(Ending::Held(format!("Before its session started, work was {reason}")));
            }
        }
        let held = |org| live.count(org, &[SlotState::Held]);
        if held(None) < context.config.max_sessions
            && org.max_sessions.is_none_or(|cap| held(Some(&org.name)) < cap)
        {
            live.set_slot(handle.key(), SlotState::Held);
        } else {
            live.set_slot(handle.key(), SlotState::Wanted);
            handle.unless_stopped(live.slot_freed()).await?;
        }
    }
    Ok(started.elapsed())
}
