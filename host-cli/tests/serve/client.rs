//! A client of the real binary. No wait is unbounded, so a hang fails the test.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testsift_core::digest::Digest;

use crate::support::{Ran, Sandbox};

const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) fn policy() -> Value {
    json!({
        "schema": "semaprax.workspace-host-policy.v1",
        "candidate_prepare": true, "diagnostics": true, "build_enabled": false, "git_commit": null,
        "test_policy":
            {"max_steps": 1_000_000, "max_execution_bytes": 65_536, "max_report_bytes": 131_072},
    })
}

/// `base` with the members of `more`.
pub(crate) fn with(base: &Value, more: Value) -> Value {
    let mut all = base.clone();
    all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    all
}

pub(crate) fn charger() -> Sandbox {
    let sandbox = Sandbox::fixture("spx-charger");
    sandbox.write("policy.json", policy().to_string());
    sandbox
}

/// A project whose test root and `cases` named cases each loop `rounds()` times, at first 0.
pub(crate) fn spinner(cases: usize) -> Sandbox {
    let cases: String =
        (0..cases).map(|n| format!("@id(\"c{n}\") fn test_{n}() -> i64 {{ spin() }}\n")).collect();
    let sandbox = Sandbox::new().with_files(&format!(
        r#"-- semaprax.toml
schema = "semaprax.project.v1"
name = "spinner"
entry = "app"
sources = ["app.spx", "tests.spx"]
web_exports = ["rounds"]
tests = ["tests"]
-- app.spx
module app;
@id("rounds") fn rounds() -> i64 {{ 0 }}
@id("app.main") fn main() -> i64 {{ 0 }}
-- tests.spx
module tests;
use function @id("rounds") from app as rounds;
@id("spin") fn spin() -> i64 {{ let mut n = rounds(); while n > 0 {{ n = n - 1; 0 }} n }}
@id("tests.main") fn main() -> i64 {{ spin() }}
{cases}"#
    ));
    sandbox.write("policy.json", policy().to_string());
    sandbox
}

pub(crate) fn body(target: &str, kind: &str, value: impl Into<Value>) -> Value {
    let body = json!({"kind": kind, "value": value.into()});
    json!({"kind": "replace_function_body", "target": target, "body": body})
}

pub(crate) fn digest(domain: &str, text: &str) -> String {
    Digest::of(domain, &[text.as_bytes()]).to_string()
}

/// A well-formed digest that names nothing.
pub(crate) fn nothing() -> String {
    digest("nothing", "")
}

pub(crate) fn keys(object: &Value) -> String {
    object.as_object().unwrap().keys().map(String::as_str).collect::<Vec<_>>().join(" ")
}

/// Polls until `holds`.
#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never came true: {what}");
        std::thread::sleep(Duration::from_micros(200));
    }
}

pub(crate) struct Server {
    child: Child,
    input: Option<ChildStdin>,
    lines: Receiver<String>,
    /// Sent with each request that takes it.
    pub(crate) image: Value,
}

impl Server {
    pub(crate) fn spawn(sandbox: &Sandbox, args: &[&str]) -> Self {
        let mut command = sandbox.command(env!("CARGO_BIN_EXE_testsift"));
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let output = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
        Server { input: child.stdin.take(), child, lines, image: Value::Null }
    }

    /// An open v5 session.
    pub(crate) fn open(sandbox: &Sandbox) -> Self {
        let mut server = Self::spawn(sandbox, &["serve-workspace", "semaprax.toml", "policy.json"]);
        server.image = server.ask("workspace/open", json!({}))["result"]["image_revision"].clone();
        server
    }

    /// A server that has gone away shows in what is read, so a failed write is no error here.
    pub(crate) fn send(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.input.as_mut().unwrap().write_all(bytes.as_ref());
    }

    #[track_caller]
    pub(crate) fn line(&mut self, frame: impl AsRef<[u8]>) -> String {
        self.send([frame.as_ref(), b"\n"].concat());
        self.lines.recv_timeout(PATIENCE).expect("a response")
    }

    /// The whole response to exactly these parameters.
    #[track_caller]
    pub(crate) fn ask(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params});
        let line = self.line(request.to_string());
        let response: Value = serde_json::from_str(&line).unwrap();
        assert_eq!((&response["id"], &response["jsonrpc"]), (&json!(7), &json!("2.0")), "{line}");
        response
    }

    /// The payload; or the error's first diagnostic code without `SPX-`, or else its number.
    #[track_caller]
    pub(crate) fn try_call(&mut self, method: &str, params: &Value) -> Result<Value, String> {
        let response =
            self.ask(method, with(&json!({"image_revision": self.image}), params.clone()));
        response.get("result").map(|it| it["payload"].clone()).ok_or_else(|| code(&response))
    }

    #[track_caller]
    pub(crate) fn call(&mut self, method: &str, params: &Value) -> Value {
        self.try_call(method, params).unwrap()
    }

    #[track_caller]
    pub(crate) fn refuses(&mut self, method: &str, params: &Value, code: &str) {
        assert_eq!(self.try_call(method, params), Err(code.into()), "{method} {params}");
    }

    /// The parameters that name the unchanged candidate.
    pub(crate) fn root(&mut self) -> Value {
        naming(&self.call("candidate/open", &json!({})), "candidate_revision")
    }

    #[track_caller]
    pub(crate) fn apply(&mut self, candidate: &Value, intent: Value) -> Value {
        let params = with(candidate, json!({"intent": intent}));
        naming(&self.call("candidate/apply-intent", &params), "candidate_revision")
    }

    #[track_caller]
    pub(crate) fn start(&mut self, candidate: &Value) -> Value {
        naming(&self.call("candidate/test-task-start", candidate), "task_revision")
    }

    /// Polls a task to its end.
    pub(crate) fn wait(&mut self, task: &Value) -> Value {
        let mut status = Value::Null;
        eventually("the task ends", || {
            status = self.call("candidate/test-task-status", task);
            status["terminal"] == true
        });
        status
    }

    /// Joins the chunks of a report. Returns it, and the chunks' payloads.
    #[track_caller]
    pub(crate) fn read(&mut self, method: &str, params: &Value) -> (String, Vec<Value>) {
        let (mut text, mut chunks) = (String::new(), Vec::new());
        loop {
            let chunk = self.call(method, &with(params, json!({"offset": text.len()})));
            assert_eq!(chunk["offset"], text.len());
            text += chunk["chunk"].as_str().unwrap();
            chunks.push(chunk.clone());
            if chunk["next_offset"].is_null() {
                assert_eq!(chunk["total_bytes"], text.len());
                return (text, chunks);
            }
            assert_eq!(chunk["next_offset"], text.len());
        }
    }

    #[track_caller]
    pub(crate) fn refresh(&mut self) -> Value {
        let preview = self.call("workspace/refresh-preview", &json!({}));
        let params = json!({"expected_new_project_revision": preview["observed_project_revision"]});
        let refreshed = self.call("workspace/refresh", &params);
        self.image = refreshed["image_revision"].clone();
        refreshed
    }

    /// Waits until the process has `count` threads. A joined one may be listed a moment longer.
    #[track_caller]
    pub(crate) fn has_threads(&self, count: usize) {
        let tasks = format!("/proc/{}/task", self.child.id());
        eventually("the number of threads", || std::fs::read_dir(&tasks).unwrap().count() == count);
    }

    /// Ends the input, and waits for the process.
    pub(crate) fn finish(mut self) -> Ran {
        self.input = None;
        self.exited()
    }

    /// Waits for the process to end by itself. Its `stdout` is what had not been read.
    pub(crate) fn exited(mut self) -> Ran {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        loop {
            match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => stdout += &(line + "\n"),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => panic!("the server does not exit"),
            }
        }
        self.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        Ran { status: self.child.wait().unwrap().code().unwrap_or(-1), stdout, stderr }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(crate) fn naming(payload: &Value, key: &str) -> Value {
    assert!(payload[key].is_string(), "no {key} in {payload}");
    json!({key: payload[key]})
}

pub(crate) fn code(response: &Value) -> String {
    let error = &response["error"];
    match error["data"]["diagnostics"][0]["code"].as_str() {
        Some(code) => {
            assert_eq!(error["code"], -32000);
            assert!(error["message"].as_str().unwrap().starts_with(&format!("{code}: ")));
            code.trim_start_matches("SPX-").into()
        }
        None => error["code"].to_string(),
    }
}
