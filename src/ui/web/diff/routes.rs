//! Serves a diff's index, a file's lines and an image. A URL names a file only by its key in the index.

use std::sync::Arc;

use axum::extract::{Path, Query};
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::file;
use super::view::{ASSETS, DiffView};
use crate::base::clock::{Clock, Time};
use crate::ops::diff::{self, Diff, FileDiff, Source, image, lines};
use crate::ui::web::layout::{self, Page, error_response, json_response};
use crate::ui::web::site::{Failure, PageParams, Site};

pub fn router() -> Router {
    Router::new()
        .route("/api/diffs/{source}/{run}", get(index))
        .route("/diffs/{source}/{run}/{version}/{file}", get(show_file))
        .route("/api/diffs/{source}/{run}/{version}/{file}", get(show_file))
        .route("/diffs/{source}/{run}/{version}/{file}/{side}", get(show_image))
}

#[derive(Deserialize)]
struct Address {
    source: Source,
    run: String,
    version: String,
    file: String,
    side: Option<String>,
}

#[derive(Deserialize)]
struct Start {
    #[serde(default)]
    from: usize,
}

fn not_found(what: &str) -> Failure {
    Failure(StatusCode::NOT_FOUND, format!("This diff has no such {what}."))
}

impl Address {
    fn find(&self, site: &Site) -> Result<(Arc<Diff>, FileDiff), Failure> {
        let run = site.run(&self.run)?;
        let diff = match diff::remembered(self.source, &run.id, &self.version) {
            Some(diff) => diff,
            None => Handle::current().block_on(diff::load(&site.reader, &site.config, self.source, &run))?,
        };
        if diff.version != self.version {
            let message = "The changes are no longer those that were shown. Reload the page.";
            return Err(Failure(StatusCode::CONFLICT, message.into()));
        }
        let file = diff.files.iter().find(|file| file.key() == self.file).cloned();
        Ok((diff, file.ok_or_else(|| not_found("file"))?))
    }
}

async fn index(
    Extension(site): Extension<Arc<Site>>,
    Path((source, run)): Path<(Source, String)>,
) -> Response {
    let shown = site.in_background(move |site| {
        let view = DiffView::load(site, source, &site.run(&run)?, &[]).json();
        let status = if view.get("error").is_some() { StatusCode::CONFLICT } else { StatusCode::OK };
        Ok((status, json_response(&view)).into_response())
    });
    shown.await.unwrap_or_else(|failure| error_response(failure, true))
}

async fn show_file(
    Extension(site): Extension<Arc<Site>>,
    uri: Uri,
    Path(address): Path<Address>,
    Query(start): Query<Start>,
) -> Response {
    let as_json = uri.path().starts_with("/api/");
    let shown = site.in_background(move |site| {
        let (diff, file) = address.find(site)?;
        let lines = lines::read(&file, start.from).map_err(anyhow::Error::from)?;
        let page = FilePage { name: file.name(), diff, file, lines };
        layout::respond(site, &page, as_json, Clock::System.now())
    });
    shown.await.unwrap_or_else(|failure| error_response(failure, as_json))
}

async fn show_image(Extension(site): Extension<Arc<Site>>, Path(address): Path<Address>) -> Response {
    let shown = site.in_background(move |site| {
        let (diff, file) = address.find(site)?;
        let id = match address.side.as_deref() {
            Some("old") => &file.old.id,
            Some("new") => &file.new.id,
            _ => "",
        };
        let media_type =
            image::media_type(&file).filter(|_| !id.is_empty()).ok_or_else(|| not_found("image"))?;
        let content = Handle::current().block_on(image::read(&diff, id))?;
        Ok(([(header::CONTENT_TYPE, media_type)], content).into_response())
    });
    shown.await.unwrap_or_else(|failure| error_response(failure, false))
}

/// One file on a page of its own. The script takes a folded file's content from it.
struct FilePage {
    name: String,
    diff: Arc<Diff>,
    file: FileDiff,
    lines: lines::Page,
}

impl Page for FilePage {
    const TAB: &str = "/runs";
    const ASSETS: &[&str] = ASSETS;

    /// Its address has more parts than `PageParams`, so `show_file` builds it.
    fn load(_: &Site, _: &PageParams, _: Time) -> Result<FilePage, Failure> {
        Err(not_found("file"))
    }

    fn json(&self) -> Value {
        let mut view = file::json(&self.diff, &self.file);
        (view["lines"], view["next"]) = (json!(self.lines.lines), json!(self.lines.next));
        view
    }

    fn title(&self) -> &str {
        &self.name
    }

    fn is_live(&self) -> bool {
        false
    }

    fn html(&self, _: &Site, _: Time) -> Markup {
        html! {
            h1 { "A file of " a href={"/runs/" (self.diff.run_id)} { "run " (self.diff.run_id) } }
            div.changes {
                details.card.file open { summary { (file::heading(&self.file)) } (file::content(&self.diff, &self.file, &self.lines)) }
            }
        }
    }
}
