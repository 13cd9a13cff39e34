//! The command's options. They reach the library as environment variables, which users may also set.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Arg, Parser, ValueEnum};

const PRECISION: &str = "GEMM_LADDER_PRECISION";
const MEMORY: &str = "GEMM_LADDER_MEMORY";
const LOG: &str = "GEMM_LADDER_LOG";
const VERIFY: &str = "GEMM_LADDER_VERIFY";
const TAKE_ALL: &str = "GEMM_LADDER_TAKE_ALL";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Precision {
    /// As accurate as FP32 or FP64, on tensor cores
    Split,
    /// Plain FP32 or FP64
    Ieee,
}

#[derive(Parser)]
pub struct Settings {
    /// The arithmetic of products of f32, f64 and the complex types
    #[arg(long, env = PRECISION, default_value = "split")]
    pub precision: Precision,

    /// The most workspace that a process takes on a GPU, such as 512MiB
    #[arg(long, env = MEMORY, value_name = "BYTES", default_value = "1GiB", value_parser = bytes)]
    pub memory: u64,

    /// List every distinct call in this file, as CSV
    #[arg(long, env = LOG, value_name = "FILE")]
    pub log: Option<PathBuf>,

    /// Compare a sample of the taken calls with more exact sums, and print their error beside cuBLAS's
    #[arg(long, env = VERIFY, value_parser = BoolishValueParser::new())]
    pub verify: bool,

    /// Also take calls that cuBLAS would do faster, to test the kernels
    #[arg(long, env = TAKE_ALL, value_parser = BoolishValueParser::new())]
    pub take_all: bool,
}

fn bytes(text: &str) -> Result<u64, String> {
    parse_size::parse_size(text).map_err(|error| format!("{error}. Write a size such as 512MiB"))
}

/// A variable that is empty counts as unset.
pub fn parse<T: Parser>(arguments: impl IntoIterator<Item = OsString>) -> Result<T, clap::Error> {
    let is_empty =
        |option: &Arg| option.get_env().and_then(env::var_os).is_some_and(|x| x.is_empty());
    let command =
        T::command().mut_args(|option| if is_empty(&option) { option.env(None) } else { option });
    T::from_arg_matches(&command.try_get_matches_from(arguments)?)
}

impl Settings {
    /// The error names the option that a wrong variable stands for.
    pub fn from_variables() -> Result<Self, clap::Error> {
        parse(["ladder-run".into()])
    }

    /// All that the library needs under the command, which writes the log itself. None is to be unset.
    pub fn variables(&self) -> [(&'static str, Option<OsString>); 5] {
        let precision = self.precision.to_possible_value();
        let flag = |is_set: bool| is_set.then(|| "1".into());
        [
            (PRECISION, precision.map(|value| value.get_name().into())),
            (MEMORY, Some(self.memory.to_string().into())),
            (LOG, None),
            (VERIFY, flag(self.verify)),
            (TAKE_ALL, flag(self.take_all)),
        ]
    }
}
