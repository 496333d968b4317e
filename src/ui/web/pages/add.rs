//! The form for a new task.

use std::sync::Arc;

use maud::{Markup, html};
use serde_json::{Value, json};

use super::outcome;
use crate::base::clock::Time;
use crate::model::new_id;
use crate::services::workspace;
use crate::ui::web::layout::Page;
use crate::ui::web::site::{Failure, PageParams, Site};
use crate::ui::web::task_actions::{Action, Form};
use crate::work::filing::TITLE_LIMIT;

pub struct AddPage {
    /// Each with the names of its checkouts.
    orgs: Vec<(String, Vec<String>)>,
    refused: Option<Arc<Action>>,
}

impl Page for AddPage {
    const TAB: &str = "/add";

    fn load(site: &Site, params: &PageParams, _: Time) -> Result<AddPage, Failure> {
        let orgs = site.config.orgs.iter().map(|org| {
            (org.name.clone(), workspace::checkouts(org).into_iter().map(|repo| repo.name).collect())
        });
        let named = params.get("action").and_then(|id| site.reviewing.history.get(id));
        let refused = named.filter(|action| action.page == Self::TAB && action.is_refused());
        Ok(AddPage { orgs: orgs.collect(), refused })
    }

    fn json(&self) -> Value {
        json!({"orgs": Vec::from_iter(self.orgs.iter().map(|(name, repos)| json!({"name": name, "repos": repos})))})
    }

    fn is_live(&self) -> bool {
        false
    }

    fn html(&self, _: &Site, _: Time) -> Markup {
        let empty = Form::default();
        let typed = self.refused.as_ref().map_or(&empty, |action| &action.form);
        let (is_new, has_one_org) = (self.refused.is_none(), self.orgs.len() == 1);
        let has_more = ["project", "priority", "blocked_by"].iter().any(|name| !typed.text(name).is_empty());
        html! {
            h1 { "Add a task" }
            @if let Some(action) = &self.refused { (outcome::banner(action, false)) }
            @if self.orgs.is_empty() { p.card.empty { "A task needs an org, and the configuration has none." } }
            @else {
                form #add .card.fields method="post" action="/api/tasks" data-static {
                    input type="hidden" name="key" value=(new_id());
                    label { "Title" input type="text" name="title" required maxlength=(TITLE_LIMIT) value=(typed.text("title")) placeholder="What should be done, in one line"; }
                    label { "Instruction" textarea name="body" placeholder="In Markdown" { (typed.text("body")) } }
                    @if !has_one_org {
                        label { "Org" select name="org" {
                            @for (org, _) in &self.orgs { option selected[typed.text("org") == org] { (org) } }
                        } }
                    }
                    @for (org, repos) in self.orgs.iter().filter(|(_, repos)| !repos.is_empty()) {
                        fieldset {
                            legend { "Repositories" @if !has_one_org { " of " (org) } }
                            @for repo in repos {
                                // With its org, so that the choice of another org is refused.
                                @let value = if has_one_org { repo.clone() } else { format!("{org}/{repo}") };
                                @let is_chosen = typed.all("repo").contains(&value.as_str()) || (is_new && has_one_org && repos.len() == 1);
                                label.choice { input type="checkbox" name="repo" value=(value) checked[is_chosen]; (repo) }
                            }
                        }
                    }
                    details open[has_more] {
                        summary { "Project, priority and blockers" }
                        div.pair {
                            label { "Project" input type="text" name="project" value=(typed.text("project")); span.meta { "Its name, id or link" } }
                            label { "Priority" input type="number" step="any" name="priority" value=(typed.text("priority")); span.meta { "Lower goes first" } }
                            label { "Blocked by" input type="text" name="blocked_by" value=(typed.text("blocked_by")); span.meta { "Ids or links, with commas" } }
                        }
                    }
                    label.choice { input type="checkbox" name="ready" checked[is_new || typed.flag("ready").unwrap_or(false)]; "Ready: the worker may start it at once" }
                    button.primary { "Add the task" }
                }
            }
        }
    }
}
