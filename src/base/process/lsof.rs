//! Finds a process that uses a folder, where there is no `/proc`.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::{Spawn, Vars};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const OUTPUT_LIMIT: usize = 64 << 20;

/// `folder` is a real path. All open files are listed, since `lsof +D` would walk the whole folder.
pub(super) async fn find_user(folder: &Path) -> io::Result<Option<(i32, String)>> {
    let mut vars = Vars::default();
    vars.set("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
    let lsof = Spawn::new(&["lsof", "-w", "-n", "-P", "-F", "pcn"], Path::new("/"), &vars);
    let output = lsof.output(TIME_LIMIT, OUTPUT_LIMIT).await?;
    if !output.succeeded() {
        return Err(io::Error::other(format!("`lsof` {}", output.failure())));
    } else if output.stdout.len() >= OUTPUT_LIMIT {
        return Err(io::Error::other("`lsof` lists too many files"));
    }
    // It escapes the bytes outside ASCII, and some versions a backslash, so backslashes are not compared.
    let wanted = format!("{}/", folder.as_os_str().as_encoded_bytes().escape_ascii()).replace('\\', "");
    let (mut pid, mut name) = (0, "");
    for (field, value) in output.stdout.lines().filter_map(|line| line.split_at_checked(1)) {
        let is_inside = || format!("{value}/").replace('\\', "").starts_with(&wanted);
        match field {
            "p" => pid = value.parse().unwrap_or_default(),
            "c" => name = value,
            "n" if pid != nix::unistd::getpid().as_raw() && is_inside() => {
                return Ok(Some((pid, name.into())));
            }
            _ => {}
        }
    }
    Ok(None)
}
