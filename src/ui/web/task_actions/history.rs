//! The latest actions with their results.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::Form;
use crate::model::new_id;
use crate::ui::web::failure::Failure;

const STOP_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct History {
    /// Newest first.
    pub(super) actions: Mutex<VecDeque<Arc<Action>>>,
    pub(super) stopping: CancellationToken,
    /// Each action holds it for reading while it works.
    pub(super) working: RwLock<()>,
}

pub struct Action {
    pub id: String,
    /// The address of the page with its form.
    pub page: String,
    /// What it does, such as `Accepting "Fix the greeting"`.
    pub label: String,
    pub form: Form,
    pub result: SetOnce<Result<Done, Failure>>,
    /// Its result was the answer to its request.
    is_told: AtomicBool,
}

pub struct Done {
    pub message: String,
    /// More keys for a script's answer.
    pub details: Value,
}

impl Action {
    pub fn new(page: String, label: String, form: Form) -> Action {
        Action { id: new_id(), page, label, form, result: SetOnce::new(), is_told: AtomicBool::new(false) }
    }

    pub fn mark_told(&self) {
        self.is_told.store(true, Ordering::Relaxed);
    }

    pub fn is_under_way(&self) -> bool {
        !self.result.initialized()
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.result.get(), Some(Err(_)))
    }
}

impl History {
    pub fn get(&self, id: &str) -> Option<Arc<Action>> {
        self.actions.lock().iter().find(|action| action.id == id).cloned()
    }

    /// The action that a URL names, and the latest of each page if it is under way or was refused unseen.
    pub fn to_show(&self, named: Option<&str>) -> Vec<Arc<Action>> {
        let mut pages = std::collections::HashSet::new();
        let mut is_wanted = |action: &Action| {
            let is_latest = pages.insert(action.page.clone());
            let is_unseen = action.is_refused() && !action.is_told.load(Ordering::Relaxed);
            named == Some(&action.id) || action.is_under_way() || (is_latest && is_unseen)
        };
        self.actions.lock().iter().filter(|action| is_wanted(action)).cloned().collect()
    }

    /// Interrupts what is under way, as Ctrl-C does a command, so that no check outlives the worker.
    pub fn stop(&self) {
        self.stopping.cancel();
        drop(self.working.try_write_for(STOP_TIMEOUT));
    }
}
