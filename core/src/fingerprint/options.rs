//! The syntax of a compiler's and a linker's options.

/// Options whose value may be the next word.
const VALUED: &[u8] =
    b"o l L T e u z m h y b R D I B dT Map script default-script entry undefined \
    require-defined wrap defsym soname rpath rpath-link library library-path version-script \
    dynamic-list dynamic-linker just-symbols format init fini target sysroot isysroot isystem \
    include specs dependency-file out-implib exclude-libs";

/// Whether `word` is one of the words of `list`.
pub(super) fn is_among(list: &[u8], word: &[u8]) -> bool {
    list.split(|&b| b == b' ').any(|entry| entry == word)
}

/// Whether an option changes only messages, debug information, side files or where files are found.
pub(super) fn is_inert(name: &[u8]) -> bool {
    const NAMES: &[u8] =
        b"o L library-path D I Map cref dependency-file build-id print-gc-sections \
        print-memory-usage g g0 g1 g2 g3 gz pedantic pipe";
    const PREFIXES: [&[u8]; 4] = [b"W", b"ggdb", b"gdwarf", b"fdiagnostics-"];
    is_among(NAMES, name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name.ends_with(b"-prefix-map")
}

/// The command's options as a name without dashes and a value, whether they are meant for the
/// compiler or for the linker. A word that is no option has an empty name.
pub(super) fn options(words: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut arguments = (words.split(|&b| b == 0).skip(1))
        .flat_map(|word| {
            let list = word.strip_prefix(b"-Wl,");
            list.unwrap_or(word).split(move |&b| b == b',' && list.is_some())
        })
        .filter(|word| !matches!(*word, b"" | b"-Xlinker"));
    core::iter::from_fn(move || {
        let word = arguments.next()?;
        let Some(short) = word.strip_prefix(b"-") else { return Some((&word[..0], word)) };
        let long = short.strip_prefix(b"-").unwrap_or(short);
        let (name, value) = match memchr::memchr(b'=', long) {
            Some(at) => (&long[..at], Some(&long[at + 1..])),
            None => (long, None),
        };
        let is_address = is_among(b"Ttext Tdata Tbss Ttext-segment Trodata-segment", name);
        Some(match short {
            _ if is_among(VALUED, name) || is_address => {
                (name, value.or_else(|| arguments.next()).unwrap_or_default())
            }
            [b'l' | b'L' | b'T' | b'D' | b'I' | b'u' | b'e', ..] => short.split_at(1),
            _ => (name, value.unwrap_or_default()),
        })
    })
}
