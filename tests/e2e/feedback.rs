//! A comment and Ready resume the same session with what is new.

use crate::support::*;

fn cost(once: &Finished) -> f64 {
    only(once.cost_lines()).split(['$', ' ']).nth(2).unwrap().parse().unwrap()
}

pub fn a_comment_and_ready_resume_the_session(runner: Runner, board: Board) {
    let world = World::on(runner, board);
    let card = world.add(task("Fix the greeting").body("It should be friendly."));
    card.comment("An early remark.");
    world.model.script([write("greeting.txt", "Hello"), journal("Fixed", "A typo."), say("It says Hello.")]);
    let first_once = world.once().exits(0);
    let first = world.last_run();

    card.comment("Make it Howdy.");
    world.once().exits(0);
    assert_eq!((world.runs().len(), card.status().as_str()), (1, "Review"), "a comment starts nothing");

    card.move_to("Ready");
    world.model.script([journal("Fixed twice", "Howdy now."), say("It says Howdy.")]);
    let second_once = world.once().exits(0);

    let (second, heard) = (world.last_run(), world.model.last_request().conversation());
    assert_eq!((&second.session_id, second.workspace()), (&first.session_id, first.workspace()));
    assert_in_order(&heard, &["It should be friendly.", "It says Hello.", "Ready again", "Make it Howdy."]);
    let news = heard.split("Ready again").nth(1).unwrap();
    assert_lacks(news, &["It should be friendly.", "An early remark.", "It says Hello."]);
    assert_eq!(only(world.entries()).title, "Fixed twice");
    assert_has(only(second_once.cost_lines()), &["in=2000 out=200"]);
    if runner == Runner::Claude {
        let (first_cost, second_cost) = (cost(&first_once), cost(&second_once));
        let events = read_file(&world.state_dir().join("runs").join(&second.id).join("events.jsonl"));
        let mut events = events.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let total = events.find_map(|event| event["total_cost_usd"].as_f64()).unwrap();
        assert!(
            second_cost > 0.0 && (first_cost + second_cost - total).abs() < 1e-9,
            "{second_cost} of {total}"
        );
    }

    card.move_to("Ready");
    world.once().exits(0);
    assert_in_order(&world.model.last_request().conversation(), &["It says Howdy.", "nothing new"]);
    assert_eq!(card.status(), "Review");
}

#[test]
fn inline_comments_quote_their_passage_and_edits_are_news() {
    let world = World::new(Board::Notion);
    let (notion, body) = (world.notion(), "Greet people.\n- In English\n\t- Use a comma");
    let card = world.add(task("Fix the greeting").body(body));
    notion.comment_inline(&card.id, "Greet", "Visitors too.");
    world.once().exits(0);
    assert_in_order(
        &world.model.last_request().prompt(),
        &["On the passage: Greet people.", "Visitors too."],
    );

    notion.comment_inline(&card.id, "a comma", "No, a dash.");
    notion.set_body(&card.id, &format!("{body}\n{}", "And wave.\n".repeat(100)));
    notion.comment_inline(&card.id, "And wave.", "With one hand.");
    card.move_to("Ready");
    notion.take_requests();
    world.once().exits(0);
    let heard = world.model.last_request().conversation();
    let news = heard.split("Ready again").nth(1).unwrap();
    assert_has(news, &["was edited", "With one hand.", "Not every passage"]);
    assert_lacks(news, &["Visitors too.", "No, a dash."]);
    assert_has(card.notes().last().unwrap(), &["inline comments"]);
    let lists = notion.requests().into_iter().filter(|request| request.line() == "GET /comments");
    assert_eq!(lists.filter(|list| list.parameters("block_id") != [card.id.clone()]).count(), 100);

    notion.set_body(&card.id, body);
    card.move_to("Ready");
    world.once().exits(0);
    let heard = world.model.last_request().conversation();
    assert_in_order(&heard, &["On the passage: Use a comma", "No, a dash."]);
    assert_eq!(heard.matches("Visitors too.").count(), 1);
}
