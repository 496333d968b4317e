//! Someone who talks to the worker from a chat app.

use serde::{Deserialize, Serialize};

use crate::base::clock::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Person {
    pub name: String,
    /// `None` stands for every org, including those that are added later.
    pub orgs: Option<Vec<String>>,
}

/// A chat account that is bound to a person.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pairing {
    /// Such as `telegram:42`.
    pub address: String,
    pub paired_at: Time,
}

impl Person {
    pub fn sees(&self, org: &str) -> bool {
        self.orgs.as_ref().is_none_or(|orgs| orgs.iter().any(|own| own == org))
    }

    /// What belongs to no org can name any of them, so it is only for a person who has no limit.
    pub fn may_see(&self, org: Option<&str>) -> bool {
        org.map_or(self.orgs.is_none(), |org| self.sees(org))
    }
}

/// The person who gets the answer of an agent's turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Listener {
    pub name: String,
    pub address: String,
    /// The turn is a reminder that was set for them. Otherwise its message is theirs.
    pub is_reminded: bool,
}
