//! GNU linker scripts, as far as the other files that they bring in.

/// What a script refers to.
pub(crate) enum Reference<'a> {
    /// A script from `INCLUDE`, or an object or archive from `INPUT`, `GROUP` or `STARTUP`.
    File(&'a [u8]),
    SearchDirectory(&'a [u8]),
}

/// The tokens of a script: names, quoted names without their quotes, and single punctuation.
#[derive(Clone)]
pub(crate) struct Tokens<'a>(pub(crate) &'a [u8]);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        self.0 = self.0.trim_ascii_start();
        while let Some(comment) = self.0.strip_prefix(b"/*") {
            let end = memchr::memmem::find(comment, b"*/").map_or(comment.len(), |at| at + 2);
            self.0 = comment[end..].trim_ascii_start();
        }
        let is_punctuation = |b: &u8| b"(){};,\"".contains(b);
        let (token, len) = match self.0 {
            [] => return None,
            [b'"', quoted @ ..] => {
                let len = memchr::memchr(b'"', quoted).unwrap_or(quoted.len());
                (&quoted[..len], self.0.len().min(len + 2))
            }
            text => {
                let end = text.iter().position(|b| b.is_ascii_whitespace() || is_punctuation(b));
                let len = end.unwrap_or(text.len()).max(1);
                (&text[..len], len)
            }
        };
        self.0 = &self.0[len..];
        Some(token)
    }
}

/// Every file and search directory that `script` names.
pub(crate) fn references(script: &[u8]) -> impl Iterator<Item = Reference<'_>> {
    let mut tokens = Tokens(script);
    // How many parentheses of a list of input files are open.
    let mut depth = 0u32;
    core::iter::from_fn(move || {
        loop {
            match tokens.next()? {
                b"INCLUDE" => return tokens.next().map(Reference::File),
                b"SEARCH_DIR" => return tokens.nth(1).map(Reference::SearchDirectory),
                b"INPUT" | b"GROUP" | b"STARTUP" | b"AS_NEEDED" => depth += 1,
                b")" => depth = depth.saturating_sub(1),
                b"(" | b"," => {}
                name if depth > 0 => return Some(Reference::File(name)),
                _ => {}
            }
        }
    })
}
