//! The keys `dashboard` and `dashboard_hosts`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use super::table::{Read, Table};

#[derive(Clone, Debug, PartialEq)]
pub struct DashboardSettings {
    pub address: SocketAddr,
    /// The names that it answers to, besides `localhost` and plain addresses. Lower case.
    pub hosts: Vec<String>,
}

impl DashboardSettings {
    pub(super) fn read(top: &mut Table) -> Read<Option<DashboardSettings>> {
        let address =
            top.parsed("dashboard", "a port, or an address such as 127.0.0.1:7411", parse_address)?;
        let hosts: Vec<_> =
            top.list("dashboard_hosts")?.iter().map(|host| host.trim().to_lowercase()).collect();
        let is_name = |host: &str| host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        if let Some(host) = hosts.iter().find(|host| !is_name(host)) {
            let fix = "write it like box.example.net, with no scheme, port or wildcard";
            return Err(top.problem("dashboard_hosts", format!("`{host}` is not a host name"), fix));
        }
        Ok(address.map(|address| DashboardSettings { address, hosts }))
    }

    /// Where a browser on this machine finds it.
    pub fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("http://{address}/")
    }
}

fn parse_address(text: &str) -> Option<SocketAddr> {
    let text = text.trim().to_lowercase();
    let text = text.trim_start_matches("http://").trim_end_matches('/');
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let ip: IpAddr = match host {
        "" | "localhost" => Ipv4Addr::LOCALHOST.into(),
        _ => host.trim_matches(['[', ']']).parse().ok()?,
    };
    Some(SocketAddr::new(ip, port.parse().ok().filter(|port| *port > 0)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_spelled_out_address_leaves_loopback() {
        for text in ["7411", ":7411", " LocalHost:7411", "http://127.0.0.1:7411/"] {
            assert_eq!(parse_address(text), "127.0.0.1:7411".parse().ok(), "{text}");
        }
        assert_eq!(parse_address("[::1]:80"), "[::1]:80".parse().ok());
        assert_eq!(["0", "true", "127.0.0.1", "70000", "box:80"].map(parse_address), [None; 5]);
    }
}
