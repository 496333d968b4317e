//! `cost`, `logs`, the filters of `runs`, and the cost on the card.

use crate::support::notion::column;
use crate::support::*;

on_both_boards!(cost_is_the_sum_of_the_cost_lines_and_reaches_the_card);

const BINDINGS: &str = "properties: {cost: Cost, branch: Branch, outcome: Outcome}";

fn cost_is_the_sum_of_the_cost_lines_and_reaches_the_card(board: Board) {
    let world = World::new(board);
    world.bind(BINDINGS);
    if board == Board::Notion {
        let notion = world.notion();
        notion.set_column(&notion.tasks, "Cost", column::plain("number"));
        notion.set_column(&notion.tasks, "Branch", column::plain("rich_text"));
        notion.set_column(&notion.tasks, "Outcome", column::choice("select", &[]));
    }
    let card = world.add(task("=1+1, please"));
    world.model.script([journal("Tried", "Once.").usage(12_345, 678, 9), say("Done.")]);
    let first = world.once().exits(0);
    card.comment("Again.");
    card.move_to("Ready");
    world.model.script([journal("Tried", "Twice.").usage(777, 33, 0), say("Done again.")]);
    let second = world.once().exits(0);

    let runs = world.runs();
    assert_eq!((runs.len(), runs[0].token()), (2, runs[1].token()));
    let figure = |once: &Finished| -> f64 {
        only(once.cost_lines()).split(['$', ' ']).nth(2).unwrap().parse().unwrap()
    };
    assert!(0.0 < figure(&second) && figure(&second) < figure(&first));
    let sum = format!("{:.4}", figure(&first) + figure(&second));
    let dollars = |value: &Value| value.as_f64().unwrap();
    for by in ["day", "org", "repo", "task", "job", "model"] {
        let cost = world.run(&["cost", "--by", by, "--json"]).exits(0).json();
        let rows: f64 = cost["rows"].as_array().unwrap().iter().map(|row| dollars(&row["cost_usd"])).sum();
        assert_eq!(
            format!("{rows:.4} {:.4}", dollars(&cost["total"]["cost_usd"])),
            format!("{sum} {sum}"),
            "by {by}"
        );
    }
    world.run(&["cost", "--by", "repo", "--since", "1h"]).exits(0).says(&["acme/site", &sum, "not a bill"]);
    world.run(&["cost", "--until", "1h"]).exits(0).says(&["No such run"]);
    world
        .run(&["cost", "--by", "task", "--csv"])
        .exits(0)
        .says(&[&format!("{},acme,\"'=1+1, please\",2,0,{sum}", card.id)]);

    let shown = world.run(&["show", "last", "--json"]).exits(0).json();
    let branch = shown["branch"].as_str().unwrap();
    if board == Board::Notion {
        let notion = world.notion();
        assert_eq!(format!("{:.4}", dollars(&notion.get(&card.id, "Cost"))), sum);
        assert_eq!([notion.text(&card.id, "Branch"), notion.text(&card.id, "Outcome")], [branch, "done"]);
    } else {
        assert_has(&card.text(), &[&format!("\ncost: {sum}\nbranch: {branch}\noutcome: done\n---\n")]);
    }
}

#[test]
fn a_missing_column_holds_up_neither_the_status_nor_the_next_claim() {
    let world = World::new(Board::Notion);
    world.bind(BINDINGS);
    let notion = world.notion();
    notion.set_column(&notion.tasks, "Outcome", column::choice("select", &["Done"]));
    let card = world.add(task("Fix it"));
    world.once().says(&["set aside", "has no text property `Branch`"]);
    assert_eq!([card.status(), notion.text(&card.id, "Outcome")], ["Review", "Done"]);

    notion.set_column(&notion.tasks, "Cost", column::plain("rich_text"));
    notion.set_column(&notion.tasks, "Branch", column::plain("rich_text"));
    card.move_to("Ready");
    world.once().exits(0);
    assert_eq!(world.runs().len(), 2);
    assert!(notion.text(&card.id, "Cost").parse::<f64>().unwrap() > 0.0);
    assert_eq!(world.run(&["outbox", "--json"]).exits(0).json(), json!([]));
}

#[test]
fn logs_follows_a_run_and_runs_filters() {
    let mut world = World::new(Board::Folder);
    let (card, gate) = (world.add(task("Fix the greeting")), Gate::new());
    world.model.script([
        say("Looking \u{1b}[31maround.").and(write("greeting.txt", "Hello")),
        journal("Fixed", "A typo.").held_by(&gate),
        say("It is fixed."),
    ]);
    let once = world.spawn(&["once"]);
    gate.wait();
    let mut logs = world.spawn(&["logs", &card.id, "-f"]);
    logs.wait_for_output("greeting.txt");
    assert!(logs.is_alive());
    world.run(&["runs", "--outcome", "live"]).exits(0).says(&["Fix the greeting"]);
    gate.open();
    once.wait().exits(0);
    let text = logs.wait().exits(0).text();
    assert_in_order(
        &text,
        &[
            "\nworker  ",
            "Do what the title says.",
            "\nclaude  Looking",
            "\ntool    Write",
            "\nresult  ",
            "\nclaude  It is fixed.",
            "The run is done",
            "cost: $",
        ],
    );
    assert_lacks(&text, &["\u{1b}"]);
    assert_eq!(world.run(&["logs", "last"]).exits(0).text(), text);
    let said = world.run(&["logs", "last", "--json"]).exits(0).json();
    assert_eq!(said.as_array().unwrap().iter().filter(|said| said["kind"] == "call").count(), 2);

    world.add_job(
        "backup",
        "kind: command\nevery_minutes: 60\nargv: [sh, -c, 'echo copied; echo no room >&2; exit 1']",
    );
    world.run(&["jobs", "run", "backup"]).exits(1);
    world.run(&["logs", "backup"]).exits(0).says(&["copied\n", "The run is failed"]);
    assert_eq!(world.run(&["cost", "--json"]).json()["total"]["runs"], 1);

    let kinds = |filter: &[&str]| {
        let runs = world.run(&[&["runs", "--json"], filter].concat()).exits(0).json();
        Vec::from_iter(runs.as_array().unwrap().iter().map(|run| run["kind"].as_str().unwrap().to_string()))
    };
    assert_eq!(kinds(&["--org", "ACME", "--since", "1h", "--outcome", "done,Failed"]), ["job", "task"]);
    assert_eq!(kinds(&["--outcome", "failed"]), ["job"]);
    assert_eq!(kinds(&["--kind", "task", "--limit", "1"]), ["task"]);
    assert!(kinds(&["--until", "1h"]).is_empty());
    world.run(&["runs", "--since", "soon"]).exits(2).says(&["--since", "`7d`"]);
    world.run(&["runs", "--outcome", "faild"]).exits(2).says(&["`failed`"]);
    world.run(&["cost", "--org", "acne"]).exits(2).says(&["there is no org `acne`"]);
}
