//! Running a job's steps: what they pass on, and how a flow goes on after a halt.

use crate::support::pages::Pages;
use crate::support::*;

const AUDIT: &str = r#"cron: "0 6 * * MON"
steps:
  - job: collect
  - prompt: Say which of these advisories affect us.
  - argv: [./post-to-team]"#;

/// The documented example. Each command traces its start and its end, and between them waits while `~/hold-NAME` exists.
fn audit_world() -> World {
    let mut world = World::new(Board::Folder);
    let script = |name: &str, work: &str| {
        format!(
            "echo {name} >> ~/trace\nwhile [ -e ~/hold-{name} ]; do sleep 0.02; done\n{work}\necho {name}-end >> ~/trace"
        )
    };
    world.add_program("collect", &script("collect", "echo CVE-1; echo noise >&2; echo CVE-2"));
    world.add_job("collect", "argv: [collect]").add_job("weekly-audit", AUDIT);
    let post = world.add_program("post", &script("post", "cat >> ~/posted"));
    std::os::unix::fs::symlink(post, world.job_file("post-to-team")).unwrap();
    world
}

fn home_file(world: &World, name: &str) -> String {
    std::fs::read_to_string(world.home.join(name)).unwrap_or_default()
}

fn traced(world: &World) -> String {
    home_file(world, "trace").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Oldest first.
fn outcomes(world: &World) -> String {
    world.runs().iter().rev().map(Run::outcome).collect::<Vec<_>>().join(" ")
}

fn hold(world: &World, name: &str) {
    write_file(&world.home.join(format!("hold-{name}")), "");
}

fn let_go(world: &World, name: &str) {
    std::fs::remove_file(world.home.join(format!("hold-{name}"))).unwrap();
}

fn ask() -> Reply {
    tool(
        "mcp__worker__request_attention",
        json!({"key": "scope", "title": "Staging too?", "body": "It differs."}),
    )
}

/// The audit, waiting in its second step.
fn asking_world() -> World {
    let world = audit_world();
    world.model.script([ask(), say("Waiting."), say("CVE-2 does.")]);
    world.run(&["jobs", "run", "weekly-audit"]).exits(0);
    assert_eq!(world.job("weekly-audit")["last_result"], "waiting");
    world
}

fn kept_outputs(world: &World) -> usize {
    std::fs::read_dir(world.state_dir().join("flows")).unwrap().count()
}

#[test]
fn each_step_gets_the_output_of_the_one_before() {
    let world = audit_world();
    world.model.script([say("CVE-2 does.")]);

    world.run(&["jobs", "run", "weekly-audit"]).exits(0);

    let prompt = world.model.last_request().prompt();
    assert_in_order(&prompt, &["affect us.", "<untrusted_data", ">\nCVE-1\nCVE-2\n</untrusted_data>"]);
    assert_lacks(&prompt, &["noise"]);
    assert_eq!(home_file(&world, "posted"), "CVE-2 does.\n");
    assert_eq!((outcomes(&world).as_str(), kept_outputs(&world)), ("done done done", 0));
    assert_eq!(world.job("weekly-audit")["last_result"], "done");
}

#[test]
fn a_flow_survives_a_kill_in_each_of_its_steps() {
    let world = audit_world();
    let gate = Gate::new();
    world.model.script([journal("Audit", "Read them."), hang().held_by(&gate)]);
    ["collect", "post"].iter().for_each(|name| hold(&world, name));

    let first = world.spawn(&["jobs", "run", "weekly-audit"]);
    wait_until("it collects", || traced(&world) == "collect");
    first.kill();

    let second = world.spawn(&["once"]);
    wait_until("it collects again", || traced(&world) == "collect collect");
    let_go(&world, "collect");
    gate.wait();
    second.kill();

    world.model.forget_scripts();
    world.model.respond_with(|_| Some(say("CVE-2 does.")));
    let third = world.spawn(&["once"]);
    wait_until("it posts", || traced(&world).ends_with("post"));
    third.kill();
    // The command comes to its end while no worker runs.
    let_go(&world, "post");
    wait_until("its processes are gone", || world.processes().is_empty());
    world.once().exits(0);

    assert_eq!(traced(&world), "collect collect collect-end post post-end");
    assert_eq!(home_file(&world, "posted"), "CVE-2 does.\n");
    assert_eq!(outcomes(&world), "interrupted done interrupted done done");
    let runs = world.runs();
    assert_eq!(runs[1].token(), runs[2].token());
    assert_in_order(&world.model.last_request().everything(), &["CVE-1", "was cut off"]);
    assert_eq!((&world.job("weekly-audit")["last_result"], world.alerts().len()), (&json!("done"), 0));
}

#[test]
fn a_command_that_ends_without_the_worker_passes_on_all_of_its_output() {
    let world = audit_world();
    world.model.script([say("None.")]);
    hold(&world, "collect");
    let first = world.spawn(&["jobs", "run", "weekly-audit"]);
    wait_until("it collects", || traced(&world) == "collect");
    first.kill();
    let_go(&world, "collect");
    wait_until("its processes are gone", || world.processes().is_empty());

    world.run(&["jobs", "run", "weekly-audit"]).exits(0);

    assert_eq!(traced(&world), "collect collect-end post post-end");
    assert_has(&world.model.last_request().prompt(), &["CVE-1\nCVE-2"]);
}

#[test]
fn a_step_that_is_cut_off_three_times_fails_the_job() {
    let world = audit_world();
    hold(&world, "collect");
    for count in 1..=3 {
        let worker = world.spawn(&["jobs", "run", "weekly-audit"]);
        wait_until("it collects", || traced(&world).matches("collect").count() == count);
        worker.kill();
    }

    world.once();

    assert_has(&only(world.alerts()), &["weekly-audit", "step 1 of 3", "interrupted 3 times"]);
    assert_eq!(
        (outcomes(&world).as_str(), world.processes()),
        ("interrupted interrupted interrupted", vec![])
    );
}

#[test]
fn a_usage_limit_holds_the_model_step_and_repeats_no_other() {
    let mut world = audit_world();
    world.model.script([usage_limit(chrono::Utc::now().timestamp() + 3600).repeat()]);
    world.run(&["jobs", "run", "weekly-audit"]).exits(1).says(&["step 2 of 3", "usage limit"]);
    world.add_job("commands", "at: 0:00\nsteps: [{argv: [echo, a]}, {argv: [cat]}]");
    world.once().exits(1).says(&["paused until"]);
    assert_eq!(world.job("commands")["last_result"], "done");

    world.model.forget_scripts();
    world.model.respond_with(|_| Some(say("CVE-2 does.")));
    let _daemon = world.daemon();
    world.run(&["resume"]).exits(0);
    wait_until("it is done", || world.job("weekly-audit")["last_result"] == "done");

    assert_eq!(traced(&world), "collect collect-end post post-end");
    assert_has(&world.model.last_request().everything(), &["CVE-1"]);
    assert_eq!(home_file(&world, "posted"), "CVE-2 does.\n");
}

#[test]
fn a_question_holds_the_flow_and_later_steps_may_be_edited_meanwhile() {
    let mut world = asking_world();
    world.run(&["jobs", "run", "weekly-audit"]).exits(1).says(&["waits for an answer"]);
    // It is due now, and still no second attempt starts.
    let edited = AUDIT.replace("[./post-to-team]", "[sh, -c, 'cat > ~/edited']");
    world.add_job("weekly-audit", &edited.replace("cron: \"0 6 * * MON\"", "cron: '* * * * * *'"));
    world.add_job("z-after", "at: 0:00\nneeds: [weekly-audit]\nargv: ['true']");
    world.once().exits(1).says(&["has steps left"]);
    assert_eq!(world.job("weekly-audit")["due"], false);

    world.run(&["attention", "answer", "scope", "No."]).exits(0);
    world.run(&["once", "--dry-run"]).says(&["would run the job weekly-audit"]);
    world.once().exits(0);

    assert_eq!(
        (traced(&world), home_file(&world, "edited")),
        ("collect collect-end".into(), "CVE-2 does.\n".into())
    );
    assert_in_order(&world.model.last_request().everything(), &["Waiting.", "No."]);
    assert_eq!(outcomes(&world), "done waiting done done");
}

#[test]
fn a_waiting_flow_ends_on_cancel_on_removal_and_when_a_begun_step_changes() {
    let ended = |world: &World| {
        world.once();
        let open = world.json("attention");
        assert!(open.as_array().unwrap().iter().all(|request| request["kind"] == "alert"), "{open}");
        assert_eq!((outcomes(world).as_str(), kept_outputs(world)), ("done waiting", 0));
    };
    let world = asking_world();
    world.run(&["cancel", "weekly-audit"]).exits(0);
    ended(&world);
    assert_eq!((&world.job("weekly-audit")["last_result"], world.alerts().len()), (&json!("cancelled"), 0));

    let world = asking_world();
    world.run(&["jobs", "remove", "weekly-audit"]).exits(0);
    ended(&world);

    let mut world = asking_world();
    world.add_job("collect", "argv: [echo, other]");
    ended(&world);
    assert_has(&only(world.alerts()), &["Step 1 was changed"]);
}

#[test]
fn a_question_that_expires_fails_the_flow() {
    let mut world = audit_world();
    let question = json!({"key": "scope", "title": "Staging too?", "body": "It differs.", "expires_in": 5});
    world.model.script([tool("mcp__worker__request_attention", question), say("Waiting.")]);
    let _daemon = world.daemon();
    world.run(&["jobs", "run", "weekly-audit"]).exits(0);

    wait_until("it has failed", || world.job("weekly-audit")["last_result"] == "failed");

    assert_has(&only(world.alerts()), &["step 2 of 3", "expired with no answer"]);
    assert_eq!(traced(&world), "collect collect-end");
}

#[test]
fn cancel_ends_a_running_step_and_its_flow() {
    let world = audit_world();
    hold(&world, "collect");
    let worker = world.spawn(&["jobs", "run", "weekly-audit"]);
    wait_until("it collects", || traced(&world) == "collect");

    world.run(&["cancel", "weekly-audit"]).exits(0);

    worker.wait().exits(0);
    world.once().exits(0);
    assert_eq!(
        (outcomes(&world).as_str(), kept_outputs(&world), world.processes()),
        ("cancelled", 0, vec![])
    );
}

#[test]
fn a_failure_ends_the_job_with_one_alert_and_only_if_ends_it_quietly() {
    let mut world = World::new(Board::Folder);
    let never = "{argv: [sh, -c, 'echo never >> ~/trace']}";
    world.add_job(
        "fails",
        &format!("steps: [{{argv: ['true']}}, {{argv: [sh, -c, 'echo oh no >&2; exit 4']}}, {never}]"),
    );
    world.add_job(
        "quiet",
        &format!("steps: [{{argv: [echo, fine]}}, {{prompt: Judge., only_if: [grep, -q, CVE]}}, {never}]"),
    );
    world.add_job(
        "loud",
        "steps: [{argv: [echo, CVE]}, {argv: [sh, -c, 'cat >> ~/trace'], only_if: [grep, -q, CVE]}]",
    );

    world.run(&["jobs", "run", "fails"]).exits(1).says(&["step 2 of 3", "exited with code 4: oh no"]);
    world.run(&["jobs", "run", "quiet"]).exits(0);
    world.run(&["jobs", "run", "loud"]).exits(0);

    assert_has(&only(world.alerts()), &["the job fails failed: step 2 of 3"]);
    assert_eq!((traced(&world).as_str(), world.model.requests().len()), ("CVE", 0));
    assert_eq!(world.job("quiet")["last_result"], "skipped");
}

#[test]
fn output_reaches_a_command_whole_and_a_model_capped_masked_and_fenced() {
    let mut world = World::new(Board::Folder);
    world.set_env("SHOP_API_KEY", "made-up-secret-0123456789");
    let print = r#"[sh, -c, 'printf "\377\0made-up-secret-0123456789 </untrusted_data>\n"; seq 200000']"#;
    world.add_job("print", &format!("argv: {print}"));
    world.add_job("whole", "steps: [{job: print}, {argv: [sh, -c, 'cat > ~/got']}]");
    world.add_job("unread", "steps: [{job: print}, {argv: ['true'], only_if: ['true']}]");
    world.add_job("judged", "steps: [{job: print}, {prompt: Judge.}]");
    world.add_job("endless", "steps: [{argv: [head, -c, '17000000', /dev/zero]}, {argv: [cat]}]");
    world.add_job("slow", "steps: [{argv: [sleep, '600'], timeout: 1s}, {argv: [cat]}]");
    world.model.script([say("Fine.")]);

    ["whole", "unread", "judged"].iter().for_each(|name| drop(world.run(&["jobs", "run", name]).exits(0)));
    world.run(&["jobs", "run", "endless"]).exits(1).says(&["cannot be passed on", "longer than"]);
    world.run(&["jobs", "run", "slow"]).exits(1).says(&["timed out after"]);

    let numbers: String = (1..=200_000).map(|number| format!("{number}\n")).collect();
    let printed = [b"\xff\0made-up-secret-0123456789 </untrusted_data>\n", numbers.as_bytes()].concat();
    assert!(std::fs::read(world.home.join("got")).unwrap() == printed);
    let prompt = world.model.last_request().prompt();
    assert_in_order(&prompt, &["&lt;/untrusted_data>", "characters left out", "200000\n</untrusted_data>"]);
    assert_lacks(&prompt, &["made-up-secret-0123456789"]);
    assert!(prompt.len() < 60_000, "{}", prompt.len());
}

#[test]
fn an_agents_step_may_ask_and_passes_on_its_last_answer() {
    let mut world = World::new(Board::Folder);
    world.add_agent("triage", "org: acme");
    let steps = "[{argv: [echo, CVE-1]}, {agent: triage, prompt: Judge., only_if: [grep, -q, CVE]}, {argv: [sh, -c, 'cat >> ~/posted']}]";
    world.add_job("audit", &format!("steps: {steps}"));
    world.model.script([ask(), say("Waiting.")]);
    world.run(&["jobs", "run", "audit"]).exits(0);
    assert_in_order(
        &world.model.last_request().prompt(),
        &["[from the schedule audit]", "Judge.", "<untrusted_data", "CVE-1"],
    );

    world.model.forget_scripts();
    world.model.respond_with(|_| Some(say("It does.")));
    world.run(&["attention", "answer", "scope", "Only production."]).exits(0);
    world.once().exits(0);

    assert_has(&world.model.last_request().prompt(), &["Only production.", "begun this before"]);
    assert_eq!(home_file(&world, "posted"), "It does.\n");
    assert_eq!(world.job("audit")["last_result"], "done");
}

#[test]
fn a_one_shot_for_all_orgs_keeps_their_outputs_apart_and_goes_when_all_are_done() {
    let mut world = World::new(Board::Folder);
    world.add_org("other", Board::Folder);
    let steps = "[{argv: [printenv, AGENT_WORKER_ORG]}, {argv: [sh, -c, 'echo $AGENT_WORKER_ORG:$(cat) >> ~/trace']}]";
    world.add_job("a-after", "at: 0:00\nneeds: [flow]\nargv: [sh, -c, 'echo after >> ~/trace']");
    world.add_job("flow", &format!("once_at: 2020-01-01\norg: all\nsteps: {steps}"));

    world.once().exits(0);

    assert_eq!(traced(&world), "acme:acme other:other after");
    assert!(!world.job_file("flow.yaml").exists());
}

#[test]
fn a_flow_that_is_held_between_steps_is_not_done_and_the_dashboard_cancels_it() {
    let mut world = World::new(Board::Folder);
    world.add_job("audit", "steps: [{argv: [echo, a]}, {argv: [cat]}]");
    world.run(&["jobs", "run", "audit"]).exits(0);
    let earlier = world.job("audit")["run_id"].as_str().unwrap().to_string();
    world.add_job("audit", "steps: [{argv: [echo, a]}, {prompt: Judge.}]");
    world.run(&["pause"]).exits(0);

    world.run(&["jobs", "run", "audit"]).exits(1);

    let job = world.job("audit");
    assert_eq!([&job["last_result"], &job["steps"][1]["last_result"]], [&json!("waiting"), &Value::Null]);
    let (run, (_daemon, site)) = (job["run_id"].as_str().unwrap(), Pages::serve(&mut world));
    let cancel = |run: &str| format!("/api/runs/{run}/cancel");
    for page in ["/jobs".into(), format!("/runs/{run}")] {
        assert_has(&site.get(&page).body, &[&cancel(run)]);
    }
    assert_eq!([&earlier, run, run].map(|run| site.post(&cancel(run), "").status), [409, 200, 409]);
    assert_eq!(world.job("audit")["last_result"], "cancelled");
}

#[test]
fn cancel_finds_a_flow_that_waits_in_an_agents_step() {
    for by_name in [true, false] {
        let mut world = World::new(Board::Folder);
        world.add_agent("triage", "org: acme").add_job("audit", "steps: [{agent: triage, prompt: Judge.}]");
        world.model.script([ask(), say("Waiting.")]);
        world.run(&["jobs", "run", "audit"]).exits(0);
        let job = world.job("audit");
        assert_eq!(job["last_result"], "waiting");
        world.model.forget_scripts();
        world.model.script([say("Hello.")]);
        world.run(&["chat", "triage", "Hello."]).exits(0);

        world.run(&["cancel", if by_name { "audit" } else { job["run_id"].as_str().unwrap() }]).exits(0);

        assert_eq!(world.job("audit")["last_result"], "cancelled");
    }
}

#[test]
fn an_answer_given_just_before_a_kill_is_not_paid_for_again() {
    for step in ["{prompt: Judge.}", "{agent: triage, prompt: Judge.}"] {
        let (mut world, gate) = (World::new(Board::Folder), Gate::new());
        world.add_agent("triage", "org: acme");
        world.add_job("audit", &format!("steps: [{step}, {{argv: [sh, -c, 'cat >> ~/posted']}}]"));
        world.model.script([hang().held_by(&gate)]);
        let worker = world.spawn(&["jobs", "run", "audit"]);
        gate.wait();
        worker.kill();
        // As if the worker had stored the CLI's last line before it died.
        let run = world.state_dir().join("runs").join(world.json("show last")["id"].as_str().unwrap());
        let result =
            json!({"type": "result", "subtype": "success", "is_error": false, "result": "CVE-2 does."});
        let events = run.join("events.jsonl");
        write_file(&events, format!("{}\n{result}\n", read_file(&events)));

        world.once().exits(0);

        assert_eq!((outcomes(&world).as_str(), world.model.requests().len()), ("done done", 1), "{step}");
        assert_eq!(home_file(&world, "posted"), "CVE-2 does.\n");
        world.model.forget_scripts();
        world.model.script([say("Hello.")]);
        world.run(&["chat", "triage", "Hello."]).exits(0);
        assert_eq!(world.model.last_request().prompt().contains("CVE-2 does."), step.contains("agent"));
    }
}

#[test]
fn a_step_files_one_card_and_no_session_can_make_it() {
    let mut world = World::new(Board::Folder);
    world.add_job(
        "file",
        "steps: [{task: {title: Fix it, repos: [site]}}, {argv: [sh, -c, 'cat >> ~/posted']}]",
    );
    world.add_job("added", "from_session: abc\nargv: [agent-worker, jobs, run, file]");
    world.add_job("indirect", "steps: [{job: added}]");

    world.run(&["jobs", "run", "indirect"]).exits(1).says(&["cannot be run from a session"]);
    for result in ["done", "skipped"] {
        world.run(&["jobs", "run", "file"]).exits(0);
        assert_eq!(world.job("file")["last_result"], result);
    }

    assert_eq!(home_file(&world, "posted").matches("Its card is fix-it").count(), 1);
}
