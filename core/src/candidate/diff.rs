//! The difference between two texts, as one hunk without context.

use crate::digest::Digest;
use crate::sink::Sink;

/// The lines of a file that lie between its unchanged start and its unchanged end.
#[derive(Debug, Clone, Copy)]
pub(super) struct Diff<'a> {
    path: &'a str,
    leading_lines: usize,
    old: &'a str,
    new: &'a str,
}

impl<'a> Diff<'a> {
    /// Both texts are canonical, so each line ends in LF.
    pub(super) fn new(path: &'a str, old: &'a str, new: &'a str) -> Self {
        let lines = |text: &'a str| text.split_inclusive('\n');
        let (leading_lines, start) = common(lines(old).zip(lines(new)));
        let (old, new) = (&old[start..], &new[start..]);
        let (_, end) = common(lines(old).rev().zip(lines(new).rev()));
        Diff { path, leading_lines, old: &old[..old.len() - end], new: &new[..new.len() - end] }
    }

    pub(super) fn write(&self, sink: &mut dyn Sink) {
        let range = |text: &str| {
            let count = memchr::memchr_iter(b'\n', text.as_bytes()).count();
            (self.leading_lines + usize::from(count > 0), count)
        };
        let (path, (s, n), (t, m)) = (self.path, range(self.old), range(self.new));
        write!(sink, "--- a/{path}\n+++ b/{path}\n@@ -{s},{n} +{t},{m} @@\n");
        for (sign, text) in [(b"-", self.old), (b"+", self.new)] {
            for line in text.split_inclusive('\n') {
                sink.put(sign);
                sink.put(line.as_bytes());
            }
        }
    }

    pub(super) fn digest(&self) -> Digest {
        super::change::digest_of("semaprax.candidate.source-diff.v1", &mut |sink| self.write(sink))
    }
}

/// How many pairs are equal before the first that is not, and their bytes.
fn common<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> (usize, usize) {
    let equal = pairs.take_while(|(old, new)| old == new);
    equal.fold((0, 0), |(lines, bytes), (line, _)| (lines + 1, bytes + line.len()))
}
