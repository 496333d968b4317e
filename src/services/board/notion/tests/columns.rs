//! Boards as people really set them up.

use serde_json::json;

use super::fixture::*;
use crate::config::schema::Stage;
use crate::services::board::notion::stand_in::{NotionOrg, column};
use crate::services::board::{BoardError, Journal, Tracker};

async fn problem(org: &NotionOrg, tracker: &str) -> String {
    let board = board_at(org.url(), &org.token, &org.schema_md().replace(&org.tasks.link(), tracker));
    match board.cards_in(Stage::Ready).await {
        Err(BoardError::Schema(problem)) => problem.to_string(),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_link_that_does_not_lead_to_one_tracker_says_why() {
    let org = NotionOrg::start();
    assert!(problem(&org, &org.add_page("Home")).await.contains("a page, not a database"));
    assert!(problem(&org, &org.repos.link()).await.contains("properties.status"));
    let second = org.add_source(Some(&org.tasks.database), "People", json!({"Name": column::plain("title")}));
    let listed = problem(&org, &org.tasks.link()).await;
    assert!(
        listed.contains(&format!("Tasks ({}), People ({})", org.tasks.source, second.source)),
        "{listed}"
    );
    org.set_column(&org.tasks, "Status", column::choice("status", &["Ready", "In progress"]));
    assert!(problem(&org, &org.tasks.source).await.contains("stages.review"));
    org.set_shared(&org.tasks, false);
    assert!(problem(&org, &org.tasks.source).await.contains("share it"));
}

#[tokio::test]
async fn each_operation_costs_one_request() {
    let (org, board) = start();
    let spent = || org.take_requests().len();
    for expected in [3, 1] {
        board.cards_in(Stage::Ready).await.unwrap();
        assert_eq!(spent(), expected);
    }
    let id = org.add_ready_card("Go", "Do it.", "site");
    let card = read(&board, &id).await;
    board.set_stage(&id, Stage::InProgress).await.unwrap();
    board.body(&id).await.unwrap();
    board.add_note(&id, &note("Done.")).await.unwrap();
    assert!(board.comments(&id).await.unwrap()[0].by_worker);
    assert_eq!(spent(), 5);
    for expected in [3, 0] {
        assert_eq!(board.repos(&card).await.unwrap(), ["site"]);
        assert_eq!(spent(), expected);
    }
    for expected in [3, 1] {
        Journal::create(&board, &entry(Some(&id), false)).await.unwrap();
        assert_eq!(spent(), expected);
    }
    assert_eq!(org.entries()[0].task, Some(id));
}

#[tokio::test]
async fn a_select_works_in_any_case_and_never_gains_an_option() {
    let (org, board) = start();
    org.set_column(
        &org.tasks,
        "Status",
        column::choice("select", &["READY", "In Progress", "review", "Blocked"]),
    );
    org.set_column(&org.tasks, "Priority", column::choice("select", &["Urgent", "Low"]));
    let id = org.add_row(&org.tasks, json!({"Status": "READY", "Priority": "Low"}));
    assert_eq!(board.cards_in(Stage::Ready).await.unwrap().cards[0].priority, Some(1.0));
    board.set_stage(&id, Stage::InProgress).await.unwrap();
    assert_eq!(org.status_writes(&id), ["In Progress"]);

    org.set_column(&org.tasks, "Status", column::choice("select", &["READY", "In Progress", "review"]));
    assert!(matches!(board.set_stage(&id, Stage::Blocked).await, Err(BoardError::Schema(_))));
    assert_eq!(org.options(&org.tasks, "Status").len(), 3);
    assert_eq!(board.stage_name(Stage::Blocked).await, Ok(None));
}

#[tokio::test]
async fn changed_columns_are_read_again() {
    let (org, board) = start();
    let id = org.add_card("Go", "Ready");
    board.cards_in(Stage::Ready).await.unwrap();
    org.set_column(&org.tasks, "Priority", json!(null));
    assert_eq!(board.cards_in(Stage::Ready).await.unwrap().cards.len(), 1);
    org.set_column(&org.tasks, "Status", json!({"name": "State"}));
    assert!(matches!(board.card(&id).await, Err(BoardError::Schema(_))));
    org.set_column(&org.tasks, "State", json!({"name": "status"}));
    assert_eq!(read(&board, &id).await.stage, Some(Stage::Ready));
}

#[tokio::test]
async fn long_lists_and_relations_arrive_whole() {
    let (org, board) = start();
    let ids: Vec<_> = (0..250).map(|_| org.add_card("Go", "Ready")).collect();
    org.set(&ids[0], "Blocked by", &ids[1..131]);
    assert_eq!(read(&board, &ids[0]).await.blocked_by, ids[1..131]);
    assert_eq!(board.cards_in(Stage::Ready).await.unwrap().cards.len(), 250);
    org.set_row_cap(120);
    org.set(&ids[100], "Priority", 1);
    let capped = board.cards_in(Stage::Ready).await.unwrap().cards;
    assert_eq!((capped.len(), &capped[0].id), (120, &ids[100]));
}

#[tokio::test]
async fn repos_may_be_any_kind_of_property_on_any_hop() {
    let (org, url) = (NotionOrg::start(), "https://example.com/acme/api.git");
    for (kind, value, expected) in [
        ("select", "api", &["api"][..]),
        ("rich_text", "api, acme/docs", &["api", "acme/docs"]),
        ("url", url, &[url]),
    ] {
        org.set_column(&org.projects, "Repos", column::plain(kind));
        let (board, id) = (board_of(&org), org.add_ready_card("Go", "", "site"));
        org.set(org.get(&id, "Project")[0].as_str().unwrap(), "Repos", value);
        assert_eq!(board.repos(&read(&board, &id).await).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn an_unshared_link_mentions_sharing() {
    let org = NotionOrg::start();
    let id = org.add_ready_card("Go", "", "site");
    for (hidden, page) in [
        (&org.repos, "Solution \"site solution\""),
        (&org.solutions, "Project \"site\""),
        (&org.projects, "the task"),
    ] {
        org.set_shared(hidden, false);
        let board = board_of(&org);
        let outcome = board.repos(&read(&board, &id).await).await;
        assert!(
            matches!(&outcome, Err(BoardError::Refused(why)) if why.starts_with(page) && why.contains("not shared")),
            "{outcome:?}"
        );
    }
}

#[tokio::test]
async fn a_bare_activity_log_gets_token_and_draft_in_the_title() {
    let (org, board) = start();
    org.set_column(&org.activity_log, "Session", json!(null));
    org.set_column(&org.activity_log, "Status", column::choice("select", &["Final"]));
    let link = Journal::create(&board, &entry(Some(&org.add_page("Not a task")), true)).await.unwrap();
    assert_eq!(org.entries()[0].title, format!("[Draft] Fixed {TOKEN}"));
    assert_eq!(org.options(&org.activity_log, "Status"), ["Final"]);
    Journal::update(&board, &link.id, &entry(None, false)).await.unwrap();
    assert_eq!(org.entries()[0].title, format!("Fixed {TOKEN}"));
    assert_eq!(Journal::find(&board, TOKEN).await, Ok(Some(link)));
}

#[tokio::test]
async fn without_comment_rights_a_note_goes_to_the_end_of_the_page() {
    let (org, board) = start();
    let id = org.add_ready_card("Go", "Do it.", "site");
    org.allow_comments(&org.token, false);
    board.add_note(&id, &note("Done. <mention-user/>\n— agent-worker run:2")).await.unwrap();
    assert!(org.body(&id).starts_with("Do it.\n### agent-worker\nDone. \\<mention-user/\\>"));
    assert_eq!(board.comments(&id).await, Ok(vec![]));
    org.allow_comments(&org.token, true);
    assert_eq!(
        (board.has_note(&id, "run:a_1").await, board.has_note(&id, "run:2").await),
        (Ok(true), Ok(false))
    );
    org.truncate_body(&id);
    let body = board.body(&id).await.unwrap();
    assert_eq!(
        (body.text.as_str(), body.missing.concat().as_str()),
        ("Do it.", "Notion sent only a part of the text.")
    );
    assert!(!board.reads_comments());
}

#[tokio::test]
async fn text_of_any_size_fits_a_request() {
    let (org, board) = start();
    let (id, mut long) = (org.add_card("Go", "Ready"), entry(None, false));
    for text in ["🎉".repeat(200_000), "<\n".repeat(50_000), "See https://app.notion.com/p/a1. ".repeat(500)]
    {
        board.add_note(&id, &note(&text)).await.unwrap();
        let sent = org.comments(&id).pop().unwrap();
        assert!(
            sent.chars().take(999).eq(text.chars().take(999)) && sent.ends_with("\n— agent-worker run:a_1")
        );
        (long.title, long.body) = (text.clone(), text);
        Journal::create(&board, &long).await.unwrap();
    }
}
