//! Claude Code's stored login in place of a token, with a stand-in for the service that refreshes it.

use std::path::PathBuf;

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};

use crate::support::*;

const EXPIRED: i64 = 1_000_000_000_000;
const VALID: i64 = 4_102_444_800_000;

/// The refresh ignores the base URL, so a proxy on loopback answers it.
fn world_whose_refresh_gets(status: StatusCode, answer: Value) -> (World, impl Sized) {
    let routes = Router::new().route("/v1/oauth/token", post(async move || (status, Json(answer))));
    let server = LoopbackServer::start(routes).unwrap();
    let proxy = TlsFront::start_as_proxy(server.url());
    let mut world = World::new(Board::Folder);
    let authority = world.path("authority.pem");
    write_file(&authority, proxy.authority);
    world.env.remove("CLAUDE_CODE_OAUTH_TOKEN");
    world
        .set_env("HTTPS_PROXY", &proxy.url)
        .set_env("NO_PROXY", "127.0.0.1")
        .set_env("NODE_EXTRA_CA_CERTS", authority.to_str().unwrap());
    (world, (server, proxy))
}

fn log_in(world: &World, token: &str, expires_at: i64) -> PathBuf {
    let login = json!({"claudeAiOauth": {
        "accessToken": token, "refreshToken": "made-up-refresh-token", "expiresAt": expires_at,
        "scopes": ["user:inference", "user:profile"], "subscriptionType": "max",
    }});
    let file = world.home.join(".claude/.credentials.json");
    write_file(&file, login.to_string());
    set_mode(&file, 0o600);
    file
}

fn assert_only_used(world: &World, token: &str) {
    let requests = world.model.requests();
    assert!(!requests.is_empty());
    for request in requests {
        assert_eq!(request.header("authorization"), Some(format!("Bearer {token}").as_str()));
    }
    assert_eq!(files_holding(&world.state_dir(), token), [] as [PathBuf; 0]);
}

#[test]
fn an_expired_login_is_refreshed() {
    let fresh = json!({
        "access_token": "made-up-fresh-token", "refresh_token": "made-up-next-token", "expires_in": 28_800,
        "scope": "user:inference user:profile",
    });
    let (world, _service) = world_whose_refresh_gets(StatusCode::OK, fresh);
    let file = log_in(&world, "made-up-old-token", EXPIRED);
    let card = world.add(task("Fix the greeting"));
    world.once().exits(0);
    assert_eq!(card.status(), "Review");
    assert_only_used(&world, "made-up-fresh-token");
    assert_has(&read_file(&file), &["made-up-next-token"]);
}

#[test]
fn a_refused_refresh_pauses_with_one_alert_until_a_new_login() {
    let (mut world, _service) =
        world_whose_refresh_gets(StatusCode::BAD_REQUEST, json!({"error": "invalid_grant"}));
    log_in(&world, "made-up-old-token", EXPIRED);
    let cards = ["One", "Two"].map(|title| world.add(task(title)));
    world.once().exits(1).says(&["login"]);
    world.once().exits(1).says(&["paused until"]);
    let daemon = world.daemon();
    daemon.wait_for_output("nothing starts: paused");
    assert_has(&only(world.alerts()), &["paused", "login"]);
    assert_eq!((world.runs().len(), world.model.requests().len()), (1, 0));
    assert_eq!(cards.each_ref().map(Card::status), ["Ready", "Ready"]);

    log_in(&world, "made-up-new-token", VALID);
    cards.iter().for_each(|card| card.wait_for_status("Review"));
    assert_only_used(&world, "made-up-new-token");
    assert_eq!(world.alerts(), [""; 0]);
}
