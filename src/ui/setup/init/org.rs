//! The first step: which org, where its folder is, and whether there is a configuration already.

use std::path::Path;

use anyhow::Result;

use super::Options;
use super::ask::{Asker, flag_error, question};
use super::setup::{Change, Setup};
use crate::base::text::words;
use crate::config::environment::is_variable_name;
use crate::config::values::is_token;
use crate::config::yaml::quote;
use crate::config::{Config, Problem, is_org_name, paths};
use crate::services::workspace;

const USUAL_TOKEN: &str = "NOTION_TOKEN";

pub async fn choose(file: &Path, options: &Options) -> Result<Setup> {
    let asker = Asker { takes_defaults: options.yes };
    let existing = file.symlink_metadata().is_ok().then(|| Config::load(file)).transpose()?;
    if let Some(config) = &existing {
        let names: Vec<_> = config.orgs.iter().map(|org| org.name.as_str()).collect();
        outln!("{} has: {}. A new name adds an org.", file.display(), names.join(", "));
    }
    let which = question("--org", &options.org, "The org's name, such as your company's or your own");
    let name = asker.ask(which, async |name| match is_org_name(name) {
        true => Ok(name.to_string()),
        false => Err("use letters, digits, spaces and `._-`, and not `all`".into()),
    });
    let name = name.await?;
    let known = existing.as_ref().and_then(|config| config.org(&name).ok()).cloned();
    let root = match (&existing, &options.root) {
        (Some(config), None) => paths::text(&config.root),
        _ => {
            let place = question("--root", &options.root, "The folder for checkouts").or("~/agents");
            asker.ask(place, async |root| check_root(root)).await?
        }
    };
    let token_env = match &known {
        Some(org) => org.notion_token_env.clone(),
        None => token_variable(options, &name, existing.as_ref())?,
    };
    let top_lines = top_lines(&root, options)?;
    let org_lines = Vec::from_iter(
        (known.is_none() && token_env != USUAL_TOKEN).then(|| format!("notion_token_env: {token_env}")),
    );
    let text = format!(
        "{}\norgs: [{{name: {}, notion_token_env: {token_env}}}]",
        top_lines.join("\n"),
        quote(&name)
    );
    let fresh = Config::parse(file, &text)?;
    let mut org = fresh.org(&name)?.clone();

    let (change, config) = match existing {
        None => (Change::NewConfig, fresh.with_variables()?),
        Some(config) => {
            refuse_other_settings(&config, &fresh, options)?;
            (if known.is_some() { Change::None } else { Change::NewOrg }, config)
        }
    };
    if change == Change::NewOrg {
        refuse_flat_layout(&config, &name)?;
        // Only a single org may lie directly in the root.
        org.folders.truncate(1);
        org.layer = config.root.join(&name).join("agent-context");
    }
    Ok(Setup {
        asker,
        change,
        config,
        org: known.unwrap_or(org),
        top_lines,
        org_lines,
        unsaved_tokens: Vec::new(),
    })
}

/// In the file, a relative path would start at the file's folder.
fn check_root(root: &str) -> Result<String, String> {
    let path = paths::absolute(Path::new(root));
    if path.exists() && !path.is_dir() {
        return Err(format!("{} is a file; name a folder", path.display()));
    }
    Ok(if root.starts_with("~/") { root.into() } else { paths::text(&path) })
}

/// An org's jobs get its token, so a further org has a variable of its own even on a folder board.
fn token_variable(options: &Options, org: &str, existing: Option<&Config>) -> Result<String> {
    if let Some(name) = &options.token_env {
        if !is_variable_name(name) || is_token(name) {
            let fix = "give a name such as ACME_NOTION_TOKEN; the token itself is never a flag's value";
            return Err(flag_error("--token-env", "this is not the name of a variable", fix));
        }
        return Ok(name.clone());
    }
    Ok(existing.map_or(USUAL_TOKEN.into(), |config| unused_variable(config, org, USUAL_TOKEN)))
}

/// The usual name for the first org, and one of its own for a further org.
pub fn own_variable(setup: &Setup, usual: &str) -> String {
    match setup.change {
        Change::NewOrg => unused_variable(&setup.config, &setup.org.name, usual),
        _ => usual.into(),
    }
}

/// As if `--token-env` had not been given.
pub fn use_own_notion_variable(setup: &mut Setup) {
    let name = own_variable(setup, USUAL_TOKEN);
    setup.org_lines.retain(|line| !line.starts_with("notion_token_env:"));
    setup.org_lines.extend((name != USUAL_TOKEN).then(|| format!("notion_token_env: {name}")));
    setup.org.notion_token_env = name;
}

fn unused_variable(config: &Config, org: &str, usual: &str) -> String {
    let mut name = format!("{}_{usual}", words::slug(org, 40).replace('-', "_").to_uppercase());
    while !is_variable_name(&name) || config.secret_names().contains(&name.as_str()) {
        name = format!("ORG_{name}");
    }
    name
}

fn top_lines(root: &str, options: &Options) -> Result<Vec<String>> {
    for (flag, url) in [
        ("--claude-base-url", &options.claude_base_url),
        ("--notion-base-url", &options.notion_base_url),
        ("--linear-base-url", &options.linear_base_url),
    ] {
        let is_web =
            |url: &str| url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if url.as_deref().is_some_and(|url| !is_web(url)) {
            return Err(flag_error(flag, "this is not an address", "start it with https:// or http://"));
        }
    }
    let bin = options.claude_bin.as_ref().map(|bin| match bin.contains('/') {
        true => paths::text(&paths::absolute(Path::new(bin))),
        false => bin.clone(),
    });
    let entry =
        |key: &str, value: &Option<String>| value.as_ref().map(|it| format!("  {key}: {}", quote(it)));
    let claude =
        [bin.map(|bin| format!("  bin: [{}]", quote(&bin))), entry("base_url", &options.claude_base_url)];
    let notion = [entry("base_url", &options.notion_base_url)];
    let linear = [entry("base_url", &options.linear_base_url)];
    let mut lines = vec![format!("constellation_root: {}", quote(root)), "jobs_dir: jobs".into()];
    for (section, entries) in [("claude:", &claude[..]), ("notion:", &notion[..]), ("linear:", &linear[..])] {
        if entries.iter().any(Option::is_some) {
            lines.push(section.into());
            lines.extend(entries.iter().flatten().cloned());
        }
    }
    Ok(lines)
}

/// These hold for all orgs, so a flag cannot change them for one.
fn refuse_other_settings(config: &Config, wanted: &Config, options: &Options) -> Result<()> {
    let settings = [
        ("--root", &options.root, config.root == wanted.root),
        ("--claude-bin", &options.claude_bin, config.claude_bin == wanted.claude_bin),
        ("--claude-base-url", &options.claude_base_url, config.claude_base_url == wanted.claude_base_url),
        ("--notion-base-url", &options.notion_base_url, config.notion.base_url == wanted.notion.base_url),
        ("--linear-base-url", &options.linear_base_url, config.linear == wanted.linear),
    ];
    match settings.into_iter().find(|(_, given, is_same)| given.is_some() && !is_same) {
        Some((flag, ..)) => {
            let cause = format!("{} has another value, and `init` overwrites nothing", config.file.display());
            Err(flag_error(flag, cause, "leave the flag out, or edit the file"))
        }
        None => Ok(()),
    }
}

/// A second org would hide whatever the first keeps directly in the root.
fn refuse_flat_layout(config: &Config, new: &str) -> Result<(), Problem> {
    let [only] = &config.orgs[..] else { return Ok(()) };
    let folders =
        workspace::checkouts(only).into_iter().map(|found| found.checkout).chain([only.layer.clone()]);
    let in_root = folders.filter_map(|folder| Some(paths::text(folder.strip_prefix(&config.root).ok()?)));
    let flat: Vec<_> =
        in_root.filter(|name| !name.contains('/') && *name != only.name && name != new).collect();
    if flat.is_empty() {
        return Ok(());
    }
    let cause = format!("with a second org, `{}` would lose {}", only.name, flat.join(", "));
    let fix = format!("move them into {}, then run `init` again", config.root.join(&only.name).display());
    Err(Problem::new(&config.file, "constellation_root", cause, fix))
}
