//! Tells a task's session what it may run, whichever skill it has.

use crate::config::session_settings::SessionSettings;

const NO_COMMITS: &str = "Your built-in advice on commits, branches and pull requests does not apply here: \
    leave your changes uncommitted.";

/// For the system prompt. The runner explains the sandbox, and the check adds its own line.
pub fn explanation(settings: &SessionSettings) -> String {
    if settings.read_only
        || settings.sandbox.is_some()
        || ["bypassPermissions", "auto"].contains(&settings.permission_mode)
    {
        return format!("\n\n{NO_COMMITS}");
    }
    let edits = match settings.permission_mode {
        "acceptEdits" => ", and mkdir, cp, mv and rm in the working directory",
        _ => "",
    };
    let rules = match &settings.allowed_tools[..] {
        [] => String::new(),
        rules => format!(", and what these rules allow: {}", rules.join(", ")),
    };
    format!(
        "\n\n{NO_COMMITS}\n\nIn Bash you may run commands that only read{edits}{rules}. Nobody can answer a permission \
         prompt, so expect other commands to be denied. Write a command as its rule does, with no variable or \
         wrapper before it."
    )
}
