//! Creates the Notion databases under a page.

use anyhow::{Context, Result};

use super::Options;
use super::ask::question;
use super::bindings::Bindings;
use super::setup::Setup;
use crate::config::link;
use crate::config::schema::Stage;
use crate::services::board::notion::{Field, Kind, Outline, Survey};

const CLEANUP_HINT: &str = "delete what was created on that page before you run `init` again";

pub async fn create_all(setup: &Setup, options: &Options, survey: &Survey) -> Result<Bindings> {
    let page = parent(setup, options, survey, None).await?;
    let projects = create(survey, &page, "Projects", [("Name", Kind::Title), ("Repos", Kind::Tags)]).await?;
    let columns = [
        ("Name", Kind::Title),
        ("Status", choice(&Stage::ALL.map(Stage::default_name))),
        ("Priority", choice(&["Urgent", "High", "Medium", "Low"])),
        ("Project", Kind::Relation(projects.id.clone())),
        ("Repos", Kind::Tags),
    ];
    let mut tracker = create(survey, &page, "Tasks", columns).await.context(CLEANUP_HINT)?;
    let blocked_by = Field { name: "Blocked by".into(), kind: Kind::Relation(tracker.id.clone()) };
    survey
        .add_field(&mut tracker, blocked_by)
        .await
        .context("cannot add `Blocked by`")
        .context(CLEANUP_HINT)?;
    Ok(Bindings {
        activity_log: activity_log(survey, &page, &tracker).await.context(CLEANUP_HINT)?,
        tracker,
        anchor: Some(projects),
        status: "Status".into(),
        stages: Stage::ALL.map(|stage| (stage, stage.default_name().into())).into(),
        workplace_path: vec!["Project".into(), "Repos".into()],
    })
}

pub async fn parent(
    setup: &Setup,
    options: &Options,
    survey: &Survey,
    default: Option<&str>,
) -> Result<String> {
    let which = question("--parent", &options.parent, "The link to the page to create databases under");
    let check = async |text: &str| {
        let id = link::page_id(text).ok_or("this names no page; in Notion, use Copy link")?;
        survey.check_page(&id).await.map(|()| id).map_err(|error| error.to_string())
    };
    setup.asker.ask(which.or(default), check).await
}

pub async fn activity_log(survey: &Survey, page: &str, tracker: &Outline) -> Result<Outline> {
    let columns = [
        ("Name", Kind::Title),
        ("Session", Kind::Text),
        ("Status", choice(&["Draft", "Final"])),
        ("Task", Kind::Relation(tracker.id.clone())),
    ];
    create(survey, page, "Activity Log", columns).await
}

fn choice(options: &[&str]) -> Kind {
    Kind::Choice(options.iter().map(|name| name.to_string()).collect())
}

async fn create<const N: usize>(
    survey: &Survey,
    page: &str,
    title: &str,
    columns: [(&str, Kind); N],
) -> Result<Outline> {
    let fields = columns.map(|(name, kind)| Field { name: name.into(), kind }).into();
    let created =
        survey.create(page, title, fields).await.with_context(|| format!("cannot create {title}"))?;
    outln!("Created {title}: {}", created.link);
    Ok(created)
}
