//! Picks the next candidate. In a rotation every candidate starts once, so none can starve the others.

use std::collections::HashSet;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Candidate {
    Job {
        org: String,
        name: String,
    },
    /// A claim whose session goes on, or a round on a pull request.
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
    /// A person's `cancel` or `release`. It takes no slot and is outside the rotation.
    Steer(String),
    /// A poll of an org's pull requests, which takes no slot either.
    ForgePoll(String),
}

impl Candidate {
    pub fn org(&self) -> &str {
        let (Candidate::Job { org, .. }
        | Candidate::Resume { org, .. }
        | Candidate::Org(org)
        | Candidate::Agent { org, .. }
        | Candidate::Steer(org)
        | Candidate::ForgePoll(org)) = self;
        org
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Readiness {
    Ready,
    /// A poll will show in a moment whether it has work. It keeps its place until then.
    Polling,
}

#[derive(Default)]
pub struct Rotation {
    served: HashSet<Candidate>,
}

impl Rotation {
    /// `eligible` is in order of precedence.
    pub fn next(&mut self, eligible: &[(Candidate, Readiness)]) -> Option<Candidate> {
        if !eligible.is_empty() && eligible.iter().all(|(candidate, _)| self.served.contains(candidate)) {
            self.served.clear();
        }
        let (candidate, readiness) =
            eligible.iter().find(|(candidate, _)| !self.served.contains(candidate))?;
        (*readiness == Readiness::Ready).then(|| self.served.insert(candidate.clone()))?;
        Some(candidate.clone())
    }

    pub fn has_served(&self, candidate: &Candidate) -> bool {
        self.served.contains(candidate)
    }

    /// For a candidate that started no run.
    pub fn give_back(&mut self, candidate: &Candidate) {
        self.served.remove(candidate);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn candidates_that_always_have_work_alternate() {
        let eligible = ["a", "b"].map(|org| (Candidate::Org(org.into()), Readiness::Ready));
        let mut rotation = Rotation::default();
        let order: Vec<_> = (0..4).filter_map(|_| rotation.next(&eligible)).collect();
        assert_eq!(order, ["a", "b", "a", "b"].map(|org| Candidate::Org(org.into())));
    }

    #[test]
    fn an_org_that_is_still_polling_keeps_its_place() {
        let eligible = [
            (Candidate::Org("a".into()), Readiness::Polling),
            (Candidate::Org("b".into()), Readiness::Ready),
        ];
        assert_eq!(Rotation::default().next(&eligible), None);
    }
}
