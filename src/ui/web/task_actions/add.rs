//! Files a task with the fields of `add`.

use std::sync::Arc;

use anyhow::{Result, bail};
use axum::Extension;
use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::json;

use super::history::Done;
use super::reply::reply;
use super::start::{Repeats, start};
use super::{Action, Form};
use crate::base::text::words;
use crate::config::{Config, Org, Usage};
use crate::ops::filing::{self, Filed, NewTask};
use crate::ops::report::wording;
use crate::ui::web::site::Site;

pub async fn add(Extension(site): Extension<Arc<Site>>, headers: HeaderMap, body: Bytes) -> Response {
    let started = Form::parse(&body).map(|form| {
        let repeats = if form.text("key").is_empty() { Repeats::Never } else { Repeats::Keyed };
        let label = format!("Adding {}", wording::quoted(form.text("title")));
        start(&site, Action::new("/add".into(), label, form), repeats, file)
    });
    reply(&headers, started.map_err(Into::into)).await
}

async fn file(site: Arc<Site>, form: Form) -> Result<Done> {
    let filled = |name| Some(form.text(name).trim()).filter(|value| !value.is_empty());
    let list = |name| -> Vec<String> {
        let values = form.all(name).into_iter().flat_map(|values| values.split([',', '\n']));
        values.map(str::trim).filter(|value| !value.is_empty()).map(String::from).collect()
    };
    let priority = filled("priority").map(str::parse).transpose();
    let task = NewTask {
        title: form.text("title").into(),
        body: form.text("body").into(),
        repos: list("repo"),
        project: filled("project").map(String::from),
        blocked_by: list("blocked_by"),
        priority: priority.map_err(|_| Usage("the priority must be a number".into()))?,
        is_ready: form.flag("ready")?,
    };
    let filed = filing::add(&site.config, chosen_org(&site.config, filled("org"))?, task).await?;
    Ok(Done { message: describe(&filed), details: json!(filed) })
}

fn chosen_org<'a>(config: &'a Config, typed: Option<&str>) -> Result<&'a Org> {
    match (typed, &config.orgs[..]) {
        (None, [only]) => Ok(only),
        (_, orgs) => match orgs.iter().find(|org| typed.is_some_and(|typed| words::same(typed, &org.name))) {
            Some(org) => Ok(org),
            None => {
                let names: Vec<_> = orgs.iter().map(|org| org.name.as_str()).collect();
                bail!(Usage(format!("`org` must be one of: {}", names.join(", "))))
            }
        },
    }
}

fn describe(filed: &Filed) -> String {
    let title = wording::quoted(&filed.title);
    match (&filed.task_id, filed.ready) {
        (Some(id), true) => format!("Added {title} as {id}. It is Ready."),
        (Some(id), false) => format!("Added {title} as {id}. It waits until you set its card to Ready."),
        (None, _) => format!(
            "{title} is queued: the board has not confirmed it yet. The worker's next poll files it, so do not add it again.{}",
            filed.error.as_ref().map(|error| format!(" The last try: {error}")).unwrap_or_default()
        ),
    }
}
