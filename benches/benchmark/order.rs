//! Writes `link/order.ld`: the functions that a daemon runs while it starts and idles, as callgrind sees them.

use std::collections::{BTreeSet, HashSet};
use std::process::Command;
use std::time::Duration;

use regex_lite::Regex;

use crate::background::Background;
use crate::measure;
use crate::support::*;

pub const WRITE_ORDER: &str = "--write-order";
const IDLE: Duration = Duration::from_secs(5);

/// Of a first start and a later one.
fn called_in(world: &mut World) -> HashSet<String> {
    let profile = world.path("callgrind.out");
    world.configure("poll_seconds: 1");
    let start = |_| {
        let mut valgrind = world.command("valgrind");
        valgrind.args(["--tool=callgrind", "--demangle=no", "--compress-strings=no", "--separate-recs=1"]);
        valgrind.arg(format!("--callgrind-out-file={}", profile.display())).args([&measure::binary(), "run"]);
        let daemon = Background::start(valgrind);
        daemon.wait_for_output("started as pid");
        std::thread::sleep(IDLE);
        daemon.stop();
        Vec::from_iter(
            read_file(&profile).lines().filter_map(|line| line.strip_prefix("fn=")).map(String::from),
        )
    };
    (0..2).flat_map(start).collect()
}

pub fn write() {
    let symbols = Command::new("nm").args(["--defined-only", &measure::binary()]).output().unwrap().stdout;
    let rows = std::str::from_utf8(&symbols).unwrap().lines();
    let symbols = Vec::from_iter(rows.filter_map(|row| row.split(' ').next().zip(row.rsplit(' ').next())));
    assert!(!symbols.is_empty(), "the binary is stripped; run scripts/order-code.sh");
    // These parts of a name change from build to build.
    let hashes =
        Regex::new(r"17h[0-9a-f]{16}E.*|Cs[0-9A-Za-z]{9,12}_|\.(\d+$|(llvm|part|isra|constprop)\..*)")
            .unwrap();

    let (mut https, _front) = measure::world_over_https();
    let mut with_job = World::new(Board::Folder);
    with_job.add_job("tick", "every_minutes: 60\nargv: [\"true\"]");
    let (mut listed, mut lines) = (BTreeSet::new(), String::new());
    for world in [&mut World::new(Board::Notion), &mut World::new(Board::Folder), &mut https, &mut with_job] {
        // Identical functions share an address, and callgrind reports only one of their names.
        let called = called_in(world);
        let addresses: HashSet<_> =
            symbols.iter().filter(|(_, name)| called.contains(*name)).map(|(address, _)| address).collect();
        let names = symbols.iter().filter(|(address, _)| addresses.contains(address));
        let patterns = BTreeSet::from_iter(names.map(|(_, name)| hashes.replace_all(name, "*").into_owned()));
        let new = patterns.into_iter().filter(|pattern| listed.insert(pattern.clone()));
        lines += &format!("  *(\n{}  )\n", String::from_iter(new.map(|it| format!("    .text*.{it}\n"))));
    }
    let heading = "/* Written by scripts/order-code.sh. A name that no longer exists does no harm. */";
    let script = format!("{heading}\nSECTIONS {{ .text.idle : {{\n{lines}}} }} INSERT BEFORE .text;\n");
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/link/order.ld"), script).unwrap();
    println!("link/order.ld lists {} names.", listed.len());
}
