//! The same backlog with eight slots and with one.

use std::collections::HashSet;
use std::time::Duration;

use crate::measure;
use crate::support::*;
use crate::targets::{self, Target};

const TASKS: usize = 40;
const SLOTS: usize = 8;
const THINKING: Duration = Duration::from_secs(5);

/// From the daemon's start until the last card is in Review.
fn seconds_with(slots: usize) -> f64 {
    let mut world = World::new(Board::Folder);
    world.configure(&format!("max_sessions: {slots}")).model.respond_with(|request| {
        let work =
            || write(DEFAULT_FILE, "done\n").and(journal(DEFAULT_ENTRY, "It is there.")).after(THINKING);
        Some(if request.turn() == 0 { work() } else { say(DEFAULT_SUMMARY) })
    });
    let cards = Vec::from_iter((1..=TASKS).map(|number| world.add(task(&format!("Task {number}")))));

    let daemon = measure::daemon(&world);
    cards.iter().for_each(|card| card.wait_for_status("Review"));
    let seconds = daemon.started.elapsed().as_secs_f64();
    daemon.stop();

    let runs: Vec<Run> = serde_json::from_str(&measure::worker(&world, &["runs", "--json"]).stdout).unwrap();
    let done: HashSet<_> =
        runs.iter().filter(|run| run.outcome() == "done").map(|run| &run.task_id).collect();
    let sessions = world.model.requests().iter().filter(|request| request.turn() == 0).count();
    assert_eq!([runs.len(), done.len(), sessions], [TASKS; 3], "each task must be done in one run");
    seconds
}

pub fn run() {
    let [many, one] = [SLOTS, 1].map(seconds_with);
    targets::print_heading();
    let what = format!("{TASKS} tasks at `max_sessions: {SLOTS}`, s");
    targets::compare(&what, &[many], ("One slot", &[one]), Target::TimesLess(5.0));
}
