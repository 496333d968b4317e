//! `sweep`, `waste` and the example jobs, on transcripts that the real CLI writes.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::support::*;

/// A session that a person starts, without the worker. Returns its journal token.
fn by_hand(world: &World, cwd: &Path, prompt: &str, steps: Vec<Reply>) -> String {
    world.model.script_for(prompt, steps);
    let mut claude = world.command(real_claude());
    claude.current_dir(cwd).env("ANTHROPIC_BASE_URL", world.model.url());
    claude.args(["-p", "--output-format", "json", "--allowedTools", "Bash,Read,Write"]);
    let mut running = Running::start(&mut claude);
    running.send_line(prompt);
    format!("session:{}", running.wait().json()["session_id"].as_str().unwrap())
}

fn transcripts(world: &World) -> Vec<PathBuf> {
    let inside = |folder: PathBuf| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let files = inside(world.home.join(".claude/projects")).flat_map(inside);
    files.filter(|file| file.extension().is_some_and(|ending| ending == "jsonl")).collect()
}

fn age(world: &World, hours: u64) {
    for file in transcripts(world) {
        let then = SystemTime::now() - Duration::from_secs(hours * 3600);
        std::fs::File::open(file).unwrap().set_modified(then).unwrap();
    }
}

fn drafts(world: &World) -> Vec<Entry> {
    world.entries().into_iter().filter(|entry| entry.is_draft).collect()
}

on_both_boards!(sweeping_twice_leaves_one_draft_for_each_missing_session);

fn sweeping_twice_leaves_one_draft_for_each_missing_session(board: Board) {
    let mut world = World::new(board);
    let other = world.add_org("acme-labs", Board::Folder);
    world.set_env("SHOP_PASSWORD", "correct-horse-battery");
    let site = world.folder.join("site");
    let steps = vec![write("cart.txt", "x"), say("Mended with correct-horse-battery.")];
    let missing = by_hand(&world, &site, "Mend the cart", steps);
    by_hand(&world, &site, "Never answered", vec![api_error(500, "down").repeat()]);
    by_hand(&world, &other.folder, "Another org's business", vec![say("Done.")]);
    world.run(&["sweep", "acme", "--any"]).exits(1).says(&["2 live sessions"]);
    let file =
        transcripts(&world).into_iter().find(|file| file.to_str().unwrap().contains(&missing[8..])).unwrap();
    write_file(&file, read_file(&file) + "{\"type\":\"hologram\"}\n{\"type\":\"assis");
    age(&world, 8 * 24);
    world.run(&["sweep", "acme", "--any"]).exits(1);
    age(&world, 2);

    world.run(&["sweep", "--any"]).exits(2).says(&["several orgs"]);
    world.run(&["sweep", "acme", "--any"]).exits(0);
    world.run(&["sweep", "acme", "--dry-run"]).exits(0).says(&[
        "Mend the cart",
        "1 empty",
        "2 unreadable lines",
    ]);
    assert!(world.entries().is_empty() && !world.state_dir().exists());

    world.add(task("A task that journals"));
    world.once().exits(0);
    age(&world, 2);
    // While another process holds the folder, the Draft only waits in the outbox.
    let lock = std::fs::File::open(world.state_dir().join("lock")).unwrap();
    lock.lock().unwrap();
    let sweep = || world.run(&["sweep", "acme", "--json"]).exits(0).json();
    let first = sweep();
    assert_eq!((&first["missing"][0]["state"], &first["journalled"]), (&json!("queued"), &json!(1)));
    assert_eq!((&sweep()["missing"], drafts(&world).len()), (&json!([]), 0));
    lock.unlock().unwrap();
    if board == Board::Notion {
        world.notion().set_lag(Duration::from_secs(600));
    }
    sweep();
    sweep();
    if board == Board::Notion {
        world.notion().set_lag(Duration::ZERO);
    }

    let draft = only(drafts(&world));
    assert_eq!((&draft.session, &draft.title[..]), (&missing, "Mend the cart"));
    assert_has(&draft.body, &["cart.txt", "Mended with", "masked"]);
    assert_lacks(&draft.body, &["correct-horse"]);
    assert_eq!((world.entries().len(), other.entries().len()), (2, 0));
    world.run(&["sweep", "acme", "--any"]).exits(1);

    if board == Board::Folder {
        // A lost entry is backfilled, but a Draft that was thrown away is not made again.
        std::fs::remove_dir_all(world.layer().join("log")).unwrap();
        assert_eq!(sweep()["missing"][0]["state"], "written");
        assert_eq!(only(world.entries()).title, "A task that journals");
    }
}

#[test]
fn a_claim_that_will_resume_gets_no_draft() {
    let mut world = World::new(Board::Folder);
    world.configure("tasks: {backoff: 10m}");
    world.add(task("Cut off"));
    world.model.script([write("a.txt", "a"), api_error(500, "down").repeat()]);
    world.once().exits(1);
    age(&world, 2);
    world.run(&["sweep"]).exits(0).says(&["1 live session"]);
    assert_eq!(world.entries(), []);
}

#[test]
fn the_example_jobs_draft_a_session_and_propose_for_its_loops() {
    let mut world = World::new(Board::Folder);
    world.configure("jobs_dir: jobs");
    world.run(&["init", "-y", "--org", "acme", "--jobs", "yes"]).exits(0).says(&["mirror-refresh.yaml"]);
    let run = |job: &str| world.run(&["jobs", "run", job]).exits(0);
    run("nightly-sweep");
    run("mine-session-waste");
    assert_eq!(world.model.requests().len(), 0);

    let site = world.folder.join("site");
    write_file(&site.join("big.log"), "a line of the log\n".repeat(300));
    let page =
        |offset| tool("Read", json!({"file_path": site.join("big.log"), "offset": offset, "limit": 50}));
    let mut steps = vec![page(1), page(51), page(101)];
    steps.extend(["ls nowhere", "ls nowhere 2>&1", "ls  nowhere"].map(bash));
    for attempt in ["one", "two", "three"] {
        steps.extend([write("answer.txt", attempt), bash("grep four answer.txt"), bash("cat answer.txt")]);
    }
    steps.push(say("I give up."));
    let token = by_hand(&world, &site, "Study the log", steps);
    age(&world, 2);

    let report = world.run(&["waste", "--json"]).exits(0).json();
    let loops = report["loops"].as_array().unwrap();
    let rows: Vec<_> = loops.iter().map(|it| json!([it["kind"], it["signature"], it["count"]])).collect();
    assert_eq!(rows, [json!(["refetch", "Read big.log", 3]), json!(["error", "Bash ls nowhere", 3])]);
    assert_eq!((&loops[0]["sessions"], &report["skipped"]["lines"]), (&json!([token[8..]]), &json!(0)));
    assert!((450..800).contains(&loops[0]["estimated_tokens"].as_u64().unwrap()));

    world.model.script([
        bash("agent-worker sweep --json"),
        journal("Swept", "One Draft."),
        say("One Draft."),
    ]);
    run("nightly-sweep");
    let request = world.model.last_request();
    assert_has(&request.system(), &["# Skill: sweep-activity-log", "agent-worker sweep --json"]);
    assert_has(&request.tool_results()[0], &["Study the log", "queued"]);
    world.run(&["sweep"]).exits(0);
    assert_eq!(only(drafts(&world)).session, token);
    run("mirror-refresh");

    write_file(&world.layer().join("skills/mine-session-waste/SKILL.md"), "The layer's own way.");
    let (key, title) = (loops[0]["key"].as_str().unwrap(), "Search big.log instead of paging it");
    let proposal =
        tool("mcp__worker__propose_task", json!({"key": key, "title": title, "body": "Use grep."}));
    world.model.script([bash("agent-worker waste --json --limit 20"), proposal, say("One proposal.")]);
    run("mine-session-waste");
    let request = world.model.last_request();
    assert_has(&request.system(), &["The layer's own way."]);
    assert_has(&request.tool_results()[0], &[key]);
    assert_eq!(files_holding(&world.layer().join("tasks"), title).len(), 1);

    age(&world, 2);
    world.run(&["sweep", "--any"]).exits(1).says(&["2 job sessions"]);
}
