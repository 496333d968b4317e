//! Which agent a chat talks to, and `/agent`.

use anyhow::Result;

use super::bot::Bot;
use super::received::Received;
use crate::base::text::{cut, words};
use crate::store::{Db, facts, telegram};
use crate::work::agent::{Agent, Roster};

const MOST_LISTED: usize = 30;
const NO_AGENTS: &str = "There is no agent to talk to. The operator adds one as a NAME.md in `agents_dir`, and \
`agent-worker agents` shows a broken file. /task TITLE files a card, and /help lists the commands.";

fn choice_fact(received: &Received) -> String {
    format!("telegram_agent:{}:{}", received.update.chat, received.person.name)
}

fn visible(bot: &Bot, db: &Db, received: &Received) -> Result<Vec<Agent>> {
    let mut agents = Roster::load(&bot.config, db)?.agents;
    agents.retain(|agent| received.person.sees(&agent.org));
    Ok(agents)
}

/// The agent with this name, else the only home agent, else the only agent. The error is for the person.
fn pick<'a>(agents: &'a [Agent], name: Option<&str>) -> Result<&'a Agent, String> {
    let homes = Vec::from_iter(agents.iter().filter(|agent| agent.is_home));
    match (name, agents, &homes[..]) {
        (_, [], _) => Err(NO_AGENTS.into()),
        (Some(name), ..) => agents
            .iter()
            .find(|agent| words::same(&agent.name, name))
            .ok_or_else(|| format!("You have no agent `{}`. {}", cut::line(name, 80), list(agents))),
        (None, [only], _) => Ok(only),
        (None, _, [home]) => Ok(home),
        _ => Err(format!("You have not chosen an agent. {}", list(agents))),
    }
}

fn list(agents: &[Agent]) -> String {
    let line = |agent: &Agent| {
        let home = if agent.is_home { ", home" } else { "" };
        cut::line(&format!("/agent {} ({}{home}) {}", agent.name, agent.org, agent.role), 200)
    };
    let more = (agents.len() > MOST_LISTED).then(|| format!("and {} more", agents.len() - MOST_LISTED));
    let lines = agents.iter().take(MOST_LISTED).map(line).chain(more);
    lines.fold("Choose one:".into(), |text: String, line| format!("{text}\n{line}"))
}

/// The agent that gets a message: the one that is `named`, else the chat's choice, else the default.
pub fn addressee(bot: &Bot, received: &Received, named: Option<&str>) -> Result<Result<Agent, String>> {
    bot.store().read(|db| {
        let chosen: Option<String> = facts::get(db, &choice_fact(received))?;
        Ok(pick(&visible(bot, db, received)?, named.or(chosen.as_deref())).cloned())
    })
}

pub fn choose(bot: &Bot, received: &Received, typed: &str) -> Result<()> {
    match addressee(bot, received, Some(typed).filter(|typed| !typed.is_empty()))? {
        Err(refusal) => bot.answer(received, refusal),
        Ok(agent) if typed.is_empty() => {
            let agents = bot.store().read(|db| visible(bot, db, received))?;
            bot.answer(received, format!("You talk to {}. {}", agent.name, list(&agents)))
        }
        Ok(agent) => bot.finish(received, |db| {
            facts::set(db, &choice_fact(received), &agent.name)?;
            telegram::queue(db, received.reply(format!("You now talk to {}.", agent.name)), bot.now())
        }),
    }
}
