//! A card's id: `site-12`, or `other+site-12` under another owner than the first repository's.

use crate::config::link::is_name;

/// An issue's place, in lower case.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub project: String,
    pub number: u64,
}

pub struct Ids {
    /// Without a trailing slash.
    pub site: String,
    /// Of the first repository, in lower case.
    pub owner: String,
}

pub fn name_of(project: &str) -> &str {
    project.rsplit('/').next().unwrap_or(project)
}

impl Key {
    pub fn new(project: &str, number: u64) -> Key {
        Key { project: project.to_lowercase(), number }
    }
}

impl Ids {
    pub fn id(&self, Key { project, number }: &Key) -> String {
        match project.split_once('/') {
            Some((owner, name)) if owner == self.owner => format!("{name}-{number}"),
            _ => format!("{}-{number}", project.replace('/', "+")),
        }
    }

    /// Reads an id, `owner/name#12` or an issue's link.
    pub fn key(&self, typed: &str) -> Option<Key> {
        let typed = typed.trim().to_lowercase();
        let (project, number) = match typed.strip_prefix(&format!("{}/", self.site.to_lowercase())) {
            Some(path) => path.split(['?', '#']).next()?.trim_end_matches('/').rsplit_once("/issues/")?,
            None => typed.rsplit_once(['#', '-'])?,
        };
        let (owner, name) = project.split_once(['/', '+']).unwrap_or((&self.owner, project));
        let number = number.parse().ok().filter(|_| is_name(owner) && is_name(name))?;
        Some(Key { project: format!("{owner}/{name}"), number })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_leads_back_to_its_issue_and_nothing_else_does() {
        let ids = Ids { site: "https://git.example.com/x".into(), owner: "acme".into() };
        for (project, id) in [("Acme/Site-2", "site-2-12"), ("a.b/site-2", "a.b+site-2-12")] {
            let key = Key::new(project, 12);
            assert_eq!(ids.id(&key), id);
            let link = format!("https://git.example.com/x/{project}/issues/12#issuecomment-3");
            for typed in [id, &link, &format!(" {project}#12")] {
                assert_eq!(ids.key(typed).as_ref(), Some(&key), "{typed}");
            }
        }
        for typed in ["", "site", "-1", "..-1", "a/b/c-1", "a?b-1", "https://example.com/a/b/issues/1"] {
            assert_eq!(ids.key(typed), None, "{typed}");
        }
    }
}
