//! What every arbiter must do. `lease_suite!(make)` runs it, where `make()` gives a [`Stage`].

use std::sync::Arc;

use futures_util::future::join_all;

use super::{Grant, LeaseBackend, LeaseState};
use crate::model::Lease;

/// One board, and the hosts that share it.
pub trait Stage {
    /// Equal numbers give the same host, as after its restart. None prefers the host that had a card last.
    fn host(&self, number: usize) -> Arc<dyn LeaseBackend>;

    /// The id of a new card.
    fn add_card(&self) -> String;

    /// From now on, no host gets an answer.
    fn break_down(&mut self);
}

macro_rules! lease_suite {
    ($make:expr) => {
        /// One stage serves all cases, since it may be slow to make.
        #[tokio::test]
        async fn it_passes_the_arbiters_suite() {
            $crate::services::lease::suite::run(&mut $make()).await;
        }
    };
}
pub(crate) use lease_suite;

pub async fn run(stage: &mut dyn Stage) {
    of_hosts_that_ask_at_once_no_two_win(stage).await;
    a_card_is_one_hosts_until_it_is_released(stage).await;
    cards_are_independent(stage).await;
    a_lease_outlives_a_restart(stage).await;
    a_stray_release_frees_nothing(stage).await;
    without_an_answer_nothing_is_granted(stage).await;
}

pub fn lease_for(card: &str) -> Lease {
    let [claim_id, session_id] = [(); 2].map(|()| uuid::Uuid::new_v4().to_string());
    Lease {
        task_id: card.into(),
        workspace: format!("/workspaces/{claim_id}"),
        claim_id,
        session_id,
        fence: 0,
    }
}

/// As the driver does it: a lease that is not granted and confirmed is released.
pub async fn claim(host: &dyn LeaseBackend, card: &str) -> Option<(Lease, Grant)> {
    let mut lease = lease_for(card);
    if let Some(grant) = host.acquire(&lease).await.unwrap() {
        lease.fence = grant.fence;
        if host.confirm(&lease).await.unwrap() {
            return Some((lease, grant));
        }
    }
    host.release(&lease).await.unwrap();
    None
}

/// First, so that the hosts also race to set up whatever the arbiter needs.
async fn of_hosts_that_ask_at_once_no_two_win(stage: &dyn Stage) {
    let hosts = [0, 1, 2, 3].map(|number| stage.host(number));
    for _ in 0..5 {
        let card = stage.add_card();
        let mut winners = 0;
        // That all back off is safe, as long as it does not go on.
        for _ in 0..10 {
            winners +=
                join_all(hosts.iter().map(|host| claim(&**host, &card))).await.iter().flatten().count();
            if winners > 0 {
                break;
            }
        }
        assert_eq!(winners, 1);
    }
}

async fn a_card_is_one_hosts_until_it_is_released(stage: &dyn Stage) {
    let (first, second, card) = (stage.host(0), stage.host(1), stage.add_card());
    first.check().await.unwrap();
    let (lease, _) = claim(&*first, &card).await.unwrap();
    assert_eq!(claim(&*second, &card).await, None);
    assert_eq!(first.renew(&lease).await.unwrap(), LeaseState::Held);
    assert!(!second.abandoned().await.unwrap().contains(&card));

    first.release(&lease).await.unwrap();
    let (next, _) = claim(&*second, &card).await.unwrap();
    assert!(next.fence > lease.fence || (next.fence == lease.fence && first.term().is_none()));
    assert_eq!(first.renew(&lease).await.unwrap(), LeaseState::Lost);
    assert!(!first.confirm(&lease).await.unwrap());
}

async fn cards_are_independent(stage: &dyn Stage) {
    for number in [0, 0, 1] {
        assert!(claim(&*stage.host(number), &stage.add_card()).await.is_some());
    }
}

async fn a_lease_outlives_a_restart(stage: &dyn Stage) {
    let card = stage.add_card();
    let (lease, _) = claim(&*stage.host(0), &card).await.unwrap();
    assert_eq!(stage.host(0).renew(&lease).await.unwrap(), LeaseState::Held);

    // A crash just after the grant leaves the lease stored without its number.
    stage.host(0).release(&Lease { fence: 0, ..lease }).await.unwrap();
    assert!(claim(&*stage.host(1), &card).await.is_some());
}

async fn a_stray_release_frees_nothing(stage: &dyn Stage) {
    let (first, second, card) = (stage.host(0), stage.host(1), stage.add_card());
    let (old, _) = claim(&*first, &card).await.unwrap();
    first.release(&old).await.unwrap();
    let (current, _) = claim(&*second, &card).await.unwrap();

    for stray in [old, lease_for(&card)] {
        first.release(&stray).await.unwrap();
    }
    assert_eq!(claim(&*first, &card).await, None);
    assert_eq!(second.renew(&current).await.unwrap(), LeaseState::Held);
}

async fn without_an_answer_nothing_is_granted(stage: &mut dyn Stage) {
    let (host, held, free) = (stage.host(0), stage.add_card(), stage.add_card());
    let (lease, _) = claim(&*host, &held).await.unwrap();
    stage.break_down();
    // An arbiter whose leases never run out learns of an outage only when it is used.
    assert!(host.term().is_none() || stage.host(1).check().await.is_err());
    assert!(host.acquire(&lease_for(&free)).await.is_err());
    assert!(host.renew(&lease).await.is_err());
}
