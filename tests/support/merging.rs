//! What the tests of `accept`, `publish` and following the base share.

use super::card::{Card, task};
use super::files::{git, write_file};
use super::org::Board;
use super::reply::{journal, say, write};
use super::world::World;

impl World {
    /// Its operator has a git identity.
    pub fn for_merging(board: Board) -> World {
        let world = World::new(board);
        write_file(
            &world.home.join(".gitconfig"),
            "[user]\nname = Operator\nemail = operator@example.invalid\n",
        );
        world
    }

    /// A Ready card whose session writes one file.
    pub fn task_that_writes(&self, file: &str, content: &str) -> Card {
        let cue = format!("Write {file} as {content:?}");
        self.model.script_for(
            &cue.replace(['"', '\\'], ""),
            [write(file, content), journal("Wrote", file), say("Written.")],
        );
        self.add(task(&format!("Add {file}")).body(&cue.replace(['"', '\\'], "")))
    }

    /// From another clone, so that the operator's checkout does not know of it.
    pub fn colleague_pushes(&self, branch: &str, file: &str, content: &str) {
        let clone = tempfile::tempdir_in(self.path("")).unwrap();
        let origin = self.site.git(&["remote", "get-url", "origin"]);
        git(clone.path(), &["clone", "-q", "--template=", "-b", branch, &origin, "."]);
        write_file(&clone.path().join(file), content);
        git(clone.path(), &["add", "."]);
        git(clone.path(), &["commit", "-q", "-m", &format!("Change {file}")]);
        git(clone.path(), &["push", "-q"]);
    }

    /// The paths in what `diff` prints.
    #[track_caller]
    pub fn patched(&self, which: &str) -> Vec<String> {
        let patch = self.run(&["diff", which]).exits(0).stdout;
        patch
            .lines()
            .filter_map(|line| Some(line.strip_prefix("diff --git ")?.rsplit_once(" b/")?.1.into()))
            .collect()
    }
}
