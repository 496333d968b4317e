//! A board with every fault of Notion's. A request takes time on its way there and on its way back.

use std::time::Duration;

use async_trait::async_trait;

use super::world::{Editor, Outside, POISON, QUERY_LAG, World, trace};
use crate::base::clock;
use crate::config::Problem;
use crate::config::finding::Finding;
use crate::config::schema::Stage;
use crate::model::{Entry, EntryLink, Note, Proposal};
use crate::services::board::{
    BoardCollection, BoardDocument, BoardError, BoardResult, Body, Card, Comment, Content, DocumentList,
    Documents, Inspect, Journal, Listing, Proposals, Tracker,
};

impl Outside {
    async fn read<T>(&self, what: &str, query: impl FnOnce(&mut World) -> BoardResult<T>) -> BoardResult<T> {
        self.halt_if_dead().await;
        let answer = {
            let mut world = self.world();
            let answer = world.gate().and_then(|()| query(&mut world));
            if let Err(error) = &answer {
                world.last_failed_read = world.now();
                trace!(world, "a read of {what} fails: {error:?}");
            }
            answer
        };
        self.wait(1..300).await;
        answer
    }

    /// `name` is what the write would make: a card's status, a note's marker or an entry's token.
    async fn write(
        &self,
        name: &str,
        text: &str,
        save: impl FnOnce(&mut World) -> BoardResult<Option<EntryLink>>,
    ) -> BoardResult<Option<EntryLink>> {
        self.wait(1..300).await;
        let answer = {
            let mut world = self.world();
            world.check_retry_after(name);
            let answer = world.gate().and_then(|()| world.take_write(text, save));
            if matches!(answer, Err(BoardError::Refused(_) | BoardError::Gone(_))) {
                world.refused.push(name.into());
            }
            trace!(world, "the write of {name} is answered {answer:?}");
            answer
        };
        let sent = self.clock.now();
        self.wait(1..300).await;
        // The worker must obey only a `Retry-After` that has reached it.
        if let Err(BoardError::RetryAfter(wait)) = &answer {
            self.world().retry_afters.push((name.into(), sent, clock::after(sent, *wait)));
        }
        answer
    }

    /// Wrong bindings set a journal entry aside, while other writes wait for a fix.
    fn for_entry<T>(&self, token: &str, answer: BoardResult<T>) -> BoardResult<T> {
        if let Err(BoardError::Schema(_)) = answer {
            self.world().refused.push(token.into());
        }
        answer
    }
}

impl World {
    /// The faults that reads and writes share.
    fn gate(&mut self) -> BoardResult<()> {
        let now = self.now();
        if now < self.down_until {
            return Err(BoardError::Unavailable("outage".into()));
        }
        if now < self.rate_limited_until {
            self.count("fault: Retry-After");
            return Err(BoardError::RetryAfter(clock::between(now, self.rate_limited_until)));
        }
        if !self.trouble(self.odds.board_fault / 2) {
            return Ok(());
        }
        self.count("fault: request failed");
        Err(match self.rng.u32(..20) {
            0 => BoardError::Schema(Problem::new("_schema.md".as_ref(), "tracker", "renamed", "fix it")),
            _ => BoardError::Unavailable("502".into()),
        })
    }

    fn take_write(
        &mut self,
        text: &str,
        save: impl FnOnce(&mut World) -> BoardResult<Option<EntryLink>>,
    ) -> BoardResult<Option<EntryLink>> {
        if text.contains(POISON) {
            self.count("fault: text refused");
            return Err(BoardError::TextRefused("403".into()));
        }
        if !self.trouble(self.odds.board_fault) {
            return save(self);
        }
        let unsure = |created| BoardError::Unsure { cause: "503".into(), created };
        let (kind, error) = match self.rng.u32(..20) {
            0 => ("fault: refused for good", BoardError::Refused("400".into())),
            1..7 => ("fault: 503, not saved", unsure(None)),
            _ => ("fault: 503, but saved", unsure(save(self)?.filter(|_| self.chance(30)))),
        };
        self.count(kind);
        Err(error)
    }

    fn reachable(&self, id: &str) -> BoardResult<usize> {
        let index = World::index(id);
        if self.cards[index].is_trashed { Err(BoardError::Gone("trashed".into())) } else { Ok(index) }
    }
}

fn link(index: usize) -> EntryLink {
    EntryLink { id: index.to_string(), url: format!("entry-{index}") }
}

fn not_simulated<T>() -> BoardResult<T> {
    panic!("no history makes this request")
}

#[async_trait]
impl Tracker for Outside {
    fn query_lag(&self) -> Duration {
        QUERY_LAG
    }

    fn key(&self) -> String {
        "simulated".into()
    }

    async fn stage_name(&self, stage: Stage) -> BoardResult<Option<String>> {
        Ok((stage != Stage::Blocked || self.world().has_blocked_stage).then(|| stage.default_name().into()))
    }

    async fn cards_in(&self, stage: Stage) -> BoardResult<Listing> {
        self.read("the Ready gate", |world| {
            let shown = world.cards.iter().filter(|page| page.org == self.org).filter(|page| {
                let has_arrived = page.card.stage == Some(stage) && !page.is_trashed;
                stage == Stage::Ready && world.now() < page.listed_until
                    || has_arrived && world.since(page.edited_at) >= world.query_lag / 2
            });
            let cards = shown.map(|page| Card { stage: Some(stage), ..page.card.clone() }).collect();
            Ok(Listing { cards, broken: Vec::new() })
        })
        .await
    }

    async fn card(&self, id: &str) -> BoardResult<Option<Card>> {
        self.read(id, |world| {
            let now = world.now();
            let page = &mut world.cards[World::index(id)];
            if page.card.stage == Some(Stage::Ready) {
                page.read_as_ready_at = now;
            }
            let stage =
                page.card.stage.filter(|stage| *stage != Stage::InProgress || now >= world.renamed_until);
            Ok((!page.is_trashed).then(|| Card { stage, ..page.card.clone() }))
        })
        .await
    }

    async fn repos(&self, card: &Card) -> BoardResult<Vec<String>> {
        let named = card.route.filled.first().map(|(_, names)| names.clone());
        self.read("the repositories", |_| named.ok_or(BoardError::Refused("it names no repository".into())))
            .await
    }

    async fn is_own_edit(&self, card: &Card) -> BoardResult<bool> {
        Ok(card.last_editor.as_deref() == Some("integration"))
    }

    async fn set_stage(&self, id: &str, stage: Stage) -> BoardResult<()> {
        let answer = self.write(id, "", |world| {
            let index = world.reachable(id)?;
            world.check_move(index, stage);
            world.set_stage(index, stage, Editor::Worker);
            Ok(None)
        });
        let answer = answer.await.map(drop);
        self.world().cards[World::index(id)].move_was_refused |=
            matches!(answer, Err(BoardError::Refused(_)));
        answer
    }

    async fn add_note(&self, id: &str, note: &Note) -> BoardResult<()> {
        let answer = self.write(&note.marker, &note.text, |world| {
            let index = world.reachable(id)?;
            world.cards[index].notes.push(note.marker.clone());
            world.cards[index].was_let_go |= note.text.contains("has let go");
            world.cards[index].awaits_report = false;
            Ok(None)
        });
        let answer = answer.await.map(drop);
        if let Err(BoardError::Refused(_) | BoardError::Gone(_)) = answer {
            self.world().cards[World::index(id)].awaits_report = false;
        }
        answer
    }

    async fn has_note(&self, id: &str, marker: &str) -> BoardResult<bool> {
        self.read(marker, |world| {
            let index = world.reachable(id).inspect_err(|_| {
                world.refused.push(marker.into());
                world.cards[World::index(id)].awaits_report = false;
            })?;
            Ok(world.cards[index].notes.iter().any(|note| note == marker))
        })
        .await
    }

    async fn body(&self, _: &str) -> BoardResult<Body> {
        self.read("the text", |_| Ok(Body::default())).await
    }

    async fn comments(&self, _: &str) -> BoardResult<Vec<Comment>> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl Journal for Outside {
    async fn find(&self, token: &str) -> BoardResult<Option<EntryLink>> {
        let answer = self.read(token, |world| {
            let shown =
                world.entries.iter().position(|(entry, from)| entry.token == token && *from <= world.now());
            Ok(shown.map(link))
        });
        self.for_entry(token, answer.await)
    }

    async fn create(&self, entry: &Entry) -> BoardResult<EntryLink> {
        let answer =
            self.write(&entry.token, &entry.body, |world| Ok(Some(link(world.add_entry(entry.clone())))));
        self.for_entry(&entry.token, answer.await.map(Option::unwrap))
    }

    async fn update(&self, id: &str, entry: &Entry) -> BoardResult<EntryLink> {
        let index: usize = id.parse().unwrap();
        let answer = self.write(&entry.token, &entry.body, |world| {
            world.entries[index].0 = entry.clone();
            Ok(None)
        });
        self.for_entry(&entry.token, answer.await.map(|_| link(index)))
    }

    fn query_lag(&self) -> Duration {
        QUERY_LAG
    }
}

#[async_trait]
impl Proposals for Outside {
    async fn find(&self, _: &str) -> BoardResult<Vec<EntryLink>> {
        not_simulated()
    }

    async fn create(&self, _: &Proposal) -> BoardResult<EntryLink> {
        not_simulated()
    }

    async fn update(&self, _: &str, _: &Proposal) -> BoardResult<()> {
        not_simulated()
    }
}

#[async_trait]
impl Inspect for Outside {
    async fn inspect(&self) -> Vec<Finding> {
        Vec::new()
    }
}

#[async_trait]
impl Documents for Outside {
    async fn list(&self, _: BoardCollection) -> BoardResult<DocumentList> {
        not_simulated()
    }

    async fn read(&self, _: &BoardDocument) -> BoardResult<Content> {
        not_simulated()
    }
}
