//! A run's outcome says what really happened, and the real CLI's faults are told apart.

use chrono::Utc;
use serde_json::json;

use crate::support::*;

fn journal_with(result: Option<&str>) -> Reply {
    tool(
        "mcp__worker__journal",
        json!({"title": "Entry", "body": "What the journal says.", "result": result}),
    )
}

#[test]
fn the_first_line_of_a_report_tells_the_result_the_check_and_denials() {
    let mut world = World::new(Board::Folder);
    world.add_repo("shop");
    world.configure_org("acme", "repos: {shop: {check: [sh, -n, run.sh], check_rounds: 0}}");
    let edit = || write("run.sh", "true");
    let cases = [
        ("site", vec![edit(), journal_with(None)], "Done, and ready for review (not checked)."),
        (
            "shop",
            vec![edit(), bash("make"), journal_with(Some("done"))],
            "Done, and ready for review (checked, 1 tool call denied).",
        ),
        ("shop", vec![write("run.sh", "if then"), journal_with(Some("done"))], "Flagged: The check fails"),
        (
            "site",
            vec![edit(), journal_with(Some("Partial"))],
            "Flagged: The session says that it did only part",
        ),
        (
            "site",
            vec![journal_with(Some("gave_up"))],
            "Flagged: The session says that it gave up. (not checked)",
        ),
        ("site", vec![journal_with(Some("done"))], "Flagged: Nothing changed"),
        (
            "site",
            vec![journal_with(Some("fine")), journal_with(Some("no_change_needed"))],
            "Done, with no change needed",
        ),
    ];
    for (repo, script, first_line) in cases {
        world.model.forget_scripts();
        world.model.script(script.into_iter().chain([say("My report.")]));
        let card = world.add(task("Fix it").repos(&[repo]));
        world.once().exits(if first_line.starts_with("Done") { 0 } else { 3 });
        assert!(card.report().starts_with(first_line), "{}", card.report());
    }
    assert_has(&world.model.last_request().tool_results()[0], &["must be one of done, partial"]);
    for command in ["runs", "digest"] {
        world.run(&[command]).says(&["not checked", "check failed"]);
    }
    world.run(&["runs"]).says(&["checked, 1 tool call denied"]);
}

#[test]
fn a_report_without_a_final_answer_gives_the_journal_entry() {
    let mut world = World::new(Board::Folder);
    let card = world.add(task("Fix it"));
    world.model.script([say("Let me look.").and(journal_with(None)), bash("ls").repeat()]);

    world.configure("tasks: {max_turns: 2}").once().exits(1);

    assert_has(&card.report(), &["What the journal says."]);
    assert_lacks(&card.report(), &["Let me look."]);
}

#[test]
fn a_session_that_gives_no_account_is_flagged() {
    let mut world = World::new(Board::Folder);
    let result = json!({"type": "result", "subtype": "success", "terminal_reason": "completed", "num_turns": 1, "result": ""});
    world.use_claude(&fake_claude(&format!("echo work >work.txt; {}", emit(&result)))).add(task("Fix it"));

    world.once().exits(3).says(&["gave no account"]);
}

#[test]
fn a_conversation_that_the_api_rejects_is_replaced_once() {
    for is_rejected_again in [false, true] {
        let world = World::new(Board::Folder);
        let card = world.add(task("Fix the logo"));
        card.comment("Make it blue.");
        world.model.respond_with(move |request| {
            let is_fresh = request.prompt().contains("The changes so far");
            Some(match (is_fresh, request.turn()) {
                (false, 0) => write("logo.txt", "Blue."),
                (true, 0) => journal("Done", "It is blue."),
                (true, _) if !is_rejected_again => say("Done."),
                _ => api_error(400, "Could not process image"),
            })
        });

        world.once().exits(is_rejected_again.into());

        let prompt = world.model.last_request().prompt();
        assert_has(
            &prompt,
            &["Fix the logo", "Make it blue.", "logo.txt (new", "The API refused the earlier conversation"],
        );
        assert_eq!(
            (world.runs().len(), card.status().as_str()),
            (2, if is_rejected_again { "Blocked" } else { "Review" })
        );
    }
}

#[test]
fn paid_overage_pauses_work_and_allowed_overage_does_not() {
    for (header, value, is_paused) in [("overage-status", "allowed", false), ("overage-in-use", "true", true)]
    {
        let world = World::new(Board::Folder);
        world.add(task("Fix it"));
        let answer = say("Done.").utilization("5h", 0.5, Utc::now().timestamp() + 3600);
        world.model.script([
            journal("Done", "It is."),
            answer.header(&format!("anthropic-ratelimit-unified-{header}"), value),
        ]);

        world.once().exits(0);

        assert_eq!(world.json("status")["pauses"][0]["cause"] == "overage", is_paused, "{header}");
    }
}

#[test]
fn one_models_limit_holds_only_its_own_work() {
    let mut world = World::new(Board::Folder);
    world.add_repo("shop");
    world.configure_org("acme", "repos: {site: {model: opus}}");
    let reset = Utc::now().timestamp() + 3 * 86_400;
    world.model.respond_with(move |request| {
        let limit = || {
            api_error(429, "limit")
                .header("anthropic-ratelimit-unified-status", "rejected")
                .header("anthropic-ratelimit-unified-reset", reset)
        };
        request.body["model"]
            .as_str()
            .unwrap()
            .contains("opus")
            .then(|| limit().header("anthropic-ratelimit-unified-representative-claim", "seven_day_opus"))
    });
    let cards = ["site", "site", "shop"].map(|repo| world.add(task("Fix it").repos(&[repo])));
    world.once().exits(1);

    world
        .add_job("think", "every_minutes: 60\nprompt: Think.\nmodel: claude-opus-5")
        .once()
        .says(&["paused for opus"]);

    assert_eq!(
        (cards.each_ref().map(Card::status), world.runs().len()),
        (["Ready", "Ready", "Review"].map(String::from), 2)
    );
    assert_has(&only(world.alerts()), &["on opus, and on no other model"]);
}

#[test]
fn an_ended_plan_pauses_at_once_and_a_new_login_is_tried_at_once() {
    for (status, message) in [
        (403, "OAuth authentication is currently not allowed for this organization"),
        (402, "Payment required"),
    ] {
        let world = World::new(Board::Folder);
        let card = world.add(task("Fix it"));
        world.model.script([api_error(status, message).repeat()]);

        world.once().exits(1);
        world.model.forget_scripts();
        world.once().exits(1);
        assert_eq!((card.status().as_str(), only(world.runs()).outcome()), ("Ready", "paused"));
        assert_has(&only(world.alerts()), &["Renew the plan", "agent-worker resume"]);

        write_file(&world.home.join(".claude/.credentials.json"), "{}");
        world.once().exits(0);
        assert_eq!(card.status(), "Review");
    }
}

#[test]
fn auto_mode_without_its_safety_check_fails_once() {
    let mut world = World::new(Board::Folder);
    let card = world.configure("tasks: {permission_mode: auto}").add(task("Fix it"));
    world.model.script([bash("make all").repeat()]);

    world.once().exits(1);

    assert_eq!(only(world.runs()).outcome(), "failed");
    assert_has(&card.report(), &["`permission_mode`", "auto_mode_unchecked"]);
}
