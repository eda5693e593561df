//! Snapshots: the same answers without a build tree, and what happened since joins the change.

use testsift_core::profile::Profile;
use testsift_core::selection::{self, Request};
use testsift_core::snapshot::Snapshot;
use testsift_core::storage::Arena;

use crate::project::{NINJA, PAIR, Project, summary};
use crate::support::repository;

#[test]
fn commits_and_dirty_paths_since_the_snapshot_join_the_change() {
    let project = Project::new(&format!("{PAIR}\n-- .gitignore\n/build"));
    project.commit();
    project.edit("a.h", "0", "(0)");
    let project = project.configured(NINJA, &[]);
    project.build();
    project.testsift(&["snapshot", "-o", "../graph"]).expect(0).says("2 tests");
    project.testsift(&["verify", "../graph"]).expect(0);
    std::fs::remove_dir_all(project.root.join("build")).unwrap();
    let select = || summary(&project.testsift(&["select", "--format=json", "--snapshot=../graph"]));

    project.sh("git", &["checkout", "-q", "a.h"]);
    assert_eq!(select(), "a");
    project.edit("b.h", "0", "(0)");
    project.commit();
    assert_eq!(select(), "a b");
    let listed = project.with_change(&["select", "--snapshot=../graph"], &["b.h"]);
    listed.says("1 of 2 tests").says("taken as all that changed since the snapshot");
    project.write("testsift.toml", "");
    assert_eq!(select(), "ALL +DECLARATIONS_CHANGED");

    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.commit();
    assert_eq!(select(), "ALL +UNKNOWN_CHANGE");
}

#[test]
fn run_from_a_snapshot_notices_tests_that_it_lacks() {
    let project = Project::built(NINJA, PAIR);
    project.testsift(&["snapshot", "-o", "graph"]).expect(0);
    project.with_change(&["run", "--snapshot=graph"], &["a.h"]).expect(0).says("1 of 2 tests");
    project.tick().edit("CMakeLists.txt", "check(b", "check(c b.c)\ncheck(b");
    project.with_change(&["run", "--snapshot=graph"], &["a.h"]).expect(0).says("3 passed");
}

fn fixture_snapshot() -> Vec<u8> {
    std::fs::read(repository().join("fixtures/firmware/thermostat.snapshot")).unwrap()
}

#[test]
fn any_cut_or_flipped_byte_is_refused() {
    let whole = fixture_snapshot();
    assert!(Snapshot::open(&whole).is_ok());
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(Snapshot::open(&flipped).is_err() && Snapshot::open(&whole[..at]).is_err(), "{at}");
    }
    let project = Project::new(PAIR);
    project.write("cut", &whole[..500]);
    project
        .with_change(&["select", "--snapshot=cut"], &[])
        .expect(65)
        .says("cut: at byte 500")
        .says("SNAPSHOT_CUT");
}

#[test]
fn changing_more_never_selects_less_and_any_memory_gives_the_same_answer_or_none() {
    let bytes = fixture_snapshot();
    let files = [
        "drivers/crc.h",
        "drivers/ring.c",
        "control/pid.c",
        "tables/thermistor.csv",
        "app/main.c",
        "docs/x",
        "board/mps2.ld",
        "unknown",
    ];
    let select = |mask: u8, memory: usize| {
        let chosen = files.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
        let paths: String = chosen.map(|(_, file)| format!("{file}\0")).collect();
        let mut request = Request::default();
        request.paths = paths.as_bytes();
        let mut memory = vec![0xa5; memory];
        let mut arena = Arena::new(&mut memory, Profile::Mcu);
        let selection =
            selection::select(Snapshot::open(&bytes).unwrap(), request, &mut arena).ok()?;
        Some(selection.tests().map(|test| test.name.to_string()).collect::<Vec<_>>())
    };
    let mut rng = fastrand::Rng::with_seed(5);
    let mut refusals = 0;
    for _ in 0..300 {
        let (some, more) = (rng.u8(..) & rng.u8(..), rng.u8(..) & rng.u8(..));
        let (fewer, larger) = (select(some, 8192).unwrap(), select(some | more, 8192).unwrap());
        assert!(fewer.iter().all(|test| larger.contains(test)), "{some:08b} {more:08b}");
        match select(some, rng.usize(..1500)) {
            Some(tight) => assert_eq!(tight, fewer),
            None => refusals += 1,
        }
    }
    assert!((1..300).contains(&refusals), "{refusals}");
}
