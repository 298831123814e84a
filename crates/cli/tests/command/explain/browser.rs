//! Drives headless Chromium by the DevTools protocol, over its pipes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Project;

/// Long enough that only a hang reaches it.
const HANG_TIMEOUT: Duration = Duration::from_secs(180);

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1360,900 --remote-debugging-pipe";

fn find_chromium() -> Option<PathBuf> {
    let on_path = || {
        let directories: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
        ["chromium", "google-chrome"]
            .iter()
            .flat_map(|name| directories.iter().map(move |it| it.join(name)))
            .find(|it| it.is_file())
    };
    std::env::var_os("PROPFAN_CHROMIUM").map(PathBuf::from).or_else(on_path)
}

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    last_id: u64,
    /// Console messages, exceptions, and requests for anything but the page. Each fails the test.
    page_errors: Vec<Value>,
}

impl Browser {
    /// Starts Chromium. If it is not installed, prints a notice and returns `None`.
    pub fn start(project: &Project) -> Option<Browser> {
        let Some(chromium) = find_chromium() else {
            // The test harness would hide `eprintln!`.
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            let _ = writeln!(std::io::stderr(), "{test} did NOT run: install chromium, or set PROPFAN_CHROMIUM");
            return None;
        };
        // Chromium cannot start its sandbox as root.
        let is_root = project.path("").metadata().unwrap().uid() == 0;
        let mut command = Command::new("sh");
        command
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >chromium.log 2>&1"#])
            .arg(chromium)
            .current_dir(project.path(""));
        command.args(FLAGS.split_whitespace()).args(is_root.then_some("--no-sandbox"));
        command.arg(format!("--user-data-dir={}", project.path("profile").display()));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, messages)) = (BufReader::new(process.stdout.take().unwrap()), channel());
        let parse = |bytes: Vec<u8>| serde_json::from_slice::<Value>(&bytes).ok();
        std::thread::spawn(move || output.split(0).map_while(|it| parse(it.ok()?)).all(|it| sender.send(it).is_ok()));
        let mut browser = Browser { process, messages, session: None, last_id: 0, page_errors: Vec::new() };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let attached = browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Runtime", "Log", "Page", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        Some(browser)
    }

    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(HANG_TIMEOUT).expect("Chromium does not answer: see chromium.log");
        let is_page_error = match message["method"].as_str() {
            Some("Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded") => true,
            Some("Network.requestWillBeSent") => {
                message["params"]["type"] != "Document" && message["params"]["request"]["url"] != "data:,"
            }
            _ => false,
        };
        self.page_errors.extend(is_page_error.then(|| message.clone()));
        message
    }

    fn send(&mut self, method: &str, parameters: Value) {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method, "params": parameters });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.process.stdin.as_ref().unwrap(), "{request}\0").expect("Chromium has ended: see chromium.log");
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.send(method, parameters);
        loop {
            let mut message = self.receive();
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{message}");
                return message["result"].take();
            }
        }
    }

    pub fn open(&mut self, page: &Path) {
        self.send("Page.navigate", json!({ "url": format!("file://{}", page.display()) }));
        while self.receive()["method"] != "Page.loadEventFired" {}
    }

    /// Evaluates `body` as the body of an async function. Panics if it throws, or if `page_errors` is not empty.
    #[track_caller]
    pub fn run(&mut self, body: &str) -> Value {
        let expression = format!("(async () => {{ {body} }})()");
        let mut response = self
            .call("Runtime.evaluate", json!({ "expression": expression, "awaitPromise": true, "returnByValue": true }));
        assert!(self.page_errors.is_empty(), "{:#}", json!(self.page_errors));
        assert!(response["exceptionDetails"].is_null(), "{:#}", response["exceptionDetails"]["exception"]);
        response["result"]["value"].take()
    }

    pub fn press(&mut self, key: &str) {
        self.call("Input.dispatchKeyEvent", json!({ "type": "rawKeyDown", "key": key }));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium exits when its input pipe closes.
        drop(self.process.stdin.take());
        while self.messages.recv_timeout(Duration::from_secs(20)).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
