//! Answers what the CLI asks of the worker: a call of one of its tools, or an approval.

use std::sync::Arc;

use serde_json::{Value, json};

use super::message::text_of;
use super::powers::Powers;
use crate::base::text::{cut, secrets};
use crate::model::Denial;

pub struct Answered {
    pub reply: Value,
    pub denial: Option<Denial>,
    /// For the model, since a refusal has no room for one.
    pub reason: Option<String>,
}

/// It can wait for a person.
pub async fn answer(powers: Arc<Powers>, id: Value, method: String, params: Value) -> Answered {
    let plain = |reply| Answered { reply, denial: None, reason: None };
    if method == "item/tool/call" {
        let outcome = powers.tools().call(text_of(&params["tool"]), &params["arguments"]).await;
        let success = outcome.is_ok();
        let text = secrets::mask(&outcome.unwrap_or_else(|error| format!("{error:#}")));
        let result = json!({"success": success, "contentItems": [{"type": "inputText", "text": text}]});
        return plain(json!({"id": id, "result": result}));
    }
    match powers.answer(&method, &params).await {
        Some(answer) => Answered {
            reply: json!({"id": id, "result": answer.result}),
            denial: answer.denial,
            reason: answer.reason,
        },
        None => {
            let message = format!("an unattended session has no answer to {}", cut::line(&method, 80));
            plain(json!({"id": id, "error": {"code": -32601, "message": message}}))
        }
    }
}
