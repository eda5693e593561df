//! `verify`: tells what kind of file it has, and rechecks it.

use testsift_core::candidate::Document;
use testsift_core::json::Reader;
use testsift_core::snapshot::Snapshot;

use crate::args::{Global, VerifyArgs};
use crate::error::{Error, Result, exit};
use crate::run::receipt;
use crate::term::shown;
use crate::{disk, term};

pub(crate) fn verify(global: &Global, args: &VerifyArgs) -> Result<u8> {
    let (file, name) = (&args.file, shown(&args.file));
    let content = disk::read(file)?;
    let malformed = |error| Error::in_file(file, &content, error);
    if Snapshot::is_snapshot(&content) {
        let tests = Snapshot::open(&content).map_err(malformed)?.test_count();
        term::print(|sink| writeln!(sink, "{name}: an intact snapshot of {tests} tests"))?;
        return Ok(exit::SUCCESS);
    }

    if let Some(document) = Document::of(&content) {
        return crate::spx::candidate::verify(global, &args.candidate, (file, &content), document);
    }

    let mut reader = Reader::new(&content);
    let [schema] = reader.members(["schema"]).map_err(malformed)?;
    reader.finish().map_err(malformed)?;
    let schema = schema.map(|mut value| value.string()).transpose().map_err(malformed)?;
    match schema.map(|schema| schema.to_string()).as_deref() {
        Some(receipt::SCHEMA) => match crate::run::recheck(&content).map_err(malformed)? {
            Ok(summary) => {
                term::print(|sink| writeln!(sink, "{name}: an intact receipt; {summary}"))?;
                Ok(exit::SUCCESS)
            }
            Err(flaw) => {
                Err(Error::new(exit::NOT_PASSED, format_args!("{name} does not check out: {flaw}")))
            }
        },
        _ => Err(Error::input(format_args!("{name} has no schema that this testsift can verify"))),
    }
}
