//! The flags of `init`: one for each question.

use clap::{Args, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum BoardKind {
    /// A Notion database that you already have
    Notion,
    /// New Notion databases under a page
    NewNotion,
    /// Markdown files; needs no account
    Folder,
    /// The issues of a repository on GitHub, Gitea or Forgejo
    Issues,
    /// A team in Linear
    Linear,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Trust {
    /// Any command, inside a sandbox that reaches the workspace and the project's registries
    Sandbox,
    /// The project's usual tools, unconfined
    Dev,
    /// The project's test and build commands, unconfined
    Tests,
}

#[derive(Args, Default)]
pub struct Options {
    /// Ask nothing: take the default wherever no flag gives the answer
    #[arg(long, short)]
    pub yes: bool,
    /// The org's name, which is also its folder's
    #[arg(long, value_name = "NAME")]
    pub org: Option<String>,
    /// The folder that holds each org's checkouts [default: ~/agents]
    #[arg(long, value_name = "DIR")]
    pub root: Option<String>,
    /// Where the tasks live [default: what --tracker or --parent implies, else folder]
    #[arg(long, value_enum, ignore_case = true)]
    pub board: Option<BoardKind>,
    /// Install the three nightly jobs [default: yes, for a new configuration]
    #[arg(long, value_name = "yes|no")]
    pub jobs: Option<String>,

    /// The variable that holds the tracker's token, never the token itself [default: NOTION_TOKEN, FORGE_TOKEN or LINEAR_API_KEY; for a further org, with <ORG>_ in front]
    #[arg(long, value_name = "NAME", help_heading = "Tracker")]
    pub token_env: Option<String>,
    /// The Notion database of tasks, a repository's issues, or a Linear team
    #[arg(long, value_name = "LINK", help_heading = "Tracker")]
    pub tracker: Option<String>,
    /// The Notion database for journal entries, or `create`; beside issues also a folder [default: found among the shared ones; beside issues, ./log]
    #[arg(long, value_name = "LINK", help_heading = "Tracker")]
    pub activity_log: Option<String>,
    /// The status that releases a task to the worker [default: inferred]
    #[arg(long, value_name = "STATUS", help_heading = "Tracker")]
    pub ready: Option<String>,
    /// The status of a task that is being worked on [default: inferred]
    #[arg(long, value_name = "STATUS", help_heading = "Tracker")]
    pub in_progress: Option<String>,
    /// The status of a task that is handed back [default: inferred]
    #[arg(long, value_name = "STATUS", help_heading = "Tracker")]
    pub review: Option<String>,
    /// What runs at the issues' address [default: inferred from --tracker]
    #[arg(long, value_name = "github|gitea|forgejo", help_heading = "Tracker")]
    pub forge: Option<String>,
    /// Create the labels that an issue tracker lacks for its stages [default: yes]
    #[arg(long, value_name = "yes|no", help_heading = "Tracker")]
    pub create_stages: Option<String>,

    /// The page to create databases under
    #[arg(long, value_name = "LINK", help_heading = "Notion")]
    pub parent: Option<String>,
    /// The tracker's status property [default: inferred]
    #[arg(long, value_name = "NAME", help_heading = "Notion")]
    pub status_property: Option<String>,
    /// The properties from a task to its repositories, such as Project,Repos [default: inferred]
    #[arg(long, value_name = "NAMES", help_heading = "Notion")]
    pub workplace_path: Option<String>,

    /// A repository to clone, by URL or path; may be repeated
    #[arg(long, value_name = "URL", help_heading = "Repositories")]
    pub repo: Vec<String>,
    /// Clone the repositories that the tracker names [default: yes]
    #[arg(long, value_name = "yes|no", help_heading = "Repositories")]
    pub clone: Option<String>,
    /// What goes before a bare name to make its URL, such as git@github.com:acme
    #[arg(long, value_name = "PREFIX", help_heading = "Repositories")]
    pub clone_from: Option<String>,
    /// Accept the commands that are proposed for each repository [default: yes]
    #[arg(long, value_name = "yes|no", help_heading = "Repositories")]
    pub commands: Option<String>,
    /// What a session may run [default: sandbox where that works, else tests]
    #[arg(long, value_enum, ignore_case = true, help_heading = "Repositories")]
    pub trust: Option<Trust>,

    /// The share of each subscription window to keep for yourself, such as 0.3 [default: none]
    #[arg(long, value_name = "SHARE", help_heading = "Budget")]
    pub reserve: Option<String>,
    /// When sessions may start, such as 22:00-07:00 [default: none]
    #[arg(long, value_name = "FROM-TO", help_heading = "Budget")]
    pub hours: Option<String>,

    /// Build the first mirror [default: yes]
    #[arg(long, value_name = "yes|no", help_heading = "Memory")]
    pub mirror: Option<String>,

    /// Written as `claude.bin`
    #[arg(long, value_name = "PROGRAM", help_heading = "Never asked")]
    pub claude_bin: Option<String>,
    /// Written as `claude.base_url`
    #[arg(long, value_name = "URL", help_heading = "Never asked")]
    pub claude_base_url: Option<String>,
    /// Written as `notion.base_url`
    #[arg(long, value_name = "URL", help_heading = "Never asked")]
    pub notion_base_url: Option<String>,
    /// Written as `linear.base_url`
    #[arg(long, value_name = "URL", help_heading = "Never asked")]
    pub linear_base_url: Option<String>,
}
