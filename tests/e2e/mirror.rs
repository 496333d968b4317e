//! Building an org's index.

use std::os::unix::fs::symlink;

use crate::support::*;

fn mirror(world: &World) -> Value {
    world.run(&["mirror", "--json"]).exits(0).json()
}

fn index(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.state_dir().join("mirror/acme.db")).unwrap()
}

/// A line for each passage.
fn indexed(world: &World) -> String {
    let all = "SELECT coalesce(group_concat(concat_ws('|', source, repo, title, text), char(10)), '')
               FROM documents d LEFT JOIN passages p ON p.document = d.key";
    index(world).query_row(all, [], |row| row.get(0)).unwrap()
}

fn failure(world: &World) -> String {
    index(world).query_row("SELECT value FROM meta WHERE key = 'failure'", [], |row| row.get(0)).unwrap()
}

fn bodies_read(world: &World) -> usize {
    world.notion().take_requests().iter().filter(|request| request.path.ends_with("/markdown")).count()
}

fn add_fact(world: &World, title: &str, body: &str) -> String {
    let notion = world.notion();
    let id = notion.add_row(&notion.knowledge, json!({"Name": title}));
    notion.set_body(&id, body);
    id
}

on_both_boards!(every_source_is_indexed_and_what_is_trashed_goes);

fn every_source_is_indexed_and_what_is_trashed_goes(board: Board) {
    let world = World::new(board);
    write_file(
        &world.layer().join("notes/deploy.md"),
        format!("\u{feff}# Deploying\r\nUse {LOGIN_TOKEN} here."),
    );
    let done = world.add(task("Old work").body("Rotate the keys.").status("Done"));
    world.add(task("Future work").status("Not started"));
    if board == Board::Notion {
        let notion = world.notion();
        add_fact(&world, "Ports", "Staging is 8443.");
        notion.add_project("Shop", &["site"]);
        let entry = notion.add_row(
            &notion.activity_log,
            json!({"Name": "Rotated", "Session": "session:a", "Task": [done.id]}),
        );
        notion.set_body(&entry, "It took two tries.");
        notion.add_row(&notion.activity_log, json!({"Name": "A twin", "Session": "session:a"}));
    } else {
        world.bind("knowledge: ./facts");
        write_file(&world.layer().join("facts/net/Ports.md"), "Staging is 8443.");
        write_file(&world.layer().join("projects/shop.md"), "# Shop");
        let entry =
            format!("---\ntitle: Rotated\nsession: session:a\ntask: {}\n---\nIt took two tries.", done.id);
        write_file(&world.layer().join("log/a.md"), entry);
        write_file(&world.layer().join("log/b.md"), "---\ntitle: A twin\nsession: session:a\n---\n");
    }

    world.run(&["mirror", "acme/agent-context"]).exits(0);

    let all = indexed(&world);
    assert_has(&all, &["layer|Deploying|", "task|site|Old work|", "Rotate the keys.", "project|Shop"]);
    assert_has(
        &all,
        &["knowledge|Ports|Staging is 8443.", "journal|site|Rotated|It took two tries.", "A twin"],
    );
    assert_lacks(&all, &["Future work", "layer|Ports", "layer|Rotated"]);
    assert!(files_holding(&world.state_dir(), LOGIN_TOKEN).is_empty());
    assert!(!world.state_dir().join("lock").exists());

    done.trash();
    std::fs::remove_file(world.layer().join("notes/deploy.md")).unwrap();
    mirror(&world);
    assert_lacks(&indexed(&world), &["Old work", "Deploying"]);
    assert_has(&indexed(&world), &["Rotated", "A twin"]);
}

#[test]
fn an_unchanged_page_is_not_read_and_an_edit_in_the_same_minute_is_not_lost() {
    let world = World::new(Board::Notion);
    let notion = world.notion();
    let page = add_fact(&world, "Ports", "Staging is 8443.");
    world.add(task("Old work").status("Done"));
    notion.advance_minutes(10);
    mirror(&world);
    assert!(bodies_read(&world) >= 2);

    mirror(&world);
    assert_eq!(bodies_read(&world), 0);

    for text in ["Staging is 9443.", "Staging is 7443."] {
        notion.set_body(&page, text);
        mirror(&world);
        assert_eq!(bodies_read(&world), 1);
        assert_has(&indexed(&world), &[text]);
    }
}

#[test]
fn no_row_is_lost_to_the_cap_on_a_query() {
    let world = World::new(Board::Notion);
    world.notion().set_row_cap(5);
    for number in 0..40 {
        // The middle twenty share one minute.
        world.notion().advance_minutes((!(10..30).contains(&number)).into());
        add_fact(&world, &format!("Fact {number}"), "Text.");
    }
    mirror(&world);
    assert_eq!(indexed(&world).matches("knowledge|Fact").count(), 40);

    world.notion().advance_minutes(5);
    (0..12).for_each(|_| drop(add_fact(&world, "Same", "Text.")));
    world.run(&["mirror"]).exits(1).says(&["knowledge", "incomplete"]);
    assert_eq!(indexed(&world).matches("knowledge|Fact").count(), 40);
}

#[test]
fn a_failure_is_remembered_and_the_next_mirror_goes_on_from_it() {
    let world = World::new(Board::Notion);
    let notion = world.notion();
    let pages = ["One", "Two", "Three"].map(|title| {
        notion.advance_minutes(1);
        add_fact(&world, title, "Text.")
    });
    notion.advance_minutes(10);
    (0..3).for_each(|_| notion.fail_next(&pages[2], Fault::Unavailable));

    world.run(&["mirror"]).exits(1).says(&["error: knowledge"]);
    assert_has(&failure(&world), &["knowledge"]);

    bodies_read(&world);
    let both = [world.spawn(&["mirror"]), world.spawn(&["mirror"])];
    both.into_iter().for_each(|running| drop(running.wait().exits(0)));
    assert_eq!((bodies_read(&world), failure(&world).as_str()), (1, ""));

    notion.set_shared(&notion.knowledge, false);
    world.run(&["mirror"]).exits(2).says(&["_schema.md", "knowledge"]);
    assert_has(&indexed(&world), &["One", "Two", "Three"]);
    world.run(&["recall", "acme", "text"]).says(&["stale", "its last refresh failed: knowledge"]);
}

#[test]
fn a_fresh_entry_outlives_a_lagging_query() {
    let mut world = World::new(Board::Notion);
    world.configure("notion: {settle: 10m}");
    mirror(&world);
    let insert = "INSERT INTO documents (source, id, title, date, version)
                  VALUES ('journal', ?1, ?1, strftime('%Y-%m-%dT%H:%M:%SZ', 'now', ?2), 'unmirrored')";
    for entry in [["session:fresh", "-1 minute"], ["session:deleted", "-1 hour"]] {
        index(&world).execute(insert, entry).unwrap();
    }
    mirror(&world);
    assert_has(&indexed(&world), &["session:fresh"]);
    assert_lacks(&indexed(&world), &["session:deleted"]);
}

#[test]
fn a_clean_layer_is_fast_forwarded_and_its_bad_files_are_skipped() {
    let world = World::new(Board::Folder);
    let (layer, schema) = (world.layer(), read_file(&world.schema_file()));
    std::fs::remove_dir_all(&layer).unwrap();
    let repo = world.add_repo("agent-context");
    repo.publish("_schema.md", schema);
    repo.publish("news.md", "Pushed elsewhere.");
    repo.git(&["branch", "--set-upstream-to", "origin/main"]);
    repo.git(&["reset", "--hard", "HEAD~"]);
    write_file(&layer.join("tasks/.keep"), "");
    write_file(&layer.join("README.md"), "Being edited.");
    write_file(&layer.join("binary.md"), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    write_file(&layer.join("huge.md"), "word ".repeat(300_000));
    write_file(&world.path("outside/private.md"), "Not for memory.");
    symlink(world.path("outside/private.md"), layer.join("file.md")).unwrap();
    symlink(world.path("outside"), layer.join("folder")).unwrap();
    symlink(&layer, layer.join("loop")).unwrap();

    let said = ["uncommitted", "binary.md: it is not text", "huge.md: it is larger", "file.md: it is a link"];
    world.run(&["mirror"]).exits(0).says(&said);
    assert_lacks(&indexed(&world), &["Pushed elsewhere.", "Not for memory.", "IHDR", "word"]);

    repo.git(&["checkout", "README.md"]);
    write_file(&world.state_dir().join("mirror/acme.db"), "damaged ".repeat(1000));
    world.run(&["mirror"]).exits(0).says(&["built anew"]);
    assert_has(&indexed(&world), &["Pushed elsewhere."]);
}

#[test]
fn an_outside_program_gets_the_org_and_only_its_token() {
    let mut world = World::new(Board::Notion);
    let beta = world.add_org("beta", Board::Notion);
    world.add_program("ctx", r#"env > ~/ctx.env; echo "called $*"; [ "$2" = beta ] || exit 7"#);
    world.configure("agent_ctx_bin: [ctx]");
    world.run(&["mirror"]).exits(2).says(&["acme, beta"]);
    world.run(&["mirror", "acme"]).exits(1).says(&["agent_ctx_bin", "code 7"]);

    world.set_env("AGENT_WORKER_ORG", "beta");
    world.run(&["mirror"]).exits(0).says(&["called mirror beta"]);
    let env = read_file(&world.home.join("ctx.env"));
    assert_has(&env, &[&beta.notion().token]);
    assert_lacks(&env, &[&world.notion().token, LOGIN_TOKEN]);

    world.add_program("ctx", "touch ~/started; sleep 600");
    let mut running = world.spawn(&["mirror"]);
    wait_until("the program has started", || world.home.join("started").exists());
    running.signal(Signal::SIGINT);
    running.wait().exits(1).says(&["interrupted"]);
    wait_until("the program has ended", || world.processes().is_empty());
}
