//! Gives a release build on Linux the linker options that save space and memory, where they work.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

/// Lists the code that an idle daemon runs, so that it fills few pages. `scripts/order-code.sh` writes it.
const ORDER: &str = "link/order.ld";

fn main() {
    println!("cargo::rerun-if-changed={ORDER}");
    let var = |name| env::var(name).unwrap_or_default();
    if var("PROFILE") != "release" || var("CARGO_CFG_TARGET_OS") != "linux" || var("HOST") != var("TARGET") {
        return;
    }
    let order = format!("-T{}/{ORDER}", var("CARGO_MANIFEST_DIR"));
    for option in ["-Wl,-z,pack-relative-relocs", "-Wl,--icf=all", &order] {
        if works(option, Path::new(&var("OUT_DIR"))).unwrap_or(false) {
            println!("cargo::rustc-link-arg-bins={option}");
        }
    }
}

/// Whether an empty program links with the option, and then runs. Linkers and C libraries differ in both.
fn works(option: &str, folder: &Path) -> std::io::Result<bool> {
    let (source, program) = (folder.join("probe.rs"), folder.join("probe"));
    std::fs::write(&source, "fn main() {}")?;
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc
        .args(flags.split_terminator('\x1f'))
        .args(env::var("RUSTC_LINKER").map(|it| format!("-Clinker={it}")));
    rustc.arg(format!("-Clink-arg={option}")).arg(&source).arg("-o").arg(&program);
    let succeeds = |command: &mut Command| command.stderr(Stdio::null()).status().map(|it| it.success());
    Ok(succeeds(&mut rustc)? && succeeds(&mut Command::new(&program))?)
}
