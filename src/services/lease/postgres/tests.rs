//! Tests of leases against a real PostgreSQL server.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use tempfile::TempDir;

use super::test_server::{PASSWORD, Postgres};
use super::{Database, Occurrences, PostgresLeases};
use crate::config::Config;
use crate::config::schema::Schema;
use crate::model::Occurrence;
use crate::services::board::{self, Tracker};
use crate::services::lease::suite::{Stage, claim, lease_for, lease_suite};
use crate::services::lease::{LeaseBackend, LeaseState};

struct Cluster {
    postgres: Postgres,
    folder: TempDir,
    prefer_workspace: &'static str,
}

fn config_for(url: &str, more: &str) -> Config {
    let yaml = format!("constellation_root: agents\norgs: [{{name: acme}}]\n{more}");
    let mut config = Config::parse(Path::new("/c/config.yaml"), &yaml).unwrap();
    config.vars.set("AGENT_WORKER_POSTGRES_URL", url);
    config
}

async fn check(url: &str) -> Result<(), String> {
    let database =
        Database::of(&config_for(url, "postgres: {lease: 8s}")).map_err(|problem| problem.to_string())?;
    database.check().await.map_err(|error| error.to_string())
}

impl Cluster {
    fn new() -> Cluster {
        let folder = TempDir::new().unwrap();
        std::fs::create_dir_all(folder.path().join("board/tasks")).unwrap();
        Cluster { postgres: Postgres::start(), folder, prefer_workspace: "0s" }
    }

    /// Each host has its own connection, and sees the board at its own path.
    fn parts(&self, number: usize) -> (Config, Arc<dyn Tracker>) {
        let url = format!("{}?application_name=host{number}", self.postgres.url());
        let more =
            format!("state_dir: state{number}\npostgres: {{prefer_workspace: {}}}", self.prefer_workspace);
        let (config, mount) = (config_for(&url, &more), self.folder.path().join(format!("mount{number}")));
        let _ = std::os::unix::fs::symlink("board", &mount);
        let schema =
            Schema::parse(&mount.join("_schema.md"), "---\ntracker: tasks\nactivity_log: log\n---\n");
        let board = board::open(&config, &config.orgs[0], &schema.unwrap()).unwrap();
        (config, board.tracker)
    }

    async fn take(
        &self,
        number: usize,
        job: &str,
        occurrence: Occurrence,
    ) -> anyhow::Result<Option<Occurrences>> {
        let (config, board) = self.parts(number);
        let occurrences = Occurrences::of(&config, &*board, job).await?;
        Ok(occurrences.take(occurrence).await?.ok().map(|()| occurrences))
    }
}

impl Stage for Cluster {
    fn host(&self, number: usize) -> Arc<dyn LeaseBackend> {
        let (config, board) = self.parts(number);
        Arc::new(PostgresLeases::new(&config, board))
    }

    fn add_card(&self) -> String {
        uuid::Uuid::new_v4().to_string()
    }

    fn break_down(&mut self) {
        self.postgres.stop();
    }
}

lease_suite!(Cluster::new);

#[tokio::test]
async fn a_lease_that_has_run_out_is_its_hosts_until_another_takes_it() {
    let mut cluster = Cluster::new();
    let (first, second) = (cluster.host(0), cluster.host(1));
    let (lease, _) = claim(&*first, "card").await.unwrap();
    cluster.postgres.stop();
    cluster.postgres.start_again();
    let run_out = || cluster.postgres.sql("UPDATE agent_worker_claims SET expires_at = now()");

    run_out();
    assert_eq!(second.abandoned().await.unwrap(), ["card"]);
    second.dismiss("card").await.unwrap();
    assert!(second.abandoned().await.unwrap().is_empty());
    assert_eq!(first.renew(&lease).await.unwrap(), LeaseState::Held);
    assert_eq!(claim(&*second, "card").await, None);

    run_out();
    assert_eq!(second.abandoned().await.unwrap(), ["card"]);
    let (_, grant) = claim(&*second, "card").await.unwrap();
    assert_eq!((grant.fence, grant.earlier.unwrap().1), (2, lease.workspace.clone()));
    assert_eq!(first.renew(&lease).await.unwrap(), LeaseState::Lost);
}

#[tokio::test]
async fn the_host_with_the_workspace_is_preferred_while_it_lives_and_not_for_ever() {
    let cluster = Cluster { prefer_workspace: "30m", ..Cluster::new() };
    let (first, second) = (cluster.host(0), cluster.host(1));
    first.announce().await.unwrap();
    for card in ["kept", "overdue", "orphaned"] {
        first.release(&claim(&*first, card).await.unwrap().0).await.unwrap();
        assert_eq!(claim(&*second, card).await, None);
    }
    assert_eq!(claim(&*first, "kept").await.unwrap().1.earlier, None);

    cluster.postgres.sql(
        "UPDATE agent_worker_claims SET wanted_since = wanted_since - interval '30m' WHERE card = 'overdue'",
    );
    let unused = lease_for("overdue");
    let earlier = second.acquire(&unused).await.unwrap().unwrap().earlier;
    second.release(&unused).await.unwrap();
    assert_eq!(claim(&*second, "orphaned").await, None);

    cluster.postgres.sql("UPDATE agent_worker_hosts SET alive_until = now()");
    assert!(claim(&*second, "orphaned").await.is_some());
    assert!(earlier.is_some() && claim(&*second, "overdue").await.unwrap().1.earlier == earlier);
}

#[tokio::test]
async fn a_slot_goes_to_one_host() {
    let (cluster, now) = (Cluster::new(), Utc::now());
    let [past, present, future] = [-1, 0, 1].map(|hours| Occurrence::At(now + TimeDelta::hours(hours)));
    let is_taken =
        async |number, job, occurrence| cluster.take(number, job, occurrence).await.unwrap().is_some();
    assert!(is_taken(0, "daily", past).await && !is_taken(1, "daily", past).await);
    assert!(cluster.take(0, "daily", future).await.is_err());
    let taken = cluster.take(1, "daily", present).await.unwrap().unwrap();
    assert!(!is_taken(0, "daily", past).await && !is_taken(1, "daily", present).await);
    taken.give_back().await.unwrap();
    assert!(is_taken(0, "daily", present).await);

    let hourly = Occurrence::Every(Duration::from_secs(3600));
    assert!(is_taken(0, "hourly", hourly).await);
    for is_due in [false, true] {
        cluster.postgres.sql("UPDATE agent_worker_slots SET slot = slot - interval '30m'");
        assert_eq!(is_taken(1, "hourly", hourly).await, is_due);
    }
}

#[tokio::test]
async fn a_database_that_cannot_hold_claims_fails_the_check() {
    let cluster = Cluster::new();
    let (postgres, url) = (&cluster.postgres, cluster.postgres.url());
    postgres.sql(&format!(
        "CREATE USER reader PASSWORD '{PASSWORD}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC"
    ));
    for (url, expected) in [
        (url.replace(PASSWORD, "wrong"), "password authentication failed"),
        (url.replace("worker:", "reader:"), "may not create"),
        (format!("{url}?options=-cdefault_transaction_read_only%3Don"), "read-only"),
        (format!("{url}?sslmode=require"), "does not support TLS"),
        (format!("{url}?sslmode=strict"), "unknown `sslmode`"),
        (url.replace(PASSWORD, "a?b") + "?sslmode=require", "does not support TLS"),
        (format!("{url}?{PASSWORD}=b"), "is not a URL"),
        (PASSWORD.into(), "is not a URL"),
        (String::new(), "AGENT_WORKER_POSTGRES_URL is not set"),
    ] {
        let error = check(&url).await.unwrap_err();
        assert!(error.contains(expected) && !error.contains(PASSWORD), "{error}");
    }

    let host = cluster.host(0);
    host.announce().await.unwrap();
    postgres.sql("UPDATE agent_worker_format SET version = 2");
    assert!(host.check().await.unwrap_err().to_string().contains("format 2"));
    assert!(host.acquire(&lease_for("card")).await.is_err());
}

#[tokio::test]
async fn a_server_that_says_nothing_is_given_up() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let error =
        check(&format!("postgres://worker@{}/postgres", silent.local_addr().unwrap())).await.unwrap_err();
    assert!(error.contains("no answer within 2s"), "{error}");
}

#[tokio::test]
async fn each_sslmode_encrypts_and_verifies_as_it_says() {
    let postgres = Postgres::start_with_tls();
    let [ca, other, missing] = ["ca", "other-ca", "none"]
        .map(|name| format!("sslrootcert={}", postgres.file(&format!("{name}.pem")).display()));
    for (host, query, expected) in [
        ("127.0.0.1", "sslmode=disable".into(), Ok(false)),
        ("127.0.0.1", String::new(), Ok(true)),
        ("127.0.0.1", "sslmode=prefer".into(), Ok(true)),
        ("127.0.0.1", "sslmode=allow".into(), Ok(true)),
        ("127.0.0.1", format!("sslmode=verify-ca&{ca}"), Err("unlike psql")),
        ("127.0.0.1", "sslmode=require&channel_binding=require".into(), Ok(true)),
        ("localhost", format!("sslmode=verify-full&{ca}"), Ok(true)),
        ("127.0.0.1", format!("sslmode=verify-full&{ca}"), Err("not valid for name")),
        ("localhost", format!("sslmode=verify-full&{other}"), Err("UnknownIssuer")),
        ("localhost", format!("sslmode=require&{other}"), Err("UnknownIssuer")),
        ("localhost", "sslmode=verify-full".into(), Err("invalid peer certificate")),
        ("localhost", format!("sslmode=verify-full&{missing}"), Err("none.pem")),
    ] {
        let url = format!("{}?hostaddr=127.0.0.1&{query}", postgres.url().replace("127.0.0.1", host));
        let database = Database::of(&config_for(&url, "")).unwrap();
        match (database.run("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", &[]).await, expected)
        {
            (Ok(rows), Ok(is_encrypted)) => assert_eq!(rows[0].get::<_, bool>(0), is_encrypted, "{query}"),
            (Err(error), Err(part)) => assert!(error.to_string().contains(part), "{query}: {error}"),
            (answer, _) => panic!("{host} {query}: {answer:?}"),
        }
    }
}

#[tokio::test]
async fn a_certificate_that_psql_accepts_works_or_the_error_says_how_to_reissue_it() {
    const REQUEST: &str = "openssl req -new -key localhost.key -subj /CN=localhost";
    let mut postgres = Postgres::start_with_tls();
    let [ca, own] = ["ca", "localhost"].map(|name| {
        format!("sslmode=verify-full&sslrootcert={}", postgres.file(&format!("{name}.pem")).display())
    });
    // OpenSSL makes v1 by default before 3.2, and has a flag for it since.
    let version_1 = format!(
        "{REQUEST} -x509v1 -CA ca.pem -CAkey ca.key -out localhost.pem ||
         {REQUEST} | openssl x509 -req -CA ca.pem -CAkey ca.key -out localhost.pem
         openssl x509 -in localhost.pem -text | grep -q 'Version: 1'"
    );
    let tls_12 = "echo \"ssl_max_protocol_version = 'TLSv1.2'\" >>data/postgresql.conf".to_string();
    let self_signed = format!("{REQUEST} -x509 -out localhost.pem");
    let name_in_cn = format!("{self_signed} -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE");
    let required = "sslmode=require&channel_binding=require";
    for (script, cases) in [
        (version_1, vec![("", None), (required, None), (&own, None), (&ca, Some("reissue it as X.509 v3"))]),
        (tls_12, vec![(required, None)]),
        (self_signed, vec![(&own, None), (&ca, Some("invalid peer certificate"))]),
        (name_in_cn, vec![(&ca, Some("subjectAltName"))]),
    ] {
        postgres.recertify(&script);
        for (query, expected) in cases {
            let url =
                format!("{}?hostaddr=127.0.0.1&{query}", postgres.url().replace("127.0.0.1", "localhost"));
            match (Database::of(&config_for(&url, "")).unwrap().check().await, expected) {
                (Ok(()), None) => {}
                (Err(error), Some(part)) if error.to_string().contains(part) => {}
                (answer, _) => panic!("{script}\n{query}: {answer:?}"),
            }
        }
    }
}
