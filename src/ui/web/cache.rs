//! Keeps answers that cost a request to a board or a call of git. Only a page that is looked at renews one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::runtime::Handle;

/// Beyond it, the answer that was asked for longest ago is dropped.
const MOST_ENTRIES: usize = 8;

pub struct Cache<T>(Mutex<Cells<T>>);

/// By key, each with the time when it was last asked for.
type Cells<T> = HashMap<String, (Instant, Arc<Cell<T>>)>;

struct Cell<T> {
    entry: Mutex<Entry<T>>,
    loaded: Condvar,
}

struct Entry<T> {
    value: Option<(Instant, Arc<T>)>,
    is_loading: bool,
}

impl<T> Entry<T> {
    fn is_due(&self, lifetime: Duration) -> bool {
        !self.is_loading && self.value.as_ref().is_none_or(|(at, _)| at.elapsed() >= lifetime)
    }
}

impl<T: Send + Sync + 'static> Cell<T> {
    fn load<F: Future<Output = T>>(self: Arc<Self>, load: impl FnOnce() -> F + Send + 'static) {
        tokio::task::spawn_blocking(move || {
            let value = Arc::new(Handle::current().block_on(load()));
            *self.entry.lock() = Entry { value: Some((Instant::now(), value)), is_loading: false };
            self.loaded.notify_all();
        });
    }
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Cache(Mutex::default())
    }
}

impl<T: Send + Sync + 'static> Cache<T> {
    /// An answer older than `lifetime` is loaded again, on a thread of its own. This blocks for at most `wait`
    /// from the start of that load, and then gives the old answer, if there is one.
    pub fn get<F: Future<Output = T>>(
        &self,
        key: &str,
        lifetime: Duration,
        wait: Duration,
        load: impl FnOnce() -> F + Send + 'static,
    ) -> Option<Arc<T>> {
        let cell = self.cell(key);
        let mut entry = cell.entry.lock();
        if entry.is_due(lifetime) {
            entry.is_loading = true;
            cell.clone().load(load);
            cell.loaded.wait_while_for(&mut entry, |entry| entry.is_loading, wait);
        }
        entry.value.as_ref().map(|(_, value)| value.clone())
    }

    /// As `get`, but it never gives the old answer, and also waits for a load that is under way.
    pub fn get_fresh<F: Future<Output = T>>(
        &self,
        key: &str,
        lifetime: Duration,
        wait: Duration,
        load: impl FnOnce() -> F + Send + 'static,
    ) -> Option<Arc<T>> {
        let cell = self.cell(key);
        let mut entry = cell.entry.lock();
        if entry.is_due(lifetime) {
            *entry = Entry { value: None, is_loading: true };
            cell.clone().load(load);
        }
        cell.loaded.wait_while_for(&mut entry, |entry| entry.is_loading, wait);
        entry.value.as_ref().map(|(_, value)| value.clone())
    }

    /// Also discards the loads that are under way.
    pub fn clear(&self) {
        self.0.lock().clear();
    }

    fn cell(&self, key: &str) -> Arc<Cell<T>> {
        let mut cells = self.0.lock();
        let empty =
            || Cell { entry: Mutex::new(Entry { value: None, is_loading: false }), loaded: Condvar::new() };
        let cell = cells.remove(key).map_or_else(|| Arc::new(empty()), |(_, cell)| cell);
        if cells.len() >= MOST_ENTRIES {
            let oldest = cells.values().map(|(asked, _)| *asked).min();
            cells.retain(|_, (asked, _)| Some(*asked) != oldest);
        }
        cells.insert(key.into(), (Instant::now(), cell.clone()));
        cell
    }
}
