//! The bundled subagents.

use crate::support::*;

#[test]
fn an_engine_runs_read_only_on_its_own_model_without_claude_md() {
    let mut world = World::new(Board::Folder);
    world.site.publish("CLAUDE.md", "House rule: tabs.");
    world.configure("tasks: {engines: [Memory]}").add(task("Look it up"));
    let consult = json!({"subagent_type": "memory", "description": "Ask", "prompt": "What of the greeting?"});
    world.model.script([tool("Agent", consult), say("found: no"), journal("Asked", "Nothing.")]);

    world.once().exits(0);

    let requests = world.model.requests();
    assert_has(&requests[0].everything(), &["House rule", "Says what the record holds"]);
    assert_lacks(&requests[0].everything(), &["Judges a state change"]);
    assert_has(&requests[1].everything(), &["as_of:", "haiku"]);
    assert_lacks(&requests[1].everything(), &["House rule"]);
    let mut tools = requests[1].tools();
    tools.retain(|tool| *tool != "DeferredToolPlaceholder");
    tools.sort();
    assert_eq!(tools, ["Glob", "Grep", "Read", "mcp__worker__recall"]);
}

#[test]
fn install_keeps_an_edited_file() {
    let world = World::new(Board::Folder);
    world.run(&["engines", "install"]).exits(0);
    let edited = world.home.join(".claude/agents/goals.md");
    write_file(&edited, "mine");

    world.run(&["engines", "install"]).exits(0).says(&["goals.md.new"]);

    assert_eq!(read_file(&edited), "mine");
}
