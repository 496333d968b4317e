//! Reads the address of a git remote.

use url::Url;

use crate::config::link::is_name;

/// The host, if any, and the path of a URL, of `user@host:path` or of a local path.
fn split(remote: &str) -> Option<(Option<String>, String)> {
    let remote = remote.trim();
    if remote.contains("://") {
        let url = Url::parse(remote).ok()?;
        return Some((url.host_str().map(str::to_lowercase), url.path().to_string()));
    }
    Some(match remote.split_once(':').filter(|(host, _)| !host.contains('/')) {
        Some((host, path)) => (host.rsplit('@').next().map(str::to_lowercase), path.to_string()),
        None => (None, remote.to_string()),
    })
}

pub fn host(remote: &str) -> Option<String> {
    split(remote)?.0
}

/// The likely web address of its forge.
pub fn site(remote: &str) -> Option<String> {
    match Url::parse(remote.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            let above_project = url.path().trim_end_matches('/').rsplitn(3, '/').nth(2)?;
            Some(format!("{}{above_project}", url.origin().ascii_serialization()))
        }
        _ => Some(format!("https://{}", host(remote)?)),
    }
}

/// The last two parts of the path. The host is not compared, since ssh often goes by another name.
pub fn project(remote: &str) -> Option<String> {
    let (_, path) = split(remote)?;
    let path = path.trim_end_matches('/');
    let mut parts = path.strip_suffix(".git").unwrap_or(path).rsplit('/').filter(|part| !part.is_empty());
    let (name, owner) = (parts.next()?, parts.next()?);
    (is_name(owner) && is_name(name)).then(|| format!("{owner}/{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_remote_names_its_project() {
        for remote in [
            "https://github.com/acme/site",
            "https://me:secret@example.com:3000/git/acme/site.git/",
            "ssh://git@example.com:2222/acme/site.git",
            "git@github.com:acme/site.git\n",
            "work:acme/site",
            "/srv/git/acme/site.git",
            "file:///srv/acme/site/.git",
        ] {
            assert_eq!(project(remote).as_deref(), Some("acme/site"), "{remote}");
        }
        for remote in ["", "https://example.com/site.git", "git@example.com:site", "../site.git", "/a b/c?d"]
        {
            assert_eq!(project(remote), None, "{remote}");
        }
    }
}
