//! A Notion board on the stand-in server, for tests.

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::config::NotionSettings;
use crate::config::schema::{Schema, Stage};
use crate::model::{Entry, Note};
use crate::services::board::notion::NotionBoard;
use crate::services::board::notion::stand_in::NotionOrg;
use crate::services::board::suite::{Fixture, NewCard, board_suite};
use crate::services::board::{Board, Card, Tracker};

pub const TOKEN: &str = "session:3f2b8c1e-7a4d-4e9b-8c55-0d1f2a3b4c5d";

pub fn board_at(base_url: &str, token: &str, schema_md: &str) -> NotionBoard {
    let schema = Schema::parse(Path::new("_schema.md"), schema_md).unwrap();
    let settings = NotionSettings {
        base_url: base_url.into(),
        requests_per_minute: 600_000,
        settle: Duration::ZERO,
        claim_wait: Duration::ZERO,
    };
    NotionBoard::new(&settings, token, &schema)
}

pub fn board_of(org: &NotionOrg) -> NotionBoard {
    board_at(org.url(), &org.token, &org.schema_md())
}

pub fn start() -> (NotionOrg, NotionBoard) {
    let org = NotionOrg::start();
    let board = board_of(&org);
    (org, board)
}

pub async fn read(board: &NotionBoard, id: &str) -> Card {
    board.card(id).await.unwrap().unwrap()
}

pub fn note(text: &str) -> Note {
    Note { marker: "run:a_1".into(), text: text.into() }
}

pub fn entry(task: Option<&str>, draft: bool) -> Entry {
    Entry {
        token: TOKEN.into(),
        title: "Fixed".into(),
        body: "How.".into(),
        task_id: task.map(String::from),
        draft,
    }
}

struct Person(NotionOrg, Board);

impl Fixture for Person {
    async fn start() -> Self {
        let (org, board) = start();
        Person(org, board.into())
    }

    fn board(&self) -> Board {
        self.1.clone()
    }

    async fn add_card(&self, card: NewCard<'_>) -> String {
        let org = &self.0;
        let project = (!card.project_repos.is_empty()).then(|| org.add_project("Web", card.project_repos));
        let cells = json!({
            "Name": card.title, "Status": card.stage.unwrap_or(Stage::Ready).default_name(),
            "Priority": card.priority, "Repos": card.repos, "Blocked by": card.blocked_by,
            "Project": project.as_slice(),
        });
        let id = org.add_row(&org.tasks, cells);
        org.set_body(&id, card.body);
        id
    }

    async fn move_card(&self, id: &str, stage: Stage) {
        self.0.move_to(id, stage.default_name());
    }

    async fn trash(&self, id: &str) {
        self.0.trash(id);
    }

    async fn comment(&self, id: &str, text: &str) {
        self.0.comment(id, text);
    }

    async fn entries(&self) -> Vec<(String, bool)> {
        self.0.entries().into_iter().map(|entry| (entry.body, entry.status == "Draft")).collect()
    }
}

board_suite!(Person);
