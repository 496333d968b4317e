//! The pinned Claude Code, and a fake for what the real one cannot be made to do.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub fn real_claude() -> PathBuf {
    let packages = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/claude/node_modules/@anthropic-ai");
    let mut binaries = std::fs::read_dir(packages)
        .into_iter()
        .flatten()
        .flatten()
        .map(|package| package.path().join("claude"));
    binaries.find(|binary| binary.is_file()).expect("Claude Code is not in .tools; scripts/test.sh gets it")
}

/// A shell script that answers the worker's control requests, and runs `on_prompt` for each message.
/// Give it to `World::use_claude`.
pub fn fake_claude(on_prompt: &str) -> String {
    let answer = json!({
        "account": {"tokenSource": "CLAUDE_CODE_OAUTH_TOKEN", "apiProvider": "firstParty"},
        "effective": {}, "sources": [], "errors": [],
    });
    format!(
        r#"[ "$1" = --version ] && {{ echo '2.1.358 (Claude Code)'; exit; }}
while IFS= read -r line; do
  case $line in
    *'"type":"control_request"'*)
      id=${{line#*'"request_id":"'}}
      printf '{{"type":"control_response","response":{{"subtype":"success","request_id":"%s","response":%s}}}}\n' \
        "${{id%%'"'*}}" '{answer}' ;;
    *) {on_prompt} ;;
  esac
done
"#
    )
}

/// The shell command that prints this event.
pub fn emit(event: &Value) -> String {
    format!("printf '%s\\n' '{}'", event.to_string().replace('\'', r"'\''"))
}
