//! Runs the target that `FUZZ_TARGET` names under libFuzzer. If `FUZZ_CORPUS` names a directory,
//! the target's seeds are written there first, and its dictionary beside it.

#![no_main]

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::{env, fs};

use fuzz_targets::Target;

thread_local! {
    static TARGET: RefCell<Target> = RefCell::new(
        Target::named(&env::var("FUZZ_TARGET").expect("FUZZ_TARGET names a target"))
    );
}

fn plant(target: &Target, corpus: &Path) {
    fs::create_dir_all(corpus).unwrap();
    for (number, seed) in target.seeds.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
    let entry = |word: &Vec<u8>| {
        format!("\"{}\"\n", word.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>())
    };
    let entries: String = target.dictionary().iter().map(entry).collect();
    fs::write(corpus.with_extension("dict"), entries).unwrap();
}

libfuzzer_sys::fuzz_target!(
    init: TARGET.with_borrow(|target| {
        if let Some(corpus) = env::var_os("FUZZ_CORPUS").map(PathBuf::from) {
            plant(target, &corpus);
        }
    }),
    |input: &[u8]| TARGET.with_borrow_mut(|target| target.run(input))
);
