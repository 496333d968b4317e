//! The text of the systemd user unit.

use std::time::Duration;

use anyhow::{Result, bail};

/// What a service manager needs to run the worker.
pub struct Unit {
    pub binary: String,
    pub config_file: String,
    pub environment: Vec<(&'static str, String)>,
    pub stop_timeout: Duration,
}

impl Unit {
    pub fn text(&self) -> Result<String> {
        if self.binary.contains(|c: char| c.is_control() || "\"'\\".contains(c)) {
            bail!("systemd cannot start {}; move it to a path with no quote or backslash in it", self.binary);
        }
        let binary = quoted(&self.binary);
        // Only in arguments does systemd expand variables.
        let config_file = quoted(&self.config_file.replace('$', "$$"));
        let line =
            |(name, value): &(&str, String)| format!("Environment={}\n", quoted(&format!("{name}={value}")));
        let environment: String = self.environment.iter().map(line).collect();
        let stop_seconds = self.stop_timeout.as_secs();
        Ok(format!(
            "\
# Written by `agent-worker service install`. Keep your own changes in a drop-in: `systemctl --user edit`.
[Unit]
Description=agent-worker: Claude Code on a task board
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={binary} --config {config_file} run
ExecReload=/bin/sh -c 'kill -HUP ${{MAINPID}}'
{environment}\
WatchdogSec=120
Restart=on-failure
RestartSec=30
# A bad configuration needs a person.
RestartPreventExitStatus=2
# Only the worker gets SIGTERM. It finishes the current run, and asks for more time if that needs it.
KillMode=mixed
TimeoutStopSec={stop_seconds}
# A build that runs out of memory does not take the worker with it.
OOMPolicy=continue

[Install]
WantedBy=default.target
"
        ))
    }
}

fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '%' => "%%".to_string(),
        '"' | '\\' => format!("\\{c}"),
        c if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        c => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_text() {
        let mut unit = Unit {
            binary: "/my bin/agent-worker".into(),
            config_file: "/100%/$x/\"é\".yaml".into(),
            environment: vec![("PATH", "/a\nUser=b:/$c\\".into())],
            stop_timeout: Duration::from_secs(1),
        };
        let text = unit.text().unwrap();
        assert!(text.contains(r#"="/my bin/agent-worker" --config "/100%%/$$x/\"é\".yaml" run"#), "{text}");
        assert!(text.contains(r#"Environment="PATH=/a\x0aUser=b:/$c\\""#), "{text}");
        unit.binary = "/it's/agent-worker".into();
        assert!(unit.text().is_err());
    }
}
