//! Picks the code for a command.

use anyhow::Result;
use strum::EnumString;

use super::bot::Bot;
use super::received::Received;
use super::{agents, filing, overview, pausing};
use crate::base::text::cut;

const HELP: &str = "\
/status: what runs, what waits, and what needs you
/review: the cards that wait for a verdict; /review ID sends one's report
/pause: start nothing new; add a time such as 2h, or an org
/resume: lift the pauses; add an org to lift only its own
/task TITLE: file a card; further lines are its instruction
/agent: list the agents; /agent NAME chooses whom you talk to

Plain text and photos go to your agent. A reply to a question answers it, and a reply to a task's report sends the \
task back.";

#[derive(EnumString)]
#[strum(serialize_all = "lowercase")]
enum Command {
    Status,
    Review,
    Pause,
    Resume,
    Task,
    #[strum(serialize = "agent", serialize = "agents")]
    Agent,
    #[strum(serialize = "help", serialize = "start")]
    Help,
}

pub fn exists(name: &str) -> bool {
    name.parse::<Command>().is_ok()
}

/// `name` is in lower case.
pub async fn run(bot: &Bot, received: &Received, name: &str, rest: &str) -> Result<()> {
    match name.parse() {
        Ok(Command::Status) => overview::status(bot, received),
        Ok(Command::Review) => overview::review(bot, received, rest).await,
        Ok(Command::Pause) => pausing::pause(bot, received, rest).await,
        Ok(Command::Resume) => pausing::resume(bot, received, rest).await,
        Ok(Command::Task) => filing::start(bot, received, rest).await,
        Ok(Command::Agent) => agents::choose(bot, received, rest),
        Ok(Command::Help) => bot.answer(received, HELP),
        Err(_) => bot.answer(received, format!("There is no command /{}.\n\n{HELP}", cut::line(name, 40))),
    }
}
