//! What holds on every tracker. Each scenario is long, since each runs once for each of them.

use std::collections::BTreeSet;

use crate::support::github::GitHub;
use crate::support::postgres::Postgres;
use crate::support::*;

/// Makes a test of each `fn name(board: Board)` for each of the boards, in a module named after the board.
macro_rules! on_boards {
    ($($module:ident: $board:ident $own:tt),+; all: $all:tt) => {$(
        mod $module {
            on_boards!(@ $board $all);
            on_boards!(@ $board $own);
        }
    )+};
    (@ $board:ident [$($name:ident),* $(,)?]) => {$(
        #[test]
        fn $name() {
            super::$name(crate::support::Board::$board);
        }
    )*};
}

on_boards!(
    folder: Folder [],
    notion: Notion [an_idle_poll_is_one_request],
    linear: Linear [an_idle_poll_is_one_request],
    gitea: Gitea [an_idle_poll_is_one_request, a_persons_merge_closes_the_issue_and_frees_the_next],
    github: GitHub [an_idle_poll_is_one_request, a_persons_merge_closes_the_issue_and_frees_the_next];
    all: [
        a_card_goes_through_feedback_and_a_question_to_done,
        what_is_filed_waits_and_what_was_done_is_remembered,
        cards_run_by_priority_and_age_after_their_blockers,
        two_workers_run_each_card_once,
    ]
);

fn is_forge(board: Board) -> bool {
    matches!(board, Board::Gitea | Board::GitHub)
}

/// Loses the answer to the write of each text. A folder has no answers.
fn lose_answers(world: &World, texts: &[&str]) -> usize {
    let texts = if world.board() == Board::Folder { &[] } else { texts };
    texts.iter().for_each(|text| world.tracker().lose_answer_to(text));
    texts.len()
}

fn titled(world: &World, title: &str) -> Card {
    let is_it = |card: &Card| card.text().lines().take(2).any(|line| line.contains(title));
    only(world.cards().into_iter().filter(is_it).collect())
}

fn a_card_goes_through_feedback_and_a_question_to_done(board: Board) {
    let mut world = World::for_merging(board);
    let forge = (!is_forge(board)).then(|| GitHub::start(&world.site.remote));
    if let Some(forge) = &forge {
        world.configure_org("acme", &forge.settings()).set_env("FORGE_TOKEN", crate::support::github::TOKEN);
    }
    if board == Board::Notion {
        world.bind("properties: {model: model}");
    }
    let new = task("Paint the door").body("It should be friendly.").label("bug");
    let card = world.add(new.setting("model", "haiku").file("notes.txt", "The door is oak."));
    card.comment("An early remark.");
    let (gate, lost) = (Gate::new(), lose_answers(&world, &["It is primed."]));
    world.model.script([
        write("door.txt", "primed").held_by(&gate),
        journal("Primed", "One coat."),
        say("It is primed."),
    ]);

    let once = world.spawn(&["once"]);
    gate.wait();
    assert_eq!(card.status(), "In progress");
    let request = world.model.last_request();
    assert_has(&request.prompt(), &["Paint the door", "It should be friendly.", "An early remark."]);
    assert_has(request.body["model"].as_str().unwrap(), &["haiku"]);
    let prompt = request.prompt();
    let saved = prompt.lines().find_map(|line| line.split_once("notes.txt: saved as ")).expect(&prompt).1;
    assert_eq!(read_file(saved.as_ref()), "The door is oak.");
    gate.open();
    once.wait().exits(0);

    let (first, entry) = (world.last_run(), only(world.entries()));
    assert_eq!((&*card.status(), world.tracker().lost_answers()), ("Review", lost));
    assert_has(&card.report(), &["It is primed.", "`model: haiku`"]);
    assert_eq!((&*entry.title, entry.is_draft, entry.session), ("Primed", false, first.token()));
    assert!(first.workspace().ends_with("site"));

    card.comment("Give it a colour.");
    card.move_to("Ready");
    let question = json!({"key": "colour", "title": "Red or blue?", "body": "Both fit."});
    world.model.script([tool("mcp__worker__request_attention", question), say("I need a colour.")]);
    world.once().exits(0);
    assert_eq!((&*card.status(), world.last_run().outcome()), ("Blocked", "waiting"));
    assert_has(card.notes().last().unwrap(), &["Red or blue?"]);
    world.once().exits(0);
    assert_eq!(world.runs().len(), 2, "the worker's own question is no answer");

    card.comment("Blue, please.");
    world.model.script([write("colour.txt", "blue"), journal("Painted", "Blue."), say("It is blue.")]);
    world.once().exits(0);
    assert_eq!((&*card.status(), world.json("attention")), ("Review", json!([])));
    assert_eq!(only(world.json("review").as_array().unwrap().clone())["task_id"], card.id);

    world.run(&["send-back", &card.id, "Add a knob."]).exits(0);
    assert_eq!((&*card.status(), world.json("review")), ("Ready", json!([])));
    world.model.script([
        write("knob.txt", "brass"),
        journal("Finished", "With a knob."),
        say("It has a knob."),
    ]);
    world.once().exits(0);

    let heard = world.model.last_request().conversation();
    let said = ["An early remark.", "Give it a colour.", "Blue, please.", "Add a knob."];
    assert_in_order(&heard, &said);
    assert_eq!(said.map(|words| heard.matches(words).count()), [1; 4], "{heard}");
    assert_lacks(&heard, &["Used from the card", "— agent-worker"]);
    assert!(world.runs().iter().all(|run| run.session_id == first.session_id));
    assert_eq!(only(world.entries()).title, "Finished");

    world.run(&["publish", &card.id]).exits(0);
    assert_eq!(card.status(), "Review");
    assert_lacks(&world.run(&["accept", &card.id]).exits(0).text(), &["is dropped"]);

    let (pulls, labels) = match board {
        Board::Gitea => (world.gitea().project.pulls(), Some(world.gitea().labels(&card.id))),
        Board::GitHub => (world.github().pulls(), Some(world.github().labels(&card.id))),
        _ => (forge.unwrap().pulls(), None),
    };
    assert_eq!((&*card.status(), &only(pulls)["merged"]), ("Done", &json!(true)));
    assert_eq!(labels, is_forge(board).then(|| vec!["bug".into(), "model:haiku".into()]));
    assert_eq!(world.site.git(&["ls-files"]), "README.md\ncolour.txt\ndoor.txt\nknob.txt");
    assert_eq!((world.json("review"), world.alerts()), (json!([]), vec![]));
}

fn what_is_filed_waits_and_what_was_done_is_remembered(board: Board) {
    const FACT: &str = "The invoice export needs LEDGER_TZ set to UTC.";
    let world = World::new(board);
    world.add(task("Old invoice export").body("The invoice export lives in billing.").status("Done"));
    let lost = lose_answers(&world, &["Look into the export", "Speed up the invoice export"]);

    world.run(&["add", "Look into the export", "--repo", "site", "--body", "Say héllo."]).exits(0);
    let parent = titled(&world, "Look into the export");
    world.once().exits(0);
    assert_eq!((&*parent.status(), world.runs().len()), ("Not started", 0));

    world.run(&["release", &parent.id, "--org", "acme"]).exits(0);
    let propose = |key: &str, title: &str, blockers: &[&str]| {
        let part = json!({"key": key, "title": title, "body": "Do this part.", "blocked_by": blockers});
        tool("mcp__worker__propose_task", part)
    };
    world.model.script([
        propose("speed", "Speed up the invoice export", &[]),
        propose("tell", "Tell the accountants", &["speed"]),
        journal("Invoice export", FACT),
        say("Split in two."),
    ]);
    world.once();
    wait_until("nothing is left to send", || world.once().code == Some(0));
    assert_has(&world.model.last_request().prompt(), &["Say héllo."]);
    let [first, second] =
        ["Speed up the invoice export", "Tell the accountants"].map(|title| titled(&world, title));
    assert_eq!([&parent, &first, &second].map(Card::status), ["Review", "Not started", "Not started"]);
    assert_eq!((world.cards().len(), world.tracker().lost_answers()), (4, lost));
    assert_has(&parent.report(), &["2 tasks proposed"]);

    world.run(&["release", &second.id, "--org", "acme"]).exits(0);
    world.run(&["once", "--dry-run"]).says(&["blocked by", "Speed up the invoice export"]);

    world.add(task("Test the invoice export").body("Mind LEDGER_TZ and billing."));
    world.run(&["mirror"]).exits(0);
    let next = world.run(&["once", "--dry-run", "--show-prompt"]).exits(0);
    next.says(&[FACT, "The invoice export lives in billing."]);
}

/// A CLI that only writes down its task's title. Returns what it has written so far.
fn record_sessions(world: &mut World) -> impl Fn() -> Vec<String> + use<> {
    let (file, result) = (
        world.path("started"),
        json!({"type": "result", "subtype": "success", "num_turns": 1, "result": "Done."}),
    );
    write_file(&file, "");
    let session = format!("echo \"$AGENT_WORKER_TASK_TITLE\" >>{}; {}", file.display(), emit(&result));
    world.use_claude(&fake_claude(&session)).configure("poll_seconds: 0.2");
    move || read_file(&file).lines().map(String::from).collect()
}

fn cards_run_by_priority_and_age_after_their_blockers(board: Board) {
    let mut world = World::new(board);
    let started = record_sessions(&mut world);
    let unreleased = world.add(task("Unreleased").priority(1).status("Not started"));
    world.add(task("Trashed").priority(1)).trash();
    let plain = world.add(task("Plain"));
    let older = world.add(task("Older").priority(3));
    world.add(task("Younger").priority(3));
    let blocked = world.add(task("Blocked").priority(1).blocked_by(&older));
    world.add(task("Urgent").priority(2));

    let _daemon = world.daemon();
    plain.wait_for_status("Review");
    assert_eq!(started(), ["Urgent", "Older", "Younger", "Plain"]);
    assert_eq!([blocked.status(), unreleased.status()], ["Ready", "Not started"]);

    older.move_to("Done");
    blocked.wait_for_status("Review");
    assert_eq!((started().len(), unreleased.notes().len(), blocked.notes().len()), (5, 0, 1));
}

fn two_workers_run_each_card_once(board: Board) {
    let (mut world, postgres) = (World::new(board), Postgres::start());
    let (started, go) = (world.path("started"), world.path("go"));
    write_file(&started, "");
    // No session ends before both workers have one.
    let session = format!(
        "echo \"$AGENT_WORKER_TASK_ID\" >>{}; until [ -e {} ]; do sleep 0.05; done; {}",
        started.display(),
        go.display(),
        emit(&json!({"type": "result", "subtype": "success", "num_turns": 1, "result": "Done."}))
    );
    world.use_claude(&fake_claude(&session)).configure("poll_seconds: 0.2");
    world.set_env("AGENT_WORKER_POSTGRES_URL", &postgres.url()).bind("claim: postgres");
    let cards = ["A", "B", "C", "D"].map(|title| world.add(task(title)));
    let hosts = ["first", "second"].map(|name| world.add_host(name));

    let daemons = hosts.each_ref().map(Host::daemon);
    wait_until("both workers have a session", || read_file(&started).lines().count() >= 2);
    write_file(&go, "");
    cards.iter().for_each(|card| card.wait_for_status("Review"));
    for mut daemon in daemons {
        daemon.signal(Signal::SIGTERM);
        daemon.wait().exits(0);
    }

    let (started, shares) = (read_file(&started), hosts.each_ref().map(|host| host.runs().len()));
    assert_eq!([started.lines().count(), BTreeSet::from_iter(started.lines()).len()], [4; 2]);
    assert!(shares[0] + shares[1] == 4 && !shares.contains(&0), "{shares:?}");
    assert_eq!(cards.map(|card| card.notes().len()), [1; 4]);
    assert_eq!(postgres.sql("SELECT count(claim) FROM agent_worker_claims"), "0");
}

fn an_idle_poll_is_one_request(board: Board) {
    const POLLS: usize = 6;
    let mut world = World::new(board);
    world.add(task("Unreleased").status("Not started"));
    world.add(task("Reviewed").status("Review"));
    let _daemon = world.daemon();

    // What a start reads is over once the same request comes again and again.
    let (before, poll) = wait_for("the polls are all that is left", || {
        let requests = world.tracker().requests();
        let last = requests.last_chunk::<POLLS>()?;
        last.iter().all(|request| *request == last[0]).then(|| (requests.len(), last[0].clone()))
    });
    let (start, billed) =
        (std::time::Instant::now(), || (board == Board::GitHub).then(|| world.github().billed()));
    let billed_before = billed();
    let polls = wait_for("it has polled on", || {
        Some(world.tracker().requests().split_off(before)).filter(|polls| polls.len() >= POLLS + 2)
    });

    assert!(polls.iter().all(|request| *request == poll), "{polls:#?}");
    // Five polls a second. A slow machine only makes this easier.
    assert!(polls.len() as f64 <= start.elapsed().as_secs_f64() * 5.0 + 2.0);
    assert_eq!(billed(), billed_before, "each was answered with 304");
}

fn a_persons_merge_closes_the_issue_and_frees_the_next(board: Board) {
    let mut world = World::for_merging(board);
    let program = env!("CARGO_BIN_EXE_agent-worker");
    world.configure(&format!("tasks: {{after: ['{program}', publish]}}"));
    let card = world.add(task("Greet"));
    world.add(task("Wave").blocked_by(&card));
    world.once().exits(0);
    assert_eq!(card.status(), "Review");

    match board {
        Board::Gitea => world.gitea().project.merge(3),
        _ => world.github().merge(3),
    }

    // The forge closes it by itself, and leaves its label on.
    card.wait_for_status("Done + Review");
    assert_eq!(world.json("review"), json!([]));
    world.configure("tasks: {after: null}").once().exits(0);
    assert_eq!(world.last_run().title, "Wave");
    assert_eq!(card.status(), "Done");
}
