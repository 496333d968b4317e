//! Confines a command, such as `check` or a whole runner, with bubblewrap.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::Scope;
use super::proxy::Proxy;
use crate::base::process::{Spawn, find_program};
use crate::base::sort;
use crate::config::paths;

/// Other programs keep their sockets here, and a read-only socket still takes connections.
const EMPTIED: [&str; 3] = ["/tmp", "/var/tmp", "/run"];
const PROXY_URL: &str = "http://127.0.0.1:3128";
/// `$1` is socat. It joins the sandbox's own loopback to the proxy, and the command starts once it listens.
const WITH_BRIDGE: &str = r#"("$1" TCP-LISTEN:3128,bind=127.0.0.1,fork,reuseaddr UNIX-CONNECT:/run/proxy.sock >/dev/null 2>&1 &)
"$1" -u /dev/null TCP:127.0.0.1:3128,retry=500,interval=0.02 && shift && exec "$@""#;

/// A command that is ready to start. Keep this until it has ended, since it holds the proxy.
pub struct Confined {
    pub spawn: Spawn,
    _proxy: Option<Proxy>,
}

/// For one path, the later of these wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Hidden,
    Read,
    Write,
    Protected,
}

impl Confined {
    /// For where no sandbox is set.
    pub fn unconfined(spawn: Spawn) -> Confined {
        Confined { spawn, _proxy: None }
    }

    /// Fails if the command or the sandbox's programs are missing.
    pub fn new(spawn: &Spawn, scope: &Scope) -> io::Result<Confined> {
        let (mut argv, program) = (options(spawn, scope)?, spawn.program()?);

        let mut vars = spawn.vars.clone();
        vars.0.retain(|name, _| !name.to_uppercase().ends_with("_PROXY"));
        vars.set("TMPDIR", "/tmp");
        let proxy =
            (!scope.domains.is_empty()).then(|| Proxy::start(&scope.domains, &spawn.vars)).transpose()?;
        if let Some(proxy) = &proxy {
            let (socket, socat) = (paths::text(&proxy.socket()), paths::text(&installed("socat", spawn)?));
            let bridge =
                ["--bind", &socket, "/run/proxy.sock", "--", "/bin/sh", "-c", WITH_BRIDGE, "sh", &socat];
            argv.extend(bridge.map(String::from));
            for (name, value) in [
                ("HTTP_PROXY", PROXY_URL),
                ("HTTPS_PROXY", PROXY_URL),
                ("NO_PROXY", "localhost,127.0.0.1,::1"),
            ] {
                vars.set(name, value);
                vars.set(&name.to_lowercase(), value);
            }
        } else {
            argv.push("--".into());
        }
        argv.push(paths::text(&program));
        argv.extend(spawn.argv.iter().skip(1).cloned());
        Ok(Confined { spawn: Spawn { argv, cwd: spawn.cwd.clone(), vars }, _proxy: proxy })
    }
}

/// For a program that keeps the machine's network, and puts its own commands in a further sandbox.
pub fn with_network(spawn: &Spawn, scope: &Scope) -> io::Result<Spawn> {
    let mut argv = options(spawn, scope)?;
    argv.push("--share-net".into());
    // Without it, root cannot make a user namespace.
    if nix::unistd::geteuid().is_root() {
        argv.extend(["--cap-add", "CAP_SETFCAP"].map(String::from));
    }
    argv.extend(["--".into(), paths::text(&spawn.program()?)]);
    argv.extend(spawn.argv.iter().skip(1).cloned());
    Ok(Spawn { argv, ..spawn.clone() })
}

/// Bubblewrap's command line, without the command.
fn options(spawn: &Spawn, scope: &Scope) -> io::Result<Vec<String>> {
    if let Some(missing) = super::support::missing_programs(&spawn.vars) {
        return Err(io::Error::other(missing.to_string()));
    }
    let mut argv = vec![paths::text(&installed("bwrap", spawn)?)];
    let fixed = "--unshare-all --die-with-parent --cap-drop ALL --ro-bind / / --dev /dev --proc /proc";
    argv.extend(fixed.split(' ').map(String::from));
    argv.extend(mounts(scope));
    argv.extend(["--chdir".into(), paths::text(&paths::real(&spawn.cwd))]);
    Ok(argv)
}

/// Looked up from the root, so that a relative entry of PATH cannot name a file of the workspace.
fn installed(name: &str, spawn: &Spawn) -> io::Result<PathBuf> {
    find_program(name, Path::new("/"), &spawn.vars).ok_or(io::ErrorKind::NotFound.into())
}

/// Each path is mounted where it really is, parents first, so that no second name gets around a cover.
fn mounts(scope: &Scope) -> Vec<String> {
    let emptied = EMPTIED.map(PathBuf::from);
    let lists = [
        (&emptied[..], Access::Hidden),
        (&scope.hidden, Access::Hidden),
        (&scope.read, Access::Read),
        (&scope.write, Access::Write),
        (&scope.protected, Access::Protected),
    ];
    let all = lists.iter().flat_map(|(paths, access)| paths.iter().map(move |path| (path, *access)));
    let mut real: Vec<_> =
        all.filter_map(|(path, access)| Some((path.canonicalize().ok()?, access))).collect();
    real.retain(|(path, _)| path.parent().is_some());
    sort::by(&mut real, Ord::cmp);
    real.dedup();

    let mut words = Vec::new();
    for (path, access) in &real {
        let name = paths::text(path);
        let mount = match access {
            Access::Hidden if path.is_dir() => vec!["--tmpfs", &name],
            Access::Hidden => vec!["--ro-bind", "/dev/null", &name],
            Access::Read | Access::Protected => vec!["--ro-bind", &name, &name],
            Access::Write => vec!["--bind", &name, &name],
        };
        words.extend(mount.into_iter().map(String::from));
    }
    // A link on the way to a visible path is made again, if it lay in a hidden folder.
    let is_hidden = |link: &Path| {
        real.iter()
            .rfind(|(path, _)| link.starts_with(path))
            .is_some_and(|(_, access)| *access == Access::Hidden)
    };
    let links = scope.read.iter().chain(&scope.write).flat_map(|path| path.ancestors()).filter_map(|link| {
        let place = paths::real(link.parent()?).join(link.file_name()?);
        (link.is_symlink() && is_hidden(&place)).then(|| (place, paths::real(link)))
    });
    for (place, target) in sort::collect::<_, BTreeMap<_, _>>(links) {
        words.extend(["--symlink".into(), paths::text(&target), paths::text(&place)]);
    }
    words
}
