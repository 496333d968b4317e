//! Answers that carried an ETag. GitHub does not count a request that finds one unchanged.

use std::collections::HashMap;
use std::sync::Arc;

/// For each of the two generations.
const MOST_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Cached {
    pub etag: String,
    pub body: Arc<[u8]>,
}

/// When `recent` is full it replaces `older`, which drops whatever was not used since the last time.
#[derive(Default)]
pub struct Cache {
    recent: HashMap<String, Cached>,
    older: HashMap<String, Cached>,
    bytes: usize,
}

impl Cache {
    pub fn get(&self, url: &str) -> Option<Cached> {
        self.recent.get(url).or(self.older.get(url)).cloned()
    }

    pub fn put(&mut self, url: &str, answer: Cached) {
        let size = |answer: &Cached| url.len() + answer.etag.len() + answer.body.len();
        self.older.remove(url);
        self.bytes -= self.recent.remove(url).as_ref().map_or(0, size);
        if self.bytes + size(&answer) > MOST_BYTES {
            self.older = std::mem::take(&mut self.recent);
            self.bytes = 0;
        }
        self.bytes += size(&answer);
        self.recent.insert(url.to_string(), answer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_stays_in_use_is_kept_and_the_rest_is_dropped() {
        let mut cache = Cache::default();
        let answer = Cached { etag: "e".into(), body: vec![0; 1 << 20].into() };
        cache.put("used", answer.clone());
        for number in 0..40 {
            cache.put(&number.to_string(), answer.clone());
            cache.put("used", cache.get("used").unwrap());
        }
        assert!(cache.get("0").is_none() && cache.get("39").is_some());
    }
}
