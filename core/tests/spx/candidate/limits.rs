//! Each limit admits its bound and refuses one more.

use serde_json::{Value, json};
use testsift_core::candidate::{CandidateTestPolicy, Command};
use testsift_core::profile::Profile;
use testsift_core::spx::{Run, Source};

use super::held::*;
use crate::support::{Project, assert_code, text};

#[test]
fn a_history_holds_32_changes() {
    let step = |n: i64| body("spare", int(n));
    let full = (0..31).fold(shop(), |held, n| held.apply(step(n))).apply(extract("share", "body"));
    assert_eq!(full.plan()["candidate_reachable_changed_targets"], json!(["part", "share"]));
    full.passes().refuses(step(0), "G223", "32 changes");
}

#[test]
fn a_change_is_at_most_64_deep() {
    let negated = |depth| {
        (0..depth).fold(int(1), |value, _| json!({"kind": "unary", "op": "-", "value": value}))
    };
    shop().apply(body("spare", negated(61))).passes();
    shop().refuses(body("spare", negated(62)), "G223", "64 levels");
    assert_code(shop().try_text(&"[".repeat(100_000)), "G223", "endless nesting");
}

#[test]
fn a_change_has_at_most_8192_values_and_1_mib() {
    let held = shop().on(Profile::Appliance);
    let padded = |padding: Value| set(rename("spare", "x"), "/padding", padding);
    held.refuses(padded(json!(vec![0; 8192 - 18])), "G225", "`padding`");
    held.refuses(padded(json!(vec![0; 8192 - 17])), "G223", "8192");
    held.refuses(padded(json!("a".repeat(1 << 20))), "G223", "1 MiB");
    held.refuses(padded(json!({"k".repeat(4096): 0})), "G225", "`padding`");
    held.refuses(padded(json!({"k".repeat(4097): 0})), "G223", "keys");
    assert_code(held.try_text(&format!("{}{{}}", " ".repeat(12 << 20))), "G223", "endless blanks");
}

#[test]
fn a_constructor_has_at_most_4096_nodes_and_strings_of_16384_bytes() {
    let held = shop().on(Profile::Appliance);
    let with = |value| body("spare", bind("t", value, int(0)));
    held.apply(with(json!({"kind": "array_u8", "values": vec![1; 4092]})));
    held.refuses(with(json!({"kind": "array_u8", "values": vec![1; 4093]})), "G226", "4096 nodes");
    held.apply(with(json!({"kind": "string", "value": "é".repeat(8192)})));
    held.refuses(with(json!({"kind": "string", "value": "é".repeat(8192) + "a"})), "G226", "16384");
    held.refuses(rename(&"a".repeat(4097), "x"), "G225", "4096 bytes");
}

#[test]
fn a_function_has_at_most_1024_predicates() {
    let f = format!("@id(\"f\") fn f() -> i64 {} {{ 0 }}", "requires true ".repeat(1023));
    let held = Held::open(Project::with_main(&f, "0"), Profile::Appliance).unwrap();
    let contract = json!({"kind": "add_contract", "target": "f", "phase": "ensures", "predicate": {"kind": "bool", "value": true}});
    held.apply(contract.clone()).refuses(contract, "G226", "1024");
}

#[test]
fn extraction_and_moves_take_at_most_64_names() {
    let list = |count, item: fn(usize) -> String, between| {
        (0..count).map(item).collect::<Vec<_>>().join(between)
    };
    let wide = |count| {
        let (parameters, sum) =
            (list(count, |n| format!("p{n}: i64"), ", "), list(count, |n| format!("p{n}"), " + "));
        let (helpers, calls) = (
            list(count, |n| format!("@id(\"h{n}\") fn h{n}() -> i64 {{ 0 }}"), " "),
            list(count, |n| format!("h{n}()"), " + "),
        );
        let module = format!(
            "module wide; {helpers} @id(\"f\") fn f({parameters}) -> i64 {{ {sum} }} @id(\"g\") fn g() -> i64 {{ {calls} }}"
        );
        Held::of(&[PRICE, TESTS, &module])
    };
    wide(64).apply(extract("f", "body")).apply(relocate("g", "main"));
    wide(65).refuses(extract("f", "body"), "G226", "64");
    wide(65).refuses(relocate("g", "main"), "G226", "64");
}

#[test]
fn a_plan_holds_at_most_65536_bytes() {
    let id = |n: usize| format!("{n}{}", "x".repeat(4000));
    let functions: String =
        (0..6).map(|n| format!("@id(\"{}\") fn test_{n}() -> i64 {{ 0 }}", id(n))).collect();
    let held = Held::open(Project::with_main(&functions, "0"), Profile::Appliance).unwrap();
    let five = (0..5).fold(held, |held, n| held.apply(body(&id(n), int(1))));
    assert!(five.try_plan().is_ok());
    assert_code(five.apply(body(&id(5), int(1))).try_plan(), "G240", "six long ids");
}

/// About 12 KiB of source in `files` modules, with 100 functions that the tests all reach.
fn board_project(files: usize) -> Project {
    let each = 98 / files;
    let mut modules: Vec<_> = (0..files).map(|file| {
        let functions = (file * each..(file + 1) * each).map(|n| {
            let next = if (n + 1) % each == 0 { "level".to_owned() } else { format!("stage_{}(level)", n + 1) };
            format!("\n@id(\"board.stage_{n}\")\nfn stage_{n}(level: i64) -> i64\n{{\n    if level > {n} + 1000 {{ level - 1 }} else {{ {next} }}\n}}\n")
        });
        format!("module part{file};\n{}", functions.collect::<String>())
    }).collect();
    let imports = (0..files).map(|file| {
        format!("use function @id(\"board.stage_{}\") from part{file} as run{file};\n", file * each)
    });
    let calls: Vec<_> = (0..files).map(|file| format!("run{file}(0)")).collect();
    modules.push(format!(
        "module tests;\n{}\n@id(\"main\")\nfn main() -> i64\n{{\n    {}\n}}\n",
        imports.collect::<String>(),
        calls.join(" + ")
    ));
    Project::of(&modules.iter().map(String::as_str).collect::<Vec<_>>())
}

fn execute_within(project: &Project, intents: &str, reserved: usize) -> Result<String, String> {
    with_base(project, Profile::Mcu, |base, arena, report| {
        arena.reserve::<u8>(reserved)?;
        let command =
            Command::Execute(CandidateTestPolicy::new(POLICY[0], POLICY[1], POLICY[2], report)?);
        let (intents, mut run) =
            (Source { path: "intents.json", text: intents }, Ok(Run::Finished(false)));
        let output =
            text(|sink| run = command.run(base, intents, &mut || false, arena, report, sink));
        assert!(run == Ok(Run::Finished(true)) || run.is_err() && output.is_empty());
        run.map(|_| output)
    })
}

fn board_intents() -> String {
    json!([
        rename("board.stage_3", "third"),
        extract("board.stage_60", "body.tail.condition"),
        body("board.stage_90", int(0))
    ])
    .to_string()
}

#[test]
fn a_board_executes_12_kib_of_source_with_every_file_changed() {
    for files in [1, 2, 7] {
        let project = board_project(files);
        let upload: usize = project.files.iter().map(|(_, text)| text.len()).sum();
        assert!(upload > 11_900, "{upload}");
        let report = execute_within(&project, &board_intents(), 14 << 10);
        assert_eq!(canonical(&report.unwrap())["passed"], true, "{files} files");
    }
}

#[test]
fn any_amount_of_memory_gives_the_same_report_or_says_that_it_is_full() {
    let project = Project::of(&[PRICE, TESTS]);
    let intents = json!([extract("share", "body.tail"), relocate("spare", "main")]).to_string();
    let whole = execute_within(&project, &intents, 0).unwrap();
    let outcomes =
        (0..99 << 10).step_by(613).map(|reserved| execute_within(&project, &intents, reserved));
    let (fits, full): (Vec<_>, Vec<_>) = outcomes.partition(Result::is_ok);
    assert!(!fits.is_empty() && fits.iter().all(|report| report.as_ref() == Ok(&whole)));
    assert!(
        !full.is_empty()
            && full.iter().all(|error| error.as_ref().unwrap_err().contains("has room for"))
    );
}

/// Plans a project of these functions, `main` and the entry module's `main`.
fn plan_of(functions: impl Iterator<Item = String>, main: &str) -> Result<Value, String> {
    Held::open(Project::with_main(&functions.collect::<String>(), main), Profile::Host)?.try_plan()
}

#[test]
fn a_plan_covers_65536_callables() {
    let plan = |count: usize| plan_of((2..count).map(|n| format!("fn f{n}()->i64{{0}}")), "0");
    assert_eq!(plan(65_536).unwrap()["selected"], false);
    assert_code(plan(65_537), "G240", "one callable more");
}

#[test]
fn a_plan_covers_65536_distinct_calls() {
    // 255 functions call all 256, which leaves 256 calls for `main` and the last function.
    let all: String = (0..256).map(|n| format!("let r{n}=f{n}();")).collect();
    let plan = |last: &str| {
        let body = |n| if n < 255 { all.as_str() } else { last };
        plan_of((0..256).map(|n| format!("fn f{n}()->i64{{{}0}}", body(n))), &format!("{all}f0()"))
    };
    assert_eq!(plan("").unwrap()["candidate_reachable_callable_count"], 257);
    assert_code(plan("let r=f0();"), "G240", "one call more");
}
