//! What earlier runs learned: a local index for each org, and recall from it.

#[expect(dead_code)]
pub mod index;
pub mod mirror;
mod passages;
mod terms;
