//! Follows the workplace path from a card to its repositories.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::client::{Call, Client};
use super::failure::{Failure, HOW_TO_SHARE, Outcome};
use super::replies::Page;
use super::tracker::whole_relation;
use crate::base::text::cut;
use crate::config::link;
use crate::services::board::{BoardError, BoardResult, Card};

/// Just under the usual poll, so that each poll sees a person's correction.
const KEEP: Duration = Duration::from_secs(25);
const KEEP_OUTAGE: Duration = Duration::from_secs(3);
const PAGE_LIMIT: usize = 100;

/// A project, a solution or a repository.
#[derive(Clone)]
struct Hop {
    title: String,
    /// The filled property that is furthest along the path, with its position there.
    furthest: Option<(usize, Vec<String>)>,
}

/// A page, and the position of the property that led to it.
type Visit = (String, usize);

pub struct Workplaces {
    path: Vec<String>,
    client: Arc<Client>,
    /// Each with the moment at which it expires.
    recent: Mutex<HashMap<Visit, (Instant, BoardResult<Hop>)>>,
}

impl Workplaces {
    pub fn new(path: &[String], client: &Arc<Client>) -> Self {
        Workplaces { path: path.to_vec(), client: client.clone(), recent: Mutex::default() }
    }

    pub async fn repos(&self, card: &Card) -> BoardResult<Vec<String>> {
        let last = self.path.len().saturating_sub(1);
        let furthest = card.route.filled.iter().filter(|(at, _)| *at <= last).max_by_key(|(at, _)| *at);
        let (position, values) = furthest.ok_or_else(|| self.dead_end("the task", 0))?;
        // A stack, so that the first link's repositories come first.
        let mut pending: Vec<_> = values.iter().rev().map(|value| (value.clone(), *position)).collect();
        let (mut repos, mut dead_end, mut pages_read) = (Vec::<String>::new(), None, 0);
        while let Some((value, position)) = pending.pop() {
            let names = match link::dashed(&value) {
                None if position == last => value,
                None => return Err(self.not_a_relation(position)),
                Some(_) if pages_read == PAGE_LIMIT => {
                    let message = format!(
                        "the task leads to more than {PAGE_LIMIT} pages; fill in `{}` on it",
                        self.name(last)
                    );
                    return Err(BoardError::Refused(message));
                }
                Some(id) => {
                    pages_read += 1;
                    let hop = self.hop((id, position)).await?;
                    if position < last {
                        match hop.furthest {
                            Some((next, values)) => {
                                pending.extend(values.into_iter().rev().map(|value| (value, next)))
                            }
                            None => {
                                let page =
                                    format!("{} \"{}\"", self.name(position), cut::line(&hop.title, 80));
                                dead_end.get_or_insert(self.dead_end(&page, position + 1));
                            }
                        }
                        continue;
                    }
                    hop.title
                }
            };
            for name in names.split([',', ';', '\n']).map(str::trim).filter(|name| !name.is_empty()) {
                if !repos.iter().any(|known| known == name) {
                    repos.push(name.into());
                }
            }
        }
        let unnamed = || {
            BoardError::Refused(format!("`{}` holds no name of a repository; fill one in", self.name(last)))
        };
        if repos.is_empty() { Err(dead_end.unwrap_or_else(unnamed)) } else { Ok(repos) }
    }

    async fn hop(&self, visit: Visit) -> BoardResult<Hop> {
        let kept = self.recent.lock().get(&visit).filter(|(expiry, _)| *expiry > Instant::now()).cloned();
        if let Some((_, hop)) = kept {
            return hop;
        }
        let name = self.name(visit.1);
        let hop = self.read(&visit).await.map_err(|failure| match failure {
            Failure::NotFound(_) => BoardError::Refused(format!(
                "the page that `{name}` links to is missing or not shared; find its database and {HOW_TO_SHARE}"
            )),
            other => other.into(),
        });
        let now = Instant::now();
        let expiry =
            now + if matches!(hop, Ok(_) | Err(BoardError::Refused(_))) { KEEP } else { KEEP_OUTAGE };
        let mut recent = self.recent.lock();
        recent.retain(|_, (expiry, _)| *expiry > now);
        recent.insert(visit, (expiry, hop.clone()));
        hop
    }

    async fn read(&self, (id, position): &Visit) -> Outcome<Hop> {
        let page: Page = self.client.send(&Call::get(format!("pages/{id}"))).await?;
        let title = page.title();
        if page.is_gone() {
            let (name, title) = (self.name(*position), cut::line(&title, 80));
            let message = format!(
                "`{name}` links to \"{title}\", which is trashed or archived; restore it, or link to another"
            );
            return Err(BoardError::Refused(message).into());
        }
        for (at, name) in self.path.iter().enumerate().skip(position + 1).rev() {
            let values = match page.cell(name) {
                Some(cell) if cell.has_more() => whole_relation(&self.client, id, cell.id()).await?,
                cell => cell.map(|cell| cell.values()).unwrap_or_default(),
            };
            if !values.is_empty() {
                return Ok(Hop { title, furthest: Some((at, values)) });
            }
        }
        Ok(Hop { title, furthest: None })
    }

    fn name(&self, position: usize) -> &str {
        self.path.get(position).map_or("", String::as_str)
    }

    fn dead_end(&self, page: &str, next: usize) -> BoardError {
        let (next, last) = (self.name(next), self.name(self.path.len().saturating_sub(1)));
        let missing = if next == last { format!("`{last}`") } else { format!("`{next}` and no `{last}`") };
        BoardError::Refused(format!(
            "{page} has no {missing}; fill one in. If it is filled, the database that it links to is not shared: {HOW_TO_SHARE}"
        ))
    }

    fn not_a_relation(&self, position: usize) -> BoardError {
        let name = self.name(position);
        BoardError::Refused(format!(
            "`{name}` is not a relation, so it leads to no repository; make it one, or change `workplace_path` in _schema.md"
        ))
    }
}
