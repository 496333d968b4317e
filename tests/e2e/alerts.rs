//! `notify`.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::*;

const APPEND: &str = "notify: {command: [sh, -c, 'cat >> ~/alerts']}";

fn sent(world: &World) -> Vec<Value> {
    let text = std::fs::read_to_string(world.home.join("alerts")).unwrap_or_default();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Gives its first request this status and any headers after it. Keeps the bodies of the others.
fn webhook(refusal: &'static str) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, bodies) = (
        format!("http://{}/hook/very-secret-path", listener.local_addr().unwrap()),
        Arc::<Mutex<Vec<String>>>::default(),
    );
    let kept = bodies.clone();
    std::thread::spawn(move || {
        for (index, stream) in listener.incoming().flatten().enumerate() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<_> =
                reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
            let body = std::io::read_to_string(reader.take(length)).unwrap();
            kept.lock().unwrap().extend((index > 0).then_some(body));
            let status = if index > 0 { "200 OK" } else { refusal };
            write!(&stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
        }
    });
    (url, bodies)
}

#[test]
fn a_refused_login_alerts_once_across_restarts_and_once_when_it_clears() {
    let mut world = World::new(Board::Folder);
    world.configure(APPEND).add(task("Try it"));
    world.model.script([api_error(401, "expired").repeat()]);
    world.once().exits(1);
    world.once().exits(1);
    assert_has(&only(sent(&world)).to_string(), &["login", "\"state\":\"open\""]);

    world.model.forget_scripts();
    world.run(&["resume"]).exits(0);
    world.once().exits(0);

    let sent = sent(&world);
    assert_eq!((sent.len(), &sent[1]["state"], &sent[1]["id"]), (2, &json!("cleared"), &sent[0]["id"]));
}

#[test]
fn a_question_a_failed_job_and_a_reached_budget_each_alert_once() {
    let mut world = World::new(Board::Folder);
    world.configure(APPEND).configure("budget: {day_runs: 1}").add_job("broken", "at: 0:00\nargv: ['false']");
    world.add(task("Ask"));
    world.add(task("Held"));
    world.model.script([tool("mcp__worker__request_attention", json!({"key": "k", "title": "Which?"}))]);

    world.once().exits(1);
    world.once().exits(1);

    let titles: Vec<_> = sent(&world).iter().map(|alert| alert["title"].to_string()).collect();
    assert_eq!(titles.len(), 3, "{titles:?}");
    assert_has(&titles.concat(), &["broken failed", "Question: Which?", "day_runs"]);
}

#[test]
fn a_webhook_is_retried_mentions_nobody_and_keeps_its_address_secret() {
    let mut world = World::new(Board::Folder);
    let (url, bodies) = webhook("500 X");
    world
        .set_env("HOOK", &url)
        .configure("notify: {webhook_env: HOOK}\ntasks: {setup: [sh, -c, 'env > ~/setup.env; false']}");
    world.add(task("@everyone <!channel> <@123>"));

    let daemon = world.daemon();
    wait_until("the webhook has the alert", || !bodies.lock().unwrap().is_empty());

    let body: Value = serde_json::from_str(&bodies.lock().unwrap()[0]).unwrap();
    for key in ["text", "content"] {
        assert_has(body[key].as_str().unwrap(), &["failed", "everyone"]);
        assert_lacks(body[key].as_str().unwrap(), &["@everyone", "<!channel>", "<@123>"]);
    }
    assert_has(&daemon.stderr(), &["answered 500"]);
    assert_lacks(&(daemon.stderr() + &read_file(&world.home.join("setup.env"))), &["very-secret-path"]);
}

#[test]
fn a_notifier_that_hangs_holds_up_no_work() {
    let mut world = World::new(Board::Folder);
    world
        .configure("notify: {command: [sh, -c, 'touch ~/hangs; sleep 600']}")
        .add_job("broken", "at: 0:00\nargv: ['false']");
    let daemon = world.daemon();
    wait_until("the notifier runs", || world.home.join("hangs").exists());

    world.add(task("Goes on")).wait_for_status("Review");

    assert_lacks(&daemon.stderr(), &["timed out"]);
}

fn with_two_alerts(url: &str) -> World {
    let mut world = World::new(Board::Folder);
    world.set_env("HOOK", url).configure("notify: {webhook_env: HOOK}");
    world.add_job("one", "at: 0:00\nargv: ['false']").add_job("two", "at: 0:00\nargv: ['false']");
    world
}

#[test]
fn a_webhook_that_asks_to_wait_is_not_called_meanwhile() {
    let (url, bodies) = webhook("429 X\r\nretry-after: 600");

    // A worker that ends tries its messages once more.
    let mut world = with_two_alerts(&url);
    world.once().says(&["asks to wait 600s"]);
    world.once();
    assert_eq!(bodies.lock().unwrap().len(), 0);

    world.set_env("HOOK", &format!("{url}-new")).once();

    assert_eq!(bodies.lock().unwrap().len(), 2);
}

#[test]
fn a_webhook_that_is_gone_is_not_called_until_its_address_changes() {
    let (url, bodies) = webhook("404 X");
    let mut world = with_two_alerts(&url);
    world.once();
    world.once();
    assert_eq!(bodies.lock().unwrap().len(), 0);
    world.run(&["status"]).says(&["no notification is sent", "404"]);

    world.set_env("HOOK", &format!("{url}-new")).once();

    assert_eq!(bodies.lock().unwrap().len(), 2);
    assert_lacks(&world.run(&["attention", "--json"]).json().to_string(), &["no notification is sent"]);
}
