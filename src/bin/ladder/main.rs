//! The `ladder` command: parses arguments, calls the lab, and prints.

mod arguments;

use std::process::ExitCode;

use arguments::{Arguments, Command, Format};
use clap::Parser;
use gemm_ladder::lab::bench::{Bench, suite};
use gemm_ladder::lab::gpu::{Gpu, Kernel};
use gemm_ladder::lab::matmul::Matmul;
use gemm_ladder::lab::output::{self, Destination};
use gemm_ladder::lab::{Failure, Result, check, doctor, list, results};

fn main() -> ExitCode {
    let Arguments { command, device } = Arguments::parse();
    let outcome = match command {
        Command::List(format) => show(&format, &list::listings(), list::summary),
        Command::Bench(arguments) => bench(&arguments, device),
        Command::Check(arguments) => check(arguments, device),
        Command::Matmul(arguments) => matmul(&arguments, device),
        Command::Doctor(format) => show(&format, &doctor::examine(device), doctor::summary),
    };
    output::exit_code(outcome)
}

fn show<T: serde::Serialize>(
    format: &Format,
    data: &[T],
    summary: fn(&[T]) -> String,
) -> Result<()> {
    output::print(if format.json { output::json(&data)? } else { summary(data) })
}

fn bench(arguments: &arguments::Bench, device: usize) -> Result<()> {
    let (selection, arguments::Suite::Fp32) = (&arguments.selection, arguments.suite);
    let gpu = Gpu::open(device, selection.ptx)?;
    let destination = results::destination(arguments.out.as_deref(), "fp32")?;
    let jobs = suite::select(&arguments.shapes, &arguments.layouts, &selection.kernels);
    Bench::new(gpu, selection.seed)?
        .run(&jobs, |_, _| Ok(()))?
        .finish(destination, arguments.format.json)
}

fn check(arguments: arguments::Check, device: usize) -> Result<()> {
    let arguments::Selection { kernels, seed, ptx } = arguments.selection;
    let kernels = if kernels.is_empty() { Kernel::every_rung() } else { kernels };
    let reports = check::run(&Gpu::open(device, ptx)?, &kernels, seed)?;
    show(&arguments.format, &reports, check::summary)?;
    check::verdict(&reports)
}

fn matmul(arguments: &arguments::Matmul, device: usize) -> Result<()> {
    let &arguments::Matmul { kernel, alpha, beta, .. } = arguments;
    let beta = beta.unwrap_or(0.0);
    if beta != 0.0 && arguments.c.is_none() {
        return Err(Failure::Input(format!("--beta {beta} needs --c, the array that it scales")));
    }
    let destination = Destination::new(&arguments.output)?;
    let progress = output::progress(2).with_message("reading");
    let product = Matmul::read(&arguments.a, &arguments.b, arguments.c.as_deref())?;
    progress.inc(1);
    progress.set_message("multiplying and writing");
    let done = product.run(&Gpu::open(device, false)?, kernel, alpha, beta, &destination)?;
    drop(progress);
    output::print(done)
}
