//! Plain HTTP, and headless Chromium through WebDriver.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Running, wait_for, wait_until};

pub struct Answer {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub body: String,
}

fn try_http(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> anyhow::Result<Answer> {
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let client = client.tls_certs_only([]).timeout(std::time::Duration::from_secs(90)).build()?;
    let request = client.request(method.parse()?, url).body(body.to_string());
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let response = request.send().await?;
        Ok(Answer {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.text().await?,
        })
    })
}

/// It follows no redirect.
#[track_caller]
pub fn http(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Answer {
    try_http(method, url, headers, body).unwrap()
}

/// WebDriver's codes for these keys.
pub const ENTER: &str = "\u{e007}";
const TAB: &str = "\u{e004}";

pub struct Browser {
    session: String,
    _driver: Running,
    _home: TempDir,
}

impl Browser {
    pub fn start() -> Browser {
        let home = TempDir::new().unwrap();
        let mut command = Command::new("chromedriver");
        command
            .arg("--port=0")
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", home.path());
        let driver = Running::start(&mut command);
        let port: u16 = wait_for("chromedriver listens", || {
            driver.stdout().split_once("successfully on port ")?.1.split_once('.')?.0.parse().ok()
        });
        let flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update \
                     disable-sync disable-dev-shm-usage";
        let mut args: Vec<_> = flags.split(' ').map(|flag| format!("--{flag}")).collect();
        args.push(format!("--user-data-dir={}/profile", home.path().display()));
        args.extend(nix::unistd::geteuid().is_root().then(|| "--no-sandbox".into()));
        let wanted = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": args}}}});
        let url = format!("http://127.0.0.1:{port}/session");
        let answer = http("POST", &url, &[], &wanted.to_string());
        assert_eq!(answer.status, 200, "{}", answer.body);
        let id = serde_json::from_str::<Value>(&answer.body).unwrap()["value"]["sessionId"].take();
        Browser { session: format!("{url}/{}", id.as_str().unwrap()), _driver: driver, _home: home }
    }

    fn ask(&self, path: &str, body: Value) -> Option<Value> {
        let answer = http("POST", &format!("{}/{path}", self.session), &[], &body.to_string());
        (answer.status == 200).then(|| serde_json::from_str::<Value>(&answer.body).unwrap()["value"].take())
    }

    pub fn open(&self, url: &str) {
        self.ask("url", json!({"url": url})).expect("the page does not open");
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.ask("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
            .unwrap_or_default()
    }

    /// A command of the DevTools protocol.
    pub fn devtools(&self, command: &str, params: Value) -> Value {
        self.ask("goog/cdp/execute", json!({"cmd": command, "params": params})).expect(command)
    }

    /// A window cannot be as narrow as a phone, so this sets the viewport.
    pub fn resize(&self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// The keys go to whatever has the focus.
    pub fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.ask("actions", json!({"actions": [keyboard]})).expect("the keys are not taken");
    }

    #[track_caller]
    pub fn tab_to(&self, selector: &str) -> &Browser {
        let holds = |expression: String| self.evaluate(&expression) == true;
        wait_until(&format!("there is `{selector}`"), || {
            holds(format!("!!document.querySelector({selector:?})"))
        });
        for _ in 0..200 {
            if holds(format!("document.activeElement.matches({selector:?})")) {
                return self;
            }
            self.press(TAB);
        }
        panic!("Tab does not reach `{selector}`");
    }

    /// Waits until there is such an element.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        wait_for(&format!("`{selector}` takes a {action}"), || {
            let found = self.ask("element", json!({"using": "css selector", "value": selector}))?;
            self.ask(
                &format!("element/{}/{action}", found.as_object()?.values().next()?.as_str()?),
                body.clone(),
            )
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({"text": text}));
    }

    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, text: &str) {
        let shown = || self.evaluate(&format!("document.querySelector({selector:?}).innerText"));
        wait_until(&format!("`{selector}` shows `{text}`"), || {
            shown().as_str().is_some_and(|shown| shown.contains(text))
        });
    }

    /// Has the page refresh as it does when its tab comes back, instead of waiting for its timer.
    #[track_caller]
    pub fn refresh_until(&self, selector: &str, text: &str) {
        let refresh = "Date.now() - (window.refreshedAt ?? 0) > 400 && \
                       (window.refreshedAt = Date.now(), document.dispatchEvent(new Event('visibilitychange')))";
        let is_shown = format!("document.querySelector({selector:?})?.innerText.includes({text:?})");
        wait_until(&format!("`{selector}` shows `{text}`"), || {
            self.evaluate(&format!("{is_shown} || ({refresh}, false)")) == true
        });
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = try_http("DELETE", &self.session, &[], "");
    }
}
