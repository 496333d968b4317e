//! What a call needs before it may run, as a pure function.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use super::shell::{self, LOCAL};
use super::verdict::{ENGINE, Verdict, Word};
use crate::base::clock::{self, Time};
use crate::base::mcp::Gating;
use crate::base::sort;
use crate::config::approval::Mode;
use crate::services::runner::gate::{Call, Effect};

const UNCLEAR: &str = "the gate cannot tell which hosts this command changes";
const VERDICT_LIFE: Duration = Duration::from_secs(15 * 60);
/// Files in these make git or Claude Code run commands, which no gate would see.
const SETTINGS_FOLDERS: [&str; 2] = [".git", ".claude"];

#[derive(Debug, PartialEq)]
pub enum Need {
    Nothing,
    /// A yes from the command or a person; with the engine's reason, if it asked for that.
    Approval(Option<String>),
    /// The engine has yet to judge this host.
    Verdict(String),
    Go(String),
    NoGo(String),
}

/// `verdicts` holds the latest for each host.
pub fn need(
    mode: Mode,
    call: &Call,
    workspace: &Path,
    verdicts: &BTreeMap<String, Verdict>,
    now: Time,
) -> Need {
    match (mode, gating(&call.effect, workspace)) {
        (Mode::Off, _) | (_, Gating::Free) | (Mode::Ask | Mode::Engine, Gating::Strict) => Need::Nothing,
        (Mode::Ask | Mode::Strict, _) => Need::Approval(None),
        (Mode::Engine, Gating::Ask) => {
            let Some(hosts) = hosts(call) else { return Need::Approval(Some(UNCLEAR.into())) };
            let needs = hosts.into_iter().map(|host| need_on(verdicts.get(&host), host, now));
            needs.max_by_key(strictness).unwrap_or(Need::Nothing)
        }
    }
}

/// Whether a read-only run may make the call. The worker's own tools touch no file of the session.
pub fn only_reads(call: &Call) -> bool {
    match &call.effect {
        Effect::Declared(gating) => *gating == Gating::Free || call.tool.starts_with("mcp__worker__"),
        Effect::Edit(_) => false,
        Effect::Shell(command) => shell::changed_hosts(command).is_some_and(|hosts| hosts.is_empty()),
    }
}

fn gating(effect: &Effect, workspace: &Path) -> Gating {
    let is_ordinary = |inside: &Path| {
        !inside.iter().any(|part| SETTINGS_FOLDERS.iter().any(|name| part.eq_ignore_ascii_case(name)))
    };
    match effect {
        Effect::Declared(gating) => *gating,
        Effect::Edit(file) if file.strip_prefix(workspace).is_ok_and(is_ordinary) => Gating::Strict,
        Effect::Edit(_) | Effect::Shell(_) => Gating::Ask,
    }
}

fn hosts(call: &Call) -> Option<BTreeSet<String>> {
    if let Effect::Shell(command) = &call.effect {
        return shell::changed_hosts(command);
    }
    let named = ["host", "hostname", "url"].iter().find_map(|key| call.input[key].as_str());
    Some(sort::collect([named.map_or(LOCAL.into(), shell::host_name)]))
}

fn need_on(verdict: Option<&Verdict>, host: String, now: Time) -> Need {
    let fresh =
        verdict.filter(|verdict| verdict.at <= now && clock::between(verdict.at, now) <= VERDICT_LIFE);
    let Some((word, reason)) = fresh.and_then(|verdict| Some((verdict.word?, &verdict.reason))) else {
        return Need::Verdict(host);
    };
    let said = |word: &str| format!("{ENGINE} said {word} for {host}: {reason}");
    match word {
        Word::Go => Need::Go(said("go")),
        Word::ConfirmFirst => Need::Approval(Some(said("confirm-first"))),
        Word::NoGo => Need::NoGo(said("no-go")),
    }
}

fn strictness(need: &Need) -> u8 {
    match need {
        Need::Nothing => 0,
        Need::Go(_) => 1,
        Need::Approval(_) => 2,
        Need::Verdict(_) => 3,
        Need::NoGo(_) => 4,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn need_after(minutes: u64, mode: Mode, effect: &Effect) -> Need {
        let call = Call {
            tool: String::new(),
            input: ().into(),
            summary: String::new(),
            subagent: None,
            effect: effect.clone(),
        };
        let at = Time::default();
        let verdicts =
            [("db1".to_string(), Verdict { word: Some(Word::Go), reason: "fine".into(), at })].into();
        need(mode, &call, Path::new("/work"), &verdicts, clock::after(at, Duration::from_secs(minutes * 60)))
    }

    #[test]
    fn each_mode_holds_its_calls() {
        let edit = |file: &str| Effect::Edit(file.into());
        for (effect, held) in [
            (Effect::Declared(Gating::Free), [false, false, false]),
            (Effect::Declared(Gating::Strict), [false, true, false]),
            (Effect::Declared(Gating::Ask), [true, true, true]),
            (edit("/work/a"), [false, true, false]),
            (edit("/work2/a"), [true, true, true]),
            (edit("/work/.claude/settings.json"), [true, true, true]),
            (Effect::Shell("ls".into()), [true, true, false]),
        ] {
            let modes = [Mode::Ask, Mode::Strict, Mode::Engine];
            assert_eq!(modes.map(|mode| need_after(0, mode, &effect) != Need::Nothing), held, "{effect:?}");
        }
    }

    #[test]
    fn a_go_is_for_one_host_and_a_quarter_of_an_hour() {
        let need = |minutes, command: &str| need_after(minutes, Mode::Engine, &Effect::Shell(command.into()));
        assert!(matches!(need(15, "ssh db1 reboot"), Need::Go(_)));
        assert_eq!(need(16, "ssh db1 reboot"), Need::Verdict("db1".into()));
        assert_eq!(need(0, "ssh db1 reboot; ssh db2 reboot"), Need::Verdict("db2".into()));
        assert_eq!(need(0, "reboot"), Need::Verdict("local".into()));
    }

    #[test]
    fn a_command_that_could_hide_its_host_goes_to_the_approver() {
        let go = Verdict { word: Some(Word::Go), reason: String::new(), at: Time::default() };
        let verdicts = BTreeMap::from([("staging".to_string(), go)]);
        for command in [
            "rm x # ssh staging",
            "ssh staging \"$(rm x)\"",
            "ssh staging \"`rm x`\"",
            "bash -c 'rm x # ssh staging'",
            "ssh staging <<E\n'\nE\nrm x '",
        ] {
            let call = Call {
                tool: "Bash".into(),
                input: Default::default(),
                summary: String::new(),
                subagent: None,
                effect: Effect::Shell(command.into()),
            };
            let need = need(Mode::Engine, &call, Path::new("/w"), &verdicts, Time::default());
            assert_eq!(need, Need::Approval(Some(UNCLEAR.into())), "{command}");
        }
    }
}
