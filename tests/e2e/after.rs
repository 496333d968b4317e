//! `tasks.after`, and `scripts/open-pr.sh` against a bare remote and a stand-in for `gh`.

use crate::support::*;

const OPEN_PR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/open-pr.sh");
/// Like the real one, it cannot `pr edit`, and would choose another remote unless it is given origin's.
const GH: &str = r#"case $* in
  'pr list --repo=github.example/acme/site '* | 'pr create --repo=github.example/acme/site '*) ;;
  'api --hostname=github.example --method=PATCH repos/acme/site/pulls/1 '*) ;;
  *) echo "refused: $*" >&2; exit 1;;
esac
printf '%s\n' "$@" >> "$GH_LOG"
for word; do case $word in --body-file=*) cat "${word#*=}" >> "$GH_LOG";; esac; done
case $2 in create) echo https://github.example/pull/1 | tee "$GH_LOG.url";; list) cat "$GH_LOG.url" || true;; esac"#;

#[test]
fn open_pr_opens_one_pull_request_and_then_updates_it() {
    let mut world = World::new(Board::Folder);
    let log = world.path("gh.log");
    world.add_program("gh", GH);
    world.set_env("GH_LOG", log.to_str().unwrap());
    let origin = "https://github.example/acme/site.git";
    world.site.git(&["config", &format!("url.{}.insteadOf", world.site.remote.display()), origin]);
    world.site.git(&["config", "remote.origin.url", origin]);
    world.site.git(&["config", "user.name", "Operator"]);
    world.site.git(&["config", "user.email", "operator@example.com"]);
    write_file(&world.site.path.join(".env"), "PORT=1\n");
    let twice = format!(r#"[sh, -c, '"$0" >&2 && "$0"', "{OPEN_PR}"]"#);
    world.configure(&format!("tasks: {{copy: [.env], after: [\"{OPEN_PR}\"]}}"));
    let title = "--amend $(touch owned) `id` 'x'";
    let card = world.add(task(title));

    world.once().exits(0);

    let branch = git(world.last_run().workspace(), &["branch", "--show-current"]);
    let remote = world.site.remote.clone();
    assert_has(&card.notes()[1], &["Opened a pull request: https://github.example/pull/1"]);
    assert_eq!(git(&remote, &["log", "--format=%s", &format!("main..{branch}")]), title);
    assert_eq!(git(&remote, &["diff", "--name-only", "main", &branch]), DEFAULT_FILE);
    assert_has(&read_file(&log), &[&format!("--title={title}\n"), "--base=main", "Check: not checked"]);
    assert_lacks(&read_file(&log), &["Workspace:"]);

    world.configure(&format!("tasks: {{after: {twice}}}"));
    world.model.script([write("more.txt", "more"), journal("More", "Added.")]);
    card.move_to("Ready");
    world.once().exits(0);

    assert_has(&card.notes()[3], &["Updated the pull request: https://github.example/pull/1"]);
    assert_eq!(git(&remote, &["rev-list", "--count", &format!("main..{branch}")]), "2");
    assert_eq!(read_file(&log).matches("\ncreate\n").count(), 1);
}

on_both_boards!(a_failure_of_after_is_on_the_card);

fn a_failure_of_after_is_on_the_card(board: Board) {
    let mut world = World::new(board);
    world.configure(
        "tasks: {after_timeout: 1s, after: [sh, -c, 'echo stuck after $AGENT_WORKER_OUTCOME; sleep 600']}",
    );
    let card = world.add(task("Any task"));

    world.once().exits(0);

    assert_eq!(card.status(), "Review");
    assert_has(&card.notes()[1], &["failed: it timed out after 1", "stuck after done"]);
    assert_eq!(world.run(&["runs", "--json"]).json()[0]["after"]["state"], "failed");
    assert_eq!(world.processes(), []);
}

#[test]
fn a_crash_during_after_is_told_once_and_it_does_not_run_again() {
    let mut world = World::new(Board::Folder);
    let runs = world.path("after-runs");
    world.configure(&format!("tasks: {{after: [sh, -c, 'echo x >> {}; sleep 600']}}", runs.display()));
    let card = world.add(task("Any task"));
    let worker = world.spawn(&["once"]);
    wait_until("after to start", || runs.exists());
    worker.kill();

    world.once();
    world.once().exits(0);

    assert_eq!((card.notes().len(), read_file(&runs).as_str()), (2, "x\n"));
    assert_has(&card.notes()[1], &["may be half done"]);
    assert_eq!(world.processes(), []);
}
