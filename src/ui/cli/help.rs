//! The top-level `--help`: every command by its purpose, on one screen.

const GROUPS: [(&str, &[&str]); 8] = [
    ("Set up", &["init", "demo", "doctor", "repo", "login", "service", "people"]),
    ("Give it work", &["add", "release", "jobs"]),
    ("Run it", &["run", "once"]),
    ("Review and merge", &["review", "show", "diff", "accept", "publish", "send-back", "open"]),
    ("Watch", &["status", "digest", "runs", "logs", "cost"]),
    ("Steer", &["attention", "pause", "resume", "cancel", "send", "allow"]),
    ("Agents and memory", &["agents", "chat", "engines", "recall", "mirror", "sweep", "waste"]),
    ("Other", &["gc", "outbox", "mcp", "completions", "man", "help"]),
];

pub fn template() -> String {
    let groups = GROUPS.map(|(purpose, commands)| format!("  {purpose:<19}{}", commands.join(", ")));
    format!(
        "\
{{about}}

Usage: agent-worker [--config FILE] COMMAND

{}

In the evening:  agent-worker add \"Fix the login page\" --ready
In the morning:  agent-worker review --interactive
On one command:  agent-worker COMMAND --help

{{options}}{{after-help}}",
        groups.join("\n")
    )
}
