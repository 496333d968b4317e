//! Accept, Send back and Start afresh. Each names the state of the task that the person saw.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use axum::Extension;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde_json::json;

use super::history::Done;
use super::reply::reply;
use super::start::{self, Repeats};
use super::{Action, Form};
use crate::config::Usage;
use crate::model::{Kind, Outcome, Run, RunKey};
use crate::ops::merging::Merging;
use crate::ops::report::wording;
use crate::store::runs;
use crate::ui::web::site::{Failure, Site, task_path};

type TaskPath = Path<(String, String)>;

pub async fn accept(
    Extension(site): Extension<Arc<Site>>,
    path: TaskPath,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    reply(&headers, start(&site, path, &body, "Accepting", merge).await).await
}

pub async fn send_back(
    Extension(site): Extension<Arc<Site>>,
    path: TaskPath,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    reply(&headers, start(&site, path, &body, "Sending back", give_feedback).await).await
}

async fn start<F: Future<Output = Result<String>>>(
    site: &Arc<Site>,
    Path((org, id)): TaskPath,
    body: &[u8],
    doing: &str,
    work: impl FnOnce(Arc<Site>, Run, Form) -> F + Send + 'static,
) -> Result<Arc<Action>, Failure> {
    let (form, key) = (Form::parse(body)?, RunKey::new(&org, Kind::Task, &id));
    let run = site.in_background(move |site| Ok(site.reader.read(|db| runs::latest(db, &key))?)).await?;
    let run =
        run.ok_or_else(|| Failure(StatusCode::NOT_FOUND, "No such task has run on this host.".into()))?;
    let action = Action::new(task_path(&org, &id), format!("{doing} {}", wording::quoted(&run.title)), form);
    Ok(start::start(site, action, Repeats::Verdict, |site, form| async move {
        work(site, run, form).await.map(|message| Done { message, details: json!({}) })
    }))
}

async fn merge(site: Arc<Site>, run: Run, form: Form) -> Result<String> {
    let (version, pushes, force) = (form.text("version").trim(), form.flag("push")?, form.flag("force")?);
    if version.is_empty() {
        bail!(Usage("send `version`, as the task's JSON has it".into()));
    }
    if let Some(outcome) = run.outcome.filter(|outcome| !force && *outcome != Outcome::Done) {
        bail!("it is {}; look at it, and confirm with `force` to accept it all the same", outcome.name());
    }
    let merging = Merging::open((*site.config).clone(), "accept")?;
    let said = merging.accept_version(&run, Some(version), pushes, force).await?;
    Ok(format!("Accepted {}. {said}", wording::quoted(&run.title)))
}

async fn give_feedback(site: Arc<Site>, run: Run, form: Form) -> Result<String> {
    let seen = form.text("run").trim();
    if seen.is_empty() {
        bail!(Usage("send `run`, the id of the task's latest run".into()));
    }
    ensure!(seen == run.id, "it has run again since it was shown; reload the page, and read the new report");
    crate::ops::send_back::send_back(&site.config, &run, &form.feedback(), form.flag("fresh")?, None).await
}
