//! Picks the code for a command.

use anyhow::Result;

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

/// `name` is in lower case.
pub async fn run(bot: &Bot, received: &Received, name: &str, rest: &str) -> Result<()> {
    match name {
        "status" => overview::status(bot, received),
        "review" => overview::review(bot, received, rest).await,
        "pause" => pausing::pause(bot, received, rest).await,
        "resume" => pausing::resume(bot, received, rest).await,
        "task" => filing::start(bot, received, rest).await,
        "agent" | "agents" => agents::choose(bot, received, rest),
        "help" | "start" => bot.answer(received, HELP),
        _ => bot.answer(received, format!("There is no command /{}.\n\n{HELP}", cut::line(name, 40))),
    }
}
