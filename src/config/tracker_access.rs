//! Which forge and which token an org's tracker uses.

use super::forge::ForgeSettings;
use super::schema::{ForgeTracker, Schema, TrackerLocation};
use super::table::Read;
use super::tracker_link::GITHUB;
use super::{Config, Org, Problem};

impl Config {
    /// The org with the forge and the token's variable that this tracker needs.
    pub fn with_tracker(&self, org: &Org, tracker: &TrackerLocation) -> Read<Org> {
        let mut org = org.clone();
        org.has_forge_tracker = matches!(tracker, TrackerLocation::Forge(_));
        org.tracker_token_env = match tracker {
            TrackerLocation::Notion(_) | TrackerLocation::Folder(_) => None,
            TrackerLocation::Linear(_) => Some(org.linear_token_env.clone()),
            TrackerLocation::Forge(tracker) => {
                let forge = self.forge_of(&org, tracker)?;
                Some(org.forge.insert(forge).token_env.clone())
            }
        };
        Ok(org)
    }

    /// Applies each org's `_schema.md`. A fault in one is reported when its board is opened.
    pub(super) fn find_trackers(&mut self) {
        let bound = |org: &Org| self.with_tracker(org, &Schema::load(&org.schema_file())?.place.tracker);
        self.orgs = self.orgs.iter().map(|org| bound(org).unwrap_or_else(|_| org.clone())).collect();
    }

    /// Others can edit `_schema.md`, so it never decides where a token is sent.
    fn forge_of(&self, org: &Org, tracker: &ForgeTracker) -> Read<ForgeSettings> {
        let (site, github) = (&tracker.site, ForgeSettings::github());
        let has_its_token =
            |other: &ForgeSettings| other.token_env == github.token_env && !other.is_at(GITHUB);
        let (cause, fix) = match &org.forge {
            Some(forge) if forge.is_at(site) => return Ok(forge.clone()),
            Some(forge) => (
                format!("the tracker is on {site}, and the org's forge is {}", forge.url),
                format!("correct `forge.url`, or `tracker` in {}", org.schema_file().display()),
            ),
            None if site != GITHUB => (
                format!("the tracker is on {site}, and the org has no forge"),
                format!(
                    "add `forge: {{kind: gitea, url: \"{site}\"}}`; `kind` may also be forgejo or github"
                ),
            ),
            None if self.orgs.iter().filter_map(|other| other.forge.as_ref()).any(has_its_token) => (
                format!("the tracker is on GitHub, and {} is another forge's token", github.token_env),
                "add `forge: {kind: github, token_env: GITHUB_FORGE_TOKEN}`".into(),
            ),
            None => return Ok(github),
        };
        Err(Problem::new(&self.file, format!("orgs.{}.forge", org.name), cause, fix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The org `a` has this tracker.
    fn load(orgs: &str, tracker: &str) -> (tempfile::TempDir, Config) {
        let home = tempfile::tempdir().unwrap();
        let layer = home.path().join("a/agent-context");
        std::fs::create_dir_all(&layer).unwrap();
        std::fs::write(
            layer.join("_schema.md"),
            format!("---\ntracker: {tracker}\nactivity_log: log\n---\n"),
        )
        .unwrap();
        let text = format!("constellation_root: .\nstate_dir: state\norgs: {orgs}");
        let mut config = Config::parse(&home.path().join("config.yaml"), &text).unwrap();
        config.find_trackers();
        for name in ["NOTION_TOKEN", "FORGE_TOKEN", "LINEAR_API_KEY"] {
            config.vars.set(name, format!("value of {name}"));
        }
        (home, config)
    }

    #[test]
    fn the_trackers_token_goes_only_where_it_is_asked_for() {
        for (tracker, token) in [
            ("https://github.com/acme/site", "FORGE_TOKEN"),
            ("https://linear.app/acme/team/ENG", "LINEAR_API_KEY"),
            ("./tasks", "NOTION_TOKEN"),
        ] {
            let (_home, config) = load("[{name: a}, {name: b, notion_token_env: B}]", tracker);
            for org in &config.orgs {
                let mut vars = config.child_vars(org).unwrap();
                assert_eq!((vars.get(token), vars.get("NOTION_TOKEN")), (None, None));
                config.add_board_token(org, &mut vars);
                assert_eq!(vars.get(token).is_some(), org.name == "a");
                assert_eq!(vars.get("NOTION_TOKEN").is_some(), org.name == "a" && token == "NOTION_TOKEN");
            }
        }
    }

    #[test]
    fn a_variable_that_no_tracker_uses_stays_the_users() {
        let (_home, config) = load("[{name: a}]", "./tasks");
        assert!(config.child_vars(&config.orgs[0]).unwrap().get("LINEAR_API_KEY").is_some());
    }

    #[test]
    fn a_token_goes_only_to_a_host_that_the_configuration_names() {
        let gitea = "forge: {kind: gitea, url: 'https://Git.test/Forge/api/v1'}";
        for (orgs, site, fault) in [
            (format!("[{{name: a, {gitea}}}]"), "https://git.test/forge", None),
            (format!("[{{name: a, {gitea}}}]"), "http://git.test/forge", Some("correct `forge.url`")),
            (format!("[{{name: a, {gitea}}}]"), GITHUB, Some("correct `forge.url`")),
            (format!("[{{name: a}}, {{name: b, {gitea}}}]"), GITHUB, Some("another forge's token")),
            ("[{name: a}]".into(), "https://git.test", Some("add `forge: {kind: gitea")),
            ("[{name: a}]".into(), GITHUB, None),
        ] {
            let (_home, config) = load(&orgs, &format!("{site}/acme/site/issues"));
            let org = &config.orgs[0];
            let bound = config.with_tracker(org, &Schema::load(&org.schema_file()).unwrap().place.tracker);
            match fault {
                Some(fault) => assert!(bound.unwrap_err().to_string().contains(fault), "{orgs} {site}"),
                None => assert!(bound.unwrap().forge.unwrap().is_at(site)),
            }
        }
    }
}
