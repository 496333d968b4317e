//! Both adapters, against a real Gitea and the GitHub stand-in.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::real_gitea::{OUTSIDER, OWNER, Project, WORKER, WRITER};
use super::stand_in::{GitHub, TOKEN};
use super::*;
use crate::config::Config;

const TEXT: PullText<'static> =
    PullText { branch: "agent/fix", base: "main", title: "Fix it", body: "Why.", is_draft: false };

/// A checkout with `main` and `agent/fix`, both pushed to a bare repository.
struct Repo(tempfile::TempDir);

impl Repo {
    fn new() -> Repo {
        let repo = Repo(tempfile::tempdir().unwrap());
        repo.git("init -q -b main");
        repo.git("commit -q --allow-empty -m First");
        repo.git("checkout -q -b agent/fix");
        std::fs::write(repo.0.path().join("a.txt"), "one\ntwo\n").unwrap();
        repo.git("add a.txt");
        repo.git("commit -q -m Second");
        repo.git("clone -q --bare . acme/site.git");
        repo
    }

    fn bare(&self) -> PathBuf {
        self.0.path().join("acme/site.git")
    }

    fn git(&self, line: &str) {
        let mut git = std::process::Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(self.0.path());
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]).args(line.split(' '));
        assert!(git.status().unwrap().success(), "{line}");
    }
}

fn forge(settings: &str, token: &str) -> Arc<dyn Forge> {
    let org = uuid::Uuid::new_v4();
    let text = format!("constellation_root: a\norgs: [{{name: {org}, {settings}}}]");
    let mut config = Config::parse(Path::new("/c.yaml"), &text).unwrap();
    config.vars.set("FORGE_TOKEN", token);
    let [first, second] = [(); 2].map(|()| open(&config, &config.orgs[0]).unwrap().unwrap());
    assert!(Arc::ptr_eq(&first, &second), "opening it again must keep its cache");
    first
}

async fn on_github() -> (Repo, GitHub, Arc<dyn Forge>, Pull) {
    let repo = Repo::new();
    let github = GitHub::start(&repo.bare());
    let forge = forge(&github.settings(), TOKEN);
    let pull = forge.open("acme/site", &TEXT).await.unwrap();
    (repo, github, forge, pull)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: ForgeResult<T>, part: &str) {
    assert!(matches!(&result, Err(ForgeError::Refused(text)) if text.contains(part)), "{result:?}");
}

/// What both tests have people say on pull request 1.
async fn assert_remarks(forge: &dyn Forge, project: &str) {
    forge.comment(project, 1, "Done.").await.unwrap();
    let remarks = forge.remarks(project, 1).await.unwrap();
    let seen = remarks.iter().map(|one| (&*one.author, &*one.text, one.place.clone(), one.review_state));
    assert_eq!(
        Vec::from_iter(seen),
        [
            (WRITER, "See below.", None, Some(ReviewState::ChangesRequested)),
            (WRITER, "Rename it.", Some(("a.txt".into(), Some(2))), None),
            (OUTSIDER, "Hello.", None, None),
            (WORKER, "Done.", None, None),
        ]
    );
    assert_eq!(forge.own_login().await.unwrap(), WORKER);
    for (login, expected) in [(WRITER, true), (WORKER, true), (OUTSIDER, false), ("nobody", false)] {
        assert_eq!(forge.can_write(project, login).await, Ok(expected), "{login}");
    }
    assert_refused(forge.can_write("acme/other", WRITER).await, "404");
}

#[tokio::test]
async fn a_pull_request_goes_from_open_to_merged_on_gitea() {
    let repo = Repo::new();
    let gitea = Project::of(repo.0.path());
    repo.git("push -q origin agent/fix");
    let forge = forge(&gitea.settings(), gitea.token());
    let project = &forge.project(&gitea.push_url()).unwrap();
    assert_eq!(forge.find(project, TEXT.branch).await, Ok(None));

    let long = "é".repeat(300);
    let draft = forge.open(project, &PullText { title: &long, is_draft: true, ..TEXT }).await.unwrap();
    assert!(draft.is_draft && gitea.pull(1)["title"].as_str().unwrap().ends_with("é…"));
    assert!(forge.update(project, &draft, &TEXT).await.unwrap().is_draft);
    assert_refused(forge.merge(project, 1, &draft.head, "Fix it", "").await, "draft");
    assert_refused(forge.open(project, &TEXT).await, "409");

    let head = &draft.head;
    assert_eq!(forge.failed_checks(project, head).await, Ok(vec![]));
    gitea.set_status(head, "first", "failure", "2 failed");
    gitea.set_status(head, "fixed", "failure", "");
    gitea.set_status(head, "fixed", "success", "");
    gitea.set_status(head, "cancelled", "failure", "Has been cancelled");
    (0..50).for_each(|number| gitea.set_status(head, &format!("other-{number}"), "pending", ""));
    gitea.set_status(head, "last", "error", "");
    let failed = forge.failed_checks(project, head).await.unwrap();
    let failed = Vec::from_iter(failed.iter().map(|check| (&*check.name, &*check.description)));
    assert_eq!(failed, [("first", "2 failed"), ("last", "")]);

    gitea.review(WORKER, 1, "PENDING", "Not sent.", &[("a.txt", 1, "Not sent.")]);
    gitea.review(WRITER, 1, "REQUEST_CHANGES", "See below.", &[("a.txt", 2, "Rename it.")]);
    gitea.comment(OUTSIDER, 1, "Hello.");
    assert_remarks(&*forge, project).await;

    gitea.close(1);
    assert_eq!(forge.pull(project, 1).await.unwrap().state, PullState::Closed);
    gitea.api(OUTSIDER, "POST", "/forks", json!({}));
    let from_fork = json!({"head": format!("{OUTSIDER}:agent/fix"), "base": "main", "title": "Mine"});
    gitea.api(OUTSIDER, "POST", "/pulls", from_fork);
    assert_eq!(forge.find(project, TEXT.branch).await, Ok(None));

    let pull = forge.open(project, &PullText { title: "wip: is a word", ..TEXT }).await.unwrap();
    assert_eq!(forge.find(project, TEXT.branch).await.unwrap().map(|found| found.number), Some(3));
    gitea.api(OWNER, "PATCH", "", json!({"has_pull_requests": true, "allow_squash_merge": false}));
    for _ in 0..2 {
        forge.merge(project, 3, &pull.head, "Fix it", "Why.").await.unwrap();
    }
    assert_eq!(forge.pull(project, 3).await.unwrap().state, PullState::Merged);
    assert_refused(self::forge(&gitea.settings(), "a-wrong-token").own_login().await, "FORGE_TOKEN");
}

#[tokio::test]
async fn a_pull_request_goes_from_open_to_merged_on_github() {
    let (repo, github, forge, pull) = on_github().await;
    let project = &forge.project(repo.bare().to_str().unwrap()).unwrap();
    assert_eq!(forge.find(project, TEXT.branch).await, Ok(Some(pull.clone())));
    assert_eq!(forge.find(project, "other").await, Ok(None));
    assert_refused(forge.open(project, &TEXT).await, "already exists");
    let long = "é".repeat(70_000);
    forge.update(project, &pull, &PullText { title: &long, body: &long, ..TEXT }).await.unwrap();

    github.review(WRITER, 1, "PENDING", "Not sent.", &[("a.txt", 1, "Not sent.")]);
    github.review(WRITER, 1, "DISMISSED", "Withdrawn.", &[]);
    github.review(WRITER, 1, "CHANGES_REQUESTED", "See below.", &[("a.txt", 2, "Rename it.")]);
    github.comment(OUTSIDER, 1, "Hello.");
    assert_remarks(&*forge, project).await;

    github.forbid_squash();
    for _ in 0..2 {
        forge.merge(project, 1, &pull.head, "Fix it", "Why.").await.unwrap();
    }
    assert_eq!(github.merge_method(1).as_deref(), Some("merge"));
    assert_eq!(forge.pull(project, 1).await.unwrap().state, PullState::Merged);
    assert_refused(forge.merge(project, 1, "another-head", "Fix it", "").await, "405");
}

#[tokio::test]
async fn github_gives_failed_checks_and_their_logs_with_either_kind_of_token() {
    let (_repo, github, forge, Pull { head, .. }) = on_github().await;
    github.set_status(&head, "lint", "error", "It broke");
    github.set_check(&head, "test", "failure", &format!("{}the end", "line\n".repeat(50_000)));
    for conclusion in ["success", "cancelled", "skipped", "pending"] {
        github.set_check(&head, conclusion, conclusion, "");
    }
    let failed = forge.failed_checks("acme/site", &head).await.unwrap();
    assert_eq!(Vec::from_iter(failed.iter().map(|check| &check.name)), ["lint", "test"]);
    assert_eq!(forge.log_end("acme/site", &failed[0]).await, Ok(None));
    let log = forge.log_end("acme/site", &failed[1]).await.unwrap().unwrap();
    assert!(log.ends_with("the end") && log.len() == 16 << 10);

    github.forbid("/check-runs");
    assert_eq!(forge.failed_checks("acme/site", &head).await, Ok(failed));
    github.forbid("/actions/");
    assert_refused(forge.failed_checks("acme/site", &head).await, "403");
}

#[tokio::test]
async fn an_unchanged_pull_request_costs_no_quota_and_a_new_page_is_seen() {
    let (_repo, github, forge, pull) = on_github().await;
    github.forbid("/check-runs");
    (0..100).for_each(|_| github.comment("helper[bot]", 1, "A notice."));
    let look = async || {
        forge.pull("acme/site", 1).await.unwrap();
        forge.failed_checks("acme/site", &pull.head).await.unwrap();
        forge.remarks("acme/site", 1).await.unwrap()
    };
    let (remarks, billed) = (look().await, github.billed());
    assert_eq!((&*remarks[0].author, remarks[0].is_bot), ("helper", true));
    assert_eq!((look().await, github.billed()), (remarks, billed));

    github.comment(WRITER, 1, "One more.");
    assert_eq!(look().await[100].text, "One more.");
}

#[tokio::test]
async fn an_outage_a_limit_and_a_move_are_told_apart() {
    let (_repo, github, forge, pull) = on_github().await;
    github.set_down(true);
    assert!(matches!(forge.pull("acme/site", 1).await, Err(ForgeError::Unavailable(_))));
    github.set_down(false);
    github.set_limited(Some(90));
    assert_eq!(
        forge.failed_checks("acme/site", &pull.head).await,
        Err(ForgeError::Limited(Duration::from_secs(90)))
    );
    github.set_limited(None);

    github.rename("acme/web");
    assert_eq!(forge.pull("acme/site", 1).await.unwrap().head, pull.head);
    assert_refused(forge.comment("acme/site", 1, "Hello.").await, "moved");
    assert!(github.comments_by(WORKER, 1).is_empty());
}

#[tokio::test]
#[should_panic(expected = "there is no body.titel")]
async fn the_stand_in_refuses_what_the_description_does_not_have() {
    let github = GitHub::start(&Repo::new().bare());
    let text = format!("constellation_root: a\norgs: [{{name: a, {}}}]", github.settings());
    let settings = Config::parse(Path::new("/c.yaml"), &text).unwrap().orgs[0].forge.clone().unwrap();
    let (client, body) = (client::Client::new(&settings, TOKEN.into()), json!({"titel": "A typo"}));
    client.write::<()>(reqwest::Method::PATCH, "/repos/acme/site/pulls/1", &body).await.unwrap_err();
}
