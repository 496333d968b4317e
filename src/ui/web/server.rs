//! Opens, moves and closes the listener as the settings change.

use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use super::site::Site;
use super::{routes, token};
use crate::base::text::secrets;
use crate::config::Problem;
use crate::daemon::{Frontend, Settings};
use crate::store::Store;

/// More wait in the kernel's queue, so that visitors cannot use up the worker's file descriptors.
const MOST_CONNECTIONS: usize = 64;
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(90);
const HEADER_LIMIT: usize = 64 << 10;

/// Holds nothing while `dashboard` is unset.
#[derive(Default)]
pub struct Dashboard(Option<Server>);

/// Shared so that the port is free as soon as the server is dropped, and not when its task next runs.
type Port = Arc<Mutex<Option<TcpListener>>>;

struct Server {
    address: SocketAddr,
    port: Port,
    site: watch::Sender<Arc<Site>>,
    task: JoinHandle<()>,
}

impl Frontend for Dashboard {
    fn name(&self) -> &'static str {
        "dashboard"
    }

    fn follow(&mut self, settings: &Settings) -> Result<()> {
        let config = &settings.config;
        let wanted = config.dashboard.as_ref();
        self.0.take_if(|server| wanted.is_none_or(|wanted| wanted.address != server.address));
        let Some(wanted) = wanted else { return Ok(()) };
        let token = token::ensure(&config.state_dir)?;
        secrets::register(&token);
        let site = |reader: Store, reviewing| {
            let (jobs, writer) = (settings.jobs.clone(), settings.shared.store.clone());
            let contexts = settings.contexts.clone();
            Arc::new(Site { config: config.clone(), jobs, reader, writer, token, contexts, reviewing })
        };
        if let Some(server) = &self.0 {
            server
                .site
                .send_modify(|current| *current = site(current.reader.clone(), current.reviewing.clone()));
            return Ok(());
        }
        let address = wanted.address;
        let listener = listen(address).map_err(|error| {
            let fix = "free that port or choose another; the worker goes on without the dashboard";
            Problem::new(&config.file, "dashboard", format!("cannot listen on {address}: {error}"), fix)
        })?;
        let (site, current) = watch::channel(site(Store::open(&config.state_dir)?, Arc::default()));
        let port = Arc::new(Mutex::new(Some(listener)));
        let task = tokio::spawn(serve(port.clone(), routes::router(current)));
        tracing::info!("the dashboard is at {}; `agent-worker status` prints the link", wanted.url());
        self.0 = Some(Server { address, port, site, task });
        Ok(())
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        if let Some(server) = &self.0 {
            server.site.borrow().reviewing.history.stop();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
        self.port.lock().take();
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

async fn serve(port: Port, router: Router) {
    let mut connections = JoinSet::new();
    loop {
        let accept = std::future::poll_fn(|waker| {
            let port = port.lock();
            port.as_ref().map_or(Poll::Pending, |listener| listener.poll_accept(waker))
        });
        tokio::select! {
            accepted = accept, if connections.len() < MOST_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(answer(stream, router.clone()))),
                // Out of file descriptors; they come back when a run ends.
                Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

/// One request for each connection, so that one timeout bounds all of it.
async fn answer(stream: TcpStream, router: Router) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(HEADER_LIMIT)
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let _ = tokio::time::timeout(CONNECTION_TIMEOUT, connection).await;
}
