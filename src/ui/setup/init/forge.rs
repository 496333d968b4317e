//! What a checkout's remote suggests: the `forge` key, and a tracker.

use super::Options;
use super::setup::{Change, Setup};
use crate::base::text::words;
use crate::config::tracker_link::GITHUB;
use crate::config::yaml::quote;
use crate::services::forge::remote;
use crate::services::workspace::{self, Workplace};

/// Parts of the names of hosts that are known to be neither GitHub nor Gitea.
const OTHER_HOSTS: [&str; 6] =
    ["gitlab", "bitbucket", "azure.com", "visualstudio.com", "sr.ht", "amazonaws.com"];

/// The issues of the first repository that is on a forge: of `--repo`, the org's checkouts, then the current folder.
pub async fn suggested_tracker(setup: &Setup, options: &Options) -> Option<String> {
    let vars = setup.config.child_vars(&setup.org).unwrap_or_default();
    let here = std::env::current_dir().map(|checkout| Workplace { name: String::new(), checkout });
    let mut found = options.repo.iter().find_map(|remote| issues_of(remote));
    for workplace in workspace::checkouts(&setup.org).into_iter().chain(here) {
        if found.is_none() {
            found = workspace::origin(&workplace, &vars).await.and_then(|origin| issues_of(&origin.url));
        }
    }
    found
}

fn issues_of(remote: &str) -> Option<String> {
    Some(format!("{}/{}/issues", site_of(remote)?, remote::project(remote)?))
}

/// It is written as a comment, since it needs a token.
pub async fn propose(setup: &mut Setup) {
    if setup.change == Change::None || setup.org.forge.is_some() {
        return;
    }
    let vars = setup.config.child_vars(&setup.org).unwrap_or_default();
    for workplace in workspace::checkouts(&setup.org) {
        let Some(origin) = workspace::origin(&workplace, &vars).await else { continue };
        let Some(settings) = settings_for(&origin.url) else { continue };
        let token = match setup.change {
            Change::NewOrg => {
                let org = words::slug(&setup.org.name, 40).replace('-', "_").to_uppercase();
                format!("FORGE_TOKEN_{org}")
            }
            _ => "FORGE_TOKEN".into(),
        };
        setup
            .org_lines
            .push(format!("# For pull requests, put a token in `env` as {token}, and uncomment this:"));
        setup.org_lines.push(format!("# forge: {{{settings}, token_env: {token}}}"));
        return outln!("For pull requests, see the commented `forge` line in the org's settings.");
    }
}

fn settings_for(remote: &str) -> Option<String> {
    let site = site_of(remote)?;
    let url = if site == GITHUB { String::new() } else { format!(", url: {}", quote(&site)) };
    Some(format!("kind: {}{url}", likely_kind(&site)))
}

pub fn likely_kind(site: &str) -> &'static str {
    let host = remote::host(site).unwrap_or_default();
    if host.contains("github") || host.ends_with(".ghe.com") { "github" } else { "gitea" }
}

/// `None` unless the remote may be on GitHub, Gitea or Forgejo.
fn site_of(remote: &str) -> Option<String> {
    let (host, site) = (remote::host(remote)?, remote::site(remote)?);
    // A name without a dot is an alias of ssh's.
    if !host.contains('.') || OTHER_HOSTS.iter().any(|other| host.contains(other)) {
        return None;
    }
    Some(if host == "github.com" || host.ends_with(".github.com") { GITHUB.into() } else { site })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remote_gives_the_kind_and_the_address_but_not_its_login() {
        let at = |kind: &str, url: &str| Some(format!("kind: {kind}, url: {}", quote(url)));
        for (remote, expected) in [
            ("git@github.com:acme/site.git", Some("kind: github".into())),
            ("git@github.example.com:acme/site.git", at("github", "https://github.example.com")),
            ("ssh://git@example.com:2222/acme/site.git", at("gitea", "https://example.com")),
            ("http://me:secret@example.com:3000/git/acme/site/", at("gitea", "http://example.com:3000/git")),
            ("https://gitlab.com/acme/site.git", None),
            ("work:acme/site", None),
            ("/srv/git/acme/site.git", None),
        ] {
            assert_eq!(settings_for(remote), expected, "{remote}");
        }
    }
}
