//! Responses that the real API gave, one a file, named `<kind>--<case>.json`.

use std::path::PathBuf;

use serde::de::DeserializeOwned;

use crate::services::board::notion::replies::*;

fn folder() -> PathBuf {
    std::env::var_os("NOTION_RESPONSES_DIR").expect("NOTION_RESPONSES_DIR names the recordings").into()
}

fn decode<T: DeserializeOwned>(name: &str) -> T {
    let bytes = std::fs::read(folder().join(format!("{name}.json"))).unwrap();
    serde_json::from_slice(&bytes).unwrap_or_else(|error| panic!("{name}: {error}"))
}

#[test]
#[ignore = "needs NOTION_RESPONSES_DIR"]
fn every_recorded_response_decodes() {
    let mut decoded = 0;
    for file in std::fs::read_dir(folder()).unwrap() {
        let file = file.unwrap().file_name().into_string().unwrap();
        let Some(name) = file.strip_suffix(".json") else { continue };
        let is_whole = |page: &Page| page.created_time.is_some() && page.last_edited_by.is_some();
        let has_content = match name.split_once("--").unwrap() {
            ("users-me", _) => !decode::<User>(name).id.is_empty(),
            ("database-retrieve" | "database-create", _) => !decode::<Database>(name).data_sources.is_empty(),
            ("data-source-retrieve" | "data-source-update", _) => {
                decode::<DataSource>(name).title_column().is_some()
            }
            ("query", _) => decode::<List<Page>>(name).results.iter().all(is_whole),
            ("page" | "page-create" | "page-retrieve" | "page-update", _) => is_whole(&decode(name)),
            ("page-property", "status" | "unique-id") => !decode::<Cell>(name).kind().is_empty(),
            ("page-property", _) => {
                decode::<List<Cell>>(name).results.iter().all(|item| item.values().len() == 1)
            }
            ("comment-create", _) => !decode::<Comment>(name).text().is_empty(),
            ("comments-list", _) => {
                decode::<List<Comment>>(name).results.iter().all(|comment| comment.created_by.is_some())
            }
            ("markdown-retrieve", _) | ("markdown-update", "insert") => !decode::<Markdown>(name).truncated,
            ("error", _) => !decode::<ErrorBody>(name).message.is_empty(),
            ("block-append" | "block-children" | "search", _) | ("markdown-update", "async-202") => continue,
            (kind, _) => panic!("say whether the worker reads a {kind}"),
        };
        assert!(has_content, "{name}");
        decoded += 1;
    }
    println!("{decoded} responses decoded");

    let page: Page = decode("page-update--status-by-name");
    assert_eq!(
        (page.title(), page.cell("status").unwrap().text()),
        ("Run first Marathon".into(), "Blocked".into())
    );
    let source: DataSource = decode("data-source-retrieve--status-tasks");
    assert_eq!(source.column("status").unwrap().option("In progress").unwrap().name, "In Progress");
    assert_eq!(source.column("Priority").unwrap().options()[0].name, "✹ High");
    assert_eq!(decode::<Database>("database-retrieve--two-sources").data_sources[1].name, "People");
    assert_eq!(decode::<List<Cell>>("page-property--relation-30").results.len(), 30);
    assert_eq!(decode::<Comment>("comment-create--on-page").text(), "My first comment");
    assert!(decode::<ErrorBody>("error--404-page").message.contains("Could not find"));
    assert!(decode::<Page>("page-update--in-trash").is_gone());
}
