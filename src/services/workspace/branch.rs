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
    let names = names(planned);
    let refs: Vec<_> = names.iter().map(|name| format!("refs/heads/{name}")).collect();
    let commits = git.commits(&refs.iter().map(String::as_str).collect::<Vec<_>>()).await?;
    Ok(names.into_iter().zip(commits).find_map(|(name, commit)| commit.map(|_| name)))
}

/// The remotes' known branches count too, since the branch may be pushed there.
pub async fn free(git: &Git, planned: &str) -> Result<String> {
    let listed = git.run(&["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"]).await?;
    let taken = || {
        listed.lines().filter_map(|line| {
            line.strip_prefix("refs/heads/")
                .or_else(|| Some(line.strip_prefix("refs/remotes/")?.split_once('/')?.1))
        })
    };
    let is_below =
        |name: &str, other: &str| name.strip_prefix(other).is_some_and(|rest| rest.starts_with('/'));
    let is_free = |name: &String| !taken().any(|other| is_below(name, other) || is_below(other, name));
    names(planned).into_iter().find(is_free).with_context(|| {
        format!("other branches in {} clash with the name `{planned}`; rename them", git.folder.display())
    })
}
