//! Runs a GraphQL document on the workspace: selections, filters, pages and Linear's limits.

use graphql_parser::query::{self, Definition, OperationDefinition, Selection};
use serde_json::{Map, Value, json};

use super::mutations;
use super::workspace::{Actor, Workspace, list};

type Field<'a> = query::Field<'a, &'a str>;
type Selections<'a> = query::SelectionSet<'a, &'a str>;

pub enum Stop {
    /// Linear's own answer: the error's type and message.
    Error(&'static str, String),
    /// The request is wrong, or the stand-in lacks what it asks for.
    Violation(String),
}

pub fn not_found(entity: &str) -> Stop {
    Stop::Error("invalid input", format!("Entity not found: {entity}"))
}

pub fn execute(workspace: &mut Workspace, text: &str, variables: &Value) -> Result<Value, Stop> {
    let document = query::parse_query::<&str>(text).map_err(|error| Stop::Violation(error.to_string()))?;
    let (selections, is_mutation) = match &document.definitions[..] {
        [Definition::Operation(OperationDefinition::Query(query))] => (&query.selection_set, false),
        [Definition::Operation(OperationDefinition::Mutation(mutation))] => (&mutation.selection_set, true),
        _ => return Err(Stop::Violation("it is not one named operation".into())),
    };
    if cost(selections, variables) > 10_000.0 {
        return Err(Stop::Violation("the query is too complex".into()));
    }
    let mut root = json!({});
    for field in fields(selections) {
        let arguments = arguments(field, variables);
        root[field.name] = match is_mutation {
            true => mutations::apply(workspace, field.name, &arguments)?,
            false => top(workspace, field.name, &arguments)?,
        };
    }
    select(&root, selections, variables)
}

fn top(workspace: &Workspace, name: &str, arguments: &Value) -> Result<Value, Stop> {
    Ok(match name {
        "viewer" => Actor::Me.user(),
        "organization" => json!({"urlKey": "acme"}),
        "teams" => json!(workspace.teams),
        "team" => workspace
            .teams
            .iter()
            .find(|team| team["id"] == arguments["id"])
            .ok_or(not_found("Team"))?
            .clone(),
        "issues" => workspace.issues.iter().rev().cloned().collect(),
        "issue" => workspace.issues[mutations::issue(workspace, &arguments["id"])?].clone(),
        "issueLabels" => json!(workspace.labels),
        _ => return Err(Stop::Violation(format!("there is no query {name}"))),
    })
}

fn fields<'a, 'b>(selections: &'b Selections<'a>) -> impl Iterator<Item = &'b Field<'a>> {
    selections.items.iter().map(|item| match item {
        Selection::Field(field) => field,
        _ => panic!("the stand-in has no fragments"),
    })
}

fn arguments(field: &Field, variables: &Value) -> Value {
    field.arguments.iter().map(|(name, value)| (name.to_string(), literal(value, variables))).collect()
}

fn literal<'a>(value: &query::Value<'a, &'a str>, variables: &Value) -> Value {
    match value {
        query::Value::Variable(name) => variables[name].clone(),
        query::Value::Int(number) => json!(number.as_i64()),
        query::Value::Boolean(flag) => json!(flag),
        query::Value::Object(entries) => {
            entries.iter().map(|(name, value)| (name.to_string(), literal(value, variables))).collect()
        }
        other => panic!("{other} belongs in a variable"),
    }
}

/// A tenth of a point for a value and one for an object, times the size of the page that holds it.
fn cost(selections: &Selections, variables: &Value) -> f64 {
    let of_field = |field: &Field| match field.selection_set.items.is_empty() {
        true => 0.1,
        false => {
            let is_paged = fields(&field.selection_set).any(|inner| inner.name == "nodes");
            let size =
                arguments(field, variables)["first"].as_f64().unwrap_or(if is_paged { 50.0 } else { 1.0 });
            1.0 + size * cost(&field.selection_set, variables)
        }
    };
    fields(selections).map(of_field).sum()
}

fn select(value: &Value, selections: &Selections, variables: &Value) -> Result<Value, Stop> {
    match value {
        Value::Array(items) => items.iter().map(|item| select(item, selections, variables)).collect(),
        Value::Object(object) if !selections.items.is_empty() => {
            let mut selected = Map::new();
            for field in fields(selections) {
                let missing = || Stop::Violation(format!("there is no field {}", field.name));
                let (value, inner) = (object.get(field.name).ok_or_else(missing)?, &field.selection_set);
                let value = match fields(inner).any(|inner| inner.name == "nodes") {
                    true => select(&page(list(value), &arguments(field, variables))?, inner, variables)?,
                    false => select(value, inner, variables)?,
                };
                selected.insert(field.name.into(), value);
            }
            Ok(selected.into())
        }
        Value::Object(_) => Err(Stop::Violation("an object needs a selection".into())),
        plain => Ok(plain.clone()),
    }
}

fn page(items: &[Value], arguments: &Value) -> Result<Value, Stop> {
    let known = ["first", "after", "filter", "includeArchived"];
    let size = arguments["first"].as_u64().unwrap_or(50) as usize;
    if size > 250 || arguments.as_object().unwrap().keys().any(|name| !known.contains(&name.as_str())) {
        return Err(Stop::Violation(format!("a list does not take {arguments}")));
    }
    let mut kept = Vec::new();
    for item in
        items.iter().filter(|item| item["archivedAt"].is_null() || arguments["includeArchived"] == true)
    {
        kept.extend(matches(item, &arguments["filter"])?.then_some(item));
    }
    let start = arguments["after"].as_str().map_or(0, |cursor| cursor.parse().unwrap()).min(kept.len());
    let end = (start + size).min(kept.len());
    let cursor = (start < end).then(|| end.to_string());
    Ok(json!({"nodes": kept[start..end], "pageInfo": {"hasNextPage": end < kept.len(), "endCursor": cursor}}))
}

fn matches(value: &Value, filter: &Value) -> Result<bool, Stop> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_string();
    let mut fits = true;
    for (key, wanted) in filter.as_object().into_iter().flatten() {
        fits &= match key.as_str() {
            "or" => list(wanted).iter().try_fold(false, |any, one| Ok(any | matches(value, one)?))?,
            "eq" => value == wanted,
            "in" => list(wanted).contains(value),
            "nin" => !list(wanted).contains(value),
            "gte" => text(value) >= text(wanted),
            "contains" => text(value).contains(&text(wanted)),
            "eqIgnoreCase" => text(value).to_lowercase() == text(wanted).to_lowercase(),
            "containsIgnoreCase" => text(value).to_lowercase().contains(&text(wanted).to_lowercase()),
            _ if value.is_null() => false,
            _ => {
                matches(value.get(key).ok_or(Stop::Violation(format!("there is no filter {key}")))?, wanted)?
            }
        };
    }
    Ok(fits)
}
