//! Rejected attempts, repairs and symbol diagnostics over the wire.

use serde_json::{Value, json};

use crate::client::*;

const SYMBOLS: &str = "candidate/symbol-diagnostics";

/// Tries an `i32` body for an `i64` function, and returns the parameters that name the attempt.
#[track_caller]
fn mistype(server: &mut Server, candidate: &Value, target: &str, value: u32) -> Value {
    let params = with(candidate, json!({"intent": body(target, "i32", value)}));
    let outcome = server.call("candidate/attempt", &params);
    assert_eq!((&outcome["status"], &outcome["candidate"]), (&json!("rejected"), &Value::Null));
    naming(&outcome["attempt"], "attempt_revision")
}

/// A whole symbol report, read in the smallest chunks.
fn symbol_report(server: &mut Server, candidate: &Value, target: &str) -> Value {
    let params = with(candidate, json!({"target": target, "chunk_bytes": 1024}));
    let revision = server.call(SYMBOLS, &params)["report_revision"].clone();
    let params = with(&params, json!({"expected_report_revision": revision}));
    let (text, _) = server.read(SYMBOLS, &params);
    assert_eq!(revision, digest("semaprax.project-candidate-symbol-diagnostics.report.v1", &text));
    serde_json::from_str(&text).unwrap()
}

#[test]
fn an_attempt_holds_the_diagnostics_of_a_plain_apply_or_is_a_candidate() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let root = server.root();
    let attempt = mistype(&mut server, &root, "rounds", 1);
    let (text, _) = server.read("attempt/query", &attempt);
    assert_eq!(attempt["attempt_revision"], digest("semaprax.project-candidate-attempt.v1", &text));
    assert_eq!(server.call("attempt/summary", &attempt)["report_bytes"], text.len());
    server.refuses("attempt/query", &with(&attempt, json!({"offset": text.len() + 1})), "G241");

    let params = json!({"image_revision": server.image, "intent": body("rounds", "i32", 1)});
    let plain = server.ask("candidate/apply-intent", with(&root, params));
    let brief = |list: &Value| -> Vec<_> {
        list.as_array().unwrap().iter().map(|it| json!([it["code"], it["message"]])).collect()
    };
    let held: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(brief(&held["diagnostics"]), brief(&plain["error"]["data"]["diagnostics"]));

    let params = with(&root, json!({"intent": body("rounds", "i64", 1)}));
    let outcome = server.call("candidate/attempt", &params);
    assert_eq!((&outcome["status"], &outcome["attempt"]), (&json!("accepted"), &Value::Null));
    server.call("candidate/query", &naming(&outcome["candidate"], "candidate_revision"));
}

#[test]
fn an_attempt_outlives_its_discarded_candidate_and_can_still_be_repaired() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let root = server.root();
    let direct = server.apply(&root, body("rounds", "i64", 4));
    let attempt = mistype(&mut server, &root, "rounds", 4);
    let repair = server.call("attempt/repair-catalog", &attempt)["repairs"][0].clone();
    assert_ne!(server.apply(&root, repair["semantic_change_intent"].clone()), direct);
    server.call("candidate/discard", &root);
    server.call("candidate/discard", &direct);

    let wrong = with(&attempt, json!({"repair_id": nothing()}));
    server.refuses("attempt/repair-apply", &wrong, "G243");
    let handle = server.call("attempt/repair-apply", &with(&attempt, naming(&repair, "repair_id")));
    assert_eq!(naming(&handle, "candidate_revision"), direct);
    assert_eq!(server.call("candidate/test", &direct)["passed"], true);
}

#[test]
fn a_seventeenth_attempt_fails_until_one_is_discarded() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let root = server.root();
    let held: Vec<_> = (0..16).map(|n| mistype(&mut server, &root, "rounds", n)).collect();
    let one_more = with(&root, json!({"intent": body("rounds", "i32", 16)}));
    server.refuses("candidate/attempt", &one_more, "G242");
    assert_eq!(mistype(&mut server, &root, "rounds", 3), held[3]);
    assert_eq!(server.call("attempt/discard", &held[3])["discarded"], true);
    server.refuses("attempt/summary", &held[3], "G243");
    server.call("candidate/attempt", &one_more);
}

#[test]
fn symbol_reports_omit_other_targets_and_predecessors_and_a_fifth_match_is_too_many() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let root = server.root();
    let other = server.apply(&root, body("rounds", "i64", 1));
    let ours = mistype(&mut server, &root, "rounds", 0);
    mistype(&mut server, &root, "spin", 0);
    mistype(&mut server, &other, "rounds", 0);
    let report = symbol_report(&mut server, &root, "rounds");
    assert_eq!(report["matching_attempt_count"], 1);
    assert_eq!(report["work"]["retained_attempts_considered"], 3);
    assert_eq!(naming(&report["attempts"][0], "attempt_revision"), ours);
    assert_eq!(
        report["attempts"][0]["repair_catalog"],
        server.call("attempt/repair-catalog", &ours)
    );

    for value in 1..5 {
        assert_eq!(symbol_report(&mut server, &root, "rounds")["matching_attempt_count"], value);
        mistype(&mut server, &root, "rounds", value);
    }
    server.refuses(SYMBOLS, &with(&root, json!({"target": "rounds"})), "G242");
    assert_eq!(symbol_report(&mut server, &root, "spin")["matching_attempt_count"], 1);
}

#[test]
fn a_continuation_is_bound_to_its_report_and_checks_come_in_order() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let root = server.root();
    mistype(&mut server, &root, "rounds", 0);
    let first = with(&root, json!({"target": "rounds", "chunk_bytes": 1024}));
    let chunk = server.call(SYMBOLS, &first);
    assert_eq!(
        keys(&chunk),
        "candidate_revision chunk image_revision next_offset offset report_revision report_schema \
         schema source_authority target total_bytes"
    );
    let mut params = json!({"candidate_revision": nothing(), "target": "absent", "offset": 99_999});
    for (code, mend) in [
        ("G243", json!({"expected_report_revision": nothing()})),
        ("G224", root.clone()),
        ("G241", json!({"target": "rounds"})),
        ("G243", json!({"expected_report_revision": chunk["report_revision"]})),
        ("G241", json!({"offset": chunk["next_offset"]})),
    ] {
        server.refuses(SYMBOLS, &params, code);
        params = with(&params, mend);
    }
    server.call(SYMBOLS, &params);
    mistype(&mut server, &root, "spin", 0);
    server.refuses(SYMBOLS, &params, "G243");
    server.refuses(SYMBOLS, &with(&params, json!({"offset": 0})), "G243");
}

#[test]
fn even_an_unchanged_refresh_clears_attempts_and_a_failed_one_clears_nothing() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let root = server.root();
    let attempt = mistype(&mut server, &root, "rounds", 0);
    let wrong = json!({"expected_new_project_revision": nothing()});
    server.refuses("workspace/refresh", &wrong, "G282");
    server.call("attempt/summary", &attempt);
    assert_eq!(server.refresh()["cleared_attempts"], 1);
    server.refuses("attempt/summary", &attempt, "G243");

    sandbox.edit("app.spx", "{ 0 }", "{ 1 }");
    let refreshed = server.refresh();
    let report = symbol_report(&mut server, &root, "rounds");
    assert_eq!(report["availability"], "no_matching_retained_rejected_attempts");
    assert_eq!(report["current_project_revision"], refreshed["project_revision"]);
    assert_eq!(report["candidate_project_revision"], refreshed["old_project_revision"]);
}

#[test]
fn a_session_holds_256_mib_of_reports() {
    // A report spells each of these bytes with six, and each attempt holds its candidate's report.
    let sandbox = spinner(0);
    sandbox.edit("app.spx", "module", &format!("// {}\nmodule", "\u{1}".repeat(4 << 20)));
    let mut server = Server::open(&sandbox);
    let root = server.root();
    let large = server.apply(&root, body("rounds", "i64", 1));
    let held: Vec<_> = (0..9).map(|n| mistype(&mut server, &large, "absent", n)).collect();
    let one_more = with(&large, json!({"intent": body("absent", "i32", 9)}));
    server.refuses("candidate/attempt", &one_more, "G242");
    let another = with(&root, json!({"intent": body("rounds", "i64", 2)}));
    server.refuses("candidate/apply-intent", &another, "G223");
    server.call("attempt/discard", &held[0]);
    server.call("candidate/attempt", &one_more);
}
