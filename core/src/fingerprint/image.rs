//! Linked programs and shared libraries: their symbols, what they load, and their loadable bytes.

use super::inputs::{Input, Inputs};
use super::layout::collect;
use super::store::{Global, Span, claim};
use super::{Literals, OpenFile, Refusal, Stream};
use crate::format::elf::{self, Header, Section, Symbol, malformed, sh};
use crate::path::{self, PathBuf};
use crate::profile::Full;
use crate::storage::Arena;

pub(super) const DT_NEEDED: u64 = 1;
const DT_SONAME: u64 = 14;
const DT_RPATH: u64 = 15;
const DT_RUNPATH: u64 = 29;
const PT_GNU_STACK: u32 = 0x6474_e551;

/// Ways to reach code that no relocation names.
pub(super) const LOADS_CODE: u32 = 1;
pub(super) const STARTS_PROGRAMS: u32 = 2;

/// The functions that open those ways.
pub(super) const EXITS: [(&[u8], u32); 15] = [
    (b"dlopen", LOADS_CODE),
    (b"dlmopen", LOADS_CODE),
    (b"dlsym", LOADS_CODE),
    (b"dlvsym", LOADS_CODE),
    (b"system", STARTS_PROGRAMS),
    (b"popen", STARTS_PROGRAMS),
    (b"posix_spawn", STARTS_PROGRAMS),
    (b"posix_spawnp", STARTS_PROGRAMS),
    (b"execl", STARTS_PROGRAMS),
    (b"execle", STARTS_PROGRAMS),
    (b"execlp", STARTS_PROGRAMS),
    (b"execv", STARTS_PROGRAMS),
    (b"execve", STARTS_PROGRAMS),
    (b"execvp", STARTS_PROGRAMS),
    (b"execvpe", STARTS_PROGRAMS),
];

/// Libraries that call those functions only to find the system's own.
const RUNTIMES: [&[u8]; 6] =
    [b"libc.so", b"libasan.", b"liblsan.", b"libtsan.", b"libubsan.", b"libclang_rt."];

/// Where the system keeps libraries. Those of another machine are passed over.
pub(super) const SYSTEM_DIRECTORIES: [&[u8]; 12] = [
    b"/usr/local/lib",
    b"/usr/lib/x86_64-linux-gnu",
    b"/usr/lib/aarch64-linux-gnu",
    b"/usr/lib/arm-linux-gnueabihf",
    b"/usr/lib/riscv64-linux-gnu",
    b"/usr/lib64",
    b"/usr/lib",
    b"/lib64",
    b"/lib",
    b"/usr/aarch64-linux-gnu/lib",
    b"/usr/arm-linux-gnueabihf/lib",
    b"/usr/riscv64-linux-gnu/lib",
];

/// A linked file on disk, of which only the section table has been read.
pub(super) struct Image<'a> {
    file: &'a dyn OpenFile,
    path: &'a [u8],
    pub(super) header: Header,
    sections: &'a [Section],
    names: usize,
}

/// The entries of a table, and the strings that they name.
pub(super) type Listing<'a> = (&'a [u8], &'a [u8]);

impl<'a> Image<'a> {
    pub(super) fn open(
        file: &'a dyn OpenFile,
        path: &'a [u8],
        arena: &mut Arena<'a>,
    ) -> Result<Self, Refusal> {
        let mut head = [0; elf::HEADER_BYTES];
        let len = file.read_at(0, &mut head)?;
        let header = Header::parse(&head[..len])?;
        if header.sections_at == 0 {
            return Err(malformed("a section table").into());
        }
        let mut image = Image { file, path, header, sections: &[], names: 0 };
        let entry = header.section_bytes() as u64;
        let first = header.section(image.read(header.sections_at, entry, arena)?);
        let (count, names) = header.section_numbers(&first);
        let table = image.read(header.sections_at, entry.saturating_mul(count as u64), arena)?;
        (image.sections, image.names) = (collect(header.sections(table), arena)?, names);
        Ok(image)
    }

    /// The first section of this type, and its strings. Both are empty if there is none.
    pub(super) fn listing<'s>(
        &self,
        kind: u32,
        arena: &mut Arena<'s>,
    ) -> Result<Listing<'s>, Refusal> {
        let Some(table) = self.sections.iter().find(|section| section.kind == kind) else {
            return Ok((b"", b""));
        };
        Ok((self.read(table.offset, table.size, arena)?, self.data(table.link as usize, arena)?))
    }

    /// Digests what the file says of the process it starts, apart from addresses.
    pub(super) fn digest_header(
        &self,
        stream: &mut Stream,
        mut arena: Arena<'_>,
    ) -> Result<(), Refusal> {
        stream.word(self.header.machine.into());
        stream.word(self.header.flags);
        let stack = self.header.segments(self.segments(&mut arena)?).find(|s| s.0 == PT_GNU_STACK);
        stream.word(stack.map_or(0, |(_, flags, _)| flags));
        Ok(())
    }

    /// Digests all that is loaded and where, except the build ID.
    fn digest(
        &self,
        inputs: &Inputs<'_>,
        stream: &mut Stream,
        mut arena: Arena<'_>,
    ) -> Result<(), Refusal> {
        self.digest_header(stream, arena.scratch())?;
        stream.long(self.header.entry);
        for (_, flags, load_address) in self.header.segments(self.segments(&mut arena)?) {
            stream.word(flags);
            stream.long(load_address);
        }
        let names = self.data(self.names, &mut arena)?;
        for (index, section) in self.sections.iter().enumerate() {
            if section.has(sh::ALLOC) && elf::string(names, section.name)? != b".note.gnu.build-id"
            {
                for field in [section.address, section.size, section.flags] {
                    stream.long(field);
                }
                stream.portable(self.data(index, &mut arena.scratch())?, inputs.roots);
            }
        }
        Ok(())
    }

    fn segments<'s>(&self, arena: &mut Arena<'s>) -> Result<&'s [u8], Refusal> {
        let len = self.header.segment_count * self.header.segment_bytes();
        self.read(self.header.segments_at, len as u64, arena)
    }

    fn data<'s>(&self, index: usize, arena: &mut Arena<'s>) -> Result<&'s [u8], Refusal> {
        let section = self.sections.get(index).ok_or(malformed("links to sections that exist"))?;
        self.read(section.offset, if section.has_bytes() { section.size } else { 0 }, arena)
    }

    fn read<'s>(&self, offset: u64, len: u64, arena: &mut Arena<'s>) -> Result<&'s [u8], Refusal> {
        let cut = Refusal::from(malformed("sections inside the file"));
        let len = usize::try_from(len).ok().filter(|&len| len <= arena.remaining()).ok_or(cut)?;
        let buffer = arena.reserve(len)?;
        if len > 0 && self.file.read_at(offset, buffer)? < len {
            return Err(cut);
        }
        Ok(buffer)
    }
}

/// The named symbols of a symbol table.
pub(super) fn symbols<'a>(
    header: Header,
    (table, strings): Listing<'a>,
) -> impl Iterator<Item = (&'a [u8], Symbol)> + Clone {
    let named = header.symbols(table).filter(|symbol| symbol.name != 0);
    named.filter_map(move |symbol| Some((elf::string(strings, symbol.name).ok()?, symbol)))
}

impl Inputs<'_> {
    /// Makes sure that an image has the object that stands for it: one atom for all its bytes, and
    /// its dynamic symbols. A failure becomes the input's doubt.
    pub(super) fn summarize(&mut self, input: u32, arena: Arena<'_>) -> Result<(), Full> {
        if !self.entries[input as usize].objects.is_empty() {
            return Ok(());
        }
        self.with_image(input, arena, |inputs, image, mut arena| {
            let mut stream = Stream::new();
            image.digest(inputs, &mut stream, arena.scratch())?;
            let name = path::file_name(image.path);
            let (first_atom, first_global) = (inputs.store.atoms.len(), inputs.store.globals.len());
            let atom = inputs.store.opaque_atom(name, stream.finish())?;
            inputs.store.atoms.push(atom)?;
            let mut exits = 0;
            for (name, symbol) in symbols(image.header, image.listing(sh::DYNSYM, &mut arena)?) {
                let mut global = Global::new(inputs.store.intern(name)?, &symbol, 0);
                global.claim = global.claim.min(claim::SHARED);
                inputs.store.globals.push(global)?;
                let exit = EXITS.iter().find(|exit| !symbol.is_defined() && exit.0 == name);
                exits |= exit.map_or(0, |exit| exit.1);
            }
            let object = inputs.store.end_object(image.path, first_atom, first_global)?;
            let entry = &mut inputs.entries[input as usize];
            entry.objects = Span { start: object, end: object + 1 };
            entry.exits |= if RUNTIMES.iter().any(|r| name.starts_with(r)) { 0 } else { exits };
            Ok(())
        })
    }

    /// Notes the name under which programs ask for this shared library.
    pub(super) fn register(&mut self, input: u32, arena: Arena<'_>) -> Result<(), Full> {
        if !self.entries[input as usize].soname.is_empty() {
            return Ok(());
        }
        self.with_image(input, arena, |inputs, image, mut arena| {
            let (table, strings) = image.listing(sh::DYNAMIC, &mut arena)?;
            let soname = match image.header.dynamic(table).find(|&(tag, _)| tag == DT_SONAME) {
                Some((_, offset)) => elf::string(strings, offset as u32)?,
                None => path::file_name(image.path),
            };
            inputs.entries[input as usize].soname = inputs.store.keep(&[soname])?;
            inputs.libraries.push(input)?;
            Ok(())
        })
    }

    /// Makes sure that an image has its list of the libraries that it loads. If one is not found,
    /// nothing says what it calls, so the image counts as loading code by name.
    pub(super) fn find_needed(&mut self, input: u32, arena: Arena<'_>) -> Result<(), Full> {
        if core::mem::replace(&mut self.entries[input as usize].has_needed, 1) == 1 {
            return Ok(());
        }
        self.with_image(input, arena, |inputs, image, mut arena| {
            let (table, strings) = image.listing(sh::DYNAMIC, &mut arena)?;
            let tagged = |tags: [u64; 2]| {
                let entries =
                    image.header.dynamic(table).filter(move |(tag, _)| tags.contains(tag));
                entries.filter_map(|(_, offset)| elf::string(strings, offset as u32).ok())
            };
            let start = inputs.lists.len();
            for name in tagged([DT_NEEDED; 2]) {
                let before = inputs.lists.len();
                let search =
                    tagged([DT_RPATH, DT_RUNPATH]).flat_map(|list| list.split(|&b| b == b':'));
                inputs.find_library(input, name, search, &mut arena)?;
                if inputs.lists.len() == before {
                    inputs.entries[input as usize].exits |= LOADS_CODE;
                }
            }
            inputs.entries[input as usize].needed = Span::since(start, &inputs.lists);
            Ok(())
        })
    }

    /// Lists every library that `user` may get when it asks for `name`. The environment can put
    /// any of the build's own in front of the one that the search path leads to.
    fn find_library<'s>(
        &mut self,
        user: u32,
        name: &[u8],
        search: impl Iterator<Item = &'s [u8]>,
        arena: &mut Arena<'_>,
    ) -> Result<(), Full> {
        let start = self.lists.len();
        for &library in self.libraries.iter() {
            if self.entries[library as usize].soname.of(&self.store.text) == path::file_name(name) {
                self.lists.push(library)?;
            }
        }
        let system = if self.lists.len() == start { &SYSTEM_DIRECTORIES[..] } else { &[] };
        let origin = self.path_buf(user);
        for directory in search.filter(|d| !d.is_empty()).chain(system.iter().copied()) {
            let relative = [b"$ORIGIN".as_slice(), b"${ORIGIN}"]
                .iter()
                .find_map(|origin| directory.strip_prefix(*origin))
                .map(|rest| rest.strip_prefix(b"/").unwrap_or(rest));
            let directory = PathBuf::join(path::parent(&origin), relative.unwrap_or(directory));
            let Some(path) = directory.and_then(|d| self.existing(&d, name)) else { continue };
            let library = self.open(&path, &|_, _| Literals::Lumped, arena)?;
            let entry = &self.entries[library as usize];
            if entry.kind != Input::IMAGE || entry.machine == self.entries[user as usize].machine {
                return self.lists.push(library).map(drop);
            }
        }
        Ok(())
    }

    /// Opens the image for `read`. Its refusal, or the image's, becomes the input's doubt.
    pub(super) fn with_image(
        &mut self,
        input: u32,
        mut arena: Arena<'_>,
        read: impl FnOnce(&mut Self, &Image<'_>, Arena<'_>) -> Result<(), Refusal>,
    ) -> Result<(), Full> {
        let path = self.path_buf(input);
        let result = self.files.with_file(&path, |file| {
            let mut arena = arena.scratch();
            read(self, &Image::open(file, &path, &mut arena)?, arena.scratch())
        });
        if let Err(refusal) = result.unwrap_or_else(|error| Err(error.into())) {
            let doubt = self.doubt(&path, refusal)?;
            self.entries[input as usize].doubt.add(doubt);
        }
        Ok(())
    }
}
