//! People: pairing and removing them, and the requests that reach them in Telegram.

use crate::support::telegram::{Fault, Telegram, User};
use crate::support::*;

fn world() -> (World, Telegram) {
    let mut world = World::new(Board::Folder);
    let telegram = world.use_telegram();
    (world, telegram)
}

fn code(world: &World, name: &str) -> String {
    world.json(&format!("people pair {name}"))["code"].as_str().unwrap().into()
}

fn ask(key: &str, title: &str) -> Reply {
    tool("mcp__worker__request_attention", json!({"key": key, "title": title, "body": "Both fit."}))
}

fn everything(user: &User) -> String {
    user.messages().iter().map(|message| format!("{}\n", message.text)).collect()
}

#[test]
fn the_command_keeps_one_person_for_a_name_and_stores_no_code() {
    let (mut world, _telegram) = world();
    world.add_org("globex", Board::Folder);
    assert_eq!(world.json("people"), json!([]));

    let first = world.json("people pair Ann --org ACME --org acme");
    assert_eq!((&first["name"], &first["orgs"]), (&json!("Ann"), &json!(["acme"])));
    let second = world.json("people pair aNN");
    assert_eq!((&second["name"], &second["orgs"]), (&first["name"], &first["orgs"]));
    assert_ne!(first["code"], second["code"]);
    assert_eq!(world.json("people pair ann --org globex")["orgs"], json!(["globex"]));
    assert_eq!(world.json("people pair ann --all-orgs")["orgs"], Value::Null);
    for file in ["state.db", "state.db-wal"] {
        let bytes = std::fs::read(world.state_dir().join(file)).unwrap_or_default();
        assert_lacks(&String::from_utf8_lossy(&bytes), &[first["code"].as_str().unwrap()]);
    }

    world.run(&["people", "pair", "bob", "--org", "nope"]).exits(2).says(&["no org `nope`"]);
    world.run(&["people", "pair", "telegram:1"]).exits(2).says(&["cannot be a name"]);
    world.run(&["people", "remove", "bob"]).exits(1).says(&["no person or address `bob`"]);
    world.set_env("AGENT_WORKER_SESSION_ID", "a-session");
    for command in ["pair", "remove"] {
        world.run(&["people", command, "ann"]).exits(2).says(&["cannot be run from a session"]);
    }
    assert_eq!(only(world.json("people").as_array().unwrap().clone())["name"], "Ann");
}

#[test]
fn a_code_binds_one_address_once() {
    let (mut world, telegram) = world();
    let [phone, laptop, stranger] = [101, 102, 666].map(|id| telegram.user(id));
    let _daemon = world.daemon();
    let start = format!("/start {}", code(&world, "Ann"));
    phone.say(&start);
    stranger.say(&start);
    phone.wait_for("paired as Ann");
    phone.say(&start);
    phone.wait_for("unknown, used or too old");
    world.pair(&laptop, "ann", &[]);
    laptop.say(&format!("/start {}", code(&world, "Bob")));
    laptop.wait_for("paired as Ann and stays so");
    let addresses = || {
        Vec::from_iter(world.json("people").as_array().unwrap().iter().map(|row| row["addresses"].clone()))
    };
    assert_eq!(addresses(), [json!(["telegram:101", "telegram:102"]), json!([])]);

    let unused = code(&world, "Ann");
    assert_eq!(world.json("people remove telegram:102")["person_removed"], false);
    laptop.say(&format!("/start {unused}"));
    telegram.wait_until_read();
    assert_eq!(addresses(), [json!(["telegram:101"]), json!([])]);
    assert_eq!(stranger.messages(), []);
}

#[test]
fn a_reply_answers_the_question_that_it_replies_to() {
    let (mut world, telegram) = world();
    let card = world.add(task("Paint it"));
    world.model.script([
        ask("colour", "Red or blue?").and(ask("finish", "Matt or gloss?")),
        journal("Asked", "Which."),
        say("Waiting."),
    ]);
    let _daemon =
        world.configure("poll_seconds: 3600\nnotify: {command: [sh, -c, 'cat >> ~/alerts']}").spawn(&["run"]);
    card.wait_for_status("Blocked");
    let ann = telegram.user(101);
    world.pair(&ann, "Ann", &[]);
    let [colour, finish] = ["Red or blue?", "Matt or gloss?"].map(|title| ann.wait_for(title));

    world.model.script([write("colour.txt", "blue"), journal("Painted", "Blue."), say("Waiting.")]);
    assert_has(&ann.answer(&colour, "/status"), &["Needs you:"]);
    ann.reply(&colour, "Blue, please.");

    world.model.wait_for_request("Ann answered your question `colour`");
    ann.wait_until_closed(&colour, "Answered by Ann: Blue, please.");
    wait_until("it waits again", || world.runs().iter().map(Run::outcome).eq(["waiting"; 2]));
    card.wait_for_status("Blocked");
    world.model.script([journal("Painted", "Matt blue."), say("Done.")]);
    world.run(&["send-back", "last", "Matt."]).exits(0);
    ann.wait_until_closed(&finish, "Answered: Matt.");
    card.wait_for_status("Review");
    assert_has(&card.notes().join("\n"), &["Answered by Ann: Red or blue?"]);
    world.run(&["attention", "--all"]).says(&["Answer from Ann: Blue, please."]);
    let all = world.json("attention --all");
    let request = all.as_array().unwrap().iter().find(|request| request["key"] == "colour").unwrap();
    assert_eq!(request["answered_by"], "Ann");
    assert_has(&read_file(&world.home.join("alerts")), &["Question: Red or blue?"]);
}

#[test]
fn an_approval_is_decided_once_and_never_by_a_removed_person() {
    let (mut world, telegram) = world();
    let [ann, bob] = [101, 102].map(|id| telegram.user(id));
    let _daemon = world.configure("tasks: {allowed_tools: [Bash], approval: {mode: ask}}").daemon();
    world.pair(&ann, "Ann", &[]);
    world.pair(&bob, "Bob", &[]);
    let files = ["f-pressed", "f-command", "f-typed"];
    let calls = files.map(|file| bash(&format!("touch {file}")));
    world.model.script(calls.into_iter().chain([journal("Tidied", "Some."), say("Done.")]));
    let card = world.add(task("Tidy up"));

    let [anns, bobs] = [&ann, &bob].map(|user| user.wait_for("touch f-pressed"));
    ann.press(&anns, "Approve");
    bob.press(&bobs, "Deny");
    bob.wait_for("no longer open. Approved by Ann.");
    ann.wait_until_closed(&anns, "Approved by Ann.");
    bob.wait_until_closed(&bobs, "Approved by Ann.");

    let [anns, bobs] = [&ann, &bob].map(|user| user.wait_for("touch f-command"));
    world.run(&["people", "remove", "bob"]).exits(0);
    bob.press(&bobs, "Approve");
    bob.reply(&bobs, "approve");
    assert_has(&ann.wait_for_reply(ann.reply(&anns, "maybe")).text, &["`approve` or `deny`"]);
    let open = world.json("attention");
    let approval = open.as_array().unwrap().iter().find(|request| request["kind"] == "approval").unwrap();
    world.run(&["attention", "answer", &approval["id"].to_string(), "deny"]).exits(0);
    ann.wait_until_closed(&anns, "Denied.");

    ann.reply(&ann.wait_for("touch f-typed"), " Approve ");
    card.wait_for_status("Review");
    let run = world.last_run();
    assert_eq!(files.map(|file| run.workspace().join(file).exists()), [true, false, true]);
    world.run(&["show", "last"]).says(&["Ann approved request", "a person denied request"]);
    assert_lacks(&everything(&bob), &["f-typed"]);
}

#[test]
fn any_part_of_a_long_plan_takes_a_reply_and_its_button_approves() {
    let (mut world, telegram) = world();
    let ann = telegram.user(101);
    let _daemon = world.configure("tasks: {plan: true}").daemon();
    world.pair(&ann, "Ann", &[]);
    let long = format!("First sand. {}", "Then paint. ".repeat(400));
    world.model.script([journal("Planned", "Red."), say(&long)]);
    telegram.fail("sendMessage", Fault::DownWith("Press the button"));
    let card = world.add(task("Paint it"));
    let first = ann.wait_for("Plan: Approve this plan?");
    let too_early = ann.reply(&first, "approve");
    telegram.recover();
    assert_has(&ann.wait_for_reply(too_early).text, &["had not reached you"]);
    let last = ann.wait_for("Press the button");
    assert_ne!(first.id, last.id);

    world.model.script([journal("Planned", "Blue."), say("Paint it blue.")]);
    ann.reply(&first, "Use blue.");
    world.model.wait_for_request("Ann answered your plan, and has not approved it");
    ann.wait_until_closed(&last, "Changes asked for by Ann: Use blue.");

    let revised = wait_for("the revised plan", || {
        ann.messages().into_iter().find(|message| message.text.starts_with("Plan:") && message.id > last.id)
    });
    world.model.script([write("colour.txt", "blue"), journal("Painted", "Blue."), say("Done.")]);
    ann.press(&revised, "Approve");
    card.wait_for_status("Review");
    assert_has(&world.model.last_request().everything(), &["Ann read your plan and approved it."]);
    assert!(world.last_run().workspace().join("colour.txt").exists());
}

#[test]
fn a_person_with_one_org_learns_nothing_of_another() {
    let (mut world, telegram) = world();
    world.add_org("globex", Board::Folder);
    let [ann, boss] = [101, 102].map(|id| telegram.user(id));
    for (job, org) in [("own-backup", "acme"), ("secret-backup", "globex")] {
        world.add_job(job, &format!("org: {org}\ncron: '0 0 1 1 *'\nargv: ['false']"));
        world.run(&["jobs", "run", job]).exits(1);
    }
    let daemon = world.add_job("secret-broken", "org: globex\nno_such_key: 7").daemon();
    world.pair(&ann, "Ann", &["acme"]);
    world.pair(&boss, "Boss", &[]);
    boss.wait_for("secret-backup");
    let broken = boss.wait_for("secret-broken");
    let alert = ann.wait_for("own-backup");
    assert_has(&ann.wait_for_reply(ann.reply(&alert, "seen")).text, &["takes no answer"]);

    world.run(&["digest", "--send"]).exits(0);
    assert_has(&boss.wait_for("agent-worker: ").text, &["secret-backup", "2 runs"]);
    assert_has(&ann.wait_for("agent-worker: ").text, &["own-backup", "1 run:"]);
    assert_lacks(&everything(&ann), &["globex", "secret"]);
    std::fs::remove_file(world.job_file("secret-broken.yaml")).unwrap();
    boss.wait_until_closed(&broken, "Cleared.");

    // A digest that waits in the queue was written for the orgs of that time.
    telegram.fail("sendMessage", Fault::Down);
    world.run(&["digest", "--send"]).exits(0);
    world.json("people pair boss --org acme");
    telegram.recover();
    let before = boss.messages().len();
    assert_eq!(boss.wait_for_reply(boss.say("/help")), boss.messages()[before]);

    daemon.kill();
    world.run(&["digest", "--send"]).exits(0);
    assert_lacks(&boss.wait_for("NOT RUNNING").text, &["globex", "secret"]);
}

#[test]
fn feedback_names_its_person_on_the_card_and_to_the_session() {
    let (mut world, telegram) = world();
    let ann = telegram.user(101);
    let _daemon = world.daemon();
    world.pair(&ann, "Ann", &[]);
    world.model.script([write("colour.txt", "red"), journal("Painted", "Red."), say("It is red.")]);
    let card = world.add(task("Paint it"));

    ann.reply(&ann.wait_for("It is red."), "Darker.");

    world.model.wait_for_request("From Ann:");
    assert_lacks(&world.model.last_request().everything(), &["(from Ann)"]);
    assert_has(&read_file(&card.file()), &["Darker.\n\n(from Ann)"]);
}
