//! Fuzz targets for what the operator and a card's author write.

use std::path::Path;

use super::card_settings::CardSettings;
use super::schema::{Schema, Stage};
use super::session_settings::SessionSettings;
use super::task_settings::TaskSettings;
use super::yaml::{self, Node, Step};
use super::{edit, link};
use crate::base::text::encoding;

pub fn schema(bytes: &[u8]) {
    let text = encoding::unix_newlines(&encoding::decode(bytes).0);
    match Schema::parse(Path::new("/layer/_schema.md"), &text) {
        Ok(schema) => {
            assert!(!schema.workplace_path.is_empty());
            for stage in Stage::ALL {
                assert_eq!(
                    schema.stages.of(schema.stages.name(stage)),
                    Some(stage),
                    "two stages share a name"
                );
            }
        }
        Err(problem) => assert!(problem.to_string().contains("_schema.md"), "{problem}"),
    }
}

pub fn link(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = link::is_notion(&text);
    let (collection, page) = (link::collection_id(&text), link::page_id(&text));
    assert!(collection.is_none() || page.is_some());
    // An id goes into the path of a request.
    for id in collection.into_iter().chain(page) {
        assert!(id.len() == 36 && id.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f' | '-')), "{id}");
        assert_eq!(link::page_id(&format!("https://notion.so/Title-{id}")), Some(id));
    }
}

/// Each line is a `key: value` of a card.
#[allow(clippy::unwrap_used)]
pub fn card_settings(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let pairs = text.lines().filter_map(|line| line.split_once(':'));
    let pairs: Vec<_> = pairs.map(|(key, value)| (key.to_string(), value.to_string())).collect();
    let defaults = TaskSettings::read(Path::new("f"), "", &Node::Null).unwrap().session;
    let operator = SessionSettings { max_cost_usd: Some(5.0), ..defaults };
    let (card, mut used) = (CardSettings::choose(&pairs, &operator, true), operator.clone());
    card.apply(&mut used);

    assert!(card.plan, "a card skipped a required plan");
    assert!((1..=operator.max_turns).contains(&used.max_turns));
    assert!(!used.timeout.is_zero() && used.timeout <= operator.timeout);
    assert!(used.max_cost_usd.is_some_and(|usd| usd > 0.0 && usd <= 5.0));
    assert_eq!(used.runners, operator.runners, "only one is listed");
    for name in card.model.iter().chain(&card.base) {
        assert!(
            !name.starts_with('-') && !name.contains(char::is_whitespace),
            "{name:?} is no plain argument"
        );
    }
    assert!(card.notes().iter().all(|note| !note.contains('\n')));
}

pub fn yaml_edit(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let path = [Step::Key("a".into()), Step::Key("b".into())];
    let item = Node::Text("Bash(git log:*)".into());
    let Some(edited) = edit::add(&text, &path, Node::List(vec![item.clone()])) else { return };
    let list = |text: &str| match yaml::parse(Path::new("f"), text, 1).ok()?.at(&path) {
        Some(Node::List(items)) => Some(items.clone()),
        _ => None,
    };
    assert_eq!(list(&edited).and_then(|mut items| items.pop()), Some(item));
    if list(&text).is_some() {
        let mut kept = edited.chars();
        assert!(text.chars().all(|old| kept.any(|new| new == old)), "a character was lost: {edited:?}");
    }
}
