//! The advice on a denied call, followed with `allow`.

use crate::support::*;

fn denials(world: &World) -> Vec<Value> {
    world.json("show last")["denials"].as_array().unwrap().clone()
}

#[test]
fn what_allow_writes_admits_the_same_calls_and_keeps_the_comments() {
    let mut world = World::new(Board::Folder);
    for program in ["pytest", "lint"] {
        world.add_program(program, "echo fine");
    }
    let notes = world.path("notes/a.txt");
    write_file(&notes, "a");
    let config = format!(
        "# Mine\nconstellation_root: ~/agents\nclaude: {{base_url: '{}'}}\ntasks: {{allowed_tools: [Grep]}}\n\
         orgs:\n  - name: acme\n    repos:\n      site:\n        allowed_tools:\n          - Glob # why\n# End\n",
        world.model.url()
    );
    write_file(&world.config_file(), &config);
    let calls = || {
        bash("PYTHONPATH=src pytest -q 2>&1 | tail -3")
            .and(bash("mkdir -p web && timeout 9 lint fix 'a;b' >out.txt; A='x y' lint"))
            .and(bash(&format!("cat {}", notes.display())))
            .and(bash("pytest $(ls)"))
            .and(write(world.home.join(".ssh/config").to_str().unwrap(), "a"))
            .and(write(".vscode/a.json", "{}"))
    };
    let card = world.add(task("Fix the greeting"));
    world.model.script([calls(), write("a.txt", "a"), journal("Tried", "It was denied."), say("Done.")]);
    world.once();
    let id = world.last_run().id;
    assert_eq!(denials(&world).len(), 6);
    let advice = format!(
        "Add `\"Bash(PYTHONPATH=src pytest:*)\"` to `orgs.acme.repos.site.allowed_tools`, or run: agent-worker allow {id}"
    );
    assert_has(&card.report(), &[&advice, "`sandbox: true`"]);

    world.run(&["allow", &id, "--dry-run"]).exits(0).says(&["Bash(timeout 9 lint fix:*)", "Still denied"]);
    world.model.script([calls(), write("b.txt", "b"), journal("Tried", "Again."), say("Done.")]);
    world.set_env("AGENT_WORKER_SESSION_ID", "s").run(&["allow", &id]).exits(2).says(&["from a session"]);
    world.env.remove("AGENT_WORKER_SESSION_ID");
    assert_eq!(read_file(&world.config_file()), config);

    world.run(&["allow", &id]).exits(0);
    let rules = ["A='x y' lint", "PYTHONPATH=src pytest", "timeout 9 lint fix"];
    let rules = rules.map(|rule| format!("          - \"Bash({rule}:*)\"\n")).concat();
    let added = format!("{rules}        add_dirs: [{}]\n# End", world.path("notes").display());
    assert_eq!(read_file(&world.config_file()), config.replace("# End", &added));

    card.move_to("Ready");
    world.once();
    let left = Vec::from_iter(denials(&world).iter().map(|denial| denial["advice"].to_string())).join("\n");
    assert_eq!(left.lines().count(), 3, "{left}");
    assert_has(&left, &["No narrow rule", "should not reach", "the file is protected"]);
    world.run(&["allow", "last"]).exits(1);
}

#[test]
fn a_jobs_and_an_agents_rules_go_into_their_own_files() {
    let mut world = World::new(Board::Folder);
    world
        .add_job("tidy", "cron: 0 0 29 2 *\nprompt: Tidy. # daily")
        .add_agent("ada", "role: Tester # of all");
    let added = "allowed_tools: [\"Bash(make test:*)\"]\n";
    for (command, name, file) in [
        (["jobs", "run", "tidy"], "the job `tidy`", world.job_file("tidy.yaml")),
        (
            ["chat", "ada", "Test it."],
            "the agent `ada`",
            files_holding(&world.path(""), "# of all").remove(0),
        ),
    ] {
        let before = read_file(&file);
        world.model.script([bash("make test"), say("Denied.")]);
        world.run(&command);
        assert_has(only(denials(&world))["advice"].as_str().unwrap(), &[name]);
        world.run(&["allow", "last"]).exits(0);
        world.run(&["allow", "last"]).exits(0).says(&["allows all of it already"]);
        assert_has(&read_file(&file), &[added]);
        assert_eq!(read_file(&file).replace(added, "").trim_end(), before.trim_end());
    }
}
