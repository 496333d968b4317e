//! For set-up: what a token's databases look like, before any bindings exist.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::client::{Call, Client};
use super::collection::source_id;
use super::failure::{Failure, HOW_TO_SHARE};
use super::replies::{Column, DataSource, List, Page, page_url, plain_text};
use crate::config::NotionSettings;
use crate::services::board::{BoardError, BoardResult};

/// A database's name and columns.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The id of its data source.
    pub id: String,
    /// What names it in `_schema.md`.
    pub link: String,
    pub title: String,
    /// The page that contains it.
    pub parent: Option<String>,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Title,
    Text,
    Number,
    /// A status or a select, with its options.
    Choice(Vec<String>),
    Tags,
    /// With the id of the data source that it leads to.
    Relation(String),
    Other,
}

#[derive(Deserialize)]
struct DescribedSource {
    #[serde(flatten)]
    source: DataSource,
    #[serde(default)]
    title: Value,
    #[serde(default)]
    database_parent: Value,
}

pub struct Survey {
    pub(super) client: Client,
}

impl Survey {
    pub fn new(settings: &NotionSettings, token: &str) -> Survey {
        Survey { client: Client::new(settings, token) }
    }

    pub async fn check_token(&self) -> BoardResult<()> {
        self.client.send::<IgnoredAny>(&Call::get("users/me".into())).await?;
        Ok(())
    }

    /// `id` is a database's or a data source's.
    pub async fn database(&self, id: &str) -> BoardResult<Outline> {
        let source =
            source_id(&self.client, id).await?.map_err(|why| BoardError::Refused(why.to_string()))?;
        let outline = self.source(&source).await?;
        Ok(if source == id { outline } else { Outline { link: page_url(id), ..outline } })
    }

    pub async fn source(&self, id: &str) -> BoardResult<Outline> {
        match self.client.send(&Call::get(format!("data_sources/{id}"))).await {
            Err(Failure::NotFound(_)) => {
                Err(BoardError::Gone(format!("Notion shows this token no such database; {HOW_TO_SHARE}")))
            }
            outcome => Ok(outline(outcome?)),
        }
    }

    /// Up to 100 of the shared databases. Only a hint: the search is slow to index.
    pub async fn shared(&self) -> BoardResult<Vec<Outline>> {
        let body = json!({"filter": {"property": "object", "value": "data_source"}, "page_size": 100});
        let found: List<Value> = self.client.send(&Call::search(body)).await?;
        let whole = found.results.into_iter().filter_map(|item| DescribedSource::deserialize(item).ok());
        Ok(whole.filter(|described| !described.source.in_trash).map(outline).collect())
    }

    /// What a column holds in the 100 rows that were edited last.
    pub async fn values(&self, source: &str, field: &str) -> BoardResult<Vec<String>> {
        let sorts = json!([{"timestamp": "last_edited_time", "direction": "descending"}]);
        let call = Call::query(source, json!({"sorts": sorts, "page_size": 100}));
        let rows: List<Page> = self.client.send(&call).await?;
        Ok(rows.results.iter().filter_map(|row| row.cell(field)).flat_map(|cell| cell.values()).collect())
    }
}

fn outline(described: DescribedSource) -> Outline {
    let DescribedSource { source, title, database_parent } = described;
    Outline {
        link: source.id.clone(),
        id: source.id,
        title: plain_text(&title),
        parent: database_parent["page_id"].as_str().map(String::from),
        fields: source.properties.values().map(field).collect(),
    }
}

fn field(column: &Column) -> Field {
    let options = column.options().iter().map(|option| option.name.clone()).collect();
    let kind = match column.kind.as_str() {
        "title" => Kind::Title,
        "rich_text" | "url" => Kind::Text,
        "number" => Kind::Number,
        "status" | "select" => Kind::Choice(options),
        "multi_select" => Kind::Tags,
        _ => column.related_source().map_or(Kind::Other, |target| Kind::Relation(target.into())),
    };
    Field { name: column.name.clone(), kind }
}
