//! Small pieces of wording that messages share.

use std::time::Duration;

/// Normalizes a name: lower case, trimmed, and with `_` for any space, `-` or `_` between words.
pub fn fold(name: &str) -> String {
    let words = name.split(|c: char| c.is_whitespace() || matches!(c, '-' | '_' | '\u{200b}' | '\u{feff}'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase()
}

pub fn same(a: &str, b: &str) -> bool {
    a == b || fold(a) == fold(b)
}

/// `list` has a space between its words.
pub fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = fold(name);
    let scored = known.into_iter().map(|other| (strsim::jaro_winkler(&name, &fold(other)), other));
    scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, other)| other)
}

/// Lower-case ASCII words joined by `-`, safe in a path or a branch. Empty if the text has no letters.
pub fn slug(text: &str, limit: usize) -> String {
    let letters: String =
        text.chars().take(limit * 4).map(|c| if c.is_alphanumeric() { c } else { ' ' }).collect();
    let ascii = deunicode::deunicode(&letters).to_ascii_lowercase();
    let words = ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-");
    slug.truncate(limit);
    slug.trim_end_matches('-').to_string()
}

/// The first `length` hex digits of the SHA-256 hash.
pub fn digest(text: &(impl AsRef<[u8]> + ?Sized), length: usize) -> String {
    let hash = <sha2::Sha256 as sha2::Digest>::digest(text);
    let digits = hash.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).take(length).collect()
}

/// The numbers of the first word that looks like `2.31.0`.
pub fn version(text: &str) -> Option<Vec<u32>> {
    let numbers = |word: &str| word.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<_>>();
    text.split_whitespace().map(numbers).find(|numbers| numbers.len() >= 2)
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// With its article. A leading `u` is taken to sound as in `url`.
pub fn a(noun: &str) -> String {
    format!("{} {noun}", if noun.starts_with(['a', 'e', 'i', 'o']) { "an" } else { "a" })
}

pub fn bytes(size: u64) -> String {
    let (unit, name) = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")]
        .into_iter()
        .find(|(unit, _)| size >= *unit)
        .unwrap_or((1, "bytes"));
    format!("{} {name}", format!("{:.1}", size as f64 / unit as f64).trim_end_matches(".0"))
}

/// The two largest units: `45s`, `3m 20s`, `2d 4h`.
pub fn duration(span: Duration) -> String {
    let seconds = span.as_secs();
    if seconds == 0 && !span.is_zero() {
        return format!("{}ms", span.as_millis());
    }
    let parts =
        [(seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let shown = parts.iter().skip_while(|(n, unit)| *n == 0 && *unit != 's').take(2).enumerate();
    let shown = shown.filter(|(index, (n, _))| *index == 0 || *n > 0);
    shown.map(|(_, (n, unit))| format!("{n}{unit}")).collect::<Vec<_>>().join(" ")
}

/// An argv as one would type it into a shell.
pub fn shell_line(argv: &[String]) -> String {
    let is_plain = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@%+,".contains(c))
    };
    let quote = |word: &String| {
        if is_plain(word) { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    argv.iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slugs_are_safe_whatever_the_title() {
        assert_eq!(slug("../../x", 40), "x");
        assert_eq!(slug("-rf Café!", 40), "rf-cafe");
        assert_eq!(slug("🎉🎉", 40), "");
        assert_eq!(slug("one two three", 8), "one-two");
    }

    #[test]
    fn an_article_fits_its_noun() {
        assert_eq!(["agent", "claude", "url"].map(a), ["an agent", "a claude", "a url"]);
    }

    #[test]
    fn figures_read_well() {
        assert_eq!(
            [0, 45, 200, 7200, 187_200].map(|s| duration(Duration::from_secs(s))),
            ["0s", "45s", "3m 20s", "2h", "2d 4h"]
        );
        assert_eq!([10, 1536, 1 << 20].map(bytes), ["10 bytes", "1.5 KiB", "1 MiB"]);
    }
}
