//! `move_declaration`.

use expect_test::expect;
use testsift_core::profile::Profile;

use super::held::*;
use crate::support::Project;

const BASE: &str = r#"module base;
    @id("pair") record Pair { @id("pair.a") a: i64, }
    @id("one") fn one() -> i64 { 1 }
    @id("two") fn two() -> i64 { 2 }"#;

const LOW: &str = r#"module low;
    @id("low.unit") fn unit() -> i64 { 10 }"#;

const HIGH: &str = r#"module high;
use function @id("one") from base as unit;
use function @id("two") from base as two;
use function @id("low.unit") from low as ten;
use type @id("pair") from base as P;

// Goes with it.
@id("sum")
fn sum(n: i64) -> i64
    ensures result > unit()
{
    // So does this.
    match (P { a: unit() }) { P { a } => a + two() + ten() + n, }
}

@id("stay")
fn stay() -> i64
{
    sum(0) + two()
}
"#;

const USER: &str = r#"module tests;
    use function @id("sum") from high as total; use function @id("stay") from high as stay;
    @id("main") fn main() -> i64 { total(1) + stay() - 29 }"#;

fn layers() -> Held {
    Held::of(&[BASE, LOW, HIGH, USER]).passes()
}

#[test]
fn a_move_rewires_imports_both_ways_and_picks_a_free_alias() {
    expect![[r#"
        module low;
        use type @id("pair") from base as P;
        use function @id("one") from base as _spx_move_0;
        use function @id("two") from base as two;

        @id("low.unit")
        fn unit() -> i64
        {
            10
        }

        // Goes with it.
        @id("sum")
        fn sum(n: i64) -> i64
            ensures result > _spx_move_0()
        {
            // So does this.
            match (P { a: _spx_move_0() }) { P { a } => a + two() + unit() + n, }
        }
        module high;
        use function @id("two") from base as two;
        use function @id("sum") from low as sum;

        @id("stay")
        fn stay() -> i64
        {
            sum(0) + two()
        }
        module tests;
        use function @id("sum") from low as total;
        use function @id("stay") from high as stay;

        @id("main")
        fn main() -> i64
        {
            total(1) + stay() - 29
        }
    "#]]
    .assert_eq(&layers().apply(relocate("sum", "low.unit")).passes().changed());
}

#[test]
fn a_move_into_an_importer_replaces_the_import() {
    let held = Held::of(&[PRICE, TESTS]).apply(relocate("net", "main")).passes();
    let held = held.shows("module tests;\nuse function @id(\"share\") from price as share;\n\n");
    let held = held.shows("if net(200, 25)");
    let back = held.apply(relocate("net", "share")).passes();
    back.shows("use function @id(\"net\") from price as net;\n\n@id(\"main\")");
}

#[test]
fn moving_an_export_or_main_or_making_a_cycle_fails() {
    let mut project = Project::of(&[PRICE, TESTS]);
    project.manifest = project.manifest.replace("web_exports = []", "web_exports = [\"spare\"]");
    Held::open(project, Profile::Mcu).unwrap().refuses(
        relocate("spare", "main"),
        "G225",
        "exports",
    );
    shop().refuses(relocate("main", "net"), "G225", "`main`");
    shop().refuses(relocate("share", "main"), "G172", "cycle");
    shop().refuses(relocate("share", "net"), "G225", "already");
}

#[test]
fn a_move_needs_a_free_name_permitted_effects_and_no_borrows() {
    let from = r#"module from; permit { io }
        @id("clash") fn discounted() -> i64 { 0 }
        @id("noisy") fn noisy() -> i64 uses { io } { 0 }
        @id("view") fn view(s: borrow str) -> i64 { 0 }"#;
    let held = Held::of(&[PRICE, TESTS, from]);
    held.refuses(relocate("clash", "main"), "G225", "is taken");
    held.refuses(relocate("noisy", "main"), "G225", "`io`");
    held.refuses(relocate("view", "main"), "G225", "borrows");
}

#[test]
fn dependencies_are_used_and_never_changed() {
    let price = PRICE.replacen("\n", "\nuse function @id(\"std.id\") from std.num as same;\n", 1);
    let mut project = Project::of(&[&price, TESTS]);
    let library = "module   std.num;\r\n@id(\"std.id\") fn id(n: i64) -> i64 { n }";
    project.files.insert(0, ("deps/num.spx".into(), library.into()));
    let held = Held::open(project, Profile::Mcu).unwrap();
    held.refuses(rename("std.id", "other"), "G225", "dependency");
    held.refuses(relocate("spare", "std.id"), "G225", "dependency");
    let report = held.apply(body("spare", call("std.id", &[int(1)]))).shows("same(1)").execute();
    assert_eq!(report["source_inventory"]["base"].as_array().unwrap().len(), 3);
}
