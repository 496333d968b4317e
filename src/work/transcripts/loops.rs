//! The loops of one conversation: three or more calls with one signature, and no change between them.

use std::collections::HashMap;
use std::path::Path;

use serde::Serialize;

use crate::base::text::{cut, secrets, words};
use crate::services::runner::claude::event::{ToolCall, ToolResult};
use crate::services::runner::claude::signature::{Effect, Signature};
use crate::services::runner::claude::transcript::Step;

const FEWEST_CALLS: usize = 3;
const BYTES_PER_TOKEN: usize = 4;
/// Beyond this many open calls or signatures, the finder starts afresh.
const MOST_TRACKED: usize = 10_000;
const SHOWN: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Error,
    Refetch,
}

#[derive(Debug)]
pub struct Streak {
    /// The same for a signature on every night and host.
    pub key: String,
    pub kind: Kind,
    pub signature: String,
    pub calls: usize,
    /// Of every call but the first, which was needed.
    pub tokens: usize,
    pub error: Option<String>,
    effect: Effect,
}

struct Asked {
    key: String,
    signature: Signature,
    bytes: usize,
}

#[derive(Default)]
pub struct Finder {
    asked: HashMap<String, Asked>,
    open: HashMap<(String, Kind), Streak>,
    loops: Vec<Streak>,
}

impl Finder {
    pub fn take(&mut self, step: Step, cwd: &Path) {
        match step {
            Step::Answer { calls, .. } => calls.into_iter().for_each(|call| self.ask(call, cwd)),
            Step::Results(results) => results.iter().for_each(|result| self.answer(result)),
            // A person may have changed anything meanwhile, and a summary has dropped the earlier results.
            Step::Prompt(_) | Step::Compacted => self.end(|_| true),
        }
        if self.asked.len().max(self.open.len()) > MOST_TRACKED {
            self.asked.clear();
            self.end(|_| true);
        }
    }

    pub fn finish(mut self) -> Vec<Streak> {
        self.end(|_| true);
        self.loops
    }

    fn ask(&mut self, call: ToolCall, cwd: &Path) {
        let mut signature = Signature::of(&call, cwd);
        let key = format!("waste-{}", words::digest(&signature.text, 16));
        signature.text = cut::line(&signature.text, SHOWN);
        self.asked.insert(call.id, Asked { key, signature, bytes: call.input.to_string().len() });
    }

    fn answer(&mut self, result: &ToolResult) {
        let Some(Asked { key, signature, bytes }) = self.asked.remove(&result.id) else { return };
        let Signature { text, effect } = signature;
        match (&effect, result.is_error) {
            (Effect::EditsFile(edited), false) => {
                return self
                    .end(|streak| !matches!(&streak.effect, Effect::ReadsFile(read) if read != edited));
            }
            (Effect::Writes, false) => return self.end(|_| true),
            // `sed -i … && make` fails, and has written all the same.
            (Effect::Writes, true) | (Effect::Unknown, false) => self.end(|streak| streak.key != key),
            _ => {}
        }
        let kind = if result.is_error { Kind::Error } else { Kind::Refetch };
        if kind == Kind::Refetch {
            self.end(|streak| streak.key == key && streak.kind == Kind::Error);
        }
        let streak = self.open.entry((key.clone(), kind)).or_insert_with(|| Streak {
            key,
            kind,
            signature: text,
            calls: 0,
            tokens: 0,
            error: None,
            effect,
        });
        streak.calls += 1;
        if streak.calls > 1 {
            streak.tokens += (bytes + result.text.len()).div_ceil(BYTES_PER_TOKEN);
            streak.error = result.is_error.then(|| cut::line(&secrets::mask(&result.text), SHOWN));
        }
    }

    fn end(&mut self, is_over: impl Fn(&Streak) -> bool) {
        let ended = self.open.extract_if(|_, streak| is_over(streak)).map(|(_, streak)| streak);
        self.loops.extend(ended.filter(|streak| streak.calls >= FEWEST_CALLS));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Calls are `Tool target`, with `!` before one that fails, and `>` is a person's prompt.
    fn loops(calls: &str) -> Vec<(Kind, usize)> {
        let mut finder = Finder::default();
        for call in calls.split(", ") {
            let Some((name, target)) = call.trim_start_matches('!').split_once(' ') else {
                finder.take(Step::Prompt(String::new()), Path::new("/w"));
                continue;
            };
            let input = json!({if name == "Bash" { "command" } else { "file_path" }: target});
            finder.ask(ToolCall { id: "1".into(), name: name.into(), input }, Path::new("/w"));
            finder.answer(&ToolResult {
                id: "1".into(),
                text: "text".into(),
                is_error: call.starts_with('!'),
            });
        }
        finder.finish().iter().map(|streak| (streak.kind, streak.calls)).collect()
    }

    #[test]
    fn three_calls_without_a_change_are_a_loop() {
        assert_eq!(loops("Read a, Bash ls, Read a, Edit b, Read a"), [(Kind::Refetch, 3)]);
        assert_eq!(loops("!Bash make, Read a, !Bash make | tail, !Edit a, !Bash make"), [(Kind::Error, 3)]);
        assert_eq!(loops("!Edit a, Read a, !Edit a, !Edit a, !Edit a, Edit a"), [(Kind::Error, 4)]);
    }

    #[test]
    fn work_after_a_change_is_no_loop() {
        for calls in [
            "Read a, Read a",
            "Read a, Edit a, Read a, Edit a, Read a, Edit a",
            "!Bash make, Edit a, !Bash make, Write b, !Bash make",
            "!Bash make, Bash python fix.py, !Bash make, !Bash sed -i s/a/b/ a && false, !Bash make",
            "Bash git status, >, Bash git status, >, Bash git status",
            "!Bash make, !Bash make, Bash make, !Bash make",
        ] {
            assert_eq!(loops(calls), [], "{calls}");
        }
    }
}
