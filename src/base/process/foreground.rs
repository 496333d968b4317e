//! Runs a child that a person talks to, on this process's terminal.

use std::io;
use std::process::ExitStatus;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use super::Spawn;

/// The terminal sends these to the child and to this process alike.
const KEYBOARD_SIGNALS: [Signal; 2] = [Signal::SIGINT, Signal::SIGQUIT];

/// Unlike an ignored signal, a handled one is back at its default in the child.
extern "C" fn do_nothing(_: i32) {}

impl Spawn {
    /// Waits for as long as the person stays. Ctrl-C is the child's meanwhile.
    #[allow(unsafe_code)]
    pub async fn run_in_foreground(&self) -> io::Result<ExitStatus> {
        let mut command = self.command()?;
        // The child must not go on unnoticed if this process is killed.
        #[cfg(target_os = "linux")]
        // SAFETY: the closure makes one system call that is safe between fork and exec.
        unsafe {
            command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGHUP)?));
        }
        let quiet = SigAction::new(SigHandler::Handler(do_nothing), SaFlags::SA_RESTART, SigSet::empty());
        // SAFETY: the handler does nothing.
        let earlier = KEYBOARD_SIGNALS.map(|signal| unsafe { sigaction(signal, &quiet) });
        let status = command.status().await;
        for (signal, action) in KEYBOARD_SIGNALS.into_iter().zip(earlier) {
            // SAFETY: it is the action that was installed before.
            action.and_then(|action| unsafe { sigaction(signal, &action) })?;
        }
        status
    }
}
