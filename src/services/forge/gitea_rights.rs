//! Who may write to a repository on Gitea. No single call tells a writer that: those who can be assigned include
//! teams that only read, and a person's permission is shown to administrators and leaves out what a team grants.

use std::collections::HashMap;
use std::convert::identity;

use serde::Deserialize;
use serde_json::Value;

use super::client::{Answer, Client, escaped};
use super::wire::User;
use super::{ForgeError, ForgeResult};

#[derive(Deserialize)]
struct Team {
    id: u64,
    name: String,
    permission: String,
    units_map: Option<HashMap<String, String>>,
}

impl Team {
    fn can_write(&self) -> bool {
        let units = self.units_map.iter().flatten();
        let mut granted = units.filter(|(unit, _)| ["repo.code", "repo.issues"].contains(&unit.as_str()));
        ["admin", "owner"].contains(&self.permission.as_str()) || granted.any(|(_, mode)| is_write(mode))
    }
}

fn is_write(mode: &str) -> bool {
    ["write", "admin", "owner"].contains(&mode)
}

fn has(users: &[User], login: &str) -> bool {
    users.iter().any(|user| user.login.eq_ignore_ascii_case(login))
}

pub async fn can_write(client: &Client, project: &str, login: &str) -> ForgeResult<bool> {
    if !has(&client.get::<Vec<User>>(&format!("/repos/{project}/assignees")).await?, login) {
        return Ok(false);
    }
    let (writing, reading) = teams(client, project).await?;
    let is_reader = match readers(client, project, &reading).await {
        Ok(readers) if !has(&readers, login) => return Ok(true),
        known => known,
    };
    // Someone in a team that only reads may have write access in another way too.
    for team in &writing {
        if members(client, team).await?.is_some_and(|members| has(&members, login)) {
            return Ok(true);
        }
    }
    if has_own_access(client, project, login).await? { Ok(true) } else { is_reader.map(|_| false) }
}

/// Fails if a team that may only read cannot be told from the writers.
pub async fn check_visible(client: &Client, project: &str) -> ForgeResult<()> {
    readers(client, project, &teams(client, project).await?.1).await.map(drop)
}

/// Those that write, and the others.
async fn teams(client: &Client, project: &str) -> ForgeResult<(Vec<Team>, Vec<Team>)> {
    match client.get::<Vec<Team>>(&format!("/repos/{project}/teams")).await {
        // A person's repository has none.
        Err(failure) if failure.is_refusal(&[405]) => Ok(Default::default()),
        teams => Ok(teams?.into_iter().partition(Team::can_write)),
    }
}

async fn readers(client: &Client, project: &str, reading: &[Team]) -> ForgeResult<Vec<User>> {
    let mut readers = Vec::new();
    for team in reading {
        readers.extend(members(client, team).await?.ok_or_else(|| {
            ForgeError::Refused(format!(
                "the team `{}` may only read {project}, and the token cannot see who is in it; add the token's \
                 account to that team, and give the token read:organization",
                team.name
            ))
        })?);
    }
    Ok(readers)
}

/// Gitea shows them only to the team itself and the organisation's owners.
async fn members(client: &Client, team: &Team) -> ForgeResult<Option<Vec<User>>> {
    if_shown(client.list(&format!("/teams/{}/members", team.id), identity).await)
}

/// As a collaborator, as the organisation's owner, or as the token's own account.
async fn has_own_access(client: &Client, project: &str, login: &str) -> ForgeResult<bool> {
    let get = |path: String| async move {
        if_shown(client.get::<Value>(&path).await).map(Option::unwrap_or_default)
    };
    let (name, org) = (escaped(login), project.split('/').next().unwrap_or_default());
    let access = get(format!("/repos/{project}/collaborators/{name}/permission")).await?;
    Ok(access["permission"].as_str().is_some_and(is_write)
        || get(format!("/users/{name}/orgs/{org}/permissions")).await?["is_owner"] == true
        || (access["user"].is_object()
            && get("/user".into()).await?["id"] == access["user"]["id"]
            && get(format!("/repos/{project}")).await?["permissions"]["push"] == true))
}

fn if_shown<T>(answer: Answer<T>) -> ForgeResult<Option<T>> {
    match answer {
        Err(failure) if failure.is_refusal(&[403, 404]) => Ok(None),
        answer => Ok(Some(answer?)),
    }
}
