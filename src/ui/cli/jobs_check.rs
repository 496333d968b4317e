//! `jobs check` and `jobs explain`, which read the job files and run nothing.

use anyhow::Result;
use serde_json::json;

use crate::base::text::{cut, words};
use crate::config::{Config, Problem, yaml};
use crate::daemon::Code;
use crate::ui::terminal;
use crate::work::job::{self, explain};

pub fn check(config: &Config, json: bool) -> Result<Code> {
    let set = job::load(config);
    if json {
        let problem = |Problem { file, place, cause, fix }: &Problem| json!({"file": file.to_string_lossy(), "place": place, "cause": cause, "fix": fix});
        let jobs: Vec<_> = set.jobs.iter().map(|job| &job.name).collect();
        terminal::json(&json!({"jobs": jobs, "problems": Vec::from_iter(set.problems.iter().map(problem))}))?;
    } else {
        set.problems.iter().for_each(|problem| errln!("error: {problem}"));
        let (jobs, problems) = (set.jobs.len(), set.problems.len());
        outln!("{}, {}.", words::count(jobs, "working job"), words::count(problems, "problem"));
    }
    Ok(if set.problems.is_empty() { Code::Fine } else { Code::BadInput })
}

pub fn explain(config: &Config, name: &str, json: bool) -> Result<()> {
    let set = job::load(config);
    let job = set.find(name)?;
    let steps = explain::steps(job);
    if json {
        let schedule = job.schedule.to_string();
        return terminal::json(
            &json!({"name": job.name, "orgs": job.orgs, "schedule": schedule, "needs": job.needs, "steps": steps}),
        );
    }
    outln!("{}: {}, for {}", job.name, job.schedule, job.orgs.join(", "));
    if !job.needs.is_empty() {
        outln!("It needs {}.", job.needs.join(", "));
    }
    let command = |argv: &Vec<String>| {
        format!("[{}]", Vec::from_iter(argv.iter().map(|word| yaml::quote(word))).join(", "))
    };
    for step in &steps {
        outln!("\n{}. {} ({})", step.number, step.label, step.kind);
        let facts = [
            ("argv", step.argv.as_ref().map(command)),
            ("agent", step.agent.clone()),
            ("prompt", step.prompt.clone()),
            ("task", step.task.clone()),
            ("model", step.model.clone()),
            ("cwd", step.cwd.as_ref().map(|cwd| cwd.display().to_string())),
            ("timeout", step.timeout.clone()),
            ("file", (step.file != job.file).then(|| step.file.display().to_string())),
        ];
        for (key, value) in step.only_if.iter().map(|argv| ("only_if", Some(command(argv)))).chain(facts) {
            value.iter().for_each(|value| outln!("   {key:<8} {}", cut::line(value, 300)));
        }
    }
    Ok(())
}
