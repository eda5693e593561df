//! `select` and `why`.

use std::os::unix::ffi::OsStrExt;

use testsift_core::ledger::Verdict;
use testsift_core::link::View;
use testsift_core::selection::{Format, Selection};
use testsift_core::sink::Printable;

use crate::analysis::Question;
use crate::args::{Global, OutputFormat, SelectArgs, WhyArgs};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::term;

pub(crate) fn select(global: &Global, args: &SelectArgs) -> Result<u8> {
    let project = Project::for_query(&args.query)?;
    let format = match args.format {
        OutputFormat::Human if args.explain => Format::Explained,
        OutputFormat::Human => Format::Human,
        OutputFormat::Names => Format::Names,
        OutputFormat::Json => Format::Json,
        OutputFormat::Targets => Format::Targets,
        OutputFormat::Dot => Format::Dot,
    };
    let mut views = vec![View::Selection(format, term::stdout_style())];
    views.extend(match args.format {
        OutputFormat::Human => None,
        _ if args.explain => Some(View::Selection(Format::Explained, term::stderr_style())),
        OutputFormat::Json => None,
        _ => Some(View::Caveats(Format::Human, term::stderr_style())),
    });
    let question = Question::gather(&project, &args.query, global.profile)?;
    let answer = question.show(global.profile, args.board.device(), &views)?;
    term::print(|sink| sink.put(answer.part(0)))?;
    term::eprint(|sink| sink.put(answer.part(1)));
    Ok(answer.status)
}

pub(crate) fn why(global: &Global, args: &WhyArgs) -> Result<u8> {
    let project = Project::for_query(&args.query)?;
    let name = args.test.as_bytes();
    Question::gather(&project, &args.query, global.profile)?.answer(global.profile, |selection| {
        let style = term::stdout_style();
        let tests: Vec<_> =
            selection.known_tests().filter(|test| test.name == name.into()).collect();
        if selection.verdict() == Verdict::Unlisted {
            term::print(|sink| selection.write(Format::Human, style, sink))?;
        } else if tests.is_empty() {
            return Err(unknown_test(selection, name));
        }
        term::print(|sink| tests.iter().for_each(|test| selection.write_why(test, style, sink)))?;
        Ok(selection.verdict().exit_status())
    })
}

fn unknown_test(selection: &Selection<'_>, name: &[u8]) -> Error {
    let name = Printable(name).to_string();
    let error = Error::usage(format_args!("there is no test called `{name}`"));
    let likeness =
        |known: &String| strsim::jaro_winkler(&name, known) + f64::from(known.contains(&name));
    let known = selection.known_tests().map(|test| test.name.to_string());
    match known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => error.hint(format_args!("the nearest name is `{nearest}`")),
        None => error,
    }
}
