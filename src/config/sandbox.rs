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

    /// What both allow.
    pub fn intersection(&self, other: &Sandbox) -> Sandbox {
        let holds = |folder: &PathBuf, path: &PathBuf| path.starts_with(folder);
        let readable = |sandbox: &Sandbox| [&sandbox.read[..], &sandbox.write].concat();
        Sandbox {
            domains: in_both(&self.domains, &other.domains, |domain, name| covers(domain, name)),
            read: in_both(&readable(self), &readable(other), holds),
            write: in_both(&self.write, &other.write, holds),
        }
    }
}

fn in_both<T: Clone + Ord>(one: &[T], other: &[T], covers: impl Fn(&T, &T) -> bool) -> Vec<T> {
    let is_in = |list: &[T], item: &T| list.iter().any(|entry| covers(entry, item));
    let both = one.iter().chain(other).filter(|item| is_in(one, item) && is_in(other, item));
    let mut both = Vec::from_iter(both.cloned());
    both.sort();
    both.dedup();
    both
}

/// Whether an entry of `domains` allows this name.
pub fn covers(domain: &str, name: &str) -> bool {
    domain.strip_prefix('*').map_or(domain == name, |end| name.ends_with(end))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn config(rest: &str) -> Read<Config> {
        Config::parse("/c/config.yaml".as_ref(), &format!("constellation_root: /r\n{rest}"))
    }

    #[test]
    fn a_bad_sandbox_is_named() {
        for (keys, expected) in [
            ("sandbox: maybe", "true, false, or a map"),
            ("sandbox: {domains: ['https://pypi.org']}", "not a host name"),
            ("sandbox: {domains: ['*']}", "not a host name"),
            ("sandbox: {domain: [pypi.org]}", "did you mean `domains`"),
            ("sandbox: {read: ['~/*']}", "is a pattern"),
            ("sandbox: true, permission_mode: bypassPermissions", "file tools"),
        ] {
            let error = config(&format!("orgs: [{{name: a}}]\ntasks: {{{keys}}}")).err().unwrap().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn several_repositories_get_the_first_ones_tools_and_the_strictest_limits() {
        let config = config(
            "orgs: [{name: a, repos: {
               open: {allowed_tools: [WebFetch], permission_mode: bypassPermissions},
               wide: {sandbox: {domains: ['*.a.test', b.test], write: [/w]}, approval: {mode: engine}},
               narrow: {sandbox: {domains: [X.a.test, c.test], read: [/w/r, /s]}, approval: {mode: ask}}}}]",
        );
        let org = &config.unwrap().orgs[0];
        let all = org.session_in(["open", "wide", "narrow"]);
        let expected = Sandbox { domains: vec!["x.a.test".into()], read: vec!["/w/r".into()], write: vec![] };
        assert_eq!((all.sandbox, all.permission_mode), (Some(expected), "acceptEdits"));
        assert_eq!(
            (all.allowed_tools, all.approval),
            (vec!["WebFetch".into()], org.tasks_in("narrow").session.approval.clone())
        );
        assert_eq!(org.session_in(["open", "wide"]).engines, ["action-gate"]);
    }
}
