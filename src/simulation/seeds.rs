//! Plays many histories. `SIMULATION_SEEDS` and `SIMULATION_FIRST` say which, and `SIMULATION_THREADS` how.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use super::bench::Bench;
use super::history;
use super::world::Tally;
use crate::sabotage::{self, Safeguard};

const SEEDS_IN_CI: u64 = 400;
const SEEDS_TO_CATCH: u64 = 5000;
const PROGRESS_EVERY: u64 = 10_000;

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is no number")))
}

fn kind(breach: &str) -> &str {
    breach.split(':').next().unwrap()
}

/// Returns what happened in them, and each seed that fails with its first breach.
fn play(seeds: impl Iterator<Item = u64>) -> (Tally, Vec<(u64, String)>) {
    let (bench, mut tally, mut failures) = (Bench::new(), Tally::new(), Vec::new());
    for seed in seeds {
        let outside = catch_unwind(AssertUnwindSafe(|| history::play(&bench, seed, false)));
        let outside = outside.unwrap_or_else(|_| panic!("seed {seed} panicked"));
        let world = outside.world();
        world.tally.iter().for_each(|(what, times)| *tally.entry(what).or_default() += times);
        if let Some(breach) = world.breaches.first() {
            if failures.iter().all(|(_, other): &(u64, String)| kind(other) != kind(breach)) {
                let trace_lines =
                    history::play(&bench, seed, true).world().trace_lines.take().unwrap().join("\n");
                println!(
                    "{trace_lines}\nseed {seed} fails: {}; again: scripts/simulate.sh 1 {seed}\n",
                    kind(breach)
                );
            }
            failures.push((seed, breach.clone()));
        }
        if seed % PROGRESS_EVERY == PROGRESS_EVERY - 1 {
            println!("at seed {seed}");
        }
    }
    (tally, failures)
}

#[test]
fn every_history_keeps_the_contract() {
    let (first, count) = (number("SIMULATION_FIRST", 0), number("SIMULATION_SEEDS", SEEDS_IN_CI));
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    let (threads, started) = (number("SIMULATION_THREADS", cores).max(1), Instant::now());
    let shares: Vec<_> = (0..threads)
        .map(|offset| {
            std::thread::spawn(move || play((first + offset..first + count).step_by(threads as usize)))
        })
        .collect();
    let (mut tally, mut failed) = (Tally::new(), BTreeMap::<String, Vec<u64>>::new());
    for (counts, failures) in shares.into_iter().map(|share| share.join().unwrap()) {
        counts.into_iter().for_each(|(what, times)| *tally.entry(what).or_default() += times);
        failures.iter().for_each(|(seed, breach)| failed.entry(kind(breach).into()).or_default().push(*seed));
    }
    tally.iter().for_each(|(what, times)| println!("{times:>10}  {what}"));
    let failed: Vec<_> =
        failed.iter().map(|(kind, seeds)| (kind, seeds.len(), &seeds[..seeds.len().min(8)])).collect();
    assert!(failed.is_empty(), "breaches, how many seeds show each, and some of them: {failed:?}");
    println!("{count} seeds from {first} passed in {:.1?}", started.elapsed());
}

/// A release of an unreleased card, a sleep and then a crash during a write, and an unsure claim while In progress is renamed.
#[test]
fn rare_histories_keep_the_contract() {
    assert_eq!(play([458, 4970, 7732, 9438, 10_352, 14_062].into_iter()).1, []);
}

#[test]
fn a_seed_always_gives_the_same_history() {
    let bench = Bench::new();
    let outline = |seed| {
        let outside = history::play(&bench, seed, false);
        let world = outside.world();
        (world.now(), world.rng.get_seed(), world.tally.clone())
    };
    (0..20).for_each(|seed| assert_eq!(outline(seed), outline(seed), "seed {seed}"));
}

#[test]
fn each_removed_safeguard_is_caught() {
    let bench = Bench::new();
    for (safeguard, expected) in [
        (Safeguard::ExpectedStage, "overwritten"),
        (Safeguard::DoubtBeforeSending, "comment doubled"),
        (Safeguard::DoubtBeforeSending, "entry doubled"),
        (Safeguard::EndingOrphans, "run twice"),
    ] {
        sabotage::REMOVED.set(Some(safeguard));
        let shows = |seed: &u64| {
            history::play(&bench, *seed, false).world().breaches.iter().any(|breach| kind(breach) == expected)
        };
        let seed = (0..SEEDS_TO_CATCH).find(shows).unwrap_or_else(|| panic!("nothing misses {safeguard:?}"));
        sabotage::REMOVED.set(None);
        assert!(!shows(&seed), "seed {seed} fails with {safeguard:?} too");
        println!("without {safeguard:?}, seed {seed} fails: {expected}");
    }
}
