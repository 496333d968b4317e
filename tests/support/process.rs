//! A program that a test runs, to its end or in the background. All it says is shown if the test fails.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::check::assert_has;
use super::wait::{wait_for, wait_until};

/// Killed on drop.
pub struct Running {
    child: Child,
    label: String,
    /// Files, since a pipe that nobody reads would stop the program.
    streams: TempDir,
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let streams = TempDir::new().unwrap();
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(streams.path().join(name)).unwrap());
        let label = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let child = command.stdin(Stdio::piped()).stdout(stdout).stderr(stderr).process_group(0).spawn();
        Running {
            child: child.unwrap_or_else(|error| panic!("cannot start {label}: {error}")),
            label,
            streams,
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().try_into().unwrap())
    }

    pub fn stdout(&self) -> String {
        self.stream("stdout")
    }

    pub fn stderr(&self) -> String {
        self.stream("stderr")
    }

    fn stream(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.streams.path().join(name)).unwrap()).into_owned()
    }

    pub fn stdin(&mut self) -> &mut ChildStdin {
        self.child.stdin.as_mut().unwrap()
    }

    pub fn send_line(&mut self, line: &str) {
        writeln!(self.stdin(), "{line}").unwrap();
    }

    pub fn is_alive(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        assert!(self.is_alive(), "{} has already ended", self.label);
        kill(self.pid(), signal).unwrap();
    }

    /// On either stream.
    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        wait_until(&format!("it says `{text}`"), || (self.stdout() + &self.stderr()).contains(text));
    }

    /// As a crash would: its children live on.
    #[track_caller]
    pub fn kill(mut self) -> Finished {
        self.signal(Signal::SIGKILL);
        self.wait()
    }

    /// Closes its input first.
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        self.child.stdin = None;
        let status = wait_for(&format!("{} ends", self.label), || self.child.try_wait().unwrap());
        Finished { code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let status = self.child.wait().map(|status| status.to_string()).unwrap_or_default();
        let shown = |text: String| text.chars().take(20_000).collect::<String>();
        println!("$ {} ({status})\n{}{}", self.label, shown(self.stdout()), shown(self.stderr()));
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Finished {
        assert_eq!(self.code, Some(code), "wrong exit code");
        self
    }

    /// Each part is on one of the two streams.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Finished {
        assert_has(&self.text(), parts);
        self
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect("stdout is not JSON")
    }

    pub fn cost_lines(&self) -> Vec<&str> {
        self.stdout.lines().filter(|line| line.starts_with("cost: ")).collect()
    }
}

/// The live processes whose environment holds this `NAME=value`.
pub fn processes_with(variable: &str) -> Vec<Pid> {
    let has_it = |pid: &i32| {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|entry| entry == variable.as_bytes())
    };
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(has_it)
        .map(Pid::from_raw)
        .collect()
}
