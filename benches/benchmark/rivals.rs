//! Claudear and pueue, each with a scratch home, a cleared environment and made-up tokens.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::http::Uri;
use tempfile::TempDir;

use crate::background::Background;
use crate::support::*;

/// Claudear has no setting for Notion's address, only a constant.
const LAUNCHER: &str = "
import sys
from claudear.providers.notion import client
assert client.NOTION_BASE_URL
client.NOTION_BASE_URL = sys.argv.pop()
from claudear import unified_main
unified_main.main()
";

fn installed(variable: &str) -> PathBuf {
    std::env::var_os(variable).expect("the peers are not installed; run scripts/benchmark.sh").into()
}

fn confined(program: &Path, home: &TempDir) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/bin:/bin").env("TZ", "UTC").env("LANG", "C.UTF-8");
    command.envs(["HOME", "TMPDIR", "XDG_RUNTIME_DIR"].map(|name| (name, home.path()))).current_dir(home);
    command
}

/// It speaks an older Notion API than the stand-in accepts, so it gets an empty board of its own.
pub struct Claudear {
    home: TempDir,
    board: String,
    queries: Arc<Mutex<Vec<Instant>>>,
}

impl Claudear {
    pub fn new() -> Claudear {
        let (home, queries) = (TempDir::new().unwrap(), Arc::<Mutex<Vec<Instant>>>::default());
        git(home.path(), &["init", "-q", "repo"]);
        let seen = queries.clone();
        let answer = move |uri: Uri, _body: String| async move {
            seen.lock().unwrap().extend(uri.path().ends_with("/query").then(Instant::now));
            axum::Json(
                json!({"id": "tasks", "title": [], "properties": {}, "results": [], "has_more": false}),
            )
        };
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let board = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                axum::serve(listener, axum::Router::new().fallback(answer)).await.unwrap();
            });
        });
        Claudear { home, board, queries }
    }

    pub fn start(&self, poll_seconds: u64) -> Background {
        let mut command = confined(&installed("CLAUDEAR_PYTHON"), &self.home);
        command.args(["-c", LAUNCHER, &self.board]).env("REPO_PATH", self.home.path().join("repo"));
        command.env("NOTION_POLL_INTERVAL", poll_seconds.to_string()).envs([
            ("NOTION_API_KEY", "made-up"),
            ("NOTION_DATABASE_ID", "tasks"),
            ("GITHUB_TOKEN", "made-up"),
            ("WEBHOOK_HOST", "127.0.0.1"),
            ("WEBHOOK_PORT", "0"),
            // Where there is no network namespace, a request to a real service still ends at the mock.
            ("HTTPS_PROXY", &self.board),
        ]);
        Background::start(command)
    }

    /// When each tracker query arrived.
    pub fn queries(&self) -> Vec<Instant> {
        self.queries.lock().unwrap().clone()
    }
}

/// It has no tracker, and listens on a socket in its home.
pub struct Pueue {
    home: TempDir,
}

impl Pueue {
    pub fn new() -> Pueue {
        Pueue { home: TempDir::new().unwrap() }
    }

    pub fn start(&self) -> Background {
        let daemon = Background::start(confined(&installed("PUEUE_FOLDER").join("pueued"), &self.home));
        wait_until("pueue answers", || self.accepts(&["status"]));
        daemon
    }

    /// pueue hands `script` to `sh -c`.
    pub fn schedule(&self, due: chrono::DateTime<chrono::Utc>, script: &str) {
        assert!(self.accepts(&["add", "--delay", &due.to_rfc3339(), "--", script]), "pueue refused a job");
    }

    fn accepts(&self, args: &[&str]) -> bool {
        let mut client = confined(&installed("PUEUE_FOLDER").join("pueue"), &self.home);
        client.args(args).stdin(Stdio::null()).output().unwrap().status.success()
    }
}
