//! What a closure holds, and which of it a baseline has not seen, in the user's terms.

use super::closure::Visit;
use super::inputs::Doubt;
use super::store::Atom;
use super::{Print, Programs};

/// All that one linked file can execute or read.
pub struct Closure<'c, 'm> {
    pub(super) programs: &'c mut Programs<'m>,
    pub(super) print: Print,
    pub(super) loads_code: bool,
    pub(super) doubt: Doubt,
}

/// A section that a closure holds.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Part<'a> {
    /// The path of its object, or `archive(member)`.
    pub object: &'a [u8],
    /// The section's name.
    pub section: &'a [u8],
    /// The function or variable in it, or its source file if it holds several. May be empty.
    pub label: &'a [u8],
}

impl Closure<'_, '_> {
    /// The fingerprint.
    pub fn print(&self) -> Print {
        self.print
    }

    /// Why a linked image stands in for its objects, if one of the build's own does.
    pub fn compared_whole(&self) -> Option<&[u8]> {
        (self.doubt.level > 0).then(|| self.doubt.reason.of(&self.programs.inputs.store.text))
    }

    /// Whether it can load code by name, which brings in every plug-in of the build.
    pub fn loads_code(&self) -> bool {
        self.loads_code
    }

    /// Its sections, nearest to `main` first.
    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let (tracer, store) = (&self.programs.tracer, &self.programs.inputs.store);
        let parts = tracer.visits.iter().map(|visit| {
            let (atom, object) =
                (self.atom(visit), tracer.instances[visit.instance as usize].object);
            Part {
                object: store.objects[object as usize].name.of(&store.text),
                section: atom.section.of(&store.text),
                label: atom.label.of(&store.text),
            }
        });
        parts.filter(|part| !part.section.is_empty())
    }

    fn atom(&self, visit: &Visit) -> &Atom {
        &self.programs.inputs.store.atoms[visit.atom as usize]
    }
}
