//! Starts a child in its own session, with only the given variables.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};

use super::{Vars, descendants, is_portable, portable};

pub const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A command that never passes through a shell and inherits nothing but `vars`.
#[derive(Clone, Debug)]
pub struct Spawn {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// If these name a run, the child and its descendants carry that run's marker.
    pub vars: Vars,
}

/// A child that leads its own session, so it has no terminal to prompt on or to get Ctrl-C from.
/// Dropping it before it has exited kills its process group.
pub struct Group {
    pub child: Child,
    leader: Pid,
    /// Only where the portable process table needs it.
    run_id: Option<String>,
}

impl Spawn {
    pub fn new(argv: &[impl AsRef<str>], cwd: &Path, vars: &Vars) -> Spawn {
        let argv = argv.iter().map(|word| word.as_ref().to_string()).collect();
        Spawn { argv, cwd: cwd.to_path_buf(), vars: vars.clone() }
    }

    /// For messages.
    pub fn display(&self) -> String {
        crate::base::text::cut::line(&self.argv.join(" "), 200)
    }

    /// The file that would be run.
    pub fn program(&self) -> io::Result<PathBuf> {
        let name = self.argv.first().ok_or_else(|| io::Error::other("the command is empty"))?;
        if !self.cwd.is_dir() {
            let cause = format!("there is no folder {}", self.cwd.display());
            return Err(self.cannot_start(io::ErrorKind::NotADirectory, cause));
        }
        find_program(name, &self.cwd, &self.vars).ok_or_else(|| {
            self.cannot_start(io::ErrorKind::NotFound, "it is not installed, not executable or not on PATH")
        })
    }

    fn cannot_start(&self, kind: io::ErrorKind, cause: impl std::fmt::Display) -> io::Error {
        io::Error::new(
            kind,
            format!("cannot start `{}`: {cause}", self.argv.first().map_or("", String::as_str)),
        )
    }

    pub(super) fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(self.program()?);
        command
            .args(self.argv.iter().skip(1))
            .current_dir(&self.cwd)
            .env_clear()
            .envs(&self.vars.0)
            .env("PWD", &self.cwd);
        Ok(command)
    }

    pub fn start(&self, stdin: Stdio, stdout: Stdio, stderr: Stdio) -> io::Result<Group> {
        let mut command = self.command()?;
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        let run_id = self.vars.get(descendants::RUN_VARIABLE);
        let marker = run_id.map(descendants::limit_marker);
        #[allow(unsafe_code)]
        // SAFETY: the closure makes only system calls that are safe between fork and exec, and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                nix::unistd::setsid()?;
                marker.into_iter().for_each(descendants::set_marker);
                Ok(())
            });
        }
        let child = command.spawn().map_err(|error| self.cannot_start(error.kind(), error))?;
        let id = child.id().and_then(|id| i32::try_from(id).ok());
        let leader = Pid::from_raw(id.ok_or_else(|| io::Error::other("the child has no process id"))?);
        Ok(Group { child, leader, run_id: run_id.filter(|_| is_portable()).map(String::from) })
    }
}

impl Group {
    /// Does nothing once the leader is reaped, since its number may then be another process's.
    pub fn signal(&self, signal: Signal) {
        if self.child.id().is_some() {
            let _ = killpg(self.leader, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        if let Some(run_id) = self.run_id.take() {
            portable::remember_session(self.leader, run_id);
        }
    }
}

/// The running program, also after an upgrade has replaced its file.
pub fn own_binary() -> PathBuf {
    let path = std::env::current_exe().unwrap_or_else(|_| "agent-worker".into());
    path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(PathBuf::from).unwrap_or(path)
}

pub fn find_program(name: &str, cwd: &Path, vars: &Vars) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if name == "agent-worker" {
        Some(own_binary())
    } else if name.contains('/') {
        Some(cwd.join(name)).filter(is_executable)
    } else {
        let path = vars.get("PATH").unwrap_or(USUAL_PATH);
        std::env::split_paths(path).map(|folder| cwd.join(folder).join(name)).find(is_executable)
    }
}
