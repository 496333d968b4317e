//! How a card is spelled in the labels of a forge's issue.

use crate::support::NewCard;

pub const STAGES: [&str; 4] = ["Ready", "In progress", "Review", "Blocked"];

/// All but its stage. `site` needs none, since the issue is in that repository.
pub fn of(card: &NewCard) -> Vec<String> {
    let repos = card.repos.iter().filter(|_| card.repos != ["site"]).map(|repo| format!("repo:{repo}"));
    let settings = card.settings.iter().map(|(key, value)| format!("{key}:{value}"));
    let priority = card.priority.map(|priority| format!("priority:{priority}"));
    card.labels.iter().cloned().chain(repos).chain(settings).chain(priority).collect()
}

/// Every stage that it shows, as in `Done + Review` for a closed issue that kept its label.
pub fn status(is_closed: bool, labels: &[String]) -> String {
    let stages = labels.iter().map(String::as_str).filter(|label| STAGES.contains(label));
    let shown: Vec<_> = is_closed.then_some("Done").into_iter().chain(stages).collect();
    if shown.is_empty() { "Not started".into() } else { shown.join(" + ") }
}

/// `site-7` for issue 7 of `acme/site`.
pub fn id(project: &str, number: u64) -> String {
    format!("{}-{number}", project.rsplit('/').next().unwrap())
}

pub fn number(id: &str) -> u64 {
    id.rsplit_once('-').and_then(|(_, number)| number.parse().ok()).expect("that is no issue's id")
}
