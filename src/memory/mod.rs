//! What earlier runs learned: a local index for each org, and recall from it.

#[expect(dead_code)]
pub mod index;
mod passages;
mod terms;
