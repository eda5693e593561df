//! Finds the bytes of the literal that a relocation names, so that other literals do not matter.
//!
//! In a mergeable section the bounds are the linker's own. GCC without optimisation puts literals
//! side by side in a plain `.rodata` instead; there the bounds come from where references point.

use bytemuck::{Pod, Zeroable};

use super::store::NONE;
use crate::format::elf::{Section, sh};

/// What a reference can read.
pub(super) struct Literal<'a> {
    pub(super) bytes: &'a [u8],
    /// How far into them it points.
    pub(super) distance: usize,
    /// The literal before, if the reference may be a way to that.
    pub(super) preceding: &'a [u8],
}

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
    let bytes = bytes.get(start..end.max(offset.checked_add(size)?))?;
    Some(Literal { bytes, distance: offset - start, preceding: b"" })
}

/// A reference to a plain `.rodata`, or the start of a named object in it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Use {
    pub(super) offset: u32,
    /// The piece that refers, or [`NONE`] for a name.
    pub(super) user: u32,
    /// The type of its relocation.
    pub(super) kind: u32,
}

/// A plain `.rodata`, cut into literals.
pub(super) struct Pool<'a> {
    bytes: &'a [u8],
    /// Where literals start, in order. The user is [`NONE`] unless it is the literal's only one.
    cuts: &'a [Use],
}

impl<'a> Pool<'a> {
    /// `named` holds the bounds of the named objects. No use lies past the end of `bytes`.
    ///
    /// A reference may point into the middle of a constant, so it starts a literal only if it
    /// follows a NUL, has a C string on one side and does not split a wide string.
    pub(super) fn new(bytes: &'a [u8], uses: &'a mut [Use], named: &mut [[u32; 2]]) -> Self {
        uses.sort_unstable();
        named.sort_unstable();
        let (mut kept, mut before, mut index) = (0usize, 0, 0);
        while let Some(&first) = uses.get(index) {
            let same = uses[index..].iter().take_while(|other| other.offset == first.offset);
            let same = &uses[index..index + same.count()];
            // Some machines load an address in two steps, each with a relocation of its own type.
            let is_one = same.is_sorted_by(|a, b| a.user == b.user && a.kind != b.kind);
            index += same.len();
            let at = first.offset as usize;
            let later = uses.get(index).map_or(bytes.len(), |next| next.offset as usize);
            let is_cut = match last_named(named, at) {
                _ if at == 0 => false,
                Some([start, _]) if start == at => true,
                Some([_, end]) if at < end => false,
                Some([_, end]) if before < end => true,
                _ => {
                    bytes[at - 1] == 0
                        && (is_string(&bytes[before..at]) || is_string(&bytes[at..later]))
                        && !splits_wide_string(bytes, before, at)
                }
            };
            if is_cut {
                uses[kept] = Use { user: if is_one { first.user } else { NONE }, ..first };
                kept += 1;
            } else if let Some(last) = kept.checked_sub(1) {
                uses[last].user = NONE;
            }
            before = at;
        }
        Pool { bytes, cuts: &uses[..kept] }
    }

    /// The literal at `offset`.
    pub(super) fn literal(&self, offset: usize) -> Literal<'a> {
        let index = self.cuts.partition_point(|cut| cut.offset as usize <= offset);
        let (start, bytes) = self.nth(index);
        // A literal's address is also the end of the one before. GCC emits none that nothing uses,
        // so a lone reference means its own, unless that is only the tail of a wide string.
        let looks_back = |&cut: &usize| {
            bytes.is_empty() || starts_wide(bytes) || offset == start && self.cuts[cut].user == NONE
        };
        let preceding =
            index.checked_sub(1).filter(looks_back).map_or(&[][..], |at| self.nth(at).1);
        Literal { bytes, distance: offset - start, preceding }
    }

    /// Where a literal starts, and its bytes without the padding that follows them.
    fn nth(&self, index: usize) -> (usize, &'a [u8]) {
        let start = index.checked_sub(1).map_or(0, |cut| self.cuts[cut].offset as usize);
        let end = self.cuts.get(index).map_or(self.bytes.len(), |cut| cut.offset as usize);
        (start, without_padding(&self.bytes[start..end]))
    }
}

/// Whether `before` and `at` may point to characters of the same 32-bit string.
fn splits_wide_string(bytes: &[u8], before: usize, at: usize) -> bool {
    let units = bytes[before..].as_chunks::<4>().0;
    let length = units.iter().take_while(|unit| starts_wide(*unit)).count();
    (before | at).is_multiple_of(4)
        && at < before + 4 * length
        && units.get(length) == Some(&[0; 4])
}

/// Whether `bytes`, padded with zeros, start with a 32-bit character.
fn starts_wide(bytes: &[u8]) -> bool {
    let unit = bytes.iter().take(4).rfold(0, |unit, &byte| unit << 8 | u32::from(byte));
    (1..=char::MAX.into()).contains(&unit)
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
