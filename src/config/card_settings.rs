//! What a card may choose for its own task, held against the operator's settings.

use std::time::Duration;

use super::runners::Provider;
use super::session_settings::SessionSettings;
use super::table::{parse_duration, parse_flag};
use crate::base::text::{cut, words};

/// The keys that a card may set.
pub const KEYS: [&str; 7] = ["runner", "model", "base", "plan", "max_cost_usd", "max_turns", "timeout"];
/// Tools, permissions and commands. A board passes them on only so that the report can refuse them.
pub const OPERATOR_KEYS: [&str; 13] = [
    "allowed_tools",
    "permission_mode",
    "add_dirs",
    "mcp_servers",
    "expose_token",
    "engines",
    "approval",
    "sandbox",
    "isolation",
    "copy",
    "setup",
    "check",
    "after",
];
const NAME_LIMIT: usize = 200;

/// Keys with their values as typed, whatever the board calls them.
pub type Pairs = [(String, String)];

/// The card's settings that count, and a sentence for each that does not.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CardSettings {
    pub model: Option<String>,
    pub base: Option<String>,
    pub plan: bool,
    runners: Vec<Provider>,
    max_cost_usd: Option<f64>,
    max_turns: Option<u32>,
    timeout: Option<Duration>,
    used: Vec<(String, String)>,
    refused: Vec<String>,
}

impl CardSettings {
    /// `must_plan` is the operator's `plan`.
    pub fn choose(pairs: &Pairs, operator: &SessionSettings, must_plan: bool) -> CardSettings {
        let mut card = CardSettings { plan: must_plan, ..CardSettings::default() };
        for (key, value) in pairs {
            let (key, value) = (words::fold(key), value.trim());
            let shown = cut::line(value, 60).replace('`', "'");
            let is_repeated =
                pairs.iter().any(|(other, its)| words::same(other, &key) && its.trim() != value);
            if OPERATOR_KEYS.contains(&key.as_str()) {
                card.refuse(&key, "a card cannot set tools, permissions or commands");
            } else if !KEYS.contains(&key.as_str()) || value.is_empty() {
                continue;
            } else if is_repeated {
                card.refuse(&key, "it has several values");
            } else if let Err(why) = card.take(&key, value, operator) {
                card.refuse(&format!("{key}: {shown}"), &why);
            } else {
                card.used.push((key, shown));
            }
        }
        card
    }

    fn take(&mut self, key: &str, value: &str, operator: &SessionSettings) -> Result<(), String> {
        let above = |limit: String| Err(format!("a card cannot raise the limit of {limit}"));
        match key {
            "runner" => {
                let listed = |name| Provider::named(name).filter(|runner| operator.runners.contains(runner));
                let named: Option<Vec<_>> = value.trim_matches(['[', ']']).split(',').map(listed).collect();
                let names: Vec<_> = operator.runners.iter().map(|runner| runner.name()).collect();
                let unlisted = || format!("`tasks.runner` lists only {}", names.join(" and "));
                self.runners = super::runners::distinct(named.ok_or_else(unlisted)?);
            }
            "model" => {
                let name = model(value).ok_or("it is not a model's name, such as haiku")?;
                if super::runners::is_for_none(&name, &operator.runners) {
                    return Err("it is a model of Claude's, and `tasks.runner` lists only codex".into());
                }
                self.model = Some(name);
            }
            "base" => self.base = Some(base(value).ok_or("it is not the name of a branch, tag or commit")?),
            "plan" => match parse_flag(value).ok_or("it is not true or false")? {
                false if self.plan => return Err("`tasks.plan` requires a plan".into()),
                plan => self.plan = plan,
            },
            "max_cost_usd" => {
                let usd = value.trim_start_matches('$').parse().ok();
                let usd = usd.filter(|usd| (0.0001..=1e6).contains(usd));
                let usd: f64 = usd.ok_or("it is not an amount above zero, such as 2.50")?;
                match operator.max_cost_usd {
                    Some(limit) if usd > limit => return above(format!("${limit}")),
                    _ => self.max_cost_usd = Some(usd),
                }
            }
            "max_turns" => {
                let turns = value.strip_suffix(".0").unwrap_or(value).parse().ok().filter(|turns| *turns > 0);
                match turns.ok_or("it is not a whole number above zero")? {
                    turns if turns > operator.max_turns => return above(operator.max_turns.to_string()),
                    turns => self.max_turns = Some(turns),
                }
            }
            _ => {
                let span = parse_duration(value).filter(|span| !span.is_zero());
                match span.ok_or("it is not a duration with its unit, such as 30m")? {
                    span if span > operator.timeout => return above(words::duration(operator.timeout)),
                    span => self.timeout = Some(span),
                }
            }
        }
        Ok(())
    }

    fn refuse(&mut self, what: &str, why: &str) {
        self.refused.push(format!("Not used from the card: `{what}`, since {why}."));
    }

    /// For a `base` that the workspace cannot follow.
    pub fn refuse_base(&mut self, why: &str) {
        if let Some(base) = self.base.take() {
            self.used.retain(|(key, _)| key != "base");
            self.refuse(&format!("base: {base}"), why);
        }
    }

    pub fn apply(&self, settings: &mut SessionSettings) {
        if let Some(model) = &self.model {
            settings.operator_model = settings.model.replace(model.clone());
        }
        settings.narrow_runners(&self.runners);
        settings.max_cost_usd = self.max_cost_usd.or(settings.max_cost_usd);
        settings.max_turns = self.max_turns.unwrap_or(settings.max_turns);
        settings.timeout = self.timeout.unwrap_or(settings.timeout);
    }

    /// For the report. Empty for a card without settings.
    pub fn notes(&self) -> Vec<String> {
        let used: Vec<_> = self.used.iter().map(|(key, value)| format!("`{key}: {value}`")).collect();
        let used = (!used.is_empty()).then(|| format!("Used from the card: {}.", used.join(", ")));
        used.into_iter().chain(self.refused.clone()).collect()
    }
}

/// The settings of a task with this card.
pub fn applied(pairs: &Pairs, mut operator: SessionSettings) -> SessionSettings {
    CardSettings::choose(pairs, &operator, false).apply(&mut operator);
    operator
}

/// It starts with a letter or a digit, so that no program takes it for an option.
fn is_name(text: &str, punctuation: &str) -> bool {
    text.len() <= NAME_LIMIT
        && text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || punctuation.contains(c))
}

/// An alias such as `Haiku` is spelled in lower case.
fn model(text: &str) -> Option<String> {
    let is_alias = text.chars().all(|c| c.is_ascii_alphabetic());
    (text.is_ascii() && is_name(text, "-_.:/@[]"))
        .then(|| if is_alias { text.to_lowercase() } else { text.into() })
}

fn base(text: &str) -> Option<String> {
    (is_name(text, "-_./+#") && !text.contains("..")).then(|| text.into())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::config::task_settings::TaskSettings;
    use crate::config::yaml::Node;

    fn operator() -> SessionSettings {
        let defaults = TaskSettings::read(Path::new("f"), "", &Node::Null).unwrap().session;
        SessionSettings { max_cost_usd: Some(5.0), ..defaults }
    }

    fn choose(pairs: &[(&str, &str)], must_plan: bool) -> CardSettings {
        let pairs: Vec<_> = pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        CardSettings::choose(&pairs, &operator(), must_plan)
    }

    #[test]
    fn a_card_lowers_limits() {
        let pairs = [("Model", " Haiku "), ("max cost usd", "$2"), ("max_turns", "7"), ("timeout", "10M")];
        let mut settings = operator();
        choose(&pairs, false).apply(&mut settings);
        assert_eq!(
            (
                settings.model.as_deref(),
                settings.max_cost_usd,
                settings.max_turns,
                settings.timeout.as_secs()
            ),
            (Some("haiku"), Some(2.0), 7, 600)
        );
        assert_eq!(choose(&[("colour", "red"), ("model", "")], false), CardSettings::default());
    }

    #[test]
    fn a_card_chooses_among_the_runners_and_each_keeps_its_model() {
        let both =
            SessionSettings { runners: Provider::ALL.into(), model: Some("gpt-5".into()), ..operator() };
        let with = |key: &str, value: &str| applied(&[(key.into(), value.into())], both.clone());
        let claude = with("Runner", " Claude ");
        assert_eq!((claude.model_on(Provider::Claude), claude.runners), (None, vec![Provider::Claude]));
        assert_eq!(with("runner", "[codex, claude]").runners, [Provider::Codex, Provider::Claude]);
        let models = Provider::ALL.map(|runner| with("model", "haiku").model_on(runner).unwrap());
        assert_eq!(models, ["haiku", "gpt-5"]);
    }

    #[test]
    fn what_is_refused_changes_nothing_and_is_named() {
        for (key, value) in [
            ("max_cost_usd", "5.01"),
            ("max_cost_usd", "NaN"),
            ("max_cost_usd", "-1"),
            ("max_turns", "101"),
            ("max_turns", "0"),
            ("timeout", "3h"),
            ("timeout", "30"),
            ("model", "--dangerously-skip-permissions"),
            ("model", "haiku --tools Bash"),
            ("base", "--upload-pack=x"),
            ("base", "main:refs/heads/x"),
            ("base", "a..b"),
            ("base", "*"),
            ("runner", "codex"),
            ("plan", "false"),
            ("plan", "Q3 roadmap"),
            ("check", "[true]"),
        ] {
            let card = choose(&[(key, value)], true);
            assert!(card.notes().concat().starts_with(&format!("Not used from the card: `{key}")), "{value}");
            let nothing = CardSettings { plan: true, ..CardSettings::default() };
            assert_eq!(CardSettings { refused: Vec::new(), ..card }, nothing);
        }
        assert_eq!(choose(&[("model", "opus"), ("model", "haiku")], false).model, None);
    }
}
