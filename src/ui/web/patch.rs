//! A run's patch as a coloured diff.

use maud::{Markup, html};

use super::parts;
use crate::base::text::cut;

const LINE_LIMIT: usize = 2000;
/// A longer file starts folded.
const UNFOLDED_LINES: usize = 400;

#[derive(Debug, PartialEq)]
struct Line<'a> {
    class: &'static str,
    /// In the old file for a removed line, else in the new one.
    number: Option<u64>,
    text: &'a str,
}

struct File<'a> {
    name: &'a str,
    lines: Vec<Line<'a>>,
}

fn parse(patch: &str) -> Vec<File<'_>> {
    let mut files: Vec<File> = Vec::new();
    let mut numbers: Option<[u64; 2]> = None;
    for text in patch.lines() {
        if let Some(names) = text.strip_prefix("diff --git ") {
            // Renames are off, so both halves are the same name.
            let name = names.get(names.len() / 2 + 1..).unwrap_or(names).trim_matches('"');
            files.push(File { name: name.strip_prefix("b/").unwrap_or(name), lines: Vec::new() });
            numbers = None;
            continue;
        }
        let Some(file) = files.last_mut() else { continue };
        let next = |number: &mut u64| Some(std::mem::replace(number, number.saturating_add(1)));
        let (class, number) = match (text.chars().next(), &mut numbers) {
            (Some('@'), _) if text.starts_with("@@ -") => {
                let start =
                    |side: usize| text.split(' ').nth(side)?.get(1..)?.split(',').next()?.parse().ok();
                numbers = Some([1, 2].map(|side| start(side).unwrap_or(0)));
                ("hunk", None)
            }
            (Some('+'), Some([_, new])) => ("added", next(new)),
            (Some('-'), Some([old, _])) => ("removed", next(old)),
            (Some('\\'), Some(_)) => ("hunk", None),
            (_, Some([old, new])) => ("same", next(old).and(next(new))),
            _ if ["GIT binary", "new mode ", "new file ", "deleted file "]
                .iter()
                .any(|start| text.starts_with(start)) =>
            {
                ("hunk", None)
            }
            _ => continue,
        };
        file.lines.push(Line { class, number, text });
    }
    files
}

pub fn html(patch: &str) -> Markup {
    let patch = parts::text(patch);
    html! {
        @for file in parse(&patch) {
            @let count = |class: &str| file.lines.iter().filter(|line| line.class == class).count();
            details.card.file open[file.lines.len() <= UNFOLDED_LINES] {
                summary { code { (file.name) } " " span.plus { "+" (count("added")) } " " span.minus { "−" (count("removed")) } }
                div.diff {
                    @for line in &file.lines {
                        div class=(line.class) data-line=[line.number] { (cut::head(line.text, LINE_LIMIT)) }
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_look_like_headers_are_still_changes() {
        let files = parse(
            "diff --git a/a b.sql b/a b.sql\n--- a/a b.sql\n+++ b/a b.sql\n@@ -7,2 +9,2 @@\n x\n--- old\n+++ new\n\
             diff --git a/p.png b/p.png\nGIT binary patch\nliteral 3\nKcmZ\n",
        );
        assert_eq!(
            files.iter().map(|file| (file.name, file.lines.len())).collect::<Vec<_>>(),
            [("a b.sql", 4), ("p.png", 1)]
        );
        let lines: Vec<_> = files[0].lines.iter().map(|line| (line.class, line.number)).collect();
        assert_eq!(lines, [("hunk", None), ("same", Some(9)), ("removed", Some(8)), ("added", Some(10))]);
    }
}
