//! What `init` proposes for one repository, and its lines in `config.yaml`.

use std::path::Path;

use crate::base::text::file;
use crate::config::FILE_LIMIT;
use crate::config::yaml::quote;

#[derive(Debug, Default, PartialEq)]
pub struct Proposal {
    pub setup: Vec<Vec<String>>,
    pub check: Option<Vec<String>>,
    /// The starts of the commands that a session may run.
    pub commands: Vec<String>,
}

impl Proposal {
    /// With `domains` it is sandboxed, and needs no `allowed_tools`.
    pub fn lines(&self, domains: Option<&[String]>) -> Vec<String> {
        let argvs: Vec<_> = self.setup.iter().map(|argv| list(argv)).collect();
        let setup = match &argvs[..] {
            [] => None,
            [only] => Some(format!("setup: {only}")),
            several => Some(format!("setup: [{}]", several.join(", "))),
        };
        let check = self.check.iter().map(|argv| format!("check: {}", list(argv)));
        let rules: Vec<_> = self.commands.iter().map(|command| format!("\"Bash({command}:*)\"")).collect();
        let rights = match domains {
            Some(domains) => format!("sandbox: {{domains: {}}}", list(domains)),
            None => format!("allowed_tools: [{}]", rules.join(", ")),
        };
        setup.into_iter().chain(check).chain([rights]).collect()
    }
}

fn list(items: &[String]) -> String {
    format!("[{}]", items.iter().map(|item| quote(item)).collect::<Vec<_>>().join(", "))
}

pub fn argv(command: &str) -> Vec<String> {
    command.split_whitespace().map(String::from).collect()
}

/// Empty if the checkout has no such file.
pub fn text(checkout: &Path, name: &str) -> String {
    file::read_text(&checkout.join(name), FILE_LIMIT).unwrap_or_default()
}
