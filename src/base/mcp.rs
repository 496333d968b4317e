//! A Model Context Protocol server for tools, over any pair of byte streams.
//!
//! It needs only five JSON-RPC methods, so an SDK would only add binary size and start-up time.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::UnixListener;
use tokio::task::JoinSet;

use super::blocking;
use super::process::socket::{Line, Lines};
use super::text::{json, secrets, words};

const MESSAGE_LIMIT: usize = 8 << 20;
/// It has no handshake: each request names it under `VERSION_KEY`.
const STATELESS_VERSION: &str = "2026-07-28";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
/// Those that start with `initialize`.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub struct ToolSpec {
    pub name: &'static str,
    pub description: &'static str,
    /// A JSON Schema of the arguments.
    pub schema: Value,
    pub read_only: bool,
}

/// Which modes of the approval gate hold a tool's calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gating {
    Free,
    /// Every mode.
    Ask,
    /// Only `strict`.
    Strict,
}

#[async_trait]
pub trait Tools: Send + Sync {
    fn list(&self) -> Vec<ToolSpec>;

    /// The model reads the error, so it says how to correct the call.
    async fn call(&self, name: &str, arguments: &Value) -> anyhow::Result<String>;

    fn gating(&self, _name: &str) -> Gating {
        Gating::Ask
    }

    /// The output for one of the CLI's hooks. `None` makes the hook fail.
    async fn hook(&self, _event: &Value) -> Option<Value> {
        None
    }
}

/// Serves a run's tools. Each run has its own socket, so a client needs no other identification.
pub async fn serve_socket(listener: UnixListener, tools: Arc<dyn Tools>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Usually the process is out of file descriptors, and gets some back when a run ends.
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        let (reader, writer) = stream.into_split();
        connections.spawn(serve(reader, writer, tools.clone()));
        while connections.try_join_next().is_some() {}
    }
}

/// Calls run concurrently, since one may wait for a person. Returns when the input has ended and all are answered.
pub async fn serve(
    reader: impl AsyncRead + Unpin,
    mut writer: impl AsyncWrite + Unpin,
    tools: Arc<dyn Tools>,
) {
    let mut lines = Lines::new(BufReader::new(reader), MESSAGE_LIMIT);
    let (mut answers, mut is_open) = (JoinSet::new(), true);
    loop {
        tokio::select! {
            line = lines.next(), if is_open => match line {
                Some(line) => drop(answers.spawn(answer(line, tools.clone()))),
                None => is_open = false,
            },
            Some(answer) = answers.join_next() => {
                let Ok(Some(answer)) = answer else { continue };
                if writer.write_all(format!("{answer}\n").as_bytes()).await.and(writer.flush().await).is_err() {
                    return;
                }
            }
            else => return,
        }
    }
}

async fn answer(line: Line, tools: Arc<dyn Tools>) -> Option<Value> {
    let error = |id: &Value, code: i32, message: String| json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}});
    let request: Value = match line {
        Line::Whole(bytes) if bytes.trim_ascii().is_empty() => return None,
        Line::Whole(bytes) => match blocking::if_large(bytes.len(), move || json::parse(&bytes)).await {
            Ok((request, true)) => request,
            Ok((part, false)) => {
                return Some(error(&part["id"], -32600, "the message holds too many values".into()));
            }
            Err(cause) => return Some(error(&Value::Null, -32700, cause.to_string())),
        },
        Line::TooLong(_) => {
            return Some(error(
                &Value::Null,
                -32600,
                format!("a message is at most {}", words::bytes(MESSAGE_LIMIT as u64)),
            ));
        }
    };
    let (id, params) = (request.get("id")?, &request["params"]);
    let (method, named_version) = (request["method"].as_str()?, params["_meta"].get(VERSION_KEY));
    if let Some(version) = named_version.filter(|version| *version != STATELESS_VERSION) {
        let mut refusal = error(id, -32022, "unsupported protocol version".into());
        refusal["error"]["data"] = json!({"supported": [STATELESS_VERSION], "requested": version});
        return Some(refusal);
    }
    let server = json!({"name": "agent-worker", "version": env!("CARGO_PKG_VERSION")});
    let mut result = match method {
        "server/discover" => json!({
            "supportedVersions": [STATELESS_VERSION],
            "capabilities": {"tools": {}},
            "_meta": {"io.modelcontextprotocol/serverInfo": server},
        }),
        "initialize" => json!({
            "protocolVersion": VERSIONS.into_iter().find(|version| params["protocolVersion"] == *version).unwrap_or(VERSIONS[0]),
            "capabilities": {"tools": {}},
            "serverInfo": server,
        }),
        HOOK_METHOD => json!(tools.hook(params).await),
        "ping" => json!({}),
        "tools/list" => json!({"tools": tools.list().into_iter().map(describe).collect::<Vec<_>>()}),
        "tools/call" => {
            let answer = tools.call(params["name"].as_str().unwrap_or_default(), &params["arguments"]).await;
            let is_error = answer.is_err();
            let text = secrets::mask(&answer.unwrap_or_else(|error| format!("{error:#}")));
            json!({"content": [{"type": "text", "text": text}], "isError": is_error})
        }
        method => {
            return Some(error(id, -32601, format!("unknown method {}", super::text::cut::line(method, 80))));
        }
    };
    if named_version.is_some() && result.is_object() {
        result["resultType"] = "complete".into();
        if matches!(method, "server/discover" | "tools/list") {
            (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
        }
    }
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

fn describe(tool: ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "inputSchema": tool.schema, "annotations": {"readOnlyHint": tool.read_only}})
}

/// The method by which a hook reaches the approval gate, on the same socket as the tools.
pub const HOOK_METHOD: &str = "worker/hook";

#[cfg(test)]
mod tests {
    use super::*;

    struct NoTools;

    #[async_trait]
    impl Tools for NoTools {
        fn list(&self) -> Vec<ToolSpec> {
            Vec::new()
        }

        async fn call(&self, _: &str, _: &Value) -> anyhow::Result<String> {
            unreachable!()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_accept_error_does_not_end_the_server() {
        // A connected socket with input is readable, and every `accept` on it fails.
        let (socket, mut peer) = tokio::net::UnixStream::pair().unwrap();
        peer.write_all(b"x").await.unwrap();
        let socket = std::os::fd::OwnedFd::from(socket.into_std().unwrap());
        let listener = UnixListener::from_std(socket.into()).unwrap();
        assert!(listener.accept().await.is_err());
        let server = serve_socket(listener, Arc::new(NoTools));
        assert!(tokio::time::timeout(Duration::from_secs(5), server).await.is_err());
    }

    #[tokio::test]
    async fn both_the_stateless_revision_and_the_handshake_are_served() {
        let ask = async |method: &str, params: Value| {
            let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
            answer(Line::Whole(request.to_string().into_bytes()), Arc::new(NoTools)).await.unwrap()
        };
        let named = |version: &str| json!({"_meta": {VERSION_KEY: version}});
        let found = ask("server/discover", named("2026-07-28")).await;
        assert_eq!(found["result"]["supportedVersions"], json!(["2026-07-28"]));
        assert_eq!(
            ask("tools/list", named("2026-07-28")).await["result"],
            json!({"tools": [], "resultType": "complete", "ttlMs": 0, "cacheScope": "private"})
        );
        assert_eq!(ask("tools/list", named("2099-01-01")).await["error"]["code"], -32022);
        assert_eq!(ask("tools/list", json!({})).await["result"], json!({"tools": []}));
        let greeted = ask("initialize", json!({"protocolVersion": "2025-06-18"})).await;
        assert_eq!(greeted["result"]["protocolVersion"], "2025-06-18");
    }
}
