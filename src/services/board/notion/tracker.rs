//! The tracker's columns, and its rows as cards.

use super::client::{Call, Client};
use super::collection::Binding;
use super::failure::{HOW_TO_ADD, Outcome};
use super::replies::{Cell, Column, DataSource, Named, Page};
use super::{facts, requests};
use crate::config::schema::{Schema, Stage};
use crate::config::{Problem, card_settings};
use crate::services::board::card::is_placeholder;
use crate::services::board::{Card, Route};

const PARENT_NAMES: [&str; 3] = ["Parent", "Parent task", "Parent item"];

#[derive(PartialEq)]
pub struct TrackerColumns {
    pub source: String,
    pub title: Column,
    pub status: Column,
    pub priority: Option<Column>,
    pub blocked_by: Option<Column>,
    /// The relation from a sub-task to its task.
    pub parent: Option<Column>,
    /// The properties of the workplace path that a task has itself.
    route: Vec<Column>,
    settings: Vec<Column>,
    pub facts: facts::Columns,
    /// The relation from which the activity log links its entries.
    entries: Vec<Column>,
}

impl Binding for TrackerColumns {
    const KEY: &str = "tracker";

    fn bind(source: &DataSource, schema: &Schema) -> Result<TrackerColumns, Problem> {
        let names = &schema.properties;
        let status = source.column(&names.status).filter(|column| column.is_choice()).ok_or_else(|| {
            let choices =
                source.properties.values().filter(|column| column.is_choice()).map(|column| &column.name);
            let cause = format!(
                "the tracker has no status or select property `{}` (it has: {})",
                names.status,
                listed(choices)
            );
            Problem::new(&schema.file, "properties.status", cause, HOW_TO_ADD)
        })?;
        let tracker = TrackerColumns {
            title: Self::title_column(source, schema)?,
            source: source.id.clone(),
            status: status.clone(),
            priority: source.column(&names.priority).cloned(),
            blocked_by: source.column(&names.blocked_by).filter(|column| column.kind == "relation").cloned(),
            parent: PARENT_NAMES
                .iter()
                .filter_map(|name| source.column(name))
                .find(|column| column.relates_to(&source.id))
                .cloned(),
            route: schema.workplace_path.iter().filter_map(|name| source.column(name)).cloned().collect(),
            settings: names.settings.iter().filter_map(|(_, name)| source.column(name)).cloned().collect(),
            facts: facts::bind(source, schema),
            entries: source
                .properties
                .values()
                .filter(|column| {
                    schema.place.in_notion().activity_log.is_some_and(|log| column.relates_to(log))
                })
                .cloned()
                .collect(),
        };
        Stage::REQUIRED.into_iter().try_for_each(|stage| tracker.option(stage, schema).map(drop))?;
        Ok(tracker)
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

/// A card, and which of its relations Notion has cut short.
pub struct Row {
    card: Card,
    long_blocked_by: Option<String>,
    long_route: Vec<(usize, String)>,
}

impl TrackerColumns {
    pub fn option(&self, stage: Stage, schema: &Schema) -> Result<&Named, Problem> {
        let name = schema.stages.name(stage);
        self.status.option(name).ok_or_else(|| {
            let options = listed(self.status.options().iter().map(|option| &option.name));
            let cause =
                format!("the tracker's `{}` has no option `{name}` (it has: {options})", self.status.name);
            Problem::new(&schema.file, format!("stages.{}", stage.key()), cause, HOW_TO_ADD)
        })
    }

    /// The tracker's first relation on the workplace path before the repositories, with its position there.
    pub fn project_column(&self, schema: &Schema) -> Option<(usize, &Column)> {
        let (_, hops) = schema.workplace_path.split_last()?;
        let columns = hops.iter().enumerate().filter_map(|(at, name)| Some((at, self.route_column(name)?)));
        columns.into_iter().find(|(_, column)| column.related_source().is_some())
    }

    pub fn repos_column(&self, schema: &Schema) -> Option<&Column> {
        self.route_column(schema.workplace_path.last()?)
    }

    fn route_column(&self, name: &str) -> Option<&Column> {
        self.route.iter().find(|column| crate::base::text::words::same(&column.name, name))
    }

    pub fn query(&self, option: &Named) -> Call {
        let sortable = self.priority.as_ref().filter(|column| column.is_choice() || column.kind == "number");
        let columns =
            [&self.status].into_iter().chain(&self.priority).chain(&self.blocked_by).chain(&self.route);
        Call::query(&self.source, requests::rows_with_option(&self.status, option, sortable))
            .only(columns.chain(&self.settings).map(|column| column.id.as_str()).chain(["title"]))
    }

    pub fn query_since(&self, option: &Named, since: crate::base::clock::Time) -> Call {
        let rows = requests::rows_with_option(&self.status, option, None);
        Call::query(&self.source, requests::edited_since(rows, since)).only(["title"])
    }

    /// For the rows that are neither Ready nor Done.
    pub fn query_open(&self, schema: &Schema) -> Call {
        let left_out =
            [Stage::Ready, Stage::Done].into_iter().filter_map(|stage| self.option(stage, schema).ok());
        Call::query(&self.source, requests::rows_without_options(&self.status, left_out))
            .only([self.status.id.as_str(), "title"])
    }

    /// Whether the page is in the tracker or in the blockers' database. False once it was moved elsewhere.
    pub fn knows(&self, page: &Page) -> bool {
        let holds_blockers =
            |source| self.blocked_by.as_ref().is_some_and(|column| column.relates_to(source));
        page.source().is_some_and(|source| source == self.source || holds_blockers(source))
    }

    /// Whether the worker itself reads or fills the column with this id.
    pub fn uses(&self, id: &str) -> bool {
        let facts = self.facts.iter().filter_map(|(_, column)| column.as_ref().ok());
        let own = [&self.title, &self.status].into_iter().chain(&self.priority).chain(&self.blocked_by);
        own.chain(&self.route).chain(&self.entries).chain(facts).any(|column| column.id == id)
    }

    pub fn row(&self, page: &Page, schema: &Schema) -> Row {
        let status = page.cell(&self.status.name).map(Cell::text).unwrap_or_default();
        let blocked_by = page.cell(&schema.properties.blocked_by).filter(|cell| cell.kind() == "relation");
        let steps =
            || schema.workplace_path.iter().enumerate().filter_map(|(at, name)| Some((at, page.cell(name)?)));
        let filled = steps().map(|(at, cell)| (at, cell.values())).filter(|(_, values)| !values.is_empty());
        let card = Card {
            id: page.id.clone(),
            title: page.title(),
            url: page.link(),
            stage: schema.stages.of(&status),
            status,
            priority: self.priority.as_ref().and_then(|column| rank(column, page.cell(&column.name)?)),
            created: page.created_time.unwrap_or_default(),
            blocked_by: blocked_by.map(Cell::values).unwrap_or_default(),
            route: Route { filled: filled.collect() },
            settings: settings(page, schema),
            last_editor: page.last_edited_by.as_ref().map(|user| user.id.clone()),
            not_a_task: is_placeholder(&page.title()).then_some("it has no title of its own; give it one"),
            unreleased: None,
        };
        Row {
            card,
            long_blocked_by: blocked_by.filter(|cell| cell.has_more()).map(|cell| cell.id().into()),
            long_route: steps()
                .filter(|(_, cell)| cell.has_more())
                .map(|(at, cell)| (at, cell.id().into()))
                .collect(),
        }
    }
}

/// Of the operator's keys only those of several words are passed on: a column `Check` has its own meaning.
fn settings(page: &Page, schema: &Schema) -> Vec<(String, String)> {
    let named = schema.properties.settings.iter().map(|(key, name)| (*key, name.as_str()));
    let refused = card_settings::OPERATOR_KEYS.into_iter().filter(|key| key.contains('_'));
    let read = |(key, name): (&str, &str)| {
        let cell = page.cell(name)?;
        let value = if cell.kind() == "checkbox" || cell.kind() == "number" {
            cell.as_entered()
        } else {
            cell.values().join(", ")
        };
        (!value.trim().is_empty()).then(|| (key.to_string(), value))
    };
    named.chain(refused.map(|key| (key, key))).filter_map(read).collect()
}

/// A number, or an option's place in its list. An option newer than the list goes after the others.
fn rank(column: &Column, cell: &Cell) -> Option<f64> {
    if !column.is_choice() {
        return cell
            .number()
            .or_else(|| cell.text().trim().parse().ok().filter(|number: &f64| number.is_finite()));
    }
    let (name, options) = (cell.values().pop()?, column.options());
    Some(options.iter().position(|option| option.name == name).unwrap_or(options.len()) as f64)
}

impl Row {
    pub fn stage(&self) -> Option<Stage> {
        self.card.stage
    }

    /// Without the rest of its long relations.
    pub fn into_partial_card(self) -> Card {
        self.card
    }

    pub async fn into_card(self, client: &Client) -> Outcome<Card> {
        let mut card = self.card;
        if let Some(property) = &self.long_blocked_by {
            card.blocked_by = whole_relation(client, &card.id, property).await?;
        }
        for (position, values) in &mut card.route.filled {
            if let Some((_, property)) = self.long_route.iter().find(|(long, _)| long == position) {
                *values = whole_relation(client, &card.id, property).await?;
            }
        }
        Ok(card)
    }
}

pub async fn whole_relation(client: &Client, page: &str, property: &str) -> Outcome<Vec<String>> {
    client
        .list(Call::get(format!("pages/{page}/properties/{property}")), |item: Cell| item.values().pop())
        .await
}
