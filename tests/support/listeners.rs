//! Serves a stand-in's routes on its own thread.

use std::net::TcpListener;

use tokio::sync::oneshot;

/// On a free loopback port, with its URL.
pub fn bind() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

/// Serves until the sender is dropped.
pub fn serve(listeners: Vec<TcpListener>, app: axum::Router) -> oneshot::Sender<()> {
    let (stop, stopped) = oneshot::channel();
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            for listener in listeners {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                tokio::spawn(axum::serve(listener, app.clone()).into_future());
            }
            stopped.await.ok();
        });
    });
    stop
}
