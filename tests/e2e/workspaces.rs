//! Where a session works, and the patch that comes of it.

use crate::support::*;

#[test]
fn diff_prints_a_patch_that_git_applies() {
    let mut world = World::new(Board::Folder);
    world.allow_bash();
    world.site.publish("old.txt", "obsolete\n");
    world.add(task("Change all kinds of files"));
    let changes = r"printf '\000\001\377' > 'lögo 1.png'; printf 'caf\351\r\n' > latin.txt; echo More. >> README.md; rm old.txt";
    world.model.script([bash(changes), journal("Changed", "Four files.")]);
    world.once().exits(0);
    let run = world.last_run();

    let pipeline = ["-c", r#""$0" diff "$1" | git apply"#, env!("CARGO_BIN_EXE_agent-worker"), &run.id];
    Running::start(world.command("sh").args(pipeline).current_dir(&world.site.path)).wait().exits(0);

    let applied = |name| std::fs::read(world.site.path.join(name)).ok();
    assert_eq!(applied("lögo 1.png").unwrap(), [0, 1, 255]);
    assert_eq!(applied("latin.txt").unwrap(), b"caf\xe9\r\n");
    assert_eq!(applied("README.md").unwrap(), b"# A repository\nMore.\n");
    assert_eq!(applied("old.txt"), None);
    assert_eq!(git(run.workspace(), &["diff", "--cached", "--name-only"]), "");
}

#[test]
fn work_starts_from_the_remote_and_leaves_the_operators_checkout_alone() {
    let mut world = World::new(Board::Folder);
    world.site.publish(".gitignore", ".env\n");
    world.site.publish("newest.txt", "from a colleague\n");
    world.site.git(&["reset", "-q", "--hard", "HEAD~"]);
    world.site.git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
    write_file(&world.site.path.join("README.md"), "half an edit\n");
    write_file(&world.site.path.join(".env"), "PORT=1\n");
    world.configure_org("acme", "repos: {site: {copy: [.env], setup: [cp, .env, made-by-setup]}}");
    world.add(task("Any task"));

    world.once().exits(0);

    let run = world.last_run();
    let files =
        ["newest.txt", "README.md", "made-by-setup"].map(|name| read_file(&run.workspace().join(name)));
    assert_eq!(files, ["from a colleague\n", "# A repository\n", "PORT=1\n"]);
    assert_eq!(world.site.git(&["status", "--porcelain"]), " M README.md");
    assert_eq!(world.site.git(&["branch", "--show-current"]), "main");
}

#[test]
fn a_failed_fetch_is_in_the_report() {
    let world = World::new(Board::Folder);
    std::fs::remove_dir_all(&world.site.remote).unwrap();
    let card = world.add(task("Work offline"));

    world.once().exits(0);

    assert_has(&card.report().to_lowercase(), &["fetch"]);
}

#[test]
fn further_repositories_stand_beside_the_first() {
    let world = World::new(Board::Folder);
    let api = world.add_repo("api");
    let card = world.add(task("Change both").repos(&["site", "api"]));
    world
        .model
        .script([write("page.txt", "p").and(write("../api/route.txt", "r")), journal("Both", "Changed.")]);

    world.once().exits(0);

    assert_eq!(read_file(&world.last_run().workspace().join("../api/route.txt")), "r");
    assert_eq!(api.git(&["status", "--porcelain"]), "");
    assert_has(&card.report(), &["page.txt", "route.txt"]);
}

#[test]
fn without_isolation_the_work_is_in_the_checkout() {
    let mut world = World::new(Board::Folder);
    world.configure("tasks: {isolation: none}");
    world.add(task("Work in place"));

    world.once().exits(0);

    assert_eq!(world.site.git(&["status", "--porcelain"]), format!("?? {DEFAULT_FILE}"));
}

#[test]
fn a_card_released_again_gets_its_deleted_workspace_back() {
    let world = World::new(Board::Folder);
    let card = world.add(task("Do it twice"));
    world.once().exits(0);
    let first = world.last_run();
    std::fs::remove_dir_all(world.workspaces_dir()).unwrap();
    world.model.script([write("again.txt", "again\n"), journal("Again", "Once more.")]);

    card.move_to("Ready");
    world.once().exits(0);

    assert_eq!((card.status().as_str(), card.notes().len()), ("Review", 2));
    assert_eq!(read_file(&first.workspace().join("again.txt")), "again\n");
}

#[test]
fn a_branch_called_agent_blocks_no_task() {
    let world = World::new(Board::Folder);
    world.site.git(&["branch", "agent"]);
    let card = world.add(task("Greet"));

    world.once().exits(0);

    let branch = git(world.last_run().workspace(), &["branch", "--show-current"]);
    assert!(branch.starts_with("agent-greet-"), "{branch}");
    assert_has(&card.report(), &[&branch, DEFAULT_FILE]);
}

#[test]
fn a_session_sees_all_of_a_sparse_partial_shallow_and_encrypted_clone() {
    let mut world = World::new(Board::Folder);
    world.site.publish("deep/note.secret", "uhfu\n");
    world.site.publish(".gitattributes", "*.secret filter=crypt\n");
    let remote = world.site.remote.clone();
    git(&remote, &["config", "uploadpack.allowFilter", "true"]);
    std::fs::remove_dir_all(&world.site.path).unwrap();
    let (url, path) = (format!("file://{}", remote.display()), world.site.path.to_str().unwrap());
    git(&remote, &["clone", "-q", "--sparse", "--filter=blob:none", "--depth=1", &url, path]);
    write_file(&world.site.path.join(".git/crypt/key"), "n-za-m");
    write_file(
        &world.site.path.join("bin/crypt"),
        r#"key=$(cat "$(git rev-parse --git-dir)/crypt/key") && tr a-z "$key""#,
    );
    for (key, value) in [("clean", "sh bin/crypt"), ("smudge", "sh bin/crypt"), ("required", "true")] {
        world.site.git(&["config", &format!("filter.crypt.{key}"), value]);
    }
    world.allow_bash();
    let card = world.add(task("Edit the note"));
    world
        .model
        .script([bash("echo more >>deep/note.secret; git diff --stat >stat.txt"), journal("Edited", "Yes.")]);

    world.once().exits(0);

    let run = world.last_run();
    assert_eq!(read_file(&run.workspace().join("deep/note.secret")), "hush\nmore\n");
    assert_has(&read_file(&run.workspace().join("stat.txt")), &["1 file changed, 1 insertion(+)"]);
    assert_has(&card.report(), &["deep/note.secret"]);
    assert!(!world.site.path.join("deep").exists());
}
