//! `change_function_signature`.

use expect_test::expect;
use serde_json::{Value, json};

use super::held::*;

fn append(target: &str, parameters: Value) -> Value {
    json!({"kind": "change_function_signature", "target": target, "append_parameters": parameters})
}

fn map(target: &str, parameters: Value) -> Value {
    json!({"kind": "change_function_signature", "target": target, "parameters": parameters})
}

fn fee() -> Value {
    json!({"name": "fee", "type": "i64", "argument": int(-3)})
}

#[test]
fn an_appended_parameter_reaches_calls_in_every_module() {
    let price = PRICE.replace("n + 1", "net(net(n, 1), 2)");
    let flag = json!({"name": "flag", "type": "bool", "argument": {"kind": "bool", "value": true}});
    let held = Held::of(&[&price, TESTS]).apply(append("net", json!([fee(), flag]))).passes();
    assert_eq!(canonical(&held.report())["operations"][0]["migrated_calls"], 3);
    held.shows("fn net(cents: i64, percent: i64, fee: i64, flag: bool) -> i64")
        .shows("net(net(n, 1, -3, true), 2, -3, true)")
        .shows("discounted(200, 25, -3, true)");
    let none =
        Held::single(r#"@id("f") fn f() -> i64 { 0 }"#, "f()").apply(append("f", json!([fee()])));
    none.shows("fn f(fee: i64)").shows("    f(-3)\n");
}

#[test]
fn appended_parameters_are_1_to_16_distinct_scalars_with_literals() {
    let with = |pointer, value| append("net", json!([set(fee(), pointer, value)]));
    shop().refuses(with("/name", json!("cents")), "G225", "already");
    shop().refuses(with("/type", json!("u8")), "G225", "not a literal of its type");
    shop().refuses(with("/type", json!("string")), "G225", "cannot have the type");
    shop().refuses(with("/argument", place("cents")), "G225", "not a literal");
    shop().refuses(append("net", json!([fee(), fee()])), "G225", "two parameters");
    shop().refuses(append("net", json!([])), "G225", "empty");
    shop().refuses(append("net", json!([{"from": "cents"}])), "G225", "does not belong");
    let many = |n| (0..n).map(|n| set(fee(), "/name", json!(format!("p{n}")))).collect::<Value>();
    shop().apply(append("net", many(16))).passes();
    shop().refuses(append("net", many(17)), "G226", "too long");
    shop().refuses(set(append("net", many(1)), "/parameters", json!([])), "G225", "either");
}

#[test]
fn old_arguments_still_run_once_and_in_order() {
    let declarations = r#"@id("a") fn a() -> i64 { 1 / 0 } @id("b") fn b() -> i64 { 0 }
        @id("f") fn f(x: i64, y: i64) -> i64 { y }"#;
    let held = Held::single(declarations, "f(a(), b())").apply(map("f", json!([{"from": "y"}])));
    assert!(held.execute()["execution"]["envelope"].as_str().unwrap().contains("\"code\":4"));
    held.shows("{ let spx_sig_stage_0 = a(); let spx_sig_stage_1 = b(); f(spx_sig_stage_1) }");
}

#[test]
fn nested_and_recursive_calls_are_reordered_and_parameters_may_swap_names() {
    let f = r#"@id("f") fn f(a: i64, b: i64) -> i64 requires a >= 0 { if a == 0 { b } else { f(a - 1, b + 2) } }"#;
    let swap = map("f", json!([{"from": "b", "name": "a"}, {"from": "a", "name": "b"}]));
    let held =
        Held::single(f, "let spx_sig_stage_1 = 1; f(f(1, 0), f(0, spx_sig_stage_1)) - 5").passes();
    expect![[r#"
        module tests;

        @id("f")
        fn f(a: i64, b: i64) -> i64
            requires b >= 0
        {
            if b == 0 { a } else { { let spx_sig_stage_0 = b - 1; let spx_sig_stage_1 = a + 2; f(spx_sig_stage_1, spx_sig_stage_0) } }
        }

        @id("main")
        fn main() -> i64
        {
            let spx_sig_stage_1 = 1;
            { let spx_sig_stage_2 = { let spx_sig_stage_4 = 1; let spx_sig_stage_5 = 0; f(spx_sig_stage_5, spx_sig_stage_4) }; let spx_sig_stage_3 = { let spx_sig_stage_6 = 0; let spx_sig_stage_7 = spx_sig_stage_1; f(spx_sig_stage_7, spx_sig_stage_6) }; f(spx_sig_stage_3, spx_sig_stage_2) } - 5
        }
    "#]].assert_eq(&held.apply(swap).passes().changed());
}

#[test]
fn renaming_a_parameter_leaves_callers_alone() {
    let held =
        shop().apply(map("net", json!([{"from": "cents", "name": "gross"}, {"from": "percent"}])));
    assert!(!held.diff().contains("m2.spx"));
    held.passes().shows("ensures result <= gross").shows("share(gross, percent)");
}

#[test]
fn a_computed_argument_sees_the_old_arguments_and_not_the_callers_names() {
    let held =
        Held::single(r#"@id("f") fn f(a: i64) -> i64 { a }"#, "let t = 5; let a = 7; f(t) - 5");
    let computed = |expression| {
        map(
            "f",
            json!([{"name": "twice", "type": "i64", "argument_expression": expression}, {"from": "a"}]),
        )
    };
    held.apply(computed(bind("t", place("a"), binary(place("t"), "*", int(2))))).passes().shows(
        "{ let spx_sig_stage_0 = t; let spx_sig_stage_1 = { let spx_sig_stage_0_t = spx_sig_stage_0; \
         spx_sig_stage_0_t * 2 }; f(spx_sig_stage_1, spx_sig_stage_0) } - 5",
    );
    held.refuses(computed(place("t")), "G225", "not in scope");
    let uncalled =
        map("spare", json!([{"name": "m", "type": "i64", "argument_expression": place("zz")}]));
    shop().refuses(set(uncalled, "/target", json!("spare")), "G225", "not in scope");
}

#[test]
fn a_lent_owner_is_not_moved_by_staging() {
    let f = r#"@id("f") fn f(s: string, b: borrow Bytes, n: i64) -> i64 { if n == 0 { string_len(s) } else { f(s, b, n - 1) } }"#;
    let main = r#"let s = "ab"; let b = bytes_zeroed(1usize); f(s, b, 1) + f(s, b, 0) - string_len(s) * 2"#;
    let reversed = map("f", json!([{"from": "n"}, {"from": "b"}, {"from": "s", "name": "text"}]));
    let held = Held::single(f, main).apply(reversed).passes();
    held.shows("{ let spx_sig_stage_2 = n - 1; f(spx_sig_stage_2, b, text) }");
}

#[test]
fn mappings_cannot_capture_or_drop_an_owner() {
    let both = |first: Value| map("net", json!([first, {"from": "percent"}]));
    shop().refuses(both(json!({"from": "nope"})), "G225", "no parameter");
    shop().refuses(both(json!({"from": "percent", "name": "p"})), "G225", "mapped twice");
    shop().refuses(both(set(fee(), "/name", json!("cents"))), "G225", "already");
    shop().refuses(both(json!({"from": "cents", "name": "cut"})), "G259", "`cut`");
    shop().refuses(map("net", json!([{"from": "percent", "name": "cents"}])), "G259", "`cents`");
    shop().refuses(map("net", json!([{"from": "percent"}])), "T202", "`cents`");
    let held = Held::single(r#"@id("f") fn f(b: own Bytes, v: borrow str) -> i64 { 0 }"#, "0");
    held.refuses(map("f", json!([{"from": "v"}])), "G260", "`b`");
    held.refuses(map("f", json!([{"from": "b"}])), "G260", "`v`");
}
