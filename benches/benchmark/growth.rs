//! The daemon at a usual size and at ten times that.

use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};

use crate::background::Background;
use crate::measure::{self, COOLING};
use crate::support::*;

const ORGS: [usize; 2] = [10, 100];
const JOBS: [usize; 2] = [100, 1_000];
const CARDS: [usize; 2] = [500, 5_000];
const RUNS: [usize; 2] = [1_000, 10_000];
/// Of each backlog, so many cards are run.
const TASKS: usize = 20;
const BATCH: usize = 200;
const POLL: Duration = Duration::from_millis(500);
const POLLS: u32 = 10;
const LISTINGS: u32 = 3;
/// Picks parts by name, such as `orgs,jobs`.
const PARTS_VARIABLE: &str = "GROWTH_PARTS";

struct Daemon(Background);

/// What one piece of work cost the daemon, and what it held afterwards.
struct Cost {
    cpu_ms: f64,
    requests: Option<f64>,
    resident_mib: f64,
    open_files: usize,
}

impl Daemon {
    fn start(world: &World) -> Daemon {
        let daemon = measure::daemon(world);
        daemon.wait_for_output("started as pid");
        Daemon(daemon)
    }

    /// For a daemon whose next poll is far off.
    fn wait_until_idle(&self) {
        wait_until("the daemon is idle", || {
            let before = self.0.cpu();
            std::thread::sleep(Duration::from_millis(700));
            self.0.cpu() == before
        });
    }

    /// Since the CPU time was `since` and the stand-in's log was last taken, for each of `times`.
    fn cost(&self, world: &World, since: Duration, times: f64) -> Cost {
        Cost {
            cpu_ms: (self.0.cpu() - since).as_secs_f64() * 1000.0 / times,
            requests: (world.board() == Board::Notion)
                .then(|| world.notion().take_requests().len() as f64 / times),
            resident_mib: self.0.resident_mib(),
            open_files: self.0.open_files(),
        }
    }

    fn cost_of_a_poll(&self, world: &World) -> Cost {
        std::thread::sleep(POLL * 3);
        self.cost(world, Duration::ZERO, 1.0);
        let (since, start) = (self.0.cpu(), Instant::now());
        std::thread::sleep(POLL * POLLS);
        self.cost(world, since, start.elapsed().div_duration_f64(POLL))
    }
}

fn print(what: &str, sizes: [usize; 2], [small, large]: [&Cost; 2]) {
    let requests =
        small.requests.zip(large.requests).map_or(String::new(), |(a, b)| format!("{a:.0}, {b:.0}"));
    println!(
        "| {what} | {}, {} | {:.1}, {:.1} | {:.1} | {requests} | {:.1}, {:.1} | {}, {} |",
        sizes[0],
        sizes[1],
        small.cpu_ms,
        large.cpu_ms,
        large.cpu_ms / small.cpu_ms,
        small.resident_mib,
        large.resident_mib,
        small.open_files,
        large.open_files
    );
}

/// Two measurements at each size.
fn compare(names: [&str; 2], sizes: [usize; 2], measure: impl Fn(usize) -> [Cost; 2]) {
    let [small, large] = sizes.map(measure);
    (0..2).for_each(|row| print(names[row], sizes, [&small[row], &large[row]]));
}

fn polling_world(board: Board) -> World {
    let mut world = World::new(board);
    world
        .use_instant_claude()
        .configure(&format!("poll_seconds: {}\ntasks: {{isolation: none}}", POLL.as_secs_f64()));
    world
}

fn wait_for_runs(world: &World, runs: usize) {
    let mut finished = 0;
    while finished < runs {
        finished = wait_for("another run ends", || {
            std::thread::sleep(Duration::from_millis(50));
            Some(world.finished_runs()).filter(|now| *now > finished)
        });
    }
}

fn orgs() {
    compare(["Orgs: an idle poll", "Orgs: a poll while a budget holds a card of each"], ORGS, |size| {
        let mut world = polling_world(Board::Notion);
        let mut orgs: Vec<_> =
            (1..size).map(|number| world.add_org(&format!("org{number}"), Board::Notion)).collect();
        orgs.push(Org::clone(&world));
        let [from, to] = [2, 3].map(|hours| (Utc::now() + TimeDelta::hours(hours)).format("%H:%M"));
        let daemon =
            Daemon::start(world.configure(&format!("budget: {{hours: \"{from}-{to}\", week_usd: 100}}")));
        let idle = daemon.cost_of_a_poll(&world);
        orgs.iter().for_each(|org| drop(org.add_plain(1, "Ready", None)));
        orgs.iter().for_each(|org| daemon.0.wait_for_output(&format!("{}: nothing starts", org.name)));
        [idle, daemon.cost_of_a_poll(&world)]
    });
}

fn jobs() {
    compare(["Jobs: start, and run all, due together", "Jobs: an idle poll"], JOBS, |size| {
        let mut world = polling_world(Board::Folder);
        for number in 0..size {
            world.add_job(&format!("job-{number:04}"), "every_minutes: 1440\nargv: [\"true\"]");
        }
        let daemon = Daemon::start(&world);
        wait_for_runs(&world, size);
        [daemon.cost(&world, Duration::ZERO, 1.0), daemon.cost_of_a_poll(&world)]
    });
}

fn cards() {
    for (board, name) in [(Board::Notion, "Notion"), (Board::Folder, "a folder")] {
        for is_blocked in [false, true] {
            let what = format!("{} cards on {name}", if is_blocked { "Blocked" } else { "Ready" });
            compare(
                [&format!("{what}: start, and run {TASKS}"), &format!("{what}: list them again")],
                CARDS,
                |size| {
                    let mut world = polling_world(board);
                    world.configure(&format!("poll_seconds: 3600\nbudget: {{day_runs: {TASKS}}}"));
                    world.add_backlog(size, if is_blocked { TASKS } else { size });
                    std::thread::sleep(if board == Board::Folder { COOLING } else { Duration::ZERO });
                    let daemon = Daemon::start(&world);
                    wait_for_runs(&world, TASKS);
                    daemon.wait_until_idle();
                    let (first, since) = (daemon.cost(&world, Duration::ZERO, 1.0), daemon.0.cpu());
                    // It makes the daemon query, and fails when the budget holds a card.
                    (0..LISTINGS)
                        .for_each(|_| drop(world.command(measure::binary()).arg("once").output().unwrap()));
                    assert_eq!(world.finished_runs(), TASKS);
                    [first, daemon.cost(&world, since, LISTINGS.into())]
                },
            );
        }
    }
}

/// Finished cards and their entries are taken off the board, so that only the daemon's own past grows.
fn runs() {
    let world = polling_world(Board::Folder);
    let daemon = Daemon::start(&world);
    let run_batch = |first: usize| {
        let ids = Vec::from_iter((first..first + BATCH).map(|number| world.add_plain(number, "Ready", None)));
        wait_for_runs(&world, first + BATCH);
        for file in ids.iter().map(|id| world.task_file(id)) {
            wait_until("the card is handed back", || read_file(&file).contains("\nstatus: Review\n"));
            std::fs::remove_file(file).unwrap();
        }
        let entries = std::fs::read_dir(world.layer().join("log")).unwrap();
        entries.for_each(|entry| std::fs::remove_file(entry.unwrap().path()).unwrap());
    };
    let (mut ended, mut since) = (Vec::new(), Duration::ZERO);
    for first in (0..RUNS[1]).step_by(BATCH) {
        if RUNS.contains(&(first + RUNS[0])) {
            since = daemon.0.cpu();
        }
        run_batch(first);
        if RUNS.contains(&(first + BATCH)) {
            ended.push([daemon.cost(&world, since, RUNS[0] as f64), daemon.cost_of_a_poll(&world)]);
        }
    }
    print(&format!("Finished runs: each of the last {}", RUNS[0]), RUNS, [&ended[0][0], &ended[1][0]]);
    print("Finished runs: an idle poll", RUNS, [&ended[0][1], &ended[1][1]]);
}

pub fn run() {
    println!(
        "| What | Sizes | CPU time, ms | Ratio | Requests | Resident, MiB | Open files |\n|---|---|---|---|---|---|---|"
    );
    let wanted = std::env::var(PARTS_VARIABLE).ok();
    for (name, part) in [("orgs", orgs as fn()), ("jobs", jobs), ("cards", cards), ("runs", runs)] {
        if wanted.as_ref().is_none_or(|wanted| wanted.split(',').any(|one| one == name)) {
            part();
        }
    }
}
