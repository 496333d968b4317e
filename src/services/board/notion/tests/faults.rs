//! Outages, rate limits and lost answers.

use std::time::Duration;

use super::fixture::*;
use crate::config::schema::Stage;
use crate::services::board::notion::stand_in::Fault;
use crate::services::board::{BoardError, Journal, Tracker};

#[tokio::test]
async fn a_read_is_repeated_and_a_write_is_not() {
    let (org, board) = start();
    let id = org.add_card("Go", "Ready");
    org.fail_next("/query", Fault::BadGateway);
    assert_eq!(board.cards_in(Stage::Ready).await.unwrap().cards.len(), 1);
    org.fail_next("POST /comments", Fault::SavedThen503);
    assert!(matches!(
        board.add_note(&id, &note("Done.")).await,
        Err(BoardError::Unsure { created: None, .. })
    ));
    assert_eq!((org.comments(&id).len(), board.has_note(&id, "run:a_1").await), (1, Ok(true)));
    org.refuse_text("DROP TABLE");
    assert!(matches!(board.add_note(&id, &note("DROP TABLE")).await, Err(BoardError::TextRefused(_))));
}

#[tokio::test]
async fn an_entry_that_was_saved_before_a_503_is_named_while_queries_lag() {
    let (org, board) = start();
    org.set_lag(Duration::from_secs(600));
    org.fail_next("POST /pages", Fault::SavedThen503WithId);
    let Err(BoardError::Unsure { created, .. }) = Journal::create(&board, &entry(None, false)).await else {
        panic!()
    };
    assert_eq!(Journal::find(&board, TOKEN).await, Ok(None));
    org.set_lag(Duration::ZERO);
    assert!(created.is_some());
    assert_eq!(Journal::find(&board, TOKEN).await, Ok(created));
}

#[tokio::test]
async fn a_short_retry_after_is_waited_out_and_a_long_one_stops_the_token() {
    let (org, board) = start();
    let id = org.add_card("Go", "Ready");
    org.fail_next("POST /comments", Fault::RateLimited(1));
    board.add_note(&id, &note("Done.")).await.unwrap();
    assert_eq!(org.comments(&id).len(), 1);
    org.fail_next("GET", Fault::RateLimited(600));
    assert_eq!(board.body(&id).await, Err(BoardError::RetryAfter(Duration::from_secs(600))));
    org.take_requests();
    assert!(matches!(board_of(&org).body(&id).await, Err(BoardError::RetryAfter(_))));
    assert!(org.requests().is_empty());
}

#[tokio::test]
async fn a_move_during_a_rate_limit_is_not_overwritten() {
    let (org, board) = start();
    let id = org.add_card("Go", "Ready");
    read(&board, &id).await;
    org.fail_next("PATCH", Fault::RateLimited(0));
    board.set_stage(&id, Stage::InProgress).await.unwrap();
    read(&board, &id).await;
    org.fail_next("PATCH", Fault::RateLimited(0));
    org.move_to(&id, "Done");
    assert!(matches!(board.set_stage(&id, Stage::Review).await, Err(BoardError::Unavailable(_))));
    assert_eq!((org.status_writes(&id), org.status(&id)), (vec!["In progress".into()], "Done".into()));
}

#[tokio::test]
async fn a_refused_connection_or_token_means_that_nothing_was_written() {
    let (org, _) = start();
    let id = org.add_card("Go", "Ready");
    // Bound, so that nobody else gets the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = format!("http://{}", socket.local_addr().unwrap());
    for (url, token) in
        [(closed.as_str(), org.token.as_str()), (org.url(), "ntn_wrong"), (org.url(), "two\nlines")]
    {
        let outcome = board_at(url, token, &org.schema_md()).add_note(&id, &note("Done.")).await;
        assert!(matches!(outcome, Err(BoardError::Unavailable(_))), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_tracker_that_is_unshared_for_a_while_loses_no_card() {
    let (org, board) = start();
    let id = org.add_card("Go", "Ready");
    read(&board, &id).await;
    org.set_shared(&org.tasks, false);
    assert!(matches!(board.card(&id).await, Err(BoardError::Schema(_))));
    assert!(matches!(board.set_stage(&id, Stage::Review).await, Err(BoardError::Schema(_))));
    assert!(matches!(board.add_note(&id, &note("Done.")).await, Err(BoardError::Schema(_))));
    org.set_shared(&org.tasks, true);
    assert_eq!(read(&board, &id).await.title, "Go");
    org.archive(&id);
    assert_eq!(board.card(&id).await, Ok(None));
}
