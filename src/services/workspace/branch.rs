//! A name for a task's branch that the repository can hold. Git cannot have both `a` and `a/b`.

use anyhow::{Context, Result};

use super::git::Git;

/// The planned name, and then those that stand in for it.
fn names(planned: &str) -> Vec<String> {
    let flat = planned.replace('/', "-");
    let numbered = (2..10).map(|number| format!("{flat}-{number}"));
    [planned.to_string(), flat.clone()].into_iter().chain(numbered).collect()
}

/// The branch that an earlier preparation made.
pub async fn existing(git: &Git, planned: &str) -> Result<Option<String>> {
    Ok(made_earlier(&list(git).await?, planned))
}

/// That branch and `true`, or else a free name. The remotes' known branches count too, since it may be pushed there.
pub async fn choose(git: &Git, planned: &str) -> Result<(String, bool)> {
    let listed = list(git).await?;
    if let Some(name) = made_earlier(&listed, planned) {
        return Ok((name, true));
    }
    let taken = || {
        listed.lines().filter_map(|line| {
            line.strip_prefix("refs/heads/")
                .or_else(|| Some(line.strip_prefix("refs/remotes/")?.split_once('/')?.1))
        })
    };
    let is_below =
        |name: &str, other: &str| name.strip_prefix(other).is_some_and(|rest| rest.starts_with('/'));
    let is_free = |name: &String| !taken().any(|other| is_below(name, other) || is_below(other, name));
    let name = names(planned).into_iter().find(is_free).with_context(|| {
        format!("other branches in {} clash with the name `{planned}`; rename them", git.folder.display())
    })?;
    Ok((name, false))
}

async fn list(git: &Git) -> Result<String> {
    git.run(&["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"]).await
}

fn made_earlier(listed: &str, planned: &str) -> Option<String> {
    let is_listed = |name: &String| listed.lines().any(|line| line.strip_prefix("refs/heads/") == Some(name));
    names(planned).into_iter().find(is_listed)
}
