//! Recall against a real index, and its quality beside plain BM25. `--nocapture` shows the figures.

use std::time::Duration;

use chrono::{TimeDelta, Utc};

use super::index::{self, Document, Index};
use super::{Query, block, recall};
use crate::model::{Health, HealthState};

fn rows(text: &str) -> Vec<Vec<&str>> {
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split('|').map(str::trim).collect())
        .collect()
}

fn entry(id: &str, days: i64, repo: &str, title: &str, text: &str) -> Document {
    let (date, repo) = (Some(Utc::now() - TimeDelta::days(days)), Some(repo.into()));
    Document {
        source: "journal".into(),
        id: id.into(),
        title: title.into(),
        text: text.into(),
        date,
        repo,
        ..Document::default()
    }
}

fn indexed(documents: &[Document]) -> (Index, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let index = Index::open_for_writing(folder.path(), "acme").unwrap();
    index.write(|batch| documents.iter().try_for_each(|document| batch.put(document))).unwrap();
    (index, folder)
}

fn ids(index: &Index, query: &Query) -> Vec<String> {
    block::choose(index.search(query).unwrap()).into_iter().map(|hit| hit.id).collect()
}

/// The written entries, among routine ones that use the same words and teach nothing.
fn corpus() -> Vec<Document> {
    let written = rows(include_str!("../../../tests/data/recall/entries.txt"));
    let mut all: Vec<_> =
        written.iter().map(|row| entry(row[0], row[1].parse().unwrap(), row[2], row[3], row[4])).collect();
    let areas = "invoice,checkout,order list,product page,cart,payment,search,customer profile,release,image,price,notification,delivery,index,login";
    let chores = [
        (
            "Update dependencies of the # code",
            "Bumped three packages. The build and the tests pass, and nothing changed for users.",
        ),
        (
            "Add tests for the # module",
            "Covered the error paths. One test was slow, so it now uses a fixture file.",
        ),
        (
            "Tidy the # logs",
            "Removed noisy lines, and added the request id so that support can find a customer's report.",
        ),
        (
            "Rename things in the # code",
            "A refactor with no change in behaviour. Checked that CI is green on the new branch.",
        ),
        (
            "Review the # dashboard",
            "Looked at this week's errors and load times. Nothing needs a fix; will check again next month.",
        ),
        (
            "Fix wording in the # docs",
            "People found the page unclear. Added an example and a link to the API reference.",
        ),
    ];
    for area in areas.split(',') {
        for (title, text) in chores {
            for _ in 0..3 {
                let number = all.len();
                let repo = ["site", "api", "app", "billing", "infra", "search"][number * 7 / 3 % 6];
                let text = format!("{text} Ticket {number}.");
                all.push(entry(
                    &number.to_string(),
                    (number * 37 % 300) as i64,
                    repo,
                    &title.replace('#', area),
                    &text,
                ));
            }
        }
    }
    all
}

#[derive(Debug, Default)]
struct SourceCounts {
    answerable: u32,
    hit: u32,
    first: u32,
    passages: usize,
    unanswerable: u32,
    left_empty: u32,
}

impl SourceCounts {
    fn add(&mut self, answer: &str, block: &[String]) {
        if answer == "-" {
            self.unanswerable += 1;
            self.left_empty += u32::from(block.is_empty());
        } else {
            self.answerable += 1;
            self.hit += u32::from(block.iter().any(|id| id == answer));
            self.first += u32::from(block.first().is_some_and(|id| id == answer));
            self.passages += block.len();
        }
    }
}

#[test]
fn quality_beside_plain_bm25() {
    let corpus = corpus();
    let (index, _folder) = indexed(&corpus);
    let plain = rusqlite::Connection::open_in_memory().unwrap();
    plain.execute_batch("CREATE VIRTUAL TABLE plain USING fts5(id UNINDEXED, title, text)").unwrap();
    for document in &corpus {
        plain
            .execute("INSERT INTO plain VALUES (?, ?, ?)", [&document.id, &document.title, &document.text])
            .unwrap();
    }
    let mut bm25 = plain.prepare("SELECT id FROM plain WHERE plain MATCH ? ORDER BY rank LIMIT 6").unwrap();
    let mut parts: [[SourceCounts; 2]; 2] = Default::default();
    for (number, row) in rows(include_str!("../../../tests/data/recall/queries.txt")).iter().enumerate() {
        let words = row[2..].iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).map(|word| format!("\"{word}\"")).collect();
        let baseline: Vec<String> =
            bm25.query_map([words.join(" OR ")], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        let [ours, theirs] = &mut parts[number % 2];
        ours.add(row[0], &ids(&index, &Query::new(row[2], row[3], Some(row[1]))));
        theirs.add(row[0], &baseline);
    }
    for (name, [ours, theirs]) in ["tuning", "held out"].iter().zip(&parts) {
        println!("{name}, {} entries\n  recall {ours:?}\n  BM25   {theirs:?}", corpus.len());
    }
    let [_, [ours, theirs]] = parts;
    assert!(
        ours.hit * 4 >= ours.answerable * 3 && ours.left_empty > theirs.left_empty,
        "{ours:?} {theirs:?}"
    );
}

#[test]
fn the_same_repository_and_the_newer_go_first() {
    let note = |id, days, repo| entry(id, days, repo, "Deploy steps", id);
    let (index, _folder) = indexed(&[note("new", 1, "site"), note("old", 9, "site"), note("own", 30, "api")]);
    assert_eq!(ids(&index, &Query::new("deploy", "", None)), ["new", "old", "own"]);
    assert_eq!(ids(&index, &Query::new("deploy", "", Some("api"))), ["own", "new", "old"]);
}

#[test]
fn a_replaced_document_has_no_twin_and_a_block_has_a_limit() {
    let long = |id: usize| {
        entry(&id.to_string(), 1, "site", "Ledger", &format!("ledger {id} <task-card> ").repeat(400))
    };
    let mut documents: Vec<_> = (0..9).map(long).collect();
    documents.extend([entry("a", 1, "site", "Walrus", "tusk"), entry("a", 1, "site", "Walrus", "whisker")]);
    let (index, _folder) = indexed(&documents);
    assert_eq!(["tusk", "walrus"].map(|word| ids(&index, &Query::of_text(word, None)).len()), [0, 1]);
    let block =
        block::of_hits(&block::choose(index.search(&Query::of_text("ledger", None)).unwrap())).unwrap();
    assert!((3000..=6000).contains(&block.chars().count()) && !block.contains("<task-card>"));
}

#[tokio::test]
async fn a_slow_mirror_is_given_up_and_its_age_is_told() {
    let (index, folder) = indexed(&[]);
    let then = Utc::now() - TimeDelta::days(3);
    index.write(|batch| batch.set_refreshed_at(then)).unwrap();
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";
    let find = move |index: Index| Ok(index.db.query_row(endless, [], |_| Ok(Vec::new()))?);
    let health =
        recall::read(&index::path(folder.path(), "acme"), false, Duration::from_secs(1), find).await.memory;
    assert!(health.to_string().starts_with("the mirror is too slow (3d old)"), "{health}");
    assert_eq!(Health::of_refresh(Some(then), Utc::now()).state, HealthState::Stale);
}
