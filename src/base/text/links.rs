//! The links of a Markdown text, outside its code.

use std::sync::LazyLock;

use regex_lite::Regex;

#[derive(Debug, PartialEq)]
pub struct Link {
    pub target: String,
    /// An image or a media tag, which is shown in place.
    pub is_embed: bool,
}

/// The first alternative swallows a code span. A target may hold one level of parentheses.
static LINK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(concat!(
        r"`[^`]*`",
        r"|!?\[\[([^\[\]|#]+)[^\[\]]*\]\]",
        r"|!?\[(?:\\.|[^\[\]\\]|\[[^\[\]]*\])*\]\(\s*(?:<([^<>]+)>|((?:[^()]|\([^()]*\))+))[^()]*\)",
        r#"|<(?i:img|image|file|pdf|video|audio)\s[^<>]*?(?:src|source)=["']([^"]+?)["'][\s/>]"#,
        r"|^ {0,3}\[[^\]^]+\]:\s*(?:<([^<>]+)>|(\S+))\s*$",
    ))
    .ok()
});

pub fn find(markdown: &str) -> Vec<Link> {
    let Some(pattern) = &*LINK else { return Vec::new() };
    let mut in_code = false;
    let prose = markdown.lines().filter(|line| {
        let is_fence = ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        in_code ^= is_fence;
        !in_code && !is_fence
    });
    let link = |found: regex_lite::Captures| {
        let target = found.iter().skip(1).flatten().next()?.as_str();
        let untitled = target.split(" \"").next().unwrap_or(target).trim();
        Some(Link { target: untitled.into(), is_embed: found[0].starts_with(['!', '<']) })
    };
    prose.flat_map(|line| pattern.captures_iter(line)).filter_map(link).collect()
}

pub fn decoded(target: &str) -> String {
    percent_encoding::percent_decode_str(target).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_found_as_editors_write_them() {
        for (text, target, is_embed) in [
            ("See ![a [b]](shot (1).png).", "shot (1).png", true),
            ("[a](<my spec.pdf> \"Title\")", "my spec.pdf", false),
            ("[a](spec.pdf \"Title\") (really)", "spec.pdf", false),
            ("![[Pasted image.png|300]]", "Pasted image.png", true),
            ("<IMG width=\"3\" src=\"a.png\">", "a.png", true),
            ("\t<pdf src=\"file://%7B\"></pdf>", "file://%7B", true),
            ("[log]: files/run.log", "files/run.log", false),
        ] {
            assert_eq!(find(text), [Link { target: target.into(), is_embed }], "{text}");
        }
        assert_eq!(find("`[a](b)`\n```\n![a](b)\n```\n- [ ] to do (soon)"), []);
    }
}
