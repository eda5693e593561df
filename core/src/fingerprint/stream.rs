//! Digests of many small writes, and of bytes that may spell out where the project lies.

use crate::digest::{Digest, Hasher};
use crate::sink::Sink;

/// Half of a SHA-256 value: plenty against accident, which is all that fingerprints face.
pub type Print = [u8; 16];

pub(crate) fn shorten(digest: Digest) -> Print {
    core::array::from_fn(|index| digest.0[index])
}

const DOMAIN: &str = "testsift.fingerprint.v1";

/// A sink that digests what it is given, however that is split into writes.
pub(crate) struct Stream {
    hasher: Hasher,
    buffer: [u8; 2048],
    len: usize,
}

impl Stream {
    pub(crate) fn new() -> Self {
        Stream { hasher: Hasher::new(DOMAIN), buffer: [0; 2048], len: 0 }
    }

    #[inline]
    pub(crate) fn word(&mut self, value: u32) {
        self.put(&value.to_le_bytes());
    }

    #[inline]
    pub(crate) fn long(&mut self, value: u64) {
        self.put(&value.to_le_bytes());
    }

    #[inline]
    pub(crate) fn text(&mut self, bytes: &[u8]) {
        self.word(bytes.len() as u32);
        self.put(bytes);
    }

    /// Like [`text`](Stream::text), with the project's directories left out.
    pub(crate) fn portable(&mut self, bytes: &[u8], roots: Roots<'_>) {
        let mut len = 0u64;
        roots.write(bytes, &mut |part: &[u8]| {
            len += part.len() as u64;
            self.put(part);
        });
        self.long(len);
    }

    /// The digest of all that was written since the last one.
    pub(crate) fn finish(&mut self) -> Print {
        let hasher = core::mem::replace(&mut self.hasher, Hasher::new(DOMAIN));
        shorten(hasher.part(&self.buffer[..core::mem::take(&mut self.len)]).finish())
    }

    #[cold]
    fn overflow(&mut self, mut bytes: &[u8]) {
        while let Some((head, rest)) = bytes.split_at_checked(self.buffer.len() - self.len) {
            self.buffer[self.len..].copy_from_slice(head);
            self.hasher = self.hasher.clone().part(&self.buffer);
            (self.len, bytes) = (0, rest);
        }
        self.buffer[..bytes.len()].copy_from_slice(bytes);
        self.len = bytes.len();
    }
}

impl Sink for Stream {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        let end = self.len + bytes.len();
        if end >= self.buffer.len() {
            return self.overflow(bytes);
        }
        self.buffer[self.len..end].copy_from_slice(bytes);
        self.len = end;
    }
}

/// The directories whose names a build bakes into its outputs, each with its placeholder.
#[derive(Debug, Clone, Copy)]
pub struct Roots<'a>([(&'a [u8], &'static str); 4]);

impl<'a> Roots<'a> {
    /// The top of the sources and the build tree. Both are absolute.
    pub fn new(source: &'a [u8], build: &'a [u8]) -> Self {
        Roots([(b"", ""); 4]).also(source, build)
    }

    /// Adds a second spelling of both, such as the one that the build used.
    pub(crate) fn also(self, source: &'a [u8], build: &'a [u8]) -> Self {
        let mut roots =
            [self.0[0], self.0[1], (source, "<source>"), (build, crate::graph::BUILD_TREE)];
        // One often lies inside another.
        roots.sort_unstable_by_key(|&(root, placeholder)| (usize::MAX - root.len(), placeholder));
        Roots(roots)
    }

    /// Whether `path` lies below one of the directories.
    pub(crate) fn hold(&self, path: &[u8]) -> bool {
        self.0.iter().any(|(root, _)| crate::path::strip_dir(path, root).is_some())
    }

    /// Writes `bytes` with a placeholder wherever they name one of the directories.
    pub(crate) fn write(&self, mut bytes: &[u8], sink: &mut dyn Sink) {
        let mut from = 0;
        while let Some(slash) = memchr::memchr(b'/', &bytes[from..]).map(|at| from + at) {
            let found = self.0.iter().find_map(|&(root, placeholder)| {
                let rest = bytes[slash..].strip_prefix(root).filter(|_| root.len() > 1)?;
                let goes_on = |&b: &u8| b.is_ascii_alphanumeric() || b"_-.".contains(&b);
                (!rest.first().is_some_and(goes_on)).then_some((placeholder, rest))
            });
            from = slash + 1;
            if let Some((placeholder, rest)) = found {
                sink.put(&bytes[..slash]);
                sink.put(placeholder.as_bytes());
                (bytes, from) = (rest, 0);
            }
        }
        sink.put(bytes);
    }
}
