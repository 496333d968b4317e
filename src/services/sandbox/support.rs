//! Whether the sandbox can work on this machine.

use std::path::Path;
use std::time::Duration;

use crate::base::process::{Spawn, Vars, find_program};
use crate::config::Fixable;

/// Each program, and the package that holds it.
const PROGRAMS: [(&str, &str); 2] = [("bwrap", "bubblewrap"), ("socat", "socat")];

/// Why the sandbox cannot work here, and what to do. `None` if it can. `vars` gives `PATH`.
pub async fn why_unavailable(vars: &Vars) -> Option<Fixable> {
    if let Some(missing) = missing_programs(vars) {
        return Some(missing);
    }
    let trial = [
        "bwrap",
        "--unshare-all",
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--proc",
        "/proc",
        "/bin/sh",
        "-c",
        ":",
    ];
    let cause = match Spawn::new(&trial, Path::new("/"), vars).output(Duration::from_secs(30), 4096).await {
        Ok(output) if output.succeeded() => return None,
        Ok(output) => output.failure().to_string(),
        Err(error) => error.to_string(),
    };
    Some(Fixable::new(
        format!("the sandbox cannot start: `bwrap` {cause}"),
        "allow user namespaces: Ubuntu 24.04 and later need an AppArmor profile for bwrap, \
         and a container must permit them",
    ))
}

pub fn unsupported_system() -> Option<Fixable> {
    (!cfg!(target_os = "linux"))
        .then(|| Fixable::new("the sandbox needs Linux", "use `allowed_tools` instead"))
}

pub(super) fn missing_programs(vars: &Vars) -> Option<Fixable> {
    if let Some(unsupported) = unsupported_system() {
        return Some(unsupported);
    }
    let is_missing = |(program, _): &(&str, &str)| find_program(program, Path::new("/"), vars).is_none();
    let (programs, packages): (Vec<_>, Vec<_>) = PROGRAMS.into_iter().filter(is_missing).unzip();
    (!programs.is_empty()).then(|| {
        Fixable::new(
            format!("the sandbox needs `{}` on PATH", programs.join("` and `")),
            format!(
                "install {} (Debian and Ubuntu: apt install {})",
                packages.join(" and "),
                packages.join(" ")
            ),
        )
    })
}
