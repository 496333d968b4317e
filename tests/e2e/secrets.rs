//! A secret that a session sees and repeats is masked wherever the worker writes.

use crate::support::*;

on_both_boards!(a_repeated_secret_reaches_no_log_stream_or_board);

fn a_repeated_secret_reaches_no_log_stream_or_board(board: Board) {
    let (known, shaped) = ("made-up-Horse-Battery", format!("ghp_{}", "a1".repeat(18)));
    let both = format!("{known} and {shaped}");
    let mut world = World::new(board);
    world.allow_bash().set_env("DATABASE_PASSWORD", known);
    world.use_claude(&format!("echo 'warned {both}' >&2; exec claude \"$@\""));
    let card = world.add(task("Look around"));
    world.model.script([
        bash(&format!("touch a.txt; echo printed $DATABASE_PASSWORD and {shaped}")),
        journal(&format!("Titled {both}"), &format!("Noted {both}")),
        say(&format!("Found {both}")),
    ]);
    world.add_job(
        "leak",
        &format!(
            "every_minutes: 1440\nkind: command\nargv: [sh, -c, 'echo failed $DATABASE_PASSWORD and {shaped} >&2; exit 1']"
        ),
    );

    let output = world.once().exits(1).text();

    // The session did see them, so their absence below is the worker's doing.
    assert_has(&world.model.last_request().everything(), &[&format!("printed {both}")]);
    let masked = |verb: &str| format!("{verb} [masked] and [masked]");
    for verb in ["printed", "warned", "failed"] {
        assert!(!files_holding(&world.state_dir().join("runs"), &masked(verb)).is_empty(), "{verb}");
    }
    assert_has(&world.log(), &[&masked("failed")]);
    let on_board = format!("{} {:?}", card.report(), only(world.entries()));
    assert_has(&on_board, &["Found", "Titled", "Noted", "masked"]);
    assert_lacks(&(on_board + &output), &[known, &shaped]);
    for secret in [known, &shaped] {
        assert_eq!(files_holding(&world.state_dir(), secret), [] as [std::path::PathBuf; 0]);
    }
}
