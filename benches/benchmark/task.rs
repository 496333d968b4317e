//! What one task costs beyond Claude Code itself: time, bytes and requests. And the binary's size.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::measure;
use crate::support::*;
use crate::targets::{self, Target, cap, compare};

const FILES: usize = 10;
const ROUNDS: usize = 21;
const NOTION_CARDS: usize = 7;
const POLL: Duration = Duration::from_millis(500);
const IDLE_POLLS: u32 = 20;
const TITLE: &str = "Write the result";
const BARE: &str = "`claude -p`";

/// The milliseconds that `perform` reports, and the bytes of its first request to the model.
fn three_turns(world: &World, perform: impl FnOnce() -> measure::Sample) -> (f64, f64) {
    let before = world.model.requests().len();
    let sample = perform();
    let requests = &world.model.requests()[before..];
    assert_eq!(requests.len(), 3);
    assert_lacks(&requests[2].body["messages"].to_string(), &["\"is_error\":true"]);
    (sample.milliseconds, requests[0].bytes() as f64)
}

pub fn ours(world: &World) -> (f64, f64) {
    let card = world.add(task(TITLE));
    let found = three_turns(world, || measure::worker(world, &["once"]));
    assert_eq!(card.status(), "Review");
    found
}

/// It has no journal, so it writes its entry to a file.
pub fn bare(world: &World, folder: &Path) -> (f64, f64) {
    world.model.script([
        write(DEFAULT_FILE, "done\n"),
        write("entry.md", DEFAULT_ENTRY),
        say(DEFAULT_SUMMARY),
    ]);
    let args = ["-p", TITLE, "--permission-mode", "acceptEdits"];
    let found = three_turns(world, || measure::claude(world, folder, &args));
    [DEFAULT_FILE, "entry.md"].iter().for_each(|file| std::fs::remove_file(folder.join(file)).unwrap());
    found
}

fn beside_bare_claude() {
    let worlds = [(); 2].map(|()| World::new(Board::Folder));
    for world in &worlds {
        (1..FILES).for_each(|number| world.site.publish(&format!("page-{number}.md"), "Some text.\n"));
    }
    // The first round sets up each home, so it is not timed. It alone has no entries to recall.
    let round = || [ours(&worlds[0]), bare(&worlds[1], &worlds[1].site.path)];
    let [(_, our_bytes), (_, their_bytes)] = round();
    assert_has(&worlds[0].model.last_request().prompt(), &["<!-- no memory available -->"]);
    let (our_times, their_times): (Vec<_>, Vec<_>) =
        (0..ROUNDS).map(|_| round()).map(|[ours, theirs]| (ours.0, theirs.0)).unzip();
    compare("A whole task, ms", &our_times, (BARE, &their_times), Target::Within(1.25));
    compare("Bytes in the first request to the model", &[our_bytes], (BARE, &[their_bytes]), Target::Fewer);
}

/// Polls are counted by the clock, since one poll could make several queries.
fn idle_requests() {
    let mut world = World::new(Board::Notion);
    let daemon = measure::daemon(world.configure(&format!("poll_seconds: {}", POLL.as_secs_f64())));
    let is_query = |request: &notion::Request| request.path.ends_with("/query");
    let first = wait_for("the first query", || world.notion().requests().into_iter().find(is_query)).at;
    let end = first + POLL * IDLE_POLLS + POLL / 2;
    std::thread::sleep(end - Instant::now());
    daemon.stop();
    let requests =
        world.notion().requests().iter().filter(|request| request.at > first && request.at < end).count();
    cap("Notion requests per org and idle poll", &[requests as f64 / f64::from(IDLE_POLLS)], 1.0);
}

fn requests_per_task() {
    let mut world = World::new(Board::Notion);
    let cards = Vec::from_iter((0..NOTION_CARDS).map(|_| world.add(task(TITLE))));
    let daemon = measure::daemon(world.configure("poll_seconds: 3600"));
    cards.iter().for_each(|card| card.wait_for_status("Review"));
    daemon.stop();
    let tasks = world.notion().requests_between_claims();
    assert_eq!(tasks.len(), NOTION_CARDS - 1);
    // The first task also reads the activity log's columns, once in a daemon's life.
    cap("Notion requests per task", &Vec::from_iter(tasks[1..].iter().map(|lines| lines.len() as f64)), 12.0);
}

pub fn run() {
    targets::print_heading();
    beside_bare_claude();
    idle_requests();
    requests_per_task();
    let mib = std::fs::metadata(measure::binary()).unwrap().len() as f64 / f64::from(1 << 20);
    cap("The stripped binary, MiB", &[mib], 16.0);
}
