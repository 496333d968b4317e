//! Tests of workspaces, with real git.

mod changes;
mod naming;
mod prepare;
mod scene;
