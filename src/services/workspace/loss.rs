//! Work that a session remembers and its workspace no longer has.

use anyhow::Result;

use super::record::{self, Record};
use crate::model::Workspace;

impl Workspace {
    /// A message for the session about each worktree that was made again without its work.
    pub fn losses(&self) -> Vec<String> {
        let lost = self.records().filter(|(_, record)| record.has_lost_work);
        lost.map(|(tree, _)| {
            format!(
                "Your earlier changes in {} are gone, in whole or in part: the folder was removed, and has been made \
                 again. Do not rely on what you remember of the files. Read `git status` and `git log`, and redo \
                 what is missing.",
                tree.path.display()
            )
        })
        .collect()
    }

    /// Call it once the session's inbox has the `losses`.
    pub fn forget_losses(&self) -> Result<()> {
        self.records().filter(|(_, record)| record.has_lost_work).try_for_each(|(tree, told)| {
            Record { has_lost_work: false, ..told }.save(&record::folder(&self.folder, tree))
        })
    }
}
