//! Agents' files and histories.

use serde_json::Value;

use super::World;

impl World {
    /// Its mandate is `Mandate of <name>.`, by which a script can know its requests.
    pub fn add_agent(&mut self, name: &str, keys: &str) -> &mut World {
        let folder = self.path("roster");
        super::write_file(
            &folder.join(format!("{name}.md")),
            format!("---\n{keys}\n---\nMandate of {name}.\n"),
        );
        self.configure(&format!("agents_dir: {}", folder.display()))
    }

    pub fn history_file(&self, name: &str) -> std::path::PathBuf {
        self.state_dir().join(format!("history/{name}.jsonl"))
    }

    /// Roles and contents.
    pub fn history(&self, name: &str) -> Vec<(String, String)> {
        let text = std::fs::read_to_string(self.history_file(name)).unwrap_or_default();
        let field = |line: &Value, key: &str| line[key].as_str().unwrap().to_string();
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .map(|line| (field(&line, "role"), field(&line, "content")))
            .collect()
    }
}
