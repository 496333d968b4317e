//! A task in a large repository, beside doing the same by hand.

use std::time::Instant;

use crate::support::*;
use crate::targets::{self, Target, compare};
use crate::task;

const FILES: usize = 40_000;
const FILES_IN_A_FOLDER: usize = 100;
const RUNS: usize = 5;

fn large_world() -> World {
    let world = World::new(Board::Folder);
    for number in 0..FILES {
        let path = world.site.path.join(format!("part-{}/page-{number}.md", number / FILES_IN_A_FOLDER));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("Some text {number}.\n").repeat(200)).unwrap();
    }
    for command in ["config gc.auto 0", "add --all", "commit -qm pages", "repack -adq", "push -q origin HEAD"]
    {
        git(&world.site.path, &Vec::from_iter(command.split(' ')));
    }
    world
}

fn by_hand(world: &World, run: usize) -> f64 {
    let (folder, start) = (world.path(&format!("worktree-{run}")), Instant::now());
    git(&world.site.path, &["worktree", "add", "--quiet", folder.to_str().unwrap()]);
    start.elapsed().as_secs_f64() * 1000.0 + task::bare(world, &folder).0
}

/// Neither side pays for writing out the other's files.
fn after_sync(measure: impl FnOnce() -> f64) -> f64 {
    assert!(std::process::Command::new("sync").status().unwrap().success());
    measure()
}

pub fn run() {
    let worlds = [large_world(), large_world()];
    let pair = |run| (after_sync(|| task::ours(&worlds[0]).0), after_sync(|| by_hand(&worlds[1], run)));
    // The first pair sets up each home, so it is not shown.
    pair(0);
    targets::print_heading();
    for run in 1..=RUNS {
        let (ours, theirs) = pair(run);
        let what = format!("A task on {FILES} files, run {run}, ms");
        compare(&what, &[ours], ("By hand", &[theirs]), Target::Within(1.0));
    }
}
