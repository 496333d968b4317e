//! `/task`: asks where the card belongs, files it unreleased, and releases it on a person's word.

use anyhow::Result;

use super::bot::Bot;
use super::pausing;
use super::received::Received;
use crate::base::text::{encoding, secrets, words};
use crate::model::{About, Button, Draft, Outgoing};
use crate::ops::filing::{self, NewTask, Released};
use crate::ops::report::wording::quoted;
use crate::run::admission::choice::Choice;
use crate::run::attention::to_people;
use crate::services::workspace;
use crate::store::{Db, telegram};
use crate::work::filing::check_form;

const RELEASE: &str = "release";
/// Any other repository can be typed.
const MOST_BUTTONS: usize = 24;

/// A repository of one of the person's orgs.
struct Place {
    org: String,
    repo: String,
}

impl Place {
    fn full_name(&self) -> String {
        format!("{}/{}", self.org, self.repo)
    }
}

fn places(bot: &Bot, received: &Received) -> Vec<Place> {
    let orgs = bot.config.orgs.iter().filter(|org| received.person.sees(&org.name));
    orgs.flat_map(|org| {
        workspace::checkouts(org).into_iter().map(|repo| Place { org: org.name.clone(), repo: repo.name })
    })
    .collect()
}

fn new_task(draft: &Draft) -> NewTask {
    NewTask { title: draft.title.clone(), body: draft.body.clone(), ..NewTask::default() }
}

pub async fn start(bot: &Bot, received: &Received, text: &str) -> Result<()> {
    if text.is_empty() {
        return bot.answer(received, "Write /task TITLE. Further lines are the instruction.");
    } else if received.update.image.is_some() {
        return bot
            .answer(received, "I cannot put a photo on a card, so I filed nothing. Send the text alone.");
    }
    let text = secrets::mask(&encoding::unix_newlines(text));
    let (title, body) = text.split_once('\n').unwrap_or((&text, ""));
    let draft = Draft { key: received.update.id.clone(), title: title.trim().into(), body: body.into() };
    check_form(&new_task(&draft))?;
    match &places(bot, received)[..] {
        [] => bot
            .answer(received, "I filed nothing: a task needs a repository, and your orgs have no checkout."),
        [only] => file(bot, received, &draft, only).await,
        several => ask_for_place(bot, received, draft, several),
    }
}

fn ask_for_place(bot: &Bot, received: &Received, draft: Draft, places: &[Place]) -> Result<()> {
    let is_one_org = places.windows(2).all(|pair| pair[0].org == pair[1].org);
    let label = |place: &Place| if is_one_org { place.repo.clone() } else { place.full_name() };
    let shown = &places[..places.len().min(MOST_BUTTONS)];
    let text = format!(
        "Which repository is {} for? Nothing is filed until you press one, or reply with its name: {}{}",
        quoted(&draft.title),
        Vec::from_iter(shown.iter().map(label)).join(", "),
        if shown.len() < places.len() {
            format!(", and {} more", places.len() - shown.len())
        } else {
            String::new()
        }
    );
    let buttons = shown.iter().map(|place| Button::new(label(place), place.full_name())).collect();
    let question = Outgoing { buttons, about: About::Draft(draft), ..received.reply(text) };
    bot.finish(received, |db| telegram::queue(db, question, bot.now()))
}

/// Takes the answer to `ask_for_place`.
pub async fn place(bot: &Bot, received: &Received, draft: &Draft) -> Result<()> {
    let (places, typed) = (places(bot, received), received.update.text.trim());
    let is_named = |place: &&Place| words::same(&place.repo, typed) || words::same(&place.full_name(), typed);
    let named = Vec::from_iter(places.iter().filter(is_named));
    let [place] = named[..] else { return ask_for_place(bot, received, draft.clone(), &places) };
    // A second press must not file it again while the first still waits for its board.
    let _filing = bot.shared.lane_locks.lock(format!("draft:{}", draft.key)).await;
    for org in &bot.config.orgs {
        let is_own_try = received.update.is_repeat && org.name == place.org;
        if !is_own_try && bot.store().read(|db| filing::is_added(db, &org.name, &draft.key))? {
            return bot.answer(received, format!("{} is filed already.", quoted(&draft.title)));
        }
    }
    file(bot, received, draft, place).await
}

async fn file(bot: &Bot, received: &Received, draft: &Draft, place: &Place) -> Result<()> {
    let task = NewTask { repos: vec![place.repo.clone()], ..new_task(draft) };
    let filed = filing::add_once(&bot.config, bot.config.org(&place.org)?, task, &draft.key).await?;
    let (title, name) = (quoted(&filed.title), place.full_name());
    let mut text = match &filed.task_id {
        Some(id) => format!("Filed {title} as {id}, for {name}."),
        None => {
            format!("{title} is queued for {name}: the board has not confirmed it yet. Do not file it again.")
        }
    };
    text += " It waits until you press Release, or reply `release`.";
    text.extend(to_people::link(filed.url.as_deref()).map(|url| format!("\n{url}")));
    let offer = Outgoing {
        org: Some(place.org.clone()),
        buttons: vec![Button::new("Release", RELEASE)],
        about: About::Card { org: place.org.clone(), key: draft.key.clone() },
        ..received.reply(text)
    };
    bot.finish(received, |db| {
        telegram::close(db, &About::Draft(draft.clone()), &format!("Filed for {name}."))?;
        telegram::queue(db, offer, bot.now())
    })
}

/// Takes a reply to the message that `file` sent.
pub async fn release(bot: &Bot, received: &Received, org: &str, key: &str) -> Result<()> {
    if !words::same(received.update.text.trim().trim_end_matches(['.', '!']), RELEASE) {
        return bot.answer(
            received,
            "I changed nothing. To set that card to Ready, reply `release` to its message.",
        );
    }
    let (context, name) = (bot.context(org)?, &received.person.name);
    // Read first, since the card may start at once.
    let hold = pausing::hold(bot, &received.person, context, &Choice::of_org(context.org()))?;
    let hold = hold.map(|hold| format!(" It cannot start yet. {hold}")).unwrap_or_default();
    let released = format!("Released by {name}.");
    let (note, text) = match filing::release_added(&bot.config, context.org(), key).await? {
        Released::NotFiled => {
            return bot
                .answer(received, "That card is not on the board yet. Release it once the board answers.");
        }
        Released::Ready => (&*released, format!("Released. The card is Ready.{hold}")),
        Released::Queued => {
            (&*released, format!("Released. The card is Ready once the board answers.{hold}"))
        }
        Released::Earlier => (&*released, "That card was released already.".into()),
        Released::Moved => {
            ("It was moved on the board.", "That card was moved meanwhile, and keeps its status.".into())
        }
    };
    bot.finish(received, |db| {
        telegram::close(db, &About::Card { org: org.into(), key: key.into() }, note)?;
        telegram::queue(db, Outgoing { org: Some(org.into()), ..received.reply(text) }, bot.now())
    })
}

/// Takes the button from each card that was released in another way and has started.
pub fn close_started(bot: &Bot) -> Result<()> {
    let started = |db: &Db| {
        let mut started = Vec::new();
        for about in telegram::unclosed(db)? {
            if let About::Card { org, key } = &about
                && filing::has_started(db, org, key)?
            {
                started.push(about);
            }
        }
        Ok(started)
    };
    for about in bot.store().read(started)? {
        bot.store().write(|db| telegram::close(db, &about, "It is released, and has started."))?;
    }
    Ok(())
}
