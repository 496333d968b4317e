//! Reads pasted links to a repository's issues and to a Linear team.

use url::Url;

use super::link;

pub const GITHUB: &str = "https://github.com";
const FORGE_LINK: &str =
    "the address of a repository's issues, such as https://github.com/acme/site/issues, with no login";
const LINEAR_LINK: &str = "the address of a team, such as https://linear.app/acme/team/ENG";

/// The issues of repositories on GitHub, Gitea or Forgejo. All of it is in lower case.
#[derive(Clone, Debug, PartialEq)]
pub struct ForgeTracker {
    /// The forge's web address, without a trailing slash.
    pub site: String,
    /// Each as `owner/name`, in the order typed. Never empty.
    pub projects: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LinearTeam {
    /// Its URL key, in lower case.
    pub workspace: String,
    /// Its key, in upper case.
    pub team: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum IssueTracker {
    Forge(ForgeTracker),
    Linear(LinearTeam),
}

/// `None` for a folder or a Notion link. The error says what to write.
pub fn parse(text: &str) -> Option<Result<IssueTracker, &'static str>> {
    if !text.contains("://") {
        return None;
    }
    let url = Url::parse(&link::without_brackets(text).to_lowercase()).ok();
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
    };
    Some(match url.filter(is_plain) {
        Some(url) if host(&url) == "linear.app" => linear(&url).map(IssueTracker::Linear).ok_or(LINEAR_LINK),
        _ if link::is_notion(text) => return None,
        url => url.as_ref().and_then(forge).map(IssueTracker::Forge).ok_or(FORGE_LINK),
    })
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_start_matches("www.")
}

fn segments(url: &Url) -> Vec<&str> {
    url.path().split('/').filter(|segment| !segment.is_empty()).collect()
}

fn linear(url: &Url) -> Option<LinearTeam> {
    let [workspace, "team", team, ..] = segments(url)[..] else { return None };
    (link::is_name(workspace) && link::is_name(team))
        .then(|| LinearTeam { workspace: workspace.into(), team: team.to_uppercase() })
}

fn forge(url: &Url) -> Option<ForgeTracker> {
    let segments = segments(url);
    let to_project = match &segments[..] {
        [_, _, .., "issues" | "pull" | "pulls", last] if last.parse::<u64>().is_ok() => return None,
        [project @ .., "issues"] if project.len() >= 2 => project,
        project => project,
    };
    let [above @ .., owner, name] = to_project else { return None };
    let name = name.strip_suffix(".git").unwrap_or(name);
    let site = match host(url) {
        "github.com" if above.is_empty() => GITHUB.into(),
        "github.com" => return None,
        _ => above.iter().fold(url.origin().ascii_serialization(), |site, part| format!("{site}/{part}")),
    };
    (link::is_name(owner) && link::is_name(name))
        .then(|| ForgeTracker { site, projects: vec![format!("{owner}/{name}")] })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pasted_form_gives_the_repository() {
        for (link, site, project) in [
            ("https://github.com/acme/site/issues", GITHUB, "acme/site"),
            ("<HTTP://www.GitHub.com/Acme/Site/Issues/?q=is%3Aopen#top>", GITHUB, "acme/site"),
            ("https://github.com/acme/site.git", GITHUB, "acme/site"),
            ("https://github.com/acme/issues", GITHUB, "acme/issues"),
            ("https://github.com/acme/issues/issues", GITHUB, "acme/issues"),
            ("http://git.test:3000/forge/acme/site/issues", "http://git.test:3000/forge", "acme/site"),
            ("https://git.test:443/forge/acme/site/", "https://git.test/forge", "acme/site"),
        ] {
            let tracker = ForgeTracker { site: site.into(), projects: vec![project.into()] };
            assert_eq!(parse(link), Some(Ok(IssueTracker::Forge(tracker))), "{link}");
        }
    }

    #[test]
    fn any_page_of_a_team_gives_the_team() {
        for rest in ["", "/", "/active?x=1", "/view/38c9ce7b-60a4-81d1-85fa-deb7ce88ad6c"] {
            let team = LinearTeam { workspace: "acme".into(), team: "ENG".into() };
            let link = format!("https://linear.app/Acme/team/eng{rest}");
            assert_eq!(parse(&link), Some(Ok(IssueTracker::Linear(team))), "{link}");
        }
    }

    #[test]
    fn other_pages_are_refused() {
        for link in [
            "https://github.com/acme",
            "https://github.com/orgs/acme/projects/1",
            "https://git.test/acme/site/issues/12",
            "https://ann:hunter2@git.test/acme/site",
            "ssh://git.test/acme/site.git",
        ] {
            assert_eq!(parse(link), Some(Err(FORGE_LINK)), "{link}");
        }
        assert_eq!(parse("https://linear.app/acme/issue/ENG-1"), Some(Err(LINEAR_LINK)));
        assert_eq!(parse("github.com/acme/site"), None);
    }
}
