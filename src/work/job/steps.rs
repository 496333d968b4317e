//! The steps of a flow, as they run.

use std::path::PathBuf;
use std::time::Duration;

use super::Job;

#[derive(Clone, Debug)]
pub struct Step {
    /// One short line for people. Two steps may have the same.
    pub label: String,
    /// Never a flow, and without `only_if`. It has the name of the job that the step refers to, or else `FLOW/STEP`.
    pub job: Job,
    /// Every `only_if` that is asked before this step, the outermost first. A flow's own is on its first step.
    pub guards: Vec<Guard>,
}

/// An `only_if`, with the folder and the timeout of the job or step that has it.
#[derive(Clone, Debug)]
pub struct Guard {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub timeout: Duration,
}
