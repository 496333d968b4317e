//! `accept` and `publish`.

use anyhow::Result;
use clap::Args;

use crate::base::text::cut;
use crate::config::Config;
use crate::daemon::Code;
use crate::ops::merging::Merging;

#[derive(Args)]
pub struct Accept {
    /// A task's id or link, one of its runs, or `last`. In `after` or in a workspace, that task if none is given
    #[arg(value_name = "TASK")]
    tasks: Vec<String>,
    /// Push the base branch too
    #[arg(long)]
    push: bool,
    /// Also take a task that is flagged or has failed
    #[arg(long)]
    force: bool,
}

#[derive(Args)]
pub struct Publish {
    /// A task's id or link, one of its runs, or `last`. In `after` or in a workspace, that task if none is given
    task: Option<String>,
    /// Open the pull request as a draft
    #[arg(long)]
    draft: bool,
    /// Also take a task that is flagged or has failed
    #[arg(long)]
    force: bool,
}

pub async fn accept(config: Config, Accept { tasks, push, force }: &Accept) -> Result<Code> {
    let (merging, mut code) = (Merging::open(config, "accept")?, Code::Fine);
    let own = tasks.is_empty().then_some(None);
    for typed in tasks.iter().map(|typed| Some(typed.as_str())).chain(own) {
        let (name, result) = match merging.find(typed) {
            Ok(run) => {
                (format!("\"{}\": ", cut::line(&run.title, 60)), merging.accept(&run, *push, *force).await)
            }
            Err(error) => (String::new(), Err(error)),
        };
        match result {
            Ok(said) => outln!("Accepted {name}{said}"),
            Err(error) => {
                errln!("error: {name}{error:#}");
                code = code.max(Code::of_error(&error));
            }
        }
    }
    Ok(code)
}

pub async fn publish(config: Config, Publish { task, draft, force }: &Publish) -> Result<()> {
    let merging = Merging::open(config, "publish")?;
    outln!("{}", merging.publish(&merging.find(task.as_deref())?, *draft, *force).await?);
    Ok(())
}
