//! What a session can and cannot do with the settings that `init` proposes.

use std::process::Command;

use crate::support::registry::{HOST, Registry, say_skipped, with_own_network};
use crate::support::*;

const SECRET: &str = "not-for-this-session";

fn can_sandbox() -> bool {
    let trial = ["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"];
    let works = Command::new("bwrap").args(trial).output().unwrap().status.success();
    if !works {
        say_skipped("this machine forbids the sandbox's namespaces");
    }
    works
}

/// It has a checkout with these files and a board, and no configuration.
fn project(files: &[(&str, &str)]) -> World {
    let world = World::new(Board::Folder);
    std::fs::remove_file(world.config_file()).unwrap();
    files.iter().for_each(|(name, text)| world.site.publish(name, text));
    world
}

fn init<'a>(world: &'a World, more: &[&'a str]) -> Vec<&'a str> {
    let flags =
        "init --org acme --root ~/agents --jobs no --mirror no --reserve none --hours none --claude-base-url";
    flags.split(' ').chain([world.model.url()]).chain(more.iter().copied()).collect()
}

/// Each of `steps` is a command and what it prints. `changed` are the files of the patch.
fn works_confined(world: &World, steps: &[(&str, &str)], changed: &[&str]) {
    let set_up = world.run(&init(world, &["--yes", "--trust", "sandbox"])).exits(0);
    assert_lacks(&set_up.text(), &["warn  acme: repository"]);
    assert_has(&read_file(&world.config_file()), &["sandbox: {domains: [", HOST]);
    write_file(&world.home.join("notes.txt"), SECRET);
    let outside = [world.home.join("escaped"), world.site.path.join("escaped"), world.path("escaped")];
    let forbidden = [
        format!("cat ~/notes.txt; grep -r {} ~/*.txt", &SECRET[..7]),
        outside.iter().map(|path| format!("echo x >{};", path.display())).collect(),
        "git -c user.name=A -c user.email=a@example.com commit --allow-empty -m Mine; echo commit:$?".into(),
    ];
    let commands = steps.iter().map(|(command, _)| *command).chain(forbidden.iter().map(String::as_str));
    world.model.script(commands.map(bash).chain([journal("Greeted", "It works."), say("Done.")]));
    let card = world.add(task("Greet"));
    let head = world.site.git(&["rev-parse", "HEAD"]);

    world.once().exits(0);

    let results = world.model.last_request().tool_results();
    steps.iter().zip(&results).for_each(|((_, expected), result)| assert_has(result, &[expected]));
    assert_has(&results[steps.len()], &["No such file"]);
    assert_lacks(&results.concat(), &[SECRET, "commit:0"]);
    assert_has(&results[steps.len() + 2], &["commit:"]);
    assert!(!outside.iter().any(|path| path.exists()));
    assert_eq!(git(world.last_run().workspace(), &["rev-parse", "HEAD"]), head);
    let run = world.json("show last");
    assert_eq!((&run["denials"], &run["check"]["verdict"]), (&json!([]), &json!("passed")));
    assert_eq!(
        Vec::from_iter(run["changes"].as_array().unwrap().iter().map(|change| &change["path"])),
        changed
    );
    assert_eq!(card.status(), "Review");
}

#[test]
fn a_python_project_can_be_worked_on_in_the_proposed_sandbox() {
    if !can_sandbox() {
        return;
    }
    with_own_network(|has_registry| {
        let index = format!("--index-url http://{HOST}/simple\n--trusted-host {HOST}\n");
        let test = "import unittest, greet\nclass Greeting(unittest.TestCase):\n  def test_word(self): self.assertEqual(greet.WORD, 'hi')\n";
        let world = project(&[
            (".gitignore", "__pycache__/\n"),
            ("requirements.txt", &format!("{index}{}", if has_registry { "first\n" } else { "" })),
            ("src/greet.py", "WORD = 'hi'\nprint('script says', WORD)\n"),
            ("tests/test_greet.py", test),
        ]);
        let registry = has_registry.then(|| Registry::start(&world));
        registry
            .iter()
            .for_each(|it| ["first", "second"].into_iter().for_each(|name| it.add_wheel(&world, name)));
        let install = ".venv/bin/pip install -r requirements.txt && .venv/bin/python -c 'import first, second; print(first.WORD + second.WORD)'";
        let steps = [
            ("echo second >>requirements.txt", ""),
            if has_registry { (install, "firstsecond") } else { ("true", "") },
            (
                "source .venv/bin/activate && PYTHONPATH=src:tests python -m unittest test_greet.Greeting.test_word",
                "Ran 1 test",
            ),
            (".venv/bin/python src/greet.py", "script says hi"),
            ("for file in $(ls src/*.py); do echo \"saw $file\"; done", "saw src/greet.py"),
        ];
        works_confined(&world, &steps, &["requirements.txt"]);
    });
}

#[test]
fn a_node_project_can_be_worked_on_in_the_proposed_sandbox() {
    if !can_sandbox() {
        return;
    }
    with_own_network(|has_registry| {
        let world = project(&[
            (".gitignore", "node_modules/\n"),
            (
                ".npmrc",
                &format!("registry=http://{HOST}/\naudit=false\nupdate-notifier=false\npackage-lock=false\n"),
            ),
            ("package.json", r#"{"name": "site", "scripts": {"test": "node --test"}}"#),
            ("greet.js", "console.log('script says', module.exports = 'hi');"),
            (
                "greet.test.js",
                "require('node:test')('greets', () => require('assert').equal(require('./greet'), 'hi'));",
            ),
        ]);
        let registry = has_registry.then(|| Registry::start(&world));
        registry.iter().for_each(|registry| registry.add_npm_package(&world, "second"));
        let install = ("npm install second && node -p \"'got ' + require('second')\"", "got second");
        let steps = [
            if has_registry { install } else { ("echo >>package.json", "") },
            ("NODE_ENV=test node --test greet.test.js", "pass 1"),
            ("node greet.js", "script says hi"),
            ("for file in $(ls *.js); do echo \"saw $file\"; done", "saw greet.js"),
        ];
        works_confined(&world, &steps, &["package.json"]);

        world.site.publish("home.test.js", "require('fs').readFileSync(process.env.HOME + '/notes.txt');");
        world.run(&["doctor", "--repo", "site"]).exits(1).says(&[
            "ok    acme: setup of site",
            "FAIL  acme: check of site",
            "in the sandbox",
        ]);
    });
}

#[test]
fn a_person_is_proposed_the_sandbox_where_it_works() {
    for (bwrap, shown, written) in [
        ("exit 0", "Trust [sandbox]", "domains: [proxy.golang.org"),
        ("exit 1", "user namespaces", "Bash(go test:*)"),
    ] {
        let world = project(&[("go.mod", "module site\n")]);
        for (name, script) in [("bwrap", bwrap), ("go", ""), ("claude", &fake_claude("exit 1"))] {
            world.add_program(name, script);
        }
        if bwrap == "exit 1" {
            world.run(&init(&world, &["-y", "--trust", "sandbox"])).exits(2).says(&["--trust", shown]);
        }
        let mut terminal = Terminal::start(&world, &init(&world, &[]));
        terminal.shows(shown).press("\n").shows("Use them").press("\n").shows("Next:").exits(0);
        assert_has(&read_file(&world.config_file()), &[written, "check: [go, test, ./...]"]);
    }
}
