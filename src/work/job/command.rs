//! Runs the command of a job or of a step.

use std::path::Path;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::{Job, handover};
use crate::base::process::output_file::OutputFile;
use crate::base::process::supervisor::{self, CommandResult, Supervisor};
use crate::base::process::{Exit, Spawn, Vars};
use crate::base::text::{cut, secrets};
use crate::model::{Ending, Fault, Run};
use crate::run::{Context, RunHandle};

const SUMMARY_LIMIT: usize = 8000;
/// The supervisor keeps the time limit, and needs a moment to end the command.
const SUPERVISOR_ALLOWANCE: Duration = Duration::from_secs(15);

/// `input` is a step's. Its command runs under a supervisor.
pub async fn run(
    context: &Context,
    handle: &RunHandle,
    run: &mut Run,
    job: &Job,
    argv: &[String],
    vars: &Vars,
    input: Option<&Path>,
) -> Result<Ending, Ending> {
    handle.check_stopped()?;
    let state_dir = &context.config.state_dir;
    let supervisor = input.zip(run.step.as_ref()).map(|(input, step)| Supervisor {
        input: input.into(),
        output: handover::output_file(state_dir, step),
        result: handover::result_file(state_dir, step, &run.id),
        timeout_ms: job.timeout.as_millis().try_into().unwrap_or(u64::MAX),
        argv: argv.to_vec(),
    });
    let (spawn, limit) = match &supervisor {
        Some(supervisor) => (supervisor.spawn(&job.cwd, vars), job.timeout + SUPERVISOR_ALLOWANCE),
        None => (Spawn::new(argv, &job.cwd, vars), job.timeout),
    };
    let mut kept = OutputFile::new(context.folder_of(run).output());
    let output =
        kept.record(&spawn, handle.stopped(), limit).await.map_err(|error| not_started(handle, error))?;
    if let Err(error) = kept.save() {
        run.notes.push(format!("Its output could not be stored: {error}"));
    }
    run.summary = cut::head_and_tail(kept.text().trim_end(), SUMMARY_LIMIT);
    let name = format!("`{}`", argv.first().map_or("", String::as_str));
    if let Some(result) =
        supervisor.as_ref().and_then(|supervisor| supervisor::read_result(&supervisor.result))
    {
        return Ok(ending(&name, result));
    }
    if output.exit == Exit::Stopped {
        handle.check_stopped()?;
    }
    Ok(match supervisor {
        Some(_) => {
            Ending::fault(Fault::Worker, format!("{name} was cut off: its supervisor {}", output.failure()))
        }
        None => ending(&name, Ok(output)),
    })
}

/// How a step's command ended after the worker had died. `None` if it was cut off.
pub fn recovered(state_dir: &Path, run: &mut Run) -> Option<Ending> {
    let result = supervisor::read_result(&handover::result_file(state_dir, run.step.as_ref()?, &run.id))?;
    if let Ok(output) = &result {
        // A machine that shuts down may signal the command before its supervisor.
        if output.exit == Exit::Signal(Signal::SIGTERM as i32) {
            return None;
        }
        run.summary = cut::head_and_tail(secrets::mask(&output.both).trim_end(), SUMMARY_LIMIT);
    }
    Some(ending("Its command", result))
}

pub fn not_started(handle: &RunHandle, error: std::io::Error) -> Ending {
    handle.check_stopped().err().unwrap_or(Ending::Failed(error.to_string()))
}

fn ending(name: &str, result: CommandResult) -> Ending {
    match result {
        Ok(output) if output.succeeded() => Ending::Finished,
        Ok(mut output) => {
            // The supervisor does not know the worker's secrets, and `failure` cuts a line.
            (output.stdout, output.stderr) = (secrets::mask(&output.stdout), secrets::mask(&output.stderr));
            Ending::Failed(secrets::mask(&format!("{name} {}", output.failure())))
        }
        Err(cause) => Ending::Failed(secrets::mask(&cause)),
    }
}
