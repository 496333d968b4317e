//! The command line that continues a session on a person's terminal.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{billing, transcript};
use crate::base::process::Spawn;
use crate::base::text::file;
use crate::config::environment::{LOGIN_TOKEN, diverts_claude};
use crate::config::{FILE_LIMIT, paths};
use crate::services::runner::interface::Interactive;

impl Interactive<'_> {
    pub(super) fn command(&self) -> Result<Spawn> {
        let mut vars = self.vars.clone();
        self.config.vars.get(LOGIN_TOKEN).into_iter().for_each(|token| vars.set(LOGIN_TOKEN, token));
        self.config.claude_base_url.iter().for_each(|url| vars.set("ANTHROPIC_BASE_URL", url));
        vars.set("AGENT_WORKER_SESSION_ID", self.session_id);

        // Unlike a run, this loads the person's own settings, which may name an API key too.
        let own = [
            transcript::claude_folder(&vars).join("settings.json"),
            self.cwd.join(".claude/settings.local.json"),
        ];
        let own = own
            .iter()
            .filter_map(|path| serde_json::from_str::<Value>(&file::read_text(path, FILE_LIMIT).ok()?).ok());
        let mut named = vars.clone();
        for settings in own {
            for name in billing::variable_names(&settings).filter(|name| diverts_claude(name)) {
                named.0.entry(name).or_default();
            }
        }
        let checkout = vars.get("AGENT_WORKER_CHECKOUT").map_or(self.cwd, std::path::Path::new);
        let settings =
            json!({"apiKeyHelper": "", "env": billing::pinned_vars(&named, &[self.cwd, checkout])});
        let settings_file = self.scratch.join("settings.json");
        std::fs::write(&settings_file, settings.to_string())
            .with_context(|| format!("cannot write {}", settings_file.display()))?;

        let mut argv = self.config.claude_bin.clone();
        let mut flag = |name: &str, value: &str| argv.extend([name, value].map(String::from));
        flag("--resume", self.known.runner_id.as_deref().unwrap_or(self.session_id));
        flag("--settings", &paths::text(&settings_file));
        // A resume would otherwise reuse the system prompt of the first run.
        flag("--system-prompt-snapshot", "off");
        flag("--append-system-prompt", self.system_prompt);
        self.model.iter().for_each(|model| flag("--model", model));
        self.add_dirs.iter().for_each(|folder| flag("--add-dir", &paths::text(folder)));
        Ok(Spawn::new(&argv, self.cwd, &vars))
    }
}
