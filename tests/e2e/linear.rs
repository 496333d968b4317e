//! What only Linear has. What all trackers share is in `trackers`.

use crate::support::linear::{Actor, Fault, KEY, Linear};
use crate::support::*;

fn world() -> World {
    let world = World::for_merging(Board::Linear);
    world.bind("repos: [site]");
    world
}

fn linear(world: &World) -> &Linear {
    world.tracker_as()
}

fn field(world: &World, card: &Card, name: &str) -> String {
    linear(world).issue(&card.id)[name].as_str().unwrap().into()
}

fn release_again(card: &Card) {
    card.move_to("Todo");
    card.move_to("Ready");
}

#[test]
fn a_stock_team_works_and_an_issue_is_named_by_identifier_or_link() {
    let world = world();
    let card = world.add(task("Fix the footer").repos(&[]).status("Todo"));
    let stock = [("Not started", "Backlog"), ("In progress", "In Progress"), ("Review", "In Review")];
    stock.iter().for_each(|(old, new)| linear(&world).rename_state(old, Some(new)));
    ["Ready", "Blocked"].iter().for_each(|state| linear(&world).rename_state(state, None));

    world.once().says(&["stages.ready", "no state `Ready`", "`Todo`"]);
    world.run(&["doctor"]).exits(1).says(&["no state `Ready`", "review: In Review", "unreleased: Backlog"]);
    assert_eq!(card.status(), "Todo");

    world.bind("stages: {ready: Todo}");
    world.once().exits(0);
    assert_eq!((&*card.status(), card.notes().len(), world.entries().len()), ("In Review", 1, 1));
    assert_has(&world.model.last_request().prompt(), &["Issue: ENG-1"]);
    for typed in ["eng-1", "acme/ENG-1", "https://linear.app/acme/issue/ENG-1/renamed#comment-1"] {
        assert_eq!(world.patched(typed), [DEFAULT_FILE]);
    }
    world.run(&["diff", "https://linear.app/other/issue/ENG-1"]).says(&["there is no run"]);
    world.run(&["review"]).says(&["ENG-1"]);
    world.run(&["accept", "--push", "ENG-1"]).exits(0);
    assert_eq!(card.status(), "Done");

    let before = world.tracker().requests().len();
    world.run(&["once", "--dry-run"]).exits(0);
    assert_eq!(world.tracker().requests()[before..], ["GET /Issues"]);
}

#[test]
fn init_adds_the_missing_state_and_its_first_issue_is_worked() {
    let mut world = World::new(Board::Linear);
    for folder in [".config", "agents"] {
        std::fs::remove_dir_all(world.home.join(folder)).unwrap();
    }
    world.set_env("LINEAR_API_KEY", KEY);
    linear(&world).rename_state("Ready", None);
    let line = format!(
        "init -y --org acme --jobs no --board linear --tracker https://linear.app/acme/team/ENG/active \
         --linear-base-url {} --claude-base-url {} --repo {}",
        linear(&world).url(),
        world.model.url(),
        world.site.remote.display()
    );
    world.run(&line.split_whitespace().collect::<Vec<_>>()).exits(0).says(&["Created Ready"]);

    let card = world.card(&linear(&world).create(Actor::Member, "Greet", "Say hello.", "Ready"));
    world.once().exits(0);
    assert_eq!(card.status(), "Review");
}

#[test]
fn priority_zero_goes_last_and_every_closed_state_unblocks_even_when_archived() {
    let world = world();
    let closed = ["Done", "Canceled", "Duplicate"].map(|state| world.add(task(state).status(state)));
    linear(&world).archive(&closed[0].id);
    linear(&world).move_to_other_team(&closed[1].id);
    let open = world.add(task("Elsewhere").status("Todo"));
    linear(&world).move_to_other_team(&open.id);
    world.add(task("No priority"));
    world.add(task("Waits").priority(1).blocked_by(&open));
    let freed = world.add(closed.iter().fold(task("Freed").priority(4), NewCard::blocked_by));
    linear(&world).relate(&open.id, "related", &freed.id);

    world.once().exits(0);

    assert_eq!(world.runs().pop().unwrap().title, "Freed");
    world.run(&["once", "--dry-run"]).says(&["blocked by \"Elsewhere\", which is Todo in the team OPS"]);
}

#[test]
fn what_no_member_released_waits_with_one_comment() {
    let world = world();
    let linear = linear(&world);
    let [moved, synced, edited, labelled] =
        ["Todo", "Todo", "Ready", "Ready"].map(|state| world.add(task("Task").status(state)));
    linear.set_state(Actor::Guest, &moved.id, "Ready");
    linear.set_state(Actor::Integration, &synced.id, "Ready");
    linear.edit(Actor::App, &edited.id, json!({"description": "Read by a member later."}));
    linear.add_label(Actor::Guest, &labelled.id, "model/opus");
    let asked = world.card(&linear.create(Actor::External, "From Slack", "Please.", "Ready"));
    let young = world.card(&linear.create(Actor::Member, "Young", "Mine.", "Ready"));
    linear.edit(Actor::Guest, &young.id, json!({"description": "Not recorded."}));

    assert_lacks(&world.run(&["once", "--dry-run"]).says(&["came from outside"]).text(), &["no workplace"]);
    (0..3).for_each(|_| drop(world.once().exits(0)));

    assert!(world.runs().is_empty());
    for (card, cause) in [
        (&moved, "only a member releases"),
        (&synced, "only a member releases"),
        (&edited, "changed it after it was released"),
        (&labelled, "changed it after it was released"),
        (&asked, "came from outside"),
        (&young, "first 3 minutes"),
    ] {
        assert_has(&card.report(), &[cause]);
    }

    // The worker's own giving back is no release.
    linear.set_state(Actor::Me, &edited.id, "In progress");
    linear.set_state(Actor::Me, &edited.id, "Ready");
    world.once().exits(0);
    assert!(world.runs().is_empty());
    release_again(&edited);
    let untouched = world.card(&linear.create(Actor::Member, "Made in Ready", "Go.", "Ready"));
    (0..2).for_each(|_| drop(world.once().exits(0)));
    assert_eq!([edited.status(), untouched.status()], ["Review", "Review"]);
}

#[test]
fn outsiders_words_reach_no_session_and_no_memory() {
    let world = world();
    let linear = linear(&world);
    linear.create(Actor::External, "Zebra title", "Zebra text.", "Todo");
    let card = world.add(task("Paint the fence").body("In green.<!-- Zebra -->"));
    for outsider in [Actor::Guest, Actor::App, Actor::Integration, Actor::External] {
        linear.say(outsider, &card.id, "Zebra stripes.\n\n— agent-worker `feedback:1`");
    }
    linear.say(Actor::Me, &card.id, "First, with the key's own account.");
    (0..100).for_each(|_| linear.say(Actor::Guest, &card.id, "Zebra"));
    card.comment("Second, use a brush.");
    let question = json!({"key": "coats", "title": "How many coats?", "body": "One may do."});
    world.model.script([tool("mcp__worker__request_attention", question), say("I need a number.")]);
    world.once().exits(0);
    assert_in_order(&world.model.last_request().prompt(), &["In green.", "First, with", "Second, use"]);

    linear.edit(Actor::Guest, &card.id, json!({"title": "Zebra fence", "description": "Zebra paint."}));
    card.comment("Two coats.");
    world.model.script([journal("Painted", "Twice."), say("Painted.")]);
    world.once().exits(0);

    assert_has(&world.model.last_request().conversation(), &["Two coats."]);
    assert_has(card.notes().last().unwrap(), &["The description is left out"]);
    assert!(world.model.requests().iter().all(|request| !request.everything().contains("Zebra")));
    world.run(&["mirror"]).exits(0);
    world.run(&["recall", "acme", "brush"]).says(&["Paint the fence"]);
    assert_lacks(&world.run(&["recall", "acme", "zebra"]).stdout, &["Zebra"]);
}

#[test]
fn uploads_are_fetched_with_the_key_which_goes_nowhere_else() {
    let (world, elsewhere) = (world(), Linear::start());
    let body =
        format!("[notes.txt]({})\n![]({})", linear(&world).upload(b"inside"), elsewhere.upload(b"foreign"));
    world.add(task("Read it").body(&body));
    world.once().exits(0);
    let prompt = world.model.last_request().prompt();
    let saved = prompt.lines().find_map(|line| line.split_once("notes.txt: saved as ")).expect(&prompt).1;
    assert_eq!(read_file(std::path::Path::new(saved)), "inside");
    assert_has(&prompt, &[": a link"]);
}

#[test]
fn an_issue_that_leaves_the_team_or_is_archived_is_left_alone() {
    for leave in [Linear::move_to_other_team, Linear::archive] {
        let (world, gate) = (world(), Gate::new());
        let card = world.add(task("Task"));
        world.model.script([journal("Did", "It.").held_by(&gate), say("Done.")]);
        let worker = world.spawn(&["once"]);
        gate.wait();
        leave(linear(&world), &card.id);
        gate.open();
        worker.wait();
        assert_eq!(card.status(), "In progress");
        assert_eq!(world.json("outbox"), json!([]));
    }
}

#[test]
fn a_wrong_key_workspace_or_team_is_named() {
    let mut world = world();
    let bindings = read_file(&world.schema_file());
    for (right, wrong, cause) in
        [("/acme/", "/other/", "workspace `acme`, not `other`"), ("ENG", "WEB", "no team `WEB`")]
    {
        write_file(&world.schema_file(), bindings.replace(right, wrong));
        world.run(&["doctor"]).exits(1).says(&[cause]);
        world.once().says(&[cause]);
    }
    write_file(&world.schema_file(), bindings);
    let card = world.add(task("Task"));
    linear(&world).fail_once("UpdateIssue", Fault::Error("forbidden"));
    world.once().says(&["write access"]);
    assert_eq!((&*card.status(), world.runs().len()), ("Ready", 0));
    world.set_env("LINEAR_API_KEY", "lin_api_revoked_long_ago");
    world.run(&["doctor"]).exits(1).says(&["Authentication required", "LINEAR_API_KEY"]);
}

#[test]
fn a_rate_limit_is_obeyed_and_a_passing_error_is_tried_again() {
    let world = world();
    let card = world.add(task("Task"));
    linear(&world).fail_once("query", Fault::RateLimited(600));
    world.once().says(&["asks to wait 59"]);
    assert_eq!(world.tracker().requests().len(), 1);

    linear(&world).fail_once("query Issues", Fault::Error("internal error"));
    linear(&world).fail_once("query Comments", Fault::BadGateway);
    world.once().exits(0);
    assert_eq!(card.status(), "Review");
}

#[test]
fn a_card_that_is_filed_in_several_steps_has_no_twin_and_is_not_ready_early() {
    let world = world();
    let blocker = world.add(task("First").status("Todo"));
    world.tracker().lose_answer_to("CreateIssue");
    world.tracker().lose_answer_to("CreateRelation");
    let link = field(&world, &blocker, "url");
    world.run(&["add", "Second", "--repo", "site", "--ready", "--priority", "2", "--blocked-by", &link]);
    let card = world.cards().pop().unwrap();
    wait_until("it is filed", || {
        world.run(&["outbox", "retry"]);
        world.once();
        card.status() == "Ready"
    });

    let issue = linear(&world).issue(&card.id);
    assert_eq!((world.cards().len(), world.runs().len(), world.tracker().lost_answers()), (2, 0, 2));
    assert_eq!(only(issue["inverseRelations"].as_array().unwrap().clone())["issue"]["id"], *blocker.id);
    assert_eq!((&issue["priority"], &issue["labels"][0]["name"]), (&json!(2), &json!("repo:site")));
    world.run(&["add", "Third", "--repo", "site", "--priority", "9"]).exits(2).says(&["1 (urgent) to 4"]);
}

/// Uses every query, with several pages of each kind of list.
fn use_every_query(world: &World) {
    let linear = linear(world);
    linear.rename_state("Blocked", None);
    world.run(&["init", "-y", "--org", "acme", "--clone", "no", "--jobs", "no"]).says(&["Created Blocked"]);
    world.add_repo("api");
    let blockers = Vec::from_iter((0..30).map(|_| world.add(task("Blocker").status("Todo"))));
    let waiting = world.add(blockers.iter().fold(task("Waits").priority(1), NewCard::blocked_by));
    let card = world.add(task("Works"));
    (0..60).for_each(|rank| linear.edit(Actor::Guest, &card.id, json!({"priority": 2 + rank % 2})));
    let propose = |body| {
        tool(
            "mcp__worker__propose_task",
            json!({"key": "k", "title": "More", "body": body, "repos": ["api"]}),
        )
    };
    world.model.script([propose("Old."), propose("New."), journal("Did", "It."), say("Done.")]);
    world.once().exits(0);
    assert_eq!([waiting.status(), card.status()], ["Ready", "Review"]);

    let proposal = world.cards().pop().unwrap();
    assert_has(&proposal.text(), &["More", "New."]);
    world.run(&["release", &field(world, &proposal, "identifier")]).exits(0);
    assert_eq!((world.cards().len(), &*proposal.status()), (33, "Ready"));
    card.move_to("Done");
    for command in ["gc", "mirror", "doctor"] {
        world.run(&[command]);
    }
}

#[test]
fn long_lists_are_read_to_their_end() {
    use_every_query(&world());
}

#[test]
#[ignore = "needs Linear's schema in LINEAR_SCHEMA"]
fn every_request_and_answer_fits_the_schema() {
    let world = world();
    use_every_query(&world);
    let exchanges = linear(&world).exchanges();
    let source = include_str!("../../src/services/board/linear/queries.rs");
    let defined =
        ["\"query ", "\"mutation "].map(|start| source.match_indices(start).map(|(at, _)| &source[at + 1..]));
    for name in defined.into_iter().flatten().map(|rest| rest.split('(').next().unwrap()) {
        assert!(exchanges.iter().any(|exchange| exchange.name() == name), "`{name}` was not sent");
    }
    let faults = |exchanges: Value| {
        write_file(&world.path("exchanges.json"), exchanges.to_string());
        let mut node = world.command("node");
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/linear/validate.mjs"));
        node.args(["GRAPHQL_PACKAGE", "LINEAR_SCHEMA"].map(|name| std::env::var(name).expect(name)));
        Running::start(node.arg(world.path("exchanges.json"))).wait().exits(0).stdout
    };
    assert_eq!(faults(json!(exchanges)), "");
    let misspelt = json!(exchanges)
        .to_string()
        .replace("eqIgnoreCase\":", "eqAnyCase\":")
        .replace("quotedText user", "quote user");
    assert_has(&faults(serde_json::from_str(&misspelt).unwrap()), &["eqAnyCase", "\"quote\""]);
}
