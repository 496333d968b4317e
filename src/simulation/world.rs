//! All that lies outside the worker and outlives its crashes: the board, the sessions, and what really happened.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use crate::base::clock::{self, Clock, Time};
use crate::config::schema::Stage;
use crate::model::{Ending, Entry, Provider, Run};
use crate::sabotage;
use crate::services::board::{Card, Route};
use crate::services::forge::{FailedCheck, PullState, Remark};
use crate::store::Store;

pub const ORGS: [&str; 2] = ["acme", "beta"];
pub const REPOS: [&str; 2] = ["app", "site"];
pub const JOB_INTERVAL: Duration = Duration::from_secs(7 * 60);
pub const BROKEN_REPO: &str = "bad object HEAD";
pub const POLL: Duration = Duration::from_secs(60);
pub const QUERY_LAG: Duration = Duration::from_secs(45);
/// From a read of a card to the write that relies on it.
pub const ROUND_TRIP: Duration = Duration::from_secs(1);
pub const ATTEMPTS: usize = 3;
/// The board's proxy refuses every text that has this in it.
pub const POISON: &str = "../../etc/passwd";

/// Adds a line to the trace, if one is being kept.
macro_rules! trace {
    ($world:expr, $($text:tt)*) => {
        if $world.trace_lines.is_some() {
            let line = format!("{} {}", $world.now().format("%T%.3f"), format_args!($($text)*));
            $world.trace_lines.iter_mut().for_each(|trace_lines| trace_lines.push(line.clone()));
        }
    };
}
pub(super) use trace;

#[derive(Clone)]
pub struct Outside {
    pub clock: Clock,
    pub store: Store,
    /// The org whose board this is.
    pub org: usize,
    /// Holds the length of the wait that began last, so that trouble can be aimed at busy moments.
    pub activity: watch::Sender<Duration>,
    world: Arc<Mutex<World>>,
}

pub struct World {
    clock: Clock,
    pub rng: Rng,
    pub odds: Odds,
    /// No more faults, crashes or edits, and every session finishes.
    pub is_calm: bool,
    pub slots: usize,
    pub started_at: Time,
    /// The texts that a person mailed to an agent.
    pub mail: Vec<String>,
    /// What each run would have left in its event stream.
    pub streams: BTreeMap<String, Vec<Step>>,
    pub last_pid: i32,
    pub has_blocked_stage: bool,
    pub query_lag: Duration,
    pub down_until: Time,
    /// No workspace of the first repository can be prepared before this.
    pub repo_broken_until: Time,
    /// Until then, In progress has a name that the bindings do not know.
    pub renamed_until: Time,
    /// Set by an event: how long the worker and its sessions are to be frozen.
    pub freeze: Option<Duration>,
    /// When each sleep of the machine began, and its length.
    pub sleeps: Vec<(Time, Duration)>,
    pub rate_limited_until: Time,
    pub last_failed_read: Time,
    /// Each write that got a `Retry-After`, when it got it, and until when.
    pub retry_afters: Vec<(String, Time, Time)>,
    /// No session may start on a runner before its time.
    pub account_closed_until: BTreeMap<Provider, Time>,
    pub cards: Vec<Page>,
    /// Each with the time from which a query shows it.
    pub entries: Vec<(Entry, Time)>,
    /// The markers and tokens of what the board refused for good.
    pub refused: Vec<String>,
    pub sessions: BTreeMap<String, Session>,
    pub processes: Vec<Process>,
    pub breaches: Vec<String>,
    pub tally: Tally,
    pub trace_lines: Option<Vec<String>>,
}

pub type Tally = BTreeMap<&'static str, u64>;

/// In percent. They differ between histories, since a frequent fault hides the others.
pub struct Odds {
    pub board_fault: u32,
    pub bad_ending: u32,
    pub event: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Editor {
    #[default]
    Person,
    Worker,
    Session,
}

#[derive(Default)]
pub struct Page {
    pub card: Card,
    pub org: usize,
    pub is_trashed: bool,
    pub editor: Editor,
    pub edited_at: Time,
    /// When a query may still show it as Ready.
    pub listed_until: Time,
    pub read_as_ready_at: Time,
    pub notes: Vec<String>,
    /// A person set it In progress while the worker had nothing to do with it.
    pub is_persons_own: bool,
    pub releases: usize,
    pub claims_that_worked: Vec<String>,
    pub was_answered: bool,
    pub was_released_by_command: bool,
    pub was_released_by_session: bool,
    pub awaits_report: bool,
    pub move_was_refused: bool,
    /// A comment has said that the worker let go of it, since its status was last set.
    pub was_let_go: bool,
    pub pull: Option<CardPull>,
    /// The worker took it from Review, and nobody else has moved it since.
    pub is_in_round: bool,
}

#[derive(Default)]
pub struct CardPull {
    pub end: Option<PullState>,
    pub checks: Vec<FailedCheck>,
    pub remarks: Vec<Remark>,
    /// How often the base has moved on to a commit that conflicts.
    pub conflicts: usize,
    /// The texts of the checks and remarks that a session must get.
    pub events: Vec<String>,
    pub heard: Vec<String>,
    pub replies: Vec<String>,
    pub rounds: Vec<String>,
}

impl CardPull {
    pub fn calls_for_rounds(&self) -> usize {
        self.events.len() + self.conflicts
    }
}

#[derive(Default)]
pub struct Session {
    pub is_task: bool,
    pub worked: bool,
    pub writes_own_entry: bool,
    /// The latest text that it gave the `journal` tool.
    pub journalled: Option<String>,
}

pub struct Process {
    pub pid: i32,
    /// As it was when its session started.
    pub run: Run,
}

/// An event of a simulated session.
#[derive(Clone)]
pub enum Step {
    Worked { summary: String },
    Ended { ending: Ending, is_overage: bool },
}

impl Outside {
    pub fn new(store: &Store, seed: u64, keeps_trace: bool) -> Outside {
        let (clock, mut rng) = (Clock::fake(), Rng::with_seed(seed));
        let mut one_of = |values: &[u32]| values[rng.usize(..values.len())];
        let odds = Odds {
            board_fault: one_of(&[0, 5, 15, 40]),
            bad_ending: one_of(&[20, 50, 90]),
            event: one_of(&[4, 10, 25]),
        };
        let query_lag = Duration::from_secs(one_of(&[0, 0, 2, 10, 10, 40, 40, 40, 120]).into());
        let mut world = World {
            clock: clock.clone(),
            has_blocked_stage: rng.u32(..4) > 0,
            slots: rng.usize(1..=3),
            started_at: clock.now(),
            mail: Vec::new(),
            streams: BTreeMap::new(),
            last_pid: 0,
            rng,
            odds,
            is_calm: false,
            query_lag,
            down_until: Time::default(),
            repo_broken_until: Time::default(),
            renamed_until: Time::default(),
            freeze: None,
            sleeps: Vec::new(),
            rate_limited_until: Time::default(),
            last_failed_read: Time::default(),
            retry_afters: Vec::new(),
            account_closed_until: BTreeMap::new(),
            cards: Vec::new(),
            entries: Vec::new(),
            refused: Vec::new(),
            sessions: BTreeMap::new(),
            processes: Vec::new(),
            breaches: Vec::new(),
            tally: Tally::new(),
            trace_lines: keeps_trace.then(Vec::new),
        };
        trace!(world, "queries lag by up to {query_lag:?}");
        (0..world.rng.usize(1..=5)).for_each(|index| world.add_card(index));
        Outside {
            clock,
            store: store.clone(),
            org: 0,
            activity: watch::Sender::default(),
            world: Arc::new(Mutex::new(world)),
        }
    }

    pub fn of_org(&self, name: &str) -> Outside {
        Outside { org: ORGS.iter().position(|org| *org == name).unwrap(), ..self.clone() }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }

    /// Never returns once the worker has crashed.
    pub async fn wait(&self, millis: std::ops::Range<u64>) {
        self.halt_if_dead().await;
        let span = Duration::from_millis(self.world().rng.u64(millis));
        self.activity.send_replace(span);
        tokio::time::sleep(span).await;
        self.halt_if_dead().await;
    }

    pub async fn halt_if_dead(&self) {
        if sabotage::is_dead() {
            std::future::pending().await
        }
    }
}

impl World {
    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn since(&self, time: Time) -> Duration {
        clock::between(time, self.now())
    }

    pub fn in_up_to(&mut self, longest: Duration) -> Time {
        clock::after(self.now(), longest.mul_f64(self.rng.f64()))
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub fn trouble(&mut self, percent: u32) -> bool {
        !self.is_calm && self.chance(percent)
    }

    pub fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub fn breach(&mut self, what: String) {
        trace!(self, "BREACH {what}");
        self.breaches.push(what);
    }

    pub fn index(id: &str) -> usize {
        id.trim_start_matches("card-").parse().unwrap()
    }

    pub fn set_stage(&mut self, index: usize, stage: Stage, editor: Editor) {
        let (now, listed_until) = (self.now(), self.in_up_to(self.query_lag));
        let page = &mut self.cards[index];
        if page.card.stage == Some(Stage::Ready) {
            page.listed_until = listed_until;
        }
        page.releases += usize::from(stage == Stage::Ready && editor != Editor::Worker);
        (page.card.stage, page.editor, page.edited_at, page.is_persons_own) =
            (Some(stage), editor, now, false);
        page.was_let_go = false;
        page.is_in_round &= editor == Editor::Worker;
        page.card.last_editor = Some(if editor == Editor::Person { "person" } else { "integration" }.into());
        trace!(self, "{editor:?} sets card-{index} to {stage:?}");
    }

    /// Nobody acts while the machine sleeps, so that time does not separate a read from its write.
    pub fn skip(&mut self, span: Duration) {
        let times = self.cards.iter_mut().flat_map(|page| [&mut page.edited_at, &mut page.read_as_ready_at]);
        times.for_each(|time| *time = clock::after(*time, span));
        self.last_failed_read = clock::after(self.now(), span);
        self.sleeps.push((self.now(), span));
    }

    pub fn add_entry(&mut self, entry: Entry) -> usize {
        trace!(self, "the board has a new entry for {}, draft: {}", entry.token, entry.draft);
        let visible_at = self.in_up_to(self.query_lag);
        self.entries.push((entry, visible_at));
        self.entries.len() - 1
    }

    fn add_card(&mut self, index: usize) {
        let id = format!("card-{index}");
        let (org, repo) = (usize::from(index > 0 && self.chance(40)), self.rng.choice(REPOS).unwrap());
        let card = Card {
            title: id.clone(),
            created: clock::after(self.now(), Duration::from_secs(index as u64)),
            id,
            blocked_by: (index > 0 && org == 0 && self.chance(10))
                .then(|| "card-0".into())
                .into_iter()
                .collect(),
            route: Route { filled: self.chance(97).then(|| (0, vec![repo.into()])).into_iter().collect() },
            ..Card::default()
        };
        self.cards.push(Page { card, org, ..Page::default() });
        let stage = if index == 0 || self.chance(85) { Stage::Ready } else { Stage::Unreleased };
        self.set_stage(index, stage, Editor::Person);
    }
}
