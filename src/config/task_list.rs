//! Which of the lists in `config.yaml` a repository's tasks get, since an override replaces a list.

use std::path::Path;

use super::FILE_LIMIT;
use super::yaml::{self, Node, Step};
use crate::base::text::{file, words};

pub struct TaskList {
    /// Such as `orgs.acme.repos.site.allowed_tools`.
    pub name: String,
    pub path: Vec<Step>,
}

impl TaskList {
    /// The repository's `key`, else the org's, else the worker's. Where none has it, the repository's.
    /// `None` if the file cannot be read, or lacks the org.
    pub fn in_effect(file: &Path, org: &str, repo: &str, key: &str) -> Option<TaskList> {
        let top = yaml::parse(file, &file::read_text(file, FILE_LIMIT).ok()?, 1).ok()?;
        let keys = |keys: &[&str]| keys.iter().map(|key| Step::Key(key.to_string())).collect::<Vec<_>>();
        let entry = org_entry(&top, org)?;
        let of_org = |rest: &[&str]| TaskList {
            name: format!("orgs.{org}.{}", rest.join(".")),
            path: [&entry[..], &keys(rest)].concat(),
        };
        let shared = TaskList { name: format!("tasks.{key}"), path: keys(&["tasks", key]) };
        let lists = [of_org(&["repos", repo, key]), of_org(&["tasks", key]), shared];
        lists
            .into_iter()
            .find(|list| top.at(&list.path).is_some())
            .or_else(|| Some(of_org(&["repos", repo, key])))
    }
}

/// The path of an org's entry in the configuration.
pub fn org_entry(top: &Node, org: &str) -> Option<[Step; 2]> {
    let (list, name) = (Step::Key("orgs".into()), [Step::Key("name".into())]);
    let Node::List(orgs) = top.at(std::slice::from_ref(&list))? else { return None };
    let is_named = |entry: &Node| matches!(entry.at(&name), Some(Node::Text(name)) if words::same(name, org));
    Some([list, Step::Index(orgs.iter().position(is_named)?)])
}
