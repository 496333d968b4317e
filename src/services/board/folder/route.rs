//! From a task, through the anchor's files, to its repositories.

use std::path::{Path, PathBuf};

use super::header::Header;
use super::markdown_files::{self, IdLookup};
use crate::base::text::{cut, file, words};
use crate::config::Problem;
use crate::config::schema::Schema;
use crate::config::table::Read;
use crate::services::board::Route;

pub fn read(header: &Header, path: &[String]) -> Read<Route> {
    let mut filled = Vec::new();
    for (hop, key) in path.iter().enumerate() {
        let mut names = header.names(key)?;
        if let (true, Some(singular)) = (names.is_empty(), key.strip_suffix('s')) {
            names = header.names(singular)?;
        }
        if !names.is_empty() {
            filled.push((hop, names));
        }
    }
    Ok(Route { filled })
}

/// Takes the filled hop that is nearest to the repositories, among those from `first_hop` on.
pub fn follow(
    schema: &Schema,
    id_lookup: &IdLookup,
    anchor: Option<&Path>,
    file: &Path,
    route: &Route,
    first_hop: usize,
) -> Read<Vec<String>> {
    let keys: Vec<_> = schema.workplace_path.iter().map(|key| words::fold(key)).collect();
    let repos_key = keys.last().map_or("repos", String::as_str);
    let Some((hop, names)) = route.filled.iter().rfind(|(hop, _)| *hop >= first_hop) else {
        let fix = format!("add `{repos_key}: [<the checkout's folder name>]` to its front matter");
        return Err(Problem::new(file, "", "it names no repository", fix));
    };
    let Some(key) = keys.get(*hop).filter(|_| hop + 1 < keys.len()) else { return Ok(names.clone()) };
    let anchor = anchor.ok_or_else(|| {
        let fix =
            format!("add `anchor: ./projects` to {}, or `{repos_key}:` to this file", schema.file.display());
        Problem::new(file, key, format!("the board has no anchor folder to find a {key} in"), fix)
    })?;
    let mut repos = Vec::new();
    for name in names {
        let next = locate(id_lookup, anchor, key, *hop, name).ok_or_else(|| {
            let cause = format!("there is no `{}.md` in {}", cut::line(name, 100), anchor.display());
            Problem::new(
                file,
                key,
                cause,
                format!("correct the name, or create that file with `{repos_key}:`"),
            )
        })?;
        let text = file::read_text(&next, markdown_files::FILE_LIMIT)
            .map_err(|error| Problem::unreadable(&next, &error, "create it"))?;
        let route =
            Header::of(&next, &text).map(|header| read(&header, &schema.workplace_path)).transpose()?;
        for repo in follow(schema, id_lookup, Some(anchor), &next, &route.unwrap_or_default(), hop + 1)? {
            if !repos.contains(&repo) {
                repos.push(repo);
            }
        }
    }
    Ok(repos)
}

/// A later hop such as `solution` may have a folder of its own, `solutions`, in the anchor or beside it.
fn locate(id_lookup: &IdLookup, anchor: &Path, key: &str, hop: usize, name: &str) -> Option<PathBuf> {
    let own = format!("{key}s");
    let own = [anchor.join(&own), anchor.with_file_name(&own)].into_iter().filter(|_| hop > 0);
    own.chain([anchor.to_path_buf()])
        .find_map(|folder| markdown_files::find(&folder, &id_lookup.resolve(&folder, name)))
}
