//! Which passages answer a query, and in what order.

use std::collections::HashMap;

use serde::Serialize;

use super::terms;
use crate::base::clock::Time;
use crate::base::sort;
use crate::base::text::{cut, words};

/// In characters. Of a longer body, the start and the end are used.
const TITLE_LIMIT: usize = 1000;
const BODY_LIMIT: usize = 8000;
const MOST_TERMS: usize = 80;
const BODY_WEIGHT: f64 = 0.5;
/// The rarity of a term that no passage has: it may be the very subject, or only another way to say it.
const UNKNOWN_RARITY: f64 = 0.5;
/// How much of a query a passage has to match; see `matches_enough`.
const REQUIRED_MATCH: f64 = 0.5;
const SHARE_OF_BEST: f64 = 0.4;
const SAME_REPO_BOOST: f64 = 1.3;
/// The newest candidate's bonus, which halves with every `HALF_LIFE_DAYS` that another is older.
const NEWEST_BONUS: f64 = 0.25;
const HALF_LIFE_DAYS: f64 = 90.0;
const USUAL_TERMS: f64 = 60.0;

#[derive(Clone, Debug, Default)]
pub struct Query {
    pub title: String,
    pub body: String,
    pub repo: Option<String>,
}

#[derive(Debug, Default)]
pub struct Term {
    pub text: String,
    pub passages: u32,
    in_title: bool,
    /// From 1 for a term of one passage, down to 0 for a term of all.
    rarity: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Hit {
    pub source: String,
    pub id: String,
    pub title: String,
    pub url: Option<String>,
    pub date: Option<Time>,
    pub repo: Option<String>,
    pub heading: String,
    pub text: String,
    pub score: f64,
}

impl Query {
    pub fn new(title: &str, body: &str, repo: Option<&str>) -> Query {
        let clip = |text: &str, limit: usize| {
            let length = text.chars().count();
            let is_kept = |at: usize| at < limit * 3 / 4 || at + limit / 4 >= length;
            text.chars().enumerate().filter(|(at, _)| is_kept(*at)).map(|(_, c)| c).collect()
        };
        Query {
            title: cut::head(title, TITLE_LIMIT),
            body: clip(body, BODY_LIMIT),
            repo: repo.map(String::from),
        }
    }

    /// Free text, whose first line counts as its title.
    pub fn of_text(text: &str, repo: Option<&str>) -> Query {
        let text = text.trim();
        let title = text.lines().next().unwrap_or_default();
        let (title, body) = text.split_at(title.floor_char_boundary(TITLE_LIMIT));
        Query::new(title, body, repo)
    }

    /// Of too many, the title's stay, then the longest and most repeated, which tend to be the most specific.
    pub(super) fn terms(&self) -> Vec<Term> {
        let mut found: HashMap<String, (bool, usize)> = HashMap::new();
        for (text, in_title) in [(&self.title, true), (&self.body, false)] {
            terms::each(text, |term| found.entry(term.into()).or_insert((in_title, 0)).1 += 1);
        }
        let mut found: Vec<_> = found.into_iter().collect();
        let rank = |(text, (in_title, count)): &(String, (bool, usize))| {
            (*in_title, text.len().min(12) + count.min(&3))
        };
        sort::by(&mut found, |a, b| rank(b).cmp(&rank(a)).then_with(|| a.0.cmp(&b.0)));
        let term = |(text, (in_title, _))| Term { text, in_title, ..Term::default() };
        found.into_iter().take(MOST_TERMS).map(term).collect()
    }
}

impl Term {
    pub fn set_frequency(&mut self, passages: u32, total: u32) {
        // Padded, since in an index of three entries every word would look common.
        let idf = |passages: u32| ((f64::from(total) + 50.0) / (f64::from(passages) + 0.5)).ln();
        self.passages = passages;
        self.rarity = if passages == 0 { UNKNOWN_RARITY } else { idf(passages.min(total)) / idf(1) };
    }

    pub fn weight(&self) -> f64 {
        self.rarity * if self.in_title { 1.0 } else { BODY_WEIGHT }
    }
}

/// A short query has to be matched for the most part, and a long one in a smaller share.
fn matches_enough<'a>(terms: impl Iterator<Item = (&'a Term, &'a f64)>) -> bool {
    let (mut asked, mut matched) = (0.0_f64, 0.0);
    for (term, &count) in terms {
        asked += term.weight();
        matched += if count > 0.0 { term.weight() } else { 0.0 };
    }
    matched > 0.0 && matched >= REQUIRED_MATCH * asked.min(asked.sqrt())
}

/// BM25, with titles counting double. `None` is a weak match.
fn relevance(hit: &Hit, terms: &[Term], places: &HashMap<&str, usize>) -> Option<f64> {
    let (mut counts, mut length) = (vec![0.0; terms.len()], 0.0);
    for (text, weight) in [(&hit.title, 2.0), (&hit.heading, 2.0), (&hit.text, 1.0)] {
        terms::each(text, |term| {
            length += 1.0;
            places.get(term).into_iter().for_each(|&place| counts[place] += weight);
        });
    }
    let counted = || terms.iter().zip(&counts);
    let damping = 1.2 * (0.5 + 0.5 * length / USUAL_TERMS);
    (matches_enough(counted()) || matches_enough(counted().filter(|(term, _)| term.in_title)))
        .then(|| counted().map(|(term, count)| term.weight() * count / (count + damping)).sum())
}

pub(super) fn best(mut hits: Vec<Hit>, terms: &[Term], repo: Option<&str>) -> Vec<Hit> {
    let places = terms.iter().enumerate().map(|(place, term)| (term.text.as_str(), place)).collect();
    hits.retain_mut(|hit| relevance(hit, terms, &places).map(|score| hit.score = score).is_some());
    let newest = hits.iter().filter_map(|hit| hit.date).max();
    for hit in &mut hits {
        let days = newest
            .zip(hit.date)
            .map_or(HALF_LIFE_DAYS, |(newest, date)| (newest - date).num_seconds() as f64 / 86_400.0);
        hit.score *= 1.0 + NEWEST_BONUS * 0.5_f64.powf(days / HALF_LIFE_DAYS);
        if repo.zip(hit.repo.as_deref()).is_some_and(|(asked, own)| words::same(asked, own)) {
            hit.score *= SAME_REPO_BOOST;
        }
    }
    sort::by(&mut hits, |a, b| b.score.total_cmp(&a.score));
    let floor = hits.first().map_or(0.0, |hit| hit.score * SHARE_OF_BEST);
    hits.retain(|hit| hit.score >= floor);
    hits
}
