//! What a person gives `chat`: typed lines, a piped message, images.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use nix::sys::termios::{self, SetArg};
use parking_lot::Mutex;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::base::blocking;
use crate::base::text::{encoding, file};
use crate::config::Usage;
use crate::daemon::Signals;
use crate::services::runner::Image;
use crate::ui::terminal;

const MESSAGE_LIMIT: usize = 100_000;
const END_BRACKETED_PASTE: &str = "\x1b[?2004l";

pub fn message(text: &str) -> Result<String> {
    if text.chars().count() > MESSAGE_LIMIT {
        bail!(too_long());
    } else if text.contains('\0') {
        bail!(Usage("the message is not text; send an image with --attach".into()));
    }
    Ok(encoding::unix_newlines(text).trim().to_string())
}

pub fn piped() -> Result<String> {
    message(&terminal::piped(MESSAGE_LIMIT)?.ok_or_else(too_long)?)
}

fn too_long() -> Usage {
    Usage(format!(
        "a message has at most {MESSAGE_LIMIT} characters; put the text in a file that the agent can read"
    ))
}

pub fn images(paths: &[PathBuf]) -> Result<Vec<Image>> {
    if paths.len() > Image::MOST {
        bail!(Usage(format!("--attach: a message takes at most {} images", Image::MOST)));
    }
    let read = |path: &PathBuf| {
        image(path).map_err(|cause| Usage(format!("--attach {}: {cause}", path.display())).into())
    };
    paths.iter().map(read).collect()
}

fn image(path: &Path) -> Result<Image, String> {
    let bytes = file::read_bytes(path, Image::LIMIT).map_err(|error| error.to_string())?;
    Image::of(&bytes).ok_or("it is no PNG, JPEG, GIF or WebP image; convert it, or pipe text in".into())
}

pub struct Keyboard(Arc<Mutex<DefaultEditor>>);

impl Keyboard {
    pub fn new() -> Result<Keyboard> {
        let config = rustyline::Config::builder().auto_add_history(true).build();
        Ok(Keyboard(Arc::new(Mutex::new(DefaultEditor::with_config(config)?))))
    }

    /// The next line that is not blank. `None` when the person leaves.
    pub async fn next_line(&self, signals: &mut Signals) -> Result<Option<String>> {
        let (editor, modes) = (self.0.clone(), termios::tcgetattr(std::io::stdin())?);
        let typed = blocking::try_run(move || {
            loop {
                match editor.lock().readline("> ") {
                    Ok(line) if line.trim().is_empty() => {}
                    typed => return typed,
                }
            }
        });
        tokio::select! {
            typed = typed => match typed? {
                Err(ReadlineError::Eof | ReadlineError::Interrupted) => Ok(None),
                line => Ok(Some(line?).filter(|line| !matches!(line.trim(), "/exit" | "/quit"))),
            },
            _ = signals.next() => {
                // The editor is still reading, and would leave the terminal raw.
                let _ = termios::tcsetattr(std::io::stdin(), SetArg::TCSANOW, &modes);
                let _ = nix::unistd::write(std::io::stdout(), END_BRACKETED_PASTE.as_bytes());
                Ok(None)
            }
        }
    }
}
