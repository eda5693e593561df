//! Random intentions on generated programs. `SPX_SEEDS=N` tries more of them.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use testsift_core::candidate::Catalog;
use testsift_core::profile::Profile;

use super::held::*;
use crate::model::generate;
use crate::support::{Project, formatted};

const MODULES: [&str; 4] = ["types", "low", "high", "tests"];
const HELPERS: [&str; 3] = ["f0", "f1", "f2"];
const CASES: [&str; 2] = ["test_a", "test_b"];

/// The generator's types, with ids.
const TYPES: &str = r#"
    @id("P") record P { @id("P.a") a: i64, @id("P.b") b: u8, }
    @id("Q") record Q { @id("Q.p") p: P, @id("Q.f") f: bool, @id("Q.o") o: Option<i64>, }
    @id("G") record G<T> { @id("G.t") t: T, @id("G.n") n: i64, }
    @id("V") variant V {
        @id("V.A") A, @id("V.B") B { @id("V.B.x") x: i64, @id("V.B.p") p: P, }, @id("V.C") C { @id("V.C.c") c: char, },
    }"#;
const NAMED: [&str; 14] =
    ["P", "P.a", "P.b", "Q", "Q.p", "Q.o", "G", "G.t", "V", "V.A", "V.B", "V.B.x", "V.C.c", "pick"];

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SPX_SEEDS").map_or(24, |count| count.parse().unwrap())
}

/// A generated program, spread over modules that import what they use from those before them.
fn project(seed: u64) -> Held {
    let source = formatted(&generate::small_module(seed).to_string()).unwrap();
    let function = |id: &str| {
        source.split("\n\n").find(|text| text.contains(&format!("@id(\"{id}\")"))).unwrap()
    };
    let tests = [&["main"][..], &CASES].concat();
    let layers = [&["pick", "spin"][..], &HELPERS[..2], &HELPERS[2..], &tests];
    let modules = layers.iter().zip(MODULES).enumerate().map(|(level, (ids, name))| {
        let code: Vec<_> = ids.iter().map(|id| function(id)).collect();
        let code = code.join("\n\n");
        let mut head = if level == 0 { TYPES.to_owned() } else { String::new() };
        for (below, from) in layers[..level].iter().zip(MODULES) {
            let used = below.iter().filter(|&&id| code.contains(id));
            head.extend(used.map(|id| format!("use function @id(\"{id}\") from {from} as {id};")));
        }
        let types = ["P", "Q", "G", "V"].into_iter().filter(|_| level > 0);
        head.extend(types.map(|id| format!("use type @id(\"{id}\") from types as {id};")));
        format!(
            "module {name};{head}\n\n{code}\n\n@id(\"{name}.anchor\") fn anchor() -> i64 {{ 0 }}"
        )
    });
    let modules: Vec<_> = modules.collect();
    Held::open(
        Project::of(&modules.iter().map(String::as_str).collect::<Vec<_>>()),
        Profile::Appliance,
    )
    .unwrap()
}

struct Chooser<'h> {
    rng: &'h mut Rng,
    held: &'h Held,
}

impl Chooser<'_> {
    fn one<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    fn fresh(&mut self) -> String {
        format!("n{}", self.rng.u32(..))
    }

    fn expressions(&self, target: &str) -> Vec<Value> {
        let catalog = self.held.catalog(target, Catalog::Body).unwrap();
        let rows = catalog["expressions"].as_array().unwrap().iter();
        rows.filter(|row| row["replaceable"] == true).cloned().collect()
    }

    /// An intention that must not change how any test ends.
    fn refactoring(&mut self) -> Value {
        let (helper, fresh) = (self.one(&HELPERS), self.fresh());
        match self.rng.u32(..10) {
            0 => rename(helper, &fresh),
            1 => rename(self.one(&NAMED), &fresh),
            2..5 => {
                let target = self.one(&[helper, helper, "main", "test_a"]);
                let id = self.one(&self.expressions(target))["expression_id"].clone();
                json!({"kind": "extract_function", "target": target, "expression_id": id, "new_id": fresh, "new_name": fresh})
            }
            5 | 6 => self.new_signature(helper),
            7 | 8 => relocate(helper, &format!("{}.anchor", self.one(&MODULES))),
            _ => {
                let field = json!({"id": fresh, "name": fresh, "type": "i64", "default": int(-4)});
                json!({"kind": "add_record_field", "target": self.one(&["P", "Q"]), "field": field})
            }
        }
    }

    /// The parameters shuffled, some renamed, and perhaps one more.
    fn new_signature(&mut self, target: &str) -> Value {
        let old = self.expressions(target)[0]["scope"].as_array().unwrap().clone();
        let mut list: Vec<_> =
            old.iter().map(|parameter| json!({"from": parameter["name"]})).collect();
        for entry in &mut list {
            if self.rng.bool() {
                entry["name"] = self.fresh().into();
            }
        }
        let extra = [("argument", int(2)), ("argument_expression", bind("t", int(1), place("t")))];
        let (key, value) = self.one(&extra);
        list.extend(
            self.rng.bool().then(|| json!({"name": self.fresh(), "type": "i64", key: value})),
        );
        self.rng.shuffle(&mut list);
        json!({"kind": "change_function_signature", "target": target, "parameters": list})
    }

    /// An intention that is meant to change what its target does.
    fn mutation(&mut self) -> Value {
        let target = self.one(&HELPERS);
        let mut integers = self.expressions(target);
        integers.retain(|row| row["expected_type"] == "i64");
        if integers.is_empty() || self.rng.bool() {
            let never = json!({"kind": "bool", "value": false});
            return json!({"kind": "add_contract", "target": target, "phase": "requires", "predicate": never});
        }
        let (id, replacement) =
            (self.one(&integers)["expression_id"].clone(), binary(int(1), "/", int(0)));
        json!({"kind": "replace_expression", "target": target, "expression_id": id, "replacement": replacement})
    }
}

/// The fuel and the outcome of `main` and of each case.
fn trials(held: &Held) -> Vec<Value> {
    let report = canonical(&held.try_execute([50_000, 65_536, 1 << 20]).unwrap());
    let envelope: Value =
        serde_json::from_str(report["execution"]["envelope"].as_str().unwrap()).unwrap();
    let all = [&envelope].into_iter().chain(envelope["cases"].as_array().unwrap());
    all.map(|trial| json!({"fuel": trial["fuel"], "outcome": trial["outcome"]})).collect()
}

/// A refactoring may be refused for a stated rule, but never because it wrote a broken program.
#[track_caller]
fn assert_fair_refusal(intent: &Value, errors: &str) {
    let fair: &[&str] = match intent["kind"].as_str().unwrap() {
        // Inside a loop, or where the grammar wants a place or a literal, a call may not stand.
        "extract_function" => &["G225", "G506", "T252", "T263", "T266"],
        "move_declaration" => &["G225", "G172"],
        _ => &[],
    };
    assert!(
        errors.lines().all(|line| fair.iter().any(|code| line.contains(code))),
        "{intent}\n{errors}"
    );
}

/// The diff by its definition, line by line.
fn naive_diff(held: &Held) -> String {
    let mut diff = String::new();
    for change in canonical(&held.report())["source_changes"].as_array().unwrap() {
        let (path, text) =
            held.project.files.iter().find(|(path, _)| change["path"] == **path).unwrap();
        let old = formatted(text).unwrap();
        let [mut old, mut new] = [&old, change["replacement_source"].as_str().unwrap()]
            .map(|text| text.lines().collect::<Vec<_>>());
        let leading = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        while old.len().min(new.len()) > leading && old.last() == new.last() {
            _ = (old.pop(), new.pop());
        }
        let [from, to] = [&old, &new].map(|lines| {
            format!("{},{}", leading + usize::from(lines.len() > leading), lines.len() - leading)
        });
        diff += &format!("--- a/{path}\n+++ b/{path}\n@@ -{from} +{to} @@\n");
        diff.extend(old[leading..].iter().map(|line| format!("-{line}\n")));
        diff.extend(new[leading..].iter().map(|line| format!("+{line}\n")));
    }
    diff
}

#[test]
fn refactoring_intentions_keep_results() {
    let mut applied = BTreeMap::<String, u32>::new();
    for seed in seeds() {
        let (mut held, rng) = (project(seed), &mut Rng::with_seed(seed));
        let before = trials(&held);
        for _ in 0..8 {
            let intent = Chooser { rng, held: &held }.refactoring();
            match held.try_apply(&intent) {
                Ok(next) => {
                    *applied.entry(intent["kind"].to_string()).or_default() += 1;
                    held = next;
                }
                Err(errors) => assert_fair_refusal(&intent, &errors),
            }
        }
        assert_eq!(held.diff(), naive_diff(&held), "seed {seed}");
        for (before, after) in before.iter().zip(trials(&held)) {
            // A failed contract quotes names, and staging and extraction cost fuel.
            let result = |trial: &Value| {
                ["kind", "value", "status"].map(|key| trial["outcome"][key].clone())
            };
            let ran_out = ["fuel_exhausted", "call_depth_exceeded"]
                .iter()
                .any(|kind| before["outcome"]["kind"] == *kind);
            assert!(
                ran_out || result(before) == result(&after),
                "seed {seed}: {before} became {after}\n{}",
                held.diff()
            );
        }
    }
    assert!(applied.len() == 5 && applied.values().all(|&count| count >= 4), "{applied:?}");
}

#[test]
fn a_candidate_whose_plan_is_empty_has_the_outcome_of_its_base() {
    let (mut empty, mut different) = (0, 0);
    for seed in seeds() {
        let (base, rng) = (project(seed), &mut Rng::with_seed(seed));
        let before = trials(&base);
        for _ in 0..4 {
            let mut held = base.clone();
            for _ in 0..rng.u32(1..3) {
                let chooser = &mut Chooser { rng, held: &held };
                let intent = if chooser.rng.u32(..4) == 0 {
                    chooser.refactoring()
                } else {
                    chooser.mutation()
                };
                held = held.try_apply(&intent).unwrap_or(held);
            }
            let (selected, same) = (held.plan()["selected"] == true, trials(&held) == before);
            assert!(selected || same, "seed {seed}\n{}", held.diff());
            empty += u32::from(!selected && !held.diff().is_empty());
            different += u32::from(!same);
        }
    }
    assert!(
        empty >= 5 && different >= 5,
        "{empty} plans were empty, {different} outcomes differed"
    );
}

/// Replaces or removes one value somewhere in `value`.
fn damage(value: &mut Value, rng: &mut Rng) {
    let descend = rng.u32(..5) > 0;
    match value {
        Value::Object(members) if descend && !members.is_empty() => {
            let key = rng.choice(members.keys().cloned().collect::<Vec<_>>()).unwrap();
            if rng.u32(..8) == 0 {
                drop(members.remove(&key))
            } else {
                damage(&mut members[&key], rng)
            }
        }
        Value::Array(items) if descend && !items.is_empty() => {
            let index = rng.usize(..items.len());
            if rng.u32(..4) == 0 {
                items.push(items[index].clone())
            } else {
                damage(&mut items[index], rng)
            }
        }
        _ => {
            let words = [
                "",
                "net",
                "main",
                "p",
                "p.x",
                "v",
                "v.a",
                "n",
                "i64",
                "own",
                "match",
                "a\"b",
                "é",
                "0 } fn x() -> i64 { 0",
            ];
            let word = json!(rng.choice(words).unwrap());
            let others = [
                json!(null),
                json!(-1),
                json!(1e99),
                json!([]),
                json!({}),
                int(1),
                place("n"),
                json!([word]),
            ];
            *value = if rng.bool() { word } else { rng.choice(others).unwrap() };
        }
    }
}

#[test]
fn a_damaged_intention_never_panics_and_never_reaches_the_parser_as_bad_syntax() {
    let types = r#"module types; @id("p") record P { @id("p.x") x: i64, }
        @id("v") variant V { @id("v.a") A { @id("v.a.n") n: i64, }, }
        @id("r") record R { } @id("w") variant W { @id("w.a") Only, }
        @id("f") fn f(n: i64, p: P) -> i64 { let w = W::Only {}; let r = R {}; if n == 0 { p.x } else { f(0, P { x: n }) } }"#;
    let held = Held::of(&[PRICE, TESTS, types]);
    let fields = |target, value| json!([{"target": target, "value": value}]);
    let update = json!({"kind": "update", "target": "p", "base": place("p"), "fields": fields("p.x", int(1))});
    let built = json!({"kind": "variant", "target": "v.a", "fields": fields("v.a.n", json!({"kind": "project", "target": "p.x", "base": update}))});
    let arms = json!([{"target": "v.a", "fields": [{"target": "v.a.n", "name": "m"}], "body": call("f", &[place("m"), place("p")])}]);
    let expression = json!({"kind": "match", "target": "v", "value": built, "arms": arms});
    let parameters = json!([{"name": "n", "type": "i64", "mode": "value"}, {"name": "p", "type": {"kind": "nominal", "target": "p"}, "mode": "value"}]);
    let member = json!({"id": "new.m", "name": "m", "type": "Bytes"});
    let declare =
        |declaration| json!({"kind": "add_declaration", "target": "f", "declaration": declaration});
    let mappings = json!([{"from": "p", "name": "q"}, {"name": "k", "type": "i64", "argument_expression": place("n")}, {"from": "n"}]);
    let samples = [
        body("f", bind("t", expression.clone(), place("t"))),
        declare(
            json!({"id": "g", "name": "g", "parameters": parameters, "return_type": "i64", "effects": [], "requires": [], "ensures": [], "body": expression}),
        ),
        declare(
            json!({"kind": "variant", "id": "x", "name": "X", "cases": [{"id": "x.a", "name": "A", "fields": [member]}]}),
        ),
        json!({"kind": "change_function_signature", "target": "f", "parameters": mappings}),
        json!({"kind": "add_record_field", "target": "r", "field": set(member.clone(), "/default", json!({"kind": "Bytes", "values": [1]}))}),
        json!({"kind": "add_variant_case", "target": "w", "case": {"id": "new", "name": "New", "field": member}}),
        extract("net", "body.tail"),
        relocate("spare", "f"),
    ];
    let rng = &mut Rng::with_seed(0);
    for sample in &samples {
        held.apply(sample.clone());
        for _ in 0..10 * seeds().end {
            let mut intent = sample.clone();
            damage(&mut intent, rng);
            let errors = held.try_apply(&intent).err().unwrap_or_default();
            assert!(!errors.contains("SPX-P"), "{intent}\n{errors}");
        }
    }
}
