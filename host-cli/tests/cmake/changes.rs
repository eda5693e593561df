//! Working out the change: from git, and from lists as people and shells write them.

use crate::project::{NINJA, PAIR, Project, summary};

fn changed_paths(project: &Project, args: &[&str]) -> Vec<String> {
    let json = project.testsift(&[&["select", "--format=json"], args].concat()).json();
    let paths = json["change"]["paths"].as_array().unwrap().iter();
    paths.map(|entry| entry["path"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn git_gives_renames_untracked_files_and_odd_names_whatever_its_settings() {
    let project = Project::built(NINJA, &format!("{PAIR}\n-- old.txt\nsome text\n-- é \"q\".txt"));
    project.write(".gitignore", "/build\n");
    project.commit();
    project.sh("git", &["config", "diff.relative", "true"]);
    project.sh("git", &["checkout", "-qb", "topic"]);
    project.sh("git", &["mv", "old.txt", "new.txt"]);
    project.commit();
    project.sh("git", &["checkout", "-q", "main"]);
    project.write("only on main", "");
    project.commit();
    project.sh("git", &["checkout", "-q", "topic"]);
    project.write("é \"q\".txt", "staged");
    project.sh("git", &["add", "."]);
    project.write("sub/untracked", "");

    let (staged, untracked) = ("é \"q\".txt", "sub/untracked");
    assert_eq!(changed_paths(&project, &["-C", "sub"]), [untracked, staged]);
    assert_eq!(changed_paths(&project, &["--staged"]), [staged]);
    assert_eq!(
        changed_paths(&project, &["--base", "main"]),
        ["new.txt", "old.txt", untracked, staged]
    );
    project.testsift(&["select", "--base", "mian"]).expect(65).says("no commit called `mian`");
}

#[test]
fn a_build_tree_that_git_does_not_ignore_is_no_change() {
    let project = Project::new(PAIR);
    project.testsift(&["select"]).expect(64).says("--changed");
    project.commit();
    let project = project.configured(NINJA, &[]);
    project.build();
    project.testsift(&["select"]).expect(0).says("0 of 2 tests: nothing changed");
    project.tick().edit("b.h", "0", "(0)");
    for _ in 0..2 {
        project
            .testsift(&["run", "--receipt=receipt.json", "--junit=junit.xml"])
            .expect(0)
            .says("1 of 2 tests");
    }
}

#[test]
fn files_beside_the_project_in_its_repository_are_followed() {
    let mut project = Project::new(&PAIR.replace("\"a.h\"", "\"../common/a.h\""));
    project.write("../common/a.h", "#define A 0\n");
    let inner = std::mem::take(&mut project.0.root);
    project.0.root = inner.parent().unwrap().to_owned();
    project.commit();
    project.0.root = inner;
    let project = project.configured(NINJA, &[]);
    project.build();
    project.write("../common/a.h", "#define A 1\n");
    assert_eq!(changed_paths(&project, &[]), ["../common/a.h"]);
    assert_eq!(summary(&project.testsift(&["select", "--format=json"])), "a");
}

#[test]
fn lists_are_read_however_they_were_saved() {
    let project = Project::built(NINJA, &format!("{PAIR}\n-- dir/é x.h"));
    let utf16 = "\u{feff}a.h\r\ndir/é x.h\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let absolute = format!("{0}/a.h\n{0}/dir/../dir/é x.h", project.root.display());
    let lists: [Vec<u8>; 7] = [
        "\u{feff}a.h\r\n\r\ndir/é x.h\r\n".into(),
        "  ./a.h \n\tdir\\é x.h\n\na.h".into(),
        "a.h\n\"dir/\\303\\251 x.h\"\n".into(),
        "a.h\0dir/é x.h\0".into(),
        "a.h\rdir//é x.h\r".into(),
        absolute.into(),
        utf16,
    ];
    for list in lists {
        project.write("build/list", &list);
        assert_eq!(
            changed_paths(&project, &["--changed-files=build/list"]),
            ["a.h", "dir/é x.h"],
            "{list:?}"
        );
    }
    let piped = format!(
        "echo b.h | '{}' select --changed-files - --format names",
        env!("CARGO_BIN_EXE_testsift")
    );
    assert_eq!(project.sh("sh", &["-c", &piped]), "b\n");

    project.write("build/list", "a.h\n\"b\\q.h\"\n");
    project
        .testsift(&["select", "--changed-files=build/list"])
        .expect(65)
        .says("LIST_BAD_ESCAPE")
        .says("build/list:2:3");
    project.write("build/list", "x".repeat(5000));
    project
        .testsift(&["select", "--changed-files=build/list"])
        .expect(65)
        .says("at most 4096 bytes");
    project.testsift(&["select", "--changed-files=absent"]).expect(65).says("cannot read absent");
}
