//! What a task and an idle poll cost in requests and bytes. The benchmark has the times.

use std::time::Instant;

use crate::support::*;

#[test]
fn an_idle_poll_is_one_request_for_each_org() {
    let mut world = World::new(Board::Notion);
    let other = world.add_org("other", Board::Notion);
    let start = Instant::now();
    let _daemon = world.daemon();

    for org in [world.notion(), other.notion()] {
        let query = format!("POST /data_sources/{}/query", org.tasks.source);
        let polls = wait_for("it has polled", || {
            let own = org.requests().into_iter().filter(|request| request.token == org.token);
            let lines = own.map(|request| request.line()).skip_while(|line| *line != query);
            Some(Vec::from_iter(lines)).filter(|lines| lines.len() >= 8)
        });
        assert!(polls.iter().all(|line| *line == query), "{polls:#?}");
        // A slow machine only makes this easier.
        assert!(polls.len() as f64 <= start.elapsed().as_secs_f64() * 5.0 + 1.0);
    }
}

#[test]
fn a_task_takes_at_most_twelve_requests() {
    let mut world = World::new(Board::Notion);
    let cards = ["A", "B", "C"].map(|title| world.add(task(title)));

    let _daemon = world.configure("poll_seconds: 3600").spawn(&["run"]);
    wait_until("the last card is claimed", || cards[2].status() != "Ready");

    // The first task also reads the activity log's columns.
    let second = &world.notion().requests_between_claims()[1];
    assert_eq!(cards[1].status(), "Review");
    assert!(second.len() <= 12, "{second:#?}");
}

#[test]
fn a_task_opens_with_fewer_bytes_than_a_bare_claude() {
    let world = World::new(Board::Folder);
    world.add(task("Write the result"));
    world.once().exits(0);
    let ours = world.model.requests()[0].bytes();

    world.model.script([say("Done.")]);
    let mut claude = world.command(real_claude());
    claude.env("ANTHROPIC_BASE_URL", world.model.url()).current_dir(&world.site.path);
    Running::start(claude.args(["-p", "Write the result"])).wait().exits(0);

    let bare = world.model.last_request();
    assert_eq!(bare.turn(), 0);
    assert!(ours < bare.bytes(), "{ours} against {}", bare.bytes());
    let git_parts = ["gitStatus", "Co-Authored-By"];
    assert_has(&bare.body.to_string(), &git_parts);
    assert_lacks(&world.model.requests()[0].body.to_string(), &git_parts);
}
