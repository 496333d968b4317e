//! The issues of GitHub, Gitea or Forgejo as a tracker. A stage is a label, and Done is a closed issue.

mod board;
mod cards;
mod documents;
mod failure;
mod files;
mod ids;
mod inspect;
mod labels;
mod moves;
mod proposals;
mod recent;
mod release;
mod stage;
mod tracker;

pub use board::open;
