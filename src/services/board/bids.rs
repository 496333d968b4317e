//! Comments by which hosts that have no server in common bid for a card.

use async_trait::async_trait;

use super::BoardResult;
use crate::base::clock::Time;

#[async_trait]
pub trait Bids: Send + Sync {
    /// Fails for a while after the board has refused a bid or a listing. Makes no request.
    fn check_rights(&self) -> BoardResult<()>;

    /// Tried once. After `Unsure`, a listing tells whether it was placed.
    async fn place(&self, card: &str, claim_id: &str, text: &str) -> BoardResult<()>;

    /// Every host's, oldest first, with the board's own time.
    async fn list(&self, card: &str) -> BoardResult<(Vec<Bid>, Time)>;

    /// Safe to repeat.
    async fn withdraw(&self, bid: &Bid) -> BoardResult<()>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bid {
    pub comment_id: String,
    pub claim_id: String,
    /// By the board's clock, cut to the minute.
    pub placed: Time,
}
