//! The loop of a CI job: run, and advance the baseline for what passed.

use crate::project::{NINJA, Project};
use crate::support::Ran;

const TESTS: &str = "
check(one)
check(two)
add_test(NAME off COMMAND one)
set_tests_properties(off PROPERTIES DISABLED ON)
add_test(NAME reads COMMAND grep -q good ${PROJECT_SOURCE_DIR}/data.txt)
set_tests_properties(two PROPERTIES SKIP_RETURN_CODE 77)
-- testsift.toml
version = 1
tests.reads.targets = []
-- data.txt
good
-- one.c
int main(void) { return 101 - 101; }
-- two.c
int main(void) { return 102 - 102; }";

fn run(project: &Project, baseline: &str, args: &[&str]) -> Ran {
    project.testsift(&[&["run", "--baseline", baseline, "--update-baseline"], args].concat())
}

#[test]
fn a_baseline_of_a_stale_build_does_not_vouch_for_its_code() {
    let project = Project::sample(TESTS, NINJA);
    project.edit("two.c", "102 - 102", "1");
    project.build();
    project.edit("two.c", "return 1", "return 0");
    project.advance();
    project.edit("two.c", "return 0", "return 1");
    project.build();
    assert_eq!([project.names(), project.failing()], [["two"], ["two"]]);
}

#[test]
fn a_test_stays_selected_until_it_passes() {
    let project = Project::sample(TESTS, NINJA);
    project.sh("rm", &["base"]);
    project.select(&[]).expect(65).says("there is no baseline base");
    run(&project, "base", &["--junit", "report.xml"])
        .expect(0)
        .says("NO_BASELINE")
        .says("3 passed");
    run(&project, "base", &["--junit", "report.xml"]).expect(4);
    project.sh("rm", &["report.xml"]);

    project.edit("data.txt", "good", "bad");
    project.edit("one.c", "101 - 101", "0, 0");
    project.edit("two.c", "102 - 102", "77");
    run(&project, "base", &[]).expect(1).says("2 tests stay selected");
    assert_eq!(project.names(), ["reads", "two"]);
    project.select(&[]).says("it has not passed since it was last selected");

    // A build that fails leaves the baseline as it was.
    let before = std::fs::read(project.root.join("base")).unwrap();
    project.edit("two.c", "77", "nonsense");
    run(&project, "base", &[]).expect(1).says("base was not advanced");
    assert_eq!(std::fs::read(project.root.join("base")).unwrap(), before);

    project.edit("two.c", "nonsense", "0");
    project.edit("data.txt", "bad", "good");
    run(&project, "base", &[]).expect(0).says("2 passed");
    assert_eq!(project.names(), [""; 0]);
    project.testsift(&["verify", "base"]).expect(0);
    project
        .testsift(&["select", "--snapshot", "base", "--changed", "two.c"])
        .expect(0)
        .says("1 of 4");
}

#[test]
fn shards_leave_each_other_s_tests_selected_until_merged() {
    let project = Project::sample(TESTS, NINJA);
    project.edit("data.txt", "good", "good enough");
    project.edit("two.c", "return", "volatile int x = 0; return");
    for (file, shard) in [("first", "1/2"), ("second", "2/2")] {
        project.sh("cp", &["base", file]);
        run(&project, file, &["--shard", shard]).expect(0).says("1 test stays selected");
    }
    let merge = |files: &[&str]| {
        project.testsift(&[&["snapshot", "-o", "base", "--merge"], files].concat())
    };
    merge(&["first", "base"])
        .expect(65)
        .says("base is of other sources or another build than first");
    merge(&["first"]).expect(0);
    assert_eq!(project.names(), ["two"]);
    merge(&["first", "second"]).expect(0);
    assert_eq!(project.names(), [""; 0]);
}

#[test]
fn a_file_that_is_no_baseline_rules_nothing_out() {
    let project = Project::sample(TESTS, NINJA);
    let whole = std::fs::read(project.root.join("base")).unwrap();
    project.write("base", &whole[..whole.len() - 9]);
    project.select(&[]).expect(65).says("cut short");
    run(&project, "base", &[]).expect(65);
    project.testsift(&["snapshot", "--graph-only", "-o", "base"]).expect(0);
    project.select(&[]).expect(10).says("NO_BASELINE");
    project.select(&["--base", "HEAD"]).expect(64);
}
