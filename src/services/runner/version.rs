//! `doctor`'s check that a runner's CLI is there, and no older than the tested one.

use std::path::Path;
use std::time::Duration;

use crate::base::process::{Spawn, Vars};
use crate::base::text::{cut, words};
use crate::config::finding::Finding;
use crate::model::Provider;

pub struct Release {
    pub runner: Provider,
    /// The version that the tests run.
    pub tested: &'static str,
    /// The fix for a CLI that does not run.
    pub install: &'static str,
    /// The fix for an older one.
    pub update: &'static str,
}

impl Release {
    pub async fn check(&self, bin: &[String], cwd: &Path, vars: &Vars) -> Finding {
        let (name, tested) = (self.runner.name(), self.tested);
        let spawn = Spawn::new(&[bin, &["--version".into()]].concat(), cwd, vars);
        let said = match spawn.output(Duration::from_secs(60), 4096).await {
            Ok(output) if output.succeeded() => cut::line(&output.stdout, 200),
            Ok(output) => {
                return Finding::fail(
                    name,
                    format!("`{}` {}", spawn.display(), output.failure()),
                    self.install,
                );
            }
            Err(error) => return Finding::fail(name, error.to_string(), self.install),
        };
        match words::version(&said) {
            None => Finding::warn(
                name,
                format!("`{}` printed no version", spawn.display()),
                format!("check `{name}.bin`"),
            ),
            found if found < words::version(tested) => Finding::warn(
                name,
                format!("{said} is older than {tested}, which the worker is tested with"),
                self.update,
            ),
            found if found == words::version(tested) => Finding::ok(name, said),
            _ => Finding::ok(
                name,
                format!("{said} is newer than the tested {tested}; `doctor --rehearse` tries it"),
            ),
        }
    }
}
