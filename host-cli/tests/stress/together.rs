//! Two runs at once in one checkout.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::project::{TESTSIFT, contents, pair, pending, shell};
use crate::support::Sandbox;

fn edited(a: &str, b: &str) -> Sandbox {
    let project = pair();
    project.write("a.txt", a);
    project.write("b.txt", b);
    project
}

fn shard(project: &Sandbox, shard: &str) -> Child {
    let mut run = project.command(TESTSIFT);
    run.args(["run", "--baseline=base", "--update-baseline", "--shard", shard]);
    run.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Starts a shard, and returns when it is held up in the test or the build step `name`.
fn held(project: &Sandbox, part: &str, name: &str) -> Child {
    project.write(&format!("../hold-{name}"), "");
    let started = project.root.join(format!("../started-{name}"));
    std::fs::remove_file(&started).unwrap();
    let (child, start) = (shard(project, part), Instant::now());
    while !started.exists() {
        assert!(start.elapsed() < Duration::from_secs(120), "{name} never started");
        std::thread::sleep(Duration::from_millis(10));
    }
    child
}

/// Lets `name` go on, and returns the exit status.
fn release(project: &Sandbox, name: &str, child: Child) -> Option<i32> {
    std::fs::remove_file(project.root.join(format!("../hold-{name}"))).unwrap();
    status(child)
}

fn status(child: Child) -> Option<i32> {
    child.wait_with_output().unwrap().status.code()
}

#[test]
fn two_shards_on_one_baseline_lose_neither_a_pass_nor_a_failure() {
    for (a, b, left) in [("good 1", "good 2", ""), ("bad", "good 2", "a "), ("good 1", "bad", "b ")]
    {
        let project = edited(a, b);
        let (first, second) = (held(&project, "1/2", "a"), held(&project, "2/2", "b"));
        assert_eq!(release(&project, "a", first), Some((a == "bad").into()));
        assert_eq!(release(&project, "b", second), Some((b == "bad").into()));
        assert_eq!(pending(&project), left);
        for part in [1, 2] {
            let receipt = format!("build/Testing/testsift-receipt-{part}-of-2.json");
            project.testsift(&["verify", &receipt]).expect(0);
        }
    }
}

#[test]
fn a_shard_that_starts_after_another_has_ended_leaves_no_test_to_nobody() {
    let project = edited("good 1", "bad");
    assert_eq!(status(shard(&project, "1/2")), Some(0));
    let late = project.testsift(&["run", "--baseline=base", "--update-baseline", "--shard=2/2"]);
    late.expect(1).says("all that is left");
    assert_eq!(pending(&project), "b ");
    // Nothing is left to another shard now, so the next selection is split again.
    project.write("a.txt", "good 3");
    project.testsift(&["run", "--baseline=base", "--shard=1/2"]).expect(0).says("of 2 has 1");
}

#[test]
fn a_run_of_other_sources_is_not_taken_for_a_shard_of_this_one() {
    let project = edited("good 1", "bad");
    let first = held(&project, "1/2", "a");
    project.write("b.txt", "good 2");
    assert_eq!(status(shard(&project, "2/2")), Some(0));
    project.write("b.txt", "bad");
    assert_eq!(release(&project, "a", first), Some(0));
    assert_eq!(pending(&project), "b ");
}

#[test]
fn builds_of_one_tree_take_turns() {
    let project = edited("good 1", "good 2");
    let first = held(&project, "1/2", "build");
    let mut second = shard(&project, "2/2");
    let mut line = String::new();
    BufReader::new(second.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!((release(&project, "build", first), status(second)), (Some(0), Some(0)));
    assert!(line.starts_with("Waiting for another run"), "{line}");
    assert_eq!(pending(&project), "");
}

#[test]
fn writers_of_one_file_all_succeed_and_readers_see_it_whole() {
    let project = pair();
    let before = contents(&project);
    let race = r#"for n in 1 2 3 4; do
        (for n in $(seq 15); do "$0" snapshot -o base --merge base || exit; done) & jobs+=($!)
    done
    for job in "${jobs[@]}"; do wait "$job" || exit; done"#;
    shell(&project, race).expect(0);
    assert_eq!(contents(&project), before);
}
