//! The dashboard's search for runs, its queue and a run's page, over plain HTTP.

use crate::support::pages::Pages;
use crate::support::*;

fn found(site: &Pages, query: &str) -> Vec<String> {
    let runs = site.json(&format!("/api/runs?{query}"));
    runs.as_array().unwrap().iter().map(|run| run["id"].as_str().unwrap().to_string()).collect()
}

fn store_run(world: &World, [id, org, kind, subject, outcome, title]: [&str; 6], hours_ago: i64) {
    let at = chrono::Utc::now() - chrono::TimeDelta::hours(hours_ago);
    let doc = json!({"id": id, "org": org, "kind": kind, "subject": subject, "outcome": outcome, "title": title, "started_at": at});
    let db = rusqlite::Connection::open(world.state_dir().join("state.db")).unwrap();
    let sql =
        "INSERT INTO runs (id, org, kind, subject, outcome, started_at, doc) VALUES (?, ?, ?, ?, ?, ?, ?)";
    db.execute(sql, (id, org, kind, subject, outcome, at.timestamp_millis(), doc.to_string())).unwrap();
}

#[test]
fn runs_are_searched_by_the_url_and_paging_keeps_the_search() {
    let mut world = World::new(Board::Folder);
    let (_daemon, site) = Pages::serve(&mut world);
    store_run(&world, ["r1", "former", "task", "a", "failed", "Greet Zoë"], 100);
    store_run(&world, ["r2", "acme", "task", "b", "done", "It's 100% [done]"], 3);
    store_run(&world, ["r3", "acme", "task", "b", "done", "It's 100% [done]"], 2);
    for number in 0..51 {
        store_run(&world, [&format!("j{number}"), "acme", "job", "tidy", "flagged", "R&D"], 1);
    }
    for (query, ids) in [
        ("q=ZOË+greet", vec!["r1"]),
        ("q=zoë+done", vec![]),
        ("q=%25+[DONE]", vec!["r3", "r2"]),
        ("q='&before=r3", vec!["r2"]),
        ("q=_", vec![]),
        ("q=*ë", vec![]),
        ("q='+OR+1=1+--", vec![]),
        ("org=former&q=&kind=", vec!["r1"]),
        ("outcome=Failed,done,running", vec!["r3", "r2", "r1"]),
        ("kind=task&since=2d", vec!["r3", "r2"]),
        ("until=2d", vec!["r1"]),
    ] {
        assert_eq!(found(&site, query), ids, "{query}");
    }
    for field in ["org", "outcome", "kind", "since", "until"] {
        let answer = site.get(&format!("/api/runs?{field}=soon"));
        assert_eq!(answer.status, 400, "{}", answer.body);
        assert_has(&answer.body, &[&format!("`{field}`"), "soon"]);
    }
    assert_eq!(site.get(&format!("/runs?q={}", "a".repeat(201))).status, 400);

    let first = site.get("/runs?q=r%26d&kind=job").body;
    assert_has(
        &first,
        &["value=\"r&amp;d\"", "<option selected>job", "/runs?q=r%26d&amp;kind=job&amp;before=j1\""],
    );
    assert_eq!(found(&site, "q=r%26d&kind=job&before=j1"), ["j0"]);
    assert_lacks(&site.get("/runs?kind=job&before=j50").body, &["Older runs"]);
    assert_has(&site.get("/runs/r2").body, &["href=\"/tasks/acme/b\""]);
    assert_has(&site.get("/").body, &["Tasks done</dt><dd class=\"done\">1<"]);
}

#[test]
fn the_queue_has_every_ready_card_in_order_and_costs_no_request() {
    let mut world = World::new(Board::Notion);
    let first = world.add_plain(1, "Ready", None);
    for number in (2..=120).rev() {
        world.add_plain(number, "Ready", (number == 110).then_some(&first));
    }
    world.run(&["pause"]).exits(0);
    let (_daemon, site) = Pages::serve(&mut world);

    let page = site.wait_for_page("/", "Card 120");
    let places = Vec::from_iter((1..=120).map(|number| page.find(&format!(">Card {number}<")).unwrap()));
    assert!(places.is_sorted());
    assert_has(&page[places[108]..places[109]], &["paused"]);
    assert_has(&page[places[109]..places[110]], &["blocked by &quot;Card 1&quot;"]);
    assert_lacks(
        &format!("{:?}", Vec::from_iter(world.notion().requests().iter().map(|it| it.line()))),
        &["GET /pages/"],
    );
    let queue = &world.json("status")["orgs"][0]["queue"];
    assert_eq!((queue["cards"].as_array().unwrap().len(), &queue["total"]), (100, &json!(120)));
}

#[test]
fn a_commands_output_shows_while_it_runs_and_half_a_secret_never_does() {
    let mut world = World::new(Board::Folder);
    let (next, last) = (world.path("next"), world.path("last"));
    let wait = |file: &std::path::Path| format!("until [ -e {} ]; do sleep 0.05; done", file.display());
    let half = "Z9".repeat(9);
    let script = format!(
        "printf 'first\\n\\nghp_{half}'; {}; echo noise >&2; printf '{half} second\\n'; {}; printf third",
        wait(&next),
        wait(&last)
    );
    let program = world.add_program("talk", &script);
    let (_daemon, site) =
        Pages::serve(world.add_job("talk", &format!("cron: 0 0 29 2 *\nargv: [{}]", program.display())));
    let job = world.spawn(&["jobs", "run", "talk"]);
    let id = wait_for("it runs", || found(&site, "outcome=running").pop());
    let (path, logs) = (format!("/runs/{id}"), world.spawn(&["logs", "-f", &id]));

    assert_lacks(&site.wait_for_page(&path, "first"), &["Z9"]);
    logs.wait_for_output("first");
    write_file(&next, "");
    assert_lacks(&site.wait_for_page(&path, "[masked] second"), &["Z9"]);
    logs.wait_for_output("[masked] second");
    write_file(&last, "");

    job.wait().exits(0);
    let printed = logs.wait().exits(0).stdout.replace("noise\n", "");
    assert_has(&printed, &["\nfirst\n\n[masked] second\nthird\n"]);
    assert_lacks(&site.wait_for_page(&path, "third"), &["data-live"]);
}

#[test]
fn a_jobs_page_shows_the_denied_tools() {
    let mut world = World::new(Board::Folder);
    world.add_job("tidy", "cron: 0 0 29 2 *\nprompt: Tidy.");
    world.model.script([bash("pytest -q"), journal("Tried", "It was denied."), say("Done.")]);
    world.run(&["jobs", "run", "tidy"]);
    let (_daemon, site) = Pages::serve(&mut world);
    let page = site.get(&format!("/runs/{}", world.last_run().id)).body;
    assert_has(page.split_once("Denied tools").unwrap().1, &["pytest -q", "agent-worker allow"]);
}

#[test]
fn a_finished_runs_page_stays_live_until_after_has_ended() {
    let mut world = World::new(Board::Folder);
    let end = world.path("end");
    let program = world
        .add_program("ship", &format!("until [ -e {} ]; do sleep 0.05; done; echo shipped", end.display()));
    world.add(task("Paint"));
    world.model.script([write("a.txt", "a"), journal("Painted", "Blue."), say("Done.")]);
    let (_daemon, site) =
        Pages::serve(world.configure(&format!("tasks: {{after: [{}]}}", program.display())));
    let path = format!("/runs/{}", wait_for("it is done", || found(&site, "outcome=done").pop()));

    assert_has(&site.wait_for_page(&path, "It is running."), &["data-live"]);
    write_file(&end, "");
    site.wait_for_page(&path, "shipped");
    wait_until("nothing can change", || !site.get(&path).body.contains("data-live"));
}
