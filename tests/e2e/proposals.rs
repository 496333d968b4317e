//! `propose_task`.

use crate::support::*;

on_both_boards!(proposals_are_capped_never_twinned_and_never_ready);

fn propose(key: usize, body: &str) -> Reply {
    tool(
        "mcp__worker__propose_task",
        json!({"key": format!("k{key}"), "title": format!("Guard {key}!"), "body": body}),
    )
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
