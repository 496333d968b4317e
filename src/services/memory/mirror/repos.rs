//! Which repository a task, or an entry about a task, belongs to.

use std::collections::HashMap;

use crate::services::board::{Board, BoardDocument, BoardError, BoardResult, Card, Route};
use crate::services::workspace;

#[derive(Default)]
pub struct TaskRepos {
    routes: HashMap<String, Route>,
    /// Most tasks share a few routes, and following one costs requests.
    followed: HashMap<Route, Option<String>>,
}

impl TaskRepos {
    pub fn learn(&mut self, tasks: &[BoardDocument]) {
        self.routes.extend(tasks.iter().filter_map(|row| Some((row.id.clone(), row.task.clone()?.1))));
    }

    /// The first of its repositories.
    pub async fn of(&mut self, board: &Board, task_id: &str) -> BoardResult<Option<String>> {
        let Some(route) = self.routes.get(task_id) else { return Ok(None) };
        if let Some(repo) = self.followed.get(route) {
            return Ok(repo.clone());
        }
        let repo = match board.tracker.repos(&Card { route: route.clone(), ..Card::default() }).await {
            Err(BoardError::Refused(_) | BoardError::Gone(_) | BoardError::Schema(_)) => None,
            repos => repos?.first().and_then(|repo| workspace::repo_name(repo)),
        };
        self.followed.insert(route.clone(), repo.clone());
        Ok(repo)
    }
}
