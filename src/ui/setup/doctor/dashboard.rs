//! Checks that the dashboard's address is free and not exposed to the network.

use std::net::TcpListener;

use crate::config::Config;
use crate::config::finding::Finding;
use crate::store::{Store, holder, requests};

const CHECK: &str = "dashboard";

pub fn check(config: &Config) -> Option<Finding> {
    let dashboard = config.dashboard.as_ref()?;
    let (address, fix) = (dashboard.address, "free that port, or change `dashboard`");
    // A live worker holds the port itself, or has an alert that says why not.
    let fault = if holder::is_locked(&config.state_dir).unwrap_or(false) {
        let alerts = Store::open_untouched(&config.state_dir)
            .and_then(|store| store.read(|db| requests::open_in(db, CHECK)));
        alerts.unwrap_or_default().pop().map(|alert| Finding::warn(CHECK, alert.title, fix))
    } else {
        TcpListener::bind(address)
            .err()
            .map(|error| Finding::warn(CHECK, format!("cannot listen on {address}: {error}"), fix))
    };
    Some(fault.unwrap_or_else(|| {
        if address.ip().is_loopback() {
            return Finding::ok(CHECK, dashboard.url());
        }
        let fix = "keep it to a network that you trust, or use 127.0.0.1 and a tunnel";
        Finding::warn(
            CHECK,
            format!("{address} is open to the network, and its token travels unencrypted"),
            fix,
        )
    }))
}
