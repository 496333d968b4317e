//! HTTPS in front of a plain server on loopback, since the CLIs send a login nowhere else.

use std::process::Command;
use std::sync::{Arc, LazyLock};

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

use super::files::read_file;

/// The authority's certificate, and a server that it vouches for.
static KEYS: LazyLock<(String, Arc<ServerConfig>)> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let signed = " -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1,DNS:platform.claude.com,DNS:api.anthropic.com -addext basicConstraints=CA:FALSE";
    for (name, more) in [("ca", ""), ("server", signed)] {
        let options = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem{more}"
        );
        let made = Command::new("openssl").args(options.split(' ')).current_dir(&folder).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    }
    let file = |name| folder.path().join(name);
    let chain = vec![CertificateDer::from_pem_file(file("server.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(file("server.key")).unwrap();
    let server = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    (read_file(&file("ca.pem")), Arc::new(server))
});

pub struct TlsFront {
    pub url: String,
    /// In PEM. A client must trust it.
    pub authority: &'static str,
    _stop: oneshot::Sender<()>,
}

impl TlsFront {
    pub fn start(plain_url: &str) -> TlsFront {
        TlsFront::listen(plain_url, false)
    }

    /// For `HTTPS_PROXY`. The plain server answers for every host, so nothing leaves the machine.
    pub fn start_as_proxy(plain_url: &str) -> TlsFront {
        TlsFront::listen(plain_url, true)
    }

    fn listen(plain_url: &str, is_proxy: bool) -> TlsFront {
        let server = plain_url.trim_start_matches("http://").to_string();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("{}://{}", if is_proxy { "http" } else { "https" }, listener.local_addr().unwrap());
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener = TcpListener::from_std(listener).unwrap();
                tokio::spawn(async move {
                    while let Ok((client, _)) = listener.accept().await {
                        tokio::spawn(relay(client, server.clone(), is_proxy));
                    }
                });
                stopped.await.ok();
            });
        });
        TlsFront { url, authority: &KEYS.0, _stop: stop }
    }
}

async fn relay(mut client: TcpStream, server: String, is_proxy: bool) -> std::io::Result<(u64, u64)> {
    client.set_nodelay(true)?;
    if is_proxy {
        let mut connect = Vec::new();
        while !connect.ends_with(b"\r\n\r\n") {
            connect.push(client.read_u8().await?);
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    }
    let mut client = TlsAcceptor::from(KEYS.1.clone()).accept(client).await?;
    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await
}
