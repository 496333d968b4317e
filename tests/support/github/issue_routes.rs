//! The operations on issues and labels, by their ids in the description.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::issue::Place;
use super::openapi::{self, Checked, Operation};
use super::project::{Project, WORKER};
use super::routes::{Query, invalid, page, refusal};

/// `None` for an operation that it lacks. `number` is that of an issue which exists, if the path has one.
pub fn answer(
    project: &mut Project,
    operation: &Operation,
    number: u64,
    query: &Query,
    body: &Value,
) -> Option<(u16, Value)> {
    let issues = |project: &Project, numbers: &[u64]| {
        let present = numbers.iter().filter(|other| project.issues[other].place != Place::Deleted);
        page(query, present.map(|other| project.issue_json(*other)))
    };
    let found = match operation.id {
        "issues/list-for-repo" => issues(project, &listed(project, query)),
        "issues/get" => project.issue_json(number),
        "issues/create" => return Some(create(project, body)),
        "issues/update" => update(project, number, body),
        "issues/create-comment" => {
            return Some(match body["body"].as_str()? {
                text if text.trim().is_empty() => invalid("The body cannot be blank"),
                text => (201, project.comment(WORKER, number, text)),
            });
        }
        "issues/list-comments" => {
            let comments = project.issue(number).comments.iter();
            page(
                query,
                comments.filter(|comment| is_since(query, comment["updated_at"].as_str().unwrap())).cloned(),
            )
        }
        "issues/list-events" => page(query, project.issue(number).events.clone()),
        "issues/list-labels-for-repo" => {
            page(query, project.labels.iter().map(|name| project.label_json(name)))
        }
        "issues/create-label" => {
            let name = body["name"].as_str()?;
            let is_colour = |text: &str| text.len() == 6 && text.chars().all(|c| c.is_ascii_hexdigit());
            let is_long = body["description"].as_str().is_some_and(|text| text.chars().count() > 100);
            if project.known_label(name).is_some() || !body["color"].as_str().is_none_or(is_colour) || is_long
            {
                return Some(invalid("The label exists, or its colour or description is invalid"));
            }
            project.labels.push(name.into());
            return Some((201, project.label_json(name)));
        }
        "issues/add-labels" => {
            names(body).for_each(|name| project.add_label(WORKER, number, name));
            project.labels_json(number)
        }
        "issues/remove-label" => {
            if !project.remove_label(WORKER, number, &operation.values["name"]) {
                return Some(refusal(404, "Label does not exist"));
            }
            project.labels_json(number)
        }
        "issues/list-dependencies-blocked-by" => issues(project, &project.issues[&number].blocked_by),
        "issues/list-sub-issues" => issues(project, &project.issues[&number].sub_issues),
        "issues/add-blocked-by-dependency" => {
            let Some((&other, _)) = project.issues.iter().find(|(_, other)| body["issue_id"] == other.id)
            else {
                return Some(refusal(404, "Not Found"));
            };
            if other == number || project.issue(number).blocked_by.contains(&other) {
                return Some(invalid("The dependency exists, or is the issue itself"));
            }
            project.issue(number).blocked_by.push(other);
            return Some((201, project.issue_json(number)));
        }
        _ => return None,
    };
    Some((200, found))
}

fn names(body: &Value) -> impl Iterator<Item = &str> {
    body["labels"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|label| label.as_str().or(label["name"].as_str()))
}

fn is_since(query: &Query, time: &str) -> bool {
    let read = |text: &str| chrono::DateTime::parse_from_rfc3339(text).expect("`since` is no time");
    query.get("since").is_none_or(|since| read(time) >= read(since))
}

/// Pull requests too, and the newest first by default.
fn listed(project: &Project, query: &Query) -> Vec<u64> {
    let parameter = |name: &str, default: &'static str| query.get(name).map_or(default, String::as_str);
    let wanted = project.issues.iter().filter(|(number, issue)| {
        issue.place == Place::Here
            && ["all", project.issue_json(**number)["state"].as_str().unwrap()]
                .contains(&parameter("state", "open"))
            && parameter("labels", "").split(',').all(|name| name.is_empty() || issue.has_label(name))
            && query.get("creator").is_none_or(|login| *login == issue.author)
            && is_since(query, &issue.updated_at)
    });
    let mut numbers: Vec<_> = wanted.map(|(number, _)| *number).collect();
    if parameter("sort", "created") == "updated" {
        numbers.sort_by_key(|number| &project.issues[number].updated_at);
    }
    if parameter("direction", "desc") == "desc" {
        numbers.reverse();
    }
    numbers
}

fn create(project: &mut Project, body: &Value) -> (u16, Value) {
    let [title, text] = ["title", "body"].map(|key| body[key].as_str().unwrap_or_default());
    if title.trim().is_empty() {
        return invalid("The title cannot be blank");
    }
    let number = project.open_issue(WORKER, title, text);
    // Without push access, labels are dropped silently.
    if !project.is_read_only {
        names(body).for_each(|name| project.add_label(WORKER, number, name));
    }
    (201, project.issue_json(number))
}

fn update(project: &mut Project, number: u64, body: &Value) -> Value {
    if let Some(title) = body["title"].as_str() {
        project.set_title(WORKER, number, title);
    }
    if let Some(text) = body["body"].as_str() {
        project.set_body(WORKER, number, text);
    }
    if let Some(state) = body["state"].as_str() {
        let reason = body["state_reason"].as_str().unwrap_or("completed");
        project.set_closed(WORKER, number, (state == "closed").then_some(reason));
    }
    if body["labels"].is_array() {
        for old in project.issue(number).labels.clone() {
            if !names(body).any(|name| name.eq_ignore_ascii_case(&old)) {
                project.remove_label(WORKER, number, &old);
            }
        }
        names(body).for_each(|name| project.add_label(WORKER, number, name));
    }
    project.issue_json(number)
}

/// Completes and checks an answer. Two of them the description gives only as a choice of schemas, and its
/// choice of events lacks `closed` and `reopened`.
pub fn checked(operation: &Operation, status: u16, body: Value) -> Checked<Value> {
    match (operation.id, status, body) {
        ("issues/update", 200, issue) => operation.answer(status, openapi::shaped("issue", issue)?),
        ("issues/list-events", 200, Value::Array(events)) => {
            let shaped = events.into_iter().map(|event| match event["event"].as_str().unwrap() {
                "closed" | "reopened" => openapi::shaped("issue-event", event),
                kind => openapi::shaped(&format!("{kind}-issue-event"), event),
            });
            shaped.collect()
        }
        (_, _, body) => operation.answer(status, body),
    }
}

/// The one GraphQL query that it knows: who last edited an issue. It is not checked against GitHub's schema.
pub fn graphql(project: &Project, request: &Value) -> Checked<Value> {
    let shape = r"^query\w*\(\$owner:String!,\$name:String!,\$number:Int!\)\{repository\(owner:\$owner,name:\$name\)\{issue\(number:\$number\)\{(.*)\}\}\}$";
    let query = request["query"].as_str().unwrap_or_default().replace(char::is_whitespace, "");
    let found =
        regex_lite::Regex::new(shape).unwrap().captures(&query).ok_or("the stand-in lacks this query")?;
    let variables = &request["variables"];
    let name = ["owner", "name"].map(|key| variables[key].as_str().unwrap_or_default()).join("/");
    let number = variables["number"].as_u64().ok_or("`number` is no Int")?;
    let is_here = name == project.name && !project.pulls.contains_key(&number);
    let Some(issue) = project.issues.get(&number).filter(|issue| is_here && issue.place == Place::Here)
    else {
        let error = json!({"type": "NOT_FOUND", "message": "Could not resolve to an Issue"});
        return Ok(json!({"data": {"repository": {"issue": null}}, "errors": [error]}));
    };
    let known = [
        ("title", json!(issue.title)),
        ("body", json!(issue.body)),
        ("lastEditedAt", json!(issue.edited.as_ref().map(|edited| &edited.0))),
        ("editor{login}", json!(issue.edited.as_ref().map(|edited| json!({"login": edited.1})))),
    ];
    let (mut rest, mut fields) = (&found[1], HashMap::new());
    while !rest.is_empty() {
        let field = known.iter().find(|(field, _)| rest.starts_with(field));
        let (field, value) = field.ok_or(format!("the stand-in lacks the field at `{rest}`"))?;
        fields.insert(field.trim_end_matches("{login}"), value);
        rest = &rest[field.len()..];
    }
    Ok(json!({"data": {"repository": {"issue": fields}}}))
}
