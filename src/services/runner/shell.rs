//! Splits a shell line into its commands, as far as the rules of `allowed_tools` can follow it.

use std::sync::LazyLock;

use regex_lite::Regex;

#[derive(Default)]
pub struct Command {
    pub words: Vec<Word>,
    /// The targets of its redirections.
    pub files: Vec<String>,
}

pub struct Word {
    pub typed: String,
    /// Without its quotes.
    pub text: String,
}

const PIECE: &str = r#"'[^']*'|"(?:[^"$`\\]|\\.)*"|[^\s'"$`\\;&|<>(){}]+"#;

struct Patterns {
    token: Regex,
    piece: Regex,
}

static PATTERNS: LazyLock<Option<Patterns>> = LazyLock::new(|| {
    let token = [
        r"(?<skip>[ \t]+(?:\\\n)*|#[^\n]*|(?<copy>\d?>&\d))",
        r"(?<end>&&|\|\||[;|\n])",
        r#"<<(?<indented>-)? ?(?<marker>'\w+'|"\w+")"#,
        r"(?<redirect>[\d&]?>>?|<)",
        &format!("(?<word>(?:{PIECE})+)"),
    ];
    Some(Patterns {
        token: Regex::new(&format!("^(?:{})", token.join("|"))).ok()?,
        piece: Regex::new(PIECE).ok()?,
    })
});

/// `None` for a line with an expansion, a subshell or a background job, which no prefix rule admits.
pub fn commands(mut line: &str) -> Option<Vec<Command>> {
    let patterns = PATTERNS.as_ref()?;
    let (mut commands, mut current) = (Vec::new(), Command::default());
    let (mut is_redirected, mut marker) = (false, None);
    while !line.is_empty() {
        let token = patterns.token.captures(line)?;
        line = &line[token[0].len()..];
        // The shell would join what follows to these, or read two documents.
        let is_whole = line.is_empty() || line.starts_with([' ', '\t', '\n', ';', '|', '&']);
        if !is_whole && (token.name("copy").is_some() || token.name("marker").is_some()) {
            return None;
        }
        if let Some(found) = token.name("marker")
            && marker.replace((unquoted(found.as_str()), token.name("indented").is_some())).is_some()
        {
            return None;
        }
        if token.name("word").is_some() {
            let pieces = patterns.piece.find_iter(&token[0]);
            let text = pieces.map(|piece| unquoted(piece.as_str())).collect();
            match std::mem::take(&mut is_redirected) {
                true => current.files.push(text),
                false => current.words.push(Word { typed: token[0].into(), text }),
            }
        } else if token.name("redirect").is_some() && std::mem::replace(&mut is_redirected, true) {
            return None;
        } else if token.name("end").is_some() {
            commands.push(std::mem::take(&mut current));
            if let Some((marker, is_indented)) = marker.take_if(|_| &token[0] == "\n") {
                let indent: &[char] = if is_indented { &['\t'] } else { &[] };
                let is_last = |text: &str| text.trim_end_matches('\n').trim_start_matches(indent) == marker;
                let document = line.split_inclusive('\n').take_while(|text| !is_last(text));
                line = &line[document.map(str::len).sum()..];
                line = line.trim_start().strip_prefix(marker)?;
            }
        }
    }
    commands.push(current);
    commands.retain(|command| !command.words.is_empty() || !command.files.is_empty());
    Some(commands)
}

fn unquoted(piece: &str) -> &str {
    if piece.starts_with(['\'', '"']) { &piece[1..piece.len() - 1] } else { piece }
}
