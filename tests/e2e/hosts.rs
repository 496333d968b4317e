//! Several workers on one board.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::*;

const URL: &str = "AGENT_WORKER_POSTGRES_URL";

fn with_postgres(board: Board, lease: &str) -> (World, Postgres) {
    let (mut world, postgres) = (World::new(board), Postgres::start());
    world.bind("claim: postgres");
    world
        .set_env(URL, &postgres.url())
        .configure(&format!("poll_seconds: 0.2\npostgres: {{lease: {lease}}}"));
    (world, postgres)
}

/// The first session waits at the gate. Later ones behave well.
fn hold_first_session(world: &World) -> Gate {
    let gate = Gate::new();
    let mut reply = Some(say("I was first.").held_by(&gate));
    world.model.respond_with(move |_| reply.take());
    gate
}

/// Its session lives on at the gate.
fn kill_first_host_mid_run(world: &World) -> (Card, Gate, [Host<'_>; 2]) {
    let (card, gate) = (world.add(task("Fix it")), hold_first_session(world));
    let [first, second] = ["first", "second"].map(|name| world.add_host(name));
    let daemon = first.daemon();
    gate.wait();
    daemon.kill();
    (card, gate, [first, second])
}

fn leases(postgres: &Postgres) -> String {
    postgres.sql("SELECT count(claim) FROM agent_worker_claims")
}

/// `HOSTS_CARDS` sets the number of cards.
fn four_workers_run_each_card_once(mut world: World, claim: &str) {
    let count = std::env::var("HOSTS_CARDS").map_or(12, |count| count.parse().unwrap());
    let (started, lag) = (world.path("started"), Duration::from_secs(2));
    let result = json!({"type": "result", "subtype": "success", "num_turns": 1, "result": "Done."});
    let session = format!("echo \"$AGENT_WORKER_TASK_ID\" >>{}; {}", started.display(), emit(&result));
    world.use_claude(&fake_claude(&session)).configure("poll_seconds: 0.2").bind(&format!("claim: {claim}"));
    let cards: Vec<_> = (0..count).map(|number| world.add(task(&format!("Card {number}")))).collect();
    world.notion().set_lag(lag);
    let hosts = ["a", "b", "c", "d"].map(|name| world.add_host(name));

    let began = Instant::now();
    let daemons = hosts.each_ref().map(Host::daemon);
    cards.iter().for_each(|card| card.wait_for_status("Review"));
    let (took, requests) = (began.elapsed(), world.notion().requests().len());
    for mut daemon in daemons {
        daemon.signal(Signal::SIGTERM);
        daemon.wait().exits(0);
    }

    let shares = hosts.each_ref().map(|host| host.runs().len());
    println!("claim: {claim}: {count} cards in {took:.1?}, shared as {shares:?}, with {requests} requests");
    let started = read_file(&started);
    assert_eq!([started.lines().count(), HashSet::<_>::from_iter(started.lines()).len()], [count; 2]);
    assert_eq!(shares.iter().sum::<usize>(), count);
    assert!(shares.iter().filter(|share| **share > 0).count() > 1, "one worker took all");
    for card in cards {
        assert_eq!(world.notion().status_writes(&card.id).last().unwrap(), "Review");
    }
}

#[test]
fn with_postgres_four_workers_run_each_card_once() {
    let (mut world, postgres) = (World::new(Board::Notion), Postgres::start());
    world.set_env(URL, &postgres.url());
    four_workers_run_each_card_once(world, "postgres");
    assert_eq!(leases(&postgres), "0");
}

#[test]
fn with_comments_four_workers_run_each_card_once() {
    let mut world = World::new(Board::Notion);
    world.configure("notion: {claim_wait: 50ms}");
    four_workers_run_each_card_once(world, "comments");
}

#[test]
fn a_killed_workers_card_is_finished_by_another() {
    let (world, _postgres) = with_postgres(Board::Folder, "4s");
    let (card, _gate, [first, second]) = kill_first_host_mid_run(&world);

    let _daemon = second.daemon();
    card.wait_for_status("Review");

    let workspace = only(first.runs()).workspace().display().to_string();
    assert_has(&card.notes()[0], &["has gone silent", "The earlier work is on", &workspace]);
    assert_eq!(second.outcomes(), ["done"]);

    let before = read_file(&card.file());
    first.run(&["once"]);
    assert_eq!((first.outcomes(), read_file(&card.file())), (vec!["cancelled".to_string()], before));
}

#[test]
fn a_take_over_waits_for_a_pause_and_for_the_card_and_holds_up_no_other() {
    let (world, postgres) = with_postgres(Board::Notion, "4s");
    let (card, _gate, [first, second]) = kill_first_host_mid_run(&world);
    let has_lapsed = || postgres.sql("SELECT expires_at < now() FROM agent_worker_claims") == "t";
    wait_until("the lease has run out", has_lapsed);

    second.run(&["pause"]).exits(0);
    second.run(&["once"]);
    assert!(has_lapsed() && card.notes().is_empty());

    second.run(&["resume"]).exits(0);
    let other = world.add(task("Other work"));
    (0..3).for_each(|_| world.notion().fail_next(&card.id, notion::Fault::Unavailable));
    second.run(&["once"]).says(&["cannot be taken over yet"]);
    assert_eq!([card.status(), other.status()], ["In progress", "Review"]);

    second.run(&["once"]).exits(0);
    assert_eq!(card.status(), "Review");
    first.run(&["once"]);
}

#[test]
fn a_worker_that_was_frozen_past_its_lease_writes_nothing_more() {
    let (mut world, _postgres) = with_postgres(Board::Notion, "4s");
    let published = world.path("published");
    world.configure(&format!("tasks: {{after: [touch, {}]}}", published.display()));
    let card = world.add(task("Fix it"));
    let [first_gate, second_gate] = [(); 2].map(|()| hold_first_session(&world));
    let [first, second] = ["first", "second"].map(|name| world.add_host(name));
    let token = world.notion().add_token();
    let mut frozen = Running::start(first.command(&["run"]).env(world.token_variable(), &token));
    first_gate.wait();
    frozen.signal(Signal::SIGSTOP);
    // Its session finishes meanwhile, so it wakes with a result to hand back to a card that is In progress.
    first_gate.open();
    let _daemon = second.daemon();
    second_gate.wait();
    world.notion().take_requests();

    frozen.signal(Signal::SIGCONT);
    wait_until("its run has ended", || first.outcomes() == ["cancelled"]);
    frozen.signal(Signal::SIGTERM);
    frozen.wait().exits(0);

    assert_has(only(first.runs()).reason(), &["Another host"]);
    let is_to_card = |write: &notion::Request| write.path.contains(&card.id) || write.path == "/comments";
    let late: Vec<_> =
        world.notion().writes().into_iter().filter(|write| write.token == token).filter(is_to_card).collect();
    assert!(late.is_empty() && !published.exists(), "{late:?}");
    assert_eq!(card.status(), "In progress");
    second_gate.open();
    card.wait_for_status("Review");
}

#[test]
fn a_run_keeps_its_lease_and_stops_when_it_cannot() {
    let (world, mut postgres) = with_postgres(Board::Folder, "4s");
    let (card, gate) = (world.add(task("Fix it")), hold_first_session(&world));
    let host = world.add_host("host");
    let _daemon = host.daemon();
    gate.wait();
    let first_end = postgres.sql("SELECT expires_at FROM agent_worker_claims");
    let is_renewed = format!("SELECT now() > '{first_end}' AND expires_at > now() FROM agent_worker_claims");
    wait_until("the run has outlasted a lease", || postgres.sql(&is_renewed) == "t");
    let before = read_file(&card.file());

    postgres.stop();
    wait_until("the run has stopped", || host.outcomes() == ["interrupted"]);
    assert_has(only(host.runs()).reason(), &["could not be renewed"]);
    assert_eq!(read_file(&card.file()), before);

    postgres.start_again();
    card.wait_for_status("Review");
    let runs = host.runs();
    assert_eq!((runs.len(), &runs[0].session_id), (2, &runs[1].session_id));
}

#[test]
fn without_postgres_nothing_is_claimed_and_status_says_why() {
    let (mut world, mut postgres) = with_postgres(Board::Folder, "1m");
    let card = world.add(task("Fix it"));
    let before = snapshot(&world.layer());
    world.run(&["once", "--dry-run"]).exits(0).says(&["would claim"]);
    world.run(&["doctor"]).says(&["several hosts can share this board"]);
    assert_eq!(postgres.sql("SELECT count(*) FROM pg_tables WHERE tablename LIKE 'agent%'"), "0");
    assert_eq!(snapshot(&world.layer()), before);

    postgres.stop();
    let why = ["PostgreSQL cannot be used", "refused"];
    world.run(&["once", "--dry-run"]).exits(1).says(&why);
    world.run(&["doctor"]).exits(1).says(&["FAIL  acme: claim"]).says(&why);
    world.set_env(URL, "").once().exits(2).says(&[URL, "is not set"]);
    let daemon = world.set_env(URL, &postgres.url()).daemon();
    daemon.wait_for_output(why[0]);
    wait_until("status says why", || world.run(&["status"]).text().contains(why[0]));
    assert_eq!((card.status().as_str(), world.runs().len()), ("Ready", 0));

    postgres.start_again();
    card.wait_for_status("Review");
    wait_until("status is clear", || !world.run(&["status"]).text().contains(why[0]));
}

#[test]
fn the_url_reaches_no_child_and_no_record() {
    let (mut world, postgres) = with_postgres(Board::Folder, "1m");
    world.env.remove(URL);
    write_file(&world.config_file().with_file_name("env"), format!("CLAIMS={}\n", postgres.url()));
    world.configure("postgres: {url_env: CLAIMS}").allow_bash();
    let card = world.add(task("Fix it"));
    world.model.script([bash("env"), journal("Done", "It is."), say(&format!("I guess {PASSWORD}."))]);

    world.once().exits(0);

    let environment = world.model.last_request().tool_results().remove(0);
    assert!(environment.contains("AGENT_WORKER_TASK_ID") && !environment.contains(PASSWORD));
    assert_has(&card.report(), &["I guess [masked]."]);
    assert_eq!(files_holding(&world.state_dir(), PASSWORD), Vec::<std::path::PathBuf>::new());
}

#[test]
fn feedback_waits_for_the_host_that_has_the_workspace_while_it_lives() {
    let (world, postgres) = with_postgres(Board::Folder, "10m");
    let card = world.add(task("Fix it"));
    let [first, second] = ["first", "second"].map(|name| world.add_host(name));
    first.run(&["once"]).exits(0);

    card.comment("Shorter, please.");
    card.move_to("Ready");
    second.run(&["once"]).exits(0);
    assert_eq!(card.status(), "Ready");
    first.run(&["once"]);
    let runs = first.runs();
    assert_eq!((runs.len(), &runs[0].session_id), (2, &runs[1].session_id));

    card.move_to("Ready");
    postgres.sql("UPDATE agent_worker_hosts SET alive_until = now()");
    second.run(&["once"]).exits(0);
    assert_eq!(card.status(), "Review");
    assert_has(&card.notes()[2], &["Another host takes", &runs[0].workspace().display().to_string()]);
}

#[test]
fn a_shared_job_runs_on_one_host_and_so_does_what_needs_it() {
    let (mut world, mut postgres) = (World::new(Board::Folder), Postgres::start());
    let ran = world.path("ran");
    for (name, keys) in [
        ("a-cron", "shared: true\ncron: '0 0 1 1 *'\ngrace: 366d"),
        ("b-interval", "shared: true\nevery_minutes: 60"),
        ("c-follower", "needs: [b-interval]\nevery_minutes: 60"),
        ("d-own", "every_minutes: 60"),
    ] {
        world.add_job(name, &format!("{keys}\nargv: [sh, -c, 'echo {name} >>{}']", ran.display()));
    }
    let step = format!("{{argv: [sh, -c, 'echo e-flow >>{}']}}", ran.display());
    world.add_job("e-flow", &format!("shared: true\nevery_minutes: 60\nsteps: [{step}, {step}]"));
    world.run(&["jobs"]).says(&["a-cron.yaml: shared: a shared job needs PostgreSQL", URL]);
    world.set_env(URL, &postgres.url());
    let hosts = ["a", "b", "c"].map(|name| world.add_host(name));
    let counts =
        || ["a-cron", "b-interval", "c-follower", "d-own"].map(|name| read_file(&ran).matches(name).count());

    for once in hosts.each_ref().map(|host| Running::start(&mut host.command(&["once"]))) {
        once.wait().exits(0);
    }
    assert_eq!(counts(), [1, 1, 1, 3]);
    assert_eq!(read_file(&ran).matches("e-flow").count(), 2);
    let listed: String = hosts.iter().map(|host| host.run(&["jobs"]).text()).collect();
    assert_eq!(listed.matches("elsewhere:").count(), 8, "{listed}");

    postgres.stop();
    world.once().exits(1).says(&["\"a-cron\" does not start", "PostgreSQL cannot be used"]);
    world.run(&["doctor"]).exits(1).says(&["FAIL  shared jobs"]);
    world.run(&["jobs", "run", "a-cron"]).exits(0);
    assert_eq!(counts(), [2, 1, 1, 4]);
}
