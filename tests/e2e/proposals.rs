//! `propose_task`.

use crate::support::*;

on_both_boards!(
    a_task_splits_itself_and_the_parts_run_in_order_once_released,
    two_tasks_may_use_one_key_for_different_parts,
    proposals_are_capped_never_twinned_and_never_ready
);

fn propose(key: usize, body: &str) -> Reply {
    tool(
        "mcp__worker__propose_task",
        json!({"key": format!("k{key}"), "title": format!("Guard {key}!"), "body": body}),
    )
}

fn part(key: &str, title: &str, mut more: serde_json::Value) -> Reply {
    (more["key"], more["title"], more["body"]) = (key.into(), title.into(), "Do this part.".into());
    tool("mcp__worker__propose_task", more)
}

fn a_task_splits_itself_and_the_parts_run_in_order_once_released(board: Board) {
    let mut world = World::new(board);
    world.add_org("other", Board::Folder).add_repo("vault");
    world.add_repo("api");
    let parent = world.add(task("Rebuild the shop"));
    world.model.script([
        part("schema", "Lay the schema", json!({"status": "Ready", "is_ready": true})),
        part("pages", "Draw the pages", json!({"repos": ["api"], "blocked_by": ["schema"]})),
        part("schema", "Lay the schema", json!({"blocked_by": ["pages"]})),
        part("x", "Lost", json!({"blocked_by": ["nothing"]})),
        part("y", "Outside", json!({"repos": ["other/vault"]})),
        journal("Split", "In two."),
        say("Split in two."),
    ]);
    world.once().exits(0);
    let results = world.model.last_request().tool_results().concat();
    assert_has(&results, &["neither could start", "no earlier proposal has the key", "leads outside"]);
    let [first, second] = ["Lay the schema", "Draw the pages"].map(|title| {
        only(world.cards().into_iter().filter(|card| card.text().contains(title)).collect::<Vec<_>>())
    });
    assert_eq!((world.cards().len(), &*first.status(), &*second.status()), (3, "Not started", "Not started"));
    assert_has(&first.text().replace('-', ""), &[&parent.id.replace('-', "")]);
    assert_has(&parent.report(), &["2 tasks proposed", "Lay the schema", "Draw the pages"]);
    world.run(&["digest"]).says(&["Proposed", &first.id, &second.id]);

    world.model.forget_scripts();
    for card in [&second, &first] {
        world.run(&["release", &card.id, "--org", "acme"]).exits(0);
    }
    world.once().exits(0);
    assert_eq!([first.status(), second.status()], ["Review", "Ready"]);
    assert!(world.last_run().workspace().ends_with("site"));
    world.run(&["once", "--dry-run"]).says(&["blocked by", "Lay the schema"]);
    first.move_to("Done");
    world.once().exits(0);
    assert_eq!(second.status(), "Review");
    assert!(world.last_run().workspace().ends_with("api"));
}

fn two_tasks_may_use_one_key_for_different_parts(board: Board) {
    let world = World::new(board);
    for title in ["Sand the door", "Prime the wall"] {
        world.add(task("Paint"));
        world.model.script([part("step-1", title, json!({})), journal("Split", "Once."), say("Split.")]);
        world.once().exits(0);
    }
    let texts: String = world.cards().iter().map(Card::text).collect();
    assert_has(&texts, &["Sand the door", "Prime the wall"]);
}

fn proposals_are_capped_never_twinned_and_never_ready(board: Board) {
    let mut world = World::new(board);
    world.add_job("ideas", "cron: 0 0 29 2 *\nprompt: Propose.");
    let night = |body: &str| {
        world.model.script([(1..25).fold(propose(0, body), |calls, key| calls.and(propose(key, body)))]);
        world.run(&["jobs", "run", "ideas"]).exits(0);
        let results = world.model.last_request().tool_results();
        assert_eq!(results.iter().filter(|result| result.contains("the limit is 20")).count(), 5);
    };
    let cards_of = |key: usize| -> Vec<_> {
        world.cards().into_iter().filter(|card| card.text().contains(&format!("Guard {key}!"))).collect()
    };

    night(&format!("First wording, with {LOGIN_TOKEN}."));
    assert_eq!(world.cards().iter().map(Card::status).collect::<Vec<_>>(), ["Not started"; 20]);
    assert_lacks(&only(cards_of(0)).text(), &[LOGIN_TOKEN]);
    let [released, done] = [1, 2].map(|key| only(cards_of(key)));
    released.move_to("Blocked");
    done.move_to("Done");
    // The key is on the board, so it outlives the worker's own state.
    std::fs::remove_dir_all(world.state_dir()).unwrap();

    night("Second wording.");
    assert_eq!((world.cards().len(), cards_of(2).len()), (21, 2));
    assert_has(&only(cards_of(0)).text(), &["Second wording."]);
    assert_eq!(released.status(), "Blocked");
    assert_has(&released.text(), &["First wording"]);
    assert_has(&released.report(), &["Second wording."]);
}

#[test]
fn a_proposal_that_no_person_released_and_an_untitled_card_are_not_claimed() {
    let world = World::new(Board::Notion);
    let (untitled, proposal) = (world.add(task("")), world.add(task("Guard it [proposal:0a1b]")));
    world.notion().edit_as_integration(&proposal.id, &world.notion().token);

    world.once().exits(0);

    assert_eq!([untitled.status(), proposal.status()], ["Ready", "Ready"]);
    world.run(&["once", "--dry-run"]).says(&["no title of its own", "no person has released"]);
    proposal.move_to("Ready");
    world.once().exits(0);
    assert_eq!([untitled.status(), proposal.status()], ["Ready", "Review"]);
}
