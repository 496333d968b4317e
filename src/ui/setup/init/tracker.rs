//! Binds a Notion tracker that exists. It asks where it cannot infer, and changes no column.

use anyhow::Result;

use super::ask::question;
use super::bindings::Bindings;
use super::setup::Setup;
use super::{Options, infer, new_databases, route};
use crate::base::text::words;
use crate::config::link;
use crate::config::schema::Stage;
use crate::services::board::notion::{Field, Outline, Survey};
use crate::ui::terminal;

pub async fn bind(setup: &Setup, options: &Options, survey: &Survey) -> Result<Bindings> {
    let which = question("--tracker", &options.tracker, "The link to the database of tasks");
    let tracker = setup.asker.ask(which, async |text| database(survey, text).await).await?;
    let status = status(setup, options, &tracker).await?;
    let stages = stages(setup, options, &status).await?;
    let workplace_path = workplace_path(setup, options, survey, &tracker).await?;
    let anchor = match &workplace_path[..] {
        [first, _, ..] => route::follow(survey, &tracker, first).await,
        _ => None,
    };
    let activity_log = activity_log(setup, options, survey, &tracker).await?;
    let bindings = Bindings { tracker, activity_log, anchor, status: status.name, stages, workplace_path };
    outln!("The bindings:\n  {}", bindings.yaml().replace('\n', "\n  "));
    Ok(bindings)
}

async fn database(survey: &Survey, text: &str) -> Result<Outline, String> {
    let id =
        link::collection_id(text).ok_or("this names no database; open it as a full page, then Copy link")?;
    survey.database(&id).await.map_err(|error| error.to_string())
}

async fn status(setup: &Setup, options: &Options, tracker: &Outline) -> Result<Field> {
    let is_choice = |field: &&Field| !infer::options(field).is_empty();
    let names: Vec<_> = tracker.fields.iter().filter(is_choice).map(|field| field.name.as_str()).collect();
    let names = if names.is_empty() { "it has no status or select".into() } else { names.join(", ") };
    let text = format!("The property that holds a task's status ({names})");
    let guess = infer::status(tracker).map(|field| field.name.as_str());
    let which = question("--status-property", &options.status_property, &text).guessed(guess);
    let check = async |name: &str| {
        let found = route::field(tracker, name).filter(is_choice).cloned();
        found.ok_or_else(|| format!("`{name}` is no status or select of the tracker ({names})"))
    };
    setup.asker.ask(which, check).await
}

async fn stages(setup: &Setup, options: &Options, status: &Field) -> Result<Vec<(Stage, String)>> {
    let (mut free, mut stages) = (infer::options(status).to_vec(), Vec::new());
    for (stage, flag, given, meaning) in [
        (Stage::Ready, "--ready", &options.ready, "releases a task to the worker"),
        (Stage::InProgress, "--in-progress", &options.in_progress, "the worker sets when it starts"),
        (Stage::Review, "--review", &options.review, "the worker sets when it is done"),
    ] {
        let (guess, listed) = (infer::stage(stage, free.iter()), free.join(", "));
        let hint = if guess.is_some() { "" } else { "; if none fits, add one in Notion and start again" };
        let text = format!("The status that {meaning} ({listed}{hint})");
        // Every Ready card will be run, so the guess for Ready is always confirmed.
        let which = question(flag, given, &text);
        let which = if stage == Stage::Ready { which.or(guess) } else { which.guessed(guess) };
        let check = async |name: &str| {
            let found = free.iter().find(|option| words::same(option, name));
            let found = found.or(free.iter().find(|option| {
                words::slug(option, 100) == words::slug(name, 100) && name.is_ascii() && !name.is_empty()
            }));
            found
                .cloned()
                .ok_or_else(|| format!("`{name}` is not one of {listed}; choose one, or add it in Notion"))
        };
        let name = setup.asker.ask(which, check).await?;
        free.retain(|option| *option != name);
        stages.push((stage, name));
    }
    for stage in [Stage::Unreleased, Stage::Blocked, Stage::Done] {
        // Left out, it would have its default name, which may now mean another stage.
        let is_taken = stages.iter().any(|(_, name)| words::same(name, stage.default_name()));
        let name = infer::stage(stage, free.iter()).map(String::from);
        stages.extend(name.or(is_taken.then(|| format!("(no {})", stage.key()))).map(|name| (stage, name)));
    }
    Ok(stages)
}

async fn workplace_path(
    setup: &Setup,
    options: &Options,
    survey: &Survey,
    tracker: &Outline,
) -> Result<Vec<String>> {
    if options.workplace_path.is_none() {
        if let Some(path) = route::find(survey, tracker).await {
            return Ok(path);
        }
        terminal::line(
            "No column seems to name a task's repository. If none does, add a multi-select `Repos` in Notion.",
        );
    }
    let text = "The properties from a task to its repositories, with commas between";
    let answer =
        setup.asker.text(question("--workplace-path", &options.workplace_path, text).or("Repos")).await?;
    Ok(answer.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect())
}

async fn activity_log(
    setup: &Setup,
    options: &Options,
    survey: &Survey,
    tracker: &Outline,
) -> Result<Outline> {
    let shared =
        if options.activity_log.is_some() { Vec::new() } else { survey.shared().await.unwrap_or_default() };
    let guess = infer::activity_log(tracker, &shared);
    let name = guess.map(|log| log.title.trim());
    let text = "The link to the database for journal entries, or `create`";
    let check = async |answer: &str| match answer {
        _ if Some(answer) == name => Ok(guess.cloned()),
        _ if words::same(answer, "create") => Ok(None),
        _ => match database(survey, answer).await? {
            log if log.id == tracker.id => {
                Err("that is the tracker; entries need a database of their own".into())
            }
            log => Ok(Some(log)),
        },
    };
    match setup.asker.ask(question("--activity-log", &options.activity_log, text).or(name), check).await? {
        Some(log) => Ok(log),
        None => {
            let page = new_databases::parent(setup, options, survey, tracker.parent.as_deref()).await?;
            new_databases::activity_log(survey, &page, tracker).await
        }
    }
}
