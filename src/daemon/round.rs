//! Whose turn it is. In a round everything that has work gets one turn, so nothing can starve the rest.

use std::collections::HashSet;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Turn {
    Job {
        org: String,
        name: String,
    },
    /// A claim whose session goes on.
    Resume {
        org: String,
        task: String,
    },
    /// An org's next Ready card.
    Org(String),
    /// For the chat with this id, or else for mail.
    Agent {
        org: String,
        name: String,
        chat: Option<String>,
    },
    /// A person's `cancel` or `release`. It takes no slot and waits for no round.
    Steer(String),
}

impl Turn {
    pub fn org(&self) -> &str {
        let (Turn::Job { org, .. }
        | Turn::Resume { org, .. }
        | Turn::Org(org)
        | Turn::Agent { org, .. }
        | Turn::Steer(org)) = self;
        org
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Readiness {
    Ready,
    /// It will know in a moment whether it has work, and keeps its place until then.
    Looking,
}

#[derive(Default)]
pub struct Round {
    served: HashSet<Turn>,
}

impl Round {
    /// `wanting` is in order of precedence.
    pub fn next(&mut self, wanting: &[(Turn, Readiness)]) -> Option<Turn> {
        if !wanting.is_empty() && wanting.iter().all(|(turn, _)| self.served.contains(turn)) {
            self.served.clear();
        }
        let (turn, readiness) = wanting.iter().find(|(turn, _)| !self.served.contains(turn))?;
        (*readiness == Readiness::Ready).then(|| self.served.insert(turn.clone()))?;
        Some(turn.clone())
    }

    pub fn has_served(&self, turn: &Turn) -> bool {
        self.served.contains(turn)
    }

    /// For a turn that came to nothing.
    pub fn give_back(&mut self, turn: &Turn) {
        self.served.remove(turn);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn those_that_always_have_work_take_turns() {
        let wanting = ["a", "b"].map(|org| (Turn::Org(org.into()), Readiness::Ready));
        let mut round = Round::default();
        let order: Vec<_> = (0..4).filter_map(|_| round.next(&wanting)).collect();
        assert_eq!(order, ["a", "b", "a", "b"].map(|org| Turn::Org(org.into())));
    }

    #[test]
    fn an_org_that_is_still_looking_keeps_its_place() {
        let wanting =
            [(Turn::Org("a".into()), Readiness::Looking), (Turn::Org("b".into()), Readiness::Ready)];
        assert_eq!(Round::default().next(&wanting), None);
    }
}
