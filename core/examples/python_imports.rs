//! Prints the imports of each Python file named on standard input: one line of names for each file.

use std::io::{self, BufRead, Write};

fn main() -> io::Result<()> {
    let mut output = io::BufWriter::new(io::stdout().lock());
    for path in io::stdin().lock().lines() {
        let mut line = Vec::new();
        testsift_core::python::imports(&std::fs::read(path?)?, |level, name| {
            line.extend(std::iter::repeat_n(b'.', level.into()));
            line.extend(name);
            line.push(b' ');
        });
        line.push(b'\n');
        output.write_all(&line)?;
    }
    output.flush()
}
