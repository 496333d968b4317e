//! The end-to-end harness. A test makes a [`World`], scripts its model, and runs the built binary in it.
#![allow(dead_code, unused_imports)]

mod agents;
mod backlog;
pub mod browser;
mod card;
mod chatgpt;
mod check;
mod claude;
mod codex;
#[path = "../../src/services/runner/codex/scripted_model.rs"]
mod codex_model;
mod files;
pub mod gitea;
pub mod github;
mod hosts;
mod jobs;
pub mod linear;
mod listeners;
#[path = "../../src/base/loopback.rs"]
mod loopback;
mod merging;
mod model;
pub mod notion;
mod org;
pub mod pages;
#[path = "../../src/services/lease/postgres/test_server.rs"]
pub mod postgres;
mod process;
pub mod proxy;
pub mod registry;
mod release;
mod reply;
mod responses;
#[path = "../../src/services/runner/claude/scripted_model.rs"]
mod scripted_model;
pub mod telegram;
mod terminal;
mod tls;
pub mod tracker;
mod wait;
mod world;

pub use card::{Card, NewCard, task};
pub use chatgpt::CODEX_LOGIN_TOKEN;
pub use check::*;
pub use claude::*;
pub(crate) use codex::on_both_runners;
pub use codex::{Runner, real_codex};
pub use files::*;
pub use hosts::Host;
pub use loopback::LoopbackServer;
pub use model::*;
pub use nix::sys::signal::Signal;
pub use notion::Fault;
pub(crate) use org::on_both_boards;
pub use org::{Board, Entry, Org};
pub use process::{Finished, Running, processes_with};
pub use release::{Recording, release_fixture};
pub use reply::*;
pub use scripted_model::Request;
pub use serde_json::{Value, json};
pub use terminal::Terminal;
pub use tls::TlsFront;
pub use wait::{wait_for, wait_until};
pub use world::{LOGIN_TOKEN, Run, World};
