//! Reads and steers a daemon's dashboard with its token.

use super::browser::{Answer, Browser, http};
use super::{Running, Value, World, read_file, wait_for, wait_until};

const FORM: &str = "application/x-www-form-urlencoded";

pub struct Pages {
    pub url: String,
    pub token: String,
    pub port: u16,
}

impl Pages {
    /// Starts a daemon with a dashboard.
    pub fn serve(world: &mut World) -> (Running, Pages) {
        let port = Pages::configure(world);
        (world.daemon(), Pages::open(world, port))
    }

    /// Turns the dashboard on, on a free port, and returns the port.
    pub fn configure(world: &mut World) -> u16 {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        world.configure(&format!("dashboard: {port}"));
        port
    }

    /// Waits until the daemon answers.
    pub fn open(world: &World, port: u16) -> Pages {
        wait_until("the dashboard listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        let url = format!("http://127.0.0.1:{port}");
        assert_eq!(http("GET", &format!("{url}/healthz"), &[], "").status, 200);
        Pages { url, token: read_file(&world.state_dir().join("dashboard.token")).trim().into(), port }
    }

    /// Without the token.
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> Answer {
        http(method, &format!("{}{path}", self.url), headers, "")
    }

    fn signed(&self, method: &str, path: &str, header: (&str, &str), form: &str) -> Answer {
        let bearer = format!("Bearer {}", self.token);
        let headers = [("authorization", bearer.as_str()), ("content-type", FORM), header];
        http(method, &format!("{}{path}", self.url), &headers, form)
    }

    pub fn get(&self, path: &str) -> Answer {
        self.refresh(path, "")
    }

    /// As a browser that has the element with the id `have`.
    pub fn refresh(&self, path: &str, have: &str) -> Answer {
        self.signed("GET", path, ("x-have", have), "")
    }

    /// As a script.
    pub fn post(&self, path: &str, form: &str) -> Answer {
        self.signed("POST", path, ("accept", "*/*"), form)
    }

    /// As a browser without script. Returns the address that it is sent on to.
    pub fn submit(&self, path: &str, form: &str) -> String {
        self.signed("POST", path, ("accept", "text/html"), form).headers["location"].to_str().unwrap().into()
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let answer = self.get(path);
        assert_eq!(answer.status, 200, "{path}: {}", answer.body);
        serde_json::from_str(&answer.body).unwrap()
    }

    #[track_caller]
    pub fn wait_for_page(&self, path: &str, text: &str) -> String {
        wait_for(&format!("{path} shows `{text}`"), || {
            Some(self.get(path).body).filter(|page| page.contains(text))
        })
    }

    /// Signs in on the way.
    pub fn show(&self, browser: &Browser, path: &str) {
        browser.open(&format!("{}{path}?token={}", self.url, self.token));
    }
}
