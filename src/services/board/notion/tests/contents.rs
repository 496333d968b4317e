//! All that a person puts on a card is read, or named as missing.

use serde_json::json;

use super::fixture::*;
use crate::services::board::notion::parts;
use crate::services::board::notion::replies::{Comment, Markdown, page_url};
use crate::services::board::notion::stand_in::column;
use crate::services::board::{Journal, Tracker};

fn tag(id: &str, title: &str) -> String {
    format!("<page url=\"{}\">{title}</page>", page_url(id))
}

#[tokio::test]
async fn sub_pages_are_read_once_and_the_rest_is_named() {
    let (org, board) = start();
    let (id, spec, inner) = (org.add_card("Go", "Ready"), org.add_page("Spec"), org.add_page("Inner"));
    let quoted = org.add_page("Quoted");
    org.set_body(&quoted, "Not of this card.");
    org.set_body(&inner, &format!("Use blue.\n{}", tag(&spec, "Spec")));
    org.set_body(&spec, &format!("Paint it.\n{}", tag(&inner, "Inner")));
    let lines = [
        &tag(&spec, "Spec"),
        &tag("00000000-0000-0000-0000-000000000000", "Private"),
        &format!("```\n{}\n```", tag(&quoted, "Quoted")),
        "<database url=\"https://app.notion.com/p/1\">Cases</database>",
        "<unknown url=\"https://app.notion.com/p/2\" alt=\"bookmark\"/>",
        "<synced_block_reference url=\"https://app.notion.com/p/3\">\n</synced_block_reference>",
        "<synced_block url=\"https://app.notion.com/p/4\">\n\tShared.\n</synced_block>",
    ];
    org.set_body(&id, &lines.join("\n"));

    let body = board.body(&id).await.unwrap();

    assert_eq!(
        ["Paint it.", "Use blue.", "Not of this"].map(|text| body.text.matches(text).count()),
        [1, 1, 0]
    );
    assert_eq!(body.missing.len(), 4, "{:?}", body.missing);
    for (sentence, part) in body.missing.iter().zip(["Cases", "bookmark", "synced", "Private"]) {
        assert!(sentence.contains(part), "{sentence}");
    }

    let many: Vec<_> = (0..11).map(|number| tag(&org.add_page("Page"), &format!("Page {number}"))).collect();
    org.set_body(&id, &many.join("\n"));
    let missing = board.body(&id).await.unwrap().missing;
    assert_eq!(missing, ["The sub-page \"Page 10\" was not read: the limit is 10 for a card."]);
}

#[test]
fn a_block_that_notion_left_out_is_asked_for() {
    let id = "38c9ce7b-60a4-8100-8000-0000000000aa";
    let markdown = format!("<unknown url=\"https://app.notion.com/p/1#{}\"/>", id.replace('-', ""));
    let page = Markdown { markdown, truncated: true, unknown_block_ids: vec![id.into()] };
    let (parts, missing) = parts::outside(&page.markdown, &page);
    assert_eq!((parts.len(), parts[0].id.as_str(), missing.len()), (1, id, 0));
}

#[tokio::test]
async fn other_properties_come_with_the_text() {
    let (org, board) = start();
    for (name, kind) in
        [("Description", "rich_text"), ("Due", "date"), ("Empty", "rich_text"), ("Size", "number")]
    {
        org.set_column(&org.tasks, name, column::plain(kind));
    }
    let cells = json!({"Name": "Go", "Status": "Ready", "Priority": 1, "Repos": ["site"],
                       "Description": "Use blue.", "Due": {"start": "2027-01-04"}, "Size": 3});
    let id = org.add_row(&org.tasks, cells);
    Journal::create(&board, &entry(Some(&id), false)).await.unwrap();
    assert_eq!(
        board.body(&id).await.unwrap().properties,
        "Description: Use blue.\nDue: 2027-01-04\nSize: 3\n"
    );
}

#[test]
fn a_link_in_a_comment_keeps_its_address() {
    let pieces = json!([{"plain_text": "See "}, {"plain_text": "this", "href": "https://example.com/a"}]);
    let comment: Comment = serde_json::from_value(json!({"id": "1", "rich_text": pieces})).unwrap();
    assert_eq!(comment.text_with_links(), "See this (https://example.com/a)");
}

#[tokio::test]
async fn each_line_of_an_entry_stays_a_block() {
    let (org, board) = start();
    let mut entry = entry(None, false);
    entry.body = "One.\nTwo.".into();
    let link = Journal::create(&board, &entry).await.unwrap();
    assert_eq!(org.body(&link.id), entry.body);
    entry.body += "\nThree.";
    Journal::update(&board, &link.id, &entry).await.unwrap();
    assert_eq!(org.body(&link.id), entry.body);
}
