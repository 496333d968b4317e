//! Opens the forge that an org names.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::client::Client;
use super::gitea::Gitea;
use super::github::GitHub;
use super::{Forge, Issues};
use crate::base::text::{secrets, words};
use crate::config::forge::ForgeKind;
use crate::config::{Config, Org, Problem};

#[derive(Clone)]
struct Opened {
    /// A hash of its address and its token.
    identity: String,
    forge: Arc<dyn Forge>,
    issues: Arc<Issues>,
}

/// By org. An adapter's cache saves quota, so it outlives a reload.
static OPENED: Mutex<BTreeMap<String, Opened>> = Mutex::new(BTreeMap::new());

/// `None` if the org has no `forge`. Makes no request.
pub fn open(config: &Config, org: &Org) -> Result<Option<Arc<dyn Forge>>, Problem> {
    Ok(open_both(config, org)?.map(|opened| opened.forge))
}

/// The same forge's issues, on the same client.
pub fn open_issues(config: &Config, org: &Org) -> Result<Option<Arc<Issues>>, Problem> {
    Ok(open_both(config, org)?.map(|opened| opened.issues))
}

fn open_both(config: &Config, org: &Org) -> Result<Option<Opened>, Problem> {
    let (Some(settings), Some(token)) = (&org.forge, config.forge_token(org)?) else { return Ok(None) };
    secrets::register(&token);
    if !token.chars().all(|c| c.is_ascii_graphic()) {
        let cause = format!("{} holds a space or a character that no token has", settings.token_env);
        let place = format!("orgs.{}.forge.token_env", org.name);
        return Err(Problem::new(&config.file, place, cause, "copy the token again"));
    }
    let identity = words::digest(&format!("{} {} {token}", settings.api_url(), settings.token_env), 64);
    let mut opened = OPENED.lock();
    if let Some(known) = opened.get(&org.name).filter(|known| known.identity == identity) {
        return Ok(Some(known.clone()));
    }
    let client = Arc::new(Client::new(settings, token));
    let forge: Arc<dyn Forge> = match settings.kind {
        ForgeKind::Gitea => Arc::new(Gitea::new(client.clone())),
        ForgeKind::GitHub => Arc::new(GitHub::new(client.clone())),
    };
    let both =
        Opened { identity, issues: Arc::new(Issues::new(settings.kind, client, forge.clone())), forge };
    opened.insert(org.name.clone(), both.clone());
    Ok(Some(both))
}
