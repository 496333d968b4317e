//! Notifies systemd that the worker is ready, alive or stopping. Without `NOTIFY_SOCKET` it does nothing.

use std::io;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use tokio::time::Instant;

use crate::base::process::Vars;

const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const SHORTEST_SILENCE: Duration = Duration::from_millis(10);
/// How much longer each heartbeat of a stopping worker asks systemd to wait.
const STOP_EXTENSION: Duration = Duration::from_secs(120);

pub struct Systemd {
    address: Option<String>,
    watchdog: Option<Duration>,
    /// Whether the last message said that the worker is stopping; `None` before the first.
    sent_stopping: Option<bool>,
    next_beat: Instant,
    has_warned: bool,
}

impl Systemd {
    /// A process that holds the state folder for one command is not the service, and sends nothing.
    pub fn new(is_service: bool) -> Systemd {
        let vars = Vars::of_process();
        Systemd {
            address: vars.get("NOTIFY_SOCKET").filter(|_| is_service).map(String::from),
            watchdog: watchdog(&vars, std::process::id()),
            sent_stopping: None,
            next_beat: Instant::now(),
            has_warned: false,
        }
    }

    /// Called on every pass of the event loop, so that a stuck loop trips the watchdog. Returns when to call again.
    pub fn beat(&mut self, is_stopping: bool) -> Instant {
        let now = Instant::now();
        let silence = self.watchdog.map_or(LONGEST_SILENCE, |limit| limit / 3);
        if now >= self.next_beat || self.sent_stopping != Some(is_stopping) {
            self.next_beat = now + silence.clamp(SHORTEST_SILENCE, LONGEST_SILENCE);
            self.notify(is_stopping);
        }
        self.next_beat
    }

    fn notify(&mut self, is_stopping: bool) {
        let Some(address) = &self.address else { return };
        let mut message = match (self.sent_stopping, is_stopping) {
            (None, false) => "READY=1\nSTATUS=Polling\n".to_string(),
            (None | Some(false), true) => "STOPPING=1\nSTATUS=Finishing the current run\n".to_string(),
            _ => String::new(),
        };
        if self.watchdog.is_some() {
            message += "WATCHDOG=1\n";
        }
        if is_stopping {
            message += &format!("EXTEND_TIMEOUT_USEC={}\n", STOP_EXTENSION.as_micros());
        }
        if message.is_empty() {
            return;
        }
        match send(address, &message) {
            Ok(()) => (self.sent_stopping, self.has_warned) = (Some(is_stopping), false),
            Err(_) if self.has_warned => {}
            Err(error) => {
                tracing::warn!("cannot notify systemd at {address}: {error}");
                self.has_warned = true;
            }
        }
    }
}

fn watchdog(vars: &Vars, own_pid: u32) -> Option<Duration> {
    let is_ours = vars.get("WATCHDOG_PID").is_none_or(|pid| pid.parse() == Ok(own_pid));
    let micros = vars.get("WATCHDOG_USEC")?.parse().ok()?;
    (is_ours && micros > 0).then(|| Duration::from_micros(micros))
}

fn send(address: &str, message: &str) -> io::Result<()> {
    let address = match address.strip_prefix('@') {
        #[cfg(target_os = "linux")]
        Some(name) => <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name)?,
        _ => SocketAddr::from_pathname(address)?,
    };
    let socket = UnixDatagram::unbound()?;
    // A full queue must not hold up the loop.
    socket.set_nonblocking(true)?;
    socket.send_to_addr(message.as_bytes(), &address).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_watchdog_that_is_meant_for_this_process_counts() {
        let read = |micros: &str, pid: &str| {
            let mut vars = Vars::default();
            vars.set("WATCHDOG_USEC", micros);
            vars.set("WATCHDOG_PID", pid);
            watchdog(&vars, 7).map(|limit| limit.as_secs())
        };
        assert_eq!([read("2000000", ""), read("2000000", "7")], [Some(2); 2]);
        assert_eq!([read("2000000", "8"), read("0", ""), read("soon", ""), read("", "")], [None; 4]);
    }
}
