//! All the jobs of `jobs_dir`. A broken one is left out, with the reason.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Job, files};
use crate::base::text::{cut, file, words};
use crate::config::{Config, FILE_LIMIT, Problem};
use crate::work::agent::roster::is_named;

#[derive(Clone, Default)]
pub struct JobSet {
    /// In the order of their files' names.
    pub jobs: Vec<Arc<Job>>,
    pub problems: Vec<Problem>,
}

pub fn load(config: &Config) -> JobSet {
    JobSet::default().reloaded(config)
}

impl JobSet {
    /// A file that no longer reads keeps its last good job.
    pub fn reloaded(&self, config: &Config) -> JobSet {
        let mut set = JobSet::default();
        let mut names: HashMap<String, Arc<Job>> = HashMap::new();
        let paths = files::list(config).unwrap_or_else(|problem| {
            set.problems.push(problem);
            self.jobs.iter().map(|job| job.file.clone()).filter(|file| file.exists()).collect()
        });
        for path in paths {
            let text = file::read_text(&path, FILE_LIMIT);
            let text = text.map_err(|error| Problem::unreadable(&path, &error, "fix the link, or remove it"));
            let job = text.and_then(|text| Job::parse(config, &path, &text)).map(Arc::new);
            let last_good = |problem| {
                set.problems.push(problem);
                let has_orgs = |job: &Job| job.orgs.iter().all(|org| config.org(org).is_ok());
                self.jobs.iter().find(|job| job.file == path && has_orgs(job)).cloned().ok_or(())
            };
            let Ok(job) = job.or_else(last_good) else { continue };
            if let Some(first) = names.get(&words::fold(&job.name)) {
                let cause = format!("`{}` is also the name in {}", job.name, first.file.display());
                set.problems.push(Problem::new(&path, "name", cause, "rename one of them"));
            } else {
                names.insert(words::fold(&job.name), job.clone());
                set.jobs.push(job);
            }
        }
        for job in set.jobs.iter_mut().filter(|job| !job.needs.is_empty()) {
            for need in &mut Arc::make_mut(job).needs {
                names.get(&words::fold(need)).into_iter().for_each(|needed| need.clone_from(&needed.name));
            }
        }
        set.drop_unsatisfiable();
        set
    }

    pub fn find(&self, name: &str) -> Result<&Arc<Job>> {
        if let Some(job) = self.jobs.iter().find(|job| words::same(&job.name, name)) {
            return Ok(job);
        }

        if let Some(problem) = self.problems.iter().find(|problem| is_named(&problem.file, name)) {
            return Err(problem.clone().into());
        }
        let hint = words::nearest(name, self.jobs.iter().map(|job| job.name.as_str()))
            .map_or("`agent-worker jobs` lists them".into(), |near| format!("did you mean `{near}`?"));
        bail!(crate::config::Usage(format!("there is no job `{}`; {hint}", cut::line(name, 100))))
    }

    fn drop_unsatisfiable(&mut self) {
        let mut sound = HashSet::new();
        let mut left: Vec<_> = self.jobs.clone();
        loop {
            let met: Vec<_> =
                left.extract_if(.., |job| job.needs.iter().all(|need| sound.contains(need))).collect();
            if met.is_empty() {
                break;
            }
            sound.extend(met.iter().map(|job| job.name.clone()));
        }
        self.jobs.retain(|job| sound.contains(&job.name));
        for job in &left {
            let mut chain = vec![job.name.as_str()];
            let mut current = job;
            let (cause, fix) = loop {
                let Some(need) = current.needs.iter().find(|need| !sound.contains(*need)) else { return };
                let is_cycle = chain.contains(&need.as_str());
                chain.push(need);
                match left.iter().find(|other| other.name == *need) {
                    _ if is_cycle => {
                        break (
                            format!("there is a cycle: {}", chain.join(" needs ")),
                            "remove one of these needs",
                        );
                    }
                    Some(next) => current = next,
                    None => {
                        break (format!("there is no working job `{need}`"), "name a job, or fix its file");
                    }
                }
            };
            self.problems.push(Problem::new(&job.file, "needs", cause, fix));
        }
    }
}
