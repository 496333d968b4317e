//! The diff that a page embeds: an index, and the files with the first small ones unfolded.

use std::sync::Arc;
use std::time::Duration;

use maud::{Markup, html};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::file;
use crate::base::text::words;
use crate::model::Run;
use crate::ops::diff::lines::{self, Page};
use crate::ops::diff::{self, Diff, FileDiff, Kind, MOST_FILES, Source, image};
use crate::ui::web::parts::text;
use crate::ui::web::site::Site;

/// What a page with a diff needs.
pub const ASSETS: &[&str] = &["/diff.css", "/diff.js"];
const MOST_UNFOLDED: usize = 50;
const SMALL_LINES: u64 = 400;
const SMALL_BYTES: u64 = 32 << 10;
/// In an id, it precedes a version that `accept` checks.
const CURRENT: &str = "current-";
/// In an id, it precedes the version of a stored patch that is shown until the workspace has been read.
const STORED: &str = "stored-";
/// In an id, it marks a diff that took the place of a stored patch that said something else.
const REPLACED: &str = "replaced-";
/// How long a page waits for the workspace to be read.
const MOMENT: Duration = Duration::from_millis(250);
/// How long the result waits for the refresh that takes it.
const READ_LIFETIME: Duration = Duration::from_secs(30);

pub struct DiffView {
    /// Of its element. It ends with the version.
    id: String,
    /// The browser keeps unsent comments under this name.
    task: String,
    content: Content,
}

enum Content {
    Loaded(Arc<Diff>),
    /// The browser has it already.
    Held,
    /// The browser has it under this other id.
    HeldAs(String),
    Failed(String),
}

impl DiffView {
    /// Call it off the event loop. `have` lists the ids of the elements that the browser keeps.
    ///
    /// A diff that the browser has is not read again until its run ends, so it never changes under its reader.
    pub fn load(site: &Site, source: Source, run: &Run, have: &[String]) -> DiffView {
        let start = id_start(source, run);
        match have.iter().find(|id| id.starts_with(&start)) {
            Some(id) => DiffView::new(run, id.clone(), Content::Held),
            None => DiffView::loaded(run, &start, read(site, source, run)),
        }
    }

    /// As `load` for `Source::Task`. If the workspace takes more than a moment to read, a page that is being
    /// opened gets the run's stored patch, which cannot be accepted, and a refresh gets the current diff.
    pub fn load_at_once(site: &Site, run: &Run, have: &[String]) -> DiffView {
        let start = id_start(Source::Task, run);
        let stored_start = format!("{start}{STORED}");
        let current = |lifetime| {
            let (store, config, own) = (site.reader.clone(), site.config.clone(), run.clone());
            let found = site.reviewing.diffs.get_fresh(&run.id, lifetime, MOMENT, move || async move {
                diff::load(&store, &config, Source::Task, &own).await.map_err(|error| format!("{error:#}"))
            });
            found.as_deref().cloned()
        };
        if let Some(id) = have.iter().find(|id| id.starts_with(&stored_start)) {
            let Some(current) = current(READ_LIFETIME) else {
                return DiffView::new(run, id.clone(), Content::Held);
            };
            let shown = read(site, Source::Run, run).ok().filter(|stored| id.ends_with(&stored.version));
            return match (&current, shown) {
                (Ok(diff), Some(shown)) if diff.is_same_as(&shown) => DiffView {
                    content: Content::HeldAs(id.clone()),
                    ..DiffView::loaded(run, &start, current)
                },
                _ => DiffView::loaded(run, &format!("{start}{REPLACED}"), current),
            };
        }
        if !have.is_empty() || run.outcome.is_none() || !diff::has_stored_changes(&site.config, run) {
            return DiffView::load(site, Source::Task, run, have);
        }
        match current(Duration::ZERO) {
            Some(current) => DiffView::loaded(run, &start, current),
            None => DiffView::loaded(run, &stored_start, read(site, Source::Run, run)),
        }
    }

    fn new(run: &Run, id: String, content: Content) -> DiffView {
        DiffView { id, task: words::digest(&run.key().to_string(), 16), content }
    }

    fn loaded(run: &Run, id_start: &str, found: Result<Arc<Diff>, String>) -> DiffView {
        match found {
            Ok(diff) => {
                let id = format!("{id_start}{}{}", if diff.is_current { CURRENT } else { "" }, diff.version);
                DiffView::new(run, id, Content::Loaded(diff))
            }
            Err(error) => DiffView::new(run, "diff-failed".into(), Content::Failed(error)),
        }
    }

    /// It shows the stored patch while the workspace is being read.
    pub fn is_pending(&self) -> bool {
        self.id.contains(STORED)
    }

    /// It took the place of a stored patch that said something else.
    pub fn has_replaced(&self) -> bool {
        self.id.contains(REPLACED)
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.content, Content::Loaded(diff) if diff.files.is_empty())
    }

    /// What `accept` must find for this diff to be the one that lands. `None` without a worktree.
    pub fn version(&self) -> Option<&str> {
        self.id.split_once(CURRENT).map(|(_, version)| version)
    }

    pub fn json(&self) -> Value {
        match &self.content {
            Content::Loaded(diff) => {
                let (added, removed) = totals(diff);
                let files = Vec::from_iter(diff.files.iter().map(|it| file::json(diff, it)));
                json!({
                    "version": self.version(), "added": added, "removed": removed,
                    "files": files, "left_out": diff.left_out, "notes": diff.notes,
                })
            }
            Content::Held | Content::HeldAs(_) => Value::Null,
            Content::Failed(error) => json!({"error": error}),
        }
    }

    /// With `comments`, a line can get a comment while the page has the form `send-back`.
    pub fn html(&self, comments: bool) -> Markup {
        html! {
            @match &self.content {
                Content::Failed(error) => p.banner.failed { "The changes cannot be shown: " (text(error)) },
                Content::Held => div.changes id=(self.id) data-static {},
                Content::HeldAs(id) => div.changes id=(self.id) data-static data-was=(id) {},
                Content::Loaded(diff) => {
                    div.changes id=(self.id) data-static data-task=[comments.then_some(&self.task)] {
                        @if self.has_replaced() { p.banner.flagged { "The workspace has changed since the run. These are its changes now." } }
                        @for note in &diff.notes { p.banner { (text(note)) } }
                        @if diff.left_out > 0 {
                            p.banner {
                                "These are the first " (MOST_FILES) " files. For the other " (diff.left_out) ": "
                                code { "agent-worker diff " (diff.run_id) }
                            }
                        }
                        @if diff.files.is_empty() { p.empty { "No file has changed." } } @else { div.layout { (index(diff)) (files(diff)) } }
                    }
                }
            }
        }
    }
}

fn id_start(source: Source, run: &Run) -> String {
    let stage = if run.outcome.is_some() { "ended" } else { "live" };
    format!("diff-{}-{}-{stage}-", <&str>::from(source), run.id)
}

fn read(site: &Site, source: Source, run: &Run) -> Result<Arc<Diff>, String> {
    let found = Handle::current().block_on(diff::load(&site.reader, &site.config, source, run));
    found.map_err(|error| format!("{error:#}"))
}

fn totals(diff: &Diff) -> (u64, u64) {
    (diff.files.iter().map(|file| file.added).sum(), diff.files.iter().map(|file| file.removed).sum())
}

fn index(diff: &Diff) -> Markup {
    let (added, removed) = totals(diff);
    html! {
        details.card.index open {
            summary { span.name { (words::count(diff.files.len(), "file")) " changed" } (file::counts(added, removed)) }
            ol {
                @for it in &diff.files {
                    @let letter = match it.kind { Kind::Added => "A", Kind::Deleted => "D", Kind::Modified => "M", Kind::Renamed => "R" };
                    li { a href={"#file-" (it.key())} data-kind=(letter) { (file::name(it)) (file::file_counts(it)) } }
                }
            }
        }
    }
}

fn files(diff: &Diff) -> Markup {
    // Text files, and images.
    let mut unfolded = [0, 0];
    let mut content = |it: &FileDiff| {
        let is_image = image::media_type(it).is_some();
        if it.lines == 0 && !is_image {
            return Some(Page::default());
        }
        let is_small = is_image || (it.lines <= SMALL_LINES && it.size() <= SMALL_BYTES);
        let count = &mut unfolded[usize::from(is_image)];
        let is_shown = is_small && !it.is_generated && *count < MOST_UNFOLDED;
        *count += usize::from(is_shown);
        is_shown.then(|| lines::read(it, 0).ok()).flatten()
    };
    html! {
        div.files {
            @for it in &diff.files {
                @let page = content(it);
                @let has_content = it.lines > 0 || image::media_type(it).is_some();
                details.card.file id={"file-" (it.key())} open[page.is_some() && has_content] data-path=(text(&it.name())) {
                    summary { (file::heading(it)) }
                    @if let Some(page) = &page { (file::content(diff, it, page)) }
                    @else { a.more href=(file::url(diff, it)) { "Show this file" } }
                }
            }
        }
    }
}
