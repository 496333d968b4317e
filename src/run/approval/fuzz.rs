//! The fuzz target for the shell lines that need an approval.

use super::shell;

pub fn shell_hosts(bytes: &[u8]) {
    let line = String::from_utf8_lossy(bytes);
    if shell::changed_hosts(&line).is_some_and(|hosts| hosts.is_empty()) {
        assert!(!line.contains(['$', '<', '>']), "an expansion or a redirection counts as read-only");
    }
    // The first line break may follow a backslash.
    let hosts = shell::changed_hosts(&format!("{line}\n\nssh far.example reboot"));
    assert!(hosts.is_none_or(|hosts| hosts.contains("far.example")), "a line hid the next one's host");
}
