//! Finds the bytes of the literal that a relocation names, so that other literals do not matter.
//!
//! In a mergeable section the bounds are the linker's own. GCC without optimisation puts literals
//! side by side in a plain `.rodata` instead; there the bounds come from where references point.

use crate::format::elf::{Section, sh};

/// Some bytes, and how far into them a reference points.
pub(super) type Literal<'a> = (&'a [u8], usize);

/// The entry of a mergeable section that holds `offset`, or `size` bytes from it if that is more.
pub(super) fn merged<'a>(
    section: &Section,
    bytes: &'a [u8],
    offset: usize,
    size: usize,
) -> Option<Literal<'a>> {
    let width = usize::try_from(section.entry_bytes).ok().filter(|&width| width > 0)?;
    let mut start = offset - offset % width;
    let mut end = start.checked_add(width)?;
    bytes.get(start..end)?;
    if section.has(sh::STRINGS) {
        let is_text = |unit: &&[u8]| unit.iter().any(|&b| b != 0);
        end += width * bytes[start..].chunks_exact(width).take_while(is_text).count();
        start -= width * bytes[..start].rchunks_exact(width).take_while(is_text).count();
    }
    Some((bytes.get(start..end.max(offset.checked_add(size)?))?, offset - start))
}

/// A plain `.rodata`, cut into literals.
pub(super) struct Pool<'a> {
    bytes: &'a [u8],
    /// Where literals start, in order.
    cuts: &'a [u32],
    /// The bounds of named objects, in order.
    named: &'a [[u32; 2]],
}

impl<'a> Pool<'a> {
    /// `starts` holds the offset of every reference and every named object, none past the end.
    ///
    /// A reference may point into the middle of a constant, so it starts a literal only if it
    /// follows a NUL and has a C string on one side.
    pub(super) fn new(bytes: &'a [u8], starts: &'a mut [u32], named: &'a mut [[u32; 2]]) -> Self {
        starts.sort_unstable();
        named.sort_unstable();
        let (mut kept, mut before) = (0, 0);
        for index in 0..starts.len() {
            let at = starts[index] as usize;
            if at == before {
                continue;
            }
            let later = starts[index..].iter().map(|&start| start as usize).find(|&next| next > at);
            let beside_string = is_string(&bytes[before..at])
                || is_string(&bytes[at..later.unwrap_or(bytes.len())]);
            let is_cut = match last_named(named, at) {
                Some([start, _]) if start == at => true,
                Some([_, end]) if at < end => false,
                Some([_, end]) if before < end => true,
                _ => bytes[at - 1] == 0 && beside_string,
            };
            if is_cut {
                starts[kept] = at as u32;
                kept += 1;
            }
            before = at;
        }
        Pool { bytes, cuts: &starts[..kept], named }
    }

    /// The literal at `offset`, without the padding that follows it.
    pub(super) fn literal(&self, offset: usize) -> Literal<'a> {
        let after = self.cuts.partition_point(|&cut| cut as usize <= offset);
        let mut start = after.checked_sub(1).map_or(0, |index| self.cuts[index] as usize);
        let end = self.cuts.get(after).map_or(self.bytes.len(), |&cut| cut as usize);
        // The address just past an array is a way to reach that array.
        if let Some([first, last]) = last_named(self.named, offset.saturating_sub(1))
            && last == offset
        {
            start = start.min(first);
        }
        (without_padding(&self.bytes[start..end]), offset - start)
    }
}

/// The last named object that starts at or before `offset`.
fn last_named(named: &[[u32; 2]], offset: usize) -> Option<[usize; 2]> {
    let after = named.partition_point(|&[start, _]| start as usize <= offset);
    Some(named[after.checked_sub(1)?].map(|bound| bound as usize))
}

fn is_string(bytes: &[u8]) -> bool {
    bytes.ends_with(&[0]) && !without_padding(bytes).contains(&0)
}

pub(super) fn without_padding(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&b| b != 0).map_or(0, |last| last + 1)]
}
