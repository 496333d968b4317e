//! A tracker on a forge or on Linear: its link, its token and its stages.

use anyhow::Result;

use super::ask::{flag_error, question};
use super::options::BoardKind;
use super::setup::{Change, Setup};
use super::{Options, bindings, forge, org, repos, token};
use crate::base::text::secrets;
use crate::config::forge::{ForgeKind, ForgeSettings};
use crate::config::schema::{ForgeTracker, Location, Schema, Stage, TrackerLocation};
use crate::config::tracker_link::{self, GITHUB, IssueTracker};
use crate::config::yaml::quote;
use crate::config::{LINEAR_TOKEN, link};
use crate::services::board::{self, Board, BoardError};
use crate::services::workspace;
use crate::ui::terminal;

const FORGE_TOKEN_HELP: &str = "\
The worker needs the token of an account with write access to the repository.
On GitHub, let it read and write issues. On Gitea and Forgejo, give it write:issue, read:repository and read:user.";
const LINEAR_TOKEN_HELP: &str = "The worker needs a personal API key of Linear's that may read and write.";

/// Asks for the link, and returns the text of `_schema.md`.
pub async fn document(setup: &Setup, options: &Options, kind: BoardKind) -> Result<String> {
    let (text, suggestion) = match kind {
        BoardKind::Linear => ("The team's link, such as https://linear.app/acme/team/ENG", None),
        _ => ("The link to the repository's issues", forge::suggested_tracker(setup, options).await),
    };
    let which = question("--tracker", &options.tracker, text).or(suggestion.as_deref());
    let link = setup.asker.ask(which, async |link| match (tracker_link::parse(link), kind) {
        (Some(Ok(IssueTracker::Forge(ForgeTracker { site, projects }))), BoardKind::Issues) => {
            Ok(format!("{site}/{}/issues", projects.concat()))
        }
        (Some(Ok(IssueTracker::Linear(team))), BoardKind::Linear) => {
            Ok(format!("https://linear.app/{}/team/{}", team.workspace, team.team))
        }
        (Some(Err(expected)), _) => Err(format!("give {expected}")),
        _ => Err("this is not such a link; copy it from the browser, with its https://".into()),
    });
    let link = link.await?;
    let log = options.activity_log.as_deref().unwrap_or("./log").trim();
    if log.eq_ignore_ascii_case("create") || (log.contains("://") && link::collection_id(log).is_none()) {
        let fix = "name a folder, or a Notion database that exists";
        return Err(flag_error("--activity-log", "this cannot be the journal of an issue tracker", fix));
    }
    let mut lines = vec![format!("tracker: {link}"), format!("activity_log: {}", quote(log))];
    if kind == BoardKind::Linear {
        let typed = options.repo.iter().filter_map(|typed| repos::source_and_name(typed).1);
        let first = typed.chain(workspace::checkouts(&setup.org).into_iter().map(|found| found.name)).next();
        let first = first.as_deref().map(quote).unwrap_or_default();
        lines.push(format!("repos: [{first}]   # for an issue without a label `repo:NAME`"));
    }
    let named =
        [("ready", &options.ready), ("in_progress", &options.in_progress), ("review", &options.review)];
    let stages = named.map(|(key, name)| Some(format!("\n  {key}: {}", quote(name.as_ref()?))));
    let stages: String = stages.into_iter().flatten().collect();
    lines.extend((!stages.is_empty()).then(|| format!("stages:{stages}")));
    Ok(bindings::document(&setup.org.name, &lines.join("\n")))
}

/// Gives the org the keys that its tracker needs, and gets a token that works. `is_typed` is false for a
/// tracker that only `_schema.md` names.
pub async fn connect(setup: &mut Setup, options: &Options, schema: &Schema, is_typed: bool) -> Result<Board> {
    let tracker = &schema.place.tracker;
    if setup.change != Change::None {
        add_keys(setup, options, tracker, is_typed).await?;
    }
    setup.org = setup.config.with_tracker(&setup.org, tracker)?;
    let name = setup.org.board_token_env().to_string();
    let own = setup.config.org_vars(&setup.org)?;
    let known = own.get(&name).or(setup.config.vars.get(&name)).map(String::from);
    if known.is_none() {
        let is_linear = matches!(tracker, TrackerLocation::Linear(_));
        terminal::line(if is_linear { LINEAR_TOKEN_HELP } else { FORGE_TOKEN_HELP });
    }
    // The other collections may need a token that is not known yet.
    let mut tasks_only = schema.clone();
    tasks_only.place.activity_log = Location::Folder(setup.org.layer.clone());
    (tasks_only.place.anchor, tasks_only.place.knowledge) = (None, None);
    let which = question(&name, &known, "The token (not shown)").secret();
    let answer = setup.asker.ask(which, async |token| {
        secrets::register(token);
        if !token::is_plain(token) {
            return Err("this is not a token; copy it again".into());
        }
        let mut config = setup.config.clone();
        config.vars.set(&name, token);
        let board = board::open(&config, &setup.org, &tasks_only).map_err(|problem| problem.to_string())?;
        board.tracker.missing_stages().await.map_err(|error| error.to_string())?;
        match board.tracker.stage_name(Stage::Ready).await {
            Ok(_) | Err(BoardError::Schema(_)) => Ok((board, token.to_string())),
            Err(error) => Err(error.to_string()),
        }
    });
    let (board, token) = answer.await?;
    if own.get(&name).is_none() {
        setup.unsaved_tokens.push((name, token));
    }
    Ok(board)
}

async fn add_keys(
    setup: &mut Setup,
    options: &Options,
    tracker: &TrackerLocation,
    is_typed: bool,
) -> Result<()> {
    // `--token-env` names the tracker's token, which is not Notion's here.
    org::use_own_notion_variable(setup);
    let variable = |usual| options.token_env.clone().unwrap_or_else(|| org::own_variable(setup, usual));
    let TrackerLocation::Forge(ForgeTracker { site, .. }) = tracker else {
        let name = variable(LINEAR_TOKEN);
        setup.org_lines.extend((name != LINEAR_TOKEN).then(|| format!("linear_token_env: {name}")));
        setup.org.linear_token_env = name;
        return Ok(());
    };
    let usual = ForgeSettings::github();
    let token_env = variable(&usual.token_env);
    let text = format!("The forge at {site}, which gets the token: gitea, forgejo or github");
    let which = question("--forge", &options.forge, &text);
    let guess = (is_typed || site == GITHUB).then(|| forge::likely_kind(site));
    let kind = setup.asker.ask(which.guessed(guess), async |kind| match kind.to_lowercase() {
        kind if kind == "github" => Ok((ForgeKind::GitHub, kind)),
        kind if site != GITHUB && (kind == "gitea" || kind == "forgejo") => Ok((ForgeKind::Gitea, kind)),
        _ => Err("answer gitea, forgejo or github, whichever runs there".into()),
    });
    let (kind, word) = kind.await?;
    setup.org_lines.push(format!("forge: {{kind: {word}, url: \"{site}\", token_env: {token_env}}}"));
    setup.org.forge = Some(ForgeSettings { kind, url: site.clone(), token_env, ..usual });
    Ok(())
}

/// A failure is only reported: `doctor` then says what is still missing.
pub async fn offer_stages(setup: &Setup, options: &Options, schema: &Schema, board: &Board) -> Result<()> {
    let missing = board.tracker.missing_stages().await.unwrap_or_default();
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.iter().map(|stage| schema.stages.name(*stage)).collect::<Vec<_>>().join(", ");
    let text = format!("The tracker lacks the stages {names}. Create them");
    if setup.asker.confirm(question("--create-stages", &options.create_stages, &text).or("yes")).await? {
        match board.tracker.create_stages(&missing).await {
            Ok(()) => outln!("Created {names}"),
            Err(error) => outln!("Cannot create {names}: {error}"),
        }
    }
    Ok(())
}
