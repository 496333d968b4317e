//! The dashboard, in a browser and over plain HTTP.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use crate::support::browser::{Browser, ENTER};
use crate::support::pages::Pages;
use crate::support::*;

const SCRIPT: &str = "<script>document.title='owned'</script><img src=x>";

/// The address and the token in the link that `status` prints.
fn printed_link(world: &World) -> (String, String) {
    wait_for("`status` prints the link", || {
        let status = world.run(&["status"]).stdout;
        let (url, token) = status.split_whitespace().find_map(|word| word.split_once("/?token="))?;
        Some((url.to_string(), token.to_string()))
    })
}

#[test]
fn a_person_opens_a_run_answers_its_question_and_sees_it_resume() {
    let mut world = World::new(Board::Folder);
    let (card, gate) = (world.add(task(&format!("Paint {SCRIPT}"))), Gate::new());
    let question = json!({"key": "colour", "title": "Red or blue?", "body": SCRIPT});
    world.model.script([
        write("page.html", SCRIPT),
        tool("mcp__worker__request_attention", question),
        say(SCRIPT),
    ]);
    let ((_daemon, site), browser) = (Pages::serve(&mut world), Browser::start());
    card.wait_for_status("Blocked");
    let injected = || browser.evaluate("document.querySelectorAll('main script, main img').length");

    site.show(&browser, "/");
    browser.wait_for_text("#night", SCRIPT);
    assert_eq!((injected(), browser.evaluate("location.search + document.cookie")), (json!(0), json!("")));
    browser.click("#night a.title");
    for part in ["h1", ".request", "#conversation", ".diff .added"] {
        browser.wait_for_text(part, SCRIPT);
    }
    assert_eq!(injected(), 0);

    browser.type_into("textarea", "Blue, please.");
    world.run(&["pause"]).exits(0);
    browser.wait_for_text(".banner.paused", "is paused");
    assert_eq!(
        browser.evaluate("document.activeElement.value"),
        "Blue, please.",
        "a refresh keeps the draft"
    );
    world.model.script([journal("Painted", "Blue.").held_by(&gate), say("It is blue.")]);
    browser.click(".request button");
    wait_until("it is answered", || browser.evaluate("document.querySelector('textarea') === null") == true);
    browser.click("#resume button");

    browser.refresh_until("#session", "running");
    world.model.wait_for_request("Blue, please.");
    gate.open();
    browser.refresh_until("#session", "done");
    card.wait_for_status("Review");
}

#[test]
fn only_the_token_from_its_own_pages_reads_or_steers() {
    let mut world = World::new(Board::Folder);
    let (_daemon, site) = Pages::serve(world.configure("dashboard_hosts: [Box.test]"));
    assert_eq!(printed_link(&world), (site.url.clone(), site.token.clone()));
    assert_eq!(site.send("GET", "/healthz", &[]).body, "ok\n");
    for path in [
        "/",
        "/runs",
        "/runs/x",
        "/api/overview",
        "/metrics",
        "/dashboard.js",
        "/none",
        "/?token=",
        "/?token=wrong",
    ] {
        assert_eq!(site.send("GET", path, &[("authorization", "Bearer ")]).status, 401, "{path}");
    }
    assert_eq!(site.send("POST", "/api/pause", &[("origin", &site.url)]).status, 401);

    let entry = site.send("GET", &format!("//other.test/?token={}", site.token), &[]);
    assert_eq!(entry.headers["location"], "/");
    let cookie = ("cookie", entry.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap());
    let page = site.send("GET", "/", &[cookie, ("host", "box.test:443")]);
    assert_eq!(page.status, 200);
    assert_has(
        page.headers["content-security-policy"].to_str().unwrap(),
        &["default-src 'none'", "frame-ancestors 'none'"],
    );
    for foreign in [
        ("host", "other.test"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
    ] {
        let statuses = [("GET", "/api/overview"), ("POST", "/api/pause")]
            .map(|(method, path)| site.send(method, path, &[cookie, foreign]).status);
        assert_eq!(statuses, [403, 403], "{foreign:?}");
    }
    assert_eq!(site.send("POST", "/api/pause", &[cookie]).status, 403);
    assert_eq!(site.get("/api/pause").status, 405);
    assert_eq!(site.post("/api/pause", "for=soon").status, 400);
    assert_eq!(site.json("/api/overview")["status"]["pauses"], json!([]));
    assert_eq!(site.send("POST", "/api/pause", &[cookie, ("origin", &site.url)]).status, 200);
    assert_eq!(site.json("/api/overview")["status"]["pauses"][0]["cause"], "operator");

    write_file(&world.state_dir().join("output.txt"), "private");
    assert_eq!(site.get("/api/runs/..%2F").status, 404);
    assert_lacks(&world.log(), &[&site.token]);
    let token_file = world.state_dir().join("dashboard.token");
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&token_file.metadata().unwrap()) & 0o777, 0o600);
    write_file(&token_file, "");
    wait_until("the old token is refused", || site.get("/").status == 401);
    assert_lacks(&world.set_env("AGENT_WORKER_RUN_ID", "a-run").run(&["status"]).stdout, &["token="]);
}

#[test]
fn a_call_is_approved_a_run_is_cancelled_and_promtool_accepts_the_metrics() {
    let mut world = World::new(Board::Folder);
    world.configure("tasks: {allowed_tools: [Bash], approval: {mode: strict}}\nbudget: {day_usd: 5}");
    world.add_job("tidy", "every_minutes: 60\nkind: command\nargv: [echo, swept]");
    let (card, gate) = (world.add(task("Tidy up")), Gate::new());
    world.model.script([bash("touch approved"), say("More to do.").held_by(&gate)]);
    let (_daemon, site) = Pages::serve(&mut world);
    let request = wait_for("a request", || {
        site.json("/api/requests").as_array()?.iter().find(|request| request["kind"] == "approval").cloned()
    });
    let (answer, run) = (
        format!("/api/requests/{}/answer", request["id"]),
        format!("/api/runs/{}", request["run_id"].as_str().unwrap()),
    );
    assert_has(&site.get("/requests").body, &["touch approved", &answer, "value=\"approve\""]);
    assert_eq!(
        ["text=maybe", "text=approve", "text=deny"].map(|form| site.post(&answer, form).status),
        [400, 200, 409]
    );
    gate.wait();
    assert_eq!([(); 2].map(|()| site.post(&format!("{run}/cancel"), "").status), [200, 409]);
    let run = site.json(&run);
    assert_eq!((&run["outcome"], card.status().as_str()), (&json!("cancelled"), "Blocked"));
    assert_has(run["patch"]["text"].as_str().unwrap(), &["b/approved"]);

    wait_until("the job has run", || site.json("/api/jobs")[0]["last_result"] == "done");
    let job_run = format!("/runs/{}", site.json("/api/jobs")[0]["run_id"].as_str().unwrap());
    assert_has(&site.get("/jobs").body, &[&job_run]);
    assert_has(&site.get(&job_run).body, &["swept"]);
    let runs = site.json("/api/runs");
    assert_eq!(site.json(&format!("/api/runs?before={}", runs[0]["id"].as_str().unwrap())), json!([runs[1]]));

    let metrics = site.get("/metrics").body;
    assert_has(
        &metrics,
        &[
            "runs_today{outcome=\"cancelled\"} 1\n",
            "{name=\"tidy\",result=\"done\"} 1\n",
            "key=\"day_usd\",window=\"\"} 5\n",
        ],
    );
    let mut promtool = Running::start(world.command("promtool").args(["check", "metrics"]));
    promtool.stdin().write_all(metrics.as_bytes()).unwrap();
    promtool.wait().exits(0);
}

#[test]
fn a_taken_port_is_reported_and_the_dashboard_follows_its_setting() {
    let (mut world, taken) = (World::new(Board::Folder), TcpListener::bind("127.0.0.1:0").unwrap());
    let (card, address) = (world.add(task("Fix it")), taken.local_addr().unwrap());
    let daemon = world.configure(&format!("dashboard: '{address}'")).daemon();
    card.wait_for_status("Review");
    let complaint = format!("cannot listen on {address}");
    assert_has(&world.run(&["attention"]).stdout, &[&complaint]);
    assert_has(&world.run(&["doctor", "--json"]).stdout, &[&complaint]);
    assert_lacks(&world.run(&["status"]).stdout, &["token="]);

    drop(taken);
    daemon.wait_for_output("the dashboard is at");
    let site = Pages::open(&world, address.port());
    assert_eq!(printed_link(&world), (site.url.clone(), site.token.clone()));
    assert_has(&site.get("/").body, &["Fix it"]);
    assert_lacks(&world.run(&["attention"]).stdout, &[&complaint]);

    world.configure("dashboard: null");
    wait_until("the port is closed", || TcpStream::connect(address).is_err());
}

#[test]
fn agents_and_their_mail_are_on_the_first_page_as_text() {
    let mut world = World::new(Board::Folder);
    world.add_agent("ada", "").run(&["pause"]).exits(0);
    world.run(&["send", "ada", "--subject", SCRIPT, "Hello."]).exits(0);
    let (_daemon, site) = Pages::serve(&mut world);

    let page = site.get("/").body;

    assert_has(&page, &["ada", "1 unread", "[mailbox from operator] &lt;script&gt;"]);
}

fn centre(browser: &Browser, selector: &str) -> Value {
    let box_of = format!("document.querySelector({selector:?}).getBoundingClientRect()");
    wait_for(&format!("there is `{selector}`"), || {
        let point =
            browser.evaluate(&format!("(r => ({{x: r.x + r.width / 2, y: r.y + r.height / 2}}))({box_of})"));
        point.is_object().then_some(point)
    })
}

/// `count` is 2 for the second click of a double click.
fn click_at(browser: &Browser, point: &Value, count: u32) {
    for kind in ["mouseMoved", "mousePressed", "mouseReleased"] {
        let event =
            json!({"type": kind, "x": point["x"], "y": point["y"], "button": "left", "clickCount": count});
        browser.devtools("Input.dispatchMouseEvent", event);
    }
}

fn text_at(browser: &Browser, point: &Value) -> Value {
    browser.evaluate(&format!("document.elementFromPoint({}, {}).textContent", point["x"], point["y"]))
}

#[test]
fn a_double_click_acts_once_and_typed_text_outlasts_its_question() {
    let mut world = World::new(Board::Folder);
    world.configure("max_sessions: 3\ntasks: {allowed_tools: [Bash], approval: {mode: strict}}");
    for name in ["Alpha", "Bravo"] {
        world.add(task(name));
        world
            .model
            .script_for(name, [bash("echo \"one\" > a\necho two > b"), say("Done.").held_by(&Gate::new())]);
    }
    world.add(task("Colour"));
    let question = json!({"key": "colour", "title": "Red or blue?", "body": "Say."});
    world.model.script_for("Colour", [tool("mcp__worker__request_attention", question), say("Waiting.")]);
    let ((_daemon, site), browser) = (Pages::serve(&mut world), Browser::start());
    let open = |kind: &str| -> Vec<Value> {
        let all = site.json("/api/requests").as_array().unwrap().clone();
        all.into_iter().filter(|request| request["kind"] == kind && request["state"] == "open").collect()
    };
    let is_idle = || {
        browser.evaluate("document.readyState == 'complete' && !document.querySelector('.sending')") == true
    };
    let asking = wait_for("the question is held, as every call is", || {
        open("approval").into_iter().find(|request| request["asked_by"] == "Colour")
    });
    assert_has(&site.get("/requests").body, &["request_attention, of the MCP server worker"]);
    site.post(&format!("/api/requests/{}/answer", asking["id"]), "text=approve");
    wait_until("all three ask", || (open("approval").len(), open("question").len()) == (2, 1));
    assert_has(&world.run(&["attention"]).stdout, &["Command:\n", "| echo \"one\" > a\n"]);

    browser.resize(390, 1100);
    browser.open(&site.url);
    browser.wait_for_text("h1", "You are signed out");
    site.show(&browser, "/requests");
    browser.wait_for_text(".approval pre", "echo \"one\" > a\necho two > b");
    browser.type_into("textarea", "Blue, I think");
    browser.evaluate("scrollTo(0, 0)");

    // The second click comes after the page has loaded anew, with the other call in the same place.
    let point = centre(&browser, "button[value=approve]");
    click_at(&browser, &point, 1);
    wait_until("one call is left", || {
        browser.evaluate("document.querySelectorAll('article.approval').length") == 1 && is_idle()
    });
    assert_eq!(text_at(&browser, &point), "Approve");
    click_at(&browser, &point, 2);
    assert!(is_idle());
    assert_eq!(open("approval").len(), 1);
    assert_eq!(browser.evaluate("document.querySelector('textarea').value"), "Blue, I think");

    // A banner appears above the button that the mouse is on.
    world.run(&["pause", "--for", "1h"]).exits(0);
    browser.refresh_until(".pause", "is paused");
    assert_eq!(text_at(&browser, &point), "Approve");
    assert_eq!(site.post("/api/resume", "pause=another").status, 409);
    world.run(&["resume"]).exits(0);
    browser.open(&site.url);
    let point = centre(&browser, "#pause button");
    click_at(&browser, &point, 1);
    browser.wait_for_text("#pause", "Paused");
    click_at(&browser, &point, 2);
    assert_eq!(site.json("/api/overview")["status"]["pauses"][0]["cause"], "operator");

    browser.type_into("textarea", ", or green.");
    world.run(&["attention", "answer", "colour", "Red."]).exits(0);
    browser.refresh_until("article.question [data-note=closed]", "has closed");
    browser.tab_to(".answer button").press(ENTER);
    browser.wait_for_text("[data-note=refused]", "is answered already");
    assert_eq!(browser.evaluate("document.querySelector('textarea').value"), "Blue, I think, or green.");
    browser.open(&site.url);
    browser.wait_for_text("#notices pre", "Blue, I think, or green.");
}

#[test]
fn every_screen_knows_what_needs_a_person_and_an_alert_can_be_dismissed() {
    let mut world = World::new(Board::Folder);
    let (_daemon, site) = Pages::serve(&mut world);
    let says_nothing = || {
        [
            site.get("/").body.contains("Nothing needs you"),
            world.run(&["status"]).stdout.contains("Needs you  nothing"),
            world.run(&["digest"]).stdout.contains("nothing needs you"),
            world.run(&["attention"]).stdout.contains("Nothing needs you"),
        ]
    };
    assert_eq!(says_nothing(), [true; 4]);

    let lost = world.add(task("Lost").repos(&["nowhere"]));
    wait_until("the card is named", || site.get("/").body.contains("cannot be started"));
    assert_eq!(says_nothing(), [false; 4]);
    lost.trash();
    site.wait_for_page("/", "Nothing needs you");
    wait_until("it is forgotten", || says_nothing() == [true; 4]);

    let question = json!({"key": "colour", "title": "Red or blue?", "body": "Say.", "expires_in": 1});
    world.model.script([tool("mcp__worker__request_attention", question), say("Waiting.")]);
    let card = world.add(task("Paint it"));
    wait_until("the expiry is on the card", || card.notes().len() == 2);
    wait_until("the card waits for a person", || says_nothing() == [false; 4]);

    world.add_job("broken", "every_minutes: 60\nkind: command\nargv: ['false']");
    let listed = || world.json("attention").as_array().unwrap().clone();
    site.wait_for_page("/requests", "/dismiss");
    let id = listed()[0]["id"].clone();
    let dismiss = |form| site.post(&format!("/api/requests/{id}/dismiss"), form).status;
    assert_eq!([dismiss("seen=another"), dismiss("")], [409, 200]);
    assert_eq!(listed(), [] as [Value; 0]);
    assert_has(&site.get("/requests").body, &["Dismissed, and not yet cleared"]);
}

#[test]
fn a_person_can_pause_during_a_usage_limit_and_resume_leaves_the_limit() {
    let mut world = World::new(Board::Folder);
    world.add(task("Paint it"));
    world.model.script([usage_limit(chrono::Utc::now().timestamp() + 3600).repeat()]);
    let (_daemon, site) = Pages::serve(&mut world);
    let causes = || {
        let status = site.json("/api/overview")["status"].take();
        Vec::from_iter(status["pauses"].as_array().unwrap().iter().map(|pause| pause["cause"].clone()))
    };
    wait_until("the limit holds", || causes() == ["usage_limit"]);
    assert_has(&site.get("/").body, &[">Pause</button>", "before the limit resets"]);

    site.post("/api/pause", "");
    let page = site.get("/").body;
    let version = page.split_once("id=\"resume\"").unwrap().1.split_once("value=\"").unwrap().1;
    assert_eq!(
        site.post("/api/resume", &format!("pause={}", version.split('"').next().unwrap())).status,
        200
    );
    assert_eq!(causes(), ["usage_limit"]);
}
