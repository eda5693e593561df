//! Renaming, replacing, contracts, new declarations and extraction.

use expect_test::expect;
use serde_json::{Value, json};
use testsift_core::candidate::Catalog;

use super::held::*;

fn replace(kind: &str, target: &str, path: &str, replacement: Value) -> Value {
    let id = expression_id(target, path);
    json!({"kind": kind, "target": target, "expression_id": id, "replacement": replacement})
}

#[test]
fn a_function_rename_leaves_importing_files_alone() {
    let renamed =
        shop().apply(rename("net", "net_price")).apply(rename("share", "portion")).passes();
    expect![[r#"
        --- a/m1.spx
        +++ b/m1.spx
        @@ -5,10 +5,10 @@
        -fn net(cents: i64, percent: i64) -> i64
        -    requires percent <= 100
        -    ensures result <= cents
        -{
        -    let cut = share(cents, percent);
        -    cents - cut
        -}
        -
        -@id("share")
        -fn share(cents: i64, percent: i64) -> i64
        +fn net_price(cents: i64, percent: i64) -> i64
        +    requires percent <= 100
        +    ensures result <= cents
        +{
        +    let cut = portion(cents, percent);
        +    cents - cut
        +}
        +
        +@id("share")
        +fn portion(cents: i64, percent: i64) -> i64
    "#]]
    .assert_eq(&renamed.diff());
}

#[test]
fn renames_of_types_and_members_reach_every_use() {
    let types = r#"module types;
        @id("span") record Span { @id("span.lo") lo: i64, @id("span.hi") hi: i64, }
        @id("other") record Other { @id("other.lo") lo: i64, }
        @id("sign") variant Sign { @id("sign.zero") Zero, @id("sign.plus") Plus { @id("sign.n") n: i64, }, }
        @id("pick") fn pick<T>(a: T) -> T { a }
        @id("width") fn width(s: Span) -> i64 { match pick<Span>(s) { Span { lo, hi: top } => top - lo, } }"#;
    let tests = r#"module tests;
        use type @id("span") from types as Range; use type @id("sign") from types as S;
        use type @id("other") from types as Other; use function @id("width") from types as width;
        @id("main") fn main() -> i64 {
            let mut r = Range { lo: 1, hi: 4 } with { lo: 2 };
            r.lo = r.lo + Other { lo: 1 }.lo;
            match (S::Plus { n: width(r) }) { S::Plus { n } => n - 1, S::Zero {} => 9, }
        }"#;
    let renames = [
        ("span", "Gap"),
        ("span.lo", "low"),
        ("sign.plus", "More"),
        ("sign.n", "by"),
        ("pick", "same"),
    ];
    let start = Held::of(&[types, tests]).passes();
    let end = renames
        .iter()
        .fold(start.clone(), |held, (id, name)| held.apply(rename(id, name)).passes());
    end.shows("match same<Gap>(s) { Gap { low: lo, hi: top } => top - lo, }")
        .shows("Range { low: 1, hi: 4 } with { low: 2 }")
        .shows("r.low = r.low + Other { lo: 1 }.lo;")
        .shows("match (S::More { by: width(r) }) { S::More { by: n } => n - 1,");
    for (id, name) in
        [("span", "Sign"), ("span", "T"), ("span", "Option"), ("span", "u8"), ("span.lo", "hi")]
    {
        start.refuses(rename(id, name), "G225", "is taken");
    }
}

#[test]
fn a_rename_needs_a_new_free_name_and_an_explicit_own_target() {
    let shop = shop();
    shop.refuses(rename("net", "net"), "G225", "its name already");
    for name in ["share", "main", "byte_len"] {
        shop.refuses(rename("net", name), "G225", "is taken");
    }
    for name in ["", "1a", "a b", "é", "a() -> i64 { 0 } fn b", &"a".repeat(129)] {
        shop.refuses(rename("net", name), "G225", "is no name");
    }
    let hosted = Held::single(r#"@id("f") fn f() -> i64 { let n = args_len(); 0 }"#, "0");
    hosted.refuses(rename("f", "args_len"), "G225", "is taken");
    shop.refuses(rename("net", "while"), "G225", "keyword");
    shop.refuses(rename("main", "start"), "G225", "`main`");
    shop.refuses(rename("nope", "x"), "G225", "no declaration has the id `nope`");
    shop.refuses(rename("core.option", "Maybe"), "G225", "built in");
    shop.refuses(set(rename("net", "x"), "/extra", json!(1)), "G225", "`extra` does not belong");
    shop.refuses(
        json!({"kind": "rename_declaration", "target": "net"}),
        "G225",
        "`name` is missing",
    );
    shop.refuses(json!({"kind": "implement_interface", "target": "net"}), "G225", "not a kind");
    shop.refuses(json!([]), "G225", "an object");
    Held::single("fn f() -> i64 { 0 }", "f()").refuses(
        rename("auto:tests.f", "g"),
        "G225",
        "derived",
    );
}

#[test]
fn an_id_that_needs_escapes_can_be_a_target() {
    let id = "a \"é\"\\\n";
    let held = Held::single(r#"@id("a \"é\"\\\n") fn f(n: i64) -> i64 { n }"#, "f(0)");
    let rows = held.catalog(id, Catalog::Body).unwrap();
    let intent =
        set(extract(id, ""), "/expression_id", rows["expressions"][1]["expression_id"].clone());
    assert_eq!(held.apply(intent).passes().plan()["changed_targets"], json!([id, "part"]));
}

#[test]
fn a_new_body_keeps_the_signature_and_the_contracts() {
    let held = shop().apply(body("net", binary(place("cents"), "-", int(50)))).passes();
    expect![[r#"
        --- a/m1.spx
        +++ b/m1.spx
        @@ -9,2 +9,1 @@
        -    let cut = share(cents, percent);
        -    cents - cut
        +    cents - 50
    "#]]
    .assert_eq(&held.diff());
    shop().refuses(body("net", json!({"kind": "bool", "value": true})), "T103", "m1.spx:9:5");
    shop().refuses(body("main", int(0)), "G225", "`main`");
    shop().refuses(body("net", place("cut")), "G225", "`cut` is not in scope");
    shop().refuses(body("net", place("result")), "G225", "not in scope");
}

#[test]
fn an_expression_is_replaced_only_by_one_of_its_type() {
    let kind = "replace_expression";
    let sum = binary(place("cut"), "+", int(0));
    shop().apply(replace(kind, "net", "body.tail.right", sum)).shows("cents - (cut + 0)").passes();
    shop().apply(replace(kind, "main", "body.tail.else", int(2))).shows("{ 0 } else { 2 }");
    shop().refuses(replace(kind, "net", "body.s0.value", place("cut")), "G225", "not in scope");
    shop().refuses(replace(kind, "net", "requires.0", int(1)), "G225", "in a contract");
    for path in ["body.s0", "body.s1.value", "body.tail.", "", "body.s00.value"] {
        shop().refuses(replace(kind, "net", path, int(1)), "G225", "no expression");
    }
    let foreign = set(replace(kind, "net", "body", int(1)), "/target", json!("share"));
    shop().refuses(foreign, "G225", "no expression");
    let unused = Held::single("", "let unused = 1; 0");
    let retyped = replace(kind, "main", "body.s0.value", json!({"kind": "u8", "value": 1}));
    unused.refuses(retyped, "G225", "another type");
}

#[test]
fn a_contract_expression_is_replaced_in_its_own_scope() {
    let kind = "replace_contract_expression";
    let held = shop().apply(replace(kind, "net", "ensures.0.right", place("result")));
    held.shows("ensures result <= result\n").passes();
    shop().refuses(
        replace(kind, "net", "requires.0.left", place("result")),
        "G225",
        "not in scope",
    );
    shop().refuses(replace(kind, "net", "body.tail", int(1)), "G225", "in the body");
}

#[test]
fn a_new_contract_keeps_the_old_ones() {
    let contract = |phase: &str, name| {
        let predicate = binary(place(name), ">=", int(0));
        json!({"kind": "add_contract", "target": "net", "phase": phase, "predicate": predicate})
    };
    let held = shop().apply(contract("requires", "percent")).apply(contract("ensures", "result"));
    held.passes().shows(
        "    requires percent <= 100\n    requires percent >= 0\n    ensures result <= cents\n    ensures result >= 0\n{",
    );
    shop().refuses(contract("invariant", "cents"), "G225", "phase");
    shop().refuses(contract("requires", "result"), "G225", "not in scope");
    shop().refuses(set(contract("requires", "cents"), "/predicate", int(1)), "C101", "");
}

fn declare(anchor: &str, declaration: Value) -> Value {
    json!({"kind": "add_declaration", "target": anchor, "declaration": declaration})
}

fn countdown() -> Value {
    let again = call("down", &[binary(place("n"), "-", int(1))]);
    json!({
        "id": "down", "name": "down", "return_type": "i64", "effects": [],
        "parameters": [{"name": "n", "type": "i64", "mode": "value"}],
        "requires": [binary(place("n"), ">=", int(0))], "ensures": [binary(place("result"), "==", int(0))],
        "body": {"kind": "if", "condition": binary(place("n"), "==", int(0)), "then": int(0), "else": again},
    })
}

#[test]
fn declarations_are_added_to_the_module_of_their_anchor() {
    let field = |id: &str, ty: Value| json!({"id": id, "name": id, "type": ty});
    let option = json!({"kind": "nominal", "target": "core.option", "type_arguments": ["i64"]});
    let record = json!({"kind": "record", "id": "r", "name": "R", "fields": [field("a", json!("u8")), field("b", option)]});
    let cases = json!([{"id": "x", "name": "X", "fields": []}, {"id": "y", "name": "Y", "fields": [field("c", json!("Bytes"))]}]);
    let variant = json!({"kind": "variant", "id": "v", "name": "V", "cases": cases});
    let held = shop().apply(declare("main", countdown())).apply(declare("main", record.clone()));
    expect![[r#"
        module tests;
        use function @id("net") from price as discounted;

        @id("r")
        record R {
            @id("a")
            a: u8,
            @id("b")
            b: Option<i64>,
        }

        @id("v")
        variant V {
            @id("x")
            X,
            @id("y")
            Y {
                @id("c")
                c: Bytes,
            },
        }

        @id("main")
        fn main() -> i64
        {
            if discounted(200, 25) == 150 { 0 } else { 1 }
        }

        @id("down")
        fn down(n: i64) -> i64
            requires n >= 0
            ensures result == 0
        {
            if n == 0 { 0 } else { down(n - 1) }
        }
    "#]]
    .assert_eq(&held.apply(declare("main", variant)).passes().changed());
    let twice = set(record.clone(), "/fields/0/id", json!("r"));
    shop().refuses(declare("main", twice), "G225", "the id `r` is taken");
    shop().refuses(
        declare("main", set(record.clone(), "/fields/0/name", json!("b"))),
        "G225",
        "twice",
    );
    let wide: Vec<_> = (0..65).map(|n| field(&format!("f{n}"), json!("i64"))).collect();
    shop().refuses(declare("main", set(record, "/fields", json!(wide))), "G226", "too long");
}

#[test]
fn a_new_function_needs_a_free_id_a_free_name_and_suitable_modes() {
    let with = |pointer, value| declare("main", set(countdown(), pointer, value));
    shop().refuses(with("/id", json!("spare")), "G225", "is taken");
    shop().refuses(with("/id", json!("Down")), "G225", "is no id");
    shop().refuses(with("/name", json!("discounted")), "G225", "is taken");
    shop().refuses(with("/parameters/0/mode", json!("own")), "G225", "mode");
    shop().refuses(with("/parameters/0/type", json!("Bytes")), "G225", "mode");
    shop().refuses(with("/return_type", json!("str")), "G225", "view");
    shop().refuses(with("/return_type", json!("i64 { 0 } fn x() -> i64")), "G225", "not a type");
    shop().refuses(with("/body", call("spare", &[int(1)])), "G225", "neither declares nor imports");
}

#[test]
fn a_new_function_has_at_most_the_effects_of_its_anchor() {
    let held =
        Held::single(r#"permit { a, b, c } @id("f") fn f() -> i64 uses { b, a } { 0 }"#, "0");
    let with = |effects| declare("f", set(countdown(), "/effects", effects));
    held.apply(with(json!(["a", "b"]))).shows("-> i64\n    uses { a, b }\n    requires");
    held.refuses(with(json!(["b", "a"])), "G225", "in order");
    held.refuses(with(json!(["a", "a"])), "G225", "in order");
    held.refuses(with(json!(["c"])), "G225", "does not use");
}

#[test]
fn extraction_passes_a_repeated_capture_once_and_ignores_inner_bindings() {
    let f = r#"@id("f") fn f(a: i64, b: u8) -> i64 { 1 + { let t = if b == 0u8 { a } else { 0 }; t * a } }"#;
    let held = Held::single(f, "f(3, 0u8) - 10").apply(extract("f", "body.tail.right")).passes();
    held.shows("    1 + part(b, a)\n")
        .shows("@id(\"part\")\nfn part(b: u8, a: i64) -> i64\n{\n    let t =");
}

#[test]
fn extracted_code_stays_inside_its_lazy_branch() {
    let f = r#"@id("f") fn f(n: i64) -> i64 { if n == 0 || 8 / n == 1 { 0 } else { 8 / n } }"#;
    let held = Held::single(f, "f(0)");
    held.apply(extract("f", "body.tail.else")).shows("{ 0 } else { part(n) }").passes();
    held.apply(extract("f", "body.tail.condition.right")).shows("n == 0 || part(n)").passes();
}

#[test]
fn extraction_inherits_effects_and_spells_types_as_the_module_does() {
    let types =
        r#"module types; @id("p") record P { @id("p.x") x: i64, } @id("g") fn g() -> i64 { 0 }"#;
    let tests = r#"module tests; use type @id("p") from types as Point; permit { io }
        @id("f") fn f(p: Point) -> Option<Point> uses { io } { Option<Point>::Some { value: p } }
        @id("main") fn main() -> i64 { 0 }"#;
    let held = Held::of(&[types, tests]).apply(extract("f", "body"));
    held.shows("fn part(p: Point) -> Option<Point>\n    uses { io }\n{");
}

#[test]
fn extraction_refuses_what_a_call_could_not_do() {
    let declarations = r#"
        @id("r") record R { @id("r.b") b: Bytes, }
        @id("m") fn m() -> i64 { let mut i = 0; { i = 1; 2 } + i }
        @id("v") fn v(s: borrow Slice<u8>) -> usize { byte_len(s) }
        @id("q") fn q(o: Option<i64>) -> Option<i64> requires true { Option<i64>::Some { value: o? } }
        @id("o") fn o(r: own R) -> Bytes { r.b }
        @id("l") fn l(r: own R) -> usize { match borrow r { R { b } => byte_len(bytes_as_slice(b)), } }
        @id("k") fn k(r: borrow R) -> usize { match r { R { b } => byte_len(bytes_as_slice(b)), } }
        @id("s") fn s(a: string, b: string) -> string { string_concat(a, b) }
        @id("b") fn b(x: own Bytes) -> Bytes { bytes_set(x, 0usize, 1u8) }"#;
    let held = Held::single(declarations, "0");
    held.refuses(extract("m", "body.tail.left"), "G225", "mutable");
    held.refuses(extract("m", "body.tail.right"), "G225", "mutable");
    held.refuses(extract("v", "body.tail"), "G225", "borrowed");
    held.refuses(extract("l", "body.tail.arm.0.value"), "G225", "borrowed");
    held.refuses(extract("k", "body.tail.arm.0.value"), "G225", "borrowed");
    held.refuses(extract("q", "body.tail"), "G225", "`?`");
    held.refuses(extract("q", "requires.0"), "G225", "contract");
    held.refuses(extract("o", "body.tail"), "G506", "`r`");
    held.refuses(extract("s", "body.tail"), "G506", "`b`");
    held.apply(extract("b", "body.tail")).shows("fn part(x: own Bytes) -> Bytes");
    held.apply(extract("m", "body")).shows("fn part() -> i64\n{\n    let mut i = 0;");
}

#[test]
fn the_catalogue_lists_expressions_in_order_with_their_scopes() {
    let rows = |held: &Held, target, catalog| {
        let mut lines = String::new();
        for row in held.catalog(target, catalog).unwrap()["expressions"].as_array().unwrap() {
            let word = |value: &Value| value.as_str().unwrap().to_owned();
            let scope: Vec<_> =
                row["scope"].as_array().unwrap().iter().map(|local| word(&local["name"])).collect();
            let id = word(&row["expression_id"]);
            let [kind, ty] = [&row["kind"], &row["expected_type"]].map(word);
            let (path, fixed) = (
                id.rsplit(':').next().unwrap(),
                if row["replaceable"] == true { "" } else { " fixed" },
            );
            lines += &format!("{path} {kind} {ty} [{}]{fixed}\n", scope.join(" "));
        }
        lines
    };
    expect![[r#"
        requires.0 binary bool [cents percent] fixed
        requires.0.left place i64 [cents percent] fixed
        requires.0.right i64 i64 [cents percent] fixed
        body block i64 [cents percent]
        body.s0.value call i64 [cents percent]
        body.s0.value.arg.0 place i64 [cents percent]
        body.s0.value.arg.1 place i64 [cents percent]
        body.tail binary i64 [cents percent cut]
        body.tail.left place i64 [cents percent cut]
        body.tail.right place i64 [cents percent cut]
        ensures.0 binary bool [cents percent result] fixed
        ensures.0.left place i64 [cents percent result] fixed
        ensures.0.right place i64 [cents percent result] fixed
    "#]]
    .assert_eq(&rows(&shop(), "net", Catalog::Body));
    expect![[r#"
        requires.0 binary bool [cents percent]
        requires.0.left place i64 [cents percent]
        requires.0.right i64 i64 [cents percent]
        ensures.0 binary bool [cents percent result]
        ensures.0.left place i64 [cents percent result]
        ensures.0.right place i64 [cents percent result]
    "#]]
    .assert_eq(&rows(&shop(), "net", Catalog::Contracts));
    let main = "let mut i = 0; while i < 1 { i = { let j = 1; j }; 0 } match i { n if n > 1 => n, _ => 0, }";
    expect![[r#"
        body block i64 []
        body.s0.value i64 i64 []
        body.s1.condition binary bool [i]
        body.s1.condition.left place i64 [i]
        body.s1.condition.right i64 i64 [i]
        body.s1.body block i64 [i]
        body.s1.body.s0.value block i64 [i]
        body.s1.body.s0.value.s0.value i64 i64 [i]
        body.s1.body.s0.value.tail place i64 [i j]
        body.s1.body.tail i64 i64 [i]
        body.tail match i64 [i]
        body.tail.scrutinee place i64 [i]
        body.tail.arm.0.guard binary bool [i n]
        body.tail.arm.0.guard.left place i64 [i n]
        body.tail.arm.0.guard.right i64 i64 [i n]
        body.tail.arm.0.value place i64 [i n]
        body.tail.arm.1.value i64 i64 [i]
    "#]]
    .assert_eq(&rows(&Held::single("", main), "main", Catalog::Body));
    let tail = &shop().catalog("spare", Catalog::Body).unwrap()["expressions"][1];
    assert_eq!(tail["expression_id"], "declaration:5:spare:expression:9:body.tail");
    let at = PRICE.find("n + 1").unwrap();
    assert_eq!(tail["source_span"], json!({"start": at, "end": at + 5, "line": 22, "column": 5}));
}
