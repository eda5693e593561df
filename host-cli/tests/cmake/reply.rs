//! The File API reply and CTest's listing: when they can be trusted, and where they may come from.

use crate::project::{MAKE, MULTI, NEW_NINJA, NINJA, PAIR, Project, summary};

#[test]
fn a_tree_without_a_reply_falls_back_until_init_asks_for_one() {
    let project = Project::new(PAIR);
    project.sh("cmake", &["-S.", "-Bbuild", "-GNinja"]);
    project.build();
    assert_eq!(project.selects(&["a.h"]), "ALL +NO_BUILD_GRAPH");
    project.with_change(&["select"], &["a.h"]).says("testsift init");
    project.testsift(&["init"]).expect(0).says("Found 2 tests");
    assert_eq!(project.selects(&["a.h"]), "a");
}

#[test]
fn a_reply_with_only_the_codemodel_is_enough() {
    for tools in [NINJA, MAKE] {
        let project = Project::built(tools, PAIR);
        project.sh("rm", &["build/.cmake/api/v1/query/cmakeFiles-v1"]);
        project.sh("cmake", &["build"]);
        assert_eq!(project.selects(&["a.h"]), "a");
        assert_eq!(project.selects(&["CMakeLists.txt"]), "ALL +CONFIGURE_INPUT");
    }
}

#[test]
fn a_project_that_builds_nothing_by_default_has_a_graph() {
    let optional = "set_target_properties(a b PROPERTIES EXCLUDE_FROM_ALL ON)\n-- a.c";
    let files = PAIR.replace("-- a.c", optional);
    for tools in [NINJA, MAKE, MULTI] {
        let project = Project::new(&files).configured(tools, &[]);
        project.sh("cmake", &["--build", "build", "--target", "a", "b"]);
        assert_eq!(project.selects(&["a.h"]), "a", "{tools:?}");
    }
}

#[test]
fn a_reply_older_than_a_configure_input_or_the_build_files_is_not_trusted() {
    let project = Project::built(NINJA, PAIR);
    let time = project.modified("CMakeLists.txt");
    project.tick().write("CMakeLists.txt", project.read("CMakeLists.txt"));
    project.with_change(&["select"], &["a.h"]).expect(10).says("CMakeLists.txt has changed since");
    project.set_modified("CMakeLists.txt", time);
    assert_eq!(project.selects(&["a.h"]), "a");

    project.age(&project.find("build/.cmake", |name| name.starts_with("index"))[0], 60);
    project.age("CMakeLists.txt", 120);
    project.with_change(&["select"], &["a.h"]).expect(10).says("written after the File API reply");
}

#[test]
fn a_failed_configure_voids_the_reply_that_it_leaves_behind() {
    let project = Project::built(
        NEW_NINJA,
        &PAIR.replace("check(a", "if(FAIL)\nmessage(FATAL_ERROR no)\nendif()\ncheck(a"),
    );
    project.tick().run("cmake", &["-DFAIL=1", "build"]).expect(1);
    project.with_change(&["select"], &["a.h"]).expect(10).says("last configure failed");
}

#[test]
fn the_last_index_by_name_is_used_unless_one_is_given() {
    let project = Project::built(NINJA, PAIR);
    project.write("build/.cmake/api/v1/reply/index-0000.json", "{");
    assert_eq!(project.selects(&["a.h"]), "a");
    let given = ["select", "--cmake-index", "build/.cmake/api/v1/reply/index-0000.json"];
    project
        .with_change(&given, &["a.h"])
        .expect(10)
        .says("index-0000.json:1:2")
        .says("JSON_UNEXPECTED_END");
}

#[test]
fn with_a_saved_listing_and_listed_paths_no_process_is_started() {
    let project = Project::built(MAKE, PAIR);
    project
        .write("tests.json", project.sh("ctest", &["--test-dir", "build", "--show-only=json-v1"]));
    project.write("changed", "a.h\n");
    project.write("depfiles", "CMakeFiles/a.dir/a.c.o.d\r\n\r\nCMakeFiles/b.dir/b.c.o.d\r\n");
    let analyze = |more: &[&str]| {
        let flags = "analyze --verbose --format json --project-root . --build-root build --changed-files changed \
            --cmake-reply build/.cmake/api/v1/reply --ctest-info tests.json";
        let ran = project.testsift(&[&flags.split(' ').collect::<Vec<_>>(), more].concat());
        assert!(ran.stderr.contains("project root") && !ran.stderr.contains("running"), "{ran:?}");
        summary(&ran)
    };
    assert_eq!(analyze(&["--dep-list", "depfiles"]), "a");
    assert_eq!(analyze(&["--dep-root", "build"]), "a");
    assert_eq!(analyze(&["--dep-root", "build/CMakeFiles/a.dir"]), "a b +MISSING_EVIDENCE");
    project.write("tests.json", r#"{"kind":"ctestInfo","version":{"major":2},"tests":[]}"#);
    assert_eq!(analyze(&[]), "UNLISTED +NO_TEST_LIST");
}

#[test]
fn scripts_that_are_only_named_like_tests_are_none() {
    let helper = "-- tools/test_case.py\nclass TestCase:\n    def write(self): pass";
    assert_eq!(Project::built(NINJA, &format!("{PAIR}\n{helper}")).selects(&["a.h"]), "a");
}

#[test]
fn an_empty_listing_is_no_list() {
    let project = Project::built(NINJA, "-- CMakeLists.txt\nadd_library(a a.c)\n-- a.c\nint a;");
    let ran = project.with_change(&["select", "--format=names"], &["a.c"]).expect(11);
    assert_eq!(ran.says("CTest lists no test").stdout, "");
    project.with_change(&["run"], &["a.c"]).expect(11);
}

#[test]
fn configurations_are_kept_apart() {
    let project = Project::built(
        MULTI,
        r#"-- CMakeLists.txt
check(a a.c)
add_test(NAME release_only COMMAND a CONFIGURATIONS Release)
-- a.c
#ifdef NDEBUG
#include "release.h"
#else
#include "debug.h"
#endif
int main(void) { return 0; }
-- debug.h
-- release.h"#,
    );
    assert_eq!(project.selects(&["debug.h"]), "a");
    project.sh("cmake", &["--build", "build", "--config", "Release"]);
    project.with_change(&["select"], &["a.c"]).expect(64).says("Debug, Release");
    let select = |name, path| {
        summary(
            &project.with_change(&["select", "--format=json", "--configuration", name], &[path]),
        )
    };
    assert_eq!(select("Release", "release.h"), "a release_only");
    assert_eq!(select("Debug", "release.h"), "ALL +UNEXPLAINED_PATH");
    project
        .with_change(&["run", "--configuration=release"], &["release.h"])
        .expect(0)
        .says("2 passed");
}

#[test]
fn evidence_from_another_root_is_mapped_to_this_one() {
    for tools in [NINJA, MAKE] {
        let mut project = Project::built(tools, PAIR);
        project.write(
            "build/tests.json",
            project.sh("ctest", &["--test-dir", "build", "--show-only=json-v1"]),
        );
        let select = |project: &Project, more: &[&str]| {
            project.with_change(
                &[&["select", "--format=json", "--ctest-info=build/tests.json"], more].concat(),
                &["a.h"],
            )
        };
        let (before, old) = (select(&project, &[]).stdout, project.root.clone());
        project.0.root = old.with_file_name("moved");
        std::fs::rename(&old, &project.root).unwrap();
        assert_eq!(select(&project, &[]).stdout, before);
        assert_eq!(
            select(&project, &["--map-root", &format!("{}=.", old.display())]).stdout,
            before
        );
        project.with_change(&["run"], &["a.h"]).expect(65).says("was configured for");

        // A fresh checkout beside a cached build has sources that are all newer.
        project.tick().sh("touch", &["a.c", "b.c", "CMakeLists.txt"]);
        assert_eq!(summary(&select(&project, &[])), "ALL +NO_BUILD_GRAPH");
        assert_eq!(summary(&select(&project, &["--assume-built"]).says("--assume-built")), "a");
    }
}

#[test]
fn the_project_and_its_tree_are_found_from_anywhere_in_it() {
    let project = Project::built(NINJA, &format!("{PAIR}\n-- docs/deep/note"));
    for directory in ["docs/deep", "build", "build/CMakeFiles"] {
        let ran =
            project.testsift(&["select", "-C", directory, "--changed", "b.h", "--format=names"]);
        assert_eq!(ran.expect(0).stdout, "b\n");
    }
    project.sh("cmake", &["-S.", "-Bother", "-GNinja"]);
    project.with_change(&["select"], &["b.h"]).expect(64).says("several build trees: build, other");
    project.write("testsift.toml", "build = 'build'");
    assert_eq!(project.selects(&["b.h"]), "b");
}

#[test]
fn a_full_table_selects_every_test_and_names_the_table() {
    let project = Project::built(NINJA, PAIR);
    let with =
        |profile| project.with_change(&["select", "--format=json", "--profile", profile], &["a.h"]);
    assert_eq!(with("appliance").stdout, with("host").stdout);
    assert_eq!(summary(&with("mcu").says("the mcu profile has room for")), "ALL +TABLE_FULL");
}
