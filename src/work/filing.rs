//! Turns a request for a new task into a card that can run, or says what is missing. Nothing is filed before that.

use anyhow::{Result, bail};

use crate::base::text::{cut, words};
use crate::config::schema::Stage;
use crate::config::{Org, Usage, link};
use crate::model::{Proposal, Write, WriteResult};
use crate::run::Context;
use crate::services::board::{BoardError, Card, Project, is_placeholder};
use crate::services::workspace;
use crate::store::{Db, outbox};

/// In characters.
pub const TITLE_LIMIT: usize = 200;
pub const BODY_LIMIT: usize = 50_000;
pub const MOST_BLOCKERS: usize = 50;
/// Following a project costs requests on a remote board.
const PROJECTS_SEARCHED: usize = 200;
/// The same, where the card can name its repositories itself and the project is only a convenience.
const PROJECTS_SEARCHED_IF_OPTIONAL: usize = 10;
const CHOICES_LISTED: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct NewTask {
    pub title: String,
    pub body: String,
    /// As on a card: `name`, `org/name` or a git URL.
    pub repos: Vec<String>,
    /// Its name, id or link.
    pub project: Option<String>,
    /// Ids of cards.
    pub blocked_by: Vec<String>,
    pub priority: Option<f64>,
    pub is_ready: bool,
}

/// Checks the task against the org and its board, and picks the project. It only reads.
pub async fn prepare(context: &Context, task: &NewTask, token: String) -> Result<Proposal> {
    check_form(task)?;
    let repos = repo_names(context.org(), &task.repos)?;
    if !task.is_ready && context.tracker()?.stage_name(Stage::Unreleased).await?.is_none() {
        bail!(Usage(
            "the tracker has no stage for unreleased tasks; add one, or name it under `stages.unreleased`"
                .into()
        ));
    }
    let mut proposal = Proposal {
        token,
        title: cut::line(task.title.trim(), TITLE_LIMIT),
        body: task.body.trim_start_matches(['\r', '\n']).trim_end().into(),
        priority: task.priority,
        is_ready: task.is_ready,
        ..Proposal::default()
    };
    for id in &task.blocked_by {
        let Some(card) = context.tracker()?.card(id).await? else {
            bail!(Usage(format!(
                "the board has no task `{}` to wait for; give its id or link",
                cut::line(id, 100)
            )));
        };
        if !proposal.blocked_by.contains(&card.id) {
            proposal.blocked_by.push(card.id);
        }
    }
    check_columns(context, &proposal).await?;
    let project = match &task.project {
        Some(typed) => Some(named_project(context, typed).await?),
        None => None,
    };
    (proposal.repos, proposal.project) = place(context, repos, project).await?;
    Ok(proposal)
}

/// Returns its lane and its number in the outbox.
pub fn enqueue(context: &Context, proposal: Proposal) -> Result<(String, i64)> {
    let address = context.address(&proposal.token)?;
    let write =
        context.store().write(|db| outbox::push(db, &address, Write::Proposal(proposal), context.now()))?;
    Ok((address.lane, write))
}

/// What has become of a write in the outbox.
pub enum Delivery {
    Landed,
    /// A person's change came first, or a person gave it up.
    Dropped,
    /// With the last try's error.
    Queued(Option<String>),
    Refused(String),
}

/// A write that is no longer in the outbox has landed.
pub fn delivery(db: &Db, write: i64) -> Result<Delivery> {
    Ok(outbox::item(db, write)?.map_or(Delivery::Landed, |item| match item.result {
        Some(WriteResult::Landed) => Delivery::Landed,
        Some(WriteResult::Dropped) => Delivery::Dropped,
        Some(WriteResult::SetAside) => Delivery::Refused(item.error.unwrap_or_default()),
        None => Delivery::Queued(item.error),
    }))
}

pub fn check_form(task: &NewTask) -> Result<()> {
    let (title, body) = (task.title.trim().chars().count(), task.body.chars().count());
    let fault = if is_placeholder(&task.title) {
        "the title is empty or a placeholder; say what should be done".into()
    } else if title > TITLE_LIMIT {
        format!("the title has {title} characters, and the limit is {TITLE_LIMIT}; move the rest to the body")
    } else if body > BODY_LIMIT {
        format!("the body has {body} characters, and the limit is {BODY_LIMIT}; shorten it")
    } else if task.blocked_by.len() > MOST_BLOCKERS {
        format!("a task can wait for at most {MOST_BLOCKERS} others")
    } else if task.priority.is_some_and(|priority| !priority.is_finite()) {
        "the priority must be a number".into()
    } else {
        return Ok(());
    };
    bail!(Usage(fault))
}

/// The checkouts' own names. Fails for a repository that the org does not have.
pub fn repo_names(org: &Org, typed: &[String]) -> Result<Vec<String>> {
    if typed.is_empty() {
        return Ok(Vec::new());
    }
    let workplaces = workspace::resolve(org, typed).map_err(Usage)?;
    Ok(workplaces.into_iter().map(|workplace| workplace.name).collect())
}

/// Fails if the board has no place for something that the card says.
pub async fn check_columns(context: &Context, proposal: &Proposal) -> Result<()> {
    if !proposal.blocked_by.is_empty() && context.tracker()?.stage_name(Stage::Done).await?.is_none() {
        bail!(Usage("the tracker has no Done stage, so the task would wait for ever; add one, or name it under `stages.done`".into()));
    }
    context.board()?.proposals.gap(proposal).await?.map_or(Ok(()), |gap| bail!(Usage(gap)))
}

/// What the card must say to lead to `repos`: repositories, a project's id, or both.
pub async fn place(
    context: &Context,
    repos: Vec<String>,
    project: Option<Project>,
) -> Result<(Vec<String>, Option<String>)> {
    if repos.is_empty() {
        if let Some(project) = &project {
            checkouts_of(context, project).await?.map_err(|cause| {
                Usage(format!("the project `{}` cannot be worked on: {cause}", project.title))
            })?;
        }
        return Ok((repos, project.map(|project| project.id)));
    }
    let direct = Proposal { repos: repos.clone(), ..Proposal::default() };
    let gap = context.board()?.proposals.gap(&direct).await?;
    let (project, reached) = match (project, &gap) {
        (Some(project), _) => {
            let reached = checkouts_of(context, &project).await?.unwrap_or_default();
            (project, reached)
        }
        (None, None) => {
            let is_local = context.tracker()?.is_local();
            let most = if is_local { usize::MAX } else { PROJECTS_SEARCHED_IF_OPTIONAL };
            match <[_; 1]>::try_from(leading_to(context, &repos, most).await.unwrap_or_default()) {
                Ok([only]) => only,
                Err(_) => return Ok((repos, None)),
            }
        }
        (None, Some(gap)) => {
            match <[_; 1]>::try_from(leading_to(context, &repos, PROJECTS_SEARCHED).await?) {
                Ok([only]) => only,
                Err(none) if none.is_empty() => {
                    bail!(Usage(format!("no project leads to {}, and {gap}", quoted(&repos))))
                }
                Err(several) => bail!(Usage(format!(
                    "several projects lead to {}; name one with --project: {}",
                    quoted(&repos),
                    choices(several.iter().map(|(project, _)| project))
                ))),
            }
        }
    };
    match gap {
        None if reached != repos => Ok((repos, Some(project.id))),
        Some(gap) if !covers(&reached, &repos) => {
            bail!(Usage(format!(
                "the project `{}` does not lead to {}, and {gap}",
                project.title,
                quoted(&repos)
            )))
        }
        _ => Ok((Vec::new(), Some(project.id))),
    }
}

/// The project's checkouts, or why it has none.
async fn checkouts_of(context: &Context, project: &Project) -> Result<Result<Vec<String>, String>> {
    match context.tracker()?.repos(&Card { route: project.route.clone(), ..Card::default() }).await {
        Ok(values) => Ok(repo_names(context.org(), &values).map_err(|error| error.to_string())),
        Err(BoardError::Refused(cause) | BoardError::Gone(cause)) => Ok(Err(cause)),
        Err(error) => Err(error.into()),
    }
}

/// The projects that lead to all of `repos`, each with its checkouts.
async fn leading_to(context: &Context, repos: &[String], most: usize) -> Result<Vec<(Project, Vec<String>)>> {
    let projects = context.board()?.proposals.projects().await?;
    if projects.len() > most {
        bail!(Usage(format!("the board has more than {most} projects; name one with --project")));
    }
    let mut found = Vec::new();
    for project in projects {
        let reached = checkouts_of(context, &project).await?.ok().filter(|reached| covers(reached, repos));
        found.extend(reached.map(|reached| (project, reached)));
    }
    Ok(found)
}

async fn named_project(context: &Context, typed: &str) -> Result<Project> {
    let projects = context.board()?.proposals.projects().await?;
    let id = link::page_id(typed).unwrap_or_else(|| typed.trim().trim_end_matches(".md").into());
    let is_named = |project: &&Project| words::same(&project.title, typed) || words::same(&project.id, &id);
    let named: Vec<_> = match projects.iter().find(|project| project.id == id) {
        Some(project) => vec![project],
        None => projects.iter().filter(is_named).collect(),
    };
    let typed = cut::line(typed, 100);
    bail!(Usage(match named[..] {
        [only] => return Ok(only.clone()),
        [] if projects.is_empty() => "the board has no projects; name a repository instead".into(),
        [] => format!("there is no project `{typed}`; the projects are {}", choices(&projects)),
        _ => format!("several projects are called `{typed}`; give the id of one: {}", choices(named)),
    }))
}

fn covers(reached: &[String], repos: &[String]) -> bool {
    repos.iter().all(|repo| reached.contains(repo))
}

fn quoted(names: &[String]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" and ")
}

fn choices<'a>(projects: impl IntoIterator<Item = &'a Project>) -> String {
    let mut projects = projects.into_iter();
    let one = |Project { id, title, .. }: &Project| match id == title {
        true => format!("`{id}`"),
        false => format!("`{}` ({id})", cut::line(title, 80)),
    };
    let mut listed: Vec<_> = projects.by_ref().take(CHOICES_LISTED).map(one).collect();
    listed.extend(Some(projects.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
    listed.join(", ")
}
