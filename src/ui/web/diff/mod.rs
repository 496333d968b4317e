//! A diff in the dashboard: the index and files that a page embeds, and the routes that serve the rest.

mod code;
mod file;
mod routes;
mod view;

pub use routes::router;
pub use view::{ASSETS, DiffView};

pub use crate::ops::diff::Source;
