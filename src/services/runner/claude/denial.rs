//! A tool call that was refused, and the setting that would let it through.

use std::path::Path;

use serde_json::Value;

use super::event::ToolCall;
use crate::base::text::{cut, secrets};
use crate::config::yaml;
use crate::model::Denial;

impl Denial {
    pub(super) fn of(call: &ToolCall) -> Denial {
        let folder = call.input["file_path"].as_str().and_then(|file| Path::new(file).parent()?.to_str());
        // The CLI guards hidden folders such as .vscode and .husky even inside the workspace.
        let is_hidden = |folder: &str| {
            Path::new(folder).file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'))
        };
        let allow_with = match (call.input["command"].as_str(), folder) {
            (Some(command), _) if call.name == "Bash" => {
                allowed_tools(&command_rules(&secrets::mask(&cut::head(command, 2000))))
            }
            (_, Some(folder)) if folder.starts_with('/') && !is_hidden(folder) => {
                format!("add_dirs: [{}]", yaml::quote(folder))
            }
            _ => allowed_tools(std::slice::from_ref(&call.name)),
        };
        Denial { call: call.summary(), allow_with: cut::line(&secrets::mask(&allow_with), 300), gate: None }
    }
}

fn allowed_tools(rules: &[String]) -> String {
    let quoted: Vec<_> = rules.iter().map(|rule| Value::from(rule.as_str()).to_string()).collect();
    format!("allowed_tools: [{}]", quoted.join(", "))
}

/// Each part of a compound command needs its own rule: the program, and its subcommand if it has one.
fn command_rules(command: &str) -> Vec<String> {
    let is_word = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
    };
    let mut rules = Vec::new();
    for part in command.lines().next().unwrap_or_default().replace("&&", ";").split([';', '|']).take(6) {
        let mut words = part.split_whitespace().skip_while(|word| word.contains('='));
        let Some(program) = words.next().filter(|program| *program != "cd") else { continue };
        let prefix =
            words.next().filter(is_word).map_or(program.to_string(), |sub| format!("{program} {sub}"));
        let rule = format!("Bash({prefix}:*)");
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    if rules.is_empty() { vec!["Bash".into()] } else { rules }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn line(name: &str, input: Value) -> String {
        Denial::of(&ToolCall { id: String::new(), name: name.into(), input }).allow_with
    }

    #[test]
    fn the_line_fits_the_call() {
        let compound = json!({"command": "cd web && CI=1 npm test 2>&1 | tail -5"});
        assert_eq!(line("Bash", compound), r#"allowed_tools: ["Bash(npm test:*)", "Bash(tail:*)"]"#);
        assert_eq!(line("Write", json!({"file_path": "/srv/docs/a.md"})), "add_dirs: [/srv/docs]");
        assert_eq!(line("mcp__db__query", json!({})), r#"allowed_tools: ["mcp__db__query"]"#);
    }
}
