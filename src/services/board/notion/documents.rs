//! Lists whole collections for memory, also past Notion's limit on the rows of a query.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::client::{Call, Client};
use super::collection::{Binding, read_source};
use super::failure::{Failure, Outcome};
use super::replies::{Cell, Column, DataSource, List, Page};
use super::tracker::TrackerColumns;
use crate::base::clock::{self, Time};
use crate::base::sort;
use crate::base::text::{cut, words};
use crate::config::schema::Schema;
use crate::services::board::{
    BoardCollection, BoardDocument, BoardError, Content, DocumentList, session_token,
};

const MINUTE: TimeDelta = TimeDelta::minutes(1);
/// Notion's servers need not agree on the time to the second.
const CLOCK_MARGIN: TimeDelta = TimeDelta::seconds(10);
const REQUEST_LIMIT: usize = 20_000;
const SPLIT_LIMIT: usize = 40;
const TITLE_LIMIT: usize = 300;
const FIELDS_LIMIT: usize = 8000;
const TEXT_KINDS: [&str; 5] = ["rich_text", "select", "multi_select", "status", "url"];

/// A part of a collection that one query asks for.
#[derive(Clone, Default)]
struct Slice {
    from: Option<Time>,
    before: Option<Time>,
    /// Text that the title must have, or must lack.
    title: Vec<(&'static str, String)>,
}

impl Slice {
    fn query(&self, title: &Column) -> Value {
        let created = |test: &str, time| json!({"timestamp": "created_time", "created_time": {test: clock::rfc3339(time)}});
        let mut tests: Vec<_> = self
            .title
            .iter()
            .map(|(test, text)| json!({"property": title.name, "title": {*test: text}}))
            .collect();
        tests.extend(self.from.map(|time| created("on_or_after", time)));
        tests.extend(self.before.map(|time| created("before", time)));
        let mut body =
            json!({"sorts": [{"timestamp": "created_time", "direction": "ascending"}], "page_size": 100});
        if !tests.is_empty() {
            body["filter"] = json!({"and": tests});
        }
        body
    }

    /// Slices that cover what the cap cut off after `seen`. An import can make more rows in one minute than
    /// a query gives; those are told apart by their titles.
    fn rest(&self, seen: &[(Time, String)]) -> Option<Vec<Slice>> {
        let (first, last) = (seen.first()?.0, seen.last()?.0);
        if first < last {
            return Some(vec![Slice { from: Some(last), ..self.clone() }]);
        }
        let text = dividing_text(seen).filter(|_| self.title.len() < SPLIT_LIMIT)?;
        let half = |test| Slice {
            from: Some(last),
            before: Some(last + MINUTE),
            title: self.title.iter().cloned().chain([(test, text.clone())]).collect(),
        };
        let later = self.before.is_none().then(|| Slice { from: Some(last + MINUTE), ..self.clone() });
        Some([half("contains"), half("does_not_contain")].into_iter().chain(later).collect())
    }
}

/// One or two letters that as near to half of the titles as possible have.
fn dividing_text(seen: &[(Time, String)]) -> Option<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    for (_, title) in seen {
        let letters: Vec<_> = title.to_lowercase().chars().collect();
        let pieces = letters.windows(1).chain(letters.windows(2));
        let pieces: BTreeSet<_> =
            sort::collect(pieces.filter(|piece| piece.iter().all(|c| c.is_alphanumeric())));
        for piece in pieces {
            *counts.entry(piece.iter().collect()).or_default() += 1;
        }
    }
    let dividing = counts.into_iter().filter(|(_, count)| *count < seen.len());
    dividing.min_by_key(|(_, count)| count.abs_diff(seen.len() / 2)).map(|(text, _)| text)
}

pub async fn list(collection: BoardCollection, schema: &Schema, client: &Client) -> Outcome<DocumentList> {
    let mut listing = DocumentList::default();
    let Some((key, id)) = collection.locate(&schema.place.in_notion()) else { return Ok(listing) };
    let source = read_source(client, schema, key, id, None).await?;
    let title =
        source.title_column().ok_or_else(|| BoardError::Refused("it has no title property".into()))?;
    let tracker = (collection == BoardCollection::Tasks).then(|| TrackerColumns::bind(&source, schema));
    let tracker = tracker.transpose().map_err(BoardError::Schema)?;
    let reader = Reader { collection, schema, source: &source, now: client.server_time() };
    let columns = source.properties.values().map(|column| column.id.as_str());

    let (mut slices, mut ids, mut requests) = (vec![Slice::default()], HashSet::new(), 0);
    while let Some(slice) = slices.pop() {
        let call = Call::query(&source.id, slice.query(title)).only(columns.clone());
        let (mut next, mut seen, mut is_cut_short) = (Some(call.clone()), Vec::new(), false);
        while let Some(request) = next {
            requests += 1;
            if requests > REQUEST_LIMIT {
                return Ok(DocumentList {
                    gap: Some(format!("{REQUEST_LIMIT} queries did not reach its end")),
                    ..listing
                });
            }
            let list: List<Page> = client.send(&request).await?;
            is_cut_short |= list.is_cut_short();
            next = list.next_cursor.filter(|_| list.has_more).map(|cursor| call.clone().starting_at(&cursor));
            for page in list.results {
                let Some(created) = page.created_time else {
                    listing.gap = Some(format!("Notion sent only a part of page {}", page.id));
                    continue;
                };
                seen.push((created, cut::line(&page.title(), TITLE_LIMIT)));
                if page.is_gone() || !ids.insert(page.id.clone()) {
                    continue;
                }
                let mut document = reader.document(&page, created);
                if let Some(tracker) = &tracker {
                    document.task = match tracker.row(&page, schema).into_card(client).await {
                        Err(Failure::NotFound(_)) => continue,
                        card => card.map(|card| Some((card.stage, card.route)))?,
                    };
                }
                listing.rows.push(document);
            }
        }
        match is_cut_short.then(|| slice.rest(&seen)) {
            Some(Some(rest)) => slices.extend(rest),
            Some(None) => {
                let cause =
                    "more rows were made in one minute, under one title, than a query gives; retitle some";
                listing.gap = Some(cause.into());
                let later = seen.last().filter(|_| slice.before.is_none());
                slices.extend(later.map(|(last, _)| Slice { from: Some(*last + MINUTE), ..slice }));
            }
            None => {}
        }
    }
    Ok(listing)
}

struct Reader<'a> {
    collection: BoardCollection,
    schema: &'a Schema,
    source: &'a DataSource,
    /// By Notion's clock, before any page is read.
    now: Time,
}

impl Reader<'_> {
    fn document(&self, page: &Page, created: Time) -> BoardDocument {
        let names = &self.schema.properties;
        let edited = page.last_edited_time.unwrap_or(self.now);
        let (title, text) = (page.title(), self.fields(page));
        let mut known =
            Content { title: cut::line(&title, TITLE_LIMIT), date: edited, text, ..Content::default() };
        if self.collection == BoardCollection::ActivityLog {
            let session = page.cell(&names.session).map(Cell::text).unwrap_or_default();
            known.token = session_token(&session).or_else(|| session_token(&title));
            known.task_id = page.cell(&names.entry_task).and_then(|cell| cell.values().into_iter().next());
            known.date = created;
        }
        BoardDocument {
            id: page.id.clone(),
            url: page.link(),
            stamp: words::digest(&format!("{edited}\n{title}\n{}", known.text), 16),
            is_just_edited: self.now < edited + MINUTE + CLOCK_MARGIN,
            task: None,
            known,
        }
    }

    /// Many databases keep their content in columns, and nothing in the page.
    fn fields(&self, page: &Page) -> String {
        let names = &self.schema.properties;
        let is_content = |column: &&Column| {
            let own = [&names.session, &names.status, &names.entry_status, &names.priority];
            TEXT_KINDS.contains(&column.kind.as_str())
                && !own.iter().any(|name| words::same(name, &column.name))
        };
        let line = |column: &Column| {
            let values = Some(page.cell(&column.name)?.values()).filter(|values| !values.is_empty())?;
            Some(format!("{}: {}\n", column.name, values.join(", ")))
        };
        let lines: String = self.source.properties.values().filter(is_content).filter_map(line).collect();
        cut::head(&lines, FIELDS_LIMIT)
    }
}
