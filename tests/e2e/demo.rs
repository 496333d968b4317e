//! `demo` needs no account and no configuration.

use crate::support::*;

#[test]
fn the_demo_takes_two_tasks_to_review_and_touches_nothing_of_the_operators() {
    let mut world = World::new(Board::Folder);
    world.env.remove("CLAUDE_CODE_OAUTH_TOKEN");
    std::fs::remove_file(world.config_file()).unwrap();
    let home = snapshot(&world.home);

    let demo = world.run(&["demo"]).exits(0);

    let shown = [
        "the model is scripted",
        "status: Review",
        "status: Review",
        "+echo \"Hello,",
        "+To greet someone",
        "session:",
        "session:",
        "$0.0120  Fix the greeting",
        "Accepted \"Fix the greeting\": Commit",
        "agent-worker init",
    ];
    assert_in_order(&demo.stdout, &shown);
    assert_lacks(&demo.text(), &["WARN", "ERROR", "warning", "is missing"]);
    assert_eq!(demo.cost_lines().len(), 2);
    assert_eq!(snapshot(&world.home), home);
}

#[test]
fn the_demo_says_how_to_install_claude_code() {
    let mut world = World::new(Board::Folder);
    let nothing = world.path("bin");
    world.set_env("PATH", nothing.to_str().unwrap());

    world.run(&["demo"]).exits(1).says(&["npm install"]);
}
