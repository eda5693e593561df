//! A session on a scripted host, for the faults that a real disk and real threads do not have on
//! demand. The CLI's tests cover the rest of the protocol.

use std::cell::Cell;
use std::rc::Rc;

use serde_json::{Value, json};
use testsift_core::profile::Profile;
use testsift_core::server::*;
use testsift_core::sink::Sink;
use testsift_core::spx::{Failure, Report, Source, Sources};
use testsift_core::storage::Arena;

const MANIFEST: &str = r#"schema = "semaprax.project.v1"
name = "shop"
entry = "app"
sources = ["app.spx", "tests.spx"]
web_exports = ["fee"]
tests = ["tests"]"#;

static SOURCES: &[Source<'_>] = &[
    Source {
        path: "app.spx",
        text: r#"module app; @id("fee") fn fee() -> i64 { 3 } @id("a") fn main() -> i64 { 0 }"#,
    },
    Source { path: "tests.spx", text: r#"module tests; @id("t") fn main() -> i64 { 0 }"# },
];

const POLICY: &str = r#"{"schema":"semaprax.workspace-host-policy.v1","candidate_prepare":true,
    "diagnostics":true,"build_enabled":false,"git_commit":null,
    "test_policy":{"max_steps":50000,"max_execution_bytes":8192,"max_report_bytes":131072}}"#;

#[derive(Clone, Default)]
struct Script {
    /// The files differ at this check from now, and only then.
    drift_at_check: Rc<Cell<u32>>,
    has_no_threads: Rc<Cell<bool>>,
}

/// A worker that dies as soon as it is released.
struct Doomed;

impl Host for Script {
    type Files = Script;
    type Bytes = Vec<u8>;
    type Worker = Doomed;

    fn keep(write: impl FnOnce(&mut dyn Sink)) -> Vec<u8> {
        let mut bytes = Vec::new();
        write(&mut |more: &[u8]| bytes.extend_from_slice(more));
        bytes
    }

    fn read(&self, _: Report<'_>) -> Result<Script, Failure> {
        Ok(self.clone())
    }

    fn spawn(&self, _: Job<Self>) -> Result<Doomed, NoWorker> {
        if self.has_no_threads.get() { Err(NoWorker::Failed) } else { Ok(Doomed) }
    }
}

impl HeldFiles for Script {
    fn manifest(&self) -> &[u8] {
        MANIFEST.as_bytes()
    }

    fn sources(&self) -> &dyn Sources {
        &SOURCES
    }

    fn changed(&self) -> Option<&str> {
        let checks = self.drift_at_check.get();
        self.drift_at_check.set(checks.saturating_sub(1));
        (checks == 1).then_some("app.spx")
    }
}

impl Worker<Script> for Doomed {
    fn release(&mut self) {}

    fn cancel(&mut self) {}

    fn has_finished(&self) -> bool {
        true
    }

    fn join(self) -> Option<Ending<Script>> {
        None
    }
}

struct Client {
    session: Session<Script>,
    script: Script,
    memory: Vec<u8>,
    workspace: Value,
    flow: Flow,
}

impl Client {
    /// A session in the smallest profile, and the parameters that name its unchanged candidate.
    fn open() -> (Self, Value) {
        let (script, mut memory) = (Script::default(), vec![0; Profile::Mcu.memory_bytes()]);
        let policy = Policy::parse(Source { path: "", text: POLICY }, &mut |_| {}).unwrap();
        let arena = &mut Arena::new(&mut memory, Profile::Mcu);
        let session = Session::open(script.clone(), &script, policy, arena, &mut |_| {}).unwrap();
        let mut client = Client { session, script, memory, workspace: json!({}), flow: Flow::Open };
        client.workspace = client.call("workspace/open", &json!({})).unwrap();
        let root = client.call("candidate/open", &json!({})).unwrap();
        (client, json!({"candidate_revision": root["candidate_revision"]}))
    }

    /// The payload, or the first diagnostic's code.
    fn call(&mut self, method: &str, params: &Value) -> Result<Value, Value> {
        let mut frame = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        if let Some(image) = self.workspace.get("image_revision") {
            frame["params"]["image_revision"] = image.clone();
        }
        let (frame, arena) = (frame.to_string(), &mut Arena::new(&mut self.memory, Profile::Mcu));
        let line = Script::keep(|s| self.flow = self.session.answer(frame.as_bytes(), arena, s));
        let response: Value = serde_json::from_slice(&line).unwrap();
        let payload = response.get("result").map(|result| result["payload"].clone());
        payload.ok_or(response["error"]["data"]["diagnostics"][0]["code"].clone())
    }

    fn refresh(&mut self) -> Result<Value, Value> {
        let params = json!({"expected_new_project_revision": self.workspace["project_revision"]});
        self.call("workspace/refresh", &params)
    }

    fn start(&mut self, candidate: &Value) -> Result<Value, Value> {
        let started = self.call("candidate/test-task-start", candidate)?;
        Ok(json!({"task_revision": started["task_revision"]}))
    }
}

fn changing(candidate: &Value, kind: &str, value: Value) -> Value {
    let body = json!({"kind": kind, "value": value});
    let intent = json!({"kind": "replace_function_body", "target": "fee", "body": body});
    json!({"candidate_revision": candidate["candidate_revision"], "intent": intent})
}

#[test]
fn drift_during_a_request_withholds_its_result_and_its_effect() {
    let (mut client, root) = Client::open();
    for (method, params) in [
        ("candidate/apply-intent", changing(&root, "i64", json!(4))),
        ("candidate/attempt", changing(&root, "i32", json!(4))),
        ("candidate/discard", root.clone()),
        ("candidate/test", root.clone()),
        ("candidate/test-task-start", root.clone()),
    ] {
        client.script.drift_at_check.set(2);
        assert_eq!(client.call(method, &params), Err(json!("SPX-J102")), "{method}");
        let refreshed = client.refresh().unwrap();
        assert_eq!(refreshed["retained_candidates"], json!([root["candidate_revision"]]));
        assert_eq!(refreshed["cleared_attempts"], 0);
    }
    client.script.drift_at_check.set(1);
    assert_eq!(client.refresh(), Err(json!("SPX-J102")));
}

#[test]
fn nothing_revives_a_session_that_drifted_under_a_task() {
    let (mut client, root) = Client::open();
    let task = client.start(&root).unwrap();
    client.script.drift_at_check.set(2);
    assert_eq!(client.call("candidate/test-task-status", &task), Err(json!("SPX-J102")));
    assert_eq!(client.flow, Flow::Drifted);
    assert_eq!(client.refresh(), Err(json!("SPX-J102")));
    assert_eq!(client.session.finish(&mut |_| {}), Err(Failure::Rejected));
}

#[test]
fn a_worker_that_does_not_start_leaves_no_task_and_one_that_dies_fails_its_task() {
    let (mut client, root) = Client::open();
    client.script.has_no_threads.set(true);
    assert_eq!(client.start(&root), Err(json!("SPX-G366")));
    client.script.has_no_threads.set(false);
    let task = client.start(&root).unwrap();
    for method in ["candidate/test-task-status", "candidate/test-task-cancel"] {
        let status = client.call(method, &task).unwrap();
        assert_eq!(status["state"], "failed");
        assert_eq!(status["diagnostics"][0]["code"], "SPX-G366");
    }
}

#[test]
fn work_that_does_not_fit_the_profile_is_named_and_the_session_goes_on() {
    let (mut client, root) = Client::open();
    let large = changing(&root, "string", json!("x".repeat(60_000)));
    assert_eq!(client.call("candidate/attempt", &large), Err(json!("TABLE_FULL")));
    assert_eq!(client.call("candidate/test", &root).unwrap()["passed"], true);
}
