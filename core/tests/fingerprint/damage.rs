//! Missing, stale, cut and corrupt files widen, and never panic.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use crate::project::{Project, SECTIONS};

const SOURCES: &str = r#"
-- main.cc
int used(); int main() { try { return used(); } catch (int) { return *"literal"; } }
-- lib.cc
extern "C" int puts(const char *);
template <class T> T twice(T x) { return x + x; }
int used() { throw twice(puts("text")); }
-- spare.cc
int spare() { return 0; }"#;

fn build() -> Project {
    let steps = format!(
        "g++ -O0 {SECTIONS} -c main.cc lib.cc spare.cc\nar rc libx.a lib.o spare.o
         ld -e main -o t main.o libx.a --unresolved-symbols=ignore-all --gc-sections"
    );
    Project::new(SOURCES, &steps)
}

/// Replaces a file's bytes and keeps its time, so that only the bytes can give it away.
fn tamper(project: &Project, name: &str, bytes: &[u8]) {
    let path = project.root.join(name);
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    fs::write(&path, bytes).unwrap();
    File::open(&path).unwrap().set_modified(modified).unwrap();
}

#[test]
fn a_cut_file_gives_no_fingerprint() {
    let project = build();
    for name in ["main.o", "libx.a", "t"] {
        let whole = fs::read(project.root.join(name)).unwrap();
        let last_member = whole.windows(8).rposition(|bytes| bytes == b"spare.o/");
        for len in (9..whole.len()).step_by(whole.len() / 20).chain(last_member) {
            tamper(&project, name, &whole[..len]);
            let reason = project.trace().expect_err(&format!("{name} cut to {len}"));
            assert!(reason.starts_with(&format!("{name} is cut or corrupt")), "{reason}");
        }
        tamper(&project, name, &whole);
    }
}

#[test]
fn corrupt_bytes_never_panic_or_hide_an_edit() {
    let project = build();
    let before = project.print();
    project.edit("x + x", "x * x");
    let mut random = fastrand::Rng::with_seed(5);
    for name in ["main.o", "libx.a", "t"] {
        let whole = fs::read(project.root.join(name)).unwrap();
        for _ in 0..40 {
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..12) {
                // Tables are at the end of a file, and matter most.
                let back = random.usize(..whole.len()) / random.usize(1..8);
                bytes[whole.len() - 1 - back] = random.choice([0, 1, 0x7f, 0xff]).unwrap();
            }
            tamper(&project, name, &bytes);
            assert!(project.trace().ok().is_none_or(|traced| traced.print != before));
        }
        tamper(&project, name, &whole);
    }
}

#[test]
fn a_missing_or_newer_input_gives_no_fingerprint() {
    let project = build();
    let later = SystemTime::now() + Duration::from_secs(60);
    File::open(project.root.join("libx.a")).unwrap().set_modified(later).unwrap();
    assert_eq!(project.trace().unwrap_err(), "libx.a is newer than what was linked from it");
    fs::remove_file(project.root.join("main.o")).unwrap();
    assert_eq!(project.trace().unwrap_err(), "main.o is missing");
}

#[test]
fn an_unknown_relocation_falls_back_to_the_image() {
    let project = build();
    let listing = project.sh("readelf -r main.o");
    let offset = listing.split("at offset 0x").nth(1).unwrap().split(' ').next().unwrap();
    let mut bytes = fs::read(project.root.join("main.o")).unwrap();
    bytes[usize::from_str_radix(offset, 16).unwrap() + 8] = 200;
    tamper(&project, "main.o", &bytes);
    let reason = project.trace().unwrap().compared_whole.unwrap();
    assert_eq!(reason, "main.o has an unknown kind of relocation");
}
