//! The model that the real Claude Code talks to in tests: scripts, and a log of what it was asked.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::reply::{Reply, journal, say, write};
use super::scripted_model::{Request, ScriptedModel, text_of};
use super::wait::wait_for;

/// What a session without a script writes, journals and says.
pub const DEFAULT_FILE: &str = "result.txt";
pub const DEFAULT_ENTRY: &str = "Wrote the result";
pub const DEFAULT_SUMMARY: &str = "The result is written.";

type Responder = Box<dyn FnMut(&Request) -> Option<Reply> + Send>;

/// A request goes to the first script or responder that has a reply for it. A session that no script is
/// meant for behaves well: it writes `DEFAULT_FILE`, journals and ends. One whose script has run out ends.
pub struct Model {
    server: ScriptedModel,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    responders: Vec<Responder>,
    cues: Vec<String>,
    requests: Vec<Request>,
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
            0 => write(DEFAULT_FILE, "done\n"),
            1 => journal(DEFAULT_ENTRY, "It is in result.txt."),
            _ => say(DEFAULT_SUMMARY),
        }
    }
}

impl Model {
    pub fn start() -> Model {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let server = ScriptedModel::start(move |request| {
            let reply = shared.lock().unwrap().reply_to(&request);
            reply.send(request)
        });
        Model { server: server.unwrap(), state }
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
        let (cue, mut steps) = (cue.to_string(), VecDeque::from_iter(steps));
        self.state.lock().unwrap().cues.push(cue.clone());
        self.respond_with(move |request| match steps.front() {
            _ if !request.conversation().contains(&cue) => None,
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
    }

    /// Oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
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

    pub fn session_id(&self) -> &str {
        self.header("x-claude-code-session-id").unwrap()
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

    /// The worker's first message, without what Claude Code puts around it.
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
        format!("{:?}\n{}", self.headers, self.body)
    }

    fn blocks(&self) -> impl Iterator<Item = &Value> {
        self.messages().iter().flat_map(|message| match &message["content"] {
            Value::Array(blocks) => blocks.as_slice(),
            text => std::slice::from_ref(text),
        })
    }
}
