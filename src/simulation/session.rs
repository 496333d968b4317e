//! Stands in for the workspace and the CLI. It books and journals through the worker's real code.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use super::world::{Editor, Outside, POISON, Process, Session, World, tell};
use crate::config::schema::Stage;
use crate::model::{Ending, Entry, Fault, Run, Task, Totals};
use crate::run::attention::questions::{self, Question};
use crate::run::recover::Leftovers;
use crate::run::{Context, Control, journal, ledger};
use crate::services::runner::claude::Record;
use crate::store::folder::RunFolder;
use crate::store::{runs, sessions};
use crate::work::task::driver::Work;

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

#[async_trait]
impl Work for Outside {
    async fn perform(&self, context: &Context, control: &Arc<Control>, task: &Task, run: &mut Run) -> Ending {
        self.halt_if_dead().await;
        self.world().start_process(task, run);
        let mut record = Record::default();
        let ending = match control.unless_stopped(self.converse(context, run, &mut record)).await {
            Ok(ending) => ending.unwrap_or_else(Ending::from),
            Err(stop) => Ending::Stopped(stop),
        };
        self.halt_if_dead().await;
        self.world().check_stopped_in_time(run);
        let booked = context.store().write(|db| ledger::book(db, run, &record, true, &ending, context.now()));
        if let (Ok(()), Ending::UsageLimit { resets_at: Some(reset), .. }) = (booked, &ending) {
            self.world().account_closed_until = *reset;
        }
        self.end(run, &context.folder_of(run)).await;
        let mut world = self.world();
        tell!(world, "run {} ends: {ending:?}", run.id);
        ending
    }
}

#[async_trait]
impl Leftovers for Outside {
    async fn end(&self, run: &Run, _: &RunFolder) {
        self.wait(1..2000).await;
        self.world().processes.retain(|process| process.run != run.id);
    }
}

impl Outside {
    async fn converse(&self, context: &Context, run: &mut Run, record: &mut Record) -> Result<Ending> {
        let (store, id) = (context.store(), run.session_id.clone().unwrap());
        self.wait(1..3000).await;
        run.prompted = true;
        store.write(|db| {
            sessions::update(db, &id, |session| session.established = true)?;
            runs::save(db, run)
        })?;
        let ending = self.world().choose_ending();
        if ending == Ending::SessionLost || (ending != Ending::Finished && self.world().chance(50)) {
            return Ok(ending);
        }
        self.wait(1..3000).await;
        store.write(|db| {
            sessions::update(db, &id, |session| session.worked = true)?;
            runs::save(db, &Run { worked: true, ..run.clone() })
        })?;
        (run.worked, record.worked) = (true, true);
        self.world().note_work(run);
        record.summary = self.world().text();
        let turns = self.world().rng.u32(1..=3);
        for _ in 0..turns {
            let longest = if self.world().trouble(15) { 300_000 } else { 20_000 };
            self.wait(1..longest).await;
            self.take_turn(context, run, &id).await?;
        }
        record.totals = Some(Totals { cost_usd: 0.5, ..Totals::default() });
        record.limits.overage = self.world().trouble(2);
        Ok(ending)
    }

    async fn take_turn(&self, context: &Context, run: &Run, id: &str) -> Result<()> {
        if self.world().trouble(8) {
            self.world().count("session: asked a question");
            let question =
                Question { key: &run.id, title: "Which?", body: "", expires_in: Duration::from_secs(200) };
            context.store().write(|db| questions::ask(db, run, &question, context.now()))?;
        }
        let body = {
            let mut world = self.world();
            if run.holds_token && world.trouble(10) {
                world.move_own_card(World::index(&run.subject));
            }
            if world.chance(50) {
                return Ok(());
            }
            if world.sessions[id].writes_own_entry {
                world.write_own_entry(id);
                return Ok(());
            }
            world.text()
        };
        journal::write(context, run, "What I did", &body)?;
        self.world().sessions.get_mut(id).unwrap().journalled = Some(body);
        // A stop drops this halfway, which is harsher than the real tool, whose write goes on.
        context.outbox()?.flush_lane(&run.subject, None).await.map(drop)
    }
}

impl World {
    /// Also an orphan does this, while no worker is watching.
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

    fn start_process(&mut self, task: &Task, run: &Run) {
        let (card, session) = (World::index(&task.id), task.session_id.clone());
        tell!(self, "run {} starts on {}, session:{session}, token: {}", run.id, task.id, run.holds_token);
        self.count("runs");
        self.check_start(card);
        let writes_own_entry = run.holds_token && self.chance(60);
        self.sessions.entry(session.clone()).or_insert(Session { writes_own_entry, ..Session::default() });
        self.processes.push(Process { run: run.id.clone(), card, session });
    }

    fn note_work(&mut self, run: &Run) {
        self.sessions.get_mut(run.session_id.as_ref().unwrap()).unwrap().worked = true;
        self.check_released(World::index(&run.subject), run.claim_id.as_ref().unwrap());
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
