//! Which files a session may read and edit.

use std::path::{Path, PathBuf};

use crate::config::paths;
use crate::config::session_settings::SessionSettings;
use crate::config::tool_rule::ToolRule;

/// These make git, a shell, an editor or a runner start commands, so no rule admits an edit.
const SETTINGS: &str = ".git .claude .codex .vscode .idea .husky .devcontainer .gitconfig .gitmodules .bashrc \
    .bash_profile .zshrc .zprofile .profile .ripgreprc .mcp.json .claude.json .envrc .npmrc .yarnrc .cargo";

/// From the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    Allowed,
    /// No rule admits it, but the approval gate may.
    Unlisted,
    Forbidden,
}

impl Permission {
    pub fn allowed_if(is_allowed: bool) -> Permission {
        if is_allowed { Permission::Allowed } else { Permission::Unlisted }
    }
}

/// All paths have their symlinks resolved.
pub struct Folders {
    pub cwd: PathBuf,
    /// `cwd` and `add_dirs`.
    pub working: Vec<PathBuf>,
    pub skills: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Never edited, although they lie in a working folder.
    pub protected: Vec<PathBuf>,
}

pub struct Rules {
    pub settings: SessionSettings,
    pub allowed: Vec<ToolRule>,
    pub folders: Folders,
}

impl Rules {
    pub fn new(settings: SessionSettings, folders: Folders) -> Rules {
        Rules { allowed: ToolRule::all(&settings.allowed_tools), settings, folders }
    }

    pub fn is_in_mode(&self, mode: &str) -> bool {
        !self.settings.read_only && self.settings.permission_mode == mode
    }

    /// A folder that the session needs is open even inside a hidden one.
    pub fn is_hidden(&self, path: &Path) -> bool {
        let Folders { working, skills, hidden, .. } = &self.folders;
        let is_opened = |hidden: &PathBuf| {
            working.iter().chain(skills).any(|open| open.starts_with(hidden) && path.starts_with(open))
        };
        hidden.iter().any(|hidden| path.starts_with(hidden) && !is_opened(hidden))
    }

    pub fn holds_hidden(&self, folder: &Path) -> bool {
        self.folders.hidden.iter().any(|hidden| hidden.starts_with(folder) && self.is_hidden(hidden))
    }

    pub fn is_working(&self, path: &Path) -> bool {
        self.folders.working.iter().any(|folder| path.starts_with(folder))
    }

    pub fn may_read(&self, path: &Path) -> bool {
        let is_skill = self.folders.skills.iter().any(|folder| path.starts_with(folder));
        !self.is_hidden(path) && (self.is_working(path) || is_skill || self.has_rule(&["Read"], path))
    }

    pub fn edit(&self, path: &Path) -> Permission {
        let is_protected = self.folders.protected.iter().any(|folder| path.starts_with(folder));
        // What is still a link leads to a file that is not there yet, and could be anywhere.
        if self.is_hidden(path) || is_protected || path.ancestors().any(Path::is_symlink) {
            return Permission::Forbidden;
        }
        let inside = self.folders.working.iter().find_map(|folder| path.strip_prefix(folder).ok());
        let is_setting = inside
            .unwrap_or(path)
            .iter()
            .any(|part| SETTINGS.split_whitespace().any(|name| part.eq_ignore_ascii_case(name)));
        let is_listed =
            (inside.is_some() && self.is_in_mode("acceptEdits")) || self.has_rule(&["Edit", "Write"], path);
        let is_allowed = self.is_in_mode("bypassPermissions") || (is_listed && !is_setting);
        Permission::allowed_if(is_allowed && !self.settings.read_only)
    }

    fn has_rule(&self, tools: &[&str], path: &Path) -> bool {
        let mut rules = self.allowed.iter().filter(|rule| tools.contains(&rule.tool.as_str()));
        rules.any(|rule| rule.covers_path(path, &self.folders.cwd))
    }
}

pub fn resolve(cwd: &Path, name: &str) -> PathBuf {
    paths::real(&paths::absolute(&paths::real(&cwd.join(name))))
}
