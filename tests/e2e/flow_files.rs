//! How `steps` are read, checked and shown.

use crate::support::pages::Pages;
use crate::support::*;

fn steps(world: &World, name: &str) -> Vec<Value> {
    world.json(&format!("jobs explain {name}"))["steps"].as_array().unwrap().clone()
}

fn column(steps: &[Value], key: &str) -> Value {
    steps.iter().map(|step| step[key].clone()).collect()
}

#[test]
fn explain_gives_the_flat_list_with_what_each_step_inherits() {
    let mut world = World::new(Board::Folder);
    world.add_job("gate", "argv: [gate]").add_job("tests", "argv: [tests]");
    world.add_job("collect", "argv: [collect]\nonly_if: [c]\nneeds: [gate]");
    world.add_job("inner", "only_if: [b]\nsteps: [{job: Collect}, {job: tests}]");
    world.add_job("ship", "argv: [ship]\nneeds: [tests]");
    world.add_job(
        "flow",
        "at: 6:00\ncwd: acme\ntimeout: 5m\nonly_if: [a]\nsteps:\n- job: inner\n- prompt: Look at #12\n  model: opus # cheap\n\
         - name: file\n  timeout: 1m\n  task:\n    title: Fix #12\n    repos: [site]\n- job: ship",
    );

    let flat = steps(&world, "flow");

    assert_eq!(
        column(&flat, "label"),
        json!(["inner / collect", "inner / tests", "Look at #12", "file", "ship"])
    );
    assert_eq!(column(&flat, "timeout"), json!(["1h", "1h", "5m", "1m", "1h"]));
    assert_eq!(column(&flat, "only_if"), json!([[["a"], ["b"], ["c"]], [], [], [], []]));
    assert_eq!([&flat[2]["prompt"], &flat[2]["model"], &flat[3]["task"]], ["Look at #12", "opus", "Fix #12"]);
    assert_eq!(flat.iter().filter(|step| step["cwd"].as_str().unwrap().ends_with("/acme")).count(), 2);
    assert_eq!(world.json("jobs explain flow")["needs"], json!(["gate"]));
    world.run(&["jobs", "explain", "flow"]).exits(0).says(&["5. ship (command)", "It needs gate."]);
    world.run(&["jobs", "check"]).exits(0).says(&["6 working jobs"]);
    world.run(&["jobs", "remove", "collect"]).exits(2).says(&["inner.yaml"]);
}

#[test]
fn check_names_each_broken_flow_and_the_others_stay() {
    let mut world = World::new(Board::Folder);
    world.add_org("other", Board::Folder);
    world.add_agent("theirs", "org: other");
    let good = [
        ("collect", "argv: [a]"),
        ("foreign", "org: other\nargv: [a]"),
        ("everywhere", "org: all\nargv: [a]"),
        ("narrower", "org: other\nsteps: [{job: everywhere}, {agent: theirs, prompt: a, only_if: [a]}]"),
        ("soon", "once_at: 2999-01-01\nargv: [a]"),
    ];
    let broken = [
        ("none", "steps: []", "steps: there are none"),
        ("blank", "steps:", "steps: there are none"),
        ("bare", "steps: [collect]", "steps[0]: it does not say what it is; write `job: collect`"),
        ("idle", "steps: [{name: a}]", "steps[0]: it has nothing to do"),
        ("two", "steps: [{prompt: a, argv: [a]}]", "steps[0].argv: there is `prompt` too"),
        ("key", "steps: [{argv: [a]}, {argv: [a], model: b}]", "steps[1].model: a command step has no use"),
        ("typo", "steps: [{promt: a}]", "steps[0].promt: unknown key; did you mean `prompt`?"),
        ("timed", "steps: [{argv: [a], at: '1:00'}]", "steps[0].at: it belongs to the job"),
        ("override", "steps: [{job: collect, timeout: 1m}]", "steps[0].timeout: a step with `job` has no"),
        ("top", "model: a\nsteps: [{prompt: a}]", "model: a job with `steps` has no use"),
        ("twins", "steps: [{name: a, argv: [a]}, {name: A, argv: [a]}]", "steps[1].name: an earlier step"),
        ("outside", "steps: [{argv: [a], cwd: other}]", "steps[0].cwd: it belongs to the org `other`"),
        ("unknown", "steps: [{job: colect}]", "steps[0]: there is no job `colect`; did you mean `collect`?"),
        ("above", "steps: [{job: unknown}]", "steps[0]: in `unknown`, there is no job `colect`"),
        ("onto", "steps: [{job: typo}]", "the job `typo` is broken"),
        ("ping", "steps: [{job: pong}]", "cycle: ping runs pong runs ping"),
        ("pong", "steps: [{job: ping}]", "cycle: pong runs ping runs pong"),
        ("mixed", "steps: [{job: needy}]", "cycle: mixed runs needy, which needs mixed"),
        ("needy", "argv: [a]\nneeds: [mixed]", "there is no working job `mixed`"),
        ("across", "steps: [{job: foreign}]", "belongs to the org `other`, not to `acme`"),
        ("wider", "org: all\nsteps: [{job: collect}]", "belongs to the org `acme`, not to `other`"),
        (
            "turn",
            "steps: [{agent: theirs, prompt: a}]",
            "steps[0].agent: `theirs` belongs to the org `other`",
        ),
        ("spent", "steps: [{job: soon}]", "has `once_at`"),
        ("session", "from_session: a\nsteps: [{task: {title: a, repos: [site]}}]", "it releases a task"),
        ("shared", "shared: true\nargv: [a]", "shared: the job has no schedule"),
    ];
    for (name, keys) in good.into_iter().chain(broken.map(|(name, keys, _)| (name, keys))) {
        world.add_job(name, keys);
    }

    let said = world.run(&["jobs", "check"]).exits(2).text();

    for (name, _, cause) in broken {
        assert_has(
            only(said.lines().filter(|line| line.contains(&format!("/{name}.yaml: "))).collect()),
            &[cause],
        );
    }
    let report = world.run(&["jobs", "check", "--json"]).exits(2).json();
    assert_eq!(report["jobs"], json!(["collect", "everywhere", "foreign", "narrower", "soon"]));
    assert_eq!(report["problems"].as_array().unwrap().len(), broken.len());
}

#[test]
fn nesting_and_the_flat_count_have_limits() {
    let mut world = World::new(Board::Folder);
    world.add_job("deep0", "argv: [a]").add_job("wide0", "argv: [a]");
    for level in 1..=9 {
        world.add_job(&format!("deep{level}"), &format!("steps: [{{job: deep{}}}]", level - 1));
        let ten = format!("{{job: wide{}}},", level - 1).repeat(10);
        world.add_job(&format!("wide{level}"), &format!("steps: [{ten}]"));
    }

    assert_eq!([steps(&world, "deep8").len(), steps(&world, "wide2").len()], [1, 100]);
    world.run(&["jobs", "explain", "deep9"]).exits(2).says(&["deep9.yaml", "limit of 8 levels"]);
    world.run(&["jobs", "explain", "wide8"]).exits(2).says(&["wide8.yaml", "limit of 100 steps"]);
}

#[test]
fn a_broken_job_is_found_by_its_name_in_a_file_of_another() {
    let mut world = World::new(Board::Folder);
    world.add_job("good", "argv: [a]");
    for (name, keys, cause) in [
        ("first", "steps: [{job: zzz}]", "there is no job `zzz`"),
        ("second", "argv: [a]\nevery_minute: 5", "did you mean `every_minutes`"),
        ("third", "argv: [a", "not valid YAML"),
        ("fourth", "argv: [a]\nneeds: [zzz]", "no working job `zzz`"),
    ] {
        write_file(&world.job_file("10.yaml"), format!("name: {name}\n{keys}"));
        world.run(&["jobs", "run", name]).exits(2).says(&["10.yaml", cause]);
    }
}

#[test]
fn a_job_without_a_schedule_runs_only_when_asked() {
    let mut world = World::new(Board::Folder);
    world.add_job("other", "argv: [a]");
    world.run(&["jobs", "add", "hello", "--", "echo", "hi there"]).exits(0).says(&["has no schedule"]);

    world.once().exits(0);

    assert!(world.runs().is_empty());
    assert_eq!([&world.job("hello")["due"], &world.job("hello")["next"]], [&json!(false), &Value::Null]);
    assert_eq!(world.json("jobs next hello"), json!([]));
    world.run(&["jobs", "run", "hello"]).exits(0).says(&["hi there"]);
    assert_eq!(world.job("hello")["last_result"], "done");
}

#[test]
fn a_session_cannot_release_a_task_through_a_flow() {
    let mut world = World::new(Board::Folder);
    world.add_job("card", "task: {title: Update, repos: [site]}").add_job("inner", "steps: [{job: card}]");
    world.add_job("outer", "steps: [{argv: ['true']}, {job: inner}]").set_env("AGENT_WORKER_SESSION_ID", "s");

    world.run(&["jobs", "run", "outer"]).exits(2).says(&["cannot be run from a session"]);

    assert!(world.runs().is_empty());
}

#[test]
fn a_running_worker_follows_the_files_that_a_flow_names() {
    let mut world = World::new(Board::Folder);
    world.add_job("part", "argv: [echo, first]").add_job("flow", "steps: [{job: part}]");
    let daemon = world.daemon();
    world.run(&["jobs", "run", "flow"]).exits(0).says(&["first"]);

    world.add_job("part", "argv: [echo, second]");
    world.run(&["jobs", "run", "flow"]).exits(0).says(&["second"]);

    world.add_job("part", "argv: [echo").add_job("later", "every_minutes: 60\nsteps: [{job: flow}]");
    let run = wait_for("the last good version runs", || {
        let runs = world.json("runs");
        runs.as_array()?.iter().find(|run| run["job"] == "later" && run["outcome"] == "done").cloned()
    });
    assert_eq!(world.json(&format!("show {}", run["id"].as_str().unwrap()))["summary"], "second");

    std::fs::remove_file(world.job_file("part.yaml")).unwrap();
    daemon.wait_for_output("flow.yaml: steps[0]: there is no job `part`");
}

#[test]
fn the_steps_are_shown_under_their_job_and_allow_edits_the_step() {
    let mut world = World::new(Board::Folder);
    world.add_program("lint", "echo fine");
    world.add_agent("triage", "");
    world.add_job(
        "audit",
        "steps:\n  - argv: [echo, found]\n  - name: <b>judge\n    prompt: Judge it.\n  - agent: triage\n    prompt: Note it.",
    );
    world.model.script([bash("lint"), say("Judged."), say("Noted.")]);
    world.run(&["jobs", "run", "audit"]);

    let shown = world.json("show last");
    let runs = shown["steps"].as_array().unwrap();
    assert_eq!(column(runs, "kind"), json!(["job", "job", "agent"]));
    world.run(&["show", "last"]).exits(0).says(&["audit 3/3: triage", "1/3", "<b>judge"]);
    assert_eq!(column(world.job("audit")["steps"].as_array().unwrap(), "run_id"), column(runs, "id"));
    let cost = world.json("cost --by job");
    let row = only(cost["rows"].as_array().unwrap().clone());
    assert_eq!([&row["key"], &row["cost_usd"]], [&json!("audit"), &cost["total"]["cost_usd"]]);
    assert_eq!(column(row["steps"].as_array().unwrap(), "key"), json!(["2. <b>judge", "3. triage"]));

    let judge = runs[1]["id"].as_str().unwrap();
    world.run(&["allow", judge]).exits(0).says(&["steps[1].allowed_tools"]);
    assert_has(&read_file(&world.job_file("audit.yaml")), &["Judge it.\n    allowed_tools:"]);

    let (_server, pages) = Pages::serve(&mut world);
    for path in ["/jobs".into(), format!("/runs/{judge}")] {
        assert_has(&pages.get(&path).body, &["1. echo", "2. &lt;b&gt;judge", "3. triage"]);
    }
}

#[test]
fn the_example_delivers_a_summary_of_the_commits() {
    let mut world = World::new(Board::Folder);
    let example = include_str!("../../jobs.example/weekly-changes.yaml");
    world.add_job("weekly-changes", &example.replace("name: weekly-changes", "").replace("# cwd:", "cwd:"));
    world.model.script([say("One change.")]);

    world.run(&["jobs", "run", "weekly-changes"]).exits(0);

    assert_has(&world.model.last_request().prompt(), &["last week's commits", "changed, "]);
    assert_eq!(read_file(&world.home.join("weekly-changes.md")), "One change.\n");
}

#[test]
fn a_hash_stays_text_however_the_steps_are_indented() {
    let mut world = World::new(Board::Folder);
    for list in [
        "\t- argv: [a]\n  - prompt: See #12\n    model: opus",
        "  # first\r\n  - argv: [a]\r\n  -\r\n    model: opus\r\n    prompt: See\r\n      #12\r",
        "-   argv: [a] # why\n-   prompt: See #12\n    model: opus",
    ] {
        world.add_job("flow", &format!("Steps:\n{list}\ntimeout: 1m"));
        let step = &steps(&world, "flow")[1];
        assert_eq!([&step["prompt"], &step["model"], &step["timeout"]], ["See #12", "opus", "1m"], "{list}");
    }
}
