//! A daemon under observation. It reads `/proc`, so it needs Linux.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::support::*;

/// Killed on drop. Unlike `Running`, it prints its output only after a failure.
pub struct Background {
    pub started: Instant,
    child: Child,
    output: tempfile::NamedTempFile,
}

impl Background {
    pub fn start(mut command: Command) -> Background {
        let output = tempfile::NamedTempFile::new().unwrap();
        let file = || output.as_file().try_clone().unwrap();
        command.stdin(Stdio::null()).stdout(file()).stderr(file());
        let started = Instant::now();
        Background { started, child: command.spawn().unwrap(), output }
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().try_into().unwrap())
    }

    fn proc_file(&self, name: &str) -> String {
        read_file(format!("/proc/{}/{name}", self.pid()).as_ref())
    }

    pub fn wait_for_output(&self, text: &str) {
        wait_until(text, || read_file(self.output.path()).contains(text));
    }

    pub fn open_files(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.pid())).unwrap().count()
    }

    /// By the process's CPU clock, which counts nanoseconds and includes threads that have ended.
    pub fn cpu(&self) -> Duration {
        nix::time::clock_getcpuclockid(self.pid()).unwrap().now().unwrap().into()
    }

    pub fn resident_mib(&self) -> f64 {
        self.memory_mib("\nRss:")
    }

    /// The part that no file backs, which the kernel can neither share nor drop.
    pub fn anonymous_mib(&self) -> f64 {
        self.memory_mib("\nAnonymous:")
    }

    fn memory_mib(&self, label: &str) -> f64 {
        let rollup = self.proc_file("smaps_rollup");
        let kib = rollup.split(label).nth(1).unwrap().split_whitespace().next().unwrap();
        kib.parse::<f64>().unwrap() / 1024.0
    }

    /// Changes whenever a child of the process has ended: it is the count of their page faults.
    pub fn trace_of_children(&self) -> String {
        self.proc_file("stat").rsplit_once(") ").unwrap().1.split(' ').nth(8).unwrap().into()
    }

    /// Politely, so that the next start has nothing to recover from.
    pub fn stop(mut self) {
        kill(self.pid(), Signal::SIGTERM).unwrap();
        wait_for("the daemon ends", || self.child.try_wait().unwrap());
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("{}", std::fs::read_to_string(self.output.path()).unwrap_or_default());
        }
    }
}
