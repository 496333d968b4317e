//! A board of Markdown files.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::bindings;
use super::setup::{Setup, create_file};
use crate::config::schema::{Schema, Stage};
use crate::config::yaml::quote;
use crate::services::board::folder::FolderBoard;
use crate::services::board::{BoardResult, Tracker};
use crate::services::workspace;

/// Makes the folders, and returns the text of `_schema.md`.
pub fn create(setup: &Setup) -> Result<String> {
    for folder in ["tasks", "log", "projects"] {
        std::fs::create_dir_all(setup.org.layer.join(folder))?;
    }
    Ok(bindings::document(&setup.org.name, "tracker: ./tasks\nactivity_log: ./log\nanchor: ./projects"))
}

/// It is not Ready: only a person releases a task.
pub fn add_sample(setup: &Setup, tracker: &Path) -> Result<PathBuf> {
    let repos = match workspace::checkouts(&setup.org).first() {
        Some(first) => format!("[{}]", quote(&first.name)),
        None => format!("[] # clone a repository into {}, and name it here", setup.folder().display()),
    };
    let text = format!(
        "---\ntitle: Check the README against the code\nstatus: Not started\nrepos: {repos}\n---\n\
         Read the README, and correct up to three statements that the code contradicts.\n\
         Change nothing else. If all of it holds, say so.\n"
    );
    let path = tracker.join("first-task.md");
    create_file(&path, &text)?;
    Ok(path)
}

/// The repositories that Ready and unreleased tasks name.
pub async fn named_repos(schema: &Schema) -> BoardResult<Vec<String>> {
    let (board, mut repos) = (FolderBoard::new(schema), Vec::new());
    for stage in [Stage::Ready, Stage::Unreleased] {
        for card in board.cards_in(stage).await?.cards {
            repos.extend(board.repos(&card).await.unwrap_or_default());
        }
    }
    Ok(repos)
}
