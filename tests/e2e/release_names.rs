//! Every name that release 1 offered is still there. Names may be added.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::time::{Duration, SystemTime};

use regex_lite::Regex;

use crate::support::browser::http;
use crate::support::*;

/// What the binary was seen to offer, in the form of the lists' lines.
#[derive(Default)]
struct Names(BTreeSet<String>);

impl Names {
    #[track_caller]
    fn assert_include(&self, list: &str) {
        let text = read_file(&release_fixture(list));
        let listed = BTreeSet::from_iter(text.lines().map(String::from));
        self.0.difference(&listed).for_each(|name| println!("not in {list}: {name}"));
        let gone = Vec::from_iter(listed.difference(&self.0));
        assert!(!listed.is_empty() && gone.is_empty(), "these names of {list} are gone: {gone:#?}");
    }

    /// A command's flags and their values, and the same for its subcommands.
    fn add_command(&mut self, world: &World, words: &[&str]) {
        let help = world.run(&[words, &["-h"]].concat()).exits(0).stdout;
        let command = [&["agent-worker"], words].concat().join(" ");
        let option =
            Regex::new(r"(?m)^ {2,6}(?:(-\w), )?(--[\w-]+|[<\[][A-Z_]+[>\]]).*(?:\n {8}.*)*").unwrap();
        let values = Regex::new(r"\[possible\s+values:([^\]]*)\]").unwrap();
        for found in option.captures_iter(&help) {
            let name = if found[2].starts_with("--") { &found[2] } else { "ARGUMENT" };
            self.0.insert(format!("{command} {name}"));
            self.0.extend(found.get(1).map(|short| format!("{command} {}", short.as_str())));
            if let Some(values) = values.captures(&found[0]) {
                self.0.extend(values[1].split(',').map(|value| format!("{command} {name} {}", value.trim())));
            }
        }
        self.0.insert(command);
        for name in commands_in(&help).into_iter().filter(|name| *name != "help") {
            self.add_command(world, &[words, &[name]].concat());
        }
    }

    fn add_keys(&mut self, place: &str, value: &Value) {
        match value {
            Value::Object(object) => {
                for (key, value) in object {
                    let place = format!("{place}.{key}");
                    self.add_keys(&place, value);
                    self.0.insert(place);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_keys(&format!("{place}[]"), item)),
            _ => {}
        }
    }

    /// `commands` are separated by commas. A word in capitals stands for the argument behind its `=`.
    fn add_json(&mut self, world: &World, commands: &str) {
        for command in commands.split(", ") {
            let [shown, typed] = [0, 1].map(|side| {
                let words = command.split(' ').map(|word| word.split('=').nth(side).unwrap_or(word));
                Vec::from_iter(words).join(" ")
            });
            self.add_keys(&format!("json {shown}: "), &world.json(&typed));
        }
    }

    fn add_tools(&mut self, kind: &str, tools: &Value, schema_key: &str) {
        for tool in tools.as_array().unwrap() {
            let name = format!("{kind} {}", tool["name"].as_str().unwrap());
            let arguments = tool[schema_key]["properties"].as_object().into_iter().flatten();
            self.0.extend(arguments.map(|(argument, _)| format!("{name} {argument}")));
            self.0.insert(name);
        }
    }

    fn add_mcp_server(&mut self, world: &World) {
        let calls = [("list_jobs", json!({})), ("describe_job", json!({"name": "backup"}))];
        let root = env!("CARGO_MANIFEST_DIR");
        let mut node = world.command("node");
        node.args([format!("{root}/tests/support/mcp-client.mjs"), format!("{root}/.tools/mcp-sdk")]);
        node.arg(env!("CARGO_BIN_EXE_agent-worker")).arg(json!(calls).to_string());
        let seen = Running::start(&mut node).wait().exits(0).json();
        self.add_tools("mcp tool", &seen["tools"], "inputSchema");
        for (index, (tool, _)) in calls.iter().enumerate() {
            let text = seen["answers"][index]["content"][0]["text"].as_str().unwrap();
            self.add_keys(&format!("json mcp {tool}: "), &serde_json::from_str(text).unwrap());
        }
    }
}

struct Dashboard {
    port: u16,
    token: String,
}

impl Dashboard {
    /// `route` is a method and a path, in which `id` replaces `ID`. It must succeed.
    #[track_caller]
    fn call(&self, names: &mut Names, route: &str, id: &str, form: &str) -> String {
        let (method, path) = route.split_once(' ').unwrap();
        let url = format!("http://127.0.0.1:{}{}", self.port, path.replace("ID", id));
        let bearer = format!("Bearer {}", self.token.trim());
        let headers = [("authorization", &*bearer), ("content-type", "application/x-www-form-urlencoded")];
        let answer = http(method, &url, &headers, form);
        assert_eq!(answer.status, 200, "{route}: {}", answer.body);
        names.0.insert(format!("route {route}"));
        names.add_keys(&format!("json {route}: "), &serde_json::from_str(&answer.body).unwrap_or_default());
        answer.body
    }
}

#[test]
fn every_command_and_flag_is_still_there() {
    let mut names = Names::default();
    names.add_command(&World::new(Board::Folder), &[]);
    names.assert_include("commands.txt");
}

#[test]
fn every_key_of_the_configuration_a_job_and_an_agent_is_still_read() {
    let mut world = World::new(Board::Folder);
    let keys = release_fixture("keys");
    for file in snapshot(&keys).into_keys().filter(|path| path.is_file()) {
        write_file(&world.home.join(file.strip_prefix(&keys).unwrap()), read_file(&file));
    }
    write_file(&world.home.join("acme.env"), "");
    write_file(&world.schema_file(), read_file(&keys.join("_schema.md")));
    world.configure(&read_file(&keys.join("config.yaml")));
    let complaints = |world: &World| world.run(&["once", "--dry-run"]).stderr;

    world.run(&["once", "--dry-run"]).exits(0);
    assert_lacks(&complaints(&world), &["config.yaml", "_schema.md"]);
    assert_eq!(["jobs", "agents"].map(|command| world.json(command).as_array().unwrap().len()), [4, 2]);
    let alternatives: Vec<Value> = serde_yaml::from_str(&read_file(&keys.join("alternatives.yaml"))).unwrap();
    for alternative in alternatives {
        world.configure(&alternative.to_string()).run(&["runs"]).exits(0);
    }

    // The above proves something only while a key that is not read is noticed.
    world.bind("gone: 1");
    assert_has(&complaints(&world), &["_schema.md", "gone"]);
    write_file(&world.home.join("jobs/once.yml"), read_file(&keys.join("jobs/once.yml")) + "gone: 1\n");
    write_file(&world.home.join("roster/bob.md"), "---\ngone: 1\n---\nMandate of bob.\n");
    assert_eq!(["jobs", "agents"].map(|command| world.json(command).as_array().unwrap().len()), [3, 1]);
    world.configure("gone: 1").run(&["runs"]).exits(2);
}

/// A copy of a recorded transcript under another id, which `sweep` finds without an entry.
fn add_unjournalled_session(world: &World, recording: &Recording) {
    let recorded = only(Vec::from_iter(snapshot(&release_fixture("solo/transcripts/waiting")).into_keys()));
    let (old, new) = (recorded.file_stem().unwrap().to_str().unwrap(), uuid::Uuid::new_v4().to_string());
    let projects = snapshot(&world.home.join(".claude/projects"));
    let original = projects.keys().find(|path| path.file_name() == recorded.file_name()).unwrap();
    let copy = original.with_file_name(format!("{new}.jsonl"));
    write_file(&copy, recording.read(&recorded).replace(old, &new));
    std::fs::File::open(copy).unwrap().set_modified(SystemTime::now() - Duration::from_secs(7200)).unwrap();
}

/// A key shows only when there is something to list, so this world has a little of everything.
#[test]
fn every_tool_route_metric_and_json_key_is_still_there() {
    let (mut world, mut names) = (World::new(Board::Folder), Names::default());
    let recording = Recording::new("solo", &world);
    recording.restore_board(&mut world);
    recording.restore_host(&mut world);
    add_unjournalled_session(&world, &recording);
    world.add_job("fails", "every_minutes: 600\nargv: ['false']").configure("budget: {day_usd: 100}");
    world.configure("tasks: {after: ['true'], approval: {mode: ask, command: ['false']}}");
    world.bind("anchor: ./projects");
    let card = world.add(task("Tidy up"));
    world.add(task("Later").blocked_by(&card));
    let refused = || bash("rm -rf old");
    let steps = [refused(), refused(), refused(), journal("Tried", "In vain."), say("Refused.")];
    world.model.script_for("Title: Tidy up", steps);
    world.model.script_for("Write both halves", [journal("Stopped", "One half."), say("Over.")]);
    world.model.script_for("Which number was it?", [say("It was 42.")]);
    world.model.script_for("Paint the door", [hang()]);

    names.add_json(
        &world,
        "once --dry-run, outbox, attention, status, mirror, recall ORG=acme QUERY=greeting",
    );
    names.add_json(&world, "sweep --dry-run, doctor, jobs next NAME=backup");

    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let daemon = world.configure(&format!("dashboard: {port}")).daemon();
    daemon.wait_for_output(&format!("127.0.0.1:{port}"));
    let dashboard = Dashboard { port, token: read_file(&world.state_dir().join("dashboard.token")) };
    card.wait_for_status("Review");
    world.card("interrupted").wait_for_status("Review");
    for (kind, cue) in [("task tool", "Title: Tidy up"), ("agent tool", "Which number was it?")] {
        let mut tools = world.model.wait_for_request(cue).body["tools"].clone();
        tools.as_array_mut().unwrap().retain(|tool| tool["name"].as_str().unwrap().starts_with("mcp__"));
        names.add_tools(kind, &tools, "input_schema");
    }
    names.add_json(&world, "digest, status");
    dashboard.call(&mut names, "GET /api/overview", "", "");

    let question = world.json("attention");
    let question = question.as_array().unwrap().iter().find(|request| request["key"] == "colour").unwrap();
    dashboard.call(&mut names, "POST /api/requests/ID/answer", &question["id"].to_string(), "text=Blue.");
    world.model.wait_for_request("Blue.");
    let live_run = world.last_run().id;
    dashboard.call(&mut names, "POST /api/pause", "", "for=2h&reason=Lunch");
    let run = world.json(&format!("show {}", card.id))["id"].as_str().unwrap().to_string();
    for page in ["runs", "runs/ID", "jobs", "requests"] {
        dashboard.call(&mut names, &format!("GET /{page}"), &run, "");
        dashboard.call(&mut names, &format!("GET /api/{page}"), &run, "");
    }
    for path in ["", "api/overview", "healthz", "dashboard.css", "dashboard.js", "icon.svg"] {
        dashboard.call(&mut names, &format!("GET /{path}"), "", "");
    }
    let metrics = dashboard.call(&mut names, "GET /metrics", "", "");
    let metrics = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    names.0.extend(metrics.map(|name| format!("metric {name}")));
    names.add_json(&world, "status, digest, runs, jobs, agents, cost, cost --by task, gc, waste");
    names.add_json(&world, &format!("show RUN={run}, show RUN=finished, logs RUN={run}"));
    names.add_json(&world, "jobs run NAME=backup");
    names.add_mcp_server(&world);
    dashboard.call(&mut names, "POST /api/runs/ID/cancel", &live_run, "");
    dashboard.call(&mut names, "POST /api/resume", "", "");

    names.assert_include("interfaces.txt");
}

/// One to a line, or at the top level, several after their purpose.
fn commands_in(help: &str) -> Vec<&str> {
    let line = Regex::new(r"(?m)^  (?:([a-z][\w-]*)|[A-Z][a-z ]+?  +(.*))").unwrap();
    let lists = line.captures_iter(help).map(|found| found.get(1).or(found.get(2)).unwrap().as_str());
    lists.flat_map(|list| list.split(", ")).collect()
}

#[test]
fn the_help_fits_one_screen_and_lists_every_command_once() {
    let world = World::new(Board::Folder);
    let help = world.run(&["--help"]).exits(0).stdout;
    assert!(help.lines().count() <= 24 && help.lines().all(|line| line.len() <= 80), "{help}");

    let script = world.run(&["completions", "fish"]).exits(0).stdout;
    let offered = Regex::new(r#"needs_command" -f -a "([\w-]+)""#).unwrap();
    let mut all = Vec::from_iter(offered.captures_iter(&script).map(|found| found.get(1).unwrap().as_str()));
    let mut listed = commands_in(&help);
    all.sort();
    listed.sort();
    assert_eq!(listed, all);
}
