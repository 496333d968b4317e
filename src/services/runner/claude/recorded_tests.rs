//! Every capture of the real CLI gets the right ending. `CLAUDE_SAMPLES_DIR` names their folder.

use std::path::PathBuf;

use serde_json::Value;

use super::child::ending_without_result;
use super::event::Event;
use crate::base::process::Exit;
use crate::model::Ending;
use crate::services::runner::Progress;

fn expected(case: &str) -> Option<&'static str> {
    Some(match case {
        "success" | "success_stream" | "success_array" | "overage" | "model_fallback" | "denied_tool" => {
            "Finished"
        }
        "interrupt_then_continue" | "injected_message" | "background_two_results" | "resume_after_kill" => {
            "Finished"
        }
        "stop_hook_cap" | "structured_output" => "Finished",
        "max_turns" => "TurnLimit",
        "max_budget" => "CostLimit",
        "auth_401" | "not_logged_in" | "billing_error" => "LoginRefused",
        "usage_limit" => "UsageLimit { resets_at: Some(2026-12-25T09:53:05Z)",
        "usage_limit_weekly" => "UsageLimit { resets_at: None",
        "throttled_429" | "overloaded_529" | "server_500" | "server_hang" | "connection_refused" => {
            "Fault(Api"
        }
        "model_not_found" => "Fault(UnknownModel",
        "prompt_too_long" | "refusal" => "Failed",
        "sigterm" | "sigint" => "Fault(CliCrash",
        "resume_unknown" => "SessionLost",
        "session_id_in_use" | "slash_command_noop" | "bypass_as_root" | "preflight_bad_settings" => {
            "Fault(CliStart"
        }
        "auth_status_logged_in" | "auth_status_logged_out" => return None,
        unknown => panic!("no expected ending for {unknown}"),
    })
}

#[test]
#[ignore = "needs CLAUDE_SAMPLES_DIR"]
fn recorded_streams_have_typed_endings() {
    let folder = PathBuf::from(std::env::var("CLAUDE_SAMPLES_DIR").unwrap());
    let index: Vec<Value> =
        serde_json::from_slice(&std::fs::read(folder.join("index.json")).unwrap()).unwrap();
    assert!(index.len() > 30);
    for capture in index {
        let case = capture["case"].as_str().unwrap();
        let Some(expected) = expected(case) else { continue };
        let progress = match capture["stdout"].as_str() {
            Some(name) if name.ends_with(".json") => {
                let mut progress = Progress::default();
                Event::parse(&std::fs::read(folder.join(name)).unwrap())
                    .iter()
                    .for_each(|event| progress.take(event));
                progress
            }
            Some(name) => Progress::replay(&folder.join(name)),
            None => Progress::default(),
        };
        let exit = Exit::Code(capture["exit"].as_i64().unwrap() as i32);
        let stderr = capture["stderr"].as_str().unwrap_or_default();
        let ending: Ending =
            progress.ending.clone().unwrap_or_else(|| ending_without_result(&progress, Some(exit), stderr));
        assert!(format!("{ending:?}").starts_with(expected), "{case}: {ending:?}");
    }
}
