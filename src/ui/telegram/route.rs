//! Decides what an update from a known person asks for.

use std::time::Duration;

use super::commands;
use crate::base::clock::{self, Time};
use crate::model::{About, Incoming, Outgoing, Person};

/// Telegram keeps messages for a day while the worker is off, and a `/pause` that old is no longer meant.
const STALE_AFTER: Duration = Duration::from_secs(3600);

const FORWARDED: &str = "I do not act on forwarded messages. Say it in your own words.";
const STALE: &str =
    "This reached me over an hour late, so I did nothing. Send it again if you still want it.";
const UNKNOWN: &str = "I no longer know what that message was about, so I did nothing.";
const UNREADABLE: &str = "I can read only text and images, so I did nothing with that message.";

#[derive(Debug, PartialEq)]
pub enum Intent<'a> {
    Command {
        name: String,
        rest: String,
    },
    /// A press is a reply with the button's word.
    Reply {
        to: &'a Outgoing,
        text: String,
    },
    Chat,
    Refuse(&'static str),
}

/// `replied` is the message that the update replies to, or whose button it names.
pub fn intent<'a>(
    update: &Incoming,
    person: &Person,
    replied: Option<&'a Outgoing>,
    now: Time,
) -> Intent<'a> {
    let replied = replied.filter(|to| to.is_for(person));
    if let Some(press) = &update.press {
        let word = |to: &'a Outgoing| Some((to, to.buttons.get(press.button()?.1)?.word.clone()));
        return replied
            .and_then(word)
            .map_or(Intent::Refuse(UNKNOWN), |(to, text)| Intent::Reply { to, text });
    } else if update.is_forwarded {
        return Intent::Refuse(FORWARDED);
    } else if update.text.trim().is_empty() && update.image.is_none() {
        return Intent::Refuse(UNREADABLE);
    }
    // A reply to a request is safe at any age, since it names what it decides.
    let is_answer = replied.is_some_and(|to| matches!(to.about, About::Request { .. }));
    let is_stale = !update.is_repeat && clock::between(update.sent_at, now) > STALE_AFTER;
    // A reply may well start with a path, such as `/tmp`.
    let command = command(&update.text).filter(|(name, _)| replied.is_none() || commands::exists(name));
    match (command, replied) {
        (None, Some(to)) if is_answer => Intent::Reply { to, text: update.text.clone() },
        _ if is_stale => Intent::Refuse(STALE),
        (Some((name, rest)), _) => Intent::Command { name, rest: rest.into() },
        (None, Some(to)) => Intent::Reply { to, text: update.text.clone() },
        (None, None) if update.reply_to.is_some() => Intent::Refuse(UNKNOWN),
        (None, None) => Intent::Chat,
    }
}

/// The name, in lower case, and the rest of `/name rest` or `/name@bot rest`.
pub fn command(text: &str) -> Option<(String, &str)> {
    let text = text.trim().strip_prefix('/')?;
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let name = word.split('@').next()?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| (name.to_lowercase(), rest.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Button, Press};

    const NOW: Time = Time::UNIX_EPOCH;

    fn said(text: &str) -> Incoming {
        Incoming { text: text.into(), sent_at: NOW, ..Incoming::default() }
    }

    fn approval() -> Outgoing {
        let (about, buttons) = (About::Request { id: 1 }, vec![Button::new("Allow", "yes")]);
        Outgoing { org: Some("acme".into()), about, buttons, ..Outgoing::new(7, "May I?") }
    }

    #[test]
    fn a_command_is_a_word_after_a_slash() {
        assert_eq!(command(" /Task@my_bot\nFix it "), Some(("task".into(), "Fix it")));
        assert_eq!(["/etc/hosts is wrong", "/", "a /task"].map(command), [None, None, None]);
    }

    #[test]
    fn a_press_is_a_reply_if_the_button_exists_and_the_org_is_theirs() {
        let (to, anyone) = (approval(), Person::default());
        let press = |index| Incoming {
            press: Some(Press { data: to.button_data(index), ..Press::default() }),
            ..said("")
        };
        assert_eq!(intent(&press(0), &anyone, Some(&to), NOW), Intent::Reply { to: &to, text: "yes".into() });
        assert_eq!(intent(&press(1), &anyone, Some(&to), NOW), Intent::Refuse(UNKNOWN));
        let outsider = Person { orgs: Some(vec!["other".into()]), ..anyone };
        assert_eq!(intent(&press(0), &outsider, Some(&to), NOW), Intent::Refuse(UNKNOWN));
        let typed = Incoming { reply_to: Some(1), ..said("yes") };
        assert_eq!(intent(&typed, &outsider, Some(&to), NOW), Intent::Refuse(UNKNOWN));
    }

    #[test]
    fn of_old_messages_only_answers_and_begun_ones_count() {
        let (to, person, late) = (approval(), Person::default(), NOW + chrono::TimeDelta::hours(2));
        assert_eq!(intent(&said("/pause"), &person, None, late), Intent::Refuse(STALE));
        assert_eq!(
            intent(&said("/tmp"), &person, Some(&to), late),
            Intent::Reply { to: &to, text: "/tmp".into() }
        );
        assert_eq!(intent(&Incoming { is_repeat: true, ..said("hi") }, &person, None, late), Intent::Chat);
    }
}
