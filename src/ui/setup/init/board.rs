//! The board step: keeps the org's `_schema.md`, or makes one in one of several ways.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use super::ask::{flag_error, question};
use super::options::BoardKind;
use super::setup::{Change, Setup, create_file};
use super::{Options, folder_board, forge, issue_tracker, new_databases, route, token, tracker};
use crate::config::schema::{Schema, Stage, TrackerLocation};
use crate::config::tracker_link::{self, IssueTracker};
use crate::ui::terminal;

const KINDS: &str = "\
Where do the tasks live?
  1. notion      a Notion database that you already have
  2. new-notion  new Notion databases, under a page of yours
  3. folder      Markdown files; needs no account
  4. issues      the issues of a repository on GitHub, Gitea or Forgejo
  5. linear      a team in Linear";

#[derive(Default)]
pub struct Bound {
    /// As the board spells them.
    pub repos: Vec<String>,
    /// The tracker of a folder board that was just made.
    pub new_folder: Option<PathBuf>,
    pub how_to_release: Option<String>,
}

pub async fn bind(setup: &mut Setup, options: &Options) -> Result<Bound> {
    let file = setup.org.schema_file();
    let mut bound = Bound::default();
    let (mut survey, mut new_text) = (None, None);
    if file.exists() {
        outln!("Kept {}; it names the board, so edit it to use another.", file.display());
    } else {
        let kind = kind(setup, options).await?;
        // Create the folder first, so that no Notion database is made whose link cannot be saved.
        std::fs::create_dir_all(&setup.org.layer).map_err(|error| {
            let cause = format!("cannot create {}: {error}", setup.org.layer.display());
            flag_error("--root", cause, "name a folder that you may write in")
        })?;
        new_text = Some(match kind {
            BoardKind::Folder => {
                bound.new_folder = Some(setup.org.layer.join("tasks"));
                folder_board::create(setup)?
            }
            BoardKind::Issues | BoardKind::Linear => issue_tracker::document(setup, options, kind).await?,
            BoardKind::Notion | BoardKind::NewNotion => {
                let survey = survey.insert(token::connect(setup).await?);
                let bindings = match kind {
                    BoardKind::Notion => tracker::bind(setup, options, survey).await?,
                    _ => new_databases::create_all(setup, options, survey).await?,
                };
                super::bindings::document(&setup.org.name, &bindings.yaml())
            }
        });
    }
    let schema = new_text.as_ref().map_or_else(|| Schema::load(&file), |text| Schema::parse(&file, text))?;
    // Before the file is written, so that a wrong link leaves nothing behind.
    let issues = match &schema.place.tracker {
        TrackerLocation::Notion(_) | TrackerLocation::Folder(_) => None,
        tracker => {
            let is_typed = new_text.is_some() || is_on_typed_site(tracker, options);
            Some(issue_tracker::connect(setup, options, &schema, is_typed).await?)
        }
    };
    new_text.iter().try_for_each(|text| create_file(&file, text))?;
    if setup.change != Change::NewOrg {
        token::save(setup)?;
    }
    if survey.is_none() && !schema.place.in_notion().is_empty() {
        survey = Some(token::connect(setup).await?);
    }
    if let Some(board) = issues {
        issue_tracker::offer_stages(setup, options, &schema, &board).await?;
    }
    let ready = schema.stages.name(Stage::Ready);
    let named = match (&schema.place.tracker, survey) {
        (TrackerLocation::Forge(forge), _) => {
            bound.how_to_release = Some(format!("Give an issue the label {ready}."));
            Ok(forge.projects.iter().map(|project| format!("{}/{project}.git", forge.site)).collect())
        }
        (TrackerLocation::Linear(_), _) => {
            let repo = if schema.repos.is_empty() { ", with a label `repo:NAME`" } else { "" };
            bound.how_to_release = Some(format!("Move an issue to {ready}{repo}."));
            Ok(schema.repos.clone())
        }
        (TrackerLocation::Notion(id), Some(survey)) => {
            route::named_repos(&survey, id, &schema.workplace_path).await
        }
        _ => folder_board::named_repos(&schema).await,
    };
    match named {
        Ok(repos) => bound.repos = repos,
        Err(error) => outln!("Cannot tell which repositories the tracker names: {error}"),
    }
    Ok(bound)
}

fn is_on_typed_site(tracker: &TrackerLocation, options: &Options) -> bool {
    match (tracker, options.tracker.as_deref().and_then(tracker_link::parse)) {
        (TrackerLocation::Forge(kept), Some(Ok(IssueTracker::Forge(typed)))) => kept.site == typed.site,
        _ => false,
    }
}

async fn kind(setup: &Setup, options: &Options) -> Result<BoardKind> {
    let of_link = match options.tracker.as_deref().map(tracker_link::parse) {
        Some(Some(Ok(IssueTracker::Forge(_)))) => Some(BoardKind::Issues),
        Some(Some(Ok(IssueTracker::Linear(_)))) => Some(BoardKind::Linear),
        Some(Some(Err(expected))) => {
            let fix = format!("give a link to a Notion database, or {expected}");
            return Err(flag_error("--tracker", "this is not the link to a tracker", fix));
        }
        Some(None) => Some(BoardKind::Notion),
        None => None,
    };
    if of_link.is_some() && options.board.is_some_and(|kind| Some(kind) != of_link) {
        let cause = "it is not a link to the kind of board that `--board` names";
        return Err(flag_error("--tracker", cause, "leave one of them out"));
    }
    let implied = of_link.or(options.parent.as_ref().map(|_| BoardKind::NewNotion));
    if let Some(kind) = options.board.or(implied) {
        return Ok(kind);
    }
    let mut default = "folder";
    if !options.yes {
        terminal::line(KINDS);
        if let Some(link) = forge::suggested_tracker(setup, options).await {
            outln!("Your repository's remote suggests 4, with {link}");
            // A script's empty answer means the same wherever it runs.
            default = if std::io::stdin().is_terminal() { "issues" } else { default };
        }
    }
    let chosen = async |answer: &str| {
        let numbered =
            BoardKind::value_variants().iter().zip(["1", "2", "3", "4", "5"]).find(|(_, n)| *n == answer);
        let kind = numbered.map(|(kind, _)| *kind).or(BoardKind::from_str(answer, true).ok());
        kind.ok_or_else(|| "answer with a number from 1 to 5".to_string())
    };
    setup.asker.ask(question("--board", &None, "The board").or(default), chosen).await
}
