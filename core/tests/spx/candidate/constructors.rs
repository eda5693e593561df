//! Expression constructors: what they print, and what they refuse.

use serde_json::{Value, json};

use super::held::*;

const DECLARATIONS: &str = r#"
    @id("p") record P { @id("p.x") x: i64, @id("p.y") y: i64, }
    @id("q") record Q { @id("q.x") x: i64, @id("q.p") p: P, }
    @id("v") variant V { @id("v.a") A, @id("v.b") B { @id("v.b.p") p: P, }, }
    @id("make") fn make() -> P { P { x: 1, y: 2 } }
    @id("f") fn f(n: i64, p: P, q: Q, v: V, s: borrow Slice<u8>) -> i64 { 0 }"#;

fn as_value(expression: Value) -> Value {
    body("f", bind("t", expression, int(0)))
}

#[track_caller]
fn prints(expression: Value, source: &str) {
    Held::single(DECLARATIONS, "0")
        .apply(as_value(expression))
        .shows(&format!("    let t = {source};\n"));
}

#[track_caller]
fn refuses(expression: Value, code: &str, words: &str) {
    Held::single(DECLARATIONS, "0").refuses(as_value(expression), code, words);
}

fn literal(kind: &str, value: impl Into<Value>) -> Value {
    json!({"kind": kind, "value": value.into()})
}

fn field(target: &str, root: &str) -> Value {
    json!({"kind": "field_place", "target": target, "root": root})
}

fn init(target: &str, value: Value) -> Value {
    json!({"target": target, "value": value})
}

#[test]
fn literals_keep_their_values() {
    prints(int(i64::MIN), "-9223372036854775808");
    prints(literal("i32", i32::MIN), "-2147483648i32");
    prints(literal("i32", -5), "-5i32");
    prints(literal("usize", u64::MAX), "18446744073709551615usize");
    prints(literal("string", "é\"\\\n\u{0}// }"), r#""é\"\\\n\u{0}// }""#);
    prints(json!({"kind": "char", "scalar": "0001f600"}), r"'\u{1f600}'");
    prints(json!({"kind": "f64", "bits": format!("{:016x}", (-0.0f64).to_bits())}), "-0.0");
    prints(json!({"kind": "f32", "bits": format!("{:08x}", 0.1f32.to_bits())}), "0.1f32");
    prints(json!({"kind": "array_u8", "values": [0, 255]}), "[0u8, 255u8]");
    prints(json!({"kind": "array_u8", "values": []}), "[]");
}

#[test]
fn literals_out_of_range_are_refused() {
    for unfit in [
        literal("u8", 256),
        literal("usize", -1),
        literal("i64", u64::MAX),
        literal("i64", 1.5),
        literal("i64", "1"),
        literal("bool", 1),
        json!({"kind": "char", "scalar": "0000d800"}),
        json!({"kind": "char", "scalar": "0000004A"}),
        json!({"kind": "f32", "bits": "7f800000"}),
        json!({"kind": "f64", "bits": "00000000"}),
    ] {
        refuses(unfit, "G225", "cannot hold it");
    }
    refuses(json!({"kind": "array_u8", "values": [256]}), "G225", "not a byte");
    refuses(json!({"kind": "lambda"}), "G225", "`lambda` is not a kind of expression");
    refuses(json!(5), "G225", "`5` is not a kind of expression");
}

#[test]
fn operators_keep_their_tree() {
    let sum = binary(place("n"), "+", int(-1));
    prints(binary(sum.clone(), "*", binary(int(1), "-", sum.clone())), "(n + -1) * (1 - (n + -1))");
    prints(json!({"kind": "unary", "op": "-", "value": sum}), "-(n + -1)");
    let branch = bind("u", int(1), place("u"));
    let choice =
        json!({"kind": "if", "condition": literal("bool", true), "then": branch, "else": branch});
    prints(choice, "if true { let u = 1; u } else { let u = 1; u }");
    refuses(binary(int(1), "<<", int(1)), "G225", "not an operator");
    refuses(json!({"kind": "unary", "op": "+", "value": int(1)}), "G225", "not an operator");
}

#[test]
fn names_are_in_scope_and_never_shadowed() {
    refuses(bind("n", int(1), int(1)), "G225", "shadowed");
    refuses(bind("u", int(1), bind("u", int(1), int(1))), "G225", "shadowed");
    refuses(bind("u", place("u"), int(1)), "G225", "not in scope");
    refuses(binary(bind("u", int(1), int(1)), "+", place("u")), "G225", "not in scope");
}

#[test]
fn calls_go_by_id() {
    prints(call("make", &[]), "make()");
    prints(builtin("core.bytes.get", &[place("s"), literal("usize", 0)]), "byte_get(s, 0usize)");
    refuses(call("app.main", &[]), "G225", "neither declares nor imports");
    refuses(call("p", &[]), "G225", "not a function");
    refuses(builtin("byte_len", &[place("s")]), "G225", "no built-in");
    refuses(call("make", &[int(1)]), "T204", "");
}

#[test]
fn aggregates_give_each_field_once_in_the_order_given() {
    let record = |fields: &[Value]| json!({"kind": "record", "target": "p", "fields": fields});
    prints(record(&[init("p.y", int(2)), init("p.x", int(1))]), "P { y: 2, x: 1 }");
    prints(json!({"kind": "variant", "target": "v.a", "fields": []}), "V::A {}");
    let some = json!({"kind": "variant", "target": "core.option.some", "fields": [init("core.option.some.value", int(1))]});
    prints(set(some.clone(), "/type_arguments", json!(["i64"])), "Option<i64>::Some { value: 1 }");
    refuses(some, "G225", "type arguments");
    refuses(record(&[init("p.x", int(1))]), "G225", "`p.y` is not given");
    refuses(record(&[init("p.x", int(1)), init("p.x", int(1))]), "G225", "twice");
    refuses(record(&[init("q.x", int(1)), init("p.y", int(1))]), "G225", "another type");
}

#[test]
fn a_field_place_reads_the_field_with_that_id_and_not_one_with_its_name() {
    prints(field("p.x", "p"), "p.x");
    prints(bind("u", field("q.p", "q"), field("p.x", "u")), "{ let u = q.p; u.x }");
    prints(bind("u", call("make", &[]), field("p.x", "u")), "{ let u = make(); u.x }");
    refuses(field("p.x", "q"), "G225", "not the record");
    refuses(bind("u", place("q"), field("p.x", "u")), "G225", "not the record");
    refuses(field("v.b.p", "v"), "G225", "not a field of a record");
}

#[test]
fn staged_operands_are_bound_with_their_type_under_a_fresh_name() {
    let project = |target: &str, base| json!({"kind": "project", "target": target, "base": base});
    prints(
        project("p.x", project("q.p", place("q"))),
        "{ let spx_project_0: P = { let spx_project_1: Q = q; spx_project_1.p }; spx_project_0.x }",
    );
    prints(
        bind("spx_project_0", place("p"), project("p.y", place("spx_project_0"))),
        "{ let spx_project_0 = p; { let spx_project_1: P = spx_project_0; spx_project_1.y } }",
    );
    refuses(project("p.x", place("q")), "T232", "");
    let fields = [init("p.y", int(3)), init("p.x", int(4))];
    let update = json!({"kind": "update", "target": "p", "base": place("p"), "fields": fields});
    prints(update, "{ let spx_project_0: P = p; spx_project_0 with { y: 3, x: 4 } }");
}

#[test]
fn a_match_names_each_case_and_field_once() {
    let arms = json!([
        {"target": "v.b", "fields": [{"target": "v.b.p", "name": "at"}], "body": field("p.x", "at")},
        {"target": "v.a", "fields": [], "body": int(0)},
    ]);
    let choice = json!({"kind": "match", "target": "v", "value": place("v"), "arms": arms});
    prints(
        choice.clone(),
        "{ let spx_project_0: V = v; match spx_project_0 { V::B { p: at } => at.x, V::A {} => 0, } }",
    );
    refuses(set(choice.clone(), "/arms/1/body", place("at")), "G225", "not in scope");
    refuses(set(choice.clone(), "/arms/0/fields/0/name", json!("n")), "G225", "shadowed");
    refuses(set(choice.clone(), "/arms/0/fields", json!([])), "G225", "`v.b.p` is not given");
    refuses(set(choice, "/arms", json!([arms[0]])), "G225", "`v.a` is not given");
}
