//! The operations that the stand-in has, by their ids in the description.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::issue::{ELSEWHERE, Place};
use super::issue_routes;
use super::openapi::Operation;
use super::project::{Job, OUTSIDER, Project, Pull, WORKER, WRITER, user};

pub type Query = HashMap<String, String>;

pub fn refusal(status: u16, message: &str) -> (u16, Value) {
    (status, json!({"message": message}))
}

pub fn invalid(message: &str) -> (u16, Value) {
    (422, json!({"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]}))
}

pub fn page(query: &Query, all: impl IntoIterator<Item = Value>) -> Value {
    let number = |name: &str, default: usize| query.get(name).map_or(default, |text| text.parse().unwrap());
    let size = number("per_page", 30).min(100);
    all.into_iter().skip((number("page", 1) - 1) * size).take(size).collect()
}

fn job(job: &Job, more: Value) -> Value {
    let mut fields = json!({"id": job.id, "name": job.name, "status": "in_progress", "conclusion": null});
    if job.conclusion != "pending" {
        (fields["status"], fields["conclusion"]) = (json!("completed"), json!(job.conclusion));
    }
    fields["html_url"] = json!(format!("https://github.example.invalid/job/{}", job.id));
    fields.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    fields
}

/// `None` for an operation that it lacks.
pub fn answer(
    project: &mut Project,
    operation: &Operation,
    query: &Query,
    body: &Value,
) -> Option<(u16, Value)> {
    let value = |name: &str| operation.values.get(name).map_or("", String::as_str);
    let number = value("pull_number").parse::<u64>().or(value("issue_number").parse()).ok();
    let name = format!("{}/{}", value("owner"), value("repo"));
    let place = number.and_then(|number| project.issues.get(&number)).map(|issue| issue.place);
    if name == ELSEWHERE && place == Some(Place::Transferred) {
        return issue_routes::answer(project, operation, number?, query, body);
    }
    let is_other = !value("repo").is_empty() && name != project.name;
    let is_no_pull = value("pull_number").parse().is_ok_and(|number| !project.pulls.contains_key(&number));
    if is_other || is_no_pull || (number.is_some() && place.is_none()) {
        return Some(refusal(404, "Not Found"));
    }
    match place {
        Some(Place::Deleted) => return Some(refusal(410, "This issue was deleted")),
        Some(Place::Transferred) => return Some(refusal(301, "Moved Permanently")),
        _ => {}
    }
    let is_over =
        |key: &str, limit: usize| body[key].as_str().is_some_and(|text| text.chars().count() > limit);
    if is_over("title", 256) || is_over("body", 65_536) {
        return Some(invalid("The text is too long"));
    }
    let number = number.unwrap_or_default();
    let found = match operation.id {
        "pulls/create" => return Some(create(project, body)),
        "pulls/merge" => return Some(merge(project, number, body)),
        "users/get-authenticated" => {
            let mut own = user(WORKER);
            let texts = "node_id avatar_url gravatar_id url html_url followers_url following_url gists_url \
                starred_url subscriptions_url organizations_url repos_url events_url received_events_url name \
                company blog location email bio created_at updated_at";
            texts.split(' ').for_each(|name| own[name] = json!(""));
            ["public_repos", "public_gists", "followers", "following"]
                .iter()
                .for_each(|name| own[name] = json!(0));
            (own["site_admin"], own["hireable"]) = (json!(false), json!(false));
            own
        }
        "repos/get" => json!({
            "full_name": project.name, "html_url": format!("{}/{}", project.url, project.name),
            "default_branch": "main", "has_issues": true,
            "permissions": {"admin": false, "pull": true, "push": !project.is_read_only},
            "allow_squash_merge": !project.forbids_squash, "allow_merge_commit": true,
        }),
        "repos/get-collaborator-permission-level" => match value("username") {
            WORKER | WRITER => json!({"permission": "write"}),
            OUTSIDER => json!({"permission": "read"}),
            _ => return Some(refusal(404, "That is not a user")),
        },
        "pulls/list" => {
            let state = query.get("state").map_or("open", String::as_str);
            let is_wanted = |pull: &Pull| {
                query.get("head").is_none_or(|head| *head == format!("{}:{}", value("owner"), pull.branch))
                    && (state == "all" || (state == "open") == pull.last_head.is_none())
            };
            let wanted = project.pulls.iter().filter(|(_, pull)| is_wanted(pull));
            page(query, wanted.map(|(number, _)| project.summary(*number)))
        }
        "pulls/get" => project.details(number),
        "pulls/update" => {
            let pull = project.pull(number);
            for (key, field) in
                [("title", &mut pull.title), ("body", &mut pull.body), ("base", &mut pull.base)]
            {
                body[key].as_str().into_iter().for_each(|text| *field = text.into());
            }
            project.details(number)
        }
        "pulls/list-reviews" => page(query, project.pull(number).reviews.clone()),
        "pulls/list-review-comments" => page(query, project.pull(number).inline.clone()),
        "repos/get-combined-status-for-ref" => {
            let own = project.statuses.iter().filter(|(commit, _)| commit == value("ref"));
            json!({"state": "pending", "statuses": page(query, own.map(|(_, status)| status.clone()))})
        }
        "checks/list-for-ref" => {
            let own = project.jobs.iter().filter(|job| job.commit == value("ref"));
            json!({"check_runs": page(query, own.map(|own| job(own, json!({"app": {"slug": "github-actions"}}))))})
        }
        "actions/list-workflow-runs-for-repo" => {
            let own =
                project.jobs.iter().filter(|job| query.get("head_sha").is_none_or(|sha| *sha == job.commit));
            json!({"workflow_runs": page(query, own.map(|own| job(own, json!({"workflow_id": own.id}))))})
        }
        "actions/list-jobs-for-workflow-run" => {
            let own = project.jobs.iter().filter(|job| job.id.to_string() == value("run_id"));
            json!({"jobs": page(query, own.map(|own| job(own, json!({}))))})
        }
        "actions/download-job-logs-for-workflow-run" => return Some((302, Value::Null)),
        _ => return issue_routes::answer(project, operation, number, query, body),
    };
    Some((200, found))
}

fn create(project: &mut Project, body: &Value) -> (u16, Value) {
    let [branch, base, title, text] =
        ["head", "base", "title", "body"].map(|key| body[key].as_str().unwrap_or_default().to_string());
    if title.is_empty() || project.tip(&branch).is_none() || project.tip(&base).is_none() {
        return invalid("The title, the head or the base is invalid");
    }
    if project.pulls.values().any(|pull| pull.branch == branch && pull.last_head.is_none()) {
        return invalid("A pull request already exists");
    }
    let number = project.open_issue(WORKER, &title, &text);
    project.pulls.insert(
        number,
        Pull { branch, base, title, body: text, is_draft: body["draft"] == true, ..Pull::default() },
    );
    (201, project.details(number))
}

fn merge(project: &mut Project, number: u64, body: &Value) -> (u16, Value) {
    let text = |key: &str| body[key].as_str().unwrap_or_default();
    let (method, pull) = (body["merge_method"].as_str().unwrap_or("merge"), project.pull(number));
    if pull.is_draft || pull.last_head.is_some() || (method == "squash" && project.forbids_squash) {
        return refusal(405, "Pull Request is not mergeable");
    }
    if body["sha"].as_str().is_some_and(|sha| sha != project.head(number)) {
        return refusal(409, "Head branch was modified");
    }
    match project.merge(number, method, &format!("{}\n\n{}", text("commit_title"), text("commit_message"))) {
        Some(commit) => (200, json!({"sha": commit, "merged": true})),
        None => refusal(405, "Pull Request is not mergeable"),
    }
}
