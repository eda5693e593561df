//! Bare-metal images for each machine.

use crate::project::Effect::{Differs, Same};
use crate::project::{Project, SECTIONS};

const SOURCES: &str = r#"
-- start.c
int main(void);
void reset(void) { main(); }
void fallback(void) { volatile int x = 101; }
void tick(void) __attribute__((weak, alias("fallback")));
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {reset, tick};
__attribute__((section(".rodata.hook.a"), used)) static const int hook = 102;
-- main.c
int used(int); int main(void) { return used(1); }
void tick(void) { volatile int x = 103; }
-- lib.c
const char *volatile out;
void before(void) { out = "first"; }
__attribute__((noinline)) static int quiet(volatile int x) { return x + 104; }
int used(int x) { out = "second"; return quiet(x); }
int unused(void) { return 105; }
-- memory.ld
MEMORY { ROM : ORIGIN = 0x10000, LENGTH = 64K /* note */ }
-- image.ld
INCLUDE memory.ld
ENTRY(reset)
SECTIONS { .text : { KEEP(*(.vectors)) KEEP(*(SORT(.rodata.hook.*))) *(.text*) *(.rodata*) } > ROM }"#;

fn build(compiler: &str, linker: &str) -> Project {
    let steps = format!(
        "{compiler} -g {SECTIONS} -c start.c main.c lib.c\nar rc libx.a lib.o
         {linker} -T image.ld -o t start.o main.o libx.a"
    );
    Project::new(SOURCES, &steps)
}

fn check(compiler: &str, linker: &str) {
    build(compiler, &format!("{linker} --gc-sections")).check(&[
        ("102", "112", Differs),
        ("103", "113", Differs),
        ("104", "114", Differs),
        ("105", "115", Same),
        (r#""first""#, r#""a longer first""#, Same),
        (r#""second""#, r#""sekond""#, Differs),
        ("note", "remark", Same),
        ("64K", "32K", Differs),
    ]);
}

#[test]
fn thumb() {
    check("arm-none-eabi-gcc -O0 -mthumb -mcpu=cortex-m4", "arm-none-eabi-ld");
    check("arm-none-eabi-gcc -O2 -mthumb -mcpu=cortex-m4 -mpure-code", "arm-none-eabi-ld");
}

#[test]
fn arm() {
    check("arm-none-eabi-gcc -O0 -marm -march=armv7-a", "arm-none-eabi-ld");
}

#[test]
fn aarch64() {
    check("clang -O1 --target=aarch64-none-elf", "ld.lld");
}

#[test]
fn risc_v() {
    check("clang -O1 --target=riscv32-none-elf -mno-relax -funwind-tables", "ld.lld");
    check("clang -O0 --target=riscv64-none-elf -mno-relax -mcmodel=medany", "ld.lld");
}

#[test]
fn without_garbage_collection_all_of_a_static_image_counts() {
    build("arm-none-eabi-gcc -O2", "arm-none-eabi-ld").check(&[("105", "115", Differs)]);
}

#[test]
fn what_the_c_library_calls_is_a_root() {
    let sources = r#"
-- main.c
#include <stdio.h>
int main(void) { return puts("x"); }
int _write(int file, const char *text, int len) { return len + 101; }
int unused(void) { return 102; }"#;
    let steps = format!(
        "arm-none-eabi-gcc -O2 {SECTIONS} -c main.c
         arm-none-eabi-gcc --specs=nano.specs --specs=nosys.specs -Wl,--gc-sections -o t main.o -lm"
    );
    Project::new(sources, &steps).check(&[("101", "111", Differs), ("102", "112", Same)]);
}

#[test]
fn an_unknown_machine_falls_back_to_the_image() {
    for target in ["powerpc-none-elf", "i386-none-elf"] {
        let project = build(&format!("clang -O1 --target={target}"), "ld.lld --gc-sections");
        let before = project.trace().unwrap();
        assert_eq!(before.compared_whole.unwrap(), "start.o is built for an unknown machine");
        project.edit("105", "115");
        assert_eq!(project.trace().unwrap().print, before.print);
        project.edit("104", "114");
        assert_ne!(project.trace().unwrap().print, before.print);
    }
}
