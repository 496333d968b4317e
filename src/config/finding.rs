//! The results of `doctor`'s checks.

use serde::Serialize;

use super::{Fixable, Problem};

/// The result of one of `doctor`'s checks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub status: Status,
    /// What was looked at, such as `tracker` or `job backup`.
    pub check: String,
    pub org: Option<String>,
    pub detail: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// The worker runs, but with a risk or without a feature.
    Warn,
    Fail,
}

impl Finding {
    pub fn ok(check: &str, detail: impl Into<String>) -> Finding {
        Finding { status: Status::Ok, check: check.into(), org: None, detail: detail.into(), fix: None }
    }

    pub fn warn(check: &str, detail: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { status: Status::Warn, fix: Some(fix.into()), ..Finding::ok(check, detail) }
    }

    pub fn fail(check: &str, detail: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { status: Status::Fail, ..Finding::warn(check, detail, fix) }
    }

    pub fn of_problem(check: &str, problem: &Problem) -> Finding {
        Finding::fail(check, problem.finding(), &problem.fix)
    }

    /// Uses the fix of a `Problem` or `Fixable` in the error's chain, and otherwise `fix_if_none`.
    pub fn of_error(check: &str, error: &anyhow::Error, fix_if_none: &str) -> Finding {
        let mut causes = Vec::new();
        for error in error.chain() {
            let problem =
                error.downcast_ref().map(|problem: &Problem| Fixable::new(problem.finding(), &problem.fix));
            if let Some(Fixable { cause, fix }) = problem.or(error.downcast_ref().cloned()) {
                causes.push(cause);
                return Finding::fail(check, causes.join(": "), fix);
            }
            causes.push(error.to_string());
        }
        Finding::fail(check, causes.join(": "), fix_if_none)
    }

    pub fn as_warning(&self) -> Finding {
        let status = if self.status == Status::Fail { Status::Warn } else { self.status };
        Finding { status, ..self.clone() }
    }

    pub fn is_failure(&self) -> bool {
        self.status == Status::Fail
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_semicolon_does_not_decide_where_the_fix_starts() {
        let parts = |error: anyhow::Error| {
            let finding = Finding::of_error("check", &error, "try again");
            (finding.detail, finding.fix.unwrap())
        };
        assert_eq!(parts(anyhow::anyhow!("it said: a; b")), ("it said: a; b".into(), "try again".into()));
        let error = anyhow::Error::new(Fixable::new("no x", "add x; then restart")).context("server");
        assert_eq!(parts(error), ("server: no x".into(), "add x; then restart".into()));
    }
}
