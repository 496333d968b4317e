//! An org's `forge` key: the service that hosts its pull requests.

use std::time::Duration;

use url::Url;

use super::table::{Read, Table};
use super::tracker_link::GITHUB;
use super::values::variable_name;

const KINDS: [(&str, ForgeKind); 3] =
    [("gitea", ForgeKind::Gitea), ("forgejo", ForgeKind::Gitea), ("github", ForgeKind::GitHub)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ForgeKind {
    /// Forgejo too.
    Gitea,
    GitHub,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ForgeSettings {
    pub kind: ForgeKind,
    /// As typed, without a trailing slash.
    pub url: String,
    pub token_env: String,
    pub poll: Duration,
}

impl ForgeSettings {
    pub fn read(org: &mut Table) -> Read<Option<ForgeSettings>> {
        let Some(node) = org.node("forge")? else { return Ok(None) };
        let mut table = Table::new(org.file(), org.place_of("forge"), node)?;
        let kind = table.choice("kind", &KINDS)?.ok_or_else(|| table.missing("kind", "github"))?;
        let url = url(&mut table)?.or((kind == ForgeKind::GitHub).then(|| GITHUB.into()));
        let usual = ForgeSettings::github();
        let settings = ForgeSettings {
            kind,
            url: url.ok_or_else(|| table.missing("url", "https://git.example.com"))?,
            token_env: variable_name(&mut table, "token_env")?.unwrap_or(usual.token_env),
            poll: table.duration("poll")?.unwrap_or(usual.poll),
        };
        table.finish().map(|()| Some(settings))
    }

    /// What `forge: {kind: github}` gives.
    pub fn github() -> ForgeSettings {
        let (token_env, poll) = ("FORGE_TOKEN".into(), Duration::from_secs(120));
        ForgeSettings { kind: ForgeKind::GitHub, url: GITHUB.into(), token_env, poll }
    }

    /// Whether this is the forge with that web address.
    pub fn is_at(&self, site: &str) -> bool {
        ForgeSettings { url: site.into(), ..self.clone() }.api_url().eq_ignore_ascii_case(&self.api_url())
    }

    /// `url` may be the site's address or the API's.
    pub fn api_url(&self) -> String {
        let under = |path: &str| format!("{}{path}", self.url.trim_end_matches(path));
        let url = Url::parse(&self.url).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        let site = host.trim_start_matches("www.").trim_start_matches("api.");
        match self.kind {
            ForgeKind::Gitea => under("/api/v1"),
            ForgeKind::GitHub if site == "github.com" || site.ends_with(".ghe.com") => {
                format!("https://api.{site}")
            }
            ForgeKind::GitHub => under("/api/v3"),
        }
    }
}

/// The error never repeats the value, which may hold a password.
fn url(table: &mut Table) -> Read<Option<String>> {
    let Some(text) = table.text("url")? else { return Ok(None) };
    let is_plain = |url: &Url| {
        let has_login = !url.username().is_empty() || url.password().is_some();
        matches!(url.scheme(), "http" | "https") && !has_login && url.query().or(url.fragment()).is_none()
    };
    let fix = "write the forge's address, such as https://git.example.com, with no login and no `?`";
    let url = Url::parse(&text).ok().filter(is_plain);
    let url = url.ok_or_else(|| table.problem("url", "this is not a plain web address", fix))?;
    Ok(Some(url.as_str().trim_end_matches('/').to_string()))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::base::process::Vars;
    use crate::config::Config;

    fn parse(forge: &str) -> Read<Config> {
        Config::parse(
            Path::new("/c.yaml"),
            &format!("constellation_root: a\norgs: [{{name: a, forge: {forge}}}]"),
        )
    }

    #[test]
    fn a_web_address_leads_to_the_api() {
        for (forge, api) in [
            ("{kind: github}", "https://api.github.com"),
            ("{Kind: GitHub, url: 'https://GitHub.com/acme/'}", "https://api.github.com"),
            ("{kind: github, url: 'https://api.github.com'}", "https://api.github.com"),
            ("{kind: github, url: 'https://acme.ghe.com'}", "https://api.acme.ghe.com"),
            ("{kind: github, url: 'https://git.example.com'}", "https://git.example.com/api/v3"),
            ("{kind: github, url: 'https://git.example.com/api/v3/'}", "https://git.example.com/api/v3"),
            ("{kind: forgejo, url: 'http://example.com:3000/git/'}", "http://example.com:3000/git/api/v1"),
        ] {
            assert_eq!(parse(forge).unwrap().orgs[0].forge.as_ref().unwrap().api_url(), api);
        }
    }

    #[test]
    fn mistakes_name_the_key_and_repeat_no_secret() {
        for (forge, expected) in [
            ("{}", "forge.kind: it is missing"),
            ("{kind: gitlab}", "one of gitea, forgejo, github"),
            ("{kind: gitea}", "forge.url: it is missing"),
            ("{kind: gitea, url: 'https://me:hunter2@example.com'}", "forge.url"),
            ("{kind: github, token_env: ghp_hunter2}", "forge.token_env"),
            ("{kind: github, token_env: abcdef0123abcdef0123abcdef0123abcdef0123}", "forge.token_env"),
            ("{kind: github, pol: 1m}", "did you mean `poll`?"),
        ] {
            let message = parse(forge).unwrap_err().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn a_child_gets_the_token_only_when_it_is_added() {
        let mut config = parse("{kind: github, token_env: GH_TOKEN}").unwrap();
        let org = config.orgs[0].clone();
        assert!(config.forge_token(&org).unwrap_err().to_string().contains("GH_TOKEN is not set"));
        config.vars.set("GH_TOKEN", "made-up-forge-token");
        let mut vars: Vars = config.child_vars(&org).unwrap();
        assert_eq!(vars.get("GH_TOKEN"), None);
        config.add_forge_token(&org, &mut vars);
        assert_eq!(vars.get("GH_TOKEN"), Some("made-up-forge-token"));
    }
}
