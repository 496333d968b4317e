//! A large diff in the dashboard: 1,000 files, 50,000 lines and two large binaries.

use std::time::Instant;

use crate::measure;
use crate::support::browser::Browser;
use crate::support::pages::Pages;
use crate::support::*;

const FILES: usize = 1000;
const LINES: usize = 50;
const BINARY_BYTES: [usize; 2] = [2 << 20, 8 << 20];
const REPEATS: usize = 5;

fn milliseconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64() * 1000.0, result)
}

fn make_changes(world: &World) -> (Card, Run) {
    let card = world.add(task("Change everything"));
    world.model.script([journal(DEFAULT_ENTRY, "Nothing yet."), say(DEFAULT_SUMMARY)]);
    measure::worker(world, &["once"]);
    let workspace = world.last_run().workspace().to_path_buf();
    for file in 0..FILES {
        let line = |line| format!("export const value{line} = compute({file}, {line}); // a line of code\n");
        write_file(
            &workspace.join(format!("src/{}/file{file}.js", file / 50)),
            String::from_iter((0..LINES).map(line)),
        );
    }
    let mut random = fastrand::Rng::with_seed(1);
    for size in BINARY_BYTES {
        write_file(
            &workspace.join(format!("assets/{size}.bin")),
            Vec::from_iter((0..size).map(|_| random.u8(..))),
        );
    }
    measure::worker(world, &["send-back", &card.id, "Look again."]);
    world.model.script([journal(DEFAULT_ENTRY, "It is there."), say(DEFAULT_SUMMARY)]);
    measure::worker(world, &["once"]);
    (card, world.last_run())
}

pub fn run() {
    let mut world = World::new(Board::Folder);
    let (card, run) = make_changes(&world);
    let (port, browser) = (Pages::configure(&mut world), Browser::start());
    let (task_page, run_page) = (format!("/tasks/acme/{}", card.id), format!("/runs/{}", run.id));
    let mut rows = [
        "The run's page, first request",
        "The task's page, first request",
        "The task's page in Chromium, until it is loaded",
        "A refresh of the task's page",
        "The last file, on demand",
    ]
    .map(|what| (what, Vec::new()));
    // A new daemon each time, so that no first request finds the diff remembered.
    for _ in 0..REPEATS {
        let daemon = measure::daemon(&world);
        let pages = Pages::open(&world, port);
        let (stored, _) = milliseconds(|| pages.get(&run_page));
        let (current, page) = milliseconds(|| pages.get(&task_page));
        assert_has(&page.body, &["1002 files changed", "+50000"]);
        pages.show(&browser, "/jobs");
        let (drawn, ()) = milliseconds(|| browser.open(&format!("{}{task_page}", pages.url)));
        browser.wait_for_text("#accept button:enabled", "Accept");
        let id = browser.evaluate("document.querySelector('.changes').id");
        browser.open("about:blank");
        let (refresh, _) = milliseconds(|| pages.refresh(&task_page, id.as_str().unwrap()));
        let index = pages.json(&format!("/api/diffs/task/{}", run.id));
        let (last, file) = milliseconds(|| pages.json(index["files"][FILES + 1]["url"].as_str().unwrap()));
        assert_eq!(file["lines"][LINES]["new"], LINES);
        rows.iter_mut().zip([stored, current, drawn, refresh, last]).for_each(|(row, time)| row.1.push(time));
        daemon.stop();
    }
    println!("| What | Runs | Time, ms |\n|---|---|---|");
    for (what, times) in rows {
        println!("| {what} | {REPEATS} | {} |", measure::spread(times));
    }
}
