//! The `ladder` command: parses arguments, calls the lab, and prints.

mod arguments;

use std::process::ExitCode;

use arguments::{Arguments, Command, Format, Selection};
use clap::Parser;
use gemm_ladder::lab::bench::{Bench, Gpu, suite, untimed};
use gemm_ladder::lab::check::{self, Scope};
use gemm_ladder::lab::device::{Choice, Device, Setup};
use gemm_ladder::lab::kernel::Kernel;
use gemm_ladder::lab::matmul::Matmul;
use gemm_ladder::lab::output::{self, Destination};
use gemm_ladder::lab::{Failure, Result, doctor, list, results};

fn main() -> ExitCode {
    let Arguments { command, device } = Arguments::parse();
    let outcome = match command {
        Command::List(format) => show(&format, &list::listings(), list::summary),
        Command::Bench(arguments) => bench(&arguments, device),
        Command::Check(arguments) => check(arguments, device),
        Command::Matmul(arguments) => matmul(&arguments, device),
        Command::Doctor(format) => {
            let index = if let Some(Choice::Gpu(index)) = device { index } else { 0 };
            show(&format, &doctor::examine(index), doctor::summary)
        }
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

fn open(device: Option<Choice>, selection: &Selection, sms: Option<u32>) -> Result<Device> {
    let choice = device.unwrap_or_else(Choice::announce_default);
    Device::open(Setup { choice, ptx: selection.ptx, sms, seed: selection.seed })
}

fn kernels(selection: &Selection) -> Vec<Kernel> {
    if selection.kernels.is_empty() { Kernel::every_rung() } else { selection.kernels.clone() }
}

fn bench(arguments: &arguments::Bench, device: Option<Choice>) -> Result<()> {
    let (selection, arguments::Suite::Fp32) = (&arguments.selection, arguments.suite);
    let device = open(device, selection, None)?;
    // A script that asks for results must not be given recorded ones, or none.
    if device.is_emulator() && !arguments.format.json && arguments.out.is_none() {
        return untimed::run(&device, &kernels(selection));
    }
    let gpu = Gpu::new(device)?;
    let destination = results::destination(arguments.out.as_deref(), "fp32")?;
    let jobs = suite::select(&arguments.shapes, &arguments.layouts, &selection.kernels);
    Bench::new(gpu)?.run(&jobs, |_, _| Ok(()))?.finish(destination, arguments.format.json)
}

fn check(arguments: arguments::Check, device: Option<Choice>) -> Result<()> {
    let arguments::Check { selection, cases, quick, sms, format } = arguments;
    let scope = match (cases.is_empty(), quick) {
        (false, _) => Scope::Only(cases),
        (true, true) => Scope::Quick,
        (true, false) => Scope::Full,
    };
    let reports = check::run(&open(device, &selection, sms)?, &kernels(&selection), &scope)?;
    show(&format, &reports, check::summary)?;
    check::verdict(&reports)
}

fn matmul(arguments: &arguments::Matmul, device: Option<Choice>) -> Result<()> {
    let &arguments::Matmul { kernel, alpha, beta, .. } = arguments;
    let beta = beta.unwrap_or(0.0);
    if beta != 0.0 && arguments.c.is_none() {
        return Err(Failure::Input(format!("--beta {beta} needs --c, the array that it scales")));
    }
    let destination = Destination::new(&arguments.output)?;
    let product = Matmul::open(&arguments.a, &arguments.b, arguments.c.as_deref())?;
    let device = Device::open(device.unwrap_or_else(Choice::announce_default))?;
    output::print(product.run(&device, kernel, alpha, beta, &destination)?)
}
