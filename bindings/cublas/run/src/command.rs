//! The command. It becomes the program, so the process, its status, its signals and its streams are
//! the program's own.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use clap::Parser;

use crate::log::Log;
use crate::report::say;
use crate::settings::{Precision, Settings, parse};
use crate::watcher::{self, Watched};

pub const LIBRARY: &str = "libgemm_ladder_cublas.so";

/// The statuses of `env`.
const CANNOT_START: i32 = 125;
const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// Runs a program as it is, and takes those of its cuBLAS products that gemm-ladder does faster
#[derive(Parser)]
#[command(name = "ladder-run", bin_name = "ladder-run", version)]
struct Arguments {
    #[command(flatten)]
    settings: Settings,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

/// Returns only if the program was not started, with the status to exit with. The process must have
/// one thread.
pub fn run(arguments: impl IntoIterator<Item = OsString>, library: &Path) -> i32 {
    let (status, words) = match parse(arguments) {
        Ok(arguments) => start(arguments, library),
        Err(error) => {
            let _ = error.print();
            return error.exit_code();
        }
    };
    say(&format!("error: {words}"));
    status
}

fn start(Arguments { settings, program }: Arguments, library: &Path) -> (i32, String) {
    let is_new = settings.log.as_ref().filter(|log| log.symlink_metadata().is_err());
    let failure = match prepare(&settings, &program, library) {
        Err(words) => (CANNOT_START, words),
        Ok((mut command, watched)) => {
            say(match settings.precision {
                Precision::Split => {
                    "products may run at precision split: on tensor cores, and as accurate as FP32 or FP64. \
                     --precision ieee keeps to plain FP32 and FP64"
                }
                Precision::Ieee => "products run at precision ieee, plain FP32 and FP64",
            });
            let error = command.exec();
            watched.iter().for_each(Watched::dismiss);
            let status =
                if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE };
            (status, format!("cannot run {:?}: {error}", program[0]))
        }
    };
    if let Some(log) = is_new {
        let _ = fs::remove_file(log);
    }
    failure
}

fn prepare(
    settings: &Settings,
    program: &[OsString],
    library: &Path,
) -> Result<(Command, Option<Watched>), String> {
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]);
    preload(&mut command, library)?;
    for (name, value) in settings.variables() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let log = settings.log.as_deref().map(Log::open).transpose()?;
    let watched = match Watched::start(log, settings.verify) {
        Ok((watched, ledger)) => {
            command.env(watcher::VARIABLE, ledger);
            Some(watched)
        }
        Err(error) if settings.log.is_some() => return Err(format!("cannot keep a log: {error}")),
        Err(error) => {
            say(&format!("there will be no summary: {error}"));
            None
        }
    };
    Ok((command, watched))
}

fn preload(command: &mut Command, library: &Path) -> Result<(), String> {
    let library = library.canonicalize().map_err(|error| {
        format!("cannot find {}: {error}. Install the package again, with pip", library.display())
    })?;
    let has = |signs: &[u8]| library.as_os_str().as_bytes().iter().any(|byte| signs.contains(byte));
    let mut prepend = |variable: &str, first: &Path| {
        let mut list = first.as_os_str().to_owned();
        if let Some(rest) = env::var_os(variable).filter(|rest| !rest.is_empty()) {
            list.extend([":".into(), rest]);
        }
        command.env(variable, list);
    };
    if has(b":;") {
        let why = "the dynamic linker cannot preload from a path with a colon or a semicolon";
        return Err(format!("{}: {why}. Install it elsewhere", library.display()));
    } else if has(b" ") {
        // A space ends a path in the first list, but not in the second.
        prepend("LD_PRELOAD", LIBRARY.as_ref());
        prepend("LD_LIBRARY_PATH", library.parent().unwrap_or(&library));
    } else {
        prepend("LD_PRELOAD", &library);
    }
    // AddressSanitizer would stop a program for any preloaded library, in case that has a `malloc`.
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref());
    Ok(())
}
