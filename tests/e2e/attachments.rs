//! A card's files reach the session, and nothing else does.

use std::path::PathBuf;

use crate::support::notion::{Hosted, Notion, column};
use crate::support::*;

/// One transparent pixel.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\0\0\0\nIDATx\x9cc\0\x01\0\0\x05\0\x01\r\n-\xb4\0\0\0\0IEND\xaeB`\x82";

fn saved_paths(conversation: &str) -> Vec<PathBuf> {
    conversation.lines().filter_map(|line| Some(line.split_once(": saved as ")?.1.into())).collect()
}

/// After each message of the worker, the model reads every file that it was ever told of.
fn read_all_attachments(world: &World) {
    let mut step = 0;
    world.model.respond_with(move |request| {
        step += 1;
        let reads = saved_paths(&request.conversation()).into_iter();
        let reads = reads.map(|path| tool("Read", json!({"file_path": path})));
        Some(if step % 2 == 1 {
            reads.fold(journal("Read", "All of them."), Reply::and)
        } else {
            say("Done.")
        })
    });
}

#[test]
fn notions_files_are_read_without_the_token_leaving() {
    let world = World::new(Board::Notion);
    let (notion, elsewhere) = (world.notion(), Notion::start());
    let text = |name: &str| notion.upload(name, Hosted::Bytes(format!("inside {name}").into()));
    let foreign = elsewhere.upload("foreign.png", Hosted::Bytes(PNG.into()));
    let body = [
        format!("![The bug]({})", notion.upload("my shot.png", Hosted::Bytes(PNG.into()))),
        format!("<file src=\"{}\"></file>", text("block.txt")),
        format!("![]({})", notion.upload("moved.txt", Hosted::Redirect(text("target.txt")))),
        format!("![]({})", notion.upload("away.png", Hosted::Redirect(foreign.clone()))),
        format!("![]({})", notion.upload("old.png", Hosted::Expired)),
        format!("![]({})", notion.upload("huge.png", Hosted::Bytes(vec![0; (20 << 20) + 1]))),
        format!("![]({})", foreign.split('?').next().unwrap()),
    ];
    let card = world.add(task("Fix the layout").body(&body.join("\n")));
    notion.set_column(&notion.tasks, "Files", column::plain("files"));
    notion.set(&card.id, "Files", json!([text("property.txt")]));
    read_all_attachments(&world);

    world.once().exits(0);

    let request = world.model.last_request();
    assert_has(
        &request.tool_results().concat(),
        &["inside block.txt", "inside target.txt", "inside property.txt"],
    );
    assert_has(&request.everything(), &["image/png"]);
    assert_has(&request.prompt(), &["- my shot.png: saved as", "old.png: missing", "foreign.png: a link"]);
    assert_lacks(&request.prompt(), &["X-Amz-Signature"]);
    assert_has(
        &card.report(),
        &["old.png is missing", "expired", "huge.png", "20 MiB", "away.png", "leads away"],
    );
    assert_eq!(card.status(), "Review");
    assert_lacks(&notion.downloads().concat(), &[&notion.token, "authorization"]);
    assert_eq!((elsewhere.downloads().len(), elsewhere.requests().len()), (0, 0));

    notion.comment_with_file(&card.id, "", &text("later.txt"));
    card.move_to("Ready");
    world.once().exits(0);

    let request = world.model.last_request();
    let heard = request.conversation();
    let news = heard.split("Ready again").nth(1).unwrap();
    assert_has(news, &["- later.txt: saved as", "inside later.txt"]);
    assert_lacks(news, &["was edited", "- my shot.png", "old.png"]);
    assert_eq!(notion.downloads().concat().matches("/block.txt").count(), 1);
}

#[test]
fn a_task_file_reaches_only_the_boards_folder() {
    let world = World::new(Board::Folder);
    let links = "[a](files/my%20notes.txt) [b](../secret.txt) [c](files/link.txt) [d](up/secret.txt) ![e](gone.png) [f](.env)";
    let card = world.add(task("Use the notes").body(links));
    let folder = card.file().parent().unwrap().to_path_buf();
    write_file(&folder.join("files/my notes.txt"), "first notes");
    write_file(&folder.join("../secret.txt"), "not for sessions");
    write_file(&folder.join(".env"), "not for sessions");
    std::os::unix::fs::symlink("../../secret.txt", folder.join("files/link.txt")).unwrap();
    std::os::unix::fs::symlink("..", folder.join("up")).unwrap();
    read_all_attachments(&world);

    world.once().exits(0);

    let heard = world.model.last_request().conversation();
    let saved = only(saved_paths(&heard));
    assert!(!saved.starts_with(world.last_run().workspace()));
    assert_has(&heard, &["first notes", "gone.png: missing", ".env: missing"]);
    assert_eq!(card.report().matches("outside the board's folder").count(), 3);

    write_file(&folder.join("files/my notes.txt"), "second notes");
    for number in 1..=20 {
        write_file(&folder.join(format!("files/{number}.txt")), "more");
        card.comment(&format!("![[files/{number}.txt]]"));
    }
    card.move_to("Ready");
    world.once().exits(0);
    let heard = world.model.last_request().conversation();
    let news = heard.split("Ready again").nth(1).unwrap();
    assert_has(
        news,
        &["my notes.txt: saved", "second notes", "19.txt: saved", "20.txt: missing, because only 20"],
    );
    assert!(files_holding(&world.workspaces_dir(), "not for sessions").is_empty());

    card.move_to("Done");
    world.run(&["gc"]).exits(0);
    assert!(!saved.exists());
}

#[test]
fn a_session_that_was_cut_off_can_still_read_them() {
    let mut world = World::new(Board::Notion);
    world.configure("tasks: {backoff: 0s}");
    let (notion, gate) = (world.notion(), Gate::new());
    let text = |name: &str| notion.upload(name, Hosted::Bytes(format!("inside {name}").into()));
    let card = world.add(task("Use the notes").body(&format!("[notes]({})", text("early.txt"))));
    world.model.script([write("draft.txt", "half"), say("Never heard.").held_by(&gate)]);
    let worker = world.spawn(&["once"]);
    gate.wait();
    worker.kill();
    notion.comment_with_file(&card.id, "", &text("late.txt"));
    world.model.forget_scripts();
    read_all_attachments(&world);

    world.once().exits(0);

    assert_has(&world.model.last_request().tool_results().concat(), &["inside early.txt", "inside late.txt"]);
    assert_eq!(card.status(), "Review");
}
