//! Reads a daemon's dashboard with its token.

use super::browser::{Answer, Browser, http};
use super::{Value, World, read_file, wait_until};

pub struct Pages {
    pub url: String,
    token: String,
}

impl Pages {
    /// Turns the dashboard on, on a free port, and returns the port.
    pub fn configure(world: &mut World) -> u16 {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        world.configure(&format!("dashboard: {port}"));
        port
    }

    /// Waits until the daemon listens.
    pub fn open(world: &World, port: u16) -> Pages {
        wait_until("the dashboard listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        let token = read_file(&world.state_dir().join("dashboard.token")).trim().to_string();
        Pages { url: format!("http://127.0.0.1:{port}"), token }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.refresh(path, "")
    }

    /// As a browser that has the element with the id `have`.
    pub fn refresh(&self, path: &str, have: &str) -> Answer {
        let bearer = format!("Bearer {}", self.token);
        http("GET", &format!("{}{path}", self.url), &[("authorization", &bearer), ("x-have", have)], "")
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let answer = self.get(path);
        assert_eq!(answer.status, 200, "{path}: {}", answer.body);
        serde_json::from_str(&answer.body).unwrap()
    }

    pub fn show(&self, browser: &Browser, path: &str) {
        browser.open(&format!("{}/?token={}", self.url, self.token));
        browser.open(&format!("{}{path}", self.url));
    }
}
