//! Decides when a run has to stop for `max_tokens`.

/// A final answer that crosses the limit is kept, since stopping then would save nothing.
pub struct TokenLimit {
    limit: Option<u64>,
    /// The count when it was first seen at or above the limit.
    reached_at: Option<u64>,
}

impl TokenLimit {
    pub fn new(limit: Option<u64>) -> TokenLimit {
        TokenLimit { limit, reached_at: None }
    }

    /// `goes_on` says that the model is certain to be asked again.
    pub fn stops(&mut self, tokens: u64, goes_on: bool) -> bool {
        self.limit.is_some_and(|limit| tokens >= limit)
            && (tokens > *self.reached_at.get_or_insert(tokens) || goes_on)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stops_only_a_run_that_would_spend_more() {
        let mut limit = TokenLimit::new(Some(100));
        let seen = [(99, true), (120, false), (120, false), (120, true), (130, false)];
        assert_eq!(
            seen.map(|(tokens, goes_on)| limit.stops(tokens, goes_on)),
            [false, false, false, true, true]
        );
        assert!(!TokenLimit::new(None).stops(u64::MAX, true));
    }
}
