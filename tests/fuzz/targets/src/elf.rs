//! A link with one file replaced: an object, an archive, a script, the image or the command.

use testsift_core::fingerprint::{Link, Literals, Programs, Roots, Scope};
use testsift_core::profile::{Full, Profile};
use testsift_core::storage::Arena;

use crate::Target;
use crate::tree::{Tree, View};

/// Each directory has a file `links` of commands, in the order in which they ran.
const DIRECTORIES: [&str; 3] = ["arm", "cxx", "shared"];
const BUILD: &str = r#"
    fw=$REPO/fixtures/firmware
    c="-ffunction-sections -fdata-sections -I$fw/drivers -I$fw/board -I$fw/tests -c"
    loose="--unresolved-symbols=ignore-all -z noseparate-code -z max-page-size=16"
    link() { echo "$*" >> links; "$@"; }
    mkdir arm cxx shared

    cd arm && cp "$fw"/board/*.ld .
    arm-none-eabi-gcc -mcpu=cortex-m4 -funwind-tables $c "$fw/board/startup.c" \
        "$fw/drivers/crc.c" "$fw/tests/unit/test_crc.c"
    ar rcT libcrc.a crc.o
    link arm-none-eabi-ld -o t -L. -Tmps2.ld startup.o test_crc.o -lcrc --gc-sections $loose

    cd ../cxx && chain=$REPO/fixtures/signal-chain
    g++ -Os -fno-use-cxa-atexit "-I$chain" $c "$chain/filters/registry.cpp" "$chain/tests/test_limiter.cpp"
    cp registry.o a_member_with_a_long_name.o && ar rc libf.a a_member_with_a_long_name.o
    link g++ -nostdlib -static -o t test_limiter.o -Wl,-e,main,--whole-archive libf.a \
        -Wl,-N,--unresolved-symbols=ignore-all

    cd ../shared
    gcc -fPIC -fcommon $c "$fw/drivers/ring.c" "$fw/tests/unit/test_ring.c"
    echo 'V1 { global: ring_*; local: *; };' > exports.map
    link ld -shared -o libring.so -soname libring.so ring.o --version-script exports.map $loose
    link ld -pie -e main -o t test_ring.o libring.so -rpath '$ORIGIN' $loose"#;

pub(crate) fn target() -> Target {
    let tree = Tree::made_by(BUILD);
    let (view, memory) = (tree.with(b""), &mut crate::memory());
    for directory in DIRECTORIES {
        assert_eq!(trace(&view, directory, memory), Ok(None), "{directory}");
    }
    Target::new(view.seeds(), &["fingerprint", "format/elf"], move |input, memory| {
        if let Some(directory) = DIRECTORIES.iter().find(|d| input.starts_with(d.as_bytes())) {
            trace(&tree.with(input), directory, memory).ok();
        }
    })
}

/// Follows each link of `directory`. Returns why the last has no fingerprint, if it has none.
fn trace(view: &View<'_>, directory: &str, memory: &mut [u8]) -> Result<Option<String>, Full> {
    let directory = view.tree.path(directory);
    let mut arena = Arena::new(memory, Profile::Host);
    let mut programs = Programs::new(view, Roots::new(&directory, &directory), &mut arena)?;
    let mut fault = None;
    let commands = view.bytes(&[&directory, &b"/links"[..]].concat()).unwrap();
    for command in commands.trim_ascii().split(|&b| b == b'\n') {
        let words = || command.split(|&b| b == b' ');
        let Some(output) = words().skip_while(|word| word != b"-o").nth(1) else { continue };
        let link = Link {
            output: &[&directory, &b"/"[..], output].concat(),
            directory: &directory,
            words: &words().flat_map(|word| [word, b"\0"]).collect::<Vec<_>>().concat(),
            literals: &|path, _| match path.ends_with(b".o") {
                true => Literals::Separable,
                false => Literals::Lumped,
            },
        };
        let file = programs.add_link(&link, arena.scratch())?;
        fault = match programs.closure(file, Scope::Started, arena.scratch())? {
            Ok(closure) => {
                closure.parts().for_each(|part| _ = std::hint::black_box(part));
                closure.compared_whole().map(|why| why.escape_ascii().to_string())
            }
            Err(why) => Some(why.escape_ascii().to_string()),
        };
    }
    Ok(fault)
}
