//! Shell completions and the man page, both made from the argument definitions.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use super::arguments::Arguments;

const NAME: &str = "agent-worker";
const FILES: &str = r".SH FILES
.TP
.I ~/.config/agent\-worker/config.yaml
The configuration.
.TP
.I ~/.config/agent\-worker/env
Tokens, as NAME=value lines, with mode 0600.
.TP
.I ~/.local/state/agent\-worker/
The state folder, with worker.log and the record of every run.
.TP
.I ~/.local/share/agent\-worker/workspaces/
The checkouts that tasks are done in.
.PP
XDG_CONFIG_HOME, XDG_STATE_HOME and XDG_DATA_HOME move these.
";

pub fn completions(shell: Shell) -> Result<()> {
    // The generators would offer hidden commands too.
    let all = Arguments::command();
    let mut shown = Command::new(NAME)
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut shown, NAME, &mut script);
    // The bash generator spells a name with a hyphen in two ways, and then completes nothing after a command.
    let script = String::from_utf8_lossy(&script).replace("agent__subcmd__worker", "agent__worker");
    let _ = io::stdout().write_all(script.as_bytes());
    Ok(())
}

/// One page for all commands.
pub fn man() -> Result<()> {
    let mut top = Arguments::command().disable_help_subcommand(true);
    top.build();
    let man = Man::new(top.clone());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    describe_subcommands(&top, &mut page)?;
    writeln!(page, ".SH EXIT STATUS")?;
    without_heading(&mut page, |part| man.render_extra_section(part))?;
    page.extend(FILES.as_bytes());
    let _ = io::stdout().write_all(&page);
    Ok(())
}

fn describe_subcommands(parent: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let is_common = |argument: &clap::Arg| argument.is_global_set() || argument.get_id() == "help";
        let own = command
            .clone()
            .mut_args(|argument| if is_common(&argument) { argument.hide(true) } else { argument });
        let has_options = own.get_arguments().any(|argument| !argument.is_hide_set());
        let man = Man::new(own);
        writeln!(page, ".SS {}", command.get_bin_name().unwrap_or(NAME).replace('-', r"\-"))?;
        without_heading(page, |part| man.render_description_section(part))?;
        if has_options {
            without_heading(page, |part| man.render_options_section(part))?;
        }
        describe_subcommands(command, page)?;
    }
    Ok(())
}

fn without_heading(page: &mut Vec<u8>, render: impl Fn(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
    let mut part = Vec::new();
    render(&mut part)?;
    let part = String::from_utf8_lossy(&part);
    part.lines().filter(|line| !line.starts_with(".SH")).try_for_each(|line| writeln!(page, "{line}"))
}
