//! Keeps the machine from sleeping, through the system's own program.

use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Group, Spawn, Vars, is_portable};

// `cat` ends with its input, so the inhibitor goes even when the worker is killed.
const CAFFEINATE: &[&str] = &["caffeinate", "-i", "cat"];
const SYSTEMD_INHIBIT: &[&str] =
    &["systemd-inhibit", "--what=sleep", "--who=agent-worker", "--why=A run is live", "cat"];

static INHIBITOR: Mutex<Weak<Group>> = Mutex::new(Weak::new());

/// All holders share one inhibitor, which ends with the last. Nothing waits for it, so a refusal goes unnoticed.
/// `vars` gives `PATH`.
pub fn hold(vars: &Vars) -> Option<Arc<Group>> {
    // Unit tests and the simulation must not reach the machine's real program.
    if cfg!(test) {
        return None;
    }
    let mut shared = INHIBITOR.lock();
    shared.upgrade().or_else(|| {
        let mut path_only = Vars::default();
        vars.get("PATH").into_iter().for_each(|path| path_only.set("PATH", path));
        let argv = if is_portable() { CAFFEINATE } else { SYSTEMD_INHIBIT };
        let started =
            Spawn::new(argv, Path::new("/"), &path_only).start(Stdio::piped(), Stdio::null(), Stdio::null());
        let inhibitor = Arc::new(started.inspect_err(|error| tracing::debug!("keep_awake: {error}")).ok()?);
        *shared = Arc::downgrade(&inhibitor);
        Some(inhibitor)
    })
}
