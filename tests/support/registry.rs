//! A package registry for pip and npm that a sandboxed command can reach.
//!
//! The sandbox refuses a name that leads to the host itself. So the test runs again in network and mount namespaces of
//! its own, where the registry is a second host behind a veth pair. Nothing there leads to the machine's network.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use super::{Running, World, write_file};

pub const HOST: &str = "registry.test";
const INSIDE: &str = "TEST_IS_IN_NAMESPACES";

pub struct Registry {
    folder: PathBuf,
    _server: Running,
}

/// Not `eprintln!`, which a passing test would swallow.
pub fn say_skipped(what: &str) {
    let _ = writeln!(std::io::stderr(), "SKIPPED: {what}");
}

/// Runs the body of the calling test. Its argument says whether `Registry::start` can be used.
pub fn with_own_network(body: impl FnOnce(bool)) {
    if std::env::var_os(INSIDE).is_some() {
        return body(true);
    }
    let unshare = |script: &str| {
        let mut command = Command::new("unshare");
        command.args((!nix::unistd::geteuid().is_root()).then_some("--map-root-user"));
        command.args(["--net", "--mount", "sh", "-ec", script]).env(INSIDE, "1");
        command
    };
    let trial =
        unshare("ip link add near type veth peer name far; mount --bind /etc/hosts /etc/hosts").output();
    if !trial.is_ok_and(|trial| trial.status.success()) {
        say_skipped(
            "installing from a registry, since this machine allows no network namespace with a veth pair",
        );
        return body(false);
    }
    let mut again = unshare(r#"ip link set lo up; exec "$0" --exact "$1""#);
    let output = again
        .arg(std::env::current_exe().unwrap())
        .arg(std::thread::current().name().unwrap())
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
}

impl Registry {
    pub fn start(world: &World) -> Registry {
        assert!(std::env::var_os(INSIDE).is_some(), "it needs `with_own_network`");
        let folder = world.path("registry");
        write_file(&folder.join("hosts"), format!("127.0.0.1 localhost\n10.77.0.2 {HOST}\n"));
        let script = format!(
            "mount --bind hosts /etc/hosts
             exec unshare --net sh -ec 'ip link add far type veth peer name near netns {}
               ip addr add 10.77.0.2/24 dev far; ip link set far up; exec python3 -u -m http.server -b 10.77.0.2 80'",
            std::process::id()
        );
        let server = Running::start(world.command("sh").args(["-ec", &script]).current_dir(&folder));
        server.wait_for_output("Serving HTTP");
        let registry = Registry { folder, _server: server };
        registry.shell(world, "ip addr add 10.77.0.1/24 dev near; ip link set near up");
        registry
    }

    /// Its module has `WORD`, which is its name.
    pub fn add_wheel(&self, world: &World, name: &str) {
        let info = format!("{name}-1.0.dist-info");
        for (file, text) in [
            (format!("{name}.py"), format!("WORD = '{name}'\n")),
            (format!("{info}/METADATA"), format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")),
            (
                format!("{info}/WHEEL"),
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
            ),
            (format!("{info}/RECORD"), String::new()),
        ] {
            write_file(&self.folder.join(file), text);
        }
        let wheel = format!("simple/{name}/{name}-1.0-py3-none-any.whl");
        self.shell(world, &format!("mkdir -p simple/{name}; python3 -m zipfile -c {wheel} {name}.py {info}"));
    }

    /// It exports its name.
    pub fn add_npm_package(&self, world: &World, name: &str) {
        let manifest = json!({"name": name, "version": "1.0.0", "dist": {"tarball": format!("http://{HOST}/{name}.tgz")}});
        let listing =
            json!({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}});
        write_file(&self.folder.join(name), listing.to_string());
        write_file(&self.folder.join("package/package.json"), manifest.to_string());
        write_file(&self.folder.join("package/index.js"), format!("module.exports = '{name}';"));
        self.shell(world, &format!("tar -czf {name}.tgz package"));
    }

    fn shell(&self, world: &World, script: &str) {
        Running::start(world.command("sh").args(["-ec", script]).current_dir(&self.folder)).wait().exits(0);
    }
}
