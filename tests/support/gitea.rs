//! A real Gitea on loopback. The tests of one binary share it, and it ends when that binary does.
//!
//! ```ignore
//! let project = gitea::Project::of(&world.site.path);    // becomes the checkout's origin, with its `main`
//! world.configure_org("acme", &project.settings()).set_env("FORGE_TOKEN", project.token());
//! project.set_status(&project.head(1), "ci", "failure", "2 tests failed");
//! project.review(gitea::WRITER, 1, "REQUEST_CHANGES", "See below.", &[("a.txt", 1, "Rename it.")]);
//! project.merge(1);
//! ```
//!
//! Projects are public. `OWNER` owns them, `WORKER` and `WRITER` may push, and `OUTSIDER` may only comment.
#![allow(dead_code)]

use std::collections::HashMap;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use nix::unistd::{Uid, User};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

pub const OWNER: &str = "owner";
pub const WORKER: &str = "worker";
pub const WRITER: &str = "writer";
pub const OUTSIDER: &str = "outsider";
const PASSWORD: &str = "made-up-password";
/// Its input closes when the test binary ends, however that happens.
const SUPERVISOR: &str = r#"./gitea web >log 2>&1 & read -r _; kill -9 $!; wait; rm -rf "$HOME""#;

static SERVER: LazyLock<Server> = LazyLock::new(Server::start);

struct Server {
    url: String,
    tokens: HashMap<&'static str, String>,
    /// What the guide asks for, and no more.
    worker_token: String,
    _supervisor: Child,
}

fn settings(port: u16) -> String {
    format!(
        "RUN_MODE = prod\n\
         [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
         OFFLINE_MODE = true\nDISABLE_SSH = true\n\
         [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 30000\n\
         [security]\nINSTALL_LOCK = true\nDISABLE_WEBHOOKS = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
         [indexer]\nISSUE_INDEXER_TYPE = db\n\
         [cron.update_checker]\nENABLED = false\n\
         [log]\nLEVEL = Warn\n"
    )
}

#[track_caller]
fn run(command: &mut Command) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}: {said}");
}

#[track_caller]
fn retry(what: &str, mut works: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !works() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn call(url: &str, login: (&str, &str), method: &str, path: &str, body: &Value) -> (u16, Value) {
    send(url, login, method, path, |request| if body.is_null() { request } else { request.json(body) })
}

/// Status 0 means no answer. It has its own thread, so that an async test can call it.
fn send(
    url: &str,
    (user, secret): (&str, &str),
    method: &str,
    path: &str,
    fill: impl FnOnce(RequestBuilder) -> RequestBuilder + Send,
) -> (u16, Value) {
    let send = async {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = fill(client.request(method.parse().unwrap(), format!("{url}/api/v1{path}")));
        match request.basic_auth(user, Some(secret)).timeout(Duration::from_secs(90)).send().await {
            Ok(answer) => (answer.status().as_u16(), answer.json().await.unwrap_or_default()),
            Err(_) => (0, Value::Null),
        }
    };
    let block = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(send);
    std::thread::scope(|scope| scope.spawn(block).join().unwrap())
}

impl Server {
    fn start() -> Server {
        let path = std::env::var_os("PATH").unwrap();
        let program =
            std::env::split_paths(&path).map(|folder| folder.join("gitea")).find(|file| file.is_file());
        let program = program.expect("gitea is not on PATH: run the tests with scripts/test.sh");
        let folder = tempfile::Builder::new().prefix("gitea-").tempdir().unwrap().keep();
        // Gitea refuses to run as root, and another user may not reach the program where it is.
        let user = Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().unwrap());
        let copy = folder.join("gitea");
        if std::fs::hard_link(program.canonicalize().unwrap(), &copy).is_err() {
            run(Command::new("cp").arg(&program).arg(&copy));
        }
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let file = folder.join("custom/conf/app.ini");
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, settings(port)).unwrap();
        for (user, path) in
            user.iter().flat_map(|user| file.ancestors().take(4).map(move |path| (user, path)))
        {
            nix::unistd::chown(path, Some(user.uid), Some(user.gid)).unwrap();
        }
        let shell = |script: &str| {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", script]).current_dir(&folder).process_group(0);
            command.env_clear().env("PATH", &path).env("HOME", &folder);
            if let Some(user) = &user {
                command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
            }
            command
        };
        run(&mut shell(&format!(
            "./gitea migrate && ./gitea admin user create --admin --username {OWNER} --password {PASSWORD} \
             --email {OWNER}@example.invalid --must-change-password=false"
        )));
        let supervisor = shell(SUPERVISOR)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();

        let url = format!("http://127.0.0.1:{port}");
        retry("Gitea answers", || call(&url, (OWNER, PASSWORD), "GET", "/user", &Value::Null).0 == 200);
        let post = |user: &str, path: &str, body: Value| {
            let (status, answer) = call(&url, (user, PASSWORD), "POST", path, &body);
            assert_eq!(status, 201, "{path}: {answer}");
            answer
        };
        for user in [WORKER, WRITER, OUTSIDER] {
            let email = format!("{user}@example.invalid");
            let account = json!({"username": user, "email": email, "password": PASSWORD, "must_change_password": false});
            post(OWNER, "/admin/users", account);
        }
        let token = |user: &str, name: &str, scopes: &[&str]| {
            let answer =
                post(user, &format!("/users/{user}/tokens"), json!({"name": name, "scopes": scopes}));
            answer["sha1"].as_str().unwrap().to_string()
        };
        let tokens =
            [OWNER, WORKER, WRITER, OUTSIDER].map(|user| (user, token(user, "all", &["all"]))).into();
        let worker_token = token(WORKER, "daemon", &["write:repository", "write:issue", "read:user"]);
        Server { url, tokens, worker_token, _supervisor: supervisor }
    }

    fn call(&self, user: &str, method: &str, path: &str, body: &Value) -> (u16, Value) {
        call(&self.url, (user, &self.tokens[user]), method, path, body)
    }
}

fn unique(name: &str) -> String {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    format!("{name}-{}", MADE.fetch_add(1, Ordering::SeqCst))
}

/// The name of a new organisation of `OWNER`'s.
pub fn create_org() -> String {
    let name = unique("org");
    let (status, answer) = SERVER.call(OWNER, "POST", "/orgs", &json!({"username": name}));
    assert_eq!(status, 201, "{answer}");
    name
}

pub struct Team(u64);

impl Team {
    pub fn add(&self, user: &str) {
        let (status, answer) =
            SERVER.call(OWNER, "PUT", &format!("/teams/{}/members/{user}", self.0), &Value::Null);
        assert_eq!(status, 204, "{answer}");
    }
}

pub struct Project {
    /// `owner/name`.
    pub name: String,
}

impl Project {
    /// An empty one.
    pub fn create() -> Project {
        Project::create_at("/user/repos", &unique("site"))
    }

    fn create_at(path: &str, name: &str) -> Project {
        let (status, answer) =
            SERVER.call(OWNER, "POST", path, &json!({"name": name, "default_branch": "main"}));
        assert_eq!(status, 201, "{answer}");
        let project = Project { name: answer["full_name"].as_str().unwrap().into() };
        for user in [WORKER, WRITER] {
            project.api(OWNER, "PUT", &format!("/collaborators/{user}"), json!({"permission": "write"}));
        }
        project
    }

    /// A new one, which becomes the `origin` of `checkout` and gets its `main`.
    pub fn of(checkout: &Path) -> Project {
        Project::create().into_origin_of(checkout)
    }

    /// The same in an organisation, where it can have the checkout's name.
    pub fn in_org(checkout: &Path, org: &str) -> Project {
        let name = checkout.file_name().unwrap().to_str().unwrap();
        Project::create_at(&format!("/orgs/{org}/repos"), name).into_origin_of(checkout)
    }

    fn into_origin_of(self, checkout: &Path) -> Project {
        let git = |args: &[&str]| {
            let mut command = Command::new("git");
            command
                .env_clear()
                .env("PATH", std::env::var_os("PATH").unwrap())
                .env("GIT_CONFIG_NOSYSTEM", "1");
            run(command.current_dir(checkout).args(args));
        };
        git(&["config", "remote.origin.url", &self.push_url()]);
        git(&["config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"]);
        git(&["push", "-q", "-u", "origin", "main"]);
        retry("Gitea has seen the push", || self.api(OWNER, "GET", "", Value::Null)["empty"] == false);
        self
    }

    /// An empty team of its organisation. `permission` is `read` or `write`.
    pub fn add_team(&self, permission: &str) -> Team {
        let units = ["repo.code", "repo.issues", "repo.pulls"];
        let team = json!({"name": permission, "permission": permission, "units": units, "includes_all_repositories": true});
        let org = self.name.split('/').next().unwrap();
        let (status, answer) = SERVER.call(OWNER, "POST", &format!("/orgs/{org}/teams"), &team);
        assert_eq!(status, 201, "{answer}");
        Team(answer["id"].as_u64().unwrap())
    }

    pub fn url(&self) -> &'static str {
        &SERVER.url
    }

    /// For `World::configure_org`.
    pub fn settings(&self) -> String {
        format!("forge: {{kind: gitea, url: '{}', poll: 200ms}}", self.url())
    }

    /// `WORKER`'s, for `FORGE_TOKEN`.
    pub fn token(&self) -> &'static str {
        &SERVER.worker_token
    }

    pub fn token_of(&self, user: &str) -> &'static str {
        &SERVER.tokens[user]
    }

    /// It holds a login of `WORKER`'s that is not `token`.
    pub fn push_url(&self) -> String {
        let login = format!("://{WORKER}:{}@", self.token_of(WORKER));
        format!("{}/{}.git", self.url().replace("://", &login), self.name)
    }

    /// Any call under `/repos/owner/name`, which must succeed. A null body is not sent.
    #[track_caller]
    pub fn api(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = SERVER.call(user, method, &format!("/repos/{}{path}", self.name), &body);
        assert!((200..300).contains(&status), "{method} {path} gave {status}: {answer}");
        answer
    }

    fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.api(OWNER, "GET", path, Value::Null)).unwrap()
    }

    /// Gitea's JSON, oldest first, closed ones included.
    pub fn pulls(&self) -> Vec<Value> {
        self.list("/pulls?state=all&sort=oldest&limit=50")
    }

    pub fn pull(&self, number: u64) -> Value {
        self.api(OWNER, "GET", &format!("/pulls/{number}"), Value::Null)
    }

    pub fn head(&self, number: u64) -> String {
        self.pull(number)["head"]["sha"].as_str().unwrap().to_string()
    }

    /// `state` is `pending`, `success`, `failure`, `error` or `warning`.
    pub fn set_status(&self, commit: &str, context: &str, state: &str, description: &str) {
        let link = format!("https://ci.example.invalid/{context}");
        let status =
            json!({"context": context, "state": state, "description": description, "target_url": link});
        self.api(OWNER, "POST", &format!("/statuses/{commit}"), status);
    }

    /// `event` is `APPROVED`, `REQUEST_CHANGES`, `COMMENT` or `PENDING`. `inline` has files, lines and texts.
    pub fn review(&self, user: &str, number: u64, event: &str, text: &str, inline: &[(&str, u64, &str)]) {
        let comments =
            inline.iter().map(|(path, line, text)| json!({"path": path, "new_position": line, "body": text}));
        let review = json!({"event": event, "body": text, "comments": Vec::from_iter(comments)});
        self.api(user, "POST", &format!("/pulls/{number}/reviews"), review);
    }

    pub fn comment(&self, user: &str, number: u64, text: &str) {
        self.api(user, "POST", &format!("/issues/{number}/comments"), json!({"body": text}));
    }

    /// Uploads a file to an issue.
    pub fn attach(&self, user: &str, number: u64, name: &str, content: &[u8]) {
        let head = format!(
            "--part\r\nContent-Disposition: form-data; name=\"attachment\"; filename=\"{name}\"\r\n\r\n"
        );
        let form = [head.as_bytes(), content, b"\r\n--part--\r\n"].concat();
        let path = format!("/repos/{}/issues/{number}/assets", self.name);
        let (status, answer) = send(self.url(), (user, self.token_of(user)), "POST", &path, |request| {
            request.header("content-type", "multipart/form-data; boundary=part").body(form)
        });
        assert_eq!(status, 201, "{answer}");
    }

    /// The texts of one user's comments.
    pub fn comments_by(&self, user: &str, number: u64) -> Vec<String> {
        let all = self.list(&format!("/issues/{number}/comments"));
        let own = all.iter().filter(|comment| comment["user"]["login"] == user);
        own.map(|comment| comment["body"].as_str().unwrap().to_string()).collect()
    }

    /// Squashes it, as `OWNER`.
    pub fn merge(&self, number: u64) {
        let path = format!("/repos/{}/pulls/{number}/merge", self.name);
        retry("Gitea merges", || SERVER.call(OWNER, "POST", &path, &json!({"Do": "squash"})).0 == 200);
    }

    pub fn close(&self, number: u64) {
        self.api(OWNER, "PATCH", &format!("/pulls/{number}"), json!({"state": "closed"}));
    }
}
