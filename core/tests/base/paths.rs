use testsift_core::glob;
use testsift_core::path::{self, PathBuf};
use testsift_core::sink::Printable;

#[test]
fn joining_normalises() {
    for (base, path, expected) in [
        ("/a/b", "../c/./d//e/", "/a/c/d/e"),
        ("/a", "/x/./y", "/x/y"),
        ("/a", "../../..", "/"),
        ("", "a/..", ""),
        ("a", "../../../b", "../../b"),
    ] {
        assert_eq!(&*PathBuf::join(base.as_bytes(), path.as_bytes()).unwrap(), expected.as_bytes());
    }
    assert_eq!(PathBuf::join(b"/", &[b'x'; 5000]), None);
}

#[test]
fn containment_respects_whole_parts() {
    assert_eq!(path::strip_dir(b"/a/bc", b"/a/b"), None);
    assert_eq!(path::strip_dir(b"/a/b/c", b"/a/b"), Some(&b"c"[..]));
    assert_eq!(path::strip_dir(b"../a", b""), None);
    assert_eq!(&*PathBuf::relative(b"/a/b/c", b"/a/x").unwrap(), b"../../x");
    assert_eq!(path::ancestors(b"a/b/c").collect::<Vec<_>>(), [&b"a/b"[..], b"a", b""]);
    assert_eq!(path::ancestors(b"../a/b").collect::<Vec<_>>(), [&b"../a"[..], b".."]);
}

#[test]
fn globs_cover_paths_like_gitignore() {
    for (pattern, path, expected) in [
        ("*.md", "docs/a.md", true),
        ("/*.md", "docs/a.md", false),
        ("docs", "docs/x/y", true),
        ("docs/", "docs/x", true),
        ("docs/**", "docs/x/y", true),
        ("docs/*.md", "docs/x/a.md", false),
        ("a/**/b/*.c", "a/b/x/b/y.c", true),
        ("t/caf?.[ch]", "t/café.c", true),
        ("t/[!a-c]", "t/b", false),
        (r"t/\[x]", "t/[x]", true),
        ("t/[x", "t/[x", true),
    ] {
        assert_eq!(glob::covers(pattern.as_bytes(), path.as_bytes()), expected, "{pattern} {path}");
    }
    assert!(glob::matches_name(b"Suite*", b"Suite/Case.0"));
    assert!(!glob::matches_name("*a".repeat(200).as_bytes(), ("a".repeat(900) + "b").as_bytes()));
}

#[test]
fn printable_text_cannot_steer_a_terminal() {
    assert_eq!(Printable(b"\xc3\xa9\x1b[0m\n\xff").to_string(), r"é\u{1b}[0m\n\xff");
}
