//! The diff in the dashboard: its index, its files, its images and the comments on its lines.

use std::fs;
use std::path::Path;

use crate::support::browser::{Browser, ENTER};
use crate::support::pages::Pages;
use crate::support::*;

const ARROW_DOWN: &str = "\u{e015}";

fn numbered(word: &str, count: usize) -> String {
    (1..=count).map(|number| format!("{word} {number}\n")).collect()
}

/// A GIF whose width is `width`. The bytes after its end make git store a change to it as a delta.
fn picture(width: u8) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let rest = b"\0\x01\0\x80\0\0\xff\0\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    [b"GIF89a", &[width][..], rest, &Vec::from_iter((0..2000).map(|_| random.u8(..)))].concat()
}

/// Runs a round in which the session changes nothing, so that the stored patch is what the test wrote.
fn round(world: &World) -> Run {
    world.model.script([journal("Changed", "Much."), say("It is done.")]);
    world.once();
    world.last_run()
}

fn next_round(world: &World, card: &Card, change: impl FnOnce(&Path)) -> Run {
    change(world.last_run().workspace());
    world.run(&["send-back", &card.id, "Go on."]).exits(0);
    round(world)
}

fn file<'a>(index: &'a Value, path: &str) -> &'a Value {
    let found = index["files"].as_array().unwrap().iter().find(|file| file["path"] == path);
    found.unwrap_or_else(|| panic!("no {path} in {index}"))
}

fn texts(pages: &Pages, file: &Value, kind: &str) -> Vec<String> {
    let page = pages.json(file["url"].as_str().unwrap());
    let lines = page["lines"].as_array().unwrap().iter().filter(|line| line["kind"] == kind);
    lines.map(|line| line["text"].as_str().unwrap().to_string()).collect()
}

fn image_widths(browser: &Browser) -> Value {
    browser.evaluate("document.querySelectorAll('.images img').forEach((image) => image.loading = 'eager')");
    wait_until("the images are loaded", || {
        browser.evaluate("[...document.images].every((image) => image.complete)") == true
    });
    browser.evaluate("[...document.querySelectorAll('.images img')].map((image) => image.naturalWidth)")
}

#[test]
fn the_index_agrees_with_git_and_every_file_can_be_read_without_the_workspace() {
    let mut world = World::new(Board::Folder);
    world.set_env("DEPLOY_SECRET", "first half 1a2b\nsecond half 3c4d");
    for name in ["old name.txt", "gone.txt", "run.sh", "link"] {
        world.site.publish(name, numbered(name, 20));
    }
    world.site.publish("logo.gif", picture(30));
    let card = world.add(task("Change much"));
    round(&world);
    let key = format!(
        "-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----\nafter\n",
        "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n".repeat(2)
    );
    let run = next_round(&world, &card, |folder| {
        ["old name.txt", "gone.txt", "link"]
            .iter()
            .for_each(|name| fs::remove_file(folder.join(name)).unwrap());
        std::os::unix::fs::symlink("README.md", folder.join("link")).unwrap();
        set_mode(&folder.join("run.sh"), 0o755);
        write_file(&folder.join("zoë \"new\".txt"), numbered("old name.txt", 21));
        write_file(&folder.join("README.md"), "# The repository\n");
        write_file(&folder.join("a.bin"), Vec::from_iter((0..2 << 20).map(|_| fastrand::u8(..))));
        write_file(&folder.join("logo.gif"), picture(60));
        write_file(&folder.join("new.gif"), picture(90));
        write_file(&folder.join("odd.txt"), b"++ b/x\r\ncaf\xe9\na\xe2\x80\xaeb");
        write_file(&folder.join("key.pem"), format!("{key}first half 1a2b\nsecond half 3c4d\n"));
        write_file(&folder.join("long.txt"), numbered("line", 2500));
        write_file(&folder.join("Cargo.lock"), "locked\n");
        write_file(&folder.join(".gitattributes"), "made.rs linguist-generated\n");
        write_file(&folder.join("made.rs"), "made\n");
        (0..55).for_each(|number| {
            write_file(&folder.join(format!("zz/{number}.txt")), format!("small {number}\n"))
        });
    });
    git(run.workspace(), &["add", "--all"]);
    let numstat = git(run.workspace(), &["diff", "--cached", "--numstat", "--find-renames", "-z"]);
    let (_daemon, pages) = Pages::serve(&mut world);
    let current = pages.json(&format!("/api/diffs/task/{}", run.id));
    assert!(current["version"].is_string() && file(&current, "made.rs")["generated"] == true);
    fs::remove_dir_all(run.workspace()).unwrap();

    let index = pages.json(&format!("/api/diffs/task/{}", run.id));
    let listed = index["files"].as_array().unwrap().iter().map(|file| {
        let [added, removed] = ["added", "removed"].map(|key| file[key].to_string().replace("null", "-"));
        let old = file["old_path"].as_str().map_or(String::new(), |old| format!("\0{old}\0"));
        format!("{added}\t{removed}\t{old}{}\0", file["path"].as_str().unwrap())
    });
    assert_eq!((listed.collect::<String>(), &index["version"]), (numstat, &Value::Null));
    assert_eq!(texts(&pages, file(&index, "zoë \"new\".txt"), "added"), ["old name.txt 21"]);
    assert_eq!(texts(&pages, file(&index, "link"), "added"), ["README.md"]);
    assert_eq!(texts(&pages, file(&index, "odd.txt"), "added"), ["++ b/x\r", "caf\\xE9", "a\u{202e}b"]);
    let masked = texts(&pages, file(&index, "key.pem"), "added");
    assert_eq!(
        [&masked[1..3], &masked[4..]].concat(),
        ["[masked]", "[masked]", "after", "[masked]", "[masked]"]
    );
    let url = file(&index, "long.txt")["url"].as_str().unwrap();
    assert_eq!(pages.get(&format!("{}/long.txt", url.rsplit_once('/').unwrap().0)).status, 404);
    assert_eq!(pages.get(&format!("/api/diffs/run/{}/outdated/file", run.id)).status, 409);

    let (browser, page) = (Browser::start(), format!("/runs/{}", run.id));
    pages.show(&browser, &page);
    assert_eq!(browser.evaluate("document.querySelectorAll('.file:has(.diff)').length"), 50);
    assert_eq!(browser.evaluate("document.querySelector('[data-path=\"Cargo.lock\"]').open"), false);
    assert_eq!(image_widths(&browser), json!([30, 60, 90]));
    browser.wait_for_text("[data-path='odd.txt']", "aU+202Eb");
    browser.click("[data-path='run.sh'] summary");
    browser.wait_for_text("[data-path='run.sh']", "mode 100644 → 100755");
    browser.click("[data-path='long.txt'] summary");
    browser.wait_for_text("[data-path='long.txt']", "line 1999");
    browser.click("[data-path='long.txt'] .more");
    browser.wait_for_text("[data-path='long.txt'] [data-new='2500']", "line 2500");
    assert_eq!(browser.evaluate("document.querySelectorAll('[data-path=\"long.txt\"] ins').length"), 2500);
    let id = browser.evaluate("document.querySelector('.changes').id");
    let refreshed = pages.refresh(&page, id.as_str().unwrap()).body;
    assert!(refreshed.contains(id.as_str().unwrap()) && !refreshed.contains("data-path"));
}

#[test]
fn a_round_shows_only_its_own_changes_and_a_comment_outlives_a_reload() {
    let mut world = World::new(Board::Folder);
    world.site.publish("both.txt", numbered("line", 40));
    world.site.publish("logo.gif", picture(30));
    let card = world.add(task("Change twice"));
    round(&world);
    next_round(&world, &card, |folder| {
        write_file(&folder.join("both.txt"), numbered("line", 40).replace("line 2\n", "line two\n"));
        write_file(&folder.join("logo.gif"), picture(60));
        ["kept.txt", "dropped.txt"].iter().for_each(|name| write_file(&folder.join(name), name));
    });
    let run = next_round(&world, &card, |folder| {
        write_file(
            &folder.join("both.txt"),
            read_file(&folder.join("both.txt")).replace("line 30", "line thirty"),
        );
        write_file(&folder.join("logo.gif"), picture(90));
        fs::remove_file(folder.join("dropped.txt")).unwrap();
    });
    let (_daemon, pages) = Pages::serve(&mut world);
    let index = pages.json(&format!("/api/diffs/round/{}", run.id));
    let kinds = index["files"].as_array().unwrap().iter().map(|file| json!([file["path"], file["kind"]]));
    assert_eq!(
        Value::from_iter(kinds),
        json!([["both.txt", "modified"], ["dropped.txt", "deleted"], ["logo.gif", "modified"]])
    );
    assert_eq!(texts(&pages, file(&index, "both.txt"), "added"), ["line thirty"]);
    for (side, width) in [("old_image", 60), ("new_image", 90)] {
        assert_eq!(pages.get(file(&index, "logo.gif")[side].as_str().unwrap()).body.as_bytes()[6], width);
    }

    let (browser, page) = (Browser::start(), format!("/tasks/acme/{}", card.id));
    pages.show(&browser, &page);
    browser.tab_to(".diff").press(&format!("{ARROW_DOWN}{ARROW_DOWN}{ENTER}Use digits."));
    browser.open(&format!("{}{page}", pages.url));
    browser.wait_for_text("[data-new='2'] + .comment", "both.txt, line 2");
    let fields = "[...new FormData(document.getElementById('send-back'))].filter(([name]) => name.startsWith('comment_')).map(([, value]) => value)";
    assert_eq!(browser.evaluate(fields), json!(["both.txt", "2", "new", "line two", "Use digits."]));
}

#[test]
fn a_slow_workspace_shows_the_stored_patch_first_and_only_what_was_shown_is_accepted() {
    let mut world = World::for_merging(Board::Folder);
    let card = world.add(task("Greet"));
    world.model.script([
        write("a.txt", "hello"),
        journal("Greeted", "Hi."),
        say("\u{1b}[32mGreen\u{1b}[0m."),
    ]);
    world.once();
    let (hold, edited) = (world.path("hold"), world.last_run().workspace().join("a.txt"));
    let wait = format!("while [ -e {} ]; do sleep 0.05; done", hold.display());
    world.add_program(
        "git",
        &format!("case $* in *write-tree*) {wait};; esac\nPATH=${{PATH#*:}} exec git \"$@\""),
    );
    let ((_daemon, pages), browser) = (Pages::serve(&mut world), Browser::start());
    let open_while_git_is_held = || {
        write_file(&hold, "");
        pages.show(&browser, &format!("/tasks/acme/{}", card.id));
        browser.wait_for_text("#changes", "hello");
        let is_off = "!!document.querySelector('#accept button:disabled') && !document.querySelector('[name=version]')";
        assert_eq!(browser.evaluate(is_off), true);
        browser.evaluate("document.querySelector('.changes').wasRead = true");
        fs::remove_file(&hold).unwrap();
        browser.wait_for_text("#accept button:enabled", "Accept");
        browser
            .evaluate("[!!document.querySelector('.changes').wasRead, !!document.querySelector('#replaced')]")
    };

    assert_eq!(open_while_git_is_held(), json!([true, false]));
    browser.wait_for_text("#report", "Green.");
    write_file(&edited, "howdy");
    browser.click("#accept button");
    browser.wait_for_text("[data-note=refused]", "no longer those that were shown");
    browser.wait_for_text("#changed:not([hidden])", "Reload");

    assert_eq!(open_while_git_is_held(), json!([false, true]));
    browser.wait_for_text("#changes", "howdy");
    browser.tab_to("#accept button").press(ENTER);
    card.wait_for_status("Done");
}
