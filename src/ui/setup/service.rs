//! `service install`: writes a systemd user unit or a launchd agent from this shell's environment.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Subcommand, ValueEnum};

use super::launchd;
use super::unit::Unit;
use crate::base::process::{Vars, find_program, own_binary};
use crate::base::sort;
use crate::base::text::file;
use crate::config::environment::{self, LOGIN_TOKEN};
use crate::config::{Config, FILE_LIMIT, Problem, paths};
use crate::model::Provider;

/// What decides where the worker, Claude Code and the build tools look for their files. None is a secret.
const CARRIED: [&str; 15] = [
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
    "CLAUDE_CONFIG_DIR",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "GOPATH",
    "GOROOT",
    "JAVA_HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "LANG",
    "TZ",
];
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// For the journal and the report, after a run has used all of its time.
const HAND_BACK: Duration = Duration::from_secs(600);

#[derive(Subcommand)]
pub enum Action {
    /// Write a systemd user unit or a launchd agent, and say how to start it
    Install(Install),
}

#[derive(Args)]
pub struct Install {
    /// The unit's name; each configuration needs its own
    #[arg(long, default_value = "agent-worker", value_parser = unit_name)]
    name: String,
    /// The service manager to write it for
    #[arg(long, ignore_case = true, default_value = if cfg!(target_os = "macos") { "launchd" } else { "systemd" })]
    manager: Manager,
    /// Print the unit and write nothing
    #[arg(long)]
    print: bool,
    /// Replace a unit of that name that differs
    #[arg(long, conflicts_with = "print")]
    force: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Manager {
    Systemd,
    Launchd,
}

fn unit_name(name: &str) -> Result<String, &'static str> {
    let name = name.trim().trim_end_matches(".service").trim_end_matches(".plist");
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    (is_plain && name.len() <= 100).then(|| name.to_string()).ok_or("use up to 100 letters, digits and `._-`")
}

pub fn run(config: &Config, Action::Install(options): Action) -> Result<()> {
    let shell = Vars::of_process();
    let path = search_path(&shell);
    check_programs(config, &path)?;
    let carried = CARRIED.into_iter().filter_map(|name| Some((name, shell.get(name)?.to_string())));
    let settings =
        config.orgs.iter().flat_map(|org| org.repos.iter().map(|(_, own)| own).chain([&org.tasks]));
    let unit = Unit {
        binary: paths::text(&own_binary()),
        config_file: paths::text(&config.file),
        environment: [("PATH", path)].into_iter().chain(carried).collect(),
        stop_timeout: settings.map(|tasks| tasks.session.timeout).max().unwrap_or_default() + HAND_BACK,
    };
    let name = &options.name;
    let (text, file, next_steps) = match options.manager {
        Manager::Systemd => {
            let folder = paths::xdg("XDG_CONFIG_HOME", ".config").with_file_name("systemd");
            (unit.text()?, folder.join(format!("user/{name}.service")), systemd_steps(name))
        }
        Manager::Launchd => {
            let home = paths::home();
            let file = home.join(format!("Library/LaunchAgents/{name}.plist"));
            (launchd::plist(&unit, name, &home)?, file, launchd_steps(name))
        }
    };
    if options.print {
        let _ = std::io::stdout().write_all(text.as_bytes());
    } else {
        let done = if save(&file, &text, options.force)? { "Wrote" } else { "Up to date:" };
        outln!("{done} {}\n\n{next_steps}", file.display());
    }
    for name in only_in_shell(config, &shell)? {
        errln!(
            "warning: {name} is set only in this shell, so the service will not have it; add it to {} (mode 0600)",
            config.env_file().display()
        );
    }
    Ok(())
}

/// This shell's PATH, which finds the build tools, without relative or temporary folders.
fn search_path(shell: &Vars) -> String {
    let listed = shell.get("PATH").unwrap_or_default().split(':').chain(SYSTEM_FOLDERS);
    let mut folders: Vec<String> = Vec::new();
    for folder in listed.map(paths::expand).filter(|folder| folder.is_absolute()) {
        // Version managers such as fnm keep a link for each shell there, which is gone after a reboot.
        let is_temporary = shell.get("XDG_RUNTIME_DIR").is_some_and(|runtime| folder.starts_with(runtime));
        let folder = paths::text(&if is_temporary { paths::real(&folder) } else { folder });
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders.join(":")
}

fn check_programs(config: &Config, path: &str) -> Result<(), Problem> {
    let mut vars = Vars::default();
    vars.set("PATH", path);
    let program =
        |runner: Provider| Some((format!("{}.bin", runner.name()), config.bin_of(runner).first()?.as_str()));
    for (place, name) in config.runners().into_iter().filter_map(program).chain([(String::new(), "git")]) {
        if find_program(name, &paths::home(), &vars).is_none() {
            let cause = format!("the service would not find `{name}`");
            return Err(Problem::new(
                &config.file,
                place,
                cause,
                "install it, or run this from a shell whose PATH has it",
            ));
        }
    }
    Ok(())
}

/// False when the file already says the same.
fn save(path: &Path, text: &str, force: bool) -> Result<bool> {
    match file::read_text(path, FILE_LIMIT) {
        Ok(old) if old == text => return Ok(false),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Ok(_) if force => {}
        Ok(_) => {
            let fix = "compare it with --print, then replace it with --force, or choose another --name";
            return Err(Problem::new(path, "", "a different unit is already there", fix).into());
        }
        Err(error) => return Err(Problem::unreadable(path, &error, "").into()),
    }
    let write = || {
        std::fs::create_dir_all(path.parent().map(PathBuf::from).unwrap_or_default())?;
        file::write_atomic(path, text.as_bytes())?;
        // systemd warns of a unit that others cannot read, and launchd refuses one that they can write.
        std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o644))
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(true)
}

fn only_in_shell<'a>(config: &'a Config, shell: &Vars) -> Result<Vec<&'a str>> {
    let env_file = config.env_file();
    let saved = if env_file.is_file() { environment::read_file(&env_file)?.0 } else { Vars::default() };
    let is_in_org_files = |name: &str| {
        let mut users =
            config.orgs.iter().filter(|org| org.token_names().any(|token| token == name)).peekable();
        users.peek().is_some()
            && users.all(|org| config.org_vars(org).is_ok_and(|own| own.get(name).is_some()))
    };
    let mut names = config.secret_names();
    names.push(LOGIN_TOKEN);
    names.retain(|name| shell.get(name).is_some() && saved.get(name).is_none() && !is_in_org_files(name));
    sort::by(&mut names, Ord::cmp);
    names.dedup();
    Ok(names)
}

fn launchd_steps(name: &str) -> String {
    format!(
        "\
It starts at every login. Start it now, and watch it:
  launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/{name}.plist
  tail -F ~/Library/Logs/{name}.log
If it is already loaded, first stop it after the current run, and unload it once it has ended:
  launchctl kill TERM gui/$(id -u)/{name}
  launchctl bootout gui/$(id -u)/{name}"
    )
}

fn systemd_steps(name: &str) -> String {
    format!(
        "\
Start it now and at every login, and watch it:
  systemctl --user daemon-reload
  systemctl --user enable --now {name}
  journalctl --user -u {name} -f
If it is already running, `systemctl --user restart {name}` applies the unit after the current run.

systemd stops a user's services at the last logout, and starts none at boot, unless that user lingers:
  loginctl enable-linger"
    )
}
