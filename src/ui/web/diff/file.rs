//! One file of a diff: its heading, its content and its JSON.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::code;
use crate::base::text::secrets;
use crate::ops::diff::lines::Page;
use crate::ops::diff::{Diff, FileDiff, Kind, image};

/// Its page. Its JSON is under `/api`.
pub fn url(diff: &Diff, file: &FileDiff) -> String {
    format!("/diffs/{}/{}/{}/{}", <&str>::from(diff.source), diff.run_id, diff.version, file.key())
}

pub fn name(file: &FileDiff) -> Markup {
    let shown = |name: String| code::visible(&secrets::mask(&name));
    html! { code { @if let Some(old) = file.old_name() { span.from { (shown(old)) " → " } } (shown(file.name())) } }
}

pub fn counts(added: u64, removed: u64) -> Markup {
    html! { span.counts { span.plus { "+" (added) } " " span.minus { "−" (removed) } } }
}

pub fn file_counts(file: &FileDiff) -> Markup {
    html! {
        @if file.is_too_large { span.counts { "too large" } }
        @else if file.is_binary { span.counts { "binary" } }
        @else { (counts(file.added, file.removed)) }
    }
}

pub fn heading(file: &FileDiff) -> Markup {
    let (old, new) = (&file.old.mode, &file.new.mode);
    html! {
        span.name {
            (name(file))
            @if file.kind != Kind::Modified { " " span.badge { (<&str>::from(file.kind)) } }
            @if file.is_generated { " " span.badge { "generated" } }
            @if file.is_symlink() { " " span.badge { "symlink" } }
            @if file.is_submodule() { " " span.badge { "submodule" } }
            @if old != new && !old.is_empty() && !new.is_empty() { " " span.badge { "mode " (old) " → " (new) } }
        }
        (file_counts(file))
    }
}

/// The addresses of an image before and after.
fn images(diff: &Diff, file: &FileDiff) -> [Option<String>; 2] {
    [("old", &file.old), ("new", &file.new)].map(|(name, side)| {
        image::media_type(file).filter(|_| !side.id.is_empty()).map(|_| format!("{}/{name}", url(diff, file)))
    })
}

pub fn content(diff: &Diff, file: &FileDiff, page: &Page) -> Markup {
    html! {
        @if file.lines > 0 {
            div.diff { (code::rows(&page.lines)) }
            @if let Some(next) = page.next { a.more href={(url(diff, file)) "?from=" (next)} { "Show the next lines" } }
        } @else if image::media_type(file).is_some() {
            div.images {
                @for (address, caption) in images(diff, file).iter().zip(["Before", "After"]) {
                    @if let Some(address) = address {
                        figure { figcaption { (caption) } img src=(address) loading="lazy" alt={(caption) " the change"}; }
                    }
                }
            }
        } @else {
            p.empty {
                @if file.is_too_large { "This file is too large for a patch. Look at it in the workspace." }
                @else if file.is_binary { "A binary file is not shown." }
                @else if matches!(file.kind, Kind::Added | Kind::Deleted) { "The file is empty." }
                @else { "Its content has not changed." }
            }
        }
    }
}

pub fn json(diff: &Diff, file: &FileDiff) -> Value {
    let count = |lines: u64| (!file.is_binary && !file.is_too_large).then_some(lines);
    let mode = |mode: &str| (!mode.is_empty()).then(|| mode.to_string());
    let [old_image, new_image] = images(diff, file);
    json!({
        "path": file.name(),
        "old_path": file.old_name(),
        "kind": <&str>::from(file.kind),
        "added": count(file.added),
        "removed": count(file.removed),
        "old_mode": mode(&file.old.mode),
        "new_mode": mode(&file.new.mode),
        "binary": file.is_binary,
        "too_large": file.is_too_large,
        "generated": file.is_generated,
        "url": format!("/api{}", url(diff, file)),
        "old_image": old_image,
        "new_image": new_image,
    })
}
