//! `claim: comments`. A host goes on only when its bid is the only live one, so the later of two always backs off.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use chrono::TimeDelta;
use tokio::time::{Instant, sleep};

use super::{Grant, LeaseBackend, LeaseState};
use crate::base::clock::Time;
use crate::config::schema::Stage;
use crate::model::Lease;
use crate::services::board::{Bid, Bids, BoardError, Tracker};

/// By then the card's status is the lock, or the bidder has died.
const LIVE_FOR: TimeDelta = TimeDelta::minutes(5);
/// A bid that is this much newer was not in a race with ours: the card was set to Ready again.
const RACE: TimeDelta = TimeDelta::minutes(2);
/// A slower round may have seen a listing that is out of date.
const LONGEST_ROUND: Duration = Duration::from_secs(60);
const ROUNDS: usize = 3;

pub struct Comments {
    pub board: Arc<dyn Tracker>,
    pub bids: Arc<dyn Bids>,
    pub host: String,
    /// How long a comment may take to show.
    pub wait: Duration,
}

fn own<'a>(bids: &'a [Bid], lease: &Lease) -> Option<&'a Bid> {
    bids.iter().find(|bid| bid.claim_id == lease.claim_id)
}

fn has_live_rival(bids: &[Bid], lease: &Lease, now: Time) -> bool {
    bids.iter().any(|bid| bid.claim_id != lease.claim_id && now - bid.placed < LIVE_FOR)
}

/// A lease's fence is when its bid was placed, which is still known after a person has resolved the comment.
fn placed(lease: &Lease) -> Time {
    Time::from_timestamp(lease.fence, 0).unwrap_or_default()
}

fn has_rival_ahead(bids: &[Bid], lease: &Lease) -> bool {
    let ahead = bids.iter().take_while(|bid| bid.claim_id != lease.claim_id).count();
    has_live_rival(&bids[..ahead], lease, placed(lease))
}

fn lease_state(bids: &[Bid], lease: &Lease) -> LeaseState {
    // If our bid is gone, a later bid had no reason to back off, so it counts at once.
    let since = placed(lease) + own(bids, lease).map_or(TimeDelta::zero(), |_| RACE);
    let is_taken = bids.iter().any(|bid| bid.claim_id != lease.claim_id && bid.placed >= since);
    if is_taken { LeaseState::Lost } else { LeaseState::Held }
}

impl Comments {
    /// A card that is gone has no bids.
    async fn bids_on(&self, lease: &Lease) -> Result<Vec<Bid>> {
        match self.bids.list(&lease.task_id).await {
            Err(BoardError::Gone(_)) => Ok(Vec::new()),
            listing => Ok(listing?.0),
        }
    }

    async fn withdraw(&self, bids: &[Bid], lease: &Lease) -> Result<()> {
        for bid in bids.iter().filter(|bid| bid.claim_id == lease.claim_id) {
            self.bids.withdraw(bid).await?;
        }
        Ok(())
    }

    async fn bid(&self, lease: &Lease) -> Result<Option<Grant>> {
        let Lease { task_id, claim_id, session_id, workspace, .. } = lease;
        let (started, text) =
            (Instant::now(), format!("Claimed by {}, in {workspace}\nsession:{session_id}", self.host));
        match self.bids.place(task_id, claim_id, &text).await {
            Ok(()) | Err(BoardError::Unsure { .. }) => sleep(self.wait).await,
            Err(BoardError::Gone(_)) => return Ok(None),
            Err(error) => return Err(error.into()),
        }
        let bids = self.bids_on(lease).await?;
        match own(&bids, lease) {
            Some(bid) if !has_live_rival(&bids, lease, bid.placed) && started.elapsed() < LONGEST_ROUND => {
                Ok(Some(Grant { fence: bid.placed.timestamp(), earlier: None }))
            }
            _ => self.withdraw(&bids, lease).await.map(|()| None),
        }
    }
}

#[async_trait]
impl LeaseBackend for Comments {
    async fn check(&self) -> Result<()> {
        Ok(self.bids.check_rights()?)
    }

    async fn acquire(&self, lease: &Lease) -> Result<Option<Grant>> {
        for round in 0..ROUNDS {
            if round > 0 {
                sleep(self.wait.mul_f64(2.0 * fastrand::f64())).await;
            }
            // Looking first keeps hosts that go through one queue from bidding on one card at once.
            match self.bids.list(&lease.task_id).await {
                Ok((bids, now)) if !has_live_rival(&bids, lease, now) => {}
                Ok(_) | Err(BoardError::Gone(_)) => break,
                Err(error) => return Err(error.into()),
            }
            if let Some(grant) = self.bid(lease).await? {
                return Ok(Some(grant));
            }
        }
        Ok(None)
    }

    /// Catches a bid that showed late. If its host saw ours, it is withdrawn soon; if not, the first bid wins.
    async fn confirm(&self, lease: &Lease) -> Result<bool> {
        for wait in [self.wait, self.wait * 2] {
            sleep(wait).await;
            if !has_rival_ahead(&self.bids_on(lease).await?, lease) {
                let card = self.board.card(&lease.task_id).await?;
                return Ok(card.is_some_and(|card| card.stage == Some(Stage::InProgress)));
            }
        }
        Ok(false)
    }

    async fn renew(&self, lease: &Lease) -> Result<LeaseState> {
        Ok(lease_state(&self.bids_on(lease).await?, lease))
    }

    async fn release(&self, lease: &Lease) -> Result<()> {
        self.withdraw(&self.bids_on(lease).await?, lease).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::services::board::Board;
    use crate::services::board::notion::stand_in::NotionOrg;
    use crate::services::board::notion::tests::fixture::board_of;
    use crate::services::lease::suite::{self, lease_suite};

    impl suite::Stage for NotionOrg {
        fn host(&self, number: usize) -> Arc<dyn LeaseBackend> {
            let board = Board::from(board_of(self));
            let (bids, wait) = (board.bids.unwrap(), Duration::from_millis(20));
            Arc::new(Comments { board: board.tracker, bids, host: format!("host-{number}"), wait })
        }

        /// The suite writes no status, and `confirm` wants this one.
        fn add_card(&self) -> String {
            NotionOrg::add_card(self, "Shared", "In progress")
        }

        fn break_down(&mut self) {
            self.set_down(true);
        }
    }

    lease_suite!(NotionOrg::start);

    fn minute(minute: i64) -> Time {
        Time::default() + TimeDelta::minutes(minute)
    }

    /// Ours is `a`, and was placed in minute 10.
    fn given(bids: &[(&str, i64)]) -> (Vec<Bid>, Lease) {
        let bid = |(claim, at): &(&str, i64)| Bid {
            comment_id: String::new(),
            claim_id: claim.to_string(),
            placed: minute(*at),
        };
        (
            bids.iter().map(bid).collect(),
            Lease { claim_id: "a".into(), fence: minute(10).timestamp(), ..Lease::default() },
        )
    }

    #[test]
    fn any_other_bid_of_the_last_five_minutes_is_a_rival() {
        for (bids, is_rival, is_ahead) in [
            (&[("a", 10)][..], false, false),
            (&[("b", 5), ("a", 10)], false, false),
            (&[("b", 6), ("a", 10)], true, true),
            (&[("a", 10), ("b", 10)], true, false),
            (&[("b", 10)], true, true),
        ] {
            let (listed, lease) = given(bids);
            assert_eq!(has_live_rival(&listed, &lease, minute(10)), is_rival, "{bids:?}");
            assert_eq!(has_rival_ahead(&listed, &lease), is_ahead, "{bids:?}");
        }
    }

    #[test]
    fn a_card_is_lost_to_a_later_claim_but_not_to_the_loser_of_a_race() {
        for (bids, expected) in [
            (&[][..], LeaseState::Held),
            (&[("b", 3)], LeaseState::Held),
            (&[("a", 10), ("b", 11)], LeaseState::Held),
            (&[("a", 10), ("b", 15)], LeaseState::Lost),
            (&[("b", 10)], LeaseState::Lost),
        ] {
            let (listed, lease) = given(bids);
            assert_eq!(lease_state(&listed, &lease), expected, "{bids:?}");
        }
    }
}
