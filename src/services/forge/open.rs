//! Opens the forge that an org names.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Forge;
use super::client::Client;
use super::gitea::Gitea;
use super::github::GitHub;
use crate::base::text::{secrets, words};
use crate::config::forge::ForgeKind;
use crate::config::{Config, Org, Problem};

/// An adapter, after a hash of its address and its token.
type Opened = (String, Arc<dyn Forge>);

/// By org. An adapter's cache saves quota, so it outlives a reload.
static OPENED: Mutex<BTreeMap<String, Opened>> = Mutex::new(BTreeMap::new());

/// `None` if the org has no `forge`. Makes no request.
pub fn open(config: &Config, org: &Org) -> Result<Option<Arc<dyn Forge>>, Problem> {
    let (Some(settings), Some(token)) = (&org.forge, config.forge_token(org)?) else { return Ok(None) };
    secrets::register(&token);
    if !token.chars().all(|c| c.is_ascii_graphic()) {
        let cause = format!("{} holds a space or a character that no token has", settings.token_env);
        let place = format!("orgs.{}.forge.token_env", org.name);
        return Err(Problem::new(&config.file, place, cause, "copy the token again"));
    }
    let identity = words::digest(&format!("{} {} {token}", settings.api_url(), settings.token_env), 64);
    let mut opened = OPENED.lock();
    if let Some((_, forge)) = opened.get(&org.name).filter(|(known, _)| *known == identity) {
        return Ok(Some(forge.clone()));
    }
    let client = Client::new(settings, token);
    let forge: Arc<dyn Forge> = match settings.kind {
        ForgeKind::Gitea => Arc::new(Gitea::new(client)),
        ForgeKind::GitHub => Arc::new(GitHub::new(client)),
    };
    opened.insert(org.name.clone(), (identity, forge.clone()));
    Ok(Some(forge))
}
