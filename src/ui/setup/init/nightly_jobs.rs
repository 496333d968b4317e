//! Offers the jobs of `jobs.example/`.

use std::io::IsTerminal;

use anyhow::Result;

use super::Options;
use super::ask::{flag_error, question};
use super::setup::{Change, Setup, create_file};
use crate::ui::terminal;
use crate::work::job;

const JOBS: [(&str, &str); 3] = [
    ("nightly-sweep", include_str!("../../../../jobs.example/nightly-sweep.yaml")),
    ("mine-session-waste", include_str!("../../../../jobs.example/mine-session-waste.yaml")),
    ("mirror-refresh", include_str!("../../../../jobs.example/mirror-refresh.yaml")),
];
const QUESTION: &str = "Install the nightly jobs? They refresh memory, and start a short session \
    when there are unjournalled sessions or wasted tool calls";

/// The jobs serve every org, so only the first `init` asks. A script that pipes its answers has to use the flag.
pub async fn offer(setup: &Setup, options: &Options) -> Result<()> {
    let is_asked = setup.change == Change::NewConfig && (options.yes || std::io::stdin().is_terminal());
    if options.jobs.is_none() && !is_asked {
        if setup.change == Change::NewConfig {
            terminal::line("The nightly jobs are not installed; `agent-worker init --jobs yes` adds them.");
        }
        return Ok(());
    }
    if !setup.asker.confirm(question("--jobs", &options.jobs, QUESTION).or("yes")).await? {
        return Ok(());
    }
    let Some(folder) = &setup.config.jobs_dir else {
        let cause = format!("{} has no `jobs_dir`", setup.config.file.display());
        return Err(flag_error("--jobs", cause, "add the line `jobs_dir: jobs`, then run `init` again"));
    };
    let existing = job::load(&setup.config);
    for (name, text) in JOBS {
        let file =
            existing.find(name).map_or_else(|_| folder.join(format!("{name}.yaml")), |job| job.file.clone());
        create_file(&file, text)?;
    }
    Ok(())
}
