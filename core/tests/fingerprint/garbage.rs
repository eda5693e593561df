//! The closure against the linker's own: it must hold every section that `--gc-sections` keeps.

use std::collections::BTreeSet;
use std::fs;

use crate::project::{Project, SECTIONS};

/// Builds `sources` of a fixture. Returns how many sections the linker kept, and how many of
/// those that it dropped the closure leaves out too.
fn check(fixture: &str, compiler: &str, sources: &[&str], link_flags: &str) -> (usize, usize) {
    let stem = |source: &&str| source.rsplit(['/', '.']).nth(1).unwrap().to_owned();
    let objects: Vec<_> = sources.iter().map(|source| stem(source) + ".o").collect();
    let link = format!("{compiler} -o t {} {link_flags}", objects.join(" "));
    let project = Project::fixture(
        fixture,
        &format!("{compiler} {SECTIONS} -c {}\n{link}", sources.join(" ")),
    );
    let traced = project.trace().unwrap();
    assert_eq!(traced.compared_whole, None);

    project.sh(&format!("{link} -Wl,--gc-sections -Wl,-Map=map"));
    let map = fs::read_to_string(project.root.join("map")).unwrap();
    let (dropped, kept) = map.split_once("Linker script and memory map").unwrap();
    let [dropped, kept] = [dropped, kept].map(|part| sections(part, &objects));
    let missed: Vec<_> = kept.difference(&traced.parts).collect();
    assert!(missed.is_empty(), "{compiler}: {missed:#?}");
    let is_dead = |part: &&(String, String)| kept.iter().all(|(_, section)| *section != part.1);
    let dead: BTreeSet<_> = dropped.iter().filter(is_dead).cloned().collect();
    (kept.len(), dead.difference(&traced.parts).count())
}

/// The input sections in part of a map, less those whose bytes count through their users.
fn sections(map: &str, objects: &[String]) -> BTreeSet<(String, String)> {
    const BY_CONTENT: [&str; 6] =
        [".debug", ".comment", ".eh_frame", ".note", "attributes", ".group"];
    let words: Vec<_> = map.split_whitespace().collect();
    let entries = words.windows(4).filter_map(|entry| match *entry {
        [name, _, size, object] if name.starts_with('.') && size != "0x0" => Some((object, name)),
        _ => None,
    });
    let holds_literals = |name: &str| {
        name == ".rodata" || name.contains(".str1.") || name.starts_with(".rodata.cst")
    };
    entries
        .filter(|(object, _)| objects.iter().any(|own| own == object))
        .filter(|(_, name)| !holds_literals(name) && !BY_CONTENT.iter().any(|n| name.contains(n)))
        .map(|(object, name)| (object.to_owned(), name.to_owned()))
        .collect()
}

#[test]
fn virtual_calls_templates_and_exceptions() {
    let sources = ["filters/filters.cpp", "filters/registry.cpp", "tests/test_chain.cpp"];
    for compiler in ["g++ -O0", "g++ -O2", "clang++ -O1"] {
        let (kept, left_out) = check("signal-chain", &format!("{compiler} -I."), &sources, "");
        assert!(kept > 20 && left_out > 0, "{compiler}: {kept} kept, {left_out} left out");
    }
}

#[test]
fn a_vector_table_weak_handlers_and_kept_sections() {
    for (level, test) in
        [("-O0", "tests/target/test_startup.c"), ("-O2", "tests/target/test_systick.c")]
    {
        let sources = ["board/startup.c", "board/semihosting.c", "drivers/crc.c", test];
        let compiler = format!("arm-none-eabi-gcc {level} -mcpu=cortex-m4 -mthumb -Iboard -Itests");
        let flags = "-nostartfiles -Wl,--gc-sections -Lboard -Tboard/mps2.ld";
        let (kept, left_out) = check("firmware", &compiler, &sources, flags);
        assert!(kept > 5 && left_out > 0, "{test}: {kept} kept, {left_out} left out");
    }
}
