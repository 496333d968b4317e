//! Filters, sorts and cursors of a data source query.

use std::cmp::Ordering;

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::refusal::{Answer, array, id, invalid, only_keys, require, string};
use super::render::{self, strings};
use super::world::{Bot, Column, Page, Source, Version, World};

type Row<'a> = (&'a Page, &'a Version);
type Test = Box<dyn Fn(Row) -> bool>;
type Order = Box<dyn Fn(Row, Row) -> Ordering>;

pub fn run(world: &mut World, bot: &Bot, source_id: &str, body: &Value, only: &[String]) -> Answer {
    only_keys(body, &["filter", "sorts", "start_cursor", "page_size", "result_type", "in_trash"])?;
    let size = render::page_size(&body["page_size"])?;
    let (key, start) = match body.get("start_cursor") {
        Some(cursor) => {
            let parts =
                string(cursor, "start_cursor")?.strip_prefix("s:").and_then(|rest| rest.split_once(':'));
            let (key, start) = parts.unwrap_or_default();
            (key.to_string(), start.parse().unwrap_or_default())
        }
        None => {
            let mut rows = select(world, world.source(source_id), body)?;
            let (key, capped) = (world.new_id(), rows.len() > world.row_cap);
            rows.truncate(world.row_cap);
            world.cursors.push_front((key.clone(), rows, capped));
            world.cursors.truncate(256);
            (key, 0)
        }
    };
    let found = world.cursors.iter().find(|(known, ..)| *known == key);
    let (_, rows, capped) = found.ok_or_else(|| invalid("The start_cursor provided is invalid."))?;
    let pages = rows.iter().skip(start).take(size).map(|at| &world.pages[*at]);
    let results =
        pages.filter_map(|page| Some(render::page(world, bot, page, page.indexed(world.lag)?, only)));
    let more = start + size < rows.len();
    let mut list = render::list(
        "page_or_data_source",
        results.collect(),
        more.then(|| format!("s:{key}:{}", start + size)),
    );
    if *capped && !more {
        list["request_status"] =
            json!({"type": "incomplete", "incomplete_reason": "query_result_limit_reached"});
    }
    Ok(list)
}

fn select(world: &World, source: &Source, body: &Value) -> Answer<Vec<usize>> {
    let test = body.get("filter").map(|filter| test(source, filter, 0)).transpose()?;
    let sorts = body.get("sorts").map_or(Ok(&[][..]), |sorts| array(sorts, "sorts"))?;
    let orders = sorts.iter().map(|sort| order(source, sort)).collect::<Answer<Vec<_>>>()?;
    let in_trash = body["in_trash"] == true;
    let row = |at: &usize| Some((*at, (&world.pages[*at], world.pages[*at].indexed(world.lag)?)));
    // Newest first, so that nothing can rely on the order of an unsorted query.
    let mut rows: Vec<_> = source.rows.iter().rev().filter_map(row).collect();
    rows.retain(|(_, row)| row.1.in_trash == in_trash && test.as_ref().is_none_or(|test| test(*row)));
    rows.sort_by(|a, b| {
        orders.iter().fold(Ordering::Equal, |so_far, order| so_far.then_with(|| order(a.1, b.1)))
    });
    Ok(rows.into_iter().map(|(at, _)| at).collect())
}

fn named(source: &Source, name: &Value) -> Answer<Column> {
    let name = string(name, "property")?;
    source
        .column(name)
        .cloned()
        .ok_or_else(|| invalid(format!("Could not find property with name or id: {name}")))
}

fn timestamp(name: &Value) -> Answer<fn(Row) -> DateTime<Utc>> {
    match name.as_str() {
        Some("created_time") => Ok(|row| row.0.created),
        Some("last_edited_time") => Ok(|row| row.1.edited),
        _ => Err(invalid(format!("`{name}` is not a timestamp."))),
    }
}

fn test(source: &Source, filter: &Value, depth: usize) -> Answer<Test> {
    if let Some(key) = ["and", "or"].into_iter().find(|key| filter.get(key).is_some()) {
        require(depth < 2, "Compound filters nest two levels at most.")?;
        let parts = array(&filter[key], key)?.iter().map(|part| test(source, part, depth + 1));
        let parts = parts.collect::<Answer<Vec<_>>>()?;
        return Ok(match key {
            "and" => Box::new(move |row| parts.iter().all(|part| part(row))),
            _ => Box::new(move |row| parts.iter().any(|part| part(row))),
        });
    }
    if let Some(name) = filter.get("timestamp") {
        require(filter.get("property").is_none(), "A timestamp filter takes no property.")?;
        let (read, (operator, operand)) = (timestamp(name)?, condition(&filter[string(name, "timestamp")?])?);
        let text = string(operand, operator)?;
        let limit = text.parse::<DateTime<Utc>>().or(format!("{text}T00:00:00Z").parse());
        let (limit, holds) = (limit.map_err(|_| invalid("Not an ISO 8601 date."))?, comparison(operator)?);
        return Ok(Box::new(move |row| holds(read(row).cmp(&limit))));
    }
    let column = named(source, &filter["property"])?;
    let is_text = ["title", "rich_text", "url", "email"].contains(&column.kind.as_str());
    let given = filter.get(&column.kind).or(filter.get("rich_text").filter(|_| is_text));
    let mismatch = || invalid(format!("The property type {} does not match the filter.", column.kind));
    let (operator, operand) = condition(given.ok_or_else(mismatch)?)?;
    let (operator, negated) = match operator {
        "does_not_equal" => ("equals", true),
        "does_not_contain" => ("contains", true),
        "is_not_empty" => ("is_empty", true),
        other => (other, false),
    };
    let holds = cell_test(&column, is_text, operator, operand)?;
    Ok(Box::new(move |row| holds(row.1.cell(&column.id)) != negated))
}

type CellTest = Box<dyn Fn(&Value) -> bool>;

fn cell_test(column: &Column, is_text: bool, operator: &str, operand: &Value) -> Answer<CellTest> {
    let lower = |cell: &Value| cell.as_str().unwrap_or_default().to_lowercase();
    let any_of = |wanted: Vec<String>| -> CellTest {
        Box::new(move |cell| strings(cell).iter().any(|name| wanted.iter().any(|wanted| wanted == name)))
    };
    let (needle, operand) = (lower(operand), operand.clone());
    Ok(match (column.kind.as_str(), operator) {
        (_, "is_empty") => Box::new(|cell| !cell.is_number() && strings(cell).is_empty()),
        (_, "equals") if is_text => Box::new(move |cell| *cell == operand),
        (_, "contains") if is_text => Box::new(move |cell| lower(cell).contains(&needle)),
        (_, "starts_with") if is_text => Box::new(move |cell| lower(cell).starts_with(&needle)),
        (_, "ends_with") if is_text => Box::new(move |cell| lower(cell).ends_with(&needle)),
        ("status" | "select", "equals") | ("multi_select", "contains") => {
            let wanted: Vec<String> = strings(&operand).into_iter().map(String::from).collect();
            let known = wanted.iter().all(|name| column.options.contains(name));
            require(known, &format!("{} option {operand} not found for {}.", column.kind, column.name))?;
            any_of(wanted)
        }
        ("relation", "contains") => any_of(vec![id(string(&operand, operator)?)?]),
        ("checkbox", "equals") => Box::new(move |cell| (*cell == true) == (operand == true)),
        ("number" | "unique_id", _) => {
            let limit = operand.as_f64().ok_or_else(|| invalid(format!("{operator} should be a number.")))?;
            let holds = comparison(operator)?;
            let number = |cell: &Value| cell.as_f64().or(cell["number"].as_f64());
            Box::new(move |cell| number(cell).is_some_and(|number| holds(number.total_cmp(&limit))))
        }
        (kind, _) => return Err(invalid(format!("{operator} is no condition for a {kind} property."))),
    })
}

fn condition(value: &Value) -> Answer<(&str, &Value)> {
    let only = value.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.iter().next());
    only.map(|(key, operand)| (key.as_str(), operand))
        .ok_or_else(|| invalid("A filter takes exactly one condition."))
}

fn comparison(operator: &str) -> Answer<fn(Ordering) -> bool> {
    Ok(match operator {
        "equals" => Ordering::is_eq,
        "before" | "less_than" => Ordering::is_lt,
        "after" | "greater_than" => Ordering::is_gt,
        "on_or_before" | "less_than_or_equal_to" => Ordering::is_le,
        "on_or_after" | "greater_than_or_equal_to" => Ordering::is_ge,
        _ => return Err(invalid(format!("{operator} is not a comparison."))),
    })
}

fn order(source: &Source, sort: &Value) -> Answer<Order> {
    let ascending: Order = if let Some(name) = sort.get("timestamp") {
        let read = timestamp(name)?;
        Box::new(move |a, b| read(a).cmp(&read(b)))
    } else {
        let column = named(source, &sort["property"])?;
        Box::new(move |a, b| {
            let (a, b) = (a.1.cell(&column.id), b.1.cell(&column.id));
            let option =
                |cell: &Value| column.options.iter().position(|name| cell == name).map(|at| at as f64);
            let rank = |cell: &Value| cell.as_f64().or(option(cell)).unwrap_or(f64::MAX);
            rank(a).total_cmp(&rank(b)).then_with(|| a.as_str().cmp(&b.as_str()))
        })
    };
    match sort["direction"].as_str() {
        Some("ascending") => Ok(ascending),
        Some("descending") => Ok(Box::new(move |a, b| ascending(b, a))),
        _ => Err(invalid("direction should be `ascending` or `descending`.")),
    }
}
