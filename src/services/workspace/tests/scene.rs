//! An org with real repositories, in a scratch folder.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use crate::base::process::{Spawn, Vars};
use crate::config::{Config, Org, paths};
use crate::model::Workspace;
use crate::services::workspace::{PrepareError, empty_bin, resolve};

pub const LIMIT: Duration = Duration::from_secs(60);

pub struct Scene {
    root: tempfile::TempDir,
    pub org: Org,
    pub vars: Vars,
}

impl Scene {
    /// `acme/site` is a clone of `site.git`, to which `colleague` pushes.
    pub async fn new(tasks: &str) -> Scene {
        let root = tempfile::tempdir().unwrap();
        let text =
            format!("constellation_root: .\norgs: [{{name: acme}}, {{name: beta}}]\ntasks: {{{tasks}}}");
        let org = Config::parse(&root.path().join("config.yaml"), &text).unwrap().orgs.remove(0);
        let mut vars = Vars::default();
        vars.set("PATH", std::env::var("PATH").unwrap());
        vars.set("HOME", paths::text(root.path()));
        vars.set("GIT_CONFIG_NOSYSTEM", "1");
        let scene = Scene { root, org, vars };
        let settings = "[user]\nname=t\nemail=t@example.com\n[init]\ndefaultBranch=trunk\n[protocol \"file\"]\nallow=always\n\
                        [diff]\nnoprefix=true\nexternal=false\ncontext=0\n[color]\nui=always\n";
        fs::write(scene.path(".gitconfig"), settings).unwrap();
        let script = "mkdir -p acme/agent-context; git init -q --bare site.git; git clone -q site.git colleague
                      cd colleague; echo one >a; echo one >b; echo one >c; git add .; git commit -qm one; git push -q
                      git clone -q ../site.git ../acme/site";
        scene.sh("", script).await;
        scene
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub async fn sh(&self, folder: &str, script: &str) -> String {
        let output = Spawn::new(&["sh", "-ec", script], &self.path(folder), &self.vars)
            .output(LIMIT, 1 << 20)
            .await
            .unwrap();
        assert!(output.succeeded(), "{script}: {}", output.both);
        output.stdout.trim().to_string()
    }

    pub fn plan(&self, id: &str, repos: &[&str]) -> Workspace {
        let workplaces =
            resolve(&self.org, &repos.iter().map(|repo| repo.to_string()).collect::<Vec<_>>()).unwrap();
        Workspace::plan(&self.path("w"), &self.org, id, "Fix it", &workplaces, None)
    }

    /// Always from the bare plan, as after a crash. Task `t` works in `w/acme/t`.
    pub async fn prepare(&self, repos: &[&str]) -> Result<(Workspace, Vec<String>), PrepareError> {
        let mut workspace = self.plan("t", repos);
        let notes = workspace.prepare(&self.org, &self.vars, LIMIT, &Default::default()).await?;
        Ok((workspace, notes))
    }

    /// Saves the work and removes the workspace, or returns why it stays.
    pub async fn clean_up(&self, workspace: &mut Workspace) -> Result<(), String> {
        let target = self.path(&format!("saved-{}", uuid::Uuid::new_v4()));
        let listing = workspace.listing().await.unwrap();
        let saved = workspace.save(&listing, &self.vars, &target, &target.join("patch")).await;
        saved.map_err(|error| format!("{error:#}"))?;
        workspace.move_to_bin().unwrap();
        empty_bin(workspace.folder.parent().unwrap()).unwrap();
        assert!(!workspace.folder.exists());
        Ok(())
    }

    /// Returns the notes.
    pub async fn prepare_again(&self, workspace: &mut Workspace) -> Vec<String> {
        workspace.prepare(&self.org, &self.vars, LIMIT, &Default::default()).await.unwrap()
    }

    pub async fn changes(&self, workspace: &Workspace) -> Vec<String> {
        let changes = workspace.changes(&self.vars, &self.path("patch")).await.unwrap();
        changes.iter().map(ToString::to_string).collect()
    }
}
