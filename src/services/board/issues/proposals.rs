//! New issues. The token is the marker in the last line of the text, and counts only under the worker's account.

use async_trait::async_trait;

use super::board::IssueBoard;
use super::failure;
use super::ids::{Key, name_of};
use super::labels;
use crate::base::text::{cut, forge_text};
use crate::config::schema::Stage;
use crate::model::{EntryLink, Proposal};
use crate::services::board::{BoardError, BoardResult, Proposals, issue_text};
use crate::services::forge::{Filter, Issue, Label, State};

/// Gitea's limit. GitHub's is 256 characters.
const TITLE_BYTES: usize = 255;

/// A session's proposal shows its token, by which the queue knows that a person must release it.
fn title(proposal: &Proposal) -> String {
    let line = cut::line(&proposal.title, TITLE_BYTES);
    let (line, tag) = match proposal.token.starts_with(Proposal::PROPOSED) {
        true => (forge_text::inert(&line), format!(" [{}]", proposal.token)),
        false => (line, String::new()),
    };
    if line.len() + tag.len() <= TITLE_BYTES {
        return line + &tag;
    }
    let room = TITLE_BYTES.saturating_sub(tag.len() + '…'.len_utf8());
    format!("{}…{tag}", &line[..line.floor_char_boundary(room)])
}

fn body(proposal: &Proposal, marker: &str) -> String {
    issue_text::signed(&proposal.body, marker)
}

impl IssueBoard {
    /// The first of its repositories that the tracker lists, else the tracker's first.
    fn home(&self, proposal: &Proposal) -> &str {
        let own = proposal.repos.iter().find_map(|name| self.project_named(name));
        own.or(self.projects.first()).map_or("", String::as_str)
    }

    fn link(&self, project: &str, issue: &Issue) -> EntryLink {
        EntryLink { id: self.ids.id(&Key::new(project, issue.number)), url: issue.url.clone() }
    }

    async fn filed_under(&self, project: &str, marker: &str) -> BoardResult<Vec<Issue>> {
        let author = Some(self.forge.own_login().await?);
        let listed = self.forge.list(project, Filter { state: State::All, author, ..Filter::default() });
        let (mut issues, _) = listed.await.map_err(|failure| self.unreadable(project, failure))?;
        issues.retain(|issue| {
            issue.author() == author && issue_text::split_marker(&issue.body).1.as_deref() == Some(marker)
        });
        Ok(issues)
    }

    /// Those for its repositories and its priority. They are created if need be.
    async fn field_labels(&self, project: &str, proposal: &Proposal) -> BoardResult<Vec<Label>> {
        let is_default = matches!(&proposal.repos[..], [only] if only.eq_ignore_ascii_case(name_of(project)));
        let repos = proposal.repos.iter().filter(|_| !is_default).map(|name| format!("repo:{name}"));
        let names: Vec<_> = repos.chain(proposal.priority.map(|rank| format!("priority:{rank}"))).collect();
        let mut labels = Vec::new();
        for name in names {
            labels.push(self.plain_label(project, &name).await?);
        }
        Ok(labels)
    }

    async fn add_blockers(&self, issue: &Issue, ids: &[String]) -> BoardResult<()> {
        let known = if ids.is_empty() { Vec::new() } else { self.forge.blockers(issue).await? };
        for id in ids {
            let missing =
                || BoardError::Refused(format!("{id}, which {} is to wait for, is gone", issue.url));
            let (_, blocker) = self.find_issue(id).await?.ok_or_else(missing)?;
            if known.iter().all(|known| known.url != blocker.url) {
                self.forge.add_blocker(issue, &blocker).await.map_err(failure::of_write)?;
            }
        }
        Ok(())
    }

    /// Blockers take further writes. The issue gets its stage and its token only after them, so it never runs
    /// too early, and a try that was cut short is taken up by the next.
    async fn create_blocked(
        &self,
        project: &str,
        proposal: &Proposal,
        labels: &[Label],
    ) -> BoardResult<Issue> {
        let (title, unfinished) = (title(proposal), format!("unfinished-{}", proposal.token));
        let issue = match self.filed_under(project, &unfinished).await?.pop() {
            Some(issue) => issue,
            None => {
                let (name, body) = (self.present_name(project).await?, body(proposal, &unfinished));
                self.forge.create(&name, &title, &body, &[]).await.map_err(failure::of_write)?
            }
        };
        self.add_blockers(&issue, &proposal.blocked_by).await?;
        // If it has a stage, an earlier try got this far, and the issue may have moved on.
        if !labels.is_empty() && super::stage::labels(&self.stages, &issue).is_empty() {
            self.add_labels(project, &issue, labels).await?;
        }
        self.forge.edit(&issue, &title, &body(proposal, &proposal.token)).await.map_err(failure::of_write)?;
        Ok(issue)
    }
}

#[async_trait]
impl Proposals for IssueBoard {
    async fn find(&self, token: &str) -> BoardResult<Vec<EntryLink>> {
        let mut links = Vec::new();
        for project in &self.projects {
            links.extend(
                self.filed_under(project, token).await?.iter().rev().map(|issue| self.link(project, issue)),
            );
        }
        Ok(links)
    }

    async fn gap(&self, proposal: &Proposal) -> BoardResult<Option<String>> {
        let (project, limit) = (self.home(proposal), issue_text::TEXT_LIMIT);
        if proposal.body.chars().count() > limit {
            return Ok(Some(format!("an issue's text can have at most {limit} characters; shorten it")));
        }
        if proposal.blocked_by.is_empty() || self.forge.repository(project).await?.has_blockers() {
            return Ok(None);
        }
        Ok(Some(format!("{project} has issue dependencies switched off; switch them on in its settings")))
    }

    async fn create(&self, proposal: &Proposal) -> BoardResult<EntryLink> {
        let project = self.home(proposal);
        let mut labels = self.field_labels(project, proposal).await?;
        if proposal.is_ready {
            labels.push(self.required_label(project, Stage::Ready).await?);
        }
        if !proposal.blocked_by.is_empty() {
            return Ok(self.link(project, &self.create_blocked(project, proposal, &labels).await?));
        }
        let (name, body) = (self.present_name(project).await?, body(proposal, &proposal.token));
        let issue =
            self.forge.create(&name, &title(proposal), &body, &labels).await.map_err(failure::of_write)?;
        if let Some(dropped) = labels.iter().find(|label| labels::named(&issue.labels, &label.name).is_none())
        {
            return Err(BoardError::Refused(format!(
                "{} was filed, but the forge dropped its label `{}`; give the token's account write access, \
                 and set the label by hand",
                issue.url, dropped.name
            )));
        }
        Ok(self.link(project, &issue))
    }

    async fn update(&self, id: &str, proposal: &Proposal) -> BoardResult<()> {
        let (key, issue) = self.issue(id).await?;
        let labels = self.field_labels(&key.project, proposal).await?;
        if !labels.is_empty() {
            self.add_labels(&key.project, &issue, &labels).await?;
        }
        for old in issue.labels.iter().filter(|old| labels::named(&labels, &old.name).is_none()) {
            let name = [old.name.as_str()];
            if (!proposal.repos.is_empty() && !issue_text::repos(name).is_empty())
                || (proposal.priority.is_some() && issue_text::priority(name).is_some())
            {
                self.remove_label(&issue, old).await?;
            }
        }
        self.add_blockers(&issue, &proposal.blocked_by).await?;
        self.forge
            .edit(&issue, &title(proposal), &body(proposal, &proposal.token))
            .await
            .map_err(failure::of_write)
    }
}
