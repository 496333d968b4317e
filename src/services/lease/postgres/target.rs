//! The database's URL. No error repeats any of it.

use std::path::PathBuf;

use tokio_postgres::config::SslMode;

use super::tls::Trust;
use crate::base::text::{links, secrets};
use crate::config::table::Read;
use crate::config::{Config, Problem, paths};

#[derive(PartialEq)]
pub struct Target {
    pub options: tokio_postgres::Config,
    pub trust: Trust,
}

impl Target {
    pub fn of(config: &Config) -> Read<Target> {
        let problem = |cause: &str, fix: &str| {
            let cause = format!("{} {cause}", config.postgres.url_env);
            Problem::new(&config.file, "postgres.url_env", cause, fix)
        };
        let malformed = || {
            let fix = "write it like postgres://USER@HOST:PORT/DATABASE, with `@` and `%` in a password \
                       percent-encoded, and no parameter for a client certificate";
            problem("is not a URL that the worker can use", fix)
        };
        let url = config.postgres_url()?;
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(malformed());
        }
        // The driver knows neither `sslrootcert` nor the modes that verify.
        let after_password = &url[url.find('@').unwrap_or(0)..];
        let query = after_password.split_once('?').map_or("", |(_, query)| query);
        let address = url[..url.len() - query.len()].trim_end_matches('?');
        let mut parameters: Vec<_> = query.split('&').filter(|parameter| !parameter.is_empty()).collect();
        let mut take = |prefix: &str| {
            let last = parameters.extract_if(.., |parameter| parameter.starts_with(prefix)).last()?;
            Some(links::decoded(&last[prefix.len()..]))
        };
        let (mode, roots) = (take("sslmode="), take("sslrootcert="));
        let mut options: tokio_postgres::Config =
            format!("{address}?{}", parameters.join("&")).parse().map_err(|_| malformed())?;
        options
            .get_password()
            .into_iter()
            .for_each(|password| secrets::register(&String::from_utf8_lossy(password)));

        let file: Option<PathBuf> = roots
            .as_deref()
            .filter(|roots| *roots != "system")
            .map(|roots| paths::beside(&config.file, roots));
        let verified = file.map_or(Trust::System, Trust::File);
        let (mode, trust) = match (mode.as_deref(), roots) {
            (Some("disable"), _) => (SslMode::Disable, Trust::Anyone),
            (Some("verify-full" | "verify-ca"), _)
            | (Some("allow" | "prefer" | "require") | None, Some(_)) => (SslMode::Require, verified),
            (Some("require"), None) => (SslMode::Require, Trust::Anyone),
            (Some("allow" | "prefer") | None, None) => (SslMode::Prefer, Trust::Anyone),
            _ => {
                return Err(problem(
                    "has an unknown `sslmode`",
                    "use disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        options.ssl_mode(mode);
        if options.get_application_name().is_none() {
            options.application_name("agent-worker");
        }
        Ok(Target { options, trust })
    }
}
