//! Keeps a task's work uncommitted: the git guard before its session, and the flag after it.

use crate::base::process::Vars;
use crate::model::{Ending, Run, Task, Workspace};
use crate::run::Context;
use crate::services::runner::reach;

/// Returns the variables for the session and its check. `setup` and `after` stay unguarded.
pub async fn session_vars(
    context: &Context,
    task: &Task,
    workspace: &Workspace,
    run: &Run,
    vars: &Vars,
) -> Result<Vars, Ending> {
    let (mut vars, folder) = (vars.clone(), context.folder_of(run).live().join("git"));
    context.shared.workspaces.guard(workspace, claim_id(task), &folder, &mut vars).await?;
    for tree in workspace.trees.iter().filter(|tree| !tree.retired) {
        reach::add(&mut vars, reach::WRITABLE, [tree.path.clone()]);
        reach::add(&mut vars, reach::READABLE, tree.shared_git_folder());
    }
    Ok(vars)
}

/// `found` is the answer of `Workspaces::commits_by_session`.
pub fn flag_commits(found: anyhow::Result<Vec<String>>, run: &mut Run) {
    match found {
        Ok(found) if found.is_empty() => {}
        Ok(found) => {
            run.flags.push("The session committed, pushed or moved its branch.".into());
            run.notes.extend(found);
        }
        Err(error) => run.notes.push(format!("The branch could not be checked for commits: {error:#}")),
    }
}

pub fn claim_id(task: &Task) -> &str {
    task.claim.as_ref().map_or("", |claim| &claim.id)
}
