//! Why a request was not served.

use axum::http::StatusCode;

use crate::config::Usage;

pub struct Failure(pub StatusCode, pub String);

impl Failure {
    /// For an action that the present state does not allow.
    pub fn refusal(error: anyhow::Error) -> Failure {
        let status = if error.is::<Usage>() { StatusCode::BAD_REQUEST } else { StatusCode::CONFLICT };
        Failure(status, format!("{error:#}"))
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        let status =
            if error.is::<Usage>() { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR };
        Failure(status, format!("{error:#}"))
    }
}
