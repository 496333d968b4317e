//! The terms of a text, alike for what is indexed and what is asked. A change here needs a new `index::FORMAT`.

const LONGEST: usize = 64;

/// Terms hold only letters and digits, so no text can be FTS5 syntax.
pub fn each(text: &str, mut take: impl FnMut(&str)) {
    let is_word = |c: char| match c.is_ascii() {
        true => c.is_ascii_alphanumeric() || is_separator(c),
        false => (c.is_alphanumeric() && !is_unspaced(c)) || is_accent(c),
    };
    let (mut whole, mut term) = (String::new(), String::new());
    for word in text.split(|c| !is_word(c)).filter(|word| !word.is_empty()) {
        identifier(word, &mut whole, &mut term, &mut take);
    }
    if text.is_ascii() {
        return;
    }
    // Without spaces to go by, every pair of neighbours is a term, and so is every ideograph.
    for run in text.split(|c| !is_unspaced(c)).filter(|run| !run.is_empty()) {
        let mut previous = None;
        for (at, c) in run.char_indices() {
            let end = at + c.len_utf8();
            previous.replace(at).into_iter().for_each(|start| take(&run[start..end]));
            if is_ideograph(c) || c.len_utf8() == run.len() {
                take(&run[at..end]);
            }
        }
    }
}

fn is_separator(c: char) -> bool {
    matches!(c, '_' | '-' | '.')
}

fn is_accent(c: char) -> bool {
    ('\u{300}'..='\u{36f}').contains(&c)
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// Chinese, Japanese, Thai and Lao, and Korean, whose particles are attached to its words.
fn is_unspaced(c: char) -> bool {
    is_ideograph(c)
        || matches!(c, '\u{e01}'..='\u{eff}' | '々' | '\u{3041}'..='\u{30fa}' | 'ー' | '\u{ac00}'..='\u{d7a3}')
}

/// `parseHTTPDate` and `parse_http_date` both give their three parts and `parsehttpdate`.
/// `whole` and `term` are scratch buffers, which save two allocations per word.
fn identifier(word: &str, whole: &mut String, term: &mut String, take: &mut impl FnMut(&str)) {
    let mut parts = 0;
    whole.clear();
    let mut part = |text: &str| {
        fold(text, term);
        whole.push_str(term);
        parts += 1;
        if (2..=LONGEST).contains(&term.len()) && !is_stop_word(term) {
            stem(term);
            take(term);
        }
    };
    for piece in word.split(is_separator).filter(|piece| !piece.is_empty()) {
        let (bytes, mut start) = (piece.as_bytes(), 0);
        for at in 1..bytes.len() {
            let ends_acronym =
                || bytes.get(at + 1..at + 3).is_some_and(|next| next.iter().all(u8::is_ascii_lowercase));
            if bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || ends_acronym()) {
                part(&piece[start..at]);
                start = at;
            }
        }
        part(&piece[start..]);
    }
    if parts > 1 && (3..=LONGEST).contains(&whole.len()) {
        stem(whole);
        take(whole);
    }
}

/// Lower case, with accented and full-width Latin letters made plain.
fn fold(text: &str, folded: &mut String) {
    folded.clear();
    if text.is_ascii() {
        folded.push_str(text);
        return folded.make_ascii_lowercase();
    }
    for c in text.chars().filter(|&c| !is_accent(c)) {
        let is_latin = matches!(c, '\u{c0}'..='\u{24f}' | '\u{1e00}'..='\u{1eff}' | '\u{ff10}'..='\u{ff5a}');
        match deunicode::deunicode_char(c).filter(|_| is_latin) {
            Some(plain) => folded.extend(plain.chars().filter(char::is_ascii_alphanumeric)),
            None => folded.push(c),
        }
    }
    *folded = folded.to_lowercase();
}

/// Takes the commonest English endings off: `retries`, `retried` and `retrying` are all `retri`.
fn stem(term: &mut String) {
    if term.len() < 4 || !term.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return;
    }
    if term.ends_with('s') && !["ss", "us", "is"].iter().any(|ending| term.ends_with(ending)) {
        term.pop();
    }
    for (ending, shortest) in [("ing", 3), ("ed", 3), ("ion", 5), ("ment", 5), ("ly", 5), ("ure", 4)] {
        if term
            .strip_suffix(ending)
            .is_some_and(|rest| rest.len() >= shortest && rest.contains(['a', 'e', 'i', 'o', 'u', 'y']))
        {
            term.truncate(term.len() - ending.len());
        }
    }
    match *term.as_bytes() {
        [_, _, .., before, last] if last == b'e' || last == before => drop(term.pop()),
        [_, _, .., b'y'] => term.replace_range(term.len() - 1.., "i"),
        _ => {}
    }
}

#[rustfmt::skip]
fn is_stop_word(word: &str) -> bool {
    matches!(word,
        "about" | "after" | "again" | "all" | "also" | "an" | "and" | "any" | "are" | "as" | "at" | "be" | "because"
        | "been" | "before" | "but" | "by" | "can" | "could" | "did" | "do" | "does" | "each" | "for" | "from" | "had"
        | "has" | "have" | "he" | "her" | "his" | "how" | "if" | "in" | "into" | "is" | "it" | "its" | "just" | "me"
        | "more" | "must" | "my" | "no" | "not" | "now" | "of" | "on" | "only" | "or" | "our" | "please" | "she"
        | "should" | "so" | "some" | "still" | "than" | "that" | "the" | "their" | "them" | "then" | "there" | "these"
        | "they" | "this" | "those" | "to" | "too" | "us" | "very" | "was" | "we" | "were" | "what" | "when" | "where"
        | "which" | "while" | "who" | "why" | "will" | "with" | "would" | "you" | "your")
}

#[cfg(test)]
mod tests {
    fn terms(text: &str) -> String {
        let mut terms = Vec::new();
        super::each(text, |term| terms.push(term.to_string()));
        terms.join(" ")
    }

    #[test]
    fn spellings_of_one_thing_meet() {
        assert_eq!(terms("parseHTTPDate"), terms("parse_http_date"));
        assert_eq!(terms("Retries cached Café"), terms("retrying the caches cafe\u{301}"));
        assert_eq!(terms("src/tax.rs:12"), "src tax rs taxr 12");
        assert_eq!(terms("API請求書"), "api 請 請求 求 求書 書");
        assert_eq!(terms("\" AND * - 🎉"), "");
    }
}
