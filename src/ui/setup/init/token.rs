//! Gets and checks the Notion token, and keeps tokens in the `env` file.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::ask::question;
use super::setup::{Change, Setup};
use crate::base::text::{encoding, file, secrets};
use crate::config::{FILE_LIMIT, environment};
use crate::services::board::notion::Survey;
use crate::ui::terminal;

const HOW_TO_GET_ONE: &str = "\
The worker needs an internal integration: https://www.notion.so/profile/integrations
Let it read, update and insert content, and read and insert comments. Then share the
databases with it, or the page that holds them (in Notion: •••, Connections).";

pub async fn connect(setup: &mut Setup) -> Result<Survey> {
    let name = &setup.org.notion_token_env;
    let known = setup.config.notion_token(&setup.org).ok();
    if known.is_none() {
        terminal::line(HOW_TO_GET_ONE);
    }
    let which = question(name, &known, "The integration's token (not shown)").secret();
    let answer = setup.asker.ask(which, async |token| {
        secrets::register(token);
        if !is_plain(token) {
            return Err("this is not a token; copy the integration's secret, which starts with ntn_".into());
        }
        let survey = Survey::new(&setup.config.notion, token);
        survey.check_token().await.map_err(|error| error.to_string())?;
        Ok((survey, token.to_string()))
    });
    let (survey, token) = answer.await?;
    if setup.config.org_vars(&setup.org)?.get(name).is_none() {
        setup.unsaved_tokens.push((name.clone(), token));
    }
    // Until the configuration names the variable as a token, the other orgs' sessions would inherit it.
    if setup.change != Change::NewOrg {
        save(setup)?;
    }
    Ok(survey)
}

/// Whether a line of the `env` file can hold it as it is.
pub fn is_plain(token: &str) -> bool {
    !token.is_empty() && token.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

pub fn save(setup: &mut Setup) -> Result<()> {
    let path = setup.config.env_file();
    setup.unsaved_tokens.drain(..).try_for_each(|(name, token)| {
        keep(&path, &name, &token).with_context(|| format!("cannot write {}", path.display()))
    })
}

fn keep(path: &Path, name: &str, token: &str) -> Result<()> {
    let mut bytes = Vec::new();
    if path.exists() {
        if let Some(kept) = environment::read_file(path)?.0.get(name) {
            if kept != token {
                outln!("Kept another {name} in {}; a service will use that one.", path.display());
            }
            return Ok(());
        }
        bytes = file::read_bytes(path, FILE_LIMIT)?;
        std::fs::set_permissions(path, Permissions::from_mode(0o600))?;
    }
    let (text, encoding) = encoding::decode(&bytes);
    let separator = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    path.parent().map(file::create_private_dir).transpose()?;
    file::write_atomic(path, &encoding::encode(&format!("{text}{separator}{name}={token}\n"), encoding))?;
    outln!("Saved the token as {name} in {}", path.display());
    Ok(())
}
