//! What an hour of following unchanged pull requests costs of GitHub's quota.

use crate::support::github::{GitHub, TOKEN, WRITER};
use crate::support::*;
use crate::{measure, targets};

const PULL_REQUESTS: u64 = 50;
/// An hour at the default `forge.poll`. They follow each other without that wait.
const LOOKS: usize = 30;
const FIFTH_OF_QUOTA: f64 = 1000.0;

pub fn run() {
    let mut world = World::new(Board::Folder);
    let github = GitHub::start(&world.site.remote);
    world.site.git(&["config", "user.name", "Operator"]);
    world.site.git(&["config", "user.email", "operator@example.invalid"]);
    world.configure_org("acme", &github.settings()).set_env("FORGE_TOKEN", TOKEN);
    world.configure("{poll_seconds: 1, tasks: {after: [agent-worker, publish]}}");
    let daemon = measure::daemon(&world);
    for number in 1..=PULL_REQUESTS {
        let card = world.add(task(&format!("Task {number}")));
        wait_until("it is published", || card.notes().concat().contains(&format!("/pull/{number}")));
        github.set_check(&github.head(number), "test", "success", "");
        github.review(WRITER, number, "APPROVED", "", &[]);
    }
    daemon.stop();

    // A new process, so that the hour includes filling the cache.
    let (billed, requests, answers) =
        (github.billed(), github.requests().len(), world.model.requests().len());
    let daemon = measure::daemon(world.configure("tasks: {follow: {}}"));
    for look in 1..=LOOKS {
        wait_until("each pull request is read once more", || {
            let is_pull = |request: &&String| request.rsplit('/').nth(1) == Some("pulls");
            std::thread::sleep(std::time::Duration::from_millis(200));
            github.requests()[requests..].iter().filter(is_pull).count() >= look * PULL_REQUESTS as usize
        });
    }
    daemon.stop();

    assert_eq!(world.model.requests().len(), answers, "an unchanged pull request must start no round");
    targets::print_heading();
    let what = format!("Billed requests in {LOOKS} looks at {PULL_REQUESTS} unchanged pull requests");
    targets::cap(&what, &[(github.billed() - billed) as f64], FIFTH_OF_QUOTA);
    println!("\nAll requests, with those answered 304: {}", github.requests().len() - requests);
}
