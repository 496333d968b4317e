//! Checks and stores the property values and the columns that a request carries.

use std::collections::BTreeMap;

use serde_json::Value;

use super::refusal::{Answer, array, id, invalid, require, rich_text, string};
use super::render::{option_id, strings};
use super::world::{Column, Source, World};

/// The cells by column id. An unknown select option is created, as Notion does.
pub fn cells(world: &mut World, source_id: &str, properties: &Value) -> Answer<BTreeMap<String, Value>> {
    let source = world.source(source_id);
    let mut cells = BTreeMap::new();
    for (name, value) in properties.as_object().into_iter().flatten() {
        let column =
            source.column(name).ok_or_else(|| invalid(format!("{name} is not a property that exists.")))?;
        let expected = || invalid(format!("{} is expected to be {}.", column.name, column.kind));
        cells.insert(column.id.clone(), cell(world, column, value.get(&column.kind).ok_or_else(expected)?)?);
    }
    learn_options(world.source_mut(source_id), &cells);
    Ok(cells)
}

pub fn learn_options(source: &mut Source, cells: &BTreeMap<String, Value>) {
    for column in source.columns.iter_mut().filter(|column| column.kind.ends_with("select")) {
        for name in cells.get(&column.id).map(strings).unwrap_or_default() {
            if !column.options.iter().any(|option| option == name) {
                column.options.push(name.into());
            }
        }
    }
}

fn cell(world: &World, column: &Column, value: &Value) -> Answer {
    match column.kind.as_str() {
        "title" | "rich_text" => rich_text(value).map(Value::from),
        "status" | "select" | "number" | "url" | "date" if value.is_null() => Ok(Value::Null),
        "status" | "select" => option(column, value),
        "multi_select" => array(value, "multi_select")?.iter().map(|item| option(column, item)).collect(),
        "relation" => array(value, "relation")?.iter().map(|item| link(world, column, item)).collect(),
        "number" if value.is_number() => Ok(value.clone()),
        "checkbox" if value.is_boolean() => Ok(value.clone()),
        "date" if value["start"].is_string() => Ok(value.clone()),
        "url" if value.as_str().is_some_and(|url| (1..=2000).contains(&url.len())) => Ok(value.clone()),
        kind => Err(invalid(format!("`{value}` is no value for the {kind} property {}.", column.name))),
    }
}

fn option(column: &Column, value: &Value) -> Answer {
    if let Some(id) = value["id"].as_str() {
        let known = column.options.iter().find(|name| option_id(column, name) == id);
        return known
            .map(|name| name.as_str().into())
            .ok_or_else(|| invalid(format!("No option has the id {id}.")));
    }
    let name = string(&value["name"], "name")?;
    let exists = column.options.iter().any(|option| option == name);
    require(
        exists || column.kind != "status",
        &format!("Invalid status option. \"{name}\" does not exist."),
    )?;
    require(!name.contains(','), "Invalid select option, commas not allowed.")?;
    Ok(name.into())
}

fn link(world: &World, column: &Column, item: &Value) -> Answer {
    let id = id(string(&item["id"], "relation.id")?)?;
    let fits = world.positions.get(&id).is_some_and(|at| world.pages[*at].source == column.target);
    require(fits, &format!("{id} is not a page of the database that {} relates to.", column.name))?;
    Ok(id.into())
}

/// Adds, changes, renames or (for `null`) removes columns.
pub fn change_columns(world: &mut World, mut columns: Vec<Column>, changes: &Value) -> Answer<Vec<Column>> {
    for (name, change) in changes.as_object().into_iter().flatten() {
        let at = columns.iter().position(|column| column.name == *name || column.id == *name);
        match (at, change) {
            (Some(at), Value::Null) => drop(columns.remove(at)),
            (Some(at), _) => {
                if let Ok(changed) = column(world, &columns[at].name, change) {
                    columns[at] = Column { id: columns[at].id.clone(), ..changed };
                }
                if let Some(name) = change["name"].as_str() {
                    columns[at].name = name.into();
                }
            }
            (None, _) => columns.push(column(world, name, change)?),
        }
    }
    let titles = columns.iter().filter(|column| column.kind == "title").count();
    require(titles == 1, "A data source needs exactly one title property.")?;
    Ok(columns)
}

fn column(world: &mut World, name: &str, change: &Value) -> Answer<Column> {
    let is_kind = |key: &&String| !["name", "type", "description"].contains(&key.as_str());
    let kind = change.as_object().and_then(|fields| fields.keys().find(is_kind));
    let kind = kind.ok_or_else(|| invalid(format!("{name} should have a type.")))?;
    let details = &change[kind];
    let options = details["options"].as_array().into_iter().flatten();
    let options =
        options.map(|option| string(&option["name"], "name").map(String::from)).collect::<Answer<_>>()?;
    let mut target = None;
    if kind == "relation" {
        let source = id(string(&details["data_source_id"], "relation.data_source_id")?)?;
        require(
            world.sources.iter().any(|known| known.id == source),
            "The related data source does not exist.",
        )?;
        let has_form = details.get("single_property").or(details.get("dual_property")).is_some();
        require(has_form, "relation.single_property or relation.dual_property should be defined.")?;
        target = Some(source);
    }
    world.ids_made += 1;
    let id = if kind == "title" { "title".into() } else { format!("p{:x}%3D", world.ids_made) };
    Ok(Column { id, name: name.into(), kind: kind.clone(), options, target })
}

/// A data source in `database`, or in a new one. Returns its id.
pub fn add_source(world: &mut World, database: Option<&str>, name: &str, columns: &Value) -> Answer<String> {
    let columns = change_columns(world, Vec::new(), columns)?;
    let (id, database) = (world.new_id(), database.map_or_else(|| world.new_id(), String::from));
    let source = Source {
        id: id.clone(),
        database,
        name: name.into(),
        columns,
        rows: vec![],
        shared: true,
        bots: vec![],
    };
    world.sources.push(source);
    Ok(id)
}
