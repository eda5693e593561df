//! `add_record_field` and `add_variant_case`.

use serde_json::{Value, json};

use super::held::*;

const TYPES: &str = r#"
    @id("p") record P { @id("p.x") x: i64, }
    @id("built") record Built { @id("built.x") x: i64, }
    @id("idle") record Idle { }
    @id("box") record Holder<T> { @id("box.v") v: T, }
    @id("v") variant V { @id("v.a") A, @id("v.b") B { @id("v.b.n") n: i64, }, }
    @id("m") variant M { @id("m.only") Only, }
    @id("never") variant Never { @id("never.a") A, }"#;

const MAIN: &str = "let v = V::B { n: 1 }; let b = Built { x: Built { x: 0 }.x };
    match (P { x: 1 } with { x: 0 }) { P { x } => x + b.x + match (M::Only {}) { _ => 0, }, }";

fn field(target: &str, ty: &str, default: Value) -> Value {
    let field = json!({"id": "new", "name": "extra", "type": ty, "default": default});
    json!({"kind": "add_record_field", "target": target, "field": field})
}

fn case(target: &str) -> Value {
    let field = json!({"id": "raw.data", "name": "data", "type": "Bytes"});
    json!({"kind": "add_variant_case", "target": target, "case": {"id": "raw", "name": "Raw", "field": field}})
}

#[test]
fn a_new_field_reaches_constructors_and_patterns_but_not_updates() {
    let held = Held::single(TYPES, MAIN).apply(field("p", "i64", int(-7))).passes();
    held.shows("    x: i64,\n    @id(\"new\")\n    extra: i64,\n}")
        .shows("match (P { x: 1, extra: -7 } with { x: 0 }) { P { x, extra: _ } =>");
    let empty = Held::single(TYPES, "let i = Idle {}; 0").apply(field("idle", "i64", int(1)));
    empty.passes().shows("Idle { extra: 1 }");
}

#[test]
fn an_owning_field_needs_a_copy_record_that_is_built_and_never_destructured() {
    let (held, bytes) = (Held::single(TYPES, MAIN), json!({"kind": "Bytes", "values": [1, 255]}));
    let owning = held.apply(field("built", "Bytes", bytes.clone())).passes().shows(
        "x: 0, extra: { let spx_field_bytes_0 = [1u8, 255u8]; bytes_copy(array_as_slice(spx_field_bytes_0)) } }",
    );
    let text = json!({"kind": "string", "value": "a\"\n"});
    held.apply(field("built", "string", text.clone())).passes().shows(r#"extra: "a\"\n" }"#);
    let second = set(
        set(field("built", "string", text), "/field/id", json!("more")),
        "/field/name",
        json!("more"),
    );
    owning.refuses(second, "G225", "owning");
    held.refuses(field("p", "Bytes", bytes.clone()), "G225", "owning");
    held.refuses(field("idle", "Bytes", bytes), "G225", "owning");
}

#[test]
fn a_new_field_needs_a_plain_record_and_a_fitting_default() {
    let held = Held::single(TYPES, MAIN);
    held.refuses(field("p", "u8", int(1)), "G225", "not of the kind");
    held.refuses(field("p", "i64", int(i64::MIN)), "G225", "smallest");
    held.refuses(
        field("p", "f64", json!({"kind": "f64", "bits": "0".repeat(16)})),
        "G225",
        "cannot have",
    );
    held.refuses(field("box", "i64", int(1)), "G225", "not a record without");
    held.refuses(field("v", "i64", int(1)), "G225", "not a record");
    held.refuses(set(field("p", "i64", int(1)), "/field/name", json!("x")), "G225", "is taken");
    let fields: String = (0..64).map(|n| format!("@id(\"f{n}\") f{n}: i64, ")).collect();
    let wide = Held::single(&format!("@id(\"w\") record W {{ {fields} }}"), "0");
    wide.refuses(field("w", "i64", int(1)), "G226", "64 fields");
}

#[test]
fn a_new_case_leaves_constructors_alone_and_an_existing_match_blocks_it() {
    let held = Held::single(TYPES, MAIN);
    let added = held.apply(case("v")).passes();
    assert_eq!(added.diff().lines().skip(3).filter(|line| line.starts_with('-')).count(), 0);
    let added = added.shows("    },\n    @id(\"raw\")\n    Raw {\n        @id(\"raw.data\")\n        data: Bytes,\n    },\n}");
    held.refuses(case("m"), "G516", "matched");
    held.refuses(case("never"), "G516", "never constructed");
    held.refuses(case("p"), "G516", "not a Copy variant");
    added.refuses(case("v"), "G516", "not a Copy variant");
    for (pointer, value, words) in [
        ("/case/field/type", "string", "`Bytes`"),
        ("/case/id", "p.x", "is taken"),
        ("/case/id", "raw.data", "is taken"),
        ("/case/name", "Only", "already"),
        ("/case/field/name", "x", "already"),
    ] {
        held.refuses(set(case("v"), pointer, json!(value)), "G516", words);
    }
    let cases: String = (0..64).map(|n| format!("@id(\"c{n}\") C{n}, ")).collect();
    let wide = Held::single(&format!("@id(\"w\") variant W {{ {cases} }}"), "let w = W::C0 {}; 0");
    wide.refuses(case("w"), "G518", "64 cases");
}
