//! The Ready cards as the last poll found them, stored so that `status` can say why each waits.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::queue::{self, RemainingCards, Wait};
use crate::base::clock::Time;
use crate::base::sort;
use crate::base::text::{cut, secrets};
use crate::run::Context;
use crate::services::board::Card;
use crate::store::{Db, Store, facts};

/// The cards behind these are only counted.
pub const MOST_CARDS: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Backlog {
    pub cards: Vec<Ready>,
    pub more: usize,
    pub as_of: Option<Time>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ready {
    pub id: String,
    pub title: String,
    pub url: String,
    /// `None` when nothing about the card itself is known to hold it back.
    pub wait: Option<String>,
    pub has_unchecked_blockers: bool,
    /// It cannot start until a person changes something.
    #[serde(default)]
    pub needs_person: bool,
    #[serde(default)]
    priority: Option<f64>,
    #[serde(default)]
    created: Time,
}

impl Backlog {
    /// `examined` is `None` for a card that has not been examined.
    pub fn add(&mut self, card: &Card, examined: Option<Result<(), &Wait>>) {
        match examined {
            Some(Err(Wait::Claimed)) => {}
            _ if self.cards.len() >= MOST_CARDS => self.more += 1,
            _ => self.cards.push(Ready {
                id: card.id.clone(),
                title: cut::line(&secrets::mask(&card.title), 200),
                url: card.url.clone(),
                wait: examined
                    .and_then(Result::err)
                    .map(|wait| cut::line(&secrets::mask(&wait.to_string()), 400)),
                has_unchecked_blockers: examined.is_none() && !card.blocked_by.is_empty(),
                needs_person: matches!(
                    examined,
                    Some(Err(Wait::ClaimRefused(_)
                        | Wait::NoWorkplace(_)
                        | Wait::NotATask(_)
                        | Wait::Unreleased(_)))
                ),
                priority: card.priority,
                created: card.created,
            }),
        }
    }

    /// Restores the order of work, after cards of several polls were added.
    pub fn sort(&mut self) {
        sort::by(&mut self.cards, |a, b| queue::order_of((a.priority, a.created), (b.priority, b.created)));
    }

    /// Adds cards in their order, and examines at most `most_examined` of them. It only reads.
    pub async fn survey(&mut self, context: &Context, rest: &mut RemainingCards, most_examined: usize) {
        for (index, card) in rest.cards.iter().enumerate() {
            if self.cards.len() >= MOST_CARDS {
                self.more += rest.cards.len() - index;
                break;
            }
            let mut examined = None;
            if index < most_examined {
                examined = queue::examine(context, card, &mut rest.blockers).await.ok();
            }
            let examined = examined.or_else(|| Some(Err(Wait::Blocked(rest.blockers.known_open(card)?))));
            self.add(card, examined.as_ref().map(|examined| examined.as_ref().map(drop)));
        }
    }
}

pub fn get(db: &Db, org: &str) -> Result<Backlog> {
    Ok(facts::get(db, &fact(org))?.unwrap_or_default())
}

/// An idle worker finds the same on every poll, and writes nothing.
pub fn keep(store: &Store, org: &str, found: Backlog, now: Time) -> Result<()> {
    let known = store.read(|db| get(db, org))?;
    if known.as_of.is_some() && (&known.cards, known.more) == (&found.cards, found.more) {
        return Ok(());
    }
    store.write(|db| facts::set(db, &fact(org), &Backlog { as_of: Some(now), ..found }))
}

/// Removes a claimed card at once, since another poll may not follow.
pub(super) fn remove(db: &Db, org: &str, id: &str) -> Result<()> {
    let mut backlog = get(db, org)?;
    if backlog.cards.extract_if(.., |card| card.id == id).count() == 0 {
        return Ok(());
    }
    facts::set(db, &fact(org), &backlog)
}

fn fact(org: &str) -> String {
    format!("backlog/{org}")
}
