//! The cost, branch and outcome columns of a card.

use serde::de::IgnoredAny;
use serde_json::{Map, json};

use super::client::{Call, Client};
use super::failure::{HOW_TO_ADD, Outcome};
use super::replies::{Column, DataSource};
use super::requests;
use crate::config::Problem;
use crate::config::schema::{Fact, Schema};
use crate::services::board::BoardError;

/// Each bound fact with its column, or with what is wrong with that.
pub type Columns = Vec<(Fact, Result<Column, Problem>)>;

pub fn bind(source: &DataSource, schema: &Schema) -> Columns {
    let column = |fact: Fact, name: &str| {
        let (kind, wanted) = match fact {
            Fact::Cost => ("number", "number or text"),
            Fact::Branch => ("rich_text", "text"),
            Fact::Outcome => ("select", "select or text"),
        };
        let column = source.column(name).filter(|column| [kind, "rich_text"].contains(&column.kind.as_str()));
        column.cloned().ok_or_else(|| {
            let cause = format!("the tracker has no {wanted} property `{name}`");

            Problem::new(&schema.file, format!("properties.{}", fact.key()), cause, HOW_TO_ADD)
        })
    };
    schema.properties.facts.iter().map(|(fact, name)| (*fact, column(*fact, name))).collect()
}

/// A column that is missing is reported after the others are filled.
pub async fn write(client: &Client, columns: &Columns, id: &str, facts: &[(Fact, String)]) -> Outcome<()> {
    let (mut cells, mut missing) = (Map::new(), None);
    for (fact, text) in facts {
        match columns.iter().find(|(bound, _)| bound == fact).map(|(_, column)| column) {
            Some(Ok(column)) => {
                let cell = match column.kind.as_str() {
                    "number" => json!({"number": text.parse::<f64>().ok()}),
                    "select" => {
                        json!({"select": {"name": column.option(text).map_or(text, |option| &option.name)}})
                    }
                    _ => json!(requests::text(column, text)),
                };
                cells.insert(column.name.clone(), cell);
            }
            Some(Err(problem)) => missing = Some(problem.clone()),
            None => {}
        }
    }
    if !cells.is_empty() {
        let call = Call::patch(&format!("pages/{id}"), json!({"properties": cells})).only(["title"]);
        client.send::<IgnoredAny>(&call).await?;
    }
    missing.map_or(Ok(()), |problem| Err(BoardError::Schema(problem).into()))
}
