//! Answers that are reused for a while.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub struct Recent<T> {
    life: Duration,
    values: Mutex<HashMap<String, (Instant, T)>>,
}

impl<T: Clone> Recent<T> {
    pub fn new(life: Duration) -> Recent<T> {
        Recent { life, values: Mutex::default() }
    }

    pub fn get(&self, key: &str) -> Option<T> {
        self.values.lock().get(key).filter(|(at, _)| at.elapsed() < self.life).map(|(_, value)| value.clone())
    }

    pub fn put(&self, key: &str, value: T) {
        let mut values = self.values.lock();
        if values.len() == values.capacity() {
            values.retain(|_, (at, _)| at.elapsed() < self.life);
        }
        values.insert(key.to_string(), (Instant::now(), value));
    }

    pub fn forget(&self, key: &str) {
        self.values.lock().remove(key);
    }
}
