//! The rules of `allowed_tools`, and what each one matches.

use std::path::Path;

use regex_lite::{Regex, escape};

use super::paths;

/// `Tool` or `Tool(scope)`.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolRule {
    pub tool: String,
    pub scope: Option<String>,
}

impl ToolRule {
    pub fn all(entries: &[String]) -> Vec<ToolRule> {
        ToolRule::typed(entries).map(ToolRule::parse).collect()
    }

    /// Each rule's text. One entry may hold several, between commas or spaces.
    pub fn typed(entries: &[String]) -> impl Iterator<Item = &str> {
        entries.iter().flat_map(|entry| {
            let mut depth = 0_usize;
            let is_between = move |c: char| {
                depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
                depth == 0 && (c == ',' || c.is_whitespace())
            };
            entry.split(is_between).filter(|text| !text.is_empty())
        })
    }

    fn parse(text: &str) -> ToolRule {
        match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
            Some((tool, "*")) => ToolRule { tool: tool.into(), scope: None },
            Some((tool, scope)) => {
                ToolRule { tool: tool.into(), scope: Some(scope.replace(r"\(", "(").replace(r"\)", ")")) }
            }
            None => ToolRule { tool: text.into(), scope: None },
        }
    }

    /// `command` is one command of a line, as typed.
    pub fn admits_command(&self, command: &str) -> bool {
        let Some(scope) = &self.scope else { return self.tool == "Bash" };
        let literal = |text: &str| escape(&text.replace(r"\*", "*"));
        let wild = |text: &str| {
            let pieces =
                text.split(r"\*").map(|piece| Vec::from_iter(piece.split('*').map(escape)).join(".*"));
            Vec::from_iter(pieces).join(r"\*")
        };
        let pattern = match (scope.strip_suffix(":*"), scope.strip_suffix(" *")) {
            (Some(start), _) => literal(start) + "( .*)?",
            (_, Some(start)) if !start.contains('*') => literal(start) + "( .*)?",
            _ => wild(scope),
        };
        self.tool == "Bash" && matches(&pattern, command)
    }

    /// A scope starts at the root with `//`, in the home folder with `~/`, and otherwise in `cwd`.
    pub fn covers_path(&self, path: &Path, cwd: &Path) -> bool {
        let Some(scope) = &self.scope else { return true };
        let (base, glob) = match (scope.strip_prefix("//"), scope.strip_prefix("~/")) {
            (Some(rest), _) => ("/".into(), rest.to_string()),
            (_, Some(rest)) => (paths::real(&paths::home()), rest.to_string()),
            _ if !scope.contains('/') => (cwd.to_path_buf(), format!("**/{scope}")),
            _ => (cwd.to_path_buf(), scope.trim_start_matches("./").to_string()),
        };
        let step = |name: &str| match name {
            "**" => "(/[^/]+)*".to_string(),
            name => format!("/{}", escape(name).replace(r"\*", "[^/]*").replace(r"\?", "[^/]")),
        };
        let pattern: String = glob.split('/').filter(|name| !name.is_empty()).map(step).collect();
        let inside = path.strip_prefix(base).map(|rest| format!("/{}", paths::text(rest)));
        !pattern.is_empty() && inside.is_ok_and(|inside| matches(&format!("{pattern}(/.*)?"), &inside))
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    Regex::new(&format!("(?s)^(?:{pattern})$")).is_ok_and(|pattern| pattern.is_match(text))
}
