//! What people and CI do on the stand-in, and what a test reads from it.

use serde_json::{Value, json};

use super::GitHub;
use super::issue::Place;
use super::project::{Job, Project, user};

impl GitHub {
    /// For anything that a person does to an issue, in one step.
    pub fn change<T>(&self, change: impl FnOnce(&mut Project) -> T) -> T {
        change(&mut self.lock().project)
    }

    /// Of those that are still here, without pull requests.
    pub fn issue_numbers(&self) -> Vec<u64> {
        let project = &self.lock().project;
        let here = project.issues.iter().filter(|(_, issue)| issue.place == Place::Here);
        here.map(|(number, _)| *number).filter(|number| !project.pulls.contains_key(number)).collect()
    }

    pub fn delete(&self, number: u64) {
        self.lock().project.issue(number).place = Place::Deleted;
    }

    /// To another repository, where it keeps its labels.
    pub fn transfer(&self, number: u64) {
        self.lock().project.issue(number).place = Place::Transferred;
    }

    /// GitHub's JSON, oldest first, closed ones included.
    pub fn pulls(&self) -> Vec<Value> {
        let project = &self.lock().project;
        project.pulls.keys().map(|number| project.details(*number)).collect()
    }

    pub fn head(&self, number: u64) -> String {
        self.lock().project.head(number)
    }

    /// `state` is `pending`, `success`, `failure` or `error`.
    pub fn set_status(&self, commit: &str, context: &str, state: &str, description: &str) {
        let project = &mut self.lock().project;
        project.statuses.retain(|(of, status)| of != commit || status["context"] != context);
        let status = json!({
            "id": project.new_id(), "context": context, "state": state, "description": description,
            "target_url": format!("https://ci.example.invalid/{context}"),
        });
        project.statuses.push((commit.into(), status));
    }

    /// An Actions job. `conclusion` is one of GitHub's, or `pending`.
    pub fn set_check(&self, commit: &str, name: &str, conclusion: &str, log: &str) {
        let project = &mut self.lock().project;
        project.jobs.retain(|job| job.commit != commit || job.name != name);
        let [commit, name, conclusion, log] = [commit, name, conclusion, log].map(String::from);
        let id = project.new_id();
        project.jobs.push(Job { id, commit, name, conclusion, log });
    }

    /// `state` is `APPROVED`, `CHANGES_REQUESTED`, `COMMENTED`, `DISMISSED` or `PENDING`. `inline` has files,
    /// lines and texts.
    pub fn review(&self, login: &str, number: u64, state: &str, text: &str, inline: &[(&str, u64, &str)]) {
        let project = &mut self.lock().project;
        let id = project.new_id();
        let mut review = json!({"id": id, "user": user(login), "state": state, "body": text});
        if state != "PENDING" {
            review["submitted_at"] = json!(project.now());
        }
        project.pull(number).reviews.push(review);
        for (path, line, text) in inline {
            let comment = json!({
                "id": project.new_id(), "pull_request_review_id": id, "user": user(login), "body": text,
                "created_at": project.now(), "path": path, "line": line, "position": 999,
            });
            project.pull(number).inline.push(comment);
        }
    }

    pub fn comment(&self, login: &str, number: u64, text: &str) {
        self.lock().project.comment(login, number, text);
    }

    /// The texts of one user's comments.
    pub fn comments_by(&self, login: &str, number: u64) -> Vec<String> {
        let all = self.lock().project.issue(number).comments.clone();
        let own = all.iter().filter(|comment| comment["user"]["login"] == login);
        own.map(|comment| comment["body"].as_str().unwrap().to_string()).collect()
    }

    /// Squashes it into its base in the bare repository.
    pub fn merge(&self, number: u64) {
        self.lock().project.merge(number, "squash", &format!("Merge #{number}")).expect("it conflicts");
    }

    pub fn merge_method(&self, number: u64) -> Option<String> {
        self.lock().project.pull(number).merged_by_method.clone()
    }

    pub fn close(&self, number: u64) {
        let head = self.head(number);
        self.lock().project.pull(number).last_head = Some(head);
    }

    pub fn forbid_squash(&self) {
        self.lock().project.forbids_squash = true;
    }
}
