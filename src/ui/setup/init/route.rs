//! Finds the path of properties from a Notion task to its repositories.

use std::collections::{BTreeMap, VecDeque};

use super::infer::is_one_of;
use crate::base::text::words;
use crate::services::board::BoardResult;
use crate::services::board::notion::{Field, Kind, Outline, Survey};

const REPO_NAMES: [&str; 9] = [
    "repos",
    "repo",
    "repositories",
    "repository",
    "git repo",
    "github repo",
    "repo url",
    "repository url",
    "codebase",
];
const HOP_NAMES: [&str; 8] =
    ["project", "projects", "solution", "solutions", "product", "epic", "service", "component"];
const HOP_LIMIT: usize = 3;
const VISIT_LIMIT: usize = 40;

/// The properties that lead to a column of repositories, if there is one within reach.
pub async fn find(survey: &Survey, tracker: &Outline) -> Option<Vec<String>> {
    let mut read: BTreeMap<String, Option<Outline>> = BTreeMap::new();
    let mut pending = VecDeque::from([(tracker.clone(), Vec::<String>::new(), vec![tracker.id.clone()])]);
    let mut paths = Vec::new();
    for _ in 0..VISIT_LIMIT {
        let Some((here, path, passed)) = pending.pop_front() else { break };
        for field in &here.fields {
            let longer = [&path[..], std::slice::from_ref(&field.name)].concat();
            match &field.kind {
                _ if is_one_of(&field.name, &REPO_NAMES) => paths.push(longer),
                Kind::Relation(id) if path.len() < HOP_LIMIT && !passed.contains(id) => {
                    if !read.contains_key(id) && read.len() < VISIT_LIMIT {
                        let report = |error: &_| outln!("Cannot follow `{}`: {error}", field.name);
                        read.insert(id.clone(), survey.source(id).await.inspect_err(report).ok());
                    }
                    if let Some(Some(next)) = read.get(id) {
                        pending.push_back((
                            next.clone(),
                            longer,
                            [&passed[..], std::slice::from_ref(id)].concat(),
                        ));
                    }
                }
                _ => {}
            }
        }
    }
    best(paths)
}

/// Of the paths that end in the nearest column's name, prefers the one through project-like relations.
fn best(nearest_first: Vec<Vec<String>>) -> Option<Vec<String>> {
    let column = nearest_first.first()?.last()?.clone();
    let detour = |path: &Vec<String>| -> i32 {
        path.iter().map(|name| if is_one_of(name, &HOP_NAMES) { -1 } else { 2 }).sum()
    };
    let same_end = |path: &Vec<String>| path.last().is_some_and(|last| words::same(last, &column));
    nearest_first.into_iter().filter(same_end).min_by_key(detour)
}

pub fn field<'a>(outline: &'a Outline, name: &str) -> Option<&'a Field> {
    let exact = outline.fields.iter().find(|field| field.name == name);
    exact.or_else(|| outline.fields.iter().find(|field| words::same(&field.name, name)))
}

/// The database that a relation leads to.
pub async fn follow(survey: &Survey, from: &Outline, name: &str) -> Option<Outline> {
    let Kind::Relation(id) = &field(from, name)?.kind else { return None };
    survey.source(id).await.ok()
}

/// What the last property of the path holds, in each database on the way.
pub async fn named_repos(survey: &Survey, tracker: &str, path: &[String]) -> BoardResult<Vec<String>> {
    let Some((last, hops)) = path.split_last() else { return Ok(Vec::new()) };
    let mut on_the_way = vec![survey.database(tracker).await?];
    for hop in hops {
        if let Some(from) = on_the_way.iter().rfind(|outline| field(outline, hop).is_some()) {
            let next = follow(survey, from, hop).await;
            on_the_way.extend(next);
        }
    }
    let mut values = Vec::new();
    for outline in &on_the_way {
        match field(outline, last).map(|field| &field.kind) {
            Some(Kind::Relation(id)) => {
                let repos = survey.source(id).await?;
                if let Some(title) = repos.fields.iter().find(|field| field.kind == Kind::Title) {
                    values.extend(survey.values(id, &title.name).await?);
                }
            }
            Some(_) => values.extend(survey.values(&outline.id, last).await?),
            None => {}
        }
    }
    Ok(values.iter().flat_map(|value| value.split([',', ';', '\n'])).map(|name| name.trim().into()).collect())
}
