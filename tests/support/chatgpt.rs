//! The account behind a made-up ChatGPT login: its token, its windows, and the routes that Codex asks about it.

use std::sync::{Arc, LazyLock, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

const ACCOUNT: &str = "made-up-account";

/// Codex reads the claims, and checks no signature.
pub static CODEX_LOGIN_TOKEN: LazyLock<String> = LazyLock::new(|| {
    let claims = json!({
        "email": "operator@example.invalid",
        "exp": chrono::Utc::now().timestamp() + 30 * 86_400,
        "https://api.openai.com/auth":
            {"chatgpt_account_id": ACCOUNT, "chatgpt_user_id": "made-up-user", "chatgpt_plan_type": "plus"},
    });
    [json!({"alg": "none"}), claims, json!("unsigned")]
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".")
});

/// The content of `auth.json`.
pub fn login() -> Value {
    let token = CODEX_LOGIN_TOKEN.as_str();
    let tokens = json!({
        "id_token": token, "access_token": token, "refresh_token": "made-up-refresh-token", "account_id": ACCOUNT,
    });
    json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": chrono::Utc::now()})
}

/// It holds what the model's responses have reported, so that asking for the usage agrees with them.
#[derive(Clone, Default)]
pub struct Account(Arc<Mutex<HeaderMap>>);

impl Account {
    pub fn note(&self, response: &Response) {
        self.0.lock().unwrap().extend(response.headers().clone());
    }

    /// A refused token is never renewed.
    pub fn routes(&self) -> Router {
        let free = "NO_CONSTRAINT";
        let accounts = json!({"accounts": [
            {"id": ACCOUNT, "workspace_backend_origin": free, "account_routing_override": free},
        ]});
        let expired =
            json!({"error": {"code": "refresh_token_expired", "message": "The token has expired."}});
        let account = self.clone();
        Router::new()
            .route("/backend-api/wham/accounts/check", get(async move || Json(accounts)))
            .route("/backend-api/wham/usage", get(async move || Json(account.usage())))
            .route("/oauth/token", post(async move || (StatusCode::UNAUTHORIZED, Json(expired))))
    }

    fn usage(&self) -> Value {
        let headers = self.0.lock().unwrap();
        let text = |name: &str| Some(headers.get(format!("x-codex-{name}"))?.to_str().unwrap());
        let now = chrono::Utc::now().timestamp();
        let [primary, secondary] = ["primary", "secondary"].map(|slot| {
            let number = |name| text(&format!("{slot}-{name}"))?.parse::<i64>().ok();
            let reset = number("reset-at").filter(|reset| *reset > now)?;
            Some(json!({
                "used_percent": number("used-percent")?, "limit_window_seconds": number("window-minutes")? * 60,
                "reset_at": reset, "reset_after_seconds": reset - now,
            }))
        });
        let is_reached =
            [&primary, &secondary].into_iter().flatten().any(|window| window["used_percent"] == 100);
        let credits = text("credits-balance")
            .map(|balance| json!({"has_credits": true, "unlimited": false, "balance": balance}));
        json!({"plan_type": "plus", "credits": credits, "rate_limit": {
            "allowed": !is_reached, "limit_reached": is_reached,
            "primary_window": primary, "secondary_window": secondary,
        }})
    }
}
