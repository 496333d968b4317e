//! The fields of a posted form, in their order.

use anyhow::{Result, bail};

use crate::base::text::encoding;
use crate::config::Usage;

#[derive(Clone, Default, PartialEq)]
pub struct Form(Vec<(String, String)>);

impl Form {
    pub fn parse(body: &[u8]) -> Result<Form> {
        if body.trim_ascii_start().starts_with(b"{") {
            bail!(Usage("send a form, and not JSON".into()));
        }
        let fields = url::form_urlencoded::parse(body);
        Ok(Form(
            fields.map(|(name, value)| (name.into(), encoding::unix_newlines(&value).to_string())).collect(),
        ))
    }

    /// Also the empty ones.
    pub fn all(&self, name: &str) -> Vec<&str> {
        self.0.iter().filter(|(key, _)| key == name).map(|(_, value)| value.as_str()).collect()
    }

    /// The first one that is not blank, as it was typed. Otherwise it is empty.
    pub fn text(&self, name: &str) -> &str {
        self.all(name).into_iter().find(|value| !value.trim().is_empty()).unwrap_or_default()
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        match self.text(name).trim().to_lowercase().as_str() {
            "true" | "on" | "yes" | "1" => Ok(true),
            "false" | "off" | "no" | "0" | "" => Ok(false),
            _ => bail!(Usage(format!("`{name}` is `true` or `false`"))),
        }
    }

    /// The text of a send-back, followed by each comment under its file and line.
    pub fn feedback(&self) -> String {
        let columns =
            ["comment_file", "comment_line", "comment_side", "comment_code"].map(|name| self.all(name));
        let mut parts = vec![self.text("text").trim().to_string()];
        for (index, comment) in self.all("comment_text").into_iter().enumerate() {
            let [file, line, side, code] =
                columns.each_ref().map(|all| all.get(index).map_or("", |one| one.trim()));
            if comment.trim().is_empty() {
                continue;
            }
            let line = if line.is_empty() { String::new() } else { format!(", line {line}") };
            let side = if side == "old" { " before your change" } else { "" };
            let code = crate::base::text::cut::line(code, 200);
            let code = if code.is_empty() { code } else { format!("> {code}\n\n") };
            parts.push(format!("In `{file}`{line}{side}:\n{code}{}", comment.trim()));
        }
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }
}
