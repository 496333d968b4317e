//! A task's current changes as a plain patch, with their version.

use maud::{Markup, html};
use serde_json::{Value, json};

use crate::base::text::cut;
use crate::ops::report::review::{self, Waiting};
use crate::run::Context;
use crate::ui::web::parts::output;

pub struct DiffView(Option<(String, String)>);

impl DiffView {
    pub fn load(context: &Context, card: &Waiting) -> DiffView {
        let shown = tokio::runtime::Handle::current().block_on(review::shown(context, card)).ok().flatten();
        DiffView(shown.and_then(|shown| {
            Some((String::from_utf8_lossy(&std::fs::read(&shown.patch).ok()?).into(), shown.version))
        }))
    }

    pub fn version(&self) -> Option<&str> {
        self.0.as_ref().map(|(_, version)| version.as_str())
    }

    pub fn json(&self) -> Value {
        json!({"text": self.0.as_ref().map(|(patch, _)| patch)})
    }

    pub fn html(&self, _: bool) -> Markup {
        html! { @if let Some((patch, _)) = &self.0 { (output(&cut::head(patch, 500_000))) } }
    }
}
