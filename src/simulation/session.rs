//! Stands in for the runner. Its sessions call the worker's real tools.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::world::{self, Editor, Outside, POISON, Process, Step, World, trace};
use crate::base::mcp::Tools;
use crate::base::process::descendants::RUN_VARIABLE;
use crate::config::schema::Stage;
use crate::model::{Ending, Entry, Fault, Kind, Provider, Run, SessionState, Totals};
use crate::run::journal;
use crate::sabotage;
use crate::services::runner::gate::Gatekeeper;
use crate::services::runner::interface::Runner;
use crate::services::runner::{Image, Launch, Progress, RunnerEvent, Session};
use crate::store::folder::RunFolder;
use crate::store::{runs, tasks};

/// The endings other than `Finished` that a session comes to by itself, each with its weight.
#[expect(clippy::type_complexity)]
const ENDINGS: &[(&str, u32, fn(&mut World) -> Ending)] = &[
    ("ending: turn limit", 1, |_| Ending::TurnLimit),
    ("ending: cost limit", 1, |_| Ending::CostLimit),
    ("ending: time limit", 1, |_| Ending::TimeLimit),
    ("ending: failed", 1, |_| Ending::Failed("The model refused.".into())),
    ("ending: usage limit", 2, |world| {
        let resets_at = world.chance(80).then(|| world.in_up_to(Duration::from_secs(300)));
        Ending::UsageLimit { resets_at, message: String::new() }
    }),
    ("ending: budget spent", 1, |_| Ending::BudgetSpent),
    ("ending: login refused", 1, |_| Ending::LoginRefused(String::new())),
    ("ending: session lost", 2, |_| Ending::SessionLost),
    ("ending: API fault", 8, |_| Ending::Fault(Fault::Api, "500".into())),
    ("ending: other fault", 4, |world| {
        use Fault::*;
        let fault = world.rng.choice([UnknownModel, CliStart, CliCrash, Stall, Billing, Board, Worker]);
        Ending::Fault(fault.unwrap(), "It broke.".into())
    }),
];

struct FakeSession {
    outside: Outside,
    run: Run,
    tools: Arc<dyn Tools>,
    /// The turn that is under way. It ends when this is dropped.
    turn: JoinSet<()>,
    steps: (mpsc::UnboundedSender<Step>, mpsc::UnboundedReceiver<Step>),
    progress: Progress,
}

#[async_trait]
impl Runner for Outside {
    fn provider(&self) -> Provider {
        Provider::Claude
    }

    fn start(
        &self,
        launch: &Launch,
        tools: Arc<dyn Tools>,
        _: Option<Arc<dyn Gatekeeper>>,
    ) -> Result<Box<dyn Session>, Ending> {
        let run =
            self.store.read(|db| runs::get(db, launch.vars.get(RUN_VARIABLE).unwrap())).unwrap().unwrap();
        if !sabotage::is_dead() {
            self.world().start_process(&run);
        }
        let (outside, turn, steps) = (self.clone(), JoinSet::new(), mpsc::unbounded_channel());
        Ok(Box::new(FakeSession { outside, run, tools, turn, steps, progress: Progress::default() }))
    }

    async fn replay(&self, folder: &RunFolder, _: &str, _: &SessionState) -> Progress {
        let mut progress = Progress::default();
        let run = folder.0.file_name().unwrap().to_str().unwrap();
        self.world().streams.get(run).into_iter().flatten().for_each(|step| apply(&mut progress, step));
        progress
    }
}

fn apply(progress: &mut Progress, step: &Step) {
    match step.clone() {
        Step::Worked { summary } => (progress.worked, progress.summary) = (true, summary),
        Step::Ended { ending, is_overage } => {
            progress.totals = progress.worked.then(|| Totals { cost_usd: 0.5, ..Totals::default() });
            (progress.ending, progress.limits.overage) = (Some(ending), is_overage);
        }
    }
    progress.are_totals_saved = true;
}

/// Behaves like the first, under another name.
pub struct SecondRunner(pub Outside);

#[async_trait]
impl Runner for SecondRunner {
    fn provider(&self) -> Provider {
        Provider::Codex
    }

    fn start(
        &self,
        launch: &Launch,
        tools: Arc<dyn Tools>,
        gate: Option<Arc<dyn Gatekeeper>>,
    ) -> Result<Box<dyn Session>, Ending> {
        self.0.start(launch, tools, gate)
    }

    async fn replay(&self, folder: &RunFolder, session_id: &str, known: &SessionState) -> Progress {
        self.0.replay(folder, session_id, known).await
    }
}

#[async_trait]
impl Session for FakeSession {
    async fn preflight(&mut self) -> Result<(), Ending> {
        self.outside.wait(1..3000).await;
        Ok(())
    }

    fn id(&self) -> String {
        self.run.session_id.clone().unwrap()
    }

    fn transcripts(&self) -> Option<PathBuf> {
        None
    }

    /// A message that comes during a turn joins that turn.
    fn send(&mut self, _: &str, text: &str, _: &[Image]) {
        self.outside.world().check_message(&self.run, text);
        if self.turn.is_empty() {
            let (outside, run, tools, steps) =
                (self.outside.clone(), self.run.clone(), self.tools.clone(), self.steps.0.clone());
            self.turn.spawn(async move {
                let emit = |step: Step| {
                    outside.world().streams.entry(run.id.clone()).or_default().push(step.clone());
                    let _ = steps.send(step);
                };
                let ending = outside.converse(&run, &*tools, &emit).await;
                let is_overage = outside.world().trouble(2);
                emit(Step::Ended { ending, is_overage });
            });
        }
    }

    async fn next(&mut self) -> RunnerEvent {
        let step = self.steps.1.recv().await.unwrap();
        apply(&mut self.progress, &step);
        let Step::Ended { ending, .. } = step else { return RunnerEvent::Progress };
        if let Ending::UsageLimit { resets_at, .. } = &ending {
            self.outside
                .world()
                .account_closed_until
                .insert(self.run.provider, resets_at.unwrap_or_default());
        }
        self.turn = JoinSet::new();
        RunnerEvent::TurnEnded(ending)
    }

    fn progress(&self) -> &Progress {
        &self.progress
    }

    async fn close(mut self: Box<Self>) -> Progress {
        self.turn.abort_all();
        self.outside.halt_if_dead().await;
        self.outside.world().check_stopped_in_time(&self.run);
        self.outside.wait(1..2000).await;
        while let Ok(step) = self.steps.1.try_recv() {
            apply(&mut self.progress, &step);
        }
        let mut world = self.outside.world();
        trace!(world, "run {} ends: {:?}", self.run.id, self.progress.ending);
        // Otherwise it has left a process behind.
        if world.chance(80) {
            world.processes.retain(|process| process.run.id != self.run.id);
        }
        drop(world);
        self.progress
    }
}

impl Outside {
    async fn converse(&self, run: &Run, tools: &dyn Tools, emit: &(impl Fn(Step) + Sync)) -> Ending {
        self.wait(1..3000).await;
        let ending = self.world().choose_ending();
        if ending == Ending::SessionLost || (ending != Ending::Finished && self.world().chance(50)) {
            return ending;
        }
        let tasks = self.store.read(|db| tasks::claimed(db, &run.org)).unwrap();
        let mut claims = tasks.into_iter().filter_map(|task| task.claim);
        let is_round = claims.any(|claim| claim.is_round && Some(&claim.id) == run.claim_id.as_ref());
        let summary = self.world().note_work(run, is_round);
        emit(Step::Worked { summary });
        let calls = self.world().rng.u32(1..=3);
        for _ in 0..calls {
            let longest = if self.world().trouble(15) { 300_000 } else { 20_000 };
            self.wait(1..longest).await;
            let call = self.world().choose_call(run);
            if let Some((tool, arguments)) = call {
                self.world().count(tool);
                // A session goes on after a refusal.
                let _ = tools.call(tool, &arguments).await;
                self.halt_if_dead().await;
            }
        }
        ending
    }
}

impl World {
    fn start_process(&mut self, run: &Run) {
        let session = run.session_id.clone().unwrap();
        trace!(self, "run {} starts on {}, session:{session}, token: {}", run.id, run.key(), run.holds_token);
        self.count(["runs: task", "runs: job", "runs: agent", "runs: subagent"][run.kind as usize]);
        self.check_start(run);
        let is_task = run.kind == Kind::Task;
        let writes_own_entry = is_task && run.holds_token && self.chance(60);
        self.sessions.entry(session).or_insert(world::Session {
            is_task,
            writes_own_entry,
            ..Default::default()
        });
        self.last_pid += 1;
        self.processes.push(Process { pid: self.last_pid, run: run.clone() });
    }

    /// Returns the session's words.
    fn note_work(&mut self, run: &Run, is_round: bool) -> String {
        self.sessions.get_mut(run.session_id.as_ref().unwrap()).unwrap().worked = true;
        if let Some(claim) = &run.claim_id {
            let index = World::index(&run.subject);
            if is_round {
                self.check_round(index, claim)
            } else {
                self.check_released(index, claim)
            }
            while self.trouble(60) {
                self.act_on_pull(index);
            }
        }
        self.text()
    }

    fn choose_call(&mut self, run: &Run) -> Option<(&'static str, Value)> {
        let id = run.session_id.as_ref().unwrap();
        if run.role.is_some() && self.trouble(25) {
            let mail = json!({"to": if run.subject == "lead" { "aide" } else { "lead" }, "subject": "News", "body": "Read it."});
            return self.rng.choice([("send_message", mail), ("spawn_subagent", json!({"prompt": "Look."}))]);
        } else if run.kind == Kind::Subagent {
            return None;
        } else if run.kind == Kind::Task && self.trouble(8) {
            return Some(("request_attention", json!({"key": run.id, "title": "Which?", "expires_in": 200})));
        } else if run.kind == Kind::Task && run.holds_token && self.trouble(10) {
            self.move_own_card(World::index(&run.subject));
        }
        if self.chance(50) {
            return None;
        } else if self.sessions[id].writes_own_entry {
            self.write_own_entry(id);
            return None;
        }
        let body = self.text().trim().to_string();
        self.sessions.get_mut(id).unwrap().journalled = Some(body.clone());
        Some(("journal", json!({"title": "What I did", "body": body})))
    }

    /// A session can also do this after the worker has crashed.
    pub fn write_own_entry(&mut self, id: &str) {
        let (token, session) = (journal::token(id), &self.sessions[id]);
        if session.worked
            && session.writes_own_entry
            && self.entries.iter().all(|(entry, _)| entry.token != token)
        {
            self.count("session: wrote its own entry");
            self.add_entry(Entry {
                token,
                title: "Mine".into(),
                body: String::new(),
                task_id: None,
                draft: false,
            });
        }
    }

    fn move_own_card(&mut self, index: usize) {
        if self.cards[index].card.stage == Some(Stage::InProgress) && !self.cards[index].is_trashed {
            let stage = self.rng.choice([Stage::Ready, Stage::Review, Stage::Done]).unwrap();
            self.count("session: moved its card");
            self.cards[index].was_released_by_session |= stage == Stage::Ready;
            self.set_stage(index, stage, Editor::Session);
        }
    }

    fn choose_ending(&mut self) -> Ending {
        if !self.trouble(self.odds.bad_ending) {
            self.count("ending: finished");
            return Ending::Finished;
        }
        let (_, _, ending) = self.draw(ENDINGS);
        ending(self)
    }

    fn text(&mut self) -> String {
        format!("text {} {}", self.rng.u32(..), if self.trouble(10) { POISON } else { "" })
    }

    /// One row of a table of names and weights.
    pub fn draw<'a, T>(&mut self, table: &'a [(&'static str, u32, T)]) -> &'a (&'static str, u32, T) {
        let mut left = self.rng.u32(..table.iter().map(|row| row.1).sum::<u32>());
        let row = table.iter().find(|row| left.checked_sub(row.1).map(|rest| left = rest).is_none()).unwrap();
        self.count(row.0);
        row
    }
}
