//! The ways in which code runs though no plain call leads to it.

use crate::project::Effect::{Differs, Same};
use crate::project::{Project, SECTIONS};

#[test]
fn constructors_count_in_linked_objects_and_in_all_of_a_shared_library() {
    let sources = "\
-- main.c
int used(void); int main(void) { return used(); }
-- used.c
volatile int a; int used(void) { return 0; }
__attribute__((constructor)) static void early(void) { a = 101; }
__attribute__((destructor)) static void late(void) { a = 102; }
int unused(void) { return 103; }
-- spare.c
volatile int b; __attribute__((constructor)) static void early(void) { b = 104; }";
    for (library, link, spare) in [
        ("ar rc libx.a used.o spare.o", "libx.a", Same),
        ("ar rcT libx.a used.o spare.o", "-L. -lx", Same),
        (
            "ar rc libx.a used.o spare.o",
            "-Wl,--whole-archive libx.a -Wl,--no-whole-archive",
            Differs,
        ),
        ("gcc -shared -o libx.so used.o spare.o", "-L. -lx -Wl,-rpath,$ORIGIN", Differs),
    ] {
        let steps = format!(
            "gcc -fPIC {SECTIONS} -c main.c used.c spare.c\n{library}\ngcc -o t main.o {link}"
        );
        Project::new(sources, &steps).check(&[
            ("101", "111", Differs),
            ("102", "112", Differs),
            ("103", "113", Same),
            ("104", "114", spare),
        ]);
    }
}

#[test]
fn the_order_of_objects_counts_only_for_constructors() {
    let sources = "\
-- main.c
int a(void), b(void); int main(void) { return a() + b(); }
-- a.c
int a(void) { return 0; } /* 1 */
-- b.c
int b(void) { return 0; } /* 2 */";
    let steps = format!("gcc {SECTIONS} -c main.c a.c b.c\ngcc -o t main.o a.o b.o");
    let mut project = Project::new(sources, &steps);
    let before = project.print();
    project.relink("gcc b.o a.o main.o -o t -Wl,-Map=t.map -g");
    assert_eq!(project.print(), before);

    project.edit("/* 1 */", "__attribute__((constructor)) static void first(void) { a(); }");
    project.edit("/* 2 */", "__attribute__((constructor)) static void second(void) { b(); }");
    let before = project.print();
    project.relink("gcc -o t main.o a.o b.o");
    assert_ne!(project.print(), before);
}

#[test]
fn a_strong_definition_beats_a_weak_one_only_once_its_member_is_taken() {
    let sources = r#"
-- main.c
#include <stdio.h>
int other(void);
__attribute__((weak)) int hook(void) { return 101; }
int main(void) { printf("%d", hook()); }
int unused(void) { return 102; }
-- strong.c
int hook(void) { return 103; } int other(void) { return 0; }"#;
    let steps =
        format!("gcc {SECTIONS} -c main.c strong.c\nar rc libx.a strong.o\ngcc -o t main.o libx.a");
    let project = Project::new(sources, &steps);
    project.check(&[("101", "111", Differs), ("103", "113", Same)]);
    assert_eq!(project.sh("./t"), "111");
    // Code that never runs now brings the member in.
    project.check(&[("102", "other()", Differs), ("113", "123", Differs)]);
    assert_eq!(project.sh("./t"), "123");
}

#[test]
fn a_mock_hides_the_member_that_it_replaces() {
    let sources = "\
-- main.c
int driver(void) { return 101; } int logic(void); int main(void) { return logic(); }
-- logic.c
int driver(void); int logic(void) { return driver(); }
-- driver.c
int driver(void) { return 102; }";
    for linker in ["bfd", "lld"] {
        let steps = format!(
            "gcc {SECTIONS} -c main.c logic.c driver.c\nar rc libx.a driver.o logic.o
             gcc -fuse-ld={linker} -o t main.o libx.a"
        );
        Project::new(sources, &steps).check(&[("101", "111", Differs), ("102", "112", Same)]);
    }
}

#[test]
fn archives_are_searched_as_each_linker_does() {
    let sources = r#"
-- main.c
#include <stdio.h>
int middle(void); int main(void) { printf("%d", middle()); }
-- middle.c
int last(void); int middle(void) { return last(); }
-- early.c
int last(void) { return 101; }
-- late.c
int last(void) { return 102; }"#;
    let build = |link: &str| {
        let archives = "ar rc e.a early.o\nar rc m.a middle.o\nar rc l.a late.o";
        let compile = format!("gcc {SECTIONS} -c main.c middle.c early.c late.c");
        Project::new(sources, &format!("{compile}\n{archives}\ngcc -o t main.o {link}"))
    };
    build("e.a m.a l.a").check(&[("101", "111", Same), ("102", "112", Differs)]);
    build("-Wl,--start-group e.a m.a -Wl,--end-group l.a")
        .check(&[("101", "111", Differs), ("102", "112", Same)]);
    build("-fuse-ld=lld e.a m.a").check(&[("101", "111", Differs)]);

    let contested = build("-fuse-ld=lld e.a m.a l.a");
    assert_eq!(contested.sh("./t"), "101");
    let before = contested.trace().unwrap();
    assert!(before.compared_whole.unwrap().contains("several archive members"));
    contested.edit("101", "111");
    assert_ne!(contested.trace().unwrap().print, before.print);
}

#[test]
fn the_first_copy_of_an_inline_function_wins() {
    let sources = "\
-- main.cc
int a(), b(); int main() { return a() + b(); }
-- a.cc
inline int twice() { return 101; } int a() { return twice(); }
-- b.cc
inline int twice() { return 102; } int b() { return twice(); }";
    let steps = format!("g++ {SECTIONS} -c main.cc a.cc b.cc\ngcc -o t main.o a.o b.o");
    let mut project = Project::new(sources, &steps);
    project.check(&[("101", "111", Differs)]);
    let before = project.print();
    project.relink("gcc -o t main.o b.o a.o");
    assert_ne!(project.print(), before);
}

#[test]
fn link_options_redirect_and_keep_code() {
    let sources = "\
-- main.c
int real(void), alias(void); int main(void) { return real() + alias(); }
-- wrap.c
int __real_real(void); int __wrap_real(void) { return __real_real() + 101; }
-- real.c
int real(void) { return 102; } int target(void) { return 103; }
void setup(void) { volatile int x = 104; } int unused(void) { return 105; }";
    let link =
        "gcc -o t main.o libx.a -Wl,--wrap,real -Xlinker --defsym=alias=target -Wl,-init=setup";
    let steps =
        format!("gcc {SECTIONS} -c main.c wrap.c real.c\nar rc libx.a real.o wrap.o\n{link}");
    let mut project = Project::new(sources, &steps);
    project.check(&[
        ("101", "111", Differs),
        ("102", "112", Differs),
        ("103", "113", Differs),
        ("104", "114", Differs),
        ("105", "115", Same),
    ]);
    let before = project.print();
    project.relink(&format!("{link} -Wl,-z,execstack"));
    assert_ne!(project.print(), before);
}

#[test]
fn what_the_system_calls_or_finds_by_place_is_a_root() {
    let sources = r#"
-- main.c
#include <stdio.h>
extern const int __start_commands[];
int main(void) { return puts("x") + __start_commands[0]; }
-- hooks.c
static char heap[1 << 16];
void *malloc(unsigned long size) { return heap + 101; }
__attribute__((section("commands"), used)) static const int command = 102;
__attribute__((retain, used)) static const int retained = 103;
const char *__asan_default_options(void) { return heap + 104; }
static int chosen(void) { return 105; } static void *choose(void) { return chosen; }
int indirect(void) __attribute__((ifunc("choose")));
int unused(void) { return 106; }"#;
    let steps = format!("gcc {SECTIONS} -c main.c hooks.c\ngcc -rdynamic -o t main.o hooks.o");
    Project::new(sources, &steps).check(&[
        ("101", "111", Differs),
        ("102", "112", Differs),
        ("103", "113", Differs),
        ("104", "114", Differs),
        ("105", "115", Differs),
        ("106", "116", Same),
    ]);
}

#[test]
fn a_lookup_by_name_makes_every_export_a_root() {
    let sources = r#"
-- main.c
#include <dlfcn.h>
int main(void) { return 0; }
int exported(void) { return 101; }
__attribute__((visibility("hidden"))) int hidden(void) { return 102; }"#;
    let project =
        Project::new(sources, &format!("gcc {SECTIONS} -c main.c\ngcc -rdynamic -o t main.o"));
    project.check(&[("101", "111", Same)]);
    assert!(!project.trace().unwrap().loads_code);
    project.edit("return 0", r#"return !dlsym(0, "exported")"#);
    project.check(&[("111", "121", Differs), ("102", "112", Same)]);
    assert!(project.trace().unwrap().loads_code);
}

#[test]
fn calls_cross_shared_libraries_in_both_directions() {
    let sources = "\
-- main.c
int outer(void); int main(void) { return outer(); }
int callback(void) { return 101; } int replaced(void) { return 102; }
-- outer.c
int inner(void); int outer(void) { return inner(); }
-- inner.c
int callback(void); int replaced(void) { return 0; }
int inner(void) { return callback() + replaced() + 103; } int unused(void) { return 104; }
-- inner.map
{ global: inner; replaced; /* note */ local: *; };";
    let steps = format!(
        "gcc -fPIC {SECTIONS} -c main.c outer.c inner.c
         gcc -shared -o libinner.so inner.o -Wl,--version-script=inner.map
         gcc -shared -o libouter.so outer.o -L. -linner -Wl,-rpath,$PWD
         gcc -o t main.o -L. -louter -Wl,-rpath,$PWD"
    );
    Project::new(sources, &steps).check(&[
        ("101", "111", Differs),
        ("102", "112", Differs),
        ("103", "113", Differs),
        ("104", "114", Same),
        ("note", "another note", Same),
        ("inner; replaced;", "inner;", Differs),
    ]);
}

#[test]
fn a_name_that_the_loader_will_miss_counts_though_nothing_reaches_it() {
    let sources = "\
-- main.c
int used(void); int main(void) { return used(); }
-- lib.c
int used(void) { return 0; } int unused(void) { return 101; }";
    let steps = format!(
        "gcc -fPIC {SECTIONS} -c main.c lib.c\ngcc -shared -o libx.so lib.o
         gcc -o t main.o libx.so -Wl,-rpath,$PWD,--allow-shlib-undefined"
    );
    Project::new(sources, &steps).check(&[
        ("return 101", "int rand(void); return rand()", Same),
        ("return rand()", "extern int missing; return missing", Differs),
    ]);
}

#[test]
fn a_library_that_another_build_made_counts_whole() {
    let sources = "\
-- main.c
int vendor(void); int main(void) { return vendor(); }
int callback(void) { return 101; } int unused(void) { return 102; }
-- vendor.c
int callback(void); int vendor(void) { return callback(); } int spare(void) { return 103; }";
    let steps = format!(
        "gcc -fPIC {SECTIONS} -c main.c vendor.c\ngcc -shared -olibv.so vendor.o
         gcc -o t main.o libv.so -Wl,-rpath,$PWD"
    );
    Project::new(sources, &steps).check(&[
        ("101", "111", Differs),
        ("102", "112", Same),
        ("103", "113", Differs),
    ]);
}

#[test]
fn unwind_entries_belong_to_their_functions() {
    let sources = "\
-- main.cc
struct First {}; struct Second {}; void risky();
int other() { try { risky(); } catch (char) { return 1; } return 0; }
int main() { try { risky(); } catch (First) { return 1; } return 0; }
-- risky.s
.section .text.risky,\"ax\"
.globl _Z5riskyv
_Z5riskyv: .cfi_startproc
push %rax; .cfi_def_cfa_offset 16
pop %rax; ret; .cfi_endproc
.section .note.GNU-stack,\"\"";
    let steps = format!("g++ -O2 {SECTIONS} -c main.cc risky.s\ng++ -o t main.o risky.o");
    Project::new(sources, &steps).check(&[
        ("catch (First)", "catch (Second)", Differs),
        ("catch (char)", "catch (long)", Same),
        ("offset 16", "offset 24", Differs),
    ]);
}

#[test]
fn link_time_optimisation_falls_back_to_the_image() {
    let sources = "\
-- main.c
int used(void); int main(void) { return used(); } /* note */
-- lib.c
int used(void) { return 101; } int unused(void) { return 102; }";
    for compiler in ["gcc", "clang -fuse-ld=lld"] {
        let steps = format!(
            "{compiler} -g -O1 -flto -c main.c lib.c\n{compiler} -g -flto -o t main.o lib.o"
        );
        let project = Project::new(sources, &steps);
        let before = project.trace().unwrap();
        assert_eq!(before.compared_whole.unwrap(), "main.o is compiled for link-time optimisation");
        project.edit("int used(void) {", "\n\nint used(void) {");
        project.edit("102", "112");
        assert_eq!(project.trace().unwrap().print, before.print);
        project.edit("101", "111");
        assert_ne!(project.trace().unwrap().print, before.print);
    }
}
