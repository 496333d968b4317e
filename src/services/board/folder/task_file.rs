//! A task file's text as a card, and the same text with another status.

use std::path::Path;

use chrono::{NaiveDate, NaiveDateTime};

use super::header::Header;
use super::{route, strays};
use crate::base::clock::Time;
use crate::base::text::{cut, encoding, words};
use crate::config::schema::Schema;
use crate::config::table::Read;
use crate::config::{Problem, card_settings, front_matter, paths, yaml};
use crate::services::board::Card;

const TITLE_LIMIT: usize = 2000;
const FRONT_MATTER_LIMIT: usize = 256 << 10;

/// `None` for Markdown that is not meant as a task. `age` counts unless the file says when it was created.
pub fn parse(schema: &Schema, id: &str, file: &Path, text: &str, age: Time) -> Read<Option<Card>> {
    let names = &schema.properties;
    let key = words::fold(&names.status);
    if front_matter::front_matter(text).is_some_and(|block| block.yaml.len() > FRONT_MATTER_LIMIT) {
        let cause =
            format!("its front matter is past the limit of {}", words::bytes(FRONT_MATTER_LIMIT as u64));
        return Err(Problem::new(file, "", cause, "move long text below the front matter"));
    }
    let Some(header) = Header::of(file, text) else {
        let fix =
            format!("start the file with a `---` line, then `title:` and `{key}:`, then another `---` line");
        let problem = Problem::new(file, "line 1", "its front matter is missing or not closed", fix);
        return if starts_like_a_task(text, &key) { Err(problem) } else { Ok(None) };
    };
    if header.field(&names.status)?.is_none() {
        let task_keys = [&names.priority, &names.blocked_by].into_iter().chain(&schema.workplace_path);
        let task_keys: Vec<_> = task_keys.map(|key| words::fold(key)).collect();
        let is_task_key =
            |found: String| task_keys.contains(&found) || strsim::osa_distance(&found, &key) <= 2;
        let front = text.strip_suffix(header.rest).unwrap_or(text);
        let is_task = header.fields.iter().map(|field| words::fold(field.key)).any(is_task_key)
            || words::fold(front).contains(&key);
        let fix = format!("add a line such as `{key}: Ready` to the front matter, with no indentation");
        return if is_task {
            Err(Problem::new(file, "", format!("it has no `{key}`"), fix))
        } else {
            Ok(None)
        };
    }
    let status = header.one(&names.status)?.unwrap_or_default();
    let heading =
        || front_matter::lines(header.rest.trim_start()).next()?.1.strip_prefix("# ").map(String::from);
    let title = header.prose("title")?.or_else(heading).unwrap_or_else(|| id.to_string());
    let not_a_task = strays::reason(id, &title, header.rest);
    let created = header.one("created").ok().flatten().and_then(|text| time(&text));
    Ok(Some(Card {
        id: id.to_string(),
        title: cut::line(&title, TITLE_LIMIT),
        url: paths::text(file),
        stage: schema.stages.of(&status),
        status,
        priority: header.one(&names.priority)?.and_then(|text| priority(&text)),
        created: created.unwrap_or(age),
        blocked_by: header.names(&names.blocked_by)?,
        route: route::read(&header, &schema.workplace_path)?,
        settings: settings(schema, &header),
        last_editor: None,
        not_a_task,
        unreleased: None,
    }))
}

/// A value that is not one plain value is passed on with its key, which no setting accepts.
fn settings(schema: &Schema, header: &Header) -> Vec<(String, String)> {
    let named = schema.properties.settings.iter().map(|(key, name)| (*key, name.as_str()));
    let all = named.chain(card_settings::OPERATOR_KEYS.map(|key| (key, key)));
    let read = |(key, name): (&str, &str)| {
        let typed = || cut::line(&header.text_of(|found| words::same(found, name)), 200);
        Some((key.to_string(), header.one(name).unwrap_or_else(|_| Some(typed()))?))
    };
    all.filter_map(read).collect()
}

/// The front matter that the worker has no use for itself, as it was typed.
pub fn other_keys(schema: &Schema, header: &Header) -> String {
    let names = &schema.properties;
    let bound = [&names.status, &names.priority, &names.blocked_by].into_iter().chain(&schema.workplace_path);
    let bound = bound.chain(names.facts.iter().map(|(_, key)| key)).map(String::as_str);
    let singulars = schema.workplace_path.iter().filter_map(|key| key.strip_suffix('s'));
    let used: Vec<_> = bound.chain(singulars).chain(["title", "created"]).map(words::fold).collect();
    encoding::unix_newlines(&header.text_of(|key| !used.contains(&words::fold(key)))).to_string()
}

/// A status line among the first few. A README that explains the format has its own in a code block.
fn starts_like_a_task(text: &str, status_key: &str) -> bool {
    let lines = front_matter::lines(text).map(|(_, line)| line).take(20);
    let mut lines = lines.take_while(|line| !line.starts_with("```") && !line.starts_with("~~~"));
    lines.any(|line| {
        !line.starts_with("    ")
            && line.split_once([':', '=']).is_some_and(|(key, _)| words::fold(key) == status_key)
    })
}

/// A number, `P1`, `1 - high`, or a usual word. Anything else is no priority.
fn priority(text: &str) -> Option<f64> {
    let text = text.to_lowercase().replace(',', ".").replace('−', "-");
    if let Ok(number) = text.parse::<f64>() {
        return Some(number).filter(|number| number.is_finite());
    }
    let parts = || text.split(|c: char| !c.is_alphanumeric());
    let number = parts().find_map(|part| part.trim_start_matches('p').parse::<u32>().ok());
    number.map(f64::from).or_else(|| {
        parts().find_map(|word| match word {
            "urgent" | "critical" | "highest" | "blocker" => Some(0.0),
            "high" => Some(1.0),
            "medium" | "med" | "normal" => Some(2.0),
            "low" => Some(3.0),
            "lowest" => Some(4.0),
            _ => None,
        })
    })
}

pub fn time(text: &str) -> Option<Time> {
    let formats = ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"];
    let with_hours = || formats.iter().find_map(|format| NaiveDateTime::parse_from_str(text, format).ok());
    let day = || text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0);
    text.parse().ok().or_else(|| with_hours().or_else(day).map(|time| time.and_utc()))
}

/// Like `with_status`, and a key that is missing is added at the end of the front matter.
pub fn with_value(file: &Path, text: &str, key: &str, value: &str) -> Option<String> {
    let (header, mut seeded) = (Header::of(file, text)?, text.to_string());
    // A placeholder for `with_status` to replace, which then needs no quotes.
    match header.field(key).ok()? {
        Some(field) if text[field.value.clone()].trim().is_empty() => {
            seeded.insert_str(field.value.start, " x")
        }
        Some(_) => {}
        None => {
            let last = header.fields.last()?;
            let lines = &text[last.lines.clone()];
            let margin = &lines[..lines.len() - lines.trim_start().len()];
            let newline = ["\r\n", "\r"].into_iter().find(|end| lines.ends_with(end)).unwrap_or("\n");
            seeded.insert_str(last.lines.end, &format!("{margin}{}: x{newline}", words::fold(key)));
        }
    }
    with_status(file, &seeded, key, value)
}

/// Keeps the value's quotes and comment where it can. `None` if no spelling reads back as `status`.
pub fn with_status(file: &Path, text: &str, key: &str, status: &str) -> Option<String> {
    let header = Header::of(file, text)?;
    let span = header.field(key).ok()??.value.clone();
    let value = &text[span.clone()];
    let quoted = yaml::quote(status);
    let mut values = Vec::new();
    if let Some(old) = header.one(key).ok()? {
        values.extend([value.replacen(&old, status, 1), value.replacen(&old, &quoted, 1)]);
    }
    values.push(format!(" {quoted}{value}"));
    values.push(format!(" {quoted}{}", &value[value.trim_end().len()..]));
    let reads_back = |text: &String| {
        Header::of(file, text).is_some_and(|header| header.one(key).ok().flatten().as_deref() == Some(status))
    };
    values.into_iter().map(|value| [&text[..span.start], &value, &text[span.end..]].concat()).find(reads_back)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_replaced_or_added_and_all_else_stays() {
        for (before, after) in [
            ("---\r\nstatus: Review\r\n---\r\nBody", "---\r\nstatus: Review\r\ncost_usd: 0.5\r\n---\r\nBody"),
            ("---\nCost USD:\ntags:\n  - a\n---\n", "---\nCost USD: 0.5\ntags:\n  - a\n---\n"),
            ("---\ncost_usd: 0.25 # so far\n---\n", "---\ncost_usd: 0.5 # so far\n---\n"),
        ] {
            assert_eq!(with_value(Path::new("a.md"), before, "Cost USD", "0.5").unwrap(), after);
        }
    }
}
