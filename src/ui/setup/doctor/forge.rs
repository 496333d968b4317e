//! Checks an org's forge: the token, and what it may do in each checkout's project. It only reads.

use futures_util::StreamExt;

use crate::config::finding::Finding;
use crate::config::{Config, Org};
use crate::services::forge::{self, Forge, ForgeError, ForgeResult, remote};
use crate::services::workspace::{self, Origin};

const AT_ONCE: usize = 4;

pub async fn check(config: &Config, org: &Org) -> Vec<Finding> {
    let (settings, forge) = match (&org.forge, forge::open(config, org)) {
        (_, Err(problem)) => return vec![Finding::of_problem("forge", &problem)],
        (Some(settings), Ok(Some(forge))) => (settings, forge),
        _ => return Vec::new(),
    };
    let login = match forge.own_login().await {
        Ok(login) => login,
        Err(error) => return vec![failure("forge", &error)],
    };
    let (vars, checkouts) = (config.child_vars(org).unwrap_or_default(), workspace::checkouts(org));
    let each = checkouts.iter().map(|workplace| async {
        let check = format!("forge {}", workplace.name);
        let origin = workspace::origin(workplace, &vars).await;
        let Some((project, origin)) = origin.and_then(|origin| Some((forge.project(&origin.url)?, origin)))
        else {
            let fix = "to get pull requests for it, set `origin` to its address on the forge";
            return Finding::warn(&check, "it has no `origin` that names a project", fix);
        };
        let finding = rights(&check, &*forge, &login, &project, &origin).await;
        let finding = finding.unwrap_or_else(|error| failure(&check, &error));
        // An org may have checkouts from other hosts too.
        let is_elsewhere =
            remote::host(&origin.url).is_some_and(|host| Some(host) != remote::host(&settings.url));
        if is_elsewhere { finding.as_warning() } else { finding }
    });
    let mut findings = vec![Finding::ok("forge", format!("{}, as {login}", settings.url))];
    findings.extend(futures_util::stream::iter(each).buffered(AT_ONCE).collect::<Vec<_>>().await);
    findings
}

async fn rights(
    check: &str,
    forge: &dyn Forge,
    login: &str,
    project: &str,
    origin: &Origin,
) -> ForgeResult<Finding> {
    // Any branch serves to show that pull requests can be read.
    forge.find(project, "main").await?;
    if !forge.can_write(project, login).await? {
        let detail = format!("{login} cannot write to {project}");
        return Ok(Finding::fail(
            check,
            detail,
            format!("give {login} write access, or use another's token"),
        ));
    }
    let Some(commit) = &origin.commit else {
        return Ok(Finding::ok(check, format!("{login} can write to {project}")));
    };
    Ok(match forge.failed_checks(project, commit).await {
        Ok(_) => Finding::ok(check, format!("{login} can write to {project}, and read its CI")),
        // Only following needs it.
        Err(error) => failure(check, &error).as_warning(),
    })
}

fn failure(check: &str, error: &ForgeError) -> Finding {
    let fix = match error {
        ForgeError::Refused(_) => "docs/guide/forges.md lists the rights that the token needs",
        ForgeError::Limited(_) => "try again then",
        ForgeError::Unavailable(_) => "check `forge.url`, and try again",
    };
    Finding::fail(check, error.to_string(), fix)
}
