//! `mirror` and `recall` on a folder board's activity log, beside a bare `claude -p`.

use crate::measure::{self, COOLING, Sample, print_row};
use crate::support::*;

const SIZES: [usize; 2] = [5_000, 50_000];
const VOCABULARY: f64 = 30_000.0;
const ENTRY_WORDS: usize = 120;
const QUERY_WORDS: usize = 60;
const BUILDS: usize = 3;
const ROUNDS: usize = 7;
const RECALLS_PER_ROUND: usize = 3;

/// Made-up words whose frequencies follow Zipf's law, as those of real text do.
fn prose(random: &mut fastrand::Rng, words: usize) -> String {
    const SYLLABLES: [&str; 16] =
        ["ba", "ko", "mi", "tu", "ra", "ne", "vo", "li", "du", "fa", "go", "pi", "zu", "ha", "jo", "wa"];
    let mut text = String::new();
    for _ in 0..words {
        let mut rank = VOCABULARY.powf(random.f64()) as usize + SYLLABLES.len();
        while rank > 0 {
            text += SYLLABLES[rank % SYLLABLES.len()];
            rank /= SYLLABLES.len();
        }
        text.push(' ');
    }
    text
}

/// The title and body of an entry.
fn entry(number: usize) -> (String, String) {
    let random = &mut fastrand::Rng::with_seed(number as u64);
    (prose(random, 6), prose(random, ENTRY_WORDS))
}

fn mirror(world: &World, expected_reads: usize) -> Sample {
    let sample = measure::worker(world, &["mirror", "--json"]);
    let report: Value = serde_json::from_str(&sample.stdout).unwrap();
    let journal = report["sources"].as_array().unwrap().iter().find(|tally| tally["source"] == "journal");
    assert_eq!(journal.unwrap()["read"], expected_reads);
    sample
}

/// For a task that shares a third of its words with one entry.
fn recall(world: &World, number: usize) -> (Sample, bool) {
    let (title, body) = entry(number);
    let shared: Vec<_> = body.split(' ').take(QUERY_WORDS / 3).collect();
    let other = prose(&mut fastrand::Rng::with_seed(!(number as u64)), QUERY_WORDS - shared.len());
    let sample = measure::worker(world, &["recall", "acme", &format!("{} {other}", shared.join(" "))]);
    let is_found = sample.stdout.contains(title.trim());
    (sample, is_found)
}

pub fn run() {
    measure::print_heading();
    let mut verdicts = Vec::new();
    for size in SIZES {
        let world = World::new(Board::Folder);
        for number in 0..size {
            let (title, body) = entry(number);
            let text = format!("---\ntitle: {title}\nsession: session:{number}\n---\n{body}\n");
            write_file(&world.layer().join(format!("log/{number}.md")), text);
        }
        std::thread::sleep(COOLING);
        let build = |_| {
            let _ = std::fs::remove_dir_all(world.state_dir());
            mirror(&world, size)
        };
        print_row(&format!("First `mirror`, {size} entries"), &Vec::from_iter((0..BUILDS).map(build)));
        print_row(
            &format!("`mirror` with nothing changed, {size}"),
            &Vec::from_iter((0..BUILDS).map(|_| mirror(&world, 0))),
        );

        // In turns, so that a busy machine slows both alike. The CLI's first start sets up its home.
        measure::bare_claude(&world);
        let (mut recalls, mut bare, mut found) = (Vec::new(), Vec::new(), 0);
        for _ in 0..ROUNDS {
            bare.push(measure::bare_claude(&world));
            for _ in 0..RECALLS_PER_ROUND {
                let (sample, is_found) = recall(&world, recalls.len() * 199);
                found += usize::from(is_found);
                recalls.push(sample);
            }
        }
        print_row(&format!("`recall`, {size}"), &recalls);
        print_row("Bare one-turn `claude -p`", &bare);
        let time = |samples: &[Sample]| measure::median(samples.iter().map(|sample| sample.milliseconds));
        verdicts.push(format!(
            "At {size} entries, recall takes {:.1}% of the time of `claude -p`, and found the planted entry {found} of {} times. The index is {} MiB.",
            100.0 * time(&recalls) / time(&bare),
            recalls.len(),
            world.state_dir().join("mirror/acme.db").metadata().unwrap().len() >> 20,
        ));
    }
    println!("\n{}", verdicts.join("\n"));
}
