//! Reviewing in the dashboard: the list, a task's page, the verdicts and the form for a new task.

use nix::sys::signal::Signal;
use nix::unistd::Pid;

use crate::support::browser::{Answer, Browser, ENTER};
use crate::support::pages::Pages;
use crate::support::*;

#[track_caller]
fn expect(answer: Answer, status: u16, says: &str) {
    assert!(answer.status == status && answer.body.contains(says), "{}: {}", answer.status, answer.body);
}

fn version_of(site: &Pages, page: &str) -> String {
    wait_for("the task has a version", || {
        site.json(&format!("/api{page}"))["version"].as_str().map(String::from)
    })
}

/// Just inside its left edge, where a diff has a line's number.
#[track_caller]
fn click_at_start(browser: &Browser, selector: &str) {
    let place = format!(
        "(it => (it.scrollIntoView({{block: 'center'}}), it.getBoundingClientRect().toJSON()))(document.querySelector({selector:?}))"
    );
    let [x, y] = wait_for(&format!("there is `{selector}`"), || {
        let place = browser.evaluate(&place);
        Some([place["x"].as_f64()? + 8.0, place["y"].as_f64()? + 8.0])
    });
    for kind in ["mousePressed", "mouseReleased"] {
        let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
        browser.devtools("Input.dispatchMouseEvent", event);
    }
}

fn page_of(card: &Card) -> String {
    format!("/tasks/acme/{}", card.id)
}

#[test]
fn a_person_accepts_sends_back_and_adds_on_a_phone_and_by_keyboard() {
    let mut world = World::for_merging(Board::Folder);
    let cards = ["a.txt", "b.txt", "c.txt", "d.txt"].map(|file| world.task_that_writes(file, "hello"));
    let ((_daemon, site), browser) = (Pages::serve(&mut world), Browser::start());
    cards.iter().for_each(|card| card.wait_for_status("Review"));
    site.show(&browser, "/review");
    browser.wait_for_text("h1", "4 tasks to review");

    for (width, by_keyboard, pair, file) in
        [(390, false, &cards[..2], "b.txt"), (1280, true, &cards[2..], "d.txt")]
    {
        browser.resize(width, 800);
        let press = |selector: &str| match by_keyboard {
            true => browser.tab_to(selector).press(ENTER),
            false => browser.click(selector),
        };
        let write = |selector: &str, text: &str| match by_keyboard {
            true => browser.tab_to(selector).press(text),
            false => browser.type_into(selector, text),
        };
        let fits =
            || assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);

        fits();
        press(&format!("#waiting a[href='{}']", page_of(&pair[0])));
        browser.wait_for_text("#report", "Written.");
        browser.wait_for_text("#changes", "hello");
        fits();
        press("#accept button:enabled");
        browser.refresh_until(".outcome.done", "Accepted");
        assert_eq!(pair[0].status(), "Done");

        press(&format!("#waiting a[href='{}']", page_of(&pair[1])));
        browser.wait_for_text("#changes", file);
        if by_keyboard {
            browser.tab_to("#changes .diff").press(&ENTER.repeat(2));
        } else {
            click_at_start(&browser, "#changes p.added");
        }
        write("#changes textarea", &format!("Say howdy at {width}."));
        write("#send-back textarea", "Nearly.");
        press("#back");
        browser.wait_for_text(".outcome.done", "Sent back");
        let heard = world.model.wait_for_request(&format!("Say howdy at {width}.")).conversation();
        assert_in_order(&heard, &["Nearly.", &format!("In `{file}`, line 1:"), "hello", "Say howdy"]);

        press("nav a[href='/add']");
        write("#add [name=title]", &format!("Sweep {width} floors"));
        fits();
        press("#add button");
        browser.wait_for_text(".outcome.done", "It is Ready");
        browser.refresh_until("#waiting", &format!("Sweep {width} floors"));
    }
    assert_eq!(world.site.git(&["log", "--format=%s", "-2", "main"]), "Add c.txt\nAdd a.txt");
}

#[test]
fn a_verdict_counts_once_and_only_for_what_was_seen() {
    let mut world = World::for_merging(Board::Folder);
    let card = world.task_that_writes("a.txt", "hello");
    let ((_daemon, site), page) = (Pages::serve(&mut world), page_of(&card));
    card.wait_for_status("Review");
    let (accept, send_back) = (format!("/api{page}/accept"), format!("/api{page}/send-back"));
    let (first, old) = (world.last_run(), version_of(&site, &page));
    for path in [&accept, &send_back, "/api/tasks"] {
        assert_eq!(site.send("POST", path, &[]).status, 401);
    }
    expect(site.post("/api/tasks/acme/none/accept", "version=1"), 404, "No such task");
    expect(site.post(&accept, ""), 400, "send `version`");
    write_file(&first.workspace().join("unseen.txt"), "by hand");
    expect(site.post(&accept, &format!("version={old}")), 409, "no longer those that were shown");

    let feedback =
        format!("run={}&comment_file=a.txt&comment_line=1&comment_side=old&comment_text=Why", first.id);
    expect(site.post(&send_back, &feedback), 200, "Sent back");
    expect(site.post(&send_back, &feedback), 200, "Sent back");
    wait_until("the second round ends", || world.runs().len() == 2 && card.status() == "Review");
    assert_eq!(read_file(&card.file()).matches("In `a.txt`, line 1 before your change:").count(), 1);
    let back = site.submit(&send_back, &format!("run={}&text=Keep+this", first.id));
    let form = site.get(&back).body;
    assert!(form.contains("it has run again") && form.contains(">Keep this</textarea>"), "{form}");

    let form = format!("version={}&push=true&force=true", version_of(&site, &page));
    std::thread::scope(|both| {
        both.spawn(|| expect(site.post(&accept, &form), 200, "pushed to origin"));
        expect(site.post(&accept, &form), 200, "pushed to origin");
    });
    assert_eq!((card.status(), site.json("/api/review")["total"].clone()), ("Done".into(), json!(0)));
    card.trash();
    std::fs::remove_dir_all(world.workspaces_dir()).unwrap();
    assert!(site.get(&page).body.contains("Its work is merged."));
    assert_eq!(site.json(&format!("/api{page}"))["rounds"].as_array().unwrap().len(), 2);
}

#[test]
fn a_flagged_task_needs_a_second_intent_and_its_check_outlasts_the_request() {
    let mut world = World::for_merging(Board::Folder);
    let (hold, started) = (world.path("hold"), world.path("started"));
    let script = format!(
        "[ -e {0} ] || exit 1; echo $$ > {1}; while [ -e {0} ]; do sleep 0.05; done",
        hold.display(),
        started.display()
    );
    let check = world.add_program("slow-check", &script);
    world.configure(&format!("tasks: {{check: [{}], check_rounds: 0}}", check.display()));
    let card = world.task_that_writes("a.txt", "hello");
    let ((mut daemon, site), page) = (Pages::serve(&mut world), page_of(&card));
    wait_until("it is flagged", || site.json("/api/review")["cards"][0]["outcome"] == "flagged");
    let (accept, version) = (format!("/api{page}/accept"), version_of(&site, &page));
    expect(site.post(&accept, &format!("version={version}")), 409, "it is flagged");

    world.colleague_pushes("main", "today.txt", "new");
    write_file(&hold, "");
    let form = format!("version={version}&force=on");
    let next = site.submit(&accept, &form);
    assert!(site.get(&next).body.contains("This goes on if you leave the page"));
    wait_until("the check runs", || started.exists());
    let check_pid = Pid::from_raw(read_file(&started).trim().parse().unwrap());
    daemon.signal(Signal::SIGTERM);
    daemon.wait().exits(0);
    wait_until("the check has ended with the worker", || !world.processes().contains(&check_pid));
    std::fs::remove_file(&started).unwrap();

    let (_daemon, site) = (world.daemon(), Pages::open(&world, site.port));
    let form = format!("version={}&force=on", version_of(&site, &page));
    let mut phone = std::net::TcpStream::connect(site.url.trim_start_matches("http://")).unwrap();
    let head =
        format!("Host: localhost\r\nAuthorization: Bearer {}\r\nContent-Length: {}", site.token, form.len());
    std::io::Write::write_all(
        &mut phone,
        format!("POST {accept} HTTP/1.1\r\n{head}\r\n\r\n{form}").as_bytes(),
    )
    .unwrap();
    wait_until("the check runs", || started.exists());
    drop(phone);
    expect(
        site.post(&format!("/api{page}/send-back"), &format!("run={}&text=No", world.last_run().id)),
        409,
        "still under way",
    );
    assert_eq!(site.json("/api/review")["actions"][0]["state"], "running");
    std::fs::remove_file(hold).unwrap();
    card.wait_for_status("Done");
}

#[test]
fn a_task_is_added_only_to_the_org_of_its_repository() {
    let mut world = World::new(Board::Folder);
    let other = world.add_org("beta", Board::Folder);
    other.add_repo("shop");
    let (_daemon, site) = Pages::serve(&mut world);
    expect(site.post("/api/tasks", "title=Sweep&repo=shop"), 400, "one of: acme, beta");
    expect(site.post("/api/tasks", "title=Sweep&org=acme&repo=beta/shop"), 400, "shop");
    expect(site.post("/api/tasks", "title=Sweep&org=beta&repo=beta/shop"), 200, "Added");
    assert_eq!((world.cards().len(), other.cards().len()), (0, 1));
}

#[test]
fn a_form_files_one_card_and_keeps_its_text_when_refused() {
    let mut world = World::new(Board::Folder);
    let (_daemon, site) = Pages::serve(&mut world);
    let back = site.submit("/api/tasks", "key=1&title=Sweep&body=Under+%3Cthe%3E+rug&repo=nowhere");
    let form = site.get(&back).body;
    assert!(form.contains("did not work") && form.contains(">Under &lt;the&gt; rug</textarea>"), "{form}");
    expect(site.post("/api/tasks", "title=Sweep&repo=site&priority=high"), 400, "must be a number");
    let twice = [(); 2].map(|()| site.submit("/api/tasks", "key=1&title=Sweep&repo=site&priority=2"));
    assert!(twice[0] == twice[1] && twice[0].starts_with("/review?action="), "{twice:?}");
    wait_until("it is filed", || site.json(&format!("/api{}", twice[0]))["actions"][0]["state"] == "done");
    assert_eq!(Vec::from_iter(world.cards().iter().map(Card::status)), ["Not started"]);
}

#[test]
#[ignore = "writes the README's picture"]
fn the_picture_of_the_review_page() {
    use base64::Engine;
    let mut world = World::for_merging(Board::Folder);
    let check = world.add_program(
        "run-tests",
        "! grep -rq 'todo!' --include='*.rs' . || { echo '1 test failed: parses_dates'; exit 1; }",
    );
    world.configure(&format!("tasks: {{check: [{}], check_rounds: 0}}", check.display()));
    let tasks = [
        ("Upgrade the date parser", "src/dates.rs", "todo!();\n", 31, 2),
        ("Retry failed webhooks with backoff", "src/webhooks.rs", "retry();\n", 46, 3),
        ("Export invoices as CSV", "src/export.rs", "export();\n", 58, 4),
        ("Fix the rounding of sales tax", "src/tax.rs", "round();\n", 7, 1),
        ("Document the import format", "docs/import.md", "A line.\n", 84, 1),
    ];
    let cards = tasks.map(|(title, file, line, lines, files)| {
        let paths = (0..files).map(|number| file.replace('.', &format!("{}.", "_".repeat(number))));
        let writes = paths.map(|path| write(&path, &line.repeat(lines)));
        let end = say("It is done, and **covered by tests**.").usage(2_000 * lines as u64, 9_000, 0);
        world.model.script_for(title, writes.chain([journal(title, file), end]));
        world.add(task(title).body("Keep the public API as it is."))
    });
    let ((_daemon, site), browser) = (Pages::serve(&mut world), Browser::start());
    cards.iter().for_each(|card| card.wait_for_status("Review"));
    browser.resize(1000, 612);
    site.show(&browser, "/review");
    browser.wait_for_text("h1", "5 tasks to review");
    let picture = browser.devtools("Page.captureScreenshot", json!({}));
    let png = base64::prelude::BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/guide/dashboard.png"), png).unwrap();
}
