//! The property list of the launchd agent.

use std::path::Path;

use anyhow::{Result, bail};

use super::unit::Unit;
use crate::config::paths;

pub fn plist(unit: &Unit, label: &str, home: &Path) -> Result<String> {
    let (binary, config_file) = (string(&unit.binary)?, string(&unit.config_file)?);
    let log = string(&paths::text(&home.join(format!("Library/Logs/{label}.log"))))?;
    let (label, home) = (string(label)?, string(&paths::text(home))?);
    let mut environment = String::new();
    for (name, value) in &unit.environment {
        environment += &format!("    <key>{name}</key>{}\n", string(value)?);
    }
    let stop_seconds = unit.stop_timeout.as_secs();
    Ok(format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- Written by `agent-worker service install`. -->
<plist version="1.0">
<dict>
  <key>Label</key>{label}
  <key>ProgramArguments</key>
  <array>{binary}<string>--config</string>{config_file}<string>run</string></array>
  <key>WorkingDirectory</key>{home}
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>30</integer>
  <!-- After SIGTERM the worker finishes the current run. -->
  <key>ExitTimeOut</key><integer>{stop_seconds}</integer>
  <!-- Any other type throttles the CPU and disk use of builds. -->
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardOutPath</key>{log}
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
    ))
}

fn string(text: &str) -> Result<String> {
    if text.contains(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}')) {
        bail!(
            "a launchd agent cannot hold {text:?}; remove the control character from that path or variable"
        );
    }
    Ok(format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")))
}
