//! The Telegram bot's transport: who is let in, crashes, faults, reloads and the token.

use crate::support::telegram::{Fault, Telegram, User};
use crate::support::*;

fn paired() -> (World, Telegram, User, Running) {
    let mut world = World::new(Board::Folder);
    let telegram = world.use_telegram();
    let (ann, daemon) = (telegram.user(101), world.daemon());
    world.pair(&ann, "ann", &[]);
    (world, telegram, ann, daemon)
}

/// Messages are handled and sent in order, so after this nothing earlier is still to come.
fn settle(user: &User) {
    user.wait_for_reply(user.forward("Are you there?"));
}

fn replies(user: &User, to: i64) -> usize {
    user.messages().iter().filter(|message| message.reply_to == Some(to)).count()
}

fn wait_for_alert(world: &World, part: &str) {
    wait_until(part, || world.alerts().iter().any(|alert| alert.contains(part)));
    only(world.alerts());
}

fn assert_nowhere(world: &World, text: &str) {
    assert_eq!(files_holding(&world.state_dir(), text), [] as [std::path::PathBuf; 0]);
}

#[test]
fn strangers_groups_bots_forwards_and_stale_commands_steer_nothing() {
    let (world, telegram, ann, daemon) = paired();
    let (eve, log, welcome) = (telegram.user(666), daemon.stderr(), ann.messages().remove(0));
    let task = "/task unwanted-words";
    (0..250).for_each(|_| _ = eve.say(task));
    eve.say("/start unwanted-words");
    eve.press_data(&welcome, "unwanted-words:0");
    ann.send(json!({"text": task, "chat": {"id": -5, "type": "supergroup"}}));
    ann.send(json!({"text": task, "from": {"id": 101, "is_bot": true}}));
    ann.send(json!({"text": ["not", "a", "text"]}));
    let forward = ann.forward(task);
    let stale = ann.send(json!({"text": "/task Too late", "date": chrono::Utc::now().timestamp() - 7200}));
    ann.press_data(&welcome, "no such button");

    assert_has(&ann.wait_for_reply(forward).text, &["forwarded"]);
    assert_has(&ann.wait_for_reply(stale).text, &["late"]);
    ann.wait_for("no longer know");
    assert_eq!((eve.messages(), telegram.user(-5).messages(), ann.messages().len()), (vec![], vec![], 4));
    assert!(world.cards().is_empty());
    assert_eq!(daemon.stderr(), log);
    assert_nowhere(&world, "unwanted-words");
}

#[test]
fn a_crash_loses_no_update_and_repeats_none() {
    let (mut world, telegram, ann, daemon) = paired();
    telegram.wait_until_read();
    telegram.fail("sendMessage", Fault::Down);
    telegram.fail("getUpdates", Fault::DownWithOffset);
    let fetched = ann.say("/task Fetched before the crash");
    telegram.wait_for_calls("getUpdates", 502, 1);
    telegram.wait_for_calls("sendMessage", 502, 1);
    daemon.kill();
    let missed = ann.say("/task Sent while it was off");
    telegram.recover();

    let _daemon = world.daemon();
    ann.wait_for_reply(missed);
    settle(&ann);
    assert_eq!((replies(&ann, fetched), replies(&ann, missed), world.cards().len()), (1, 1, 2));

    telegram.wait_until_read();
    telegram.restart_ids_at(12);
    settle(&ann);
}

#[test]
fn each_fault_alerts_once_holds_up_no_work_and_clears() {
    let (world, telegram, ann, daemon) = paired();
    let elsewhere = Telegram::start();
    let faults = [
        (Fault::Unauthorized, "refuses the bot's token"),
        (Fault::Webhook, "has a webhook"),
        (Fault::Redirect(elsewhere.url().into()), "does not answer"),
    ];
    for (fault, words) in faults.clone() {
        telegram.wait_until_read();
        telegram.fail("getUpdates", fault);
        wait_for_alert(&world, words);
        telegram.recover();
        wait_until("the alert clears", || world.alerts().is_empty());
        settle(&ann);
    }
    assert!(elsewhere.calls("getUpdates").is_empty());

    for _ in 0..2 {
        telegram.poll_from_elsewhere();
        wait_for_alert(&world, "another program");
    }
    ["getUpdates", "sendMessage"].iter().for_each(|method| telegram.fail(method, Fault::Down));
    world.model.script([journal("Done", "All of it.")]);
    world.add(task("Work goes on"));
    wait_until("the task is done", || world.runs().iter().any(|run| run.outcome() == "done"));

    let log = daemon.stderr();
    for words in [faults[0].1, faults[1].1, "another program"] {
        let raised = log.lines().filter(|line| line.contains(words) && !line.contains("no longer so"));
        assert_eq!(raised.count(), 1, "{log}");
    }
    assert_lacks(&log, &[&telegram.token()]);
    assert_nowhere(&world, &telegram.token());
}

#[test]
fn a_rate_limit_is_waited_out_and_a_block_is_not_retried() {
    let (world, telegram, ann, _daemon) = paired();
    telegram.fail("sendMessage", Fault::RateLimit(2));
    settle(&ann);
    assert_eq!(telegram.calls("sendMessage"), [200, 429, 200]);

    telegram.fail("sendMessage", Fault::RateLimit(1));
    let unanswered = ann.forward("Goodbye");
    ann.block();
    telegram.wait_for_calls("sendMessage", 403, 1);
    settle(&ann);
    assert_eq!((replies(&ann, unanswered), world.alerts()), (0, vec![]));
}

#[test]
fn what_is_still_open_arrives_once_after_an_unblock() {
    let (_world, telegram, ann, _daemon) = paired();
    ann.wait_for_reply(ann.say("/task Delivered"));
    telegram.fail("sendMessage", Fault::RateLimit(1));
    let blocked = ann.say("/task Blocked");
    ann.block();
    telegram.wait_for_calls("sendMessage", 403, 1);
    ann.wait_for_reply(ann.say("/start"));
    let offers = ann.messages().iter().filter(|message| !message.buttons.is_empty()).count();
    assert_eq!((replies(&ann, blocked), offers), (1, 2));
}

#[test]
fn what_is_still_open_is_sent_only_while_the_person_has_its_org() {
    let (mut world, telegram, ann, _daemon) = paired();
    telegram.fail("sendMessage", Fault::RateLimit(1));
    let filed = ann.say("/task Of acme");
    ann.block();
    telegram.wait_for_calls("sendMessage", 403, 1);
    settle(&ann);

    world.add_org("beta", Board::Folder);
    world.json("people pair ann --org beta");
    ann.ask("/start");
    assert_eq!(replies(&ann, filed), 0);
    world.json("people pair ann --org acme");
    ann.ask("/start");
    assert_eq!(replies(&ann, filed), 1);
}

#[test]
fn a_chat_that_keeps_failing_holds_up_no_other() {
    let (world, telegram, ann, _daemon) = paired();
    let bob = telegram.user(102);
    world.pair(&bob, "bob", &[]);
    telegram.fail("sendMessage", Fault::DownWith(r#""chat_id":102"#));
    let held = bob.say("/help");
    wait_for_alert(&world, "does not answer");

    // Each of Ann's messages would otherwise wait for one of Bob's retries.
    (0..3).for_each(|_| settle(&ann));
    let failed = telegram.calls("sendMessage").into_iter().filter(|status| *status == 502).count();
    assert!(failed < 6, "{failed}");
    telegram.recover();
    bob.wait_for_reply(held);
    wait_until("the alert clears", || world.alerts().is_empty());
}

#[test]
fn a_long_text_is_masked_and_split_and_a_crash_repeats_no_part() {
    let mut world = World::new(Board::Folder);
    let telegram = world.use_telegram();
    let long = format!("<b>{}</b> {} The end.", "😀".repeat(9000), telegram.token());
    world.add_agent("ada", "org: acme").model.script([say(&long)]);
    let (ann, daemon) = (telegram.user(101), world.daemon());
    world.pair(&ann, "ann", &[]);
    ann.say("Tell me all");
    ann.wait_for("😀");
    telegram.fail("sendMessage", Fault::Down);
    telegram.wait_for_calls("sendMessage", 502, 1);
    daemon.kill();
    telegram.recover();

    let _daemon = world.daemon();
    ann.wait_for("The end.");
    let all: String = ann.messages().into_iter().map(|message| message.text).collect();
    assert_eq!(all.matches('😀').count(), 9000);
    assert_has(&all, &["<b>", "[masked]"]);
    assert_lacks(&all, &[&telegram.token()]);
}

#[test]
fn a_queued_message_is_not_sent_to_a_person_who_has_been_removed() {
    let (world, telegram, ann, _daemon) = paired();
    let bob = telegram.user(102);
    world.pair(&bob, "bob", &[]);
    telegram.fail("sendMessage", Fault::Down);
    let asked = ann.say("/status");
    telegram.wait_for_calls("sendMessage", 502, 1);
    world.run(&["people", "remove", "ann"]).exits(0);
    telegram.recover();
    settle(&bob);
    assert_eq!(replies(&ann, asked), 0);
}

#[test]
fn a_reload_turns_it_on_changes_the_bot_and_turns_it_off() {
    let (mut world, telegram) = (World::new(Board::Folder), Telegram::start());
    let (ann, env_file) = (telegram.user(101), world.config_file().with_file_name("env"));
    let daemon = world.daemon();
    assert_lacks(&daemon.stderr().to_lowercase(), &["telegram"]);
    world.configure(&telegram.config());
    wait_for_alert(&world, "TELEGRAM_BOT_TOKEN is not set");
    replace_file(&env_file, &format!("TELEGRAM_BOT_TOKEN={}\n", telegram.token()));
    world.pair(&ann, "ann", &[]);
    telegram.wait_until_read();
    telegram.fail("getUpdates", Fault::DownWithOffset);
    settle(&ann);
    let of_old_bot = ann.messages().remove(0);

    // The new bot has the same update ids and message ids as the old one had.
    telegram.become_bot("4200002:another-made-up-token");
    let reply = ann.reply(&of_old_bot, "yes");
    replace_file(&env_file, &format!("TELEGRAM_BOT_TOKEN={}\n", telegram.token()));
    assert_has(&ann.wait_for_reply(reply).text, &["no longer know"]);

    telegram.fail("getUpdates", Fault::Webhook);
    wait_for_alert(&world, "has a webhook");
    world.configure("telegram: null");
    wait_until("the alert clears", || world.alerts().is_empty());
}

#[test]
fn the_token_reaches_no_child_and_only_run_polls() {
    let mut world = World::new(Board::Folder);
    let telegram = world.use_telegram();
    let token = telegram.token();
    let secret = token.split_once(':').unwrap().1;
    write_file(&world.path("found"), secret);
    let script = format!("env > \"$HOME/job.env\"; cat {}", world.path("found").display());
    world
        .set_env("COPY", &token)
        .set_env("SEND_TO", &format!("{}/bot{token}/sendMessage", telegram.url()))
        .use_claude("env > \"$HOME/claude.env\"; exec claude \"$@\"")
        .add_job("look", &format!("cron: '0 0 1 1 *'\nargv: {}", json!(["sh", "-c", script])));
    world.add(task("Look around"));
    world.model.script([journal("Looked", "Around.")]);

    let printed = world.once().exits(0).text() + &world.run(&["jobs", "run", "look"]).exits(0).text();
    let seen = ["job.env", "claude.env"].map(|name| read_file(&world.home.join(name))).concat();
    assert_lacks(&(seen + &printed), &[secret]);
    assert_nowhere(&world, secret);

    world.run(&["doctor"]).says(&["@worker_test_bot"]);
    telegram.fail("getMe", Fault::Unauthorized);
    world.run(&["doctor"]).exits(1).says(&["refuses the bot's token", "@BotFather"]);
    assert_eq!((telegram.calls("getMe"), telegram.calls("getUpdates")), (vec![200, 401], vec![]));
}
