//! All the jobs of `jobs_dir`. A broken one is left out, with the reason.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::flatten::{Known, flatten};
use super::{Job, files, parse};
use crate::base::text::{cut, file, words};
use crate::config::{Config, FILE_LIMIT, Problem};

#[derive(Clone, Default)]
pub struct JobSet {
    /// In the order of their files' names.
    pub jobs: Vec<Arc<Job>>,
    pub problems: Vec<Problem>,
    /// Each job as its file has it, before the jobs were checked against each other.
    parsed: Vec<Arc<Job>>,
    /// The files of the jobs that were left out, by the folded name of the job and of the file.
    broken: HashMap<String, PathBuf>,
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
            self.parsed.iter().map(|job| job.file.clone()).filter(|file| file.exists()).collect()
        });
        for path in paths {
            let text = file::read_text(&path, FILE_LIMIT);
            let text = text.map_err(|error| Problem::unreadable(&path, &error, "fix the link, or remove it"));
            let job = text.as_ref().map_err(Problem::clone).and_then(|text| Job::parse(config, &path, text));
            let last_good = |problem| {
                set.problems.push(problem);
                let has_orgs = |job: &Job| job.orgs.iter().all(|org| config.org(org).is_ok());
                self.parsed.iter().find(|job| job.file == path && has_orgs(job)).cloned().ok_or(())
            };
            let Ok(job) = job.map(Arc::new).or_else(last_good) else {
                set.note_broken(text.ok().and_then(|text| parse::name_in(&path, &text)), path);
                continue;
            };
            if let Some(first) = names.get(&words::fold(&job.name)) {
                let cause = format!("`{}` is also the name in {}", job.name, first.file.display());
                set.problems.push(Problem::new(&path, "name", cause, "rename one of them"));
                set.note_broken(None, path);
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
        set.parsed = set.jobs.clone();
        set.flatten_flows();
        set.drop_unsatisfiable();
        set
    }

    /// A job's own name comes before another file's name.
    fn note_broken(&mut self, name: Option<String>, file: PathBuf) {
        let stem = words::fold(&file.file_stem().unwrap_or_default().to_string_lossy());
        self.broken.entry(stem).or_insert(file.clone());
        self.broken.extend(name.map(|name| (words::fold(&name), file)));
    }

    fn leave_out(&mut self, job: &Job, problem: Problem) {
        self.problems.push(problem);
        self.note_broken(Some(job.name.clone()), job.file.clone());
    }

    fn flatten_flows(&mut self) {
        let jobs = self.jobs.iter().map(|job| (words::fold(&job.name), job.clone())).collect();
        for job in std::mem::take(&mut self.jobs) {
            if job.entries.is_empty() {
                self.jobs.push(job);
                continue;
            }
            match flatten(&job, &Known { jobs: &jobs, broken: &self.broken }) {
                Ok(flow) => self.jobs.push(Arc::new(flow)),
                Err(problem) => self.leave_out(&job, problem),
            }
        }
    }

    /// A working job that needs the job in this file or has it as a step.
    pub fn user_of(&self, file: &Path) -> Option<&Arc<Job>> {
        let name = &self.parsed.iter().find(|job| job.file == file)?.name;
        self.jobs.iter().find(|job| job.has_need(name) || job.refers_to(name))
    }

    pub fn find(&self, name: &str) -> Result<&Arc<Job>> {
        if let Some(job) = self.jobs.iter().find(|job| words::same(&job.name, name)) {
            return Ok(job);
        }

        let file = self.broken.get(&words::fold(name));
        if let Some(problem) = self.problems.iter().find(|problem| Some(&problem.file) == file) {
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
            let hint = if job.entries.is_empty() {
                ""
            } else {
                "; a job also has the needs of the jobs in its steps"
            };
            self.leave_out(job, Problem::new(&job.file, "needs", cause, format!("{fix}{hint}")));
        }
    }
}
