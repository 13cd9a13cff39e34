//! The list of distinct calls, as CSV.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::call::{Call, Outcome, name_or_number, routine, type_name};
use crate::ledger::{Ledger, MOST_ENTRIES, Row};
use crate::report::say;

const HEADER: &str = "function,transa,transb,m,n,k,batch,lda,ldb,ldc,a_type,b_type,c_type,\
                      compute_type,math_mode,epilogue,outcome,kernel,calls,verified,error,cublas_error,\
                      uplo";

pub struct Log {
    file: File,
    /// Whether it is the program's stdout or stderr, whose text must stay.
    is_shared: bool,
}

impl Log {
    /// What the file holds stays until the log is written.
    pub fn open(path: &Path) -> Result<Self, String> {
        let file = File::options().append(true).create(true).open(path);
        let file =
            file.map_err(|error| format!("cannot write the log {}: {error}", path.display()))?;
        let identity = |file: &File| file.metadata().ok().map(|about| (about.dev(), about.ino()));
        let streams =
            [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
        let stream = streams
            .into_iter()
            .flatten()
            .map(File::from)
            .find(|each| identity(each) == identity(&file));
        Ok(Self { is_shared: stream.is_some(), file: stream.unwrap_or(file) })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn replace(self, ledger: &Ledger) {
        if !self.is_shared {
            // A pipe or a terminal has no length.
            let _ = self.file.set_len(0);
        }
        self.append(ledger);
    }

    /// In one write, so that the rows of several processes do not mix.
    pub fn append(mut self, ledger: &Ledger) {
        let is_new = self.is_shared || self.file.metadata().is_ok_and(|about| about.len() == 0);
        let lines = is_new.then(|| HEADER.into()).into_iter().chain(ledger.rows().map(log_line));
        if let Err(error) =
            self.file.write_all(String::from_iter(lines.map(|line| line + "\n")).as_bytes())
        {
            say(&format!("error: cannot write the log: {error}"));
        } else if Outcome::ALL.iter().any(|&outcome| ledger.unlisted(outcome).0 > 0) {
            say(&format!("the log has only the first {MOST_ENTRIES} distinct calls"));
        }
    }
}

fn log_line(Row { call, kernel, outcome, count, verified, errors }: Row) -> String {
    let Call { function, sizes, leading_dimensions, types, operations, .. } = call;
    let epilogues =
        [(1, ""), (2, "relu"), (4, "bias"), (6, "bias-relu"), (32, "gelu"), (36, "bias-gelu")];
    let mut fields = vec![function.as_str().to_owned()];
    fields.extend(operations.map(|code| name_or_number(code, &[(0, "N"), (1, "T"), (2, "C")])));
    fields.extend(sizes.iter().chain(&leading_dimensions).map(i64::to_string));
    fields.extend(types.map(type_name));
    fields.extend([call.compute_type, call.math_mode].map(|code| code.to_string()));
    fields.push(name_or_number(call.epilogue, &epilogues));
    fields.extend([outcome.names().0, kernel.as_str()].map(String::from));
    fields.extend([count, verified].map(|number| number.to_string()));
    fields
        .extend(errors.map(|error| if verified > 0 { format!("{error:.2e}") } else { "".into() }));
    fields.push(match call.routine {
        routine::GEMM => String::new(),
        _ => name_or_number(call.fill_mode, &[(0, "L"), (1, "U")]),
    });
    fields.join(",")
}
