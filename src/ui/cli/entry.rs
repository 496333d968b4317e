//! Runs the chosen command. Errors are printed here and nowhere else.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use futures_util::FutureExt;

use super::arguments::{Arguments, Command};
use super::{jobs, once, relay, runs};
use crate::config::{Config, paths};
use crate::daemon::{self, Code, log};
use crate::model::Stop;
use crate::ui::setup::{demo, doctor, init};
use crate::ui::telegram::Telegram;
use crate::ui::web::Dashboard;

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    log::to_terminal();
    let code = execute(arguments).unwrap_or_else(|error| {
        errln!("error: {error:#}");
        Code::of_error(&error).number()
    });
    ExitCode::from(code)
}

fn execute(arguments: Arguments) -> Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let code = runtime.block_on(dispatch(arguments));
    // A read of standard input that never returns must not keep the process alive.
    runtime.shutdown_background();
    code
}

/// Each command is boxed, or the code and the state of all would be part of the daemon's.
async fn dispatch(arguments: Arguments) -> Result<u8> {
    let file = paths::config_file(arguments.config.as_deref());
    let config = || Config::load(&file);
    match arguments.command {
        Command::Run => {
            daemon::run(config()?, vec![Box::<Dashboard>::default(), Box::<Telegram>::default()])
                .boxed_local()
                .await?
        }
        Command::Jobs(options) => return jobs::run(config()?, options).boxed_local().await.map(Code::number),
        Command::Add(options) => super::add::run(config()?, options).boxed_local().await?,
        Command::Agents(options) => super::agents::run(&config()?, &options)?,
        Command::Once(options) => return once::run(config()?, options).boxed_local().await.map(Code::number),
        Command::Init(options) => return init::run(&file, &options).boxed_local().await.map(Code::number),
        Command::Repo(command) => init::run_repo(config()?, command).boxed_local().await?,
        Command::Login(runner) => super::login::run(&config()?, runner).boxed_local().await?,
        Command::People(options) => super::people::run(&config()?, &options)?,
        Command::Demo { live } => return demo::run(live).boxed_local().await,
        Command::Doctor(options) => {
            return doctor::run(&file, &options).boxed_local().await.map(Code::number);
        }
        Command::Mirror(options) => {
            return crate::ui::setup::mirror::run(&config()?, &options).boxed_local().await.map(Code::number);
        }
        Command::Recall(options) => {
            return super::recall::run(&config()?, options).boxed_local().await.map(Code::number);
        }
        Command::Sweep(options) => {
            return super::transcripts::sweep(&file, &options).boxed_local().await.map(Code::number);
        }
        Command::Waste(options) => return super::transcripts::waste(&file, &options).map(Code::number),
        Command::Status(options) => super::status::run(config()?, &options).boxed_local().await?,
        Command::Digest(options) => super::digest::run(&config()?, &options).boxed_local().await?,
        Command::Review(options) => {
            return super::review::run(&config()?, &options).boxed_local().await.map(Code::number);
        }
        Command::Runs(options) => runs::list(&config()?, &options)?,
        Command::Show(options) => runs::show(&config()?, &options)?,
        Command::Diff(options) => runs::diff(&config()?, &options).boxed_local().await?,
        Command::Accept(options) => {
            return super::merging::accept(config()?, &options).boxed_local().await.map(Code::number);
        }
        Command::Publish(options) => super::merging::publish(config()?, &options).boxed_local().await?,
        Command::SendBack(options) => super::send_back::run(&config()?, &options).boxed_local().await?,
        Command::Open(options) => super::open::run(&config()?, &options).boxed_local().await?,
        Command::Logs(options) => super::logs::run(&config()?, &options).boxed_local().await?,
        Command::Cost(options) => super::cost::run(&config()?, &options)?,
        Command::Outbox(options) => super::outbox::run(&config()?, &options).boxed_local().await?,
        Command::Gc(options) => {
            return super::gc::run(config()?, &options).boxed_local().await.map(Code::number);
        }
        Command::Service(action) => crate::ui::setup::service::run(&config()?, action)?,
        Command::Completions { shell } => super::manual::completions(shell)?,
        Command::Mcp => crate::ui::mcp::run(&file).boxed_local().await?,
        Command::Man => super::manual::man()?,
        Command::Hook { socket } => super::hook::run(&socket).boxed_local().await?,
        Command::Holder => super::holder::run(&file).boxed_local().await?,
        Command::Attention(options) => super::attention::run(&config()?, options).boxed_local().await?,
        Command::Engines(command) => super::engines::run(command)?,
        Command::Chat(options) => {
            return super::chat::run(&file, options).boxed_local().await.map(Code::number);
        }
        Command::Send(options) => super::steer::send(&config()?, &options).boxed_local().await?,
        Command::Pause(options) => super::steer::pause(&config()?, options).boxed_local().await?,
        Command::Resume => super::steer::resume(&config()?).boxed_local().await?,
        Command::Cancel(target) => {
            return super::steer::stop(&config()?, target, Stop::Cancelled)
                .boxed_local()
                .await
                .map(Code::number);
        }
        Command::Release(target) => {
            return super::steer::stop(&config()?, target, Stop::Released)
                .boxed_local()
                .await
                .map(Code::number);
        }
        Command::Allow(options) => return super::allow::run(&config()?, &options).map(Code::number),
        Command::Relay { socket } => relay::run(&socket).boxed_local().await?,
        Command::Supervise(supervisor) => supervisor.run().boxed_local().await?,
    }
    Ok(Code::Fine.number())
}
