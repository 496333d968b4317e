//! The usual set of databases, with the default names.

use serde_json::json;

use super::render;
use super::server::Notion;

/// Column definitions, in the shape of Notion's API.
pub mod column {
    use serde_json::{Value, json};

    /// `title`, `rich_text`, `number`, `url`, or any other type without settings.
    pub fn plain(kind: &str) -> Value {
        json!({kind: {}})
    }

    /// `status`, `select` or `multi_select`.
    pub fn choice(kind: &str, options: &[&str]) -> Value {
        json!({kind: {"options": options.iter().map(|name| json!({"name": name})).collect::<Value>()}})
    }

    pub fn relation(target: &super::Collection) -> Value {
        json!({"relation": {"data_source_id": target.source, "single_property": {}}})
    }
}

#[derive(Clone, Debug)]
pub struct Collection {
    pub database: String,
    pub source: String,
}

impl Collection {
    /// As "Copy link" gives it.
    pub fn link(&self) -> String {
        format!("{}?v=aaaaaaaabbbb4ccc8dddeeeeeeeeeeee&source=copy_link", render::url(&self.database))
    }
}

/// A row of the activity log.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub id: String,
    pub title: String,
    pub session: String,
    pub status: String,
    pub task: Option<String>,
    pub body: String,
}

/// Dereferences to the stand-in. Only its own token sees its databases, until [`NotionOrg::add_token`].
#[derive(Clone)]
pub struct NotionOrg {
    pub notion: Notion,
    pub token: String,
    pub bot_id: String,
    /// Name, Status, Priority (a number), Blocked by, Project, Repos (a multi-select).
    pub tasks: Collection,
    /// Name, Solution.
    pub projects: Collection,
    /// Name, Repos (a relation).
    pub solutions: Collection,
    /// Name.
    pub repos: Collection,
    /// Name, Session, Status (a select: Draft, Final), Task.
    pub activity_log: Collection,
    /// Name.
    pub knowledge: Collection,
}

impl std::ops::Deref for NotionOrg {
    type Target = Notion;

    fn deref(&self) -> &Notion {
        &self.notion
    }
}

impl Notion {
    pub fn add_org(&self) -> NotionOrg {
        use column::{choice, plain, relation};
        let (bot, title) = (self.add_bot(), plain("title"));
        let repos = self.add_database("Repos", json!({"Name": title}));
        let solutions = self.add_database("Solutions", json!({"Name": title, "Repos": relation(&repos)}));
        let projects =
            self.add_database("Projects", json!({"Name": title, "Solution": relation(&solutions)}));
        let stages = ["Not started", "Ready", "In progress", "Review", "Blocked", "Done"];
        let columns = json!({
            "Name": title, "Status": choice("status", &stages), "Priority": plain("number"),
            "Project": relation(&projects), "Repos": choice("multi_select", &[]), "Where": plain("place"),
        });
        let tasks = self.add_database("Tasks", columns);
        self.set_column(&tasks, "Blocked by", relation(&tasks));
        let columns = json!({
            "Name": title, "Session": plain("rich_text"), "Status": choice("select", &["Draft", "Final"]),
            "Task": relation(&tasks),
        });
        let activity_log = self.add_database("Activity Log", columns);
        let knowledge = self.add_database("Knowledge", json!({"Name": title}));
        let (notion, token, bot_id) = (self.clone(), bot.token, bot.id);
        let org =
            NotionOrg { notion, token, bot_id, tasks, projects, solutions, repos, activity_log, knowledge };
        org.share_all(&org.bot_id);
        org
    }
}

impl NotionOrg {
    /// A new stand-in that holds one org.
    pub fn start() -> NotionOrg {
        Notion::start().add_org()
    }

    /// The token of one more connection that sees this org.
    pub fn add_token(&self) -> String {
        let bot = self.add_bot();
        self.share_all(&bot.id);
        bot.token
    }

    fn share_all(&self, bot_id: &str) {
        for collection in
            [&self.tasks, &self.projects, &self.solutions, &self.repos, &self.activity_log, &self.knowledge]
        {
            self.share_with(collection, bot_id);
        }
    }

    pub fn schema_md(&self) -> String {
        let [tracker, log, anchor, knowledge] =
            [&self.tasks, &self.activity_log, &self.projects, &self.knowledge].map(Collection::link);
        format!(
            "---\ntracker: {tracker}\nactivity_log: {log}\nanchor: {anchor}\nknowledge: {knowledge}\n---\n"
        )
    }

    /// A project whose solution relates to these repositories.
    pub fn add_project(&self, name: &str, repos: &[&str]) -> String {
        let repos: Vec<_> =
            repos.iter().map(|repo| self.add_row(&self.repos, json!({"Name": repo}))).collect();
        let solution =
            self.add_row(&self.solutions, json!({"Name": format!("{name} solution"), "Repos": repos}));
        self.add_row(&self.projects, json!({"Name": name, "Solution": [solution]}))
    }

    /// A card with no workplace.
    pub fn add_card(&self, title: &str, status: &str) -> String {
        self.add_row(&self.tasks, json!({"Name": title, "Status": status}))
    }

    /// A Ready card that reaches `repo` through a project and a solution of its own.
    pub fn add_ready_card(&self, title: &str, body: &str, repo: &str) -> String {
        let id = self.add_card(title, "Not started");
        self.set(&id, "Project", [self.add_project(repo, &[repo])]);
        self.set_body(&id, body);
        self.move_to(&id, "Ready");
        id
    }

    /// The statuses that requests gave the card, in order.
    pub fn status_writes(&self, id: &str) -> Vec<String> {
        let writes = self
            .writes()
            .into_iter()
            .filter(|write| write.status == 200 && write.line() == format!("PATCH /pages/{id}"));
        let values =
            writes.flat_map(|write| write.body["properties"].as_object().cloned().unwrap_or_default());
        let columns = self.lock().world.source(&self.tasks.source).columns.clone();
        let names = values.filter_map(|(column, value)| {
            let (column, option) = (
                columns.iter().find(|known| known.name == column)?,
                value.get("status").or(value.get("select"))?,
            );
            column
                .options
                .iter()
                .find(|name| option["name"] == **name || option["id"] == render::option_id(column, name))
                .cloned()
        });
        names.collect()
    }

    /// What each task of a backlog cost, from its claim to the next one's, less the reads for inline comments.
    pub fn requests_between_claims(&self) -> Vec<Vec<String>> {
        let (mut unclaimed, cards) = (self.rows(&self.tasks), self.rows(&self.tasks));
        let mut tasks: Vec<Vec<String>> = Vec::new();
        for request in self.requests() {
            let line = request.line();
            if unclaimed.extract_if(.., |card| line == format!("PATCH /pages/{card}")).count() > 0 {
                tasks.push(Vec::new());
            }
            let is_inline = line.starts_with("GET /blocks/")
                || request.parameters("block_id").iter().any(|block| !cards.contains(block));
            if let Some(task) = tasks.last_mut().filter(|_| !is_inline) {
                task.push(line);
            }
        }
        tasks.pop();
        tasks
    }

    /// Oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        let entry = |id: String| Entry {
            title: self.text(&id, "title"),
            session: self.text(&id, "Session"),
            status: self.status(&id),
            task: self.get(&id, "Task")[0].as_str().map(String::from),
            body: self.body(&id),
            id,
        };
        self.rows(&self.activity_log).into_iter().map(entry).collect()
    }
}
