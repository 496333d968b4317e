//! Prints findings as they come, since a check of a slow board can take a while.

use anyhow::Result;
use serde_json::json;

use crate::base::text::{cut, secrets, words};
use crate::config::finding::{Finding, Status};
use crate::daemon::Code;
use crate::ui::terminal;

const LINE_LIMIT: usize = 1000;

pub struct Report {
    pub json: bool,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            // Overrides inherit, so one setting can be found at fault many times.
            if self.findings.contains(&finding) {
                continue;
            }
            if !self.json {
                terminal::line(&lines(&finding));
            }
            self.findings.push(finding);
        }
    }

    pub fn finish(self) -> Result<Code> {
        let count = |status| self.findings.iter().filter(|finding| finding.status == status).count();
        let (failures, warnings) = (count(Status::Fail), count(Status::Warn));
        if self.json {
            terminal::json(&json!({"ok": failures == 0, "checks": self.findings}))?;
        } else {
            let counts = [(self.findings.len(), "check"), (failures, "failure"), (warnings, "warning")];
            outln!("\n{}", counts.map(|(number, noun)| words::count(number, noun)).join(", "));
        }
        Ok(if failures == 0 { Code::Fine } else { Code::Failed })
    }
}

fn lines(finding: &Finding) -> String {
    let mark = match finding.status {
        Status::Ok => "ok",
        Status::Warn => "warn",
        Status::Fail => "FAIL",
    };
    let one_line = |text: &str| cut::line(&secrets::mask(text), LINE_LIMIT);
    let org = finding.org.as_ref().map(|org| format!("{org}: ")).unwrap_or_default();
    let fix = finding.fix.as_ref().map(|fix| format!("\n      fix: {}", one_line(fix))).unwrap_or_default();
    format!("{mark:<6}{org}{}: {}{fix}", one_line(&finding.check), one_line(&finding.detail))
}
