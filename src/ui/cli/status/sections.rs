//! What each section of the screen says. What needs a person comes first.

use std::time::Duration;

use super::screen::Screen;
use crate::base::clock::{self, Time, Tz};
use crate::base::text::{cut, words};
use crate::model::Provider;
use crate::model::{HealthState, Outcome};
use crate::ops::report::review::{ToReview, Waiting};
use crate::ops::report::wording::{self, dollars, quoted, span};
use crate::ops::report::{OrgState, Overview, needs};
use crate::run::admission::budget::Measure;
use crate::store::holder::State;
use crate::store::unmerged::Unmerged;
use crate::work::job::listing::Listed;

/// A run is shown as quiet after this long without output.
const QUIET: Duration = Duration::from_secs(60);
const REQUESTS_ON_SCREEN: usize = 4;
const CARDS_ON_SCREEN: usize = 6;

struct Page<'a> {
    overview: &'a Overview,
    zone: Tz,
    screen: Screen,
}

pub fn render(overview: &Overview, zone: Tz, is_whole: bool) -> String {
    let mut page = Page { overview, zone, screen: Screen::new(is_whole) };
    page.worker();
    page.attention();
    page.review();
    page.running();
    page.queue();
    page.not_merged();
    page.jobs();
    page.agents();
    page.unsent();
    page.memory();
    page.spend();
    page.screen.text()
}

impl Page<'_> {
    fn moment(&self, time: Time) -> String {
        wording::moment(time, self.overview.at, self.zone)
    }

    fn until(&self, until: Option<Time>) -> String {
        let phrase = |end| format!("until {} (in {}): ", self.moment(end), span(self.overview.at, end));
        until.map(phrase).unwrap_or_default()
    }

    /// The org's name as a prefix, or nothing if there is only one org.
    fn org(&self, name: &str) -> String {
        if self.overview.orgs.len() > 1 { format!("{name}: ") } else { String::new() }
    }

    fn worker(&mut self) {
        let Overview { worker, at, pauses, .. } = self.overview;
        let pid = worker.pid.map_or(String::new(), |pid| format!(" (pid {pid})"));
        let uptime = worker.since.map_or(String::new(), |since| format!(" for {}", span(since, *at)));
        self.screen.section("Worker");
        self.screen.line(&match worker.state {
            State::Running => format!("running{uptime}{pid}"),
            State::Silent => format!("NOT ANSWERING{pid}; see `worker.log`, and restart it if this lasts"),
            State::Command => format!("NOT RUNNING as a daemon; a single command is at work{pid}"),
            State::Down => "NOT RUNNING; start its service, or `agent-worker run`".into(),
        });
        self.screen.section("Paused");
        let has_others = self.overview.has_other_runners();
        for pause in pauses {
            let org = pause.org.as_ref().map_or(String::new(), |org| format!("{org}: "));
            let until =
                pause.until.map_or("until `agent-worker resume`: ".into(), |_| self.until(pause.until));
            let runner = pause.runner().filter(|runner| has_others || *runner != Provider::Claude);
            let runner = runner.map_or(String::new(), |runner| format!("{}: ", runner.title()));
            self.screen.line(&format!("{org}{runner}{until}{}", pause.reason));
        }
        self.screen.section("Runners");
        for org in &self.overview.orgs {
            for runner in &org.runners {
                let held = runner.held.as_ref().filter(|held| !held.is_no_slot);
                let state = held.map_or("is available".into(), |held| match held.until {
                    Some(end) => format!("is held until {}", self.moment(end)),
                    None => format!("is held: {}", held.reason),
                });
                self.screen.line(&format!("{}{} {state}", self.org(&org.name), runner.name.title()));
            }
        }
    }

    fn attention(&mut self) {
        let Overview { attention, attention_total, .. } = self.overview;
        self.screen.section("Needs you");
        let shown = attention.len().min(self.screen.room(REQUESTS_ON_SCREEN));
        let needs = needs::of(self.overview);
        if needs.total() == 0 {
            self.screen.line("nothing");
        } else if needs.total() == needs.others.len() {
            let others: Vec<_> = needs.others.into_iter().map(|need| need.text).collect();
            self.screen.list(&others, 2, "status --all");
        }
        for (index, request) in attention.iter().take(shown).enumerate() {
            self.screen.line(&request.line());
            let command = wording::answer_command(request.kind, request.id).filter(|_| index == 0);
            command.iter().for_each(|command| self.screen.detail(command));
        }
        self.screen.more(attention_total - shown, "attention");
    }

    fn review(&mut self) {
        let ToReview { cards, total, problems } = &self.overview.to_review;
        self.screen.section("To review");
        if *total > 0 {
            let shown = cards.iter().take(self.screen.room(CARDS_ON_SCREEN).min(100));
            let name = |card: &Waiting| match card.outcome {
                Some(Outcome::Done) => card.short_id.clone(),
                _ => format!("{} ({})", card.short_id, card.outcome_name()),
            };
            let names: Vec<_> = shown.map(name).collect();
            let more = if names.len() < *total { ", …" } else { "" };
            let count = words::count(*total, "card");
            self.screen.line(&format!("{count} for `agent-worker review`: {}{more}", names.join(", ")));
            self.screen.list(problems, 1, "review");
        }
    }

    fn running(&mut self) {
        let Overview { running, at, worker, .. } = self.overview;
        self.screen.section(if worker.state == State::Down && !running.is_empty() {
            "Cut off"
        } else {
            "Running"
        });
        if running.is_empty() {
            self.screen.line("nothing");
        }
        for run in running {
            let (org, title, time) = (self.org(&run.org), quoted(&run.title), span(run.started_at, *at));
            self.screen.line(&format!("{org}{} {title}, started {time} ago (run {})", run.kind, run.id));
            let quiet = run.active_at.filter(|last| clock::between(*last, *at) >= QUIET);
            let quiet = quiet.map_or(String::new(), |last| format!("quiet for {}: ", span(last, *at)));
            self.screen.detail(&format!("{quiet}{}", run.doing));
        }
    }

    fn queue(&mut self) {
        self.screen.section("Queue");
        let has_news =
            |org: &&OrgState| org.queue.total > 0 || org.queue.error.is_some() || org.queue.as_of.is_none();
        let orgs: Vec<_> = self.overview.orgs.iter().filter(has_news).collect();
        if orgs.is_empty() {
            self.screen.line("empty");
        }
        let room = self.screen.room((CARDS_ON_SCREEN / orgs.len().max(1)).max(1));
        orgs.into_iter().for_each(|org| self.queue_of(org, room));
    }

    /// Consecutive tasks that wait for the same reason share one line.
    fn queue_of(&mut self, OrgState { name, queue, .. }: &OrgState, room: usize) {
        let org = self.org(name);
        if let Some(error) = &queue.error {
            self.screen.line(&format!("{org}the board cannot be read: {error}"));
        }
        match queue.as_of {
            Some(time) if queue.error.is_some() => self.screen.line(&format!(
                "{org}as stored {} ago: {}",
                span(time, self.overview.at),
                words::count(queue.total, "task")
            )),
            None if queue.error.is_none() => {
                self.screen.line(&format!("{org}the worker has not read the board yet"))
            }
            _ => {}
        }
        let shown = &queue.cards[..queue.cards.len().min(room)];
        for alike in shown.chunk_by(|a, b| (&a.reason, a.until) == (&b.reason, b.until)) {
            let titles: Vec<_> = alike.iter().map(|card| quoted(&card.title)).collect();
            let reason = format!("{}{}", self.until(alike[0].until), alike[0].reason);
            match &titles[..] {
                [title] if org.len() + title.len() + reason.len() < 80 => {
                    self.screen.line(&format!("{org}{title}: {reason}"))
                }
                [title] => {
                    self.screen.line(&format!("{org}{title}"));
                    self.screen.detail(&reason);
                }
                _ => {
                    self.screen.line(&format!("{org}{} tasks: {reason}", titles.len()));
                    titles.iter().for_each(|title| self.screen.detail(title));
                }
            }
        }
        let command = if room < queue.cards.len() { "status --all" } else { "once --dry-run" };
        self.screen.more(queue.total - shown.len(), command);
    }

    fn jobs(&mut self) {
        let Overview { jobs, job_problems, attention, .. } = self.overview;
        self.screen.section("Jobs");
        let when = |job: &Listed| match job.next {
            _ if job.last_result == Some("running") => None,
            _ if job.due => Some(format!("{} is due", job.name)),
            next => Some(format!("{} {}", job.name, self.moment(next?))),
        };
        let next: Vec<_> = jobs.iter().filter_map(when).take(self.screen.room(3)).collect();
        if !next.is_empty() {
            self.screen.line(&format!("next: {}", next.join(", ")));
        }
        let is_not_shown = |text: &&String| {
            attention.iter().take(REQUESTS_ON_SCREEN).all(|request| !request.title.contains(*text))
        };
        let failure = |job: &Listed| {
            let result = job
                .last_result
                .filter(|result| ["failed", "interrupted", "blocked", "missed"].contains(result))?;
            let time = if result == "missed" { job.missed } else { job.last_attempt };
            let time = time.map_or(String::new(), |time| format!(" ({})", self.moment(time)));
            let reason = job
                .reason
                .as_ref()
                .filter(is_not_shown)
                .map_or(String::new(), |reason| format!(": {reason}"));
            Some(format!("{result}: {}{time}{reason}", job.name))
        };
        let broken = job_problems.iter().filter(is_not_shown).map(|problem| format!("skipped: {problem}"));
        let problems: Vec<_> = jobs.iter().filter_map(failure).chain(broken).collect();
        self.screen.list(&problems, 3, "jobs");
    }

    fn agents(&mut self) {
        let Overview { agents, agent_problems, .. } = self.overview;
        self.screen.section("Agents");
        let (idle, busy): (Vec<_>, Vec<_>) = agents.iter().partition(|agent| agent.state == "idle");
        let mut lines: Vec<_> = agent_problems.iter().map(|problem| format!("skipped: {problem}")).collect();
        lines.extend(busy.iter().map(|agent| {
            let mail = agent
                .mail
                .first()
                .map_or(String::new(), |first| format!(", {} unread: {first}", agent.unread));
            format!("{}{} is {}{mail}", self.org(&agent.org), agent.name, agent.state)
        }));
        self.screen.list(&lines, 4, "agents");
        if !idle.is_empty() {
            let names: Vec<_> = idle.iter().map(|agent| agent.name.as_str()).collect();
            self.screen.line(&format!("idle: {}", names.join(", ")));
        }
    }

    fn not_merged(&mut self) {
        self.screen.section("Done");
        let line = |task: &Unmerged| {
            format!("{}not merged: {} ({})", self.org(&task.org), cut::line(&task.title, 60), task.task_id)
        };
        let lines: Vec<_> = self.overview.not_merged.iter().map(line).collect();
        self.screen.list(&lines, 3, "gc");
    }

    fn unsent(&mut self) {
        self.screen.section("Unsent");
        for OrgState { name, unsent, .. } in &self.overview.orgs {
            let org = self.org(name);
            if let Some(oldest) = unsent.oldest {
                let (writes, age) = (words::count(unsent.pending, "write"), span(oldest, self.overview.at));
                let error = wording::cause(&unsent.error);
                self.screen.line(&format!("{org}{writes}, the oldest from {age} ago{error}"));
            }
            if unsent.set_aside > 0 {
                let writes = words::count(unsent.set_aside, "write");
                self.screen.line(&format!("{org}{writes} set aside; see `agent-worker outbox`"));
            }
        }
    }

    fn memory(&mut self) {
        self.screen.section("Memory");
        let (healthy, unhealthy): (Vec<_>, Vec<_>) =
            self.overview.orgs.iter().partition(|org| org.memory.state == HealthState::Ok);
        let age = |org: &OrgState| {
            let old = |age| format!("refreshed {} ago", words::duration(Duration::from_secs(age)));
            self.org(&org.name) + &org.memory.age_seconds.map_or("kept by `agent_ctx_bin`".into(), old)
        };
        if !healthy.is_empty() {
            self.screen.line(&healthy.into_iter().map(age).collect::<Vec<_>>().join("; "));
        }
        for OrgState { name, memory, .. } in unhealthy {
            self.screen.line(&(self.org(name) + &memory.complaint(name).unwrap_or_default()));
        }
    }

    fn spend(&mut self) {
        let Overview { today, budgets, windows, .. } = self.overview;
        self.screen.section("Today");
        self.screen.line(&today.line());
        self.screen.section("Budget");
        let has_others = self.overview.has_other_runners();
        for meter in budgets {
            let amount = match meter.key {
                Measure::DayUsd => format!("{} of {} today", dollars(meter.used), dollars(meter.limit)),
                Measure::WeekUsd => format!("{} of {} this week", dollars(meter.used), dollars(meter.limit)),
                Measure::DayRuns => format!("{} of {} runs today", meter.used, meter.limit),
                Measure::Reserve => {
                    let window = meter.window_label(has_others);
                    format!(
                        "{:.0}% of the {window} window, and work stops at {:.0}%",
                        meter.used * 100.0,
                        meter.limit * 100.0
                    )
                }
            };
            let org = meter.org.as_ref().map_or(String::new(), |org| format!("{org}: "));
            let reached =
                meter.is_reached().then(|| format!("; REACHED until {}", self.moment(meter.resets_at)));
            self.screen.line(&format!("{org}{amount}{}", reached.unwrap_or_default()));
        }
        self.screen.section("Usage");
        for window in windows {
            let filled = (window.utilization.clamp(0.0, 1.0) * 20.0).round() as usize;
            let bar = "█".repeat(filled) + &"░".repeat(20 - filled);
            let reset =
                window.resets_at.map_or(String::new(), |time| format!(", resets {}", self.moment(time)));
            self.screen.line(&format!(
                "{bar} {:.0}% of {}{reset}",
                window.utilization * 100.0,
                window.label(has_others)
            ));
        }
    }
}
