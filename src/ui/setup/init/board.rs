//! The board step: keeps the org's `_schema.md`, or makes one in one of three ways.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use super::ask::{flag_error, question};
use super::options::BoardKind;
use super::setup::{Setup, create_file};
use super::{Options, folder_board, new_databases, route, token, tracker};
use crate::config::schema::{Schema, TrackerLocation};
use crate::ui::terminal;

const KINDS: &str = "\
Where do the tasks live?
  1. notion      a Notion database that you already have
  2. new-notion  new Notion databases, under a page of yours
  3. folder      Markdown files; needs no account";

#[derive(Default)]
pub struct Bound {
    /// As the board spells them.
    pub repos: Vec<String>,
    /// The tracker of a folder board that was just made.
    pub new_folder: Option<PathBuf>,
}

pub async fn bind(setup: &mut Setup, options: &Options) -> Result<Bound> {
    let file = setup.org.schema_file();
    let mut bound = Bound::default();
    let mut survey = None;
    if file.exists() {
        outln!("Kept {}; it names the board, so edit it to use another.", file.display());
    } else {
        let kind = kind(setup, options).await?;
        // Create the folder first, so that no Notion database is made whose link cannot be saved.
        std::fs::create_dir_all(&setup.org.layer).map_err(|error| {
            let cause = format!("cannot create {}: {error}", setup.org.layer.display());
            flag_error("--root", cause, "name a folder that you may write in")
        })?;
        let text = if kind == BoardKind::Folder {
            bound.new_folder = Some(setup.org.layer.join("tasks"));
            folder_board::create(setup)?
        } else {
            let survey = survey.insert(token::connect(setup).await?);
            let bindings = match kind {
                BoardKind::Notion => tracker::bind(setup, options, survey).await?,
                _ => new_databases::create_all(setup, options, survey).await?,
            };
            super::bindings::document(&setup.org.name, &bindings.yaml())
        };
        Schema::parse(&file, &text)?;
        create_file(&file, &text)?;
    }
    let schema = Schema::load(&file)?;
    let named = match &schema.place.tracker {
        TrackerLocation::Forge(_) | TrackerLocation::Linear(_) => Ok(schema.repos.clone()),
        TrackerLocation::Folder(_) => folder_board::named_repos(&schema).await,
        TrackerLocation::Notion(id) => {
            let survey = match survey {
                Some(survey) => survey,
                None => token::connect(setup).await?,
            };
            route::named_repos(&survey, id, &schema.workplace_path).await
        }
    };
    match named {
        Ok(repos) => bound.repos = repos,
        Err(error) => outln!("Cannot tell which repositories the tracker names: {error}"),
    }
    Ok(bound)
}

async fn kind(setup: &Setup, options: &Options) -> Result<BoardKind> {
    let implied = match (&options.tracker, &options.parent) {
        (Some(_), _) => Some(BoardKind::Notion),
        (None, Some(_)) => Some(BoardKind::NewNotion),
        (None, None) => None,
    };
    if options.tracker.is_some() && options.board.is_some_and(|kind| kind != BoardKind::Notion) {
        return Err(flag_error("--tracker", "it goes only with `--board notion`", "leave one of them out"));
    }
    if let Some(kind) = options.board.or(implied) {
        return Ok(kind);
    }
    if !options.yes {
        terminal::line(KINDS);
    }
    let chosen = async |answer: &str| {
        let numbered = BoardKind::value_variants().iter().zip(["1", "2", "3"]).find(|(_, n)| *n == answer);
        let kind = numbered.map(|(kind, _)| *kind).or(BoardKind::from_str(answer, true).ok());
        kind.ok_or_else(|| "answer 1, 2 or 3".to_string())
    };
    setup.asker.ask(question("--board", &None, "The board").or("folder"), chosen).await
}
