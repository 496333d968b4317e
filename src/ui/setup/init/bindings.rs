//! A Notion board's bindings, as the text of `_schema.md`.

use super::infer;
use crate::base::text::cut;
use crate::config::schema::Stage;
use crate::config::yaml::quote;
use crate::services::board::notion::Outline;

pub struct Bindings {
    pub tracker: Outline,
    pub activity_log: Outline,
    pub anchor: Option<Outline>,
    pub status: String,
    pub stages: Vec<(Stage, String)>,
    pub workplace_path: Vec<String>,
}

impl Bindings {
    pub fn yaml(&self) -> String {
        let collections = [
            ("tracker", Some(&self.tracker)),
            ("activity_log", Some(&self.activity_log)),
            ("anchor", self.anchor.as_ref()),
        ];
        let link = |(key, found): (&str, Option<&Outline>)| {
            found.map(|found| format!("{key}: {}   # {}", found.link, quote(&cut::line(&found.title, 60))))
        };
        let mut lines: Vec<_> = collections.into_iter().filter_map(link).collect();
        let path: Vec<_> = self.workplace_path.iter().map(|name| quote(name)).collect();
        lines.push(format!("workplace_path: [{}]", path.join(", ")));
        lines.push(format!("properties:\n  status: {}", quote(&self.status)));
        let properties = infer::properties(&self.tracker, &self.activity_log);
        lines.extend(properties.iter().map(|(key, name)| format!("  {key}: {}", quote(name))));
        lines.push("stages:".into());
        lines.extend(self.stages.iter().map(|(stage, name)| format!("  {}: {}", stage.key(), quote(name))));
        lines.join("\n")
    }
}

pub fn document(org: &str, yaml: &str) -> String {
    format!(
        "---\n{yaml}\n---\n# {org}\n\nThe lines above tell agent-worker where this org's tasks and journal are, and what the\n\
         columns and stages are called. After a change, `agent-worker doctor` checks them.\n"
    )
}
