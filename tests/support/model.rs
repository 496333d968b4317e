//! The model that the real Claude Code and Codex talk to in tests: scripts, and a log of what it was asked.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;

use super::chatgpt::Account;
use super::codex::Runner;
use super::loopback::LoopbackServer;
use super::reply::{Reply, journal, say, write};
use super::scripted_model::{self, Request, text_of};
use super::tls::TlsFront;
use super::wait::wait_for;
use super::{codex_model, responses};

/// What a session without a script writes, journals and says.
pub const DEFAULT_FILE: &str = "result.txt";
pub const DEFAULT_ENTRY: &str = "Wrote the result";
pub const DEFAULT_SUMMARY: &str = "The result is written.";

type Responder = Box<dyn FnMut(&Request) -> Option<Reply> + Send>;

/// A request goes to the first script or responder that has a reply for it. A session that no script is
/// meant for behaves well: it writes `DEFAULT_FILE`, journals and ends. One whose script has run out ends.
pub struct Model {
    server: LoopbackServer,
    tls: OnceLock<TlsFront>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    responders: Vec<Responder>,
    cues: Vec<String>,
    requests: Vec<Request>,
    heads: Vec<String>,
    scripted_runners: Vec<Runner>,
}

impl State {
    fn reply_to(&mut self, request: &Request) -> Reply {
        self.requests.push(request.clone());
        if let Some(reply) = self.responders.iter_mut().find_map(|respond| respond(request)) {
            return reply;
        }
        let conversation = request.conversation();
        match request.turn() {
            _ if self.cues.iter().any(|cue| conversation.contains(cue)) => say("Done."),
            _ if self.scripted_runners.contains(&request.runner()) => say("Done."),
            0 => write(DEFAULT_FILE, "done\n"),
            1 => journal(DEFAULT_ENTRY, "It is in result.txt."),
            _ => say(DEFAULT_SUMMARY),
        }
    }
}

impl Model {
    pub fn start() -> Model {
        let state = Arc::new(Mutex::new(State::default()));
        let (shared, account) = (state.clone(), Account::default());
        let reply = move |request: Request| {
            let reply = shared.lock().unwrap().reply_to(&request);
            reply.send(request)
        };
        let claude = scripted_model::routes(reply.clone());
        let (account_routes, shared) = (account.routes(), state.clone());
        let codex = codex_model::routes(move |request| {
            let (response, account) = (reply(responses::as_messages(&request)), account.clone());
            async move {
                let response = response.await;
                account.note(&response);
                response
            }
        });
        let record = axum::middleware::map_request(move |request: axum::extract::Request| {
            let head = format!("{} {} {:?}", request.method(), request.uri(), request.headers());
            shared.lock().unwrap().heads.push(head);
            async { request }
        });
        let routes = claude.merge(codex).merge(account_routes).layer(record);
        Model { server: LoopbackServer::start(routes).unwrap(), tls: OnceLock::new(), state }
    }

    /// The same server over HTTPS.
    pub(super) fn tls(&self) -> &TlsFront {
        self.tls.get_or_init(|| TlsFront::start(self.url()))
    }

    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// One step for each request, in order, whichever session asks.
    pub fn script(&self, steps: impl IntoIterator<Item = Reply>) {
        self.script_for("", steps);
    }

    /// The same, for conversations that hold `cue`, such as a task's title.
    pub fn script_for(&self, cue: &str, steps: impl IntoIterator<Item = Reply>) {
        let cue = cue.to_string();
        self.state.lock().unwrap().cues.push(cue.clone());
        self.script_when(move |request| request.conversation().contains(&cue), steps);
    }

    /// The same, for the sessions of one runner.
    pub fn script_on(&self, runner: Runner, steps: impl IntoIterator<Item = Reply>) {
        self.state.lock().unwrap().scripted_runners.push(runner);
        self.script_when(move |request| request.runner() == runner, steps);
    }

    fn script_when(
        &self,
        applies: impl Fn(&Request) -> bool + Send + 'static,
        steps: impl IntoIterator<Item = Reply>,
    ) {
        let mut steps = VecDeque::from_iter(steps);
        self.respond_with(move |request| match steps.front() {
            _ if !applies(request) => None,
            Some(step) if step.repeats => Some(step.clone()),
            _ => steps.pop_front(),
        });
    }

    /// For replies that depend on the request. `None` passes it on.
    pub fn respond_with(&self, respond: impl FnMut(&Request) -> Option<Reply> + Send + 'static) {
        self.state.lock().unwrap().responders.push(Box::new(respond));
    }

    pub fn forget_scripts(&self) {
        let mut state = self.state.lock().unwrap();
        state.responders.clear();
        state.cues.clear();
        state.scripted_runners.clear();
    }

    /// Oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn requests_on(&self, runner: Runner) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.runner() == runner).collect()
    }

    /// The method, path and headers of everything that reached the server, questions about the account included.
    pub fn heads(&self) -> Vec<String> {
        self.state.lock().unwrap().heads.clone()
    }

    #[track_caller]
    pub fn last_request(&self) -> Request {
        self.requests().pop().expect("the model was asked nothing")
    }

    /// The first request whose conversation holds `text`, as soon as there is one.
    #[track_caller]
    pub fn wait_for_request(&self, text: &str) -> Request {
        wait_for(&format!("the model is sent `{text}`"), || {
            let state = self.state.lock().unwrap();
            state.requests.iter().find(|request| request.conversation().contains(text)).cloned()
        })
    }
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn runner(&self) -> Runner {
        if self.body["input"].is_array() { Runner::Codex } else { Runner::Claude }
    }

    pub fn session_id(&self) -> &str {
        self.header("x-claude-code-session-id").or(self.header("thread-id")).unwrap()
    }

    pub fn system(&self) -> String {
        text_of(&self.body["system"])
    }

    /// Of its body.
    pub fn bytes(&self) -> usize {
        self.body.to_string().len()
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        self.body["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str()).collect()
    }

    /// The worker's first message, without what the CLI puts around it.
    #[track_caller]
    pub fn prompt(&self) -> String {
        let is_prompt = |text: &String| text.contains("<output-discipline>");
        self.blocks().map(text_of).find(is_prompt).expect("the request has no prompt")
    }

    /// Oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        self.blocks().filter(|block| block["type"] == "tool_result").map(text_of).collect()
    }

    /// Headers and body, to search for what must be in neither.
    pub fn everything(&self) -> String {
        let mut body = self.body.clone();
        if self.runner() == Runner::Codex {
            body.as_object_mut().unwrap().retain(|key, _| key != "system" && key != "messages");
        }
        format!("{:?}\n{body}", self.headers)
    }

    fn blocks(&self) -> impl Iterator<Item = &Value> {
        self.messages().iter().flat_map(|message| match &message["content"] {
            Value::Array(blocks) => blocks.as_slice(),
            text => std::slice::from_ref(text),
        })
    }
}
