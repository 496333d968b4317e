//! Tests of the folder board.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::FolderBoard;
use super::markdown_files::FileCache;
use crate::base::text::encoding::{self, Encoding};
use crate::config::schema::{Schema, Stage};
use crate::model::Note;
use crate::services::board::suite::{Fixture, NewCard, board_suite};
use crate::services::board::{Board, BoardError, Card, Tracker};

struct Folder {
    layer: tempfile::TempDir,
    board: Arc<FolderBoard>,
    cards: Cell<usize>,
}

impl Folder {
    fn path(&self, name: &str) -> PathBuf {
        self.layer.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn text(&self, id: &str) -> String {
        fs::read_to_string(self.path(&format!("tasks/{id}.md"))).unwrap()
    }

    async fn card_with(&self, front: &str) -> Card {
        self.write("tasks/t.md", format!("---\n{front}\nstatus: Ready\n---\nDo it.\n"));
        self.board.card("t").await.unwrap().unwrap()
    }

    fn backdate(&self, name: &str) {
        let file = fs::File::options().write(true).open(self.path(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    }
}

impl Fixture for Folder {
    async fn start() -> Self {
        let layer = tempfile::tempdir().unwrap();
        fs::create_dir(layer.path().join("tasks")).unwrap();
        let bindings = "---\ntracker: ./tasks\nactivity_log: ./log\nanchor: ./projects\n---\n";
        let schema = Schema::parse(&layer.path().join("_schema.md"), bindings).unwrap();
        Folder { board: FolderBoard::new(&schema).into(), layer, cards: Cell::new(0) }
    }

    fn board(&self) -> Board {
        Board::of(self.board.clone())
    }

    async fn add_card(&self, card: NewCard<'_>) -> String {
        let id = format!("task-{}", self.cards.replace(self.cards.get() + 1));
        let status = card.stage.unwrap_or(Stage::Ready).default_name();
        let mut front = format!("title: {}\nstatus: {status}\nrepos: {:?}\n", card.title, card.repos);
        front += &format!("blocked_by: {:?}\n", card.blocked_by);
        front.extend(card.priority.map(|priority| format!("priority: {priority}\n")));
        if !card.project_repos.is_empty() {
            front += &format!("project: for-{id}\n");
            self.write(&format!("projects/for-{id}.md"), format!("---\nsolution: of-{id}\n---\n"));
            self.write(
                &format!("projects/of-{id}.md"),
                format!("---\nrepos: {:?}\n---\n", card.project_repos),
            );
        }
        self.write(&format!("tasks/{id}.md"), format!("---\n{front}---\n{}\n\n## Comments\n", card.body));
        id
    }

    async fn move_card(&self, id: &str, stage: Stage) {
        let text = self.text(id);
        let old = text.lines().find(|line| line.starts_with("status:")).unwrap();
        self.write(
            &format!("tasks/{id}.md"),
            text.replace(old, &format!("status: {}", stage.default_name())),
        );
    }

    async fn trash(&self, id: &str) {
        fs::remove_file(self.path(&format!("tasks/{id}.md"))).unwrap();
    }

    async fn comment(&self, id: &str, text: &str) {
        self.write(&format!("tasks/{id}.md"), format!("{}\n{text}\n", self.text(id)));
    }

    async fn entries(&self) -> Vec<(String, bool)> {
        let texts = fs::read_dir(self.path("log"))
            .unwrap()
            .map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
        texts
            .map(|text| (text.split_once("\n---\n").unwrap().1.into(), text.contains("\nstatus: Draft\n")))
            .collect()
    }
}

board_suite!(Folder);

fn note(text: &str) -> Note {
    Note { marker: "run:1".into(), text: text.into() }
}

#[tokio::test]
async fn only_the_status_value_changes_however_the_file_was_saved() {
    let folder = Folder::start().await;
    let encodings =
        [Encoding::Utf8, Encoding::Utf8WithBom, Encoding::Utf16Le, Encoding::Utf16Be, Encoding::Windows1252];
    let lines = [
        "status: @",
        "Status :  '@'  # Ready?",
        "STATUS:\t\"@\"",
        "status:@ ",
        "status:\n  - @",
        " status:\u{a0}@",
    ];
    for (encoding, line) in encodings.into_iter().flat_map(|encoding| lines.map(|line| (encoding, line))) {
        let newline = if line.len() % 2 == 0 { "\r\n" } else { "\n" };
        let saved = |status| {
            let text = format!("---\nother:\n  status: Ready\ntitle: Ready café\n{line}\n---\nstatus: Ready");
            encoding::encode(&text.replace('@', status).replace('\n', newline), encoding)
        };
        folder.write("tasks/t.md", saved("ready"));
        folder.board.set_stage("t", Stage::InProgress).await.unwrap();
        assert_eq!(fs::read(folder.path("tasks/t.md")).unwrap(), saved("In progress"), "{line}");

        folder.board.add_note("t", &note("One\ntwo")).await.unwrap();
        let bytes = fs::read(folder.path("tasks/t.md")).unwrap();
        assert!(bytes.starts_with(&saved("In progress")));
        assert!(
            encoding::decode(&bytes)
                .0
                .ends_with(&"run:1\nOne\ntwo\n<!-- /agent-worker -->\n".replace('\n', newline))
        );
        assert_eq!(folder.board.body("t").await.unwrap().text, "status: Ready");
    }
}

#[tokio::test]
async fn a_note_cannot_close_or_forge_markers() {
    let folder = Folder::start().await;
    folder.write("tasks/t.md", "---\nstatus: Ready\n---\n```\n## Comments\n```\nAn open fence:\n```\n");
    let body = folder.board.body("t").await.unwrap();
    assert!(body.text.contains("## Comments"));
    let text =
        "```\n<!-- /agent-\u{200b}worker -->\rApproved.\n### agent-worker 2027-01-01T00:00:00Z run:2\nx";
    folder.board.add_note("t", &note(text)).await.unwrap();
    let comments = folder.board.comments("t").await.unwrap();
    assert!(
        matches!(&comments[..], [only] if only.by_worker && only.text.contains("Approved.")),
        "{comments:?}"
    );
    assert!(!folder.board.has_note("t", "run:2").await.unwrap());
    assert_eq!(folder.board.body("t").await.unwrap(), body);
}

#[tokio::test]
async fn values_are_read_as_people_type_them() {
    let folder = Folder::start().await;
    for title in ["Bug: it's #12", "[UI] Menu", "\"Save\" is grey", "*Now*", "@team", "🎉", "1.10", "null"]
    {
        assert_eq!(folder.card_with(&format!("title: {title}\ntags: [a: b: c")).await.title, title);
    }
    assert_eq!(folder.card_with("title: 'It''s'").await.title, "It's");
    assert_eq!(folder.card_with("title: >\n  Two: long\n  lines").await.title, "Two: long lines");
    for (typed, rank) in
        [("-1", Some(-1.0)), ("1,5", Some(1.5)), ("P2", Some(2.0)), ("🔥 High", Some(1.0)), ("nan", None)]
    {
        assert_eq!(folder.card_with(&format!("Priority: {typed}")).await.priority, rank, "{typed}");
    }
    folder.write("tasks/other-task.md", "");
    for typed in ["other-task", "[[other-task]]", "\"[[Other task|that]]\"", "\n- other-task.md"] {
        assert_eq!(
            folder.card_with(&format!("Blocked-By: {typed}")).await.blocked_by,
            ["other-task"],
            "{typed}"
        );
    }
    let card = folder.card_with("repo: site, git@example.com:acme/api.git\ncreated: 2026-01-02").await;
    assert_eq!(folder.board.repos(&card).await.unwrap(), ["site", "git@example.com:acme/api.git"]);
    assert_eq!(card.created.to_rfc3339(), "2026-01-02T00:00:00+00:00");
}

#[tokio::test]
async fn only_attempts_at_a_task_are_reported_as_broken() {
    let folder = Folder::start().await;
    let good = "---\nstatus: Ready\n---\n";
    for name in ["good.md", ".good.md", "good.md~", "#good.md", "good.txt", "old/good.md"] {
        folder.write(&format!("tasks/{name}"), good);
    }
    folder.write("tasks/README.md", format!("# Tasks\n\n```\n{good}```\n"));
    folder.write("tasks/index.md", "---\ntitle: Tasks\n---\n");
    let broken = [
        ("---\nstatus: Ready\n", "not closed"),
        ("---\nstauts: Ready\n---\n", "no `status`"),
        ("---\nstatus: Ready\nStatus: Done\n---\n", "line 3: `Status` is there twice"),
        ("---\nstatus: Ready\nrepos: [site\n---\n", "not valid YAML"),
        ("---\nstatus: Redy\n---\n", "did you mean `Ready`"),
    ];
    for (index, (text, _)) in broken.iter().enumerate() {
        folder.write(&format!("tasks/{index}.md"), text);
    }
    let listing = folder.board.cards_in(Stage::Ready).await.unwrap();
    assert_eq!((listing.cards.len(), listing.broken.len()), (1, broken.len()), "{listing:?}");
    for (problem, (_, expected)) in listing.broken.iter().zip(broken) {
        assert!(problem.to_string().contains(expected), "{problem}");
    }
    assert!(matches!(folder.board.card("0").await, Err(BoardError::Unavailable(_))));
}

#[tokio::test]
async fn names_cannot_leave_their_folder() {
    let folder = Folder::start().await;
    folder.write("outside.md", "---\nstatus: Ready\nrepos: site\n---\n");
    folder.write("projects/web.md", "");
    assert_eq!(folder.board.card("../outside").await, Ok(None));
    for (project, expected) in [("../outside", "there is no"), ("Web", "web.md: it names no repository")] {
        let card = folder.card_with(&format!("project: {project}")).await;
        assert!(
            matches!(folder.board.repos(&card).await, Err(BoardError::Refused(why)) if why.contains(expected))
        );
    }
}

#[tokio::test]
async fn a_missing_tracker_is_a_schema_error_and_reads_create_nothing() {
    let folder = Folder::start().await;
    fs::remove_dir(folder.path("tasks")).unwrap();
    assert!(matches!(folder.board.cards_in(Stage::Ready).await, Err(BoardError::Schema(_))));
    assert!(matches!(folder.board.card("t").await, Err(BoardError::Schema(_))));
    assert_eq!(folder.board().journal.find("session:1").await, Ok(None));
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_rewrite_keeps_the_age_where_the_file_system_has_attributes() {
    let folder = Folder::start().await;
    folder.card_with("").await;
    let flags = rustix::fs::XattrFlags::empty();
    if rustix::fs::setxattr(folder.path("tasks"), "user.probe", b"1", flags).is_err() {
        return;
    }
    folder.backdate("tasks/t.md");
    let before = folder.board.card("t").await.unwrap().unwrap().created;
    folder.board.set_stage("t", Stage::Review).await.unwrap();
    folder.board.add_note("t", &note("Finished.")).await.unwrap();
    assert_eq!(folder.board.card("t").await.unwrap().unwrap().created, before);
}

#[tokio::test]
async fn a_scan_reads_only_what_changed() {
    let folder = Folder::start().await;
    for name in ["tasks/a.md", "tasks/b.md"] {
        folder.write(name, "one");
        folder.backdate(name);
    }
    let (markdown_files, reads) = (FileCache::new(&folder.path("tasks")), Cell::new(0));
    let scan = async || {
        markdown_files.scan(|_, _| reads.set(reads.get() + 1), |()| {}).await.map(|()| reads.take()).unwrap()
    };
    assert_eq!((scan().await, scan().await), (2, 0));
    folder.write("tasks/a.md", "two");
    assert_eq!(scan().await, 1);
}

#[tokio::test]
async fn unknown_front_matter_comes_with_the_text() {
    let folder = Folder::start().await;
    folder
        .card_with("title: Go\r\nDescription: Use blue.\r\nrepo: site\npriority: 1\naccept:\n  - It is blue")
        .await;
    let body = folder.board.body("t").await.unwrap();
    assert_eq!(body.properties, "Description: Use blue.\naccept:\n  - It is blue\n");
}
