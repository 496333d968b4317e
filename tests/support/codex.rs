//! The pinned Codex, and a world that runs on it.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::files::write_file;
use super::org::Board;
use super::world::World;
use super::{chatgpt, codex_model};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runner {
    Claude,
    Codex,
}

impl Runner {
    pub fn name(self) -> &'static str {
        match self {
            Runner::Claude => "claude",
            Runner::Codex => "codex",
        }
    }

    /// The `cost_usd` of a run that would cost this much on Claude.
    pub fn price(self, usd: f64) -> Option<f64> {
        (self == Runner::Claude).then_some(usd)
    }
}

/// Makes two tests of each function that takes a [`Runner`].
macro_rules! on_both_runners {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn claude() {
                super::$name($crate::support::Runner::Claude);
            }

            #[test]
            fn codex() {
                super::$name($crate::support::Runner::Codex);
            }
        }
    )+};
}
pub(crate) use on_both_runners;

pub fn real_codex() -> PathBuf {
    let inside =
        |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    inside(Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/codex/node_modules/@openai"))
        .flat_map(|package| inside(package.join("vendor")))
        .find_map(|platform| platform.join("bin/codex").canonicalize().ok())
        .expect("Codex is not in .tools; scripts/test.sh gets it")
}

impl World {
    /// Its tasks run on `runner`.
    pub fn on(runner: Runner, board: Board) -> World {
        let mut world = World::new(board);
        if runner == Runner::Codex {
            world.add_codex().configure("tasks: {runner: codex}");
        }
        world
    }

    /// Installs Codex and logs it in. Nothing runs on it until a `runner` key says so.
    pub fn add_codex(&mut self) -> &mut World {
        write_file(&self.codex_home().join("auth.json"), chatgpt::login().to_string());
        self.install_codex(&[real_codex()])
    }

    /// Installs Codex with no login, and makes the scripted model its `codex.server`.
    pub fn add_codex_server(&mut self) -> &mut World {
        let server = json!({"base_url": format!("{}{}", self.model.url(), codex_model::BASE_PATH)});
        self.install_codex(&[real_codex()]);
        self.configure(&json!({"codex": {"model": "local-model", "server": server}}).to_string())
    }

    /// Starts Codex through a shell script, which gets the real command line as `"$@"`.
    pub fn wrap_codex(&mut self, script: &str) -> &mut World {
        self.install_codex(&[self.add_program("other-codex", script), real_codex()])
    }

    pub fn codex_home(&self) -> PathBuf {
        self.state_dir().join("codex")
    }

    pub fn transcripts(&self, runner: Runner) -> PathBuf {
        match runner {
            Runner::Claude => self.home.join(".claude/projects"),
            Runner::Codex => self.codex_home().join("sessions"),
        }
    }

    fn install_codex(&mut self, program: &[PathBuf]) -> &mut World {
        let (tls, authority) = (self.model.tls(), self.codex_home().join("authority.pem"));
        write_file(&authority, tls.authority);
        write_file(&self.codex_home().join("config.toml"), codex_model::offline_settings(&tls.url));
        let mut bin = vec![
            "env".to_string(),
            format!("CODEX_CA_CERTIFICATE={}", authority.display()),
            format!("CODEX_REFRESH_TOKEN_URL_OVERRIDE={}/oauth/token", self.model.url()),
        ];
        bin.extend(program.iter().map(|word| word.display().to_string()));
        self.configure(&json!({"codex": {"bin": bin}}).to_string())
    }
}
