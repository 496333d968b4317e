//! Kinds of value that several keys take.

use super::table::{Read, Table};
use super::{environment, paths};
use crate::base::clock::Tz;

pub const MOST_SESSIONS: usize = 256;
const TOKEN_PREFIXES: [&str; 9] =
    ["lin_api_", "lin_oauth_", "ntn_", "secret_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_"];

/// Whether what was given as a variable's name is the secret itself.
pub fn is_token(name: &str) -> bool {
    let is_gitea_token = name.len() == 40 && name.chars().all(|c| c.is_ascii_hexdigit());
    is_gitea_token || TOKEN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The error never repeats the value, since the usual mistake is to paste the secret itself.
pub fn variable_name(table: &mut Table, key: &'static str) -> Read<Option<String>> {
    let name = table.text(key)?;
    if name.as_deref().is_some_and(|name| !environment::is_variable_name(name) || is_token(name)) {
        let fix = "write the variable's name here, and put the secret in the `env` file beside this one";
        return Err(table.problem(key, "this is not the name of a variable", fix));
    }
    Ok(name)
}

/// An argv whose program, if it is a relative path, starts at the file's folder.
pub fn program(table: &mut Table, key: &'static str) -> Read<Option<Vec<String>>> {
    let mut argv = table.argv(key)?;
    if let Some(program) = argv.iter_mut().flatten().next().filter(|program| program.contains('/')) {
        *program = paths::text(&paths::beside(table.file(), program));
    }
    Ok(argv)
}

pub fn base_url(table: &mut Table) -> Read<Option<String>> {
    table.parsed("base_url", "an address that starts with https:// or http://", |text| {
        let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        Some(url.as_str().trim_end_matches('/').to_string())
    })
}

pub fn timezone(table: &mut Table) -> Read<Option<Tz>> {
    table.parsed("timezone", "a zone's name, such as Europe/Helsinki or UTC", |name| {
        Tz::named(&name.replace(' ', "_"))
    })
}
