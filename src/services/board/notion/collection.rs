//! From a configured id to a data source whose columns fit the bindings. Resolved at first use, and kept.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::client::{Call, Client};
use super::failure::{Failure, HOW_TO_SHARE, Outcome};
use super::replies::{Column, DataSource, Database};
use crate::config::schema::Schema;
use crate::config::{Fixable, Problem};
use crate::services::board::BoardError;

/// The columns of a data source that the worker uses.
pub trait Binding: Sized + PartialEq {
    /// Its key in `_schema.md`.
    const KEY: &str;

    fn bind(source: &DataSource, schema: &Schema) -> Result<Self, Problem>;

    fn title_column(source: &DataSource, schema: &Schema) -> Result<Column, Problem> {
        let fix = "link to another database";
        let untitled = || Problem::new(&schema.file, Self::KEY, "it has no title property", fix);
        source.title_column().cloned().ok_or_else(untitled)
    }
}

pub struct Collection<T> {
    id: String,
    schema: Arc<Schema>,
    client: Arc<Client>,
    loaded: tokio::sync::Mutex<Option<Loaded<T>>>,
}

struct Loaded<T> {
    source: String,
    binding: Arc<T>,
    at: Instant,
}

impl<T: Binding> Collection<T> {
    pub fn new(id: &str, schema: &Arc<Schema>, client: &Arc<Client>) -> Self {
        Collection {
            id: id.into(),
            schema: schema.clone(),
            client: client.clone(),
            loaded: Default::default(),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub async fn get(&self) -> Outcome<Arc<T>> {
        self.no_older_than(Duration::MAX).await
    }

    pub async fn reload(&self) -> Outcome<Arc<T>> {
        self.no_older_than(Duration::ZERO).await
    }

    pub async fn no_older_than(&self, age: Duration) -> Outcome<Arc<T>> {
        let mut loaded = self.loaded.lock().await;
        if let Some(fresh) = loaded.as_ref().filter(|loaded| loaded.at.elapsed() < age) {
            return Ok(fresh.binding.clone());
        }
        let known_source = loaded.as_ref().map(|loaded| loaded.source.clone());
        let load = async {
            let source = read_source(&self.client, &self.schema, T::KEY, &self.id, known_source).await?;
            let binding = T::bind(&source, &self.schema).map_err(BoardError::Schema)?;
            Outcome::Ok(Loaded { source: source.id, binding: Arc::new(binding), at: Instant::now() })
        };
        match load.await {
            Ok(fresh) => Ok(loaded.insert(fresh).binding.clone()),
            Err(failure) => {
                loaded.take_if(|_| matches!(failure, Failure::Board(BoardError::Schema(_))));
                Err(failure)
            }
        }
    }

    /// Runs `act`, and once more if Notion refused it because the columns have changed.
    pub async fn with<R, F: Future<Output = Outcome<R>>>(&self, act: impl Fn(Arc<T>) -> F) -> Outcome<R> {
        let binding = self.get().await?;
        match act(binding.clone()).await {
            Err(
                failure
                @ (Failure::Invalid(_) | Failure::NotFound(_) | Failure::Board(BoardError::Schema(_))),
            ) => {
                let fresh = self.reload().await?;
                if fresh == binding { Err(failure) } else { act(fresh).await }
            }
            outcome => outcome,
        }
    }
}

const HOW_TO_LINK: &str = "open the database as a full page, then Copy link";

/// Reads the columns of the collection `id`, which `key` names in `_schema.md`.
pub async fn read_source(
    client: &Client,
    schema: &Schema,
    key: &str,
    id: &str,
    known_source: Option<String>,
) -> Outcome<DataSource> {
    let problem = |Fixable { cause, fix }| {
        Failure::Board(BoardError::Schema(Problem::new(&schema.file, key, cause, fix)))
    };
    let source_id = match known_source {
        Some(source_id) => source_id,
        None => source_id(client, id).await?.map_err(problem)?,
    };
    Err(problem(match client.send::<DataSource>(&Call::get(format!("data_sources/{source_id}"))).await {
        Err(Failure::NotFound(_)) => Fixable::new(
            format!("Notion shows this token no database with the id {id}"),
            format!("{HOW_TO_SHARE}, and link to the database itself, not to a linked view of it"),
        ),
        Err(Failure::Invalid(message)) => Fixable::new(message, HOW_TO_LINK),
        Ok(source) if source.in_trash => trashed(),
        outcome => return outcome,
    }))
}

/// The id of a database's only data source. The inner error says why `id` cannot be used.
pub async fn source_id(client: &Client, id: &str) -> Outcome<Result<String, Fixable>> {
    let database: Database = match client.send(&Call::get(format!("databases/{id}"))).await {
        Err(Failure::Invalid(message)) if message.contains("is a page") => {
            return Ok(Err(Fixable::new("the link leads to a page, not a database", HOW_TO_LINK)));
        }
        // It may be a data source's own id.
        Err(Failure::NotFound(_) | Failure::Invalid(_)) => return Ok(Ok(id.into())),
        outcome => outcome?,
    };
    Ok(match &database.data_sources[..] {
        _ if database.in_trash => Err(trashed()),
        [only] => Ok(only.id.clone()),
        [] => Err(Fixable::new(
            "the database shows this token no data source",
            format!("link to the original database, and {HOW_TO_SHARE}"),
        )),
        several => {
            let listed: Vec<_> =
                several.iter().map(|source| format!("{} ({})", source.name, source.id)).collect();
            let cause = format!("the database has {} data sources: {}", several.len(), listed.join(", "));
            Err(Fixable::new(cause, "put the id of the one that you mean in place of the link"))
        }
    })
}

fn trashed() -> Fixable {
    Fixable::new("the database is in Notion's trash", "restore it, or link to another")
}
