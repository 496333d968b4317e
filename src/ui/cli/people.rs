//! `people`, `people pair` and `people remove`.

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::base::text::words;
use crate::config::Config;
use crate::model::Person;
use crate::ops::people::{self, Invitation, Listed, Orgs, Removed};
use crate::ops::report::wording;
use crate::store::Store;
use crate::ui::terminal;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Print a one-time code that binds a Telegram account to a person
    Pair {
        /// A new person, or a known one who gets one more address
        name: String,
        /// Limit the person to this org, in place of their earlier orgs; repeat it for several
        #[arg(long = "org", value_name = "ORG")]
        orgs: Vec<String>,
        /// Lift a known person's limit; a new person has none
        #[arg(long, conflicts_with = "orgs")]
        all_orgs: bool,
    },
    /// Revoke a person, or one of their addresses
    Remove {
        /// A name, or an address such as telegram:42
        who: String,
    },
}

pub fn run(config: &Config, Options { command, json }: &Options) -> Result<()> {
    let now = chrono::Utc::now();
    match command {
        Some(Command::Pair { name, orgs, all_orgs }) => {
            let orgs = match (all_orgs, orgs.is_empty()) {
                (true, _) => Orgs::All,
                (false, true) => Orgs::Unchanged,
                (false, false) => Orgs::Only(orgs),
            };
            let invitation = people::pair(config, name, orgs, now)?;
            let unset = || format!("no bot listens until {} has `telegram: {{}}`", config.file.display());
            terminal::warnings(config.telegram.is_none().then(unset));
            if *json { terminal::json(&invitation)? } else { print_invitation(&invitation) }
        }
        Some(Command::Remove { who }) => {
            let removed = people::remove(config, who)?;
            if *json { terminal::json(&removed)? } else { print_removed(&removed) }
        }
        None => {
            let listed = Store::open_if_present(&config.state_dir)?.read(|db| people::list(db, now))?;
            if *json { terminal::json(&listed)? } else { print_list(config, &listed) }
        }
    }
    Ok(())
}

fn orgs(person: &Person) -> String {
    person.orgs.as_ref().map_or("all".into(), |orgs| orgs.join(", "))
}

fn print_invitation(Invitation { person, code, addresses, .. }: &Invitation) {
    let life = words::duration(people::CODE_LIFE);
    outln!("Have {} send this to the bot within {life}. It works once.\n\n    /start {code}\n", person.name);
    outln!("Orgs: {}", orgs(person));
    if !addresses.is_empty() {
        outln!("Already paired, with the same orgs: {}", addresses.join(", "));
    }
}

fn print_removed(Removed { name, person_removed, addresses }: &Removed) {
    match (person_removed, addresses.join(", ")) {
        (true, addresses) if addresses.is_empty() => outln!("Removed {name}."),
        (true, addresses) => outln!("Removed {name}, with {addresses}."),
        (false, address) => outln!("Removed {address} from {name}."),
    }
}

fn print_list(config: &Config, listed: &[Listed]) {
    let row = |listed: &Listed| {
        let code = listed.code_expires_at.map(|at| format!("until {}", wording::time(at, config.timezone)));
        let addresses = if listed.addresses.is_empty() { "none".into() } else { listed.addresses.join(", ") };
        [listed.person.name.clone(), orgs(&listed.person), addresses, code.unwrap_or_default()]
    };
    let if_empty = "Nobody is paired. Start with `agent-worker people pair NAME`.";
    terminal::table_or(if_empty, ["NAME", "ORGS", "ADDRESSES", "UNUSED CODE"], listed.iter().map(row));
}
