//! Connects the event loop to this machine: the store, the control socket, signals, systemd and the disk.

use anyhow::{Context as _, Result};
use tokio::sync::mpsc;

use super::control::{self, Call};
use super::lock::Lock;
use super::systemd::Systemd;
use super::upkeep::Upkeep;
use super::worker::Worker;
use super::{Frontend, Settings, Signals, log};
use crate::base::process::socket;
use crate::config::Config;
use crate::run::attention::notify::Announcer;
use crate::store::folder::StateFolder;
use crate::store::{Store, holder, space};

/// Without a first call it polls until it is stopped.
pub(super) async fn serve(
    config: Config,
    _lock: Lock,
    first_call: Option<Call>,
    frontends: Vec<Box<dyn Frontend>>,
) -> Result<()> {
    let (mut signals, is_daemon) = (Signals::listen()?, first_call.is_none());
    log::also_to_file(&config.state_dir);
    let store = Store::open(&config.state_dir)?;
    store.examine()?;
    space::keep_reserve(&config.state_dir);
    let listener = socket::listen(&StateFolder(&config.state_dir).control_socket())
        .context("cannot open the control socket")?;
    let (sender, calls) = mpsc::unbounded_channel();
    let server = tokio::spawn(control::serve(listener, sender));
    let (sender, asked) = mpsc::unbounded_channel();
    let forwarder = tokio::spawn(async move { while sender.send(signals.next().await).is_ok() {} });

    config.credentials.save(&config.state_dir);
    let settings = Settings::new(config, store.clone());
    settings.shared.live.publish_in(&settings.config.state_dir);
    if let Err(error) = store.write(|db| holder::announce(db, is_daemon, settings.shared.clock.now())) {
        tracing::warn!("`status` cannot tell who holds the state folder: {error:#}");
    }
    let mut worker = Worker::new(settings, is_daemon, frontends);
    worker.start_up().await?;
    first_call.into_iter().for_each(|call| worker.take_call(call));
    let announcer = Announcer::start(worker.settings.config.clone(), worker.settings.shared.clone());
    let (mut systemd, mut upkeep) = (Systemd::new(is_daemon), Upkeep::default());
    let each_pass = |worker: &mut Worker| {
        announcer.follow(&worker.settings.config);
        if is_daemon && worker.stop_signals == 0 {
            upkeep.tick(&worker.settings, &mut worker.alerts);
        }
        Some(systemd.beat(worker.stop_signals > 0))
    };
    worker.run(asked, calls, each_pass).await;

    // They would otherwise take requests that nothing carries out.
    worker.frontends.clear();
    announcer.finish().await;
    if is_daemon {
        tracing::info!("stopped");
    }
    forwarder.abort();
    server.await?;
    store.damage().map_or(Ok(()), |damaged| Err(damaged.into()))
}
