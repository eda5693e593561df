//! Lines that are no good request.

use serde_json::{Value, json};

use crate::client::*;

const MAX_FRAME_BYTES: usize = 64 << 10;

fn status_with(members: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"workspace/status",{members}}}"#)
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[track_caller]
fn check(server: &mut Server, frame: impl AsRef<[u8]>, code: i64) {
    let response: Value = serde_json::from_str(&server.line(&frame)).unwrap();
    let frame = String::from_utf8_lossy(frame.as_ref());
    assert_eq!(response["error"]["code"], code, "{frame:.200}: {response}");
    assert_eq!(response["id"].is_null(), matches!(code, -32700 | -32600), "{frame:.200}");
}

#[test]
fn malformed_frames_get_their_codes_and_the_session_goes_on() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let good = status_with(r#""id":1"#);
    for frame in ["{", "nul", "{}{}", "\r", r#"{"a":01}"#, r#""\ud800""#, &(good.clone() + "\r")] {
        check(&mut server, frame, -32700);
    }
    check(&mut server, b"{\"method\":\"\xff\"}", -32700);
    for frame in ["1", "null", "{}", &format!("[{good}]"), &good.replace("2.0", "1.0")] {
        check(&mut server, frame, -32600);
    }
    for method in ["1", "null", r#""""#] {
        check(&mut server, good.replace(r#""workspace/status""#, method), -32600);
    }
    let long = format!("\"{}\"", "é".repeat(65));
    for id in ["null", "-1", "-0", "1.0", "1e2", "18446744073709551616", r#""""#, "[1]", &long] {
        check(&mut server, status_with(&format!(r#""id":{id}"#)), -32600);
    }
    for more in [
        r#""extra":1"#,
        r#""id":1"#,
        r#""params":{"a":1,"\u0061":2}"#,
        r#""params":{"a":[{"b":1},{"}":"{","b" :1,"b":2}]}"#,
    ] {
        check(&mut server, status_with(&format!(r#""id":1,{more}"#)), -32600);
    }
    check(&mut server, good.replace("status", "nothing"), -32601);
    for params in ["null", "[]", "1", r#"{"a":{"a":1},"b":{"a":1}}"#] {
        check(&mut server, status_with(&format!(r#""id":1,"params":{params}"#)), -32602);
    }
    for id in ["0", "18446744073709551615", &format!("\"{}\"", "é".repeat(64))] {
        let response = server.line(status_with(&format!(r#""id":{id}"#)));
        assert!(response.starts_with(&format!(r#"{{"id":{id},"jsonrpc":"2.0","result""#)));
    }
    server.finish().expect(0);
}

#[test]
fn depth_and_width_are_bounded() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let params = |json: String| status_with(&format!(r#""id":1,"params":{json}"#));
    check(&mut server, params(nested(127)), -32602);
    check(&mut server, params(nested(128)), -32700);
    check(&mut server, params("{\"a\":".repeat(127) + "1" + &"}".repeat(127)), -32602);
    check(&mut server, nested(30_000), -32700);
    check(&mut server, "[".repeat(MAX_FRAME_BYTES), -32700);
    let keys: Vec<_> = (0..7000).map(|n| format!("\"{n}\":0")).collect();
    check(&mut server, params(format!("{{{}}}", keys.join(","))), -32602);
    check(&mut server, params(format!("{{{},\"3500\":0}}", keys.join(","))), -32600);

    let deep: Value = serde_json::from_str(&nested(100)).unwrap();
    let params = with(&server.root(), json!({"intent": body("rounds", "i64", deep)}));
    server.refuses("candidate/apply-intent", &params, "G223");
}

#[test]
fn an_oversized_frame_ends_the_session_without_waiting_for_its_end() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let good = status_with(r#""id":1"#);
    let padded = good.clone() + &" ".repeat(MAX_FRAME_BYTES - good.len());
    assert!(server.line(&padded).contains("\"result\""));
    server.send(padded + " ");
    let ended = server.exited().expect(65).says("more than 65536 bytes").json();
    assert_eq!((&ended["error"]["code"], &ended["id"]), (&json!(-32700), &Value::Null));
}

#[test]
fn blank_lines_and_notifications_run_nothing_and_the_last_line_needs_no_lf() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let root = server.root();
    let params = with(&root, json!({"image_revision": server.image}));
    let discard = json!({"jsonrpc": "2.0", "method": "candidate/discard", "params": params});
    server.send(format!("\n \t\n{discard}\n{{\"jsonrpc\":\"2.0\",\"method\":\"nothing\"}}\n"));
    server.call("candidate/query", &root);
    server.send(status_with(r#""id":"last""#));
    assert_eq!(server.finish().expect(0).json()["id"], "last");
}

#[test]
fn parameters_are_closed_and_checked_before_the_image() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let root = server.root();
    let stale = json!({"image_revision": nothing()});
    for bad in [
        json!({"offset": -1}),
        json!({"offset": null}),
        json!({"offset": "0"}),
        json!({"chunk_bytes": 1023}),
        json!({"chunk_bytes": 65_537}),
        json!({"candidate_revision": nothing().to_uppercase()}),
        json!({"other": 1}),
    ] {
        server.refuses("candidate/query", &with(&with(&root, stale.clone()), bad), "-32602");
    }
    server.refuses("candidate/query", &json!({}), "-32602");
    server.refuses("candidate/test", &with(&root, json!({"max_steps": 5})), "-32602");
    server.refuses("candidate/test-task-start", &with(&root, json!({"max_steps": 5})), "-32602");
    server.refuses("candidate/apply-intent", &with(&root, json!({"intent": "{}"})), "-32602");
    for target in [String::new(), "x".repeat(4097)] {
        server.refuses("expression/catalog", &with(&root, json!({"target": target})), "-32602");
    }
    server.refuses("candidate/query", &with(&root, stale), "G282");
}

#[test]
fn every_damaged_frame_gets_at_most_one_valid_response() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let params = json!({"image_revision": server.image, "intent": body("rounds", "i64", 3)});
    let params = with(&server.root(), params);
    let good = json!({"jsonrpc": "2.0", "id": 1, "method": "candidate/attempt", "params": params});
    let mut random = fastrand::Rng::with_seed(6);
    const FRAMES: usize = 3000;
    for _ in 0..FRAMES {
        let mut frame = good.to_string().into_bytes();
        let at = random.usize(..frame.len());
        let end = (at + random.usize(..4)).min(frame.len());
        frame.splice(at..end, random.choice(*b"{}[]\":,\\u0-e \xc3\0"));
        server.send([&frame[..], b"\n"].concat());
    }
    let responses = server.finish().expect(0).stdout;
    assert_eq!(responses.lines().count(), FRAMES);
    for line in responses.lines() {
        let response: Value = serde_json::from_str(line).unwrap();
        assert!(response["result"].is_object() != response["error"].is_object(), "{line}");
    }
}
