use serde_json::Value as Tree;
use testsift_core::diag::{Error, Position};
use testsift_core::json::{self, Reader, Type};

fn read_tree(reader: &mut Reader<'_>) -> Result<Tree, Error> {
    Ok(match reader.peek()? {
        Type::Null => reader.skip().map(|()| Tree::Null)?,
        Type::Bool => reader.bool()?.into(),
        Type::Number => serde_json::from_str(reader.number()?).unwrap_or(Tree::Null),
        Type::String => reader.string()?.to_string().into(),
        Type::Array => {
            let mut items = Vec::new();
            reader.array(|reader| read_tree(reader).map(|item| items.push(item)))?;
            items.into()
        }
        Type::Object => {
            let mut map = serde_json::Map::new();
            reader.object(|reader, key| {
                read_tree(reader).map(|value| _ = map.insert(key.to_string(), value))
            })?;
            map.into()
        }
    })
}

fn check(text: &[u8]) -> Result<(), Error> {
    let mut reader = Reader::new(text);
    reader.skip().and_then(|()| reader.finish())
}

fn random_text(rng: &mut fastrand::Rng, depth: u32) -> String {
    const ATOMS: [&str; 12] = [
        "null",
        "true",
        "false",
        "0",
        "-12",
        "3.25e+2",
        "\"\"",
        "\"é☃\"",
        r#""a\n\"\\\/\b\f""#,
        r#""\ud83d\ude00\u00E9""#,
        "[]",
        "{ }",
    ];
    let kind = if depth == 0 { 0 } else { rng.u8(..3) };
    let items = (0..rng.u8(1..4)).map(|key| match kind {
        0 => ATOMS[rng.usize(..ATOMS.len())].to_owned(),
        1 => random_text(rng, depth - 1),
        _ => format!("\"k{key}\" :\t{}", random_text(rng, depth - 1)),
    });
    let items: Vec<_> = items.collect();
    match kind {
        0 => items[0].clone(),
        1 => format!("[{}]", items.join(",\r\n")),
        _ => format!("{{{} }}", items.join(", ")),
    }
}

#[test]
fn agrees_with_serde_json_on_valid_and_damaged_texts() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut accepted, mut refused) = (0, 0);
    for _ in 0..20_000 {
        let mut text = random_text(&mut rng, 4).into_bytes();
        for _ in 0..rng.u8(..3) {
            let at = rng.usize(..text.len());
            let byte = rng.choice(*b"\"\\{}[],:0-.eEu d8\x00\x1f\xff\xc3tn").unwrap();
            match rng.u8(..3) {
                0 => text[at] = byte,
                1 => text.insert(at, byte),
                _ if text.len() > 1 => _ = text.remove(at),
                _ => {}
            }
        }
        let shown = String::from_utf8_lossy(&text);
        let mut reader = Reader::new(&text);
        let ours = read_tree(&mut reader).and_then(|tree| reader.finish().map(|()| tree));
        assert_eq!(check(&text).err(), ours.as_ref().err().copied(), "skipping {shown}");
        match serde_json::from_slice::<Tree>(&text) {
            // The grammar allows numbers that no float holds.
            Err(error) if error.to_string().starts_with("number out of range") => {}
            theirs => assert_eq!(ours.as_ref().ok(), theirs.as_ref().ok(), "{shown}"),
        }
        *(if ours.is_ok() { &mut accepted } else { &mut refused }) += 1;
    }
    assert!(accepted > 5_000 && refused > 5_000, "{accepted} accepted, {refused} refused");
}

#[test]
fn errors_have_a_code_and_a_position() {
    for (text, expected) in [
        ("{\n \"é\": \"abc", "JSON_UNTERMINATED_STRING 2:7"),
        ("[\"\\ud800\"]", "JSON_BAD_ESCAPE 1:3"),
        ("[1,]", "JSON_SYNTAX 1:4"),
        ("[1", "JSON_UNEXPECTED_END 1:3"),
        ("\u{feff}{} x", "JSON_TRAILING_TEXT 1:4"),
        (&"[".repeat(100_000), "JSON_TOO_DEEP 1:129"),
    ] {
        let error = check(text.as_bytes()).unwrap_err();
        let position = Position::of(text.as_bytes(), error.offset().unwrap());
        assert_eq!(format!("{} {position}", error.code()), expected);
    }
    assert_eq!(check(("[".repeat(128) + &"]".repeat(128)).as_bytes()), Ok(()));
}

#[test]
fn written_strings_read_back_the_same() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..2_000 {
        let bytes: Vec<u8> = (0..rng.u8(..12)).map(|_| rng.u8(..)).collect();
        let mut out = Vec::new();
        json::document(&mut |b: &[u8]| out.extend_from_slice(b), |object| {
            object.key("a").list([1, -2], |value, n| value.int(n));
            object.key("b").str(&bytes);
        });
        let tree: Tree = serde_json::from_slice(&out).unwrap();
        assert_eq!(tree, serde_json::json!({"a": [1, -2], "b": String::from_utf8_lossy(&bytes)}));
    }
}
