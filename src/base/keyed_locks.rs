//! A set of asynchronous locks, one for each key. Waiters get a lock in the order in which they asked.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

pub type KeyGuard = OwnedMutexGuard<()>;

#[derive(Clone, Default)]
pub struct KeyedLocks(Arc<Mutex<HashMap<String, Weak<AsyncMutex<()>>>>>);

impl KeyedLocks {
    pub async fn lock(&self, key: String) -> KeyGuard {
        self.get(key).lock_owned().await
    }

    pub fn try_lock(&self, key: String) -> Option<KeyGuard> {
        self.get(key).try_lock_owned().ok()
    }

    fn get(&self, key: String) -> Arc<AsyncMutex<()>> {
        let mut locks = self.0.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let known = locks.entry(key).or_default();
        let lock = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&lock);
        lock
    }
}
