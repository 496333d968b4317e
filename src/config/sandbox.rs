//! The `sandbox` key: what a confined command may reach beyond its workspace.

use std::path::PathBuf;

use super::paths;
use super::table::{Read, Table};
use super::yaml::Node;
use crate::base::text::cut;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sandbox {
    /// Lower-case host names. `*.example.com` stands for every name below `example.com`.
    pub domains: Vec<String>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

impl Sandbox {
    /// `true`, `false`, or a map.
    pub fn read(parent: &mut Table) -> Read<Option<Self>> {
        let expected = "true, false, or a map with `domains`, `read` and `write`";
        let node = match parent.node("sandbox")? {
            None => return Ok(None),
            Some(node @ Node::Map(_)) => node,
            Some(Node::Text(text)) => match super::table::parse_flag(text.trim()) {
                Some(is_on) => return Ok(is_on.then(Sandbox::default)),
                None => {
                    let cause = format!("`{}` is not valid", cut::line(text, 80));
                    return Err(parent.problem("sandbox", cause, format!("write {expected}")));
                }
            },
            Some(_) => return Err(parent.problem("sandbox", "it is a list", format!("write {expected}"))),
        };
        let mut table = Table::new(parent.file(), parent.place_of("sandbox"), node)?;
        let domains: Vec<_> = table.list("domains")?.iter().map(|name| name.to_lowercase()).collect();
        if let Some(name) = domains.iter().find(|name| !is_domain(name)) {
            let cause = format!("`{}` is not a host name", cut::line(name, 80));
            let fix =
                "write the name alone, as in `pypi.org` or `\"*.example.com\"`, with no scheme, port or path";
            return Err(table.problem("domains", cause, fix));
        }
        let sandbox =
            Sandbox { domains, read: path_list(&mut table, "read")?, write: path_list(&mut table, "write")? };
        table.finish()?;
        Ok(Some(sandbox))
    }
}

pub fn is_domain(name: &str) -> bool {
    let host = name.strip_prefix("*.").unwrap_or(name);
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    host.len() <= 253 && host.contains('.') && host.split('.').all(is_label)
}

fn path_list(table: &mut Table, key: &'static str) -> Read<Vec<PathBuf>> {
    let typed = table.list(key)?;
    if let Some(pattern) = typed.iter().find(|path| path.contains(['*', '?', '['])) {
        let cause = format!("`{}` is a pattern", cut::line(pattern, 80));
        return Err(table.problem(key, cause, "name a file or a folder"));
    }
    Ok(typed.iter().map(|path| paths::beside(table.file(), path)).collect())
}
