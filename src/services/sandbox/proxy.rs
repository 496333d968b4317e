//! A confined command's only way to the network: an HTTP proxy that serves the listed domains.

use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use tempfile::TempDir;
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixStream, lookup_host};
use tokio::task::JoinSet;

use crate::base::process::{Vars, socket};
use crate::config::sandbox::covers;

const HEAD_LIMIT: u64 = 64 * 1024;
const MOST_CONNECTIONS: usize = 256;
const OPENING_LIMIT: Duration = Duration::from_secs(60);

/// Serves until it is dropped.
pub struct Proxy {
    folder: TempDir,
    _server: JoinSet<()>,
}

struct Rules {
    domains: Vec<String>,
    /// The host's own proxy, if it has one.
    upstream: Matcher,
}

/// What is left to relay once the server is connected.
enum Relay {
    Tunnel,
    /// One request with a body of this length. A second one could name another host.
    Request(u64),
}

impl Proxy {
    pub fn start(domains: &[String], vars: &Vars) -> io::Result<Proxy> {
        let var = |name: &str| vars.get(&name.to_lowercase()).or(vars.get(name)).unwrap_or_default();
        let upstream =
            Matcher::builder().http(var("HTTP_PROXY")).https(var("HTTPS_PROXY")).no(var("NO_PROXY"));
        let rules = Arc::new(Rules { domains: domains.to_vec(), upstream: upstream.build() });
        let folder = tempfile::Builder::new().prefix("agent-worker-proxy-").tempdir()?;
        std::fs::set_permissions(folder.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        let listener = socket::listen(&folder.path().join("socket"))?;
        let mut server = JoinSet::new();
        server.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(serve(BufReader::new(client), rules.clone()));
                while connections.len() >= MOST_CONNECTIONS {
                    connections.join_next().await;
                }
            }
        });
        Ok(Proxy { folder, _server: server })
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }
}

async fn serve(mut client: BufReader<UnixStream>, rules: Arc<Rules>) -> io::Result<()> {
    let opened = tokio::time::timeout(OPENING_LIMIT, open(&mut client, &rules)).await;
    match opened.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok((mut server, Relay::Tunnel)) => io::copy_bidirectional(&mut client, &mut server).await.map(drop),
        Ok((mut server, Relay::Request(length))) => {
            io::copy(&mut (&mut client).take(length), &mut server).await?;
            io::copy(&mut server, &mut client).await.map(drop)
        }
        Err(error) => {
            let answer =
                format!("HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\nagent-worker: {error:#}\n");
            client.write_all(answer.as_bytes()).await
        }
    }
}

/// Reads the request's head, judges it, and passes it on.
async fn open(client: &mut BufReader<UnixStream>, rules: &Rules) -> Result<(TcpStream, Relay)> {
    let (mut head, mut limited) = (Vec::new(), (&mut *client).take(HEAD_LIMIT));
    while !head.ends_with(b"\r\n\r\n") {
        ensure!(limited.read_until(b'\n', &mut head).await? > 0, "the request is incomplete or too long");
    }
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head)?;
    let (method, target) = request.method.zip(request.path).context("the request is incomplete")?;
    let is_tunnel = method == "CONNECT";
    let uri: Uri = if is_tunnel { format!("https://{target}").parse()? } else { target.parse()? };
    ensure!(is_tunnel || uri.scheme_str() == Some("http"), "only http and CONNECT are served");
    let host = uri.host().context("the request names no host")?.to_lowercase();
    ensure!(rules.domains.iter().any(|domain| covers(domain, &host)), "{host} is not in `sandbox.domains`");
    let port = uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });

    let upstream = rules.upstream.intercept(&uri);
    let mut server = match &upstream {
        Some(proxy) => {
            let uri = proxy.uri();
            ensure!(uri.scheme_str() == Some("http"), "the host's own proxy is not an http:// one");
            TcpStream::connect(format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80)))
                .await?
        }
        None => connect(&host, port).await?,
    };
    let authority = if is_tunnel || port != 80 { format!("{host}:{port}") } else { host };
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let target = match (is_tunnel, &upstream) {
        (true, None) => {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            return Ok((server, Relay::Tunnel));
        }
        (true, Some(_)) => authority.clone(),
        (false, Some(_)) => format!("http://{authority}{path}"),
        (false, None) => path.into(),
    };
    let mut passed =
        format!("{method} {target} HTTP/1.1\r\nHost: {authority}\r\nConnection: close\r\n").into_bytes();
    if let Some(login) = upstream.as_ref().and_then(|proxy| proxy.basic_auth()) {
        passed.extend([b"Proxy-Authorization: ", login.as_bytes(), b"\r\n"].concat());
    }
    let mut length = 0;
    for header in request.headers.iter().filter(|_| !is_tunnel) {
        match header.name.to_lowercase().as_str() {
            "host" | "connection" | "proxy-connection" | "proxy-authorization" | "expect" => {}
            "transfer-encoding" => bail!("a request over plain http needs a Content-Length"),
            "content-length" => length = std::str::from_utf8(header.value)?.trim().parse()?,
            _ => passed.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat()),
        }
    }
    if length > 0 {
        passed.extend(format!("Content-Length: {length}\r\n").bytes());
    }
    server.write_all(&[&passed[..], b"\r\n"].concat()).await?;
    if !is_tunnel {
        return Ok((server, Relay::Request(length)));
    }
    // After a refusal, the host's proxy could take what follows for a new request.
    let mut status = [0; 12];
    server.read_exact(&mut status).await?;
    ensure!(status.ends_with(b" 200"), "the host's own proxy refused {authority}");
    client.write_all(&status).await?;
    Ok((server, Relay::Tunnel))
}

async fn connect(host: &str, port: u16) -> Result<TcpStream> {
    let found = lookup_host((host, port)).await.with_context(|| format!("cannot find {host}"))?;
    let outside: Vec<SocketAddr> = found.filter(|address| !is_this_host(address.ip())).collect();
    ensure!(!outside.is_empty(), "{host} is the worker's own host");
    TcpStream::connect(&outside[..]).await.with_context(|| format!("cannot reach {host}"))
}

/// Only an address of this host can be bound. A cloud's metadata service is on a link-local one.
fn is_this_host(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    address.is_loopback() || is_link_local || UdpSocket::bind((address, 0)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_listed_name_does_not_open_the_workers_own_host() {
        let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Proxy::start(&["localhost".into()], &Vars::default()).unwrap();
        let mut client = socket::connect(&proxy.socket()).await.unwrap();
        let request = format!("CONNECT localhost:{} HTTP/1.1\r\n\r\n", server.local_addr().unwrap().port());
        client.write_all(request.as_bytes()).await.unwrap();
        client.shutdown().await.unwrap();
        let mut answer = String::new();
        client.read_to_string(&mut answer).await.unwrap();
        assert!(answer.contains("localhost is the worker's own host"), "{answer}");
    }
}
