//! From a configured id to a data source whose columns fit the bindings. Resolved at first use, and kept.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::client::{Call, Client};
use super::failure::{Failure, HOW_TO_SHARE, Outcome};
use super::replies::{DataSource, Database};
use crate::config::Problem;
use crate::config::schema::Schema;
use crate::services::board::BoardError;

/// The columns of a data source that the worker uses.
pub trait Binding: Sized + PartialEq {
    /// Its key in `_schema.md`.
    const KEY: &str;

    fn bind(source: &DataSource, schema: &Schema) -> Result<Self, Problem>;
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
        match self.load(loaded.as_ref().map(|loaded| loaded.source.clone())).await {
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

    async fn load(&self, known_source: Option<String>) -> Outcome<Loaded<T>> {
        let source = self.source(known_source).await?;
        let binding = T::bind(&source, &self.schema).map_err(BoardError::Schema)?;
        Ok(Loaded { source: source.id, binding: Arc::new(binding), at: Instant::now() })
    }

    /// All of its columns, freshly read.
    pub async fn source(&self, known_source: Option<String>) -> Outcome<DataSource> {
        let id = match known_source {
            Some(id) => id,
            None => self.source_id().await?,
        };
        let source: DataSource = match self.client.send(&Call::get(format!("data_sources/{id}"))).await {
            Err(Failure::NotFound(_)) => {
                let cause = format!("Notion shows this token no database with the id {}", self.id);
                let fix =
                    format!("{HOW_TO_SHARE}, and link to the database itself, not to a linked view of it");
                return Err(self.problem(cause, fix));
            }
            Err(Failure::Invalid(message)) => {
                return Err(self.problem(message, "open the database as a full page, then Copy link"));
            }
            outcome => outcome?,
        };
        if source.in_trash {
            return Err(self.trashed());
        }
        Ok(source)
    }

    async fn source_id(&self) -> Outcome<String> {
        let database: Database = match self.client.send(&Call::get(format!("databases/{}", self.id))).await {
            Err(Failure::Invalid(message)) if message.contains("is a page") => {
                return Err(self.problem(
                    "the link leads to a page, not a database",
                    "open the database as a full page, then Copy link",
                ));
            }
            // It may be a data source's own id.
            Err(Failure::NotFound(_) | Failure::Invalid(_)) => return Ok(self.id.clone()),
            outcome => outcome?,
        };
        match &database.data_sources[..] {
            _ if database.in_trash => Err(self.trashed()),
            [only] => Ok(only.id.clone()),
            [] => Err(self.problem(
                "the database shows this token no data source",
                format!("link to the original database, and {HOW_TO_SHARE}"),
            )),
            several => {
                let listed: Vec<_> =
                    several.iter().map(|source| format!("{} ({})", source.name, source.id)).collect();
                let cause = format!("the database has {} data sources: {}", several.len(), listed.join(", "));
                Err(self.problem(cause, "put the id of the one that you mean in place of the link"))
            }
        }
    }

    fn trashed(&self) -> Failure {
        self.problem("the database is in Notion's trash", "restore it, or link to another")
    }

    fn problem(&self, cause: impl Into<String>, fix: impl Into<String>) -> Failure {
        BoardError::Schema(Problem::new(&self.schema.file, T::KEY, cause, fix)).into()
    }
}
