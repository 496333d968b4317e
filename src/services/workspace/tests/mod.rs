//! Tests of workspaces, with real git.

mod changes;
mod clean_up;
mod guard;
mod naming;
mod prepare;
mod repositories;
mod scene;
