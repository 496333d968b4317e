//! The commit that a new branch starts from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use parking_lot::Mutex;

use super::git::{self, Git, GitDirs};
use super::remote::{Remote, remote_and_branch};

/// A remote that failed is left alone for ten times as long as the failure took, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// By repository: until when it is not fetched, and why.
static PAUSED: Mutex<BTreeMap<PathBuf, (Instant, String)>> = Mutex::new(BTreeMap::new());

pub struct Base {
    pub name: String,
    pub commit: String,
    /// Why it may be out of date.
    pub fetch_failure: Option<String>,
}

pub async fn find(git: &Git, dirs: &GitDirs, wanted: Option<&str>) -> Result<Base> {
    let started = Instant::now();
    let paused = PAUSED.lock().get(&dirs.common).filter(|(until, _)| started < *until).cloned();
    // With no local copy to start from, the remote is asked in spite of the pause.
    if let Some((_, why)) = paused
        && let Ok(base) = look_up(git, dirs, wanted, Some(why)).await
    {
        return Ok(base);
    }
    let base = look_up(git, dirs, wanted, None).await?;
    let until = Instant::now() + (started.elapsed() * 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    match &base.fetch_failure {
        Some(why) => PAUSED.lock().insert(dirs.common.clone(), (until, why.clone())),
        None => PAUSED.lock().remove(&dirs.common),
    };
    Ok(base)
}

/// With a `known_failure`, the remote is not asked.
async fn look_up(
    git: &Git,
    dirs: &GitDirs,
    wanted: Option<&str>,
    known_failure: Option<String>,
) -> Result<Base> {
    let (remote, mut branch) = remote_and_branch(git, wanted).await?;
    let remote = remote.as_deref();
    let (mut candidates, mut fetch_failure) = (Vec::new(), None);
    if let Some(remote) = remote.filter(|_| wanted != Some("HEAD")) {
        let remote = Remote { git, name: remote };
        let default = match known_failure {
            Some(why) => Err(why),
            // Asked for a named base too, since it finds a hanging remote sooner than a fetch does.
            None => remote
                .default_branch()
                .await
                .map(|head| head.filter(|head| branch.is_none_or(|name| name == head.branch))),
        };
        if let Ok(Some(head)) = &default {
            let name = format!("{}/{}", remote.name, head.branch);
            // A fetch would bring nothing, and costs a second connection.
            if let [Some(commit)] = &git.commits(&[&format!("refs/remotes/{name}")]).await?[..]
                && head.commit.as_ref() == Some(commit)
            {
                return Ok(Base { name, commit: commit.clone(), fetch_failure: None });
            }
            branch = Some(&head.branch);
        }
        fetch_failure = match &default {
            Ok(_) => remote.fetch(branch).await.err(),
            Err(why) => Some(why.clone()),
        };
        let last_known = git::first_line(&dirs.common.join(format!("refs/remotes/{}/HEAD", remote.name)));
        let last_known =
            last_known.as_deref().and_then(|line| line.strip_prefix("ref: refs/remotes/")?.split_once('/'));
        let guesses = [last_known.map_or("HEAD", |(_, branch)| branch), "main", "master"];
        let branches = branch.into_iter().chain(guesses.into_iter().filter(|_| wanted.is_none()));
        candidates.extend(branches.map(|branch| format!("refs/remotes/{}/{branch}", remote.name)));
    }
    candidates.push(wanted.unwrap_or("HEAD").to_string());

    let commits = git.commits(&candidates.iter().map(String::as_str).collect::<Vec<_>>()).await?;
    let found = candidates.iter().zip(commits).find_map(|(name, commit)| Some((name, commit?)));
    let folder = git.folder.display();
    let (name, commit) = found.ok_or_else(|| match (wanted, &fetch_failure) {
        (None, _) => anyhow!("{folder} has no commit to start from; make a first commit there"),
        (Some(base), None) => anyhow!(
            "{folder} has no branch, tag or commit `{base}`; correct `tasks.base`, or `base` on the card"
        ),
        (Some(base), Some(why)) => anyhow!("{folder} has no `{base}`, and the fetch failed: {why}"),
    })?;
    let name = dirs
        .branch()
        .filter(|_| name == "HEAD")
        .unwrap_or_else(|| name.trim_start_matches("refs/remotes/").into());
    Ok(Base { name, commit, fetch_failure })
}
