//! One question, answered by its flag, by `--yes`, at a terminal or from a pipe.

use std::io::{self, IsTerminal, Read};

use anyhow::{Result, bail};
use nix::sys::termios::{LocalFlags, SetArg, SpecialCharacterIndices, tcgetattr, tcsetattr};

use crate::base::blocking;
use crate::config::Usage;
use crate::ui::terminal;

const ANSWER_LIMIT: usize = 4096;
const CTRL_C: u8 = 3;

pub struct Question<'a> {
    flag: &'a str,
    given: Option<&'a str>,
    text: &'a str,
    default: Option<&'a str>,
    is_secret: bool,
    only_if_unsure: bool,
}

/// `given` is the value of `flag`.
pub fn question<'a>(flag: &'a str, given: &'a Option<String>, text: &'a str) -> Question<'a> {
    Question { flag, given: given.as_deref(), text, default: None, is_secret: false, only_if_unsure: false }
}

impl<'a> Question<'a> {
    /// An empty default makes the answer optional.
    pub fn or(self, default: impl Into<Option<&'a str>>) -> Self {
        Question { default: default.into(), ..self }
    }

    /// It is not asked if there is a guess.
    pub fn guessed(self, guess: Option<&'a str>) -> Self {
        Question { default: guess, only_if_unsure: true, ..self }
    }

    /// What is typed is not shown, and `flag` is the name of a variable.
    pub fn secret(self) -> Self {
        Question { is_secret: true, ..self }
    }
}

/// A usage error that names a flag.
pub fn flag_error(flag: &str, cause: impl Into<String>, fix: impl Into<String>) -> anyhow::Error {
    Usage(format!("{flag}: {}; {}", cause.into(), fix.into())).into()
}

#[derive(Clone, Copy)]
pub struct Asker {
    pub takes_defaults: bool,
}

impl Asker {
    /// A person at a terminal is asked again until `check` accepts the answer.
    pub async fn ask<T>(
        self,
        question: Question<'_>,
        check: impl AsyncFn(&str) -> Result<T, String>,
    ) -> Result<T> {
        let skips = self.takes_defaults || question.only_if_unsure;
        let known = question.given.or(question.default.filter(|_| skips));
        loop {
            let answer = match known {
                Some(answer) => answer.to_string(),
                None if self.takes_defaults => return Err(unanswered(&question)),
                None => prompt(&question).await?,
            };
            match check(answer.trim()).await {
                Ok(value) => return Ok(value),
                Err(why) if known.is_none() && io::stdin().is_terminal() => {
                    outln!("  {why}")
                }
                Err(why) => return Err(flag_error(question.flag, why, "then run the command again")),
            }
        }
    }

    pub async fn text(self, question: Question<'_>) -> Result<String> {
        self.ask(question, async |answer| Ok(answer.to_string())).await
    }

    pub async fn confirm(self, question: Question<'_>) -> Result<bool> {
        self.ask(question, async |answer| match answer.to_lowercase().as_str() {
            "y" | "yes" | "true" => Ok(true),
            "n" | "no" | "false" => Ok(false),
            _ => Err("answer yes or no".into()),
        })
        .await
    }
}

fn unanswered(question: &Question) -> anyhow::Error {
    let fix = match question.default {
        _ if question.is_secret => "set this variable, or run `init` at a terminal without --yes",
        Some(_) => "give it with this flag, or pass --yes to take the default",
        None => "give it with this flag",
    };
    flag_error(question.flag, format!("no answer to \"{}\"", question.text), fix)
}

async fn prompt(question: &Question<'_>) -> Result<String> {
    let default = question.default.filter(|default| !default.is_empty());
    let shown = format!("{}{}: ", question.text, default.map(|it| format!(" [{it}]")).unwrap_or_default());
    let is_terminal = io::stdin().is_terminal();
    let hides = question.is_secret && is_terminal;
    let read = move || if hides { without_echo(|| read_line(&shown)) } else { read_line(&shown) };
    let line = blocking::try_run(read).await??;
    if hides || !is_terminal || line.is_empty() {
        terminal::line("");
    }
    match line.last() {
        None => return Err(unanswered(question)),
        Some(&CTRL_C) => bail!("interrupted"),
        Some(_) if line.len() > ANSWER_LIMIT => {
            return Err(flag_error(
                question.flag,
                format!("the answer is over {ANSWER_LIMIT} bytes"),
                "shorten it",
            ));
        }
        Some(_) => {}
    }
    let line = String::from_utf8_lossy(&line);
    let answer = line.trim_start_matches('\u{feff}').trim();
    Ok(if answer.is_empty() { default.unwrap_or_default() } else { answer }.to_string())
}

/// With the byte that ended it; empty at the end of the input.
fn read_line(prompt: &str) -> io::Result<Vec<u8>> {
    terminal::part(prompt);
    let mut line = Vec::new();
    for byte in io::stdin().lock().bytes().take(ANSWER_LIMIT + 1) {
        line.push(byte?);
        if matches!(line.last(), Some(&(b'\n' | CTRL_C))) {
            break;
        }
    }
    Ok(line)
}

/// Ctrl-C ends the line instead of the process, which would leave the terminal without echo.
fn without_echo<T>(read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let before = tcgetattr(io::stdin())?;
    let mut quiet = before.clone();
    quiet.local_flags.remove(LocalFlags::ECHO | LocalFlags::ISIG);
    quiet.control_chars[SpecialCharacterIndices::VEOL as usize] = CTRL_C;
    tcsetattr(io::stdin(), SetArg::TCSANOW, &quiet)?;
    let result = read();
    tcsetattr(io::stdin(), SetArg::TCSANOW, &before)?;
    result
}
