//! The advice on a denied call: what to add, and to which list.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::config::session_settings::SessionSettings;
use crate::config::task_list::TaskList;
use crate::config::{Config, paths, yaml};
use crate::model::{Denial, Kind, Run};

pub const RULES_KEY: &str = "allowed_tools";
pub const FOLDERS_KEY: &str = "add_dirs";
const GUARDED: [&str; 4] = ["git commit", "git push", "git tag", "git merge"];

/// Keeps only the rules and folders that would help, and words the advice. A denial that has advice stays as it is.
pub fn advise(denials: &mut [Denial], run: &Run, config: &Config) {
    let org = config.org(&run.org).ok().filter(|_| run.kind == Kind::Task);
    let settings = org.map(|org| &org.tasks_in(run.repo.as_deref().unwrap_or_default()).session);
    for denial in denials.iter_mut().filter(|denial| denial.advice.is_empty()) {
        if !denial.allow_with.is_empty() {
            // It was stored by a version that kept only this line.
            denial.advice = format!("Add this to the settings yourself: {}", denial.allow_with);
            continue;
        }
        if let Err(why) = narrow(denial, run, config, settings) {
            (denial.rules, denial.folders, denial.advice) = (Vec::new(), Vec::new(), why.into());
            continue;
        }
        let rules: Vec<_> = denial.rules.iter().map(|rule| Value::from(rule.as_str()).to_string()).collect();
        let folders: Vec<_> = denial.folders.iter().map(|folder| yaml::quote(folder)).collect();
        let (mut lines, mut additions) = (Vec::new(), Vec::new());
        for (key, items) in [(RULES_KEY, rules.join(", ")), (FOLDERS_KEY, folders.join(", "))] {
            if !items.is_empty() {
                lines.push(format!("{key}: [{items}]"));
                additions.push(format!("`{items}` to {}", list_name(run, config, key)));
            }
        }
        denial.allow_with = lines.join("\n");
        denial.advice = format!("Add {}, or run: agent-worker allow {}", additions.join(" and "), run.id);
    }
}

fn list_name(run: &Run, config: &Config, key: &str) -> String {
    match run.kind {
        Kind::Task => {
            let list =
                TaskList::in_effect(&config.file, &run.org, run.repo.as_deref().unwrap_or_default(), key);
            format!("`{}`", list.map_or(key.into(), |list| list.name))
        }
        Kind::Job if run.step.is_some() => {
            format!("`{key}` of this step of the job `{}`", run.subject)
        }
        Kind::Job => format!("`{key}` in the file of the job `{}`", run.subject),
        Kind::Agent | Kind::Subagent => format!("`{key}` in the file of the agent `{}`", run.subject),
    }
}

/// The error is the advice where no list would help. `settings` are known only for a task.
fn narrow(
    denial: &mut Denial,
    run: &Run,
    config: &Config,
    settings: Option<&SessionSettings>,
) -> Result<(), &'static str> {
    if run.read_only {
        return Err("Nothing to allow: this run only reads.");
    }
    if run.kind == Kind::Task
        && denial.rules.iter().any(|rule| GUARDED.iter().any(|git| rule.ends_with(&format!("{git}:*)"))))
    {
        return Err("Nothing to allow: a session does not commit, tag, merge or push.");
    }
    let cwd = paths::real(run.workspace.as_deref().unwrap_or(&config.root));
    // A task's other repositories lie beside its working directory.
    let own = cwd.parent().filter(|_| cwd.starts_with(paths::real(&config.workspaces_dir))).unwrap_or(&cwd);
    let added = settings.iter().flat_map(|settings| &settings.add_dirs).map(|folder| paths::real(folder));
    let mut open: Vec<_> = added.chain([own.to_path_buf()]).collect();
    for named in std::mem::take(&mut denial.folders) {
        let path = paths::real(&paths::absolute(&cwd.join(paths::expand(&named))));
        let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(&path);
        if open.iter().any(|open| path.starts_with(open)) {
            continue;
        } else if is_private(folder, run, config) {
            return Err("Nothing to allow: that folder holds files that a session should not reach.");
        }
        denial.folders.push(paths::text(folder));
        open.push(folder.into());
    }
    let is_sandboxed = settings.is_some_and(|settings| settings.sandbox.is_some());
    denial.rules.retain(|rule| {
        !(settings.is_some_and(|settings| settings.allowed_tools.contains(rule))
            || is_sandboxed && rule.starts_with("Bash("))
    });
    if !denial.rules.is_empty() || !denial.folders.is_empty() {
        Ok(())
    } else if denial.call.starts_with("Bash ") && !is_sandboxed {
        denial.allow_with = "sandbox: true".into();
        Err(
            "No narrow rule admits this line. With `sandbox: true`, a session may run any line inside the sandbox.",
        )
    } else {
        Err(
            "No rule admits this: the file is protected, or `permission_mode` or a deny rule forbids the call.",
        )
    }
}

/// Whether `add_dirs` would open the worker's files, another org, a checkout or the operator's settings.
fn is_private(folder: &Path, run: &Run, config: &Config) -> bool {
    let closed_orgs = config.orgs.iter().filter(|org| run.kind == Kind::Task || org.name != run.org);
    let mut private: Vec<PathBuf> = closed_orgs.flat_map(|org| org.folders.clone()).collect();
    private.extend(config.own_files().into_iter().chain([config.workspaces_dir.clone()]));
    private.extend(config.jobs_dir.iter().chain(&config.agents_dir).cloned());
    let overlaps = |path: PathBuf| path.starts_with(folder) || folder.starts_with(path);
    let home = paths::real(&paths::home());
    let is_hidden = folder.strip_prefix(&home).is_ok_and(|rest| paths::text(rest).starts_with('.'));
    is_hidden || home.starts_with(folder) || private.iter().map(|path| paths::real(path)).any(overlaps)
}
