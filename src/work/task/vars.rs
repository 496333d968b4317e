//! The environment of a task's children.

use crate::base::process::Vars;
use crate::base::text::cut;
use crate::config::Problem;
use crate::model::{Run, Task};
use crate::run::Context;

pub fn of_run(context: &Context, task: &Task, run: &Run) -> Result<Vars, Problem> {
    let mut vars = context.vars_for(run)?;
    add_task(&mut vars, task);
    Ok(vars)
}

pub fn add_task(vars: &mut Vars, task: &Task) {
    vars.set("AGENT_WORKER_TASK_ID", &task.id);
    vars.set("AGENT_WORKER_TASK_TITLE", cut::line(&task.title, 2000));
    vars.set("AGENT_WORKER_TASK_URL", &task.url);
}
