//! A board is worked off while the daemon is killed at random and the tracker fails at random.
//!
//! `scripts/chaos.sh` sets `CHAOS_TASKS`, `CHAOS_SEED` and `CHAOS_RUNNER`, and picks the test. The seed fixes the
//! choices, not the timing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::support::*;

const FAULT_SHARE: f64 = 0.05;
/// Counted in requests to the tracker and the model, so that a slow machine sees as many kills as a fast one.
const LONGEST_LIFE: usize = 120;
/// A start reads each Ready issue's events and blockers, so on Gitea a life is longer by this much for each.
const LIFE_PER_ISSUE: usize = 6;
/// With no card finished for this long, the rest count as stuck.
const STUCK_AFTER: Duration = Duration::from_secs(120);
const WORK: &str = "setsid sleep 1000 >/dev/null 2>&1 & echo done >result.txt";

#[derive(Debug, Default, PartialEq)]
struct Damage {
    lost: Vec<String>,
    stuck: Vec<String>,
    doubly_run: Vec<String>,
    doubly_journalled: Vec<String>,
    leftover_processes: usize,
}

/// What the model and the Notion stand-in saw, which owes nothing to the worker's own records.
#[derive(Default)]
struct Witness {
    requests: AtomicUsize,
    sessions: Mutex<BTreeMap<String, BTreeSet<String>>>,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

fn title(number: usize) -> String {
    format!("Chore-{number:05}")
}

/// After each message of the worker's: work, journal, end.
fn next_step(request: &Request, title: &str) -> Reply {
    let blocks = request.messages().iter().flat_map(|message| match &message["content"] {
        Value::Array(blocks) => blocks.as_slice(),
        text => std::slice::from_ref(text),
    });
    let is_workers = |block: &Value| {
        let text = block.as_str().or(block["text"].as_str()).unwrap_or_default();
        text.contains("<output-discipline>") || text.contains("This session was cut off")
    };
    let since = blocks.rev().take_while(|block| !is_workers(block));
    match since.filter(|block| block["type"] == "tool_use").count() {
        0 => bash(WORK),
        1 => journal(title, "It is in result.txt."),
        _ => say(DEFAULT_SUMMARY),
    }
}

fn stage(world: &mut World, runner: Runner, seed: u64) -> Arc<Witness> {
    world.allow_bash().configure("{poll_seconds: 1, notion: {settle: 1s}}");
    world.configure("tasks: {attempts: 50, backoff: 0s}");
    // The lock lasts as long as the CLI does, so a second one on the same task finds it taken.
    std::fs::create_dir(world.path("locks")).unwrap();
    let lock = format!(
        r#"if [ -n "$AGENT_WORKER_TASK_ID" ]; then
  exec 9>"{0}/$AGENT_WORKER_TASK_TITLE"
  flock -n 9 || touch "{0}/$AGENT_WORKER_TASK_TITLE.twice"
fi"#,
        world.path("locks").display()
    );
    match runner {
        Runner::Claude => world.use_claude(&format!("{lock}\nexec claude \"$@\"")),
        Runner::Codex => world.wrap_codex(&format!("{lock}\nexec \"$@\"")),
    };
    let witness = Arc::new(Witness::default());
    let (of_model, of_notion) = (witness.clone(), witness.clone());
    world.model.respond_with(move |request| {
        of_model.requests.fetch_add(1, Ordering::SeqCst);
        let prompt = request.prompt();
        // Recall comes first, and may name other tasks.
        let title = &prompt[prompt.rfind("Chore-")?..][..title(0).len()];
        let mut sessions = of_model.sessions.lock().unwrap();
        sessions.entry(title.into()).or_default().insert(request.session_id().into());
        Some(next_step(request, title))
    });
    if world.board() == Board::Gitea {
        world.gitea().proxy.fail_randomly(seed, FAULT_SHARE);
        return witness;
    }
    let count = move |_: &notion::Request| {
        of_notion.requests.fetch_add(1, Ordering::SeqCst);
        false
    };
    world.notion().fail_when(1, Fault::Unavailable, count);
    world.notion().set_lag(Duration::from_millis(300));
    world.notion().fail_randomly(seed, FAULT_SHARE);
    witness
}

/// Returns how often it killed the daemon.
fn rage(world: &World, cards: &[Card], witness: &Witness, seed: u64) -> usize {
    let mut random = fastrand::Rng::with_seed(seed);
    let proxy = (world.board() == Board::Gitea).then(|| &world.gitea().proxy);
    let requests = || witness.requests.load(Ordering::SeqCst) + proxy.map_or(0, proxy::Proxy::request_count);
    // Each status is a request to Gitea, which the worker needs more.
    let (watched, pause) = if proxy.is_some() { (0, 50) } else { (10, 10) };
    let (mut open, mut progress_at) = (cards.to_vec(), Instant::now());
    for kills in 0.. {
        let mut daemon = world.spawn(&["run"]);
        let longest = LONGEST_LIFE + proxy.map_or(0, |_| LIFE_PER_ISSUE * open.len());
        let death = requests() + random.usize(1..=longest);
        while requests() < death {
            assert!(daemon.is_alive(), "the daemon ended by itself");
            let before = open.len();
            // Cards are taken oldest first, and reading all of a long board would slow the worker down.
            let mut place = 0..;
            open.retain(|card| {
                place.next() > Some(watched) || !["Review", "Blocked"].contains(&&*card.status())
            });
            if open.len() < before {
                progress_at = Instant::now();
            }
            if open.is_empty() || progress_at.elapsed() > STUCK_AFTER {
                daemon.signal(Signal::SIGTERM);
                daemon.wait();
                return kills;
            }
            std::thread::sleep(Duration::from_millis(pause));
        }
        std::thread::sleep(Duration::from_millis(random.u64(..100)));
        daemon.kill();
        std::thread::sleep(Duration::from_millis(random.u64(..200)));
    }
    unreachable!()
}

fn inspect(world: &World, cards: &[Card], witness: &Witness) -> Damage {
    let mut damage = Damage { leftover_processes: world.processes().len(), ..Damage::default() };
    let (entries, runs, sessions) = (world.entries(), world.runs(), witness.sessions.lock().unwrap());
    for (number, card) in cards.iter().enumerate() {
        let (title, status, reports) = (title(number), card.status(), card.notes().len());
        let entries = entries.iter().filter(|entry| entry.title.contains(&title)).count();
        let sessions = sessions.get(&title).map_or(0, BTreeSet::len);
        let workspace = runs.iter().find(|run| run.title == title).map(Run::workspace);
        let has_work = workspace.is_some_and(|folder| folder.join("result.txt").exists());
        let overlapped = world.path("locks").join(format!("{title}.twice")).exists();
        let facts = format!(
            "{title}: {status}, {reports} reports, {entries} entries, {sessions} sessions, \
             work: {has_work}, overlap: {overlapped}"
        );
        let is_stuck = ["Ready", "In progress"].iter().any(|stage| status.contains(stage));
        for (list, applies) in [
            (&mut damage.stuck, is_stuck),
            (
                &mut damage.lost,
                !is_stuck && (status != "Review" || reports == 0 || entries == 0 || !has_work),
            ),
            (&mut damage.doubly_run, overlapped || sessions > 1 || reports > 1),
            (&mut damage.doubly_journalled, entries > 1),
        ] {
            list.extend(applies.then(|| facts.clone()));
        }
    }
    damage
}

fn no_task_is_lost_stuck_or_run_twice(board: Board, tasks: u64) {
    let (tasks, seed) = (setting("CHAOS_TASKS", tasks) as usize, setting("CHAOS_SEED", 1));
    let is_codex = std::env::var("CHAOS_RUNNER").is_ok_and(|name| name == "codex");
    let runner = if is_codex { Runner::Codex } else { Runner::Claude };
    let mut world = World::on(runner, board);
    let cards: Vec<_> =
        (0..tasks).map(|number| world.add(task(&title(number)).priority(number as u32))).collect();
    let witness = stage(&mut world, runner, seed);

    let kills = rage(&world, &cards, &witness, seed);

    let damage = inspect(&world, &cards, &witness);
    let is_fault = |request: &&notion::Request| request.status == 429 || request.status >= 500;
    let faults = match board {
        Board::Gitea => world.gitea().proxy.faults(),
        _ => world.notion().requests().iter().filter(is_fault).count(),
    };
    let runs = world.runs().len();
    println!(
        "chaos: {tasks} tasks on {runner:?}, seed {seed}: {runs} runs, {kills} kills, {faults} {board:?} faults"
    );
    println!(
        "chaos: lost {}, stuck {}, doubly run {}, doubly journalled {}, leftover processes {}",
        damage.lost.len(),
        damage.stuck.len(),
        damage.doubly_run.len(),
        damage.doubly_journalled.len(),
        damage.leftover_processes
    );
    assert_eq!(damage, Damage::default());
    assert_eq!(world.model.last_request().runner(), runner);
    assert!(tasks < 8 || (kills > 0 && faults > 0), "nothing went wrong, so nothing was shown");
}

#[test]
fn on_notion() {
    no_task_is_lost_stuck_or_run_twice(Board::Notion, 8);
}

#[test]
fn on_gitea() {
    no_task_is_lost_stuck_or_run_twice(Board::Gitea, 3);
}
