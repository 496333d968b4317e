//! `review`, a round's update and `accept`, at a usual size and at ten times that.

use std::path::Path;

use crate::measure::{self, Sample};
use crate::support::*;

const FILES: [usize; 2] = [200, 2_000];
const CARDS: [usize; 2] = [5, 50];
const COMMITS: [usize; 2] = [100, 1_000];
/// The exit code of each run here, since the instant CLI writes no journal entry.
const FLAGGED: i32 = 3;
const STEPS: [&str; 3] = ["`review`", "A round, with its update", "`accept`"];

#[derive(Clone, Copy)]
struct Size {
    /// The task edits so many files and adds as many. The checkout has as many that git ignores.
    files: usize,
    /// In Review.
    cards: usize,
    /// The base gains so many before the round, and again before `accept`.
    commits: usize,
}

const LEAST: Size = Size { files: 1, cards: 1, commits: 1 };

fn write_files(repo: &Path, count: usize, extension: &str, lines: usize) {
    for file in 0..count {
        let text = String::from_iter((0..lines).map(|line| format!("const value{line} = {file};\n")));
        write_file(&repo.join(format!("src/{}/file{file}.{extension}", file / 50)), text);
    }
}

/// Each commit changes one of 50 files that no task touches.
fn move_base(world: &World, commits: usize, mark: &str) {
    let mut stream = String::new();
    for commit in 0..commits {
        let (text, file) = (format!("{mark} {commit}\n"), commit % 50);
        let data = format!("data {}\n{text}", text.len());
        let parent = if commit == 0 { "from refs/heads/main^0\n" } else { "" };
        stream += "commit refs/heads/main\ncommitter Test <test@example.invalid> 1700000000 +0000\n";
        stream += &format!("{data}{parent}M 100644 inline notes/{file}.txt\n{data}\n");
    }
    write_file(&world.path("commits"), stream);
    let mut import = world.command("git");
    import.args(["fast-import", "--quiet"]).current_dir(&world.site.remote);
    assert!(import.stdin(std::fs::File::open(world.path("commits")).unwrap()).status().unwrap().success());
    world.site.git(&["pull", "-q", "--ff-only"]);
}

/// One sample for each of `STEPS`.
fn measure_steps(Size { files, cards, commits }: Size) -> [Sample; 3] {
    let mut world = World::for_merging(Board::Folder);
    world.use_instant_claude();
    write_files(&world.site.path, files, "js", 20);
    world.site.git(&["add", "."]);
    world.site.publish(".gitignore", "*.map\n");
    write_files(&world.site.path, files, "map", 1);
    let ids = Vec::from_iter((0..cards).map(|number| world.add_plain(number, "Ready", None)));
    for _ in &ids {
        measure::worker_exiting(&world, &["once"], FLAGGED);
    }
    let workspaces =
        Vec::from_iter(ids.iter().map(|id| world.workspaces_dir().join("acme").join(id).join("site")));
    for workspace in &workspaces {
        write_files(workspace, files, "js", 21);
        write_files(workspace, files, "ts", 20);
    }
    move_base(&world, commits, "first");

    let review = measure::worker(&world, &["review", "--json"]);
    let listed: Value = serde_json::from_str(&review.stdout).unwrap();
    let listed = listed.as_array().unwrap();
    assert_eq!(listed.len(), cards);
    assert!(listed.iter().all(|card| card["files"] == 2 * files && card["behind"] == commits), "{listed:?}");

    measure::worker(&world, &["send-back", &ids[0], "Look again."]);
    let round = measure::worker_exiting(&world, &["once"], FLAGGED);
    assert_has(&read_file(&workspaces[0].join("notes/0.txt")), &["first"]);

    move_base(&world, commits, "second");
    let accept = measure::worker(&world, &["accept", &ids[0], "--force"]);
    assert_eq!(world.site.git(&["show", "--name-only", "--format="]).lines().count(), 2 * files);
    [review, round, accept]
}

fn compare(what: &str, sizes: [usize; 2], size: fn(usize) -> Size) {
    let [small, large] = sizes.map(|count| measure_steps(size(count)));
    for ((step, small), large) in STEPS.iter().zip(small).zip(large) {
        let pair = |small: f64, large: f64| format!("{small:.0}, {large:.0} | {:.1}", large / small);
        let (wall, cpu) = (pair(small.milliseconds, large.milliseconds), pair(small.cpu_ms, large.cpu_ms));
        println!("| {step} | {what} | {}, {} | {wall} | {cpu} |", sizes[0], sizes[1]);
    }
}

pub fn run() {
    println!(
        "| What | Grows | Sizes | Time, ms | Ratio | CPU time, ms | Ratio |\n|---|---|---|---|---|---|---|"
    );
    compare("Files edited, and added", FILES, |files| Size { files, ..LEAST });
    compare("Cards in Review", CARDS, |cards| Size { cards, ..LEAST });
    compare("New commits of the base", COMMITS, |commits| Size { commits, ..LEAST });
}
