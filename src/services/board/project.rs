//! A project that a card can belong to.

use super::{Card, Route};

#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    pub id: String,
    pub title: String,
    /// A card with this route has the project's repositories.
    pub route: Route,
}

impl Project {
    /// The first that the card names at this position of the workplace path. Its title is not read.
    pub(super) fn on(card: &Card, position: usize) -> Option<Project> {
        let id = card.route.filled.iter().find(|(at, _)| *at == position)?.1.first()?;
        let route = Route { filled: vec![(position, vec![id.clone()])] };
        Some(Project { id: id.clone(), title: id.clone(), route })
    }
}
