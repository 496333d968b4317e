//! Scheduled jobs, through `once` and `jobs`.

use crate::support::*;

/// Appends a word to `trace` in the home folder.
fn trace(word: &str) -> String {
    format!("kind: command\nargv: [sh, -c, 'echo {word} >> ~/trace']")
}

fn traced(world: &World) -> Vec<String> {
    std::fs::read_to_string(world.home.join("trace")).unwrap_or_default().lines().map(String::from).collect()
}

#[test]
fn due_jobs_run_in_file_order_and_once() {
    let mut world = World::new(Board::Folder);
    world.add_job("b", &format!("at: 0:00\n{}", trace("b")));
    world.add_job("a", "every_minutes: 60\nkind: command\nargv: [sh, -c, 'sleep 0.2; echo a >> ~/trace; echo oh no; exit 4']");
    world.add_job("later", &format!("once_at: 2999-01-01 09:00\n{}", trace("later")));
    write_file(
        &world.job_file("c.YML"),
        format!("\u{feff}Name: çé \r\nAt: 0:00\r\n{}", trace("c").replace('\n', "\r\n")),
    );
    for clutter in [".d.yaml", "b.yaml~", "b.yaml.bak", "#b.yaml#"] {
        write_file(&world.job_file(clutter), "not a job");
    }

    let plan =
        world.run(&["once", "--dry-run"]).exits(0).says(&["would run the job a", "would run the job çé"]);
    assert_lacks(&plan.text(), &["later", "skipped"]);
    assert!(!world.state_dir().exists());

    world.once().exits(1).says(&["exited with code 4: oh no"]);
    world.once().exits(0);

    assert_eq!(traced(&world), ["a", "b", "c"]);
    assert_eq!([&world.job("a")["last_result"], &world.job("b")["last_result"]], ["failed", "done"]);
    let attempts: serde_json::Value =
        serde_json::from_str(&read_file(&world.state_dir().join("jobs.json"))).unwrap();
    chrono::DateTime::parse_from_rfc3339(attempts["a"].as_str().unwrap()).unwrap();
}

#[test]
fn a_broken_job_is_named_and_the_others_run() {
    let mut world = World::new(Board::Folder);
    std::os::unix::fs::symlink("/", world.folder.join("escape")).unwrap();
    let broken = [
        ("both", "at: '1:00'\nevery_minutes: 5\nargv: [a]", "every_minutes: there is `at` too"),
        ("blank", "cron:\nargv: [a]", "cron: the job has no schedule"),
        ("hour", "at: 25:00\nargv: [a]", "at: `25:00` is not valid"),
        ("zero", "every_minutes: 0\nargv: [a]", "every_minutes: `0`"),
        ("never", "cron: 0 0 30 2 *\nargv: [a]", "cron: `0 0 30 2 *`"),
        ("empty", "at: 1:00\nkind: command\nargv: []", "argv: the command is empty"),
        ("typo", "every_minute: 5\nargv: [a]", "did you mean `every_minutes`"),
        ("ping", "at: 1:00\nargv: [a]\nneeds: [pong]", "needs: there is a cycle"),
        ("pong", "at: 1:00\nargv: [a]\nneeds: [ping]", "pong needs ping needs pong"),
        ("up", "at: 1:00\nargv: [a]\ncwd: ..", "cwd:"),
        ("link", "at: 1:00\nargv: [a]\ncwd: acme/escape", "outside `constellation_root`"),
    ];
    for (name, keys, _) in broken {
        world.add_job(name, keys);
    }
    world.add_job("good", &format!("every_minutes: 5\n{}", trace("good")));
    write_file(&world.job_file("twin.yaml"), format!("name: Good\nevery_minutes: 5\n{}", trace("twin")));

    let said = world.once().exits(0).text();

    assert_eq!(traced(&world), ["good"]);
    for (name, _, cause) in broken.into_iter().chain([("twin", "", "name: `Good` is also")]) {
        assert_has(
            only(said.lines().filter(|line| line.contains(&format!("/{name}.yaml: "))).collect()),
            &[cause],
        );
    }
}

#[test]
fn a_corrupt_record_is_set_aside_and_fires_nothing_twice() {
    let mut world = World::new(Board::Folder);
    world.add_job("a", &format!("at: 0:00\n{}", trace("a"))).once().exits(0);
    write_file(&world.state_dir().join("jobs.json"), "{\"a\": \"20");

    world.once().exits(0).says(&["jobs.json", "set aside"]);

    assert_eq!(traced(&world), ["a"]);
    assert_eq!(files_holding(&world.state_dir(), "{\"a\": \"20").len(), 1);

    // One that cannot even be copied.
    let record = world.state_dir().join("jobs.json");
    std::fs::remove_file(&record).unwrap();
    std::os::unix::fs::symlink(&record, &record).unwrap();
    world.once().says(&["cannot be set aside"]);
    assert_eq!(traced(&world), ["a"]);
}

#[test]
fn after_downtime_a_job_catches_up_once_or_shows_as_missed() {
    let mut world = World::new(Board::Folder);
    world.add_job("daily", &format!("at: 0:00\n{}", trace("daily")));
    world.add_job("leap", &format!("cron: 0 0 29 2 *\n{}", trace("leap")));
    world.add_job("ahead", &format!("every_minutes: 60\n{}", trace("ahead")));
    let long_ago = "2019-01-01T00:00:00Z";
    let attempts = json!({"daily": long_ago, "leap": long_ago, "ahead": "2999-01-01T00:00:00Z"});
    write_file(&world.state_dir().join("jobs.json"), attempts.to_string());

    world.once().exits(0).says(&["\"leap\" missed"]);
    world.once().exits(0);

    assert_eq!(traced(&world), ["daily"]);
    assert_eq!(world.job("leap")["last_result"], "missed");
    assert!(
        world.job("daily")["missed"].is_string() && world.job("ahead")["next"].as_str().unwrap() < "2999"
    );
}

#[test]
fn needs_and_only_if_decide_what_runs() {
    let mut world = World::new(Board::Folder);
    world.add_job("a-after-quiet", &format!("every_minutes: 5\nneeds: [quiet]\n{}", trace("a")));
    world.add_job("b-after-broken", &format!("every_minutes: 5\nneeds: [broken]\n{}", trace("b")));
    world.add_job("broken", &format!("every_minutes: 5\nonly_if: [sh, -c, 'exit 2']\n{}", trace("broken")));
    world.add_job("quiet", "every_minutes: 5\nonly_if: ['false']\nprompt: Spend tokens.");

    world.once().exits(1);

    assert_eq!((traced(&world), world.model.requests().len()), (vec!["a".to_string()], 0));
    let results = ["a-after-quiet", "b-after-broken", "broken", "quiet"]
        .map(|name| world.job(name)["last_result"].clone());
    assert_eq!(results, ["done", "blocked", "failed", "skipped"]);
}

#[test]
fn a_command_has_a_time_limit_and_capped_output() {
    let mut world = World::new(Board::Folder);
    let argv = "[sh, -c, 'seq 900000; setsid sleep 600 >/dev/null 2>&1 & sleep 600']";
    world.add_job("slow", &format!("at: 0:00\ntimeout: 3s\nargv: {argv}"));

    world.run(&["jobs", "run", "slow"]).exits(1).says(&["timed out"]);

    let output = read_file(&world.state_dir().join("runs").join(world.last_run().id).join("output.txt"));
    assert!(output.starts_with("1\n2\n") && output.ends_with("900000\n") && output.len() < 300_000);
    assert_eq!(world.processes(), []);
}

#[test]
fn a_claude_job_runs_for_each_org_with_that_orgs_token() {
    let mut world = World::new(Board::Notion);
    let other = world.add_org("other", Board::Notion);
    world.add_job(
        "report",
        "at: 0:00\norg: all\nkind: claude\nprompt: /clear the week\nallowed_tools: [Bash]",
    );
    world.model.respond_with(|request| {
        Some(if request.turn() == 0 {
            bash("env > ~/$AGENT_WORKER_ORG.env")
        } else {
            say("Nothing to note.")
        })
    });

    let once = world.once().exits(0).says(&["has no journal entry"]);

    assert_eq!((once.cost_lines().len(), world.entries().len()), (2, 0));
    assert_in_order(
        &world.model.last_request().prompt(),
        &["memory", "\n\n/clear the week\n\n<output-discipline>"],
    );
    assert_has(
        &world.model.last_request().system(),
        &["tracker: Notion database", &world.last_run().token()],
    );
    for (org, stranger) in [(&*world, &other), (&other, &*world)] {
        let variables = read_file(&world.home.join(format!("{}.env", org.name)));
        assert_has(&variables, &[&org.notion().token]);
        assert_lacks(&variables, &[&stranger.notion().token]);
    }
}

#[test]
fn next_gives_one_time_for_each_date_across_the_clock_changes() {
    let mut world = World::new(Board::Folder);
    world.add_job("night", "at: 3:17\ntimezone: Europe/Helsinki\nargv: ['true']");

    let times = world.run(&[
        "jobs",
        "next",
        "night",
        "--from",
        "2027-01-01T00:00:00+02:00",
        "--count",
        "365",
        "--json",
    ]);

    let times: Vec<String> = serde_json::from_value(times.exits(0).json()).unwrap();
    let dates = "2027-01-01".parse::<chrono::NaiveDate>().unwrap().iter_days().take(365);
    assert!(times.iter().map(|time| time[..10].to_string()).eq(dates.map(|date| date.to_string())));
    assert_has(&times.join(" "), &["2027-03-28T04:00:00+03:00", "2027-10-31T03:17:00+03:00"]);
}

#[test]
fn a_reminder_is_added_runs_once_and_stays_visible() {
    let mut world = World::new(Board::Folder);
    world.configure("jobs_dir: jobs");
    world
        .run(&["jobs", "add", "../x: y", "--in", "0s", "--", "sh", "-c", "echo 'a: #b' >> ~/trace"])
        .exits(0);
    world
        .run(&["jobs", "add", "weekly", "--cron", "0 9 29 2 *", "--prompt", "Look: \"here\"\nand there"])
        .exits(0);
    world.run(&["jobs", "add", "Weekly", "--at", "9:00", "--prompt", "x"]).exits(2).says(&["exists already"]);
    world.run(&["jobs", "add", "bad", "--at", "25:00", "--prompt", "x"]).exits(2).says(&["25:00"]);

    world.once().exits(0);
    world.once().exits(0);

    assert_eq!(traced(&world), ["a: #b"]);
    let spent = world.job("../x: y");
    assert!(spent["last_result"] == "done" && spent["file"].is_null(), "{spent}");
    world.run(&["jobs", "remove", "weekly"]).exits(0);
    world.run(&["jobs", "next", "weekly"]).exits(2).says(&["no job `weekly`"]);
}

#[test]
fn a_reminder_that_is_tried_early_or_put_off_is_kept() {
    let mut world = World::new(Board::Folder);
    world.add_job("early", &format!("once_at: 2999-01-01\n{}", trace("early")));
    let file = world.job_file("put-off.yaml");
    world.add_job("put-off", &format!("once_at: 2020-01-01\nargv: [sed, -i, s/2020/2999/, {file:?}]"));

    world.run(&["jobs", "run", "early"]).exits(0);
    world.once().exits(0);

    assert_eq!(traced(&world), ["early"]);
    for job in [world.job("early"), world.job("put-off")] {
        assert!(job["last_result"] == "done" && job["next"].as_str().unwrap() > "2998", "{job}");
    }
}

#[test]
fn a_stop_between_two_orgs_loses_neither_run() {
    let mut world = World::new(Board::Folder);
    world.add_org("other", Board::Folder);
    let script = "echo $AGENT_WORKER_ORG >> ~/trace; until [ -e ~/go ]; do sleep 0.05; done";
    world.add_job("each", &format!("every_minutes: 60\norg: all\nargv: [sh, -c, '{script}']"));
    let mut daemon = world.daemon();
    daemon.wait_for_output("acme: job \"each\"");
    daemon.signal(nix::sys::signal::Signal::SIGTERM);
    daemon.wait_for_output("stopping after the current run");
    write_file(&world.home.join("go"), "");
    daemon.wait().exits(0);
    assert_eq!(traced(&world), ["acme"]);
    assert_eq!(world.job("each")["due"], true);

    world.once().exits(0);
    world.once().exits(0);

    assert_eq!(traced(&world), ["acme", "other"]);
}

#[test]
fn running_a_job_with_json_prints_only_json() {
    let mut world = World::new(Board::Folder);
    world.add_job("report", "once_at: 2999-01-01\nkind: claude\nprompt: Report.");
    world.model.script([journal("Report", "Nothing happened."), say("All quiet.")]);

    let ran = world.run(&["jobs", "run", "report", "--json"]).exits(0).says(&["cost: $"]);

    let runs: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(runs[0]["outcome"], "done");
}

on_both_boards!(a_task_job_files_a_ready_card_unless_its_last_is_open);

fn a_task_job_files_a_ready_card_unless_its_last_is_open(board: Board) {
    let mut world = World::new(board);
    world.add_job("broken", "cron: 0 0 29 2 *\ntask: {title: Tidy}\nallowed_tools: [Bash]");
    world.run(&["jobs"]).says(&["broken.yaml", "allowed_tools", "a task job has no use for it"]);
    let add = ["jobs", "add", "deps", "--cron", "0 0 29 2 *", "--task", "Update: all", "--repo", "site"];
    world.run(&[&add[..], &["--body", "Minor versions #only."]].concat()).exits(0);
    let run = || world.run(&["jobs", "run", "deps"]).exits(0);

    let mut in_session = world.command(env!("CARGO_BIN_EXE_agent-worker"));
    Running::start(in_session.args(["jobs", "run", "deps"]).env("AGENT_WORKER_SESSION_ID", "1"))
        .wait()
        .exits(2);
    run();
    let card = only(world.cards());
    assert_eq!(card.status(), "Ready");
    assert_has(
        &world.run(&["once", "--dry-run", "--show-prompt"]).text(),
        &["Update: all", "Minor versions #only."],
    );
    let plan = world.run(&["once", "--dry-run"]).text();
    assert!(
        plan.contains("agent/update-all-") && (board == Board::Folder || !plan.contains("all-job")),
        "{plan}"
    );

    card.move_to("Review");
    run().says(&["Skipped", "still open"]);
    assert_eq!((world.cards().len(), world.job("deps")["last_result"].as_str()), (1, Some("skipped")));

    card.move_to("Done");
    run();
    let mut statuses = Vec::from_iter(world.cards().iter().map(Card::status));
    statuses.sort();
    assert_eq!(statuses, ["Done", "Ready"]);
}

#[test]
fn a_task_job_needs_a_repository_and_keeps_its_hashes() {
    let mut world = World::new(Board::Folder);
    world.add_job("other", "cron: 0 0 29 2 *\nargv: ['true']");
    let add = ["jobs", "add", "tidy", "--cron", "0 0 29 2 *", "--task", "Tidy"];
    world.run(&add).exits(2).says(&["names no repository"]);
    world.run(&[&add[..], &["--repo", "nope"]].concat()).exits(2).says(&["`nope` has no checkout"]);

    let task =
        "task: # weekly\n  title: Close #12 now\n# a remark\n  body: See #3 too.\n  repos: [site] # ours";
    world.add_job("tidy", &format!("{task}\ncron: 0 0 29 2 *"));
    world.run(&["jobs", "run", "tidy"]).exits(0);

    assert_has(&only(world.cards()).text(), &["Close #12 now", "See #3 too."]);
}

#[test]
fn a_command_job_that_a_session_added_releases_nothing() {
    let mut world = World::new(Board::Folder);
    let (card, binary) = (world.add(task("Wait").status("Not started")), env!("CARGO_BIN_EXE_agent-worker"));
    let config = world.config_file();
    let argv = [binary, "--config", config.to_str().unwrap(), "release", &card.id];
    world.add_job("own", &format!("cron: 0 0 29 2 *\nargv: {argv:?}"));
    let mut in_session = world.command(binary);
    in_session.args(["jobs", "add", "later", "--in", "1h", "--"]).args(argv);
    Running::start(in_session.env("AGENT_WORKER_SESSION_ID", "1")).wait().exits(0);

    world.run(&["jobs", "run", "later"]).exits(1).says(&["is for a person"]);
    assert_eq!(card.status(), "Not started");
    world.run(&["jobs", "run", "own"]).exits(0);
    assert_eq!(card.status(), "Ready");
}
