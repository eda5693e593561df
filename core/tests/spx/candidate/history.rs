//! Changes as documents, digests, diffs and replay.

use serde_json::{Value, json};
use testsift_core::candidate::ProjectCandidate;
use testsift_core::digest::Digest;
use testsift_core::profile::Profile;

use super::held::*;
use crate::support::{Project, assert_code};

fn apply_document(held: &Held, change: &str) -> Result<Digest, String> {
    held.with(|candidate, arena, report| {
        Ok(candidate.apply(candidate.digest(), change.as_bytes(), arena, report)?.digest())
    })
}

fn last_change(held: &Held) -> Value {
    canonical(&held.report())["changes"].as_array().unwrap().last().unwrap().clone()
}

fn replay(held: &Held, saved: &str) -> Result<Digest, String> {
    with_base(&held.project, held.profile, |base, arena, report| {
        Ok(ProjectCandidate::replay(base, saved.as_bytes(), arena, report)?.digest())
    })
}

#[test]
fn a_change_built_for_an_older_revision_is_stale() {
    let next = shop().apply(rename("spare", "extra"));
    let change = format!("{}\n", last_change(&next));
    assert_eq!(apply_document(&shop(), &change), Ok(next.digest()));
    assert_code(apply_document(&next, &change), "G224", "an older revision");
    let intent = rename("net", "x").to_string();
    let stale = next.with(|candidate, arena, report| {
        candidate.apply_intent(shop().digest(), intent.as_bytes(), arena, report).map(drop)
    });
    assert_code(stale, "G224", "another candidate's digest");
}

#[test]
fn an_envelope_must_be_whole_and_canonical() {
    let change = last_change(&shop().apply(rename("spare", "extra")));
    let mut bare = change.clone();
    bare.as_object_mut().unwrap().remove("requirements");
    for text in [
        change.to_string(),
        format!("{bare}\n"),
        format!("{change:#}\n"),
        format!("{change}\n\n"),
        format!("{}\n", set(change.clone(), "/requirements", json!([]))),
        format!("{}\n", set(change, "/extra", json!(1))),
        "{}\n".into(),
        "[".into(),
    ] {
        assert_code(apply_document(&shop(), &text), "G222", &text);
    }
}

#[test]
fn any_spelling_of_an_intention_gives_one_candidate() {
    let spelled = "\u{feff} {\r\n \"target\" : \"sp\\u0061re\", \"n\\u0061me\": \"extra\",\t\"kind\":\"rename_declaration\" }\n";
    assert_eq!(
        shop().try_text(spelled).unwrap().digest(),
        shop().apply(rename("spare", "extra")).digest()
    );
    for malformed in [r#"{"kind":"a","k\u0069nd":"b"}"#, "{", "{} {}", ""] {
        assert_code(shop().try_text(malformed), "G222", malformed);
    }
}

#[test]
fn replay_refuses_an_edited_diff_or_a_missing_line_feed() {
    let held = shop().apply(body("spare", int(41))).apply(relocate("spare", "main"));
    let saved = held.report();
    assert_eq!(replay(&held, &saved), Ok(held.digest()));
    assert_eq!(held.digest(), Digest::of("semaprax.project-candidate.v1", &[saved.as_bytes()]));
    assert_eq!(held.with(|candidate, _, _| Ok(candidate.report_bytes())), Ok(saved.len()));
    for altered in [
        saved.replacen("+    41", "+    42", 1),
        saved.replacen("\"value\":41", "\"value\":42", 1),
        saved.trim_end().to_owned(),
        format!("{saved}\n"),
        saved[..saved.len() / 2].to_owned(),
        "{\"changes\":[1]}".to_owned(),
    ] {
        assert_ne!(altered, saved);
        assert_code(replay(&held, &altered), "G224", &altered);
    }
    let other_base = Held::of(&[&PRICE.replace("n + 1", "n + 2"), TESTS]);
    assert_code(replay(&other_base, &saved), "G224", "another base");
}

#[test]
fn two_routes_to_the_same_sources_have_two_digests() {
    let back = shop().apply(rename("spare", "extra")).apply(rename("spare", "spare"));
    assert_eq!(back.diff(), "");
    let report = canonical(&back.report());
    assert_eq!(report["candidate_revision"], report["base_revision"]);
    assert_ne!(back.digest(), shop().digest());
}

#[test]
fn a_diff_counts_lines_from_one_and_an_empty_side_from_the_line_before() {
    let header = |held: Held| held.diff().lines().take(3).collect::<Vec<_>>().join(" ");
    assert_eq!(
        header(shop().apply(body("spare", int(1)))),
        "--- a/m1.spx +++ b/m1.spx @@ -22,1 +22,1 @@"
    );
    let contract = json!({"kind": "add_contract", "target": "spare", "phase": "requires", "predicate": {"kind": "bool", "value": true}});
    assert!(header(shop().apply(contract)).ends_with("@@ -20,0 +21,1 @@"));
    assert!(header(shop().apply(relocate("spare", "main"))).ends_with("@@ -18,6 +17,0 @@"));
}

#[test]
fn layout_and_order_of_the_base_change_nothing() {
    let mut untidy = Project::of(&[
        &format!("\u{feff}{}\n\n", PRICE.replace('\n', "\r\n").replace("    ", "\t")),
        &TESTS.replace('\n', " "),
    ]);
    untidy.files.reverse();
    untidy.manifest = format!("# the shop\r\n{}", untidy.manifest.replace(" = ", "="));
    let [tidy, untidy] = [shop(), Held::open(untidy, Profile::Mcu).unwrap()].map(|held| {
        let held = held.apply(rename("share", "portion")).apply(relocate("spare", "main"));
        (held.report(), held.execute())
    });
    assert_eq!(tidy, untidy);
}

#[test]
fn kept_bytes_are_restored_only_whole_and_with_their_own_base() {
    let held = shop().apply(rename("spare", "extra"));
    let restores = |project: &Project, state: &[u8]| {
        with_base(project, Profile::Mcu, |base, _, _| {
            Ok(ProjectCandidate::restore(base, state).is_some())
        })
        .unwrap()
    };
    assert!(restores(&held.project, &held.state));
    assert!(!restores(&Project::of(&[&PRICE.replace("+ 1", "+ 2"), TESTS]), &held.state));
    for at in (0..held.state.len()).step_by(7) {
        let mut flipped = held.state.clone();
        flipped[at] ^= 1;
        assert!(!restores(&held.project, &flipped) && !restores(&held.project, &held.state[..at]));
    }
}
