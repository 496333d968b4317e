//! An HTTP server on a free loopback port, for the scripted models.
//!
//! The tests include this file by its path, so it imports nothing from the crate.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::thread::JoinHandle;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use tokio::sync::oneshot;

/// What the real Messages API accepts.
const REQUEST_LIMIT: usize = 32 << 20;

/// Serves on its own thread until it is dropped.
pub struct LoopbackServer {
    url: String,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl LoopbackServer {
    pub fn start(routes: Router) -> io::Result<LoopbackServer> {
        let routes = routes.layer(DefaultBodyLimit::max(REQUEST_LIMIT));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        let (stop, stopped) = oneshot::channel();
        let serve = async move {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            tokio::select! {
                result = axum::serve(listener, routes).into_future() => result,
                _ = stopped => Ok(()),
            }
        };
        let thread = std::thread::Builder::new().name("scripted-model".into()).spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            if let Err(error) = runtime.and_then(|runtime| runtime.block_on(serve)) {
                tracing::error!("the scripted model stopped: {error}");
            }
        })?;
        Ok(LoopbackServer { url, running: Some((stop, thread)) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for LoopbackServer {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
