//! Where an org's tasks and journal live: the traits, and an adapter for each service.

mod attachment;
mod bids;
mod card;
mod documents;
mod error;
pub mod folder;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod interface;
mod issue_text;
mod issues;
mod linear;
mod mixed;
pub mod notion;
mod open;
mod project;
#[cfg(test)]
mod suite;
mod visible;

pub use attachment::{Attachment, Origin, too_large};
pub use bids::{Bid, Bids};
pub use card::{Body, Card, Comment, InlineComments, Listing, Route, is_placeholder};
pub use documents::{BoardCollection, BoardDocument, Content, DocumentList, session_token};
pub use error::{BoardError, BoardResult};
pub use interface::*;
pub use open::open;
pub use project::Project;
