//! Start-up, idle cost and the lateness of jobs, beside Claudear and pueue.

use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};

use crate::background::Background;
use crate::measure;
use crate::rivals::{Claudear, Pueue};
use crate::support::*;
use crate::targets::{self, Target, compare};

pub const IN_NAMESPACE: &str = "--peers-in-namespace";
const POLL_SECONDS: u64 = 5;
const STARTS: usize = 9;
const SETTLING: Duration = Duration::from_secs(7);
/// Claudear also has a timer of 30 seconds, so each window holds one round of it.
const WINDOW: Duration = Duration::from_secs(30);
const WINDOWS: usize = 3;
const JOBS: i64 = 20;

/// Starts this program again with nothing but loopback, where the system allows that.
pub fn run() {
    let in_namespace = |program: &Path| {
        let mut unshare = Command::new("unshare");
        let script = r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@""#;
        unshare.args(["--map-root-user", "--net", "sh", "-c", script, "sh"]).arg(program);
        unshare
    };
    if in_namespace("true".as_ref()).output().is_ok_and(|output| output.status.success()) {
        println!("In an empty network namespace.\n");
        let status = in_namespace(&std::env::current_exe().unwrap()).arg(IN_NAMESPACE).status();
        assert!(status.unwrap().success(), "the peers could not be measured");
    } else {
        println!("No network namespace could be had; Claudear's HTTPS proxy is its mock.\n");
        measure_all();
    }
}

pub fn measure_all() {
    let (mut world, claudear) = (World::new(Board::Notion), Claudear::new());
    world.configure(&format!("poll_seconds: {POLL_SECONDS}"));
    targets::print_heading();
    start_up(&world, &claudear);
    let [ours, claudears, pueues] = idle(&world, &claudear);
    lateness(&mut world);
    println!(
        "\nAnonymous memory when idle, MiB: ours {ours:.1}, Claudear {claudears:.1}, pueue {pueues:.1}."
    );
    println!("Our idle memory with Notion behind TLS, MiB: {:.1}.", idle_over_https());
}

fn our_queries(world: &World) -> Vec<Instant> {
    let tracker = format!("POST /data_sources/{}/query", world.notion().tasks.source);
    let queries = world.notion().requests().into_iter().filter(|request| request.line() == tracker);
    queries.map(|query| query.at).collect()
}

fn start_up(world: &World, claudear: &Claudear) {
    let time = |daemon: Background, queries: &dyn Fn() -> Vec<Instant>| {
        let first = wait_for("the first query", || queries().into_iter().find(|at| *at > daemon.started));
        let milliseconds = (first - daemon.started).as_secs_f64() * 1000.0;
        daemon.stop();
        milliseconds
    };
    let round = |_| {
        let ours = time(measure::daemon(world), &|| our_queries(world));
        (ours, time(claudear.start(POLL_SECONDS), &|| claudear.queries()))
    };
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..=STARTS).map(round).unzip();
    // The first round makes each one's files and warms the cache.
    let theirs = ("Claudear", &theirs[1..]);
    compare("Start to first tracker query, ms", &ours[1..], theirs, Target::TimesLess(20.0));
}

/// All three at once, so that they meet the same machine. Returns each one's anonymous memory.
fn idle(world: &World, claudear: &Claudear) -> [f64; 3] {
    let pueue = Pueue::new();
    let daemons = [measure::daemon(world), claudear.start(POLL_SECONDS), pueue.start()];
    let query_counts = || [our_queries(world).len(), claudear.queries().len()];
    let children = || daemons.each_ref().map(Background::trace_of_children);
    sleep(SETTLING);
    let children_before = children();
    let (mut cpu, mut memory) = (<[Vec<f64>; 3]>::default(), <[Vec<f64>; 3]>::default());
    for _ in 0..WINDOWS {
        let (cpu_before, queries_before) = (daemons.each_ref().map(Background::cpu), query_counts());
        sleep(WINDOW);
        for (index, daemon) in daemons.iter().enumerate() {
            let share = (daemon.cpu() - cpu_before[index]).div_duration_f64(WINDOW);
            cpu[index].push(share * 60_000.0);
            memory[index].push(daemon.resident_mib());
        }
        for (before, after) in queries_before.into_iter().zip(query_counts()) {
            assert!((after - before) as u64 + 1 >= WINDOW.as_secs() / POLL_SECONDS, "a daemon skipped polls");
        }
    }
    assert_eq!(children(), children_before, "an idle daemon ran a child, whose cost is not counted");
    let anonymous = daemons.each_ref().map(Background::anonymous_mib);
    daemons.into_iter().for_each(Background::stop);
    compare("Idle memory, MiB", &memory[0], ("Claudear", &memory[1]), Target::TimesLess(6.0));
    compare("Idle memory, MiB", &memory[0], ("pueue", &memory[2]), Target::Within(2.0));
    let what = format!("Idle CPU at a {POLL_SECONDS} s poll, ms a minute");
    compare(&what, &cpu[0], ("Claudear", &cpu[1]), Target::TimesLess(10.0));
    anonymous
}

fn idle_over_https() -> f64 {
    let (mut world, _front) = measure::world_over_https();
    let daemon = measure::daemon(world.configure(&format!("poll_seconds: {POLL_SECONDS}")));
    sleep(SETTLING);
    assert!(our_queries(&world).len() > 1, "the daemon did not poll");
    daemon.resident_mib()
}

/// Ours are due at every other second, and pueue's in between. Both run the same shell command.
fn lateness(world: &mut World) {
    let pueue = Pueue::new();
    let their_daemon = pueue.start();
    let (start, folder) = (Utc::now().trunc_subsecs(0) + TimeDelta::seconds(4), world.path(""));
    let slots =
        [0, 1].map(|side| Vec::from_iter((0..JOBS).map(|job| start + TimeDelta::seconds(2 * job + side))));
    let stamp = |due: &DateTime<Utc>| folder.join(format!("started-{}", due.timestamp()));
    let script = |due| format!("date +%s.%N >'{}'", stamp(due).display());
    for due in &slots[0] {
        let (cron, argv) = (due.format("%S %M %H * * *"), json!(["sh", "-c", script(due)]));
        world.add_job(&format!("at-{}", due.timestamp()), &format!("cron: \"{cron}\"\nargv: {argv}"));
    }
    let our_daemon = measure::daemon(world);
    slots[1].iter().for_each(|due| pueue.schedule(*due, &script(due)));
    sleep((start + TimeDelta::seconds(2 * JOBS) - Utc::now()).to_std().unwrap());

    let late = |due: &DateTime<Utc>| {
        let read = || std::fs::read_to_string(stamp(due)).ok()?.trim().parse::<f64>().ok();
        (wait_for("a job has run", read) - due.timestamp() as f64) * 1000.0
    };
    let [ours, theirs] = slots.each_ref().map(|slots| Vec::from_iter(slots.iter().map(late)));
    [our_daemon, their_daemon].into_iter().for_each(Background::stop);
    compare("Lateness of a due command job, ms", &ours, ("pueue", &theirs), Target::TimesLess(10.0));
}
