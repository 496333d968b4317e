//! Tests of repository, folder and branch names.

use std::collections::HashSet;

use super::scene::Scene;
use crate::model::Workspace;
use crate::services::workspace::{repo_name, resolve};

#[test]
fn a_repository_has_one_name_however_it_is_written() {
    let urls = [
        "https://example.com/acme/site.git/",
        "git@example.com:acme/site.git",
        "ssh://git@example.com:22/a/b/site",
    ];
    let pages = ["https://example.com/acme/site/tree/main/src", "example.com/acme/site?tab=readme"];
    for value in [" site ", "acme/site"].into_iter().chain(urls).chain(pages) {
        assert_eq!(repo_name(value).as_deref(), Some("site"), "{value}");
    }
    for value in ["", "..", "../site", "/etc", "~/site", "a/b/c", "...git", "https://example.com", "a\0b"] {
        assert_eq!(repo_name(value), None, "{value}");
    }
}

#[tokio::test]
async fn only_the_orgs_own_checkouts_resolve() {
    let scene = Scene::new("").await;
    scene.sh("", "git init -q beta/site; mkdir acme/plain; ln -s ../beta/site acme/link").await;
    let same = ["site", "Acme/Site", "owner/site"].map(String::from);
    assert!(
        matches!(&resolve(&scene.org, &same).unwrap()[..], [only] if only.checkout == scene.path("acme/site"))
    );
    for (value, expected) in [
        ("../beta/site", "outside"),
        ("beta/site", "outside"),
        ("link", "outside"),
        ("agent-context", "where tasks are not done"),
        ("plain", "isolation: none"),
        ("stie", "did you mean `site`"),
        (" ", "names no repository"),
    ] {
        let why = resolve(&scene.org, &[value.into()]).unwrap_err();
        assert!(why.contains(expected), "{why}");
    }
}

#[tokio::test]
async fn any_id_and_title_get_a_folder_and_a_branch_of_their_own() {
    let scene = Scene::new("").await;
    let site = resolve(&scene.org, &["site".into()]).unwrap();
    let (long, mut seen) = ("é".repeat(500), HashSet::new());
    for text in ["a-12345678", "b-12345678", "A-12345678", "../../x", "-rf", "🎉", "🎈", "x.lock", "", &long]
    {
        for title in [text, "Same"] {
            let plan = Workspace::plan(&scene.path("w"), &scene.org, text, title, &site, None);
            let branch = plan.trees[0].branch.clone().unwrap();
            scene.sh("", &format!("git check-ref-format --branch {branch}")).await;
            assert_eq!(plan.folder.parent().unwrap(), scene.path("w/acme"));
            assert!(seen.insert(branch) && seen.insert(format!("{} {title}", plan.folder.display())));
        }
    }
}

#[tokio::test]
async fn a_changed_card_keeps_its_branch_and_its_earlier_work() {
    let scene = Scene::new("").await;
    scene.sh("", "git clone -q site.git acme/api").await;
    let (earlier, _) = scene.prepare(&["site"]).await.unwrap();
    let replan = |repo: &str| {
        Workspace::plan(
            &scene.path("w"),
            &scene.org,
            "t",
            "New",
            &resolve(&scene.org, &[repo.into()]).unwrap(),
            Some(&earlier),
        )
    };
    assert_eq!(replan("site"), earlier);
    let trees = replan("api").trees;
    assert_eq!((trees[0].repo.as_str(), &trees[0].branch), ("api", &earlier.trees[0].branch));
    assert_eq!(trees[1].path, earlier.trees[0].path);
}
