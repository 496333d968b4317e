//! A throw-away PostgreSQL on loopback. The end-to-end tests include this file too.
#![allow(dead_code)]

use std::fs::File;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User};
use tempfile::TempDir;

pub const PASSWORD: &str = "made-up-database-password";

/// Stopped on drop.
pub struct Postgres {
    folder: TempDir,
    port: u16,
    server: Option<Child>,
    has_tls: bool,
}

impl Postgres {
    pub fn start() -> Postgres {
        Postgres::start_with(false)
    }

    /// Its certificate names `localhost`, and is signed by `ca.pem` and not by `other-ca.pem`.
    pub fn start_with_tls() -> Postgres {
        Postgres::start_with(true)
    }

    fn start_with(has_tls: bool) -> Postgres {
        let folder = tempfile::Builder::new().prefix("postgres-").tempdir().unwrap();
        let mut postgres = Postgres { folder, port: 0, server: None, has_tls };
        if let Some(owner) = owner() {
            nix::unistd::chown(postgres.folder.path(), Some(owner.uid), Some(owner.gid)).unwrap();
        }
        postgres.run("sh", &["-c", &format!("echo {PASSWORD} >password")]);
        let options = "-D data -U worker -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync";
        postgres.run(program("initdb"), &Vec::from_iter(options.split(' ')));
        if has_tls {
            postgres.certify("ca", "");
            postgres.certify("other-ca", "");
            postgres.certify("localhost", " -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE");
        }
        // Another test may take the port between its choice and the server's start.
        let has_started = (0..5).any(|_| {
            postgres.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            postgres.try_to_serve()
        });
        assert!(has_started, "PostgreSQL does not start: {}", postgres.log());
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://worker:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn sql(&self, statement: &str) -> String {
        self.run(program("psql"), &["-XAt", "-d", &self.url(), "-c", statement])
    }

    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = kill(Pid::from_raw(server.id().try_into().unwrap()), Signal::SIGINT);
            let _ = server.wait();
        }
    }

    /// Replaces `localhost.pem` by running `script` in the server's folder, and restarts.
    pub fn recertify(&mut self, script: &str) {
        self.stop();
        self.run("sh", &["-ec", script]);
        self.start_again();
    }

    pub fn start_again(&mut self) {
        assert!(self.try_to_serve(), "PostgreSQL does not start: {}", self.log());
    }

    fn try_to_serve(&mut self) -> bool {
        let settings = format!(
            "listen_addresses=127.0.0.1 port={} unix_socket_directories= fsync=off shared_buffers=4MB \
             ssl={} ssl_cert_file=../localhost.pem ssl_key_file=../localhost.key",
            self.port, self.has_tls
        );
        let mut command = self.command(program("postgres"));
        command.args(["-D", "data"]).args(settings.split(' ').flat_map(|setting| ["-c", setting]));
        let (log, pidfile) = (File::create(self.file("log")).unwrap(), self.file("data/postmaster.pid"));
        let server = self.server.insert(command.stderr(log).spawn().unwrap());
        let deadline = Instant::now() + Duration::from_secs(90);
        while !std::fs::read_to_string(&pidfile).unwrap_or_default().contains("\nready") {
            if server.try_wait().unwrap().is_some() {
                self.server = None;
                return false;
            }
            assert!(Instant::now() < deadline, "PostgreSQL does not get ready");
            std::thread::sleep(Duration::from_millis(10));
        }
        true
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.file("log")).unwrap_or_default()
    }

    fn certify(&self, name: &str, more: &str) {
        let options = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem{more}"
        );
        self.run("openssl", &Vec::from_iter(options.split(' ')));
    }

    fn run(&self, program: impl AsRef<Path>, arguments: &[&str]) -> String {
        let output = self.command(program).args(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_string()
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("LC_ALL", "C")
            .current_dir(self.folder.path());
        if let Some(owner) = owner() {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

/// PostgreSQL refuses to run as root.
fn owner() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().unwrap())
}

/// Debian keeps the server's programs off PATH.
fn program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap();
    let mut folders = versions.map(|version| version.path().join("bin")).chain(std::env::split_paths(&path));
    let folder = folders.find(|folder| folder.join("initdb").is_file());
    folder.expect("PostgreSQL is not installed; scripts/test.sh gets it").join(name)
}
