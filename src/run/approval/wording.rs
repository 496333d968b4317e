//! A tool call as a person reads it before approving, for any screen. Every argument is shown whole.

use serde_json::{Map, Value};

use crate::base::text::{fence, secrets};
use crate::model::{AskedCall, Request};

#[derive(Debug, PartialEq)]
pub struct Part {
    pub label: String,
    pub content: Content,
}

#[derive(Debug, PartialEq)]
pub enum Content {
    /// One line.
    Line(String),
    /// Text whose spaces and lines matter.
    Block(String),
    /// Lines, each with its sign: `-`, `+` or a space.
    Diff(Vec<(char, String)>),
}

/// The arguments of a runner's own tools, in the order of reading, and whether each is always a block.
const KNOWN: [(&str, &str, bool); 9] = [
    ("command", "Command", true),
    ("file_path", "File", false),
    ("notebook_path", "Notebook", false),
    ("url", "URL", false),
    ("query", "Query", false),
    ("content", "Writes", true),
    ("new_source", "Writes", true),
    ("prompt", "Prompt", false),
    ("description", "The model says", false),
];

pub fn parts(call: &AskedCall) -> Vec<Part> {
    let server = call.tool.strip_prefix("mcp__").and_then(|name| name.split_once("__"));
    let tool =
        server.map_or(call.tool.clone(), |(server, tool)| format!("{tool}, of the MCP server {server}"));
    let mut parts = vec![text("Tool", &tool, false)];
    parts.extend(call.subagent.iter().map(|name| text("Subagent", name, false)));
    parts.extend(call.why.iter().map(|why| text("Why it is asked", why, false)));
    match call.input.clone() {
        Value::Object(mut arguments) => {
            // What an MCP tool means by `command` or `content` is not known.
            if server.is_none() {
                take_known(&mut arguments, &mut parts);
            }
            arguments.iter().for_each(|(name, value)| add_value(name, value, &mut parts));
        }
        Value::Null => {}
        other => add_value("Input", &other, &mut parts),
    }
    parts
}

/// What a request says under its title, for a terminal or a message.
pub fn body(request: &Request) -> String {
    request.call.as_ref().map_or_else(|| request.body.clone(), |call| lines(call).join("\n"))
}

/// A block's lines are marked, so that none can pass for a label.
fn lines(call: &AskedCall) -> Vec<String> {
    let mut lines = Vec::new();
    for Part { label, content } in parts(call) {
        match content {
            Content::Line(line) => lines.push(format!("{label}: {line}")),
            Content::Block(block) => {
                lines.push(format!("{label}:"));
                lines.extend(block.split('\n').map(|line| format!("  | {line}")));
            }
            Content::Diff(diff) => {
                lines.push(format!("{label}:"));
                lines.extend(diff.iter().map(|(sign, line)| format!("  |{sign}{line}")));
            }
        }
    }
    lines
}

fn take_known(arguments: &mut Map<String, Value>, parts: &mut Vec<Part>) {
    for (name, label, is_block) in KNOWN {
        if let Some(Value::String(value)) = arguments.get(name) {
            parts.push(text(label, value, is_block));
            arguments.remove(name);
        }
    }
    let side = |name| arguments.get(name).and_then(Value::as_str);
    if let (Some(old), Some(new)) = (side("old_string"), side("new_string")) {
        let diff = Content::Diff(diff(&visible(old), &visible(new)));
        let label = if arguments.get("replace_all") == Some(&Value::Bool(true)) {
            "Edit, at every match"
        } else {
            "Edit"
        };
        parts.push(Part { label: label.into(), content: diff });
        arguments.retain(|name, value| {
            !matches!(
                (name.as_str(), value),
                ("old_string" | "new_string", _) | ("replace_all", Value::Bool(_))
            )
        });
    }
}

/// Nested values are named by their path, such as `labels[0].name`.
fn add_value(path: &str, value: &Value, parts: &mut Vec<Part>) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().for_each(|(name, value)| add_value(&format!("{path}.{name}"), value, parts));
        }
        Value::Array(items) if !items.is_empty() => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| add_value(&format!("{path}[{index}]"), item, parts));
        }
        Value::String(value) => parts.push(text(path, value, false)),
        other => parts.push(text(path, &other.to_string(), false)),
    }
}

fn text(label: &str, value: &str, is_block: bool) -> Part {
    let value = visible(value);
    let content = if value.is_empty() {
        Content::Line("(empty)".into())
    } else if is_block || value.contains('\n') {
        Content::Block(value)
    } else {
        Content::Line(value)
    };
    Part { label: visible(label).replace('\n', "⟨U+000A⟩"), content }
}

/// The lines that both sides start and end with are context, and the rest is the change.
fn diff(old: &str, new: &str) -> Vec<(char, String)> {
    let [old, new] =
        [old, new].map(|side| if side.is_empty() { Vec::new() } else { side.split('\n').collect() });
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (old_end, new_end) = (old.len() - end, new.len() - end);
    [(' ', &old[..start]), ('-', &old[start..old_end]), ('+', &new[start..new_end]), (' ', &old[old_end..])]
        .into_iter()
        .flat_map(|(sign, lines)| lines.iter().map(move |line| (sign, line.to_string())))
        .collect()
}

/// Masked, with each control or invisible character spelled out, since the tool will get it.
fn visible(text: &str) -> String {
    let masked = secrets::mask(text);
    let printable = fence::printable(&masked);
    if printable == masked {
        return masked;
    }
    let remasked = secrets::mask(&printable);
    if remasked != printable {
        return format!("{remasked} ⟨shown without its invisible characters⟩");
    }
    let spell = |c: char| match fence::printable(c.encode_utf8(&mut [0; 4])) {
        dropped if dropped.is_empty() => format!("⟨U+{:04X}⟩", u32::from(c)),
        shown => shown,
    };
    masked.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(tool: &str, input: Value) -> String {
        lines(&AskedCall { tool: tool.into(), input, ..AskedCall::default() }).join("\n")
    }

    #[test]
    fn a_command_is_whole_and_hides_nothing() {
        let input = json!({"command": "echo \"a\"\rrm x\nTool: Read", "run_in_background": true});
        assert_eq!(
            shown("Bash", input),
            "Tool: Bash\nCommand:\n  | echo \"a\"⟨U+000D⟩rm x\n  | Tool: Read\nrun_in_background: true"
        );
    }

    #[test]
    fn an_edit_is_a_diff() {
        let input =
            json!({"file_path": "a.rs", "old_string": "a\nb\na", "new_string": "a\na", "replace_all": true});
        assert_eq!(
            shown("Edit", input),
            "Tool: Edit\nFile: a.rs\nEdit, at every match:\n  | a\n  |-b\n  | a"
        );
        assert_eq!(diff("a", "a\na"), [(' ', "a".to_string()), ('+', "a".to_string())]);
        assert_eq!(diff("a", ""), [('-', "a".to_string())]);
    }

    #[test]
    fn an_mcp_tool_lists_its_arguments_by_their_own_names() {
        assert_eq!(
            shown("mcp__mail__send", json!({"content": "", "tags": [], "to": [{"name": "Zoë"}]})),
            "Tool: send, of the MCP server mail\ncontent: (empty)\ntags: []\nto[0].name: Zoë"
        );
    }
}
