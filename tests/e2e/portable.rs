//! What macOS uses in place of Linux's own interfaces, run on Linux.

use crate::support::*;

fn world() -> World {
    let mut world = World::new(Board::Folder);
    world.set_env("AGENT_WORKER_PORTABLE", "1");
    world
}

#[test]
fn a_leftover_that_shows_no_variable_is_found_by_its_session() {
    let mut world = world();
    let script = r#"env -i HOME="$HOME" sh -c 'touch "$HOME/up"; exec sleep 600' >/dev/null 2>&1 &
        until [ -e "$HOME/up" ]; do sleep 0.01; done"#;
    world.add_job("hide", &format!("at: 0:00\nargv: {}", json!(["sh", "-c", script])));

    world.run(&["jobs", "run", "hide"]).exits(0);

    assert_has(&world.log(), &["ended 1 of its processes"]);
    assert_eq!(world.processes(), []);
}

#[test]
fn a_workspace_with_an_odd_name_stays_while_a_process_works_there() {
    let mut world = world();
    world.configure(&json!({"workspaces_dir": world.path("työ 'tila'")}).to_string());
    let card = world.add(task("Busy"));
    world.once().exits(0);
    let run = world.last_run();
    let user = Running::start(world.command("sleep").arg("600").current_dir(run.workspace()));

    card.move_to("Done");
    world.once().exits(0);
    world.run(&["gc"]).exits(0).says(&[&format!("process {} (sleep) works there", user.pid())]);
    user.kill();
    world.run(&["gc"]).exits(0);

    assert!(!run.workspace().exists());
}

#[test]
fn sockets_work_under_a_long_state_folder_and_leave_no_link() {
    let mut world = world();
    let state = world.path(&"long".repeat(40));
    world.configure(&json!({"state_dir": state}).to_string());
    world.add_job("quick", "at: 0:00\nargv: ['true']");
    let card = world.add(task("Far away"));
    let _daemon = world.daemon();

    card.wait_for_status("Review");
    world.run(&["jobs", "run", "quick"]).exits(0);

    assert!(state.join("control.sock").exists() && !only(world.entries()).is_draft);
    let mut temporary = std::fs::read_dir(world.path("tmp")).unwrap().flatten();
    assert!(!temporary.any(|entry| entry.file_name().to_string_lossy().starts_with("aw-")));
}

#[test]
fn a_temporary_folder_that_others_could_tamper_with_is_refused() {
    let mut world = world();
    world.configure(&json!({"state_dir": world.path(&"long".repeat(40))}).to_string());
    set_mode(&world.path("tmp"), 0o777);

    world.once().exits(1).says(&["other users can change", "TMPDIR"]);
}

#[test]
fn doctor_finds_a_login_in_the_keychain_without_reading_it() {
    let mut world = world();
    world.env.remove("CLAUDE_CODE_OAUTH_TOKEN");
    world.add_program(
        "security",
        r#"[ "$*" = "find-generic-password -s Claude Code-credentials" ] || exit 44"#,
    );
    world.run(&["doctor"]).says(&["stored in the Keychain"]);

    world.set_env("CLAUDE_CONFIG_DIR", world.path("other").to_str().unwrap());
    world.run(&["doctor"]).says(&["the Keychain may still hold one"]);
}
