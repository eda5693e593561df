//! Gives each distinct byte string a dense number.

use core::hash::Hasher;

use super::{Arena, Table};
use crate::profile::{Full, Limit};

/// A set of byte strings, numbered from 0 in order of first appearance.
///
/// The hash index starts small and doubles inside its region, so it touches memory in proportion
/// to what it holds.
pub struct Interner<'m> {
    text: Table<'m, u8>,
    ends: Table<'m, u32>,
    /// Open addressing over the first `width` slots. A slot holds an id plus one, or 0.
    slots: &'m mut [u32],
    width: usize,
}

impl<'m> Interner<'m> {
    /// An empty set with room for `entries` strings of `bytes` in all.
    pub fn new(
        arena: &mut Arena<'m>,
        entries: &'static Limit,
        bytes: &'static Limit,
    ) -> Result<Self, Full> {
        let ends = arena.table(entries)?;
        let slots = arena.reserve((ends.capacity() * 3 / 2 + 1).next_power_of_two())?;
        let width = slots.len().min(64);
        slots[..width].fill(0);
        Ok(Interner { text: arena.table(bytes)?, ends, slots, width })
    }

    /// How many strings the set holds. The next new string gets this number.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether the set holds no string.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The string numbered `id`.
    #[inline]
    pub fn get(&self, id: u32) -> &[u8] {
        let start = id.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.text[start as usize..self.ends[id as usize] as usize]
    }

    /// The number of `key`, if it is in the set.
    pub fn find(&self, key: &[u8]) -> Option<u32> {
        self.slots[self.slot_of(key)].checked_sub(1)
    }

    /// The number of `key`, which is added if it is new.
    pub fn intern(&mut self, key: &[u8]) -> Result<u32, Full> {
        match self.find(key) {
            Some(id) => Ok(id),
            None => self.intern_joined(&[key]),
        }
    }

    /// The number of the concatenation of `parts`, which is added if it is new.
    pub fn intern_joined(&mut self, parts: &[&[u8]]) -> Result<u32, Full> {
        let start = self.ends.last().map_or(0, |&end| end as usize);
        self.text.truncate(start);
        for part in parts {
            self.text.extend(part)?;
        }
        let slot = self.slot_of(&self.text[start..]);
        if let Some(id) = self.slots[slot].checked_sub(1) {
            return Ok(id);
        }
        let id = self.ends.push(self.text.len() as u32)?;
        self.slots[slot] = id + 1;
        if self.len() * 2 > self.width && self.width < self.slots.len() {
            self.grow();
        }
        Ok(id)
    }

    /// The slot that holds `key`, or the empty one where it belongs. One is always empty.
    fn slot_of(&self, key: &[u8]) -> usize {
        let mut hasher = rustc_hash::FxHasher::default();
        hasher.write(key);
        let mut slot = hasher.finish() as usize & (self.width - 1);
        while self.slots[slot].checked_sub(1).is_some_and(|id| self.get(id) != key) {
            slot = (slot + 1) & (self.width - 1);
        }
        slot
    }

    fn grow(&mut self) {
        self.width *= 2;
        self.slots[..self.width].fill(0);
        for id in 0..self.len() as u32 {
            let slot = self.slot_of(self.get(id));
            self.slots[slot] = id + 1;
        }
    }
}
