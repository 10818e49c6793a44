//! Headless Chromium, through chromedriver.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use stream_dsl::JobHandle;

use crate::http::exchange;
use crate::support::{DEADLINE, wait_until};

/// Keeps a copy of the page after each change.
const RECORDER: &str = "window.looks = []; \
    new MutationObserver(() => document.querySelector('main:not([hidden])') && looks.push(document.body.cloneNode(true))) \
        .observe(document, { subtree: true, childList: true, characterData: true });";

pub struct Browser {
    driver: Child,
    address: SocketAddr,
    session: String,
}

impl Browser {
    pub fn open(running: &JobHandle) -> Self {
        Self::at(&running.ui_address().unwrap().to_string())
    }

    /// Returns once the page shows its first reading.
    pub fn at(dashboard: &str) -> Self {
        let mut driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port =
            lines.find_map(|line| line.split_once("successfully on port ")?.1.trim_end_matches('.').parse().ok());
        let mut browser = Self { driver, address: ([127, 0, 0, 1], port.unwrap()).into(), session: String::new() };
        // CI runs as root, where Chromium has no sandbox. No name resolves, so it reaches nothing but the job.
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let wanted = json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "WARNING" } });
        let session = browser.call("POST", "", &json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());
        browser.look(1440, "light");
        browser.devtools("Page.addScriptToEvaluateOnNewDocument", &json!({ "source": RECORDER }));
        browser.call("POST", "/url", &json!({ "url": format!("http://{dashboard}/") }));
        browser.wait_for("#facts", "up ");
        browser
    }

    fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let (Self { address, session, .. }, body) = (self, body.to_string());
        let head =
            format!("{method} /session{session}{path} HTTP/1.1\r\nHost: {address}\r\nContent-Length: {}", body.len());
        let reply = exchange(*address, &format!("{head}\r\n\r\n{body}"));
        assert!(reply.status == 200 || method == "DELETE", "{}", reply.body);
        serde_json::from_str::<Value>(&reply.body).unwrap()["value"].take()
    }

    fn devtools(&self, command: &str, parameters: &Value) -> Value {
        self.call("POST", "/goog/cdp/execute", &json!({ "cmd": command, "params": parameters }))
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("POST", "/execute/sync", &json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// The text of each element that matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})].map((it) => it.textContent)", json!(selector));
        serde_json::from_value(self.evaluate(&all)).unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) {
        let began = Instant::now();
        while !self.texts(selector).iter().any(|shown| shown.contains(text)) {
            assert!(
                began.elapsed() < DEADLINE / 3,
                "{selector} has {:?} and never {text:?}; {:?}",
                self.texts(selector),
                self.complaints()
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Forgets all that the page showed before now.
    pub fn forget(&self) {
        self.evaluate("void looks.splice(0, looks.length - 1)");
    }

    /// Every text that the elements have had, with none twice in a row.
    pub fn history(&self, selector: &str) -> Vec<String> {
        let all = format!(
            "looks.flatMap((look) => [...look.querySelectorAll({})].map((it) => it.textContent))",
            json!(selector)
        );
        let mut texts: Vec<String> = serde_json::from_value(self.evaluate(&all)).unwrap();
        texts.dedup();
        texts
    }

    pub fn wait_for_readings(&self, count: usize) {
        let goal = self.history("#facts").len() + count;
        wait_until(|| {
            std::thread::sleep(Duration::from_millis(200));
            self.history("#facts").len() >= goal
        });
    }

    /// Errors of scripts, and whatever the content security policy stopped.
    pub fn complaints(&self) -> Vec<Value> {
        serde_json::from_value(self.call("POST", "/se/log", &json!({ "type": "browser" }))).unwrap()
    }

    pub fn look(&self, width: u32, scheme: &str) {
        let screen = json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", &screen);
        self.devtools(
            "Emulation.setEmulatedMedia",
            &json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
    }

    /// Saves a picture of the whole page, if `SCREENSHOTS` names a folder.
    pub fn screenshot(&self, name: &str) {
        let Ok(folder) = std::env::var("SCREENSHOTS") else { return };
        let page =
            self.evaluate("{ x: 0, y: 0, scale: 1, width: innerWidth, height: document.documentElement.scrollHeight }");
        let picture = self.devtools("Page.captureScreenshot", &json!({ "captureBeyondViewport": true, "clip": page }));
        std::fs::write(
            format!("{folder}/{name}.png"),
            BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap(),
        )
        .unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if !self.session.is_empty() {
            self.call("DELETE", "", &json!({}));
        }
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}
