//! Import statements, in every place and spelling that Python 3.8 to 3.14 allows.

use testsift_core::python;

#[track_caller]
fn check(source: &str, expected: &str) {
    for line_end in ["\n", "\r\n", "\r"] {
        let mut found = Vec::new();
        python::imports(source.replace('\n', line_end).as_bytes(), |level, name| {
            found.push(".".repeat(level.into()) + str::from_utf8(name).unwrap());
        });
        assert_eq!(found.join(" "), expected, "{source:?} with {line_end:?}");
    }
}

#[test]
fn statements() {
    check("import a, b.c as d, e . f", "a b.c e.f");
    check("\u{feff}from a.b import c as d, e", "a.b.c a.b.e");
    check("from a import (\n  b,  # c\n  d as e,\n)\nimport f", "a.b a.d f");
    check("from \\\n a \\\n import \\\n b", "a.b");
    check("from . import a\nfrom ...b import *\nfrom.c import*\nfrom .import d", ".a ...b .c .d");
    check("import größe", "größe");
}

#[test]
fn scopes() {
    check("def f():\n\tclass C:\n\t\timport a", "a");
    check("if x: import a; import b\nelse: from c import d", "a b c.d");
    check("def f():\n  yield from a\n  raise b from c\n  import d", "d");
    check("type X[T] = list[T]\nmatch x:\n  case [1]: import a", "a");
}

#[test]
fn strings_and_comments_hold_no_statement() {
    check("# import a\nx = 'import b'\n'''\nimport c\n'''\nimport d", "d");
    check(r#"x = r'\''; y = b"\\"; import a"#, "a");
    check("x = 'a\\\nb'; y = ''; z = '''a''b'''; import a", "a");
    check("x = 1if'{'else 2; import a", "a");
}

#[test]
fn templates() {
    check(r#"f"{x["k"]!r:>{w}} {{ '"; import a"#, "a");
    check(r#"f"{f"{f"{'"'}"}"}"; rt'{x:#x}\{y}'; import a"#, "a");
    check("f'{x  # a comment's }\n}'; import a", "a");
    check(r#"f"{x:'^9} {(lambda: 1)()} { {1: 2}[1] } \N{EM DASH} \""; import a"#, "a");
}

#[test]
fn any_bytes_are_scanned_without_a_panic() {
    let pieces = [
        "import ",
        "from ",
        ".",
        "a",
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        "'",
        "\"",
        "'''",
        "f'",
        "\\",
        "\n",
        "\r",
        "#",
        ",",
        ":",
        "*",
        "é",
        "import_module(",
        "subprocess.run([",
        "'python',",
        "__name__",
        "+",
        "pytest_plugins=",
        "collect_ignore=[",
        "# coding:",
        "\\n",
        "run_path(",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut found = 0;
    for _ in 0..30_000 {
        let source: String =
            (0..random.usize(..24)).map(|_| random.choice(pieces).unwrap()).collect();
        python::imports(&source.as_bytes()[..random.usize(..=source.len())], |_, _| found += 1);
    }
    assert!(found > 100);
}
