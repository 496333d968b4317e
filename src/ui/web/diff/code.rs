//! A diff's lines as HTML, with the changed part of a line marked and nothing in it invisible.

use std::ops::Range;

use maud::{Markup, html};

use crate::ops::diff::lines::{Line, Mark};

pub fn rows(lines: &[Line]) -> Markup {
    html! {
        @for (line, changed) in lines.iter().zip(changed_parts(lines)) {
            @let text = html! {
                (visible(&line.text[..changed.start]))
                @if !changed.is_empty() { mark { (visible(&line.text[changed.clone()])) } }
                (visible(&line.text[changed.end..]))
            };
            @match line.kind {
                Mark::Added => p.added data-new=[line.new] { ins { (text) } },
                Mark::Removed => p.removed data-old=[line.old] { del { (text) } },
                Mark::Same => p data-old=[line.old] data-new=[line.new] { span { (text) } },
                Mark::Hunk | Mark::Note => p.hunk { span { (text) } },
            }
        }
    }
}

/// A character that has no shape, or changes the direction of text, is shown by its code.
pub fn visible(text: &str) -> Markup {
    html! {
        @for part in text.split_inclusive(is_invisible) {
            @match part.chars().next_back().filter(|last| is_invisible(*last)) {
                Some('\r') => { (part.trim_end_matches('\r')) span.return title="Carriage return" { "␍" } }
                Some(last) => { (part.trim_end_matches(last)) span.invisible { (format!("U+{:04X}", u32::from(last))) } }
                None => (part),
            }
        }
    }
}

fn is_invisible(c: char) -> bool {
    (c.is_control() && c != '\t')
        || matches!(
            c,
            '\u{ad}'
                | '\u{34f}'
                | '\u{61c}'
                | '\u{115f}'
                | '\u{1160}'
                | '\u{180e}'
                | '\u{3164}'
                | '\u{feff}'
                | '\u{ffa0}'
        )
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
        || matches!(c, '\u{fe00}'..='\u{fe0d}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e01ef}')
}

/// Where removed lines are followed by as many added ones, what differs in each pair.
fn changed_parts(lines: &[Line]) -> Vec<Range<usize>> {
    let (mut parts, mut at) = (vec![0..0; lines.len()], 0);
    let blocks = Vec::from_iter(lines.chunk_by(|a, b| a.kind == b.kind));
    for (old, new) in blocks.iter().zip(blocks.iter().skip(1)) {
        if (old[0].kind, new[0].kind) == (Mark::Removed, Mark::Added) && old.len() == new.len() {
            for (row, (before, after)) in old.iter().zip(*new).enumerate() {
                [parts[at + row], parts[at + old.len() + row]] = difference(&before.text, &after.text);
            }
        }
        at += old.len();
    }
    parts
}

/// What is left of each text without the words at its start and end that both have. Empty if that is most of it.
fn difference(old: &str, new: &str) -> [Range<usize>; 2] {
    fn words(text: &str) -> impl DoubleEndedIterator<Item = &[u8]> {
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
        text.as_bytes().chunk_by(move |a, b| is_in_word(a) && is_in_word(b))
    }
    let shared = |(a, b): (&[u8], &[u8])| (a == b).then_some(a.len());
    let start: usize = words(old).zip(words(new)).map_while(shared).sum();
    let end: usize = words(&old[start..]).rev().zip(words(&new[start..]).rev()).map_while(shared).sum();
    let is_similar = (start + end) * 3 >= old.len().min(new.len());
    [old, new].map(|text| if is_similar { start..text.len() - end } else { 0..0 })
}
