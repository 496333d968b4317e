//! Reviewing in the dashboard: the list, a task's page, the verdicts and the form for a new task.

use std::net::TcpListener;

use nix::sys::signal::Signal;
use nix::unistd::Pid;

use crate::support::browser::{Answer, Browser, ENTER, http};
use crate::support::*;

struct Site {
    daemon: Running,
    url: String,
    token: String,
}

impl Site {
    fn start(world: &mut World) -> Site {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        Site::listen(world.configure(&format!("dashboard: {}", address.port())), format!("http://{address}"))
    }

    fn listen(world: &mut World, url: String) -> Site {
        let daemon = world.daemon();
        daemon.wait_for_output("the dashboard is at");
        let token = std::fs::read_to_string(world.state_dir().join("dashboard.token")).unwrap();
        Site { daemon, url, token: token.trim().into() }
    }

    fn send(&self, method: &str, path: &str, accept: &str, form: &str) -> Answer {
        let bearer = format!("Bearer {}", self.token);
        http(method, &format!("{}{path}", self.url), &[("authorization", &bearer), ("accept", accept)], form)
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.send("GET", &format!("/api{path}"), "*/*", "").body).unwrap()
    }

    #[track_caller]
    fn post(&self, path: &str, form: &str, status: u16, says: &str) {
        let answer = self.send("POST", &format!("/api{path}"), "*/*", form);
        assert!(answer.status == status && answer.body.contains(says), "{}: {}", answer.status, answer.body);
    }

    /// As a browser without script. Returns the address that it is sent on to.
    fn submit(&self, path: &str, form: &str) -> String {
        self.send("POST", &format!("/api{path}"), "text/html", form).headers["location"]
            .to_str()
            .unwrap()
            .into()
    }

    fn version(&self, page: &str) -> String {
        wait_for("the task has a version", || self.json(page)["version"].as_str().map(String::from))
    }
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
    let (site, browser) = (Site::start(&mut world), Browser::start());
    cards.iter().for_each(|card| card.wait_for_status("Review"));
    browser.open(&format!("{}/review?token={}", site.url, site.token));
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
        press("#accept button");
        browser.wait_for_text(".outcome.done", "Accepted");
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
        browser.wait_for_text("#waiting", &format!("Sweep {width} floors"));
    }
    assert_eq!(world.site.git(&["log", "--format=%s", "-2", "main"]), "Add c.txt\nAdd a.txt");
}

#[test]
fn a_verdict_counts_once_and_only_for_what_was_seen() {
    let mut world = World::for_merging(Board::Folder);
    let card = world.task_that_writes("a.txt", "hello");
    let (site, page) = (Site::start(&mut world), page_of(&card));
    card.wait_for_status("Review");
    let (accept, send_back) = (format!("{page}/accept"), format!("{page}/send-back"));
    let (first, old) = (world.last_run(), site.version(&page));
    for path in [&accept, &send_back, "/tasks"] {
        assert_eq!(http("POST", &format!("{}/api{path}", site.url), &[], "").status, 401);
    }
    site.post("/tasks/acme/none/accept", "version=1", 404, "No such task");
    site.post(&accept, "", 400, "send `version`");
    write_file(&first.workspace().join("unseen.txt"), "by hand");
    site.post(&accept, &format!("version={old}"), 409, "no longer those that were shown");

    let feedback =
        format!("run={}&comment_file=a.txt&comment_line=1&comment_side=old&comment_text=Why", first.id);
    site.post(&send_back, &feedback, 200, "Sent back");
    site.post(&send_back, &feedback, 200, "Sent back");
    wait_until("the second round ends", || world.runs().len() == 2 && card.status() == "Review");
    assert_eq!(read_file(&card.file()).matches("In `a.txt`, line 1 before your change:").count(), 1);
    let back = site.submit(&send_back, &format!("run={}&text=Keep+this", first.id));
    let form = site.send("GET", &back, "text/html", "").body;
    assert!(form.contains("it has run again") && form.contains(">Keep this</textarea>"), "{form}");

    let form = format!("version={}&push=true&force=true", site.version(&page));
    std::thread::scope(|both| {
        both.spawn(|| site.post(&accept, &form, 200, "pushed to origin"));
        site.post(&accept, &form, 200, "pushed to origin");
    });
    assert_eq!((card.status(), site.json("/review")["total"].clone()), ("Done".into(), json!(0)));
    card.trash();
    std::fs::remove_dir_all(world.workspaces_dir()).unwrap();
    assert!(site.send("GET", &page, "text/html", "").body.contains("Its work is merged."));
    assert_eq!(site.json(&page)["rounds"].as_array().unwrap().len(), 2);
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
    let (site, page) = (Site::start(&mut world), page_of(&card));
    wait_until("it is flagged", || site.json("/review")["cards"][0]["outcome"] == "flagged");
    let (accept, version) = (format!("{page}/accept"), site.version(&page));
    site.post(&accept, &format!("version={version}"), 409, "it is flagged");

    world.colleague_pushes("main", "today.txt", "new");
    write_file(&hold, "");
    let form = format!("version={version}&force=on");
    let next = site.submit(&accept, &form);
    assert!(site.send("GET", &next, "text/html", "").body.contains("This goes on if you leave the page"));
    wait_until("the check runs", || started.exists());
    let check_pid = Pid::from_raw(read_file(&started).trim().parse().unwrap());
    let mut daemon = site.daemon;
    daemon.signal(Signal::SIGTERM);
    daemon.wait().exits(0);
    wait_until("the check has ended with the worker", || !world.processes().contains(&check_pid));
    std::fs::remove_file(&started).unwrap();

    let site = Site::listen(&mut world, site.url);
    let form = format!("version={}&force=on", site.version(&page));
    let mut phone = std::net::TcpStream::connect(site.url.trim_start_matches("http://")).unwrap();
    let head =
        format!("Host: localhost\r\nAuthorization: Bearer {}\r\nContent-Length: {}", site.token, form.len());
    std::io::Write::write_all(
        &mut phone,
        format!("POST /api{accept} HTTP/1.1\r\n{head}\r\n\r\n{form}").as_bytes(),
    )
    .unwrap();
    wait_until("the check runs", || started.exists());
    drop(phone);
    site.post(
        &format!("{page}/send-back"),
        &format!("run={}&text=No", world.last_run().id),
        409,
        "still under way",
    );
    assert_eq!(site.json("/review")["actions"][0]["state"], "running");
    std::fs::remove_file(hold).unwrap();
    card.wait_for_status("Done");
}

#[test]
fn a_task_is_added_only_to_the_org_of_its_repository() {
    let mut world = World::new(Board::Folder);
    let other = world.add_org("beta", Board::Folder);
    other.add_repo("shop");
    let site = Site::start(&mut world);
    site.post("/tasks", "title=Sweep&repo=shop", 400, "one of: acme, beta");
    site.post("/tasks", "title=Sweep&org=acme&repo=beta/shop", 400, "shop");
    site.post("/tasks", "title=Sweep&org=beta&repo=beta/shop", 200, "Added");
    assert_eq!((world.cards().len(), other.cards().len()), (0, 1));
}

#[test]
fn a_form_files_one_card_and_keeps_its_text_when_refused() {
    let mut world = World::new(Board::Folder);
    let site = Site::start(&mut world);
    let back = site.submit("/tasks", "key=1&title=Sweep&body=Under+%3Cthe%3E+rug&repo=nowhere");
    let form = site.send("GET", &back, "text/html", "").body;
    assert!(form.contains("did not work") && form.contains(">Under &lt;the&gt; rug</textarea>"), "{form}");
    site.post("/tasks", "title=Sweep&repo=site&priority=high", 400, "must be a number");
    let twice = [(); 2].map(|()| site.submit("/tasks", "key=1&title=Sweep&repo=site&priority=2"));
    assert!(twice[0] == twice[1] && twice[0].starts_with("/review?action="), "{twice:?}");
    wait_until("it is filed", || site.json(&twice[0])["actions"][0]["state"] == "done");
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
    let (site, browser) = (Site::start(&mut world), Browser::start());
    cards.iter().for_each(|card| card.wait_for_status("Review"));
    browser.resize(1000, 612);
    browser.open(&format!("{}/review?token={}", site.url, site.token));
    browser.wait_for_text("h1", "5 tasks to review");
    let picture = browser.devtools("Page.captureScreenshot", json!({}));
    let png = base64::prelude::BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/guide/dashboard.png"), png).unwrap();
}
