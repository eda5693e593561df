//! Candidates, held sources and refresh.

use serde_json::{Value, json};

use crate::client::*;

#[test]
fn a_change_is_applied_read_planned_and_tested_without_touching_the_disk() {
    let sandbox = charger();
    sandbox.commit();
    let mut server = Server::open(&sandbox);
    let status = server.ask("workspace/status", json!({}))["result"].clone();
    assert_eq!(keys(&status), "image_revision payload project_revision protocol schema");
    assert_eq!(status["protocol"], "semaprax.image-agent-protocol.v5");
    assert_eq!(
        keys(&status["payload"]),
        "image_revision project_revision schema state workspace_revision"
    );

    let root = server.root();
    let intent = body("policy.backoff", "i64", 31);
    let handle = server.call("candidate/apply-intent", &with(&root, json!({"intent": intent})));
    assert_eq!(
        keys(&handle),
        "base_revision candidate_revision project_revision report_bytes schema source_authority tests"
    );
    assert_eq!(handle["base_revision"], status["project_revision"]);
    let changed = naming(&handle, "candidate_revision");
    let (report, _) = server.read("candidate/query", &with(&changed, json!({"chunk_bytes": 1024})));
    assert_eq!(handle["candidate_revision"], digest("semaprax.project-candidate.v1", &report));
    assert!(report.contains(r"\n+    31\n"), "{report}");

    assert_eq!(server.call("candidate/test-plan", &root)["selected"], false);
    assert_eq!(server.call("candidate/test-plan", &changed)["selected"], true);
    assert_eq!(server.call("candidate/test", &root)["passed"], true);
    assert_eq!(server.call("candidate/test", &changed)["passed"], false);
    server.finish().expect(0);
    assert_eq!(sandbox.sh("git", &["status", "--porcelain"]), "");
}

#[test]
fn an_id_from_either_catalogue_addresses_its_expression() {
    let sandbox = charger();
    let mut server = Server::open(&sandbox);
    let root = server.root();
    for (method, kind, ty, replacement) in [
        ("expression/catalog", "replace_expression", "i64", json!(9)),
        (
            "candidate/contract-expression-catalog",
            "replace_contract_expression",
            "bool",
            json!(true),
        ),
    ] {
        let catalog = server.call(method, &with(&root, json!({"target": "cell.clamp"})));
        let mut rows = catalog["expressions"].as_array().unwrap().iter();
        let row =
            rows.find(|row| row["replaceable"] == true && row["expected_type"] == ty).unwrap();
        let intent = json!({
            "kind": kind, "target": "cell.clamp", "expression_id": row["expression_id"],
            "replacement": {"kind": ty, "value": replacement},
        });
        assert_ne!(server.apply(&root, intent), root);
    }
}

#[test]
fn chunks_end_on_characters_and_offsets_must_too() {
    let sandbox = spinner(0);
    sandbox.edit("app.spx", "module app;", &format!("// {}\nmodule app;", "é€😀".repeat(900)));
    let mut server = Server::open(&sandbox);
    let root = server.root();
    let changed = server.apply(&root, body("rounds", "i64", 1));
    let (whole, _) = server.read("candidate/query", &changed);
    for size in 1024..1033 {
        let params = with(&changed, json!({"chunk_bytes": size}));
        let (text, chunks) = server.read("candidate/query", &params);
        assert_eq!(text, whole);
        let sizes = chunks.iter().rev().skip(1).map(|it| it["chunk"].as_str().unwrap().len());
        assert!(sizes.into_iter().all(|len| size - 4 < len && len <= size));
    }
    let at = |offset: usize| with(&changed, json!({"offset": offset}));
    server.refuses("candidate/query", &at(whole.find('€').unwrap() + 1), "G222");
    server.refuses("candidate/query", &at(whole.len() + 1), "G222");
    assert_eq!(server.call("candidate/query", &at(whole.len()))["chunk"], "");
}

#[test]
fn a_seventeenth_candidate_waits_for_a_discard_and_a_held_digest_takes_no_slot() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let root = server.root();
    let held: Vec<_> = (1..16).map(|n| server.apply(&root, body("rounds", "i64", n))).collect();
    let one_more = with(&root, json!({"intent": body("rounds", "i64", 16)}));
    server.refuses("candidate/apply-intent", &one_more, "G223");
    server.refuses("candidate/attempt", &one_more, "G223");
    assert_eq!(server.root(), root);
    assert_eq!(server.apply(&root, body("rounds", "i64", 1)), held[0]);
    let discarded = server.call("candidate/discard", &held[0]);
    assert_eq!(keys(&discarded), "candidate_revision discarded schema source_unchanged");
    server.refuses("candidate/discard", &held[0], "G224");
    server.call("candidate/apply-intent", &one_more);
}

#[test]
fn preview_does_not_heal_drift_and_refresh_does_keeping_candidates() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let (root, old_image) = (server.root(), server.image.clone());
    let mut held = [server.apply(&root, body("rounds", "i64", 2)), root.clone()];
    let report = server.call("candidate/test", &held[0]);

    sandbox.edit("app.spx", "{ 0 }", "{ 1 }");
    let error = server.ask("workspace/open", json!({}))["error"]["message"].to_string();
    assert!(error.contains("SPX-J102: app.spx") && error.contains(old_image.as_str().unwrap()));
    server.refuses("candidate/open", &json!({"image_revision": nothing()}), "G282");
    let preview = server.call("workspace/refresh-preview", &json!({}));
    server.refuses("candidate/discard", &root, "J102");
    let wrong = json!({"expected_new_project_revision": nothing()});
    server.refuses("workspace/refresh", &wrong, "G282");
    server.refuses("candidate/open", &json!({}), "J102");

    let refreshed = server.refresh();
    assert_eq!(refreshed["image_revision"], preview["observed_image_revision"]);
    assert_eq!(refreshed["old_image_revision"], old_image);
    assert_eq!(refreshed["image_arc_reused"], false);
    assert_eq!(server.call("candidate/test", &held[0]), report);
    held.sort_by_key(Value::to_string);
    let held: Vec<_> = held.iter().map(|it| &it["candidate_revision"]).collect();
    assert_eq!(refreshed["retained_candidates"], json!(held));
    server.refuses("candidate/open", &json!({"image_revision": old_image}), "G282");
    assert_ne!(server.root(), root);
    server.finish().expect(0);
}

#[test]
fn drift_outlasts_the_return_of_the_bytes() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    for file in ["app.spx", "semaprax.toml"] {
        let text = sandbox.read(file);
        std::fs::remove_file(sandbox.root.join(file)).unwrap();
        server.refuses("candidate/open", &json!({}), "J102");
        server.refuses("workspace/refresh-preview", &json!({}), "J102");
        sandbox.write(file, text);
        server.refuses("candidate/open", &json!({}), "J102");
        assert_eq!(server.refresh()["image_arc_reused"], true);
        server.root();
    }
}

#[test]
fn refresh_refuses_a_changed_manifest_and_reports_errors_in_place() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    sandbox.edit("semaprax.toml", "spinner", "other");
    server.refuses("workspace/refresh-preview", &json!({}), "G283");
    let anything = json!({"expected_new_project_revision": nothing()});
    server.refuses("workspace/refresh", &anything, "G283");
    sandbox.edit("semaprax.toml", "other", "spinner");

    sandbox.edit("app.spx", "{ 0 }", "{ missing }");
    let response = server.ask("workspace/refresh-preview", json!({"image_revision": server.image}));
    let data = &response["error"]["data"];
    assert_eq!(data["schema"], "semaprax.image-agent-application-error-data.v1");
    let found = &data["diagnostics"][0];
    assert_eq!(keys(found), "code help location message path severity");
    assert_eq!((&found["path"], &found["location"]["line"]), (&json!("app.spx"), &json!(2)));
}

#[test]
fn a_response_over_1_mib_is_withheld() {
    let sandbox = spinner(0);
    let mut server = Server::open(&sandbox);
    let name = "x".repeat(12_000);
    let broken = |n| format!("@id(\"f{n}\") fn f{n}() -> i64 {{ {name} }}\n");
    sandbox.write("app.spx", sandbox.read("app.spx") + &(0..100).map(broken).collect::<String>());
    server.refuses("workspace/refresh-preview", &json!({}), "-32001");
}

#[test]
fn sources_are_checked_again_at_the_end_of_input() {
    let sandbox = spinner(0);
    let server = Server::open(&sandbox);
    sandbox.edit("app.spx", "{ 0 }", "{ 1 }");
    server.finish().expect(65).says("SPX-J102").says("app.spx");
}
