//! The binary under a program that stands between it and the kernel.

use crate::project::{pair, shell};

#[test]
fn valgrind_gives_the_same_answer() {
    let project = pair();
    let select = "\"$0\" select --changed a.txt --format json";
    let native = shell(&project, select).expect(0).says("a.txt").stdout;
    let emulated = shell(&project, &format!("valgrind -q --tool=none {select}")).expect(0).stdout;
    assert_eq!(emulated, native);
}
