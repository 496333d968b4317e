//! Checks one org: its variables, its bindings, its board and its Ready cards.

use std::collections::HashSet;

use super::{claude, repositories};
use crate::base::text::{cut, words};
use crate::config::finding::Finding;
use crate::config::schema::{Schema, Stage};
use crate::config::{Config, Org, environment};
use crate::services::board::{self, Board};

/// Each can cost several requests.
const MOST_ROUTES: usize = 30;

pub async fn check(config: &Config, org: &Org) -> Vec<Finding> {
    let mut findings = Vec::new();
    match org.env_file.as_deref().map(environment::read_file).transpose() {
        Err(problem) => findings.push(Finding::of_problem("env_file", &problem)),
        Ok(read) => {
            let (vars, warning) = read.unwrap_or_default();
            findings.extend(warning.map(|problem| Finding::of_problem("env_file", &problem).as_warning()));
            findings.extend(claude::diverting_variables(&vars));
            let wanted = board(config, org, &mut findings).await;
            findings.extend(repositories::check(config, org, wanted).await);
            findings.extend(super::forge::check(config, org).await);
        }
    }
    findings.into_iter().map(|finding| Finding { org: Some(org.name.clone()), ..finding }).collect()
}

/// Returns the repositories that Ready cards name.
async fn board(config: &Config, org: &Org, findings: &mut Vec<Finding>) -> Vec<String> {
    let opened = Schema::load(&org.schema_file()).map_err(|problem| ("schema", problem)).and_then(|schema| {
        findings.push(Finding::ok("schema", schema.file.display().to_string()));
        findings.extend(
            schema.warnings.iter().map(|problem| Finding::of_problem("schema", problem).as_warning()),
        );
        board::open(config, org, &schema).map(|board| (schema, board)).map_err(|problem| ("token", problem))
    });
    match &opened {
        Ok((schema, board)) => {
            findings.extend(board.inspector.inspect().await);
            findings.extend(super::claim::lease_backend(config, schema, board).await);
        }
        Err((check, problem)) => findings.push(Finding::of_problem(check, problem)),
    }
    match opened {
        // A fault of the board would only be repeated for each card.
        Ok((_, board)) if !findings.iter().any(Finding::is_failure) => ready_cards(&board, findings).await,
        _ => Vec::new(),
    }
}

async fn ready_cards(board: &Board, findings: &mut Vec<Finding>) -> Vec<String> {
    let listing = match board.tracker.cards_in(Stage::Ready).await {
        Ok(listing) => listing,
        Err(error) => {
            findings.push(error.finding("cards"));
            return Vec::new();
        }
    };
    findings.push(Finding::ok("cards", format!("{} ready", words::count(listing.cards.len(), "card"))));
    findings.extend(listing.broken.iter().map(|problem| Finding::of_problem("cards", problem).as_warning()));
    let (mut routes, mut repos) = (HashSet::new(), Vec::new());
    for card in listing.cards.iter().filter(|card| routes.insert(&card.route)).take(MOST_ROUTES) {
        let check = format!("card \"{}\"", cut::line(&card.title, 60));
        if let Ok(Some(cause)) = board.tracker.why_unreleased(card).await {
            findings.push(Finding::warn(&check, cause, "it waits until then"));
        }
        match board.tracker.repos(card).await {
            Ok(names) => repos.extend(names),
            Err(error) => findings.push(error.finding(&check).as_warning()),
        }
    }
    repos
}
