//! The `ladder` command: parses arguments, calls the lab, and prints.

mod arguments;

use std::process::ExitCode;

use arguments::{Arguments, Command, Format, Inputs, Selection, Suite};
use clap::Parser;
use gemm_ladder::lab::bench::{Bench, Gpu, suite, untimed};
use gemm_ladder::lab::case::Case;
use gemm_ladder::lab::check::{self, Scope};
use gemm_ladder::lab::device::{Choice, Device, Setup};
use gemm_ladder::lab::kernel::Kernel;
use gemm_ladder::lab::matmul::Matmul;
use gemm_ladder::lab::output::{self, Destination};
use gemm_ladder::lab::own::standing::Standings;
use gemm_ladder::lab::own::{Attempt, source, worker};
use gemm_ladder::lab::profile::ncu::Depth;
use gemm_ladder::lab::profile::{self, Request, Subject};
use gemm_ladder::lab::{Failure, Result, doctor, list, report, results};

fn main() -> ExitCode {
    let Arguments { command, device } = Arguments::parse();
    let outcome = match command {
        Command::List(format) => show(&format, &list::listings()[..], list::summary),
        Command::Bench(arguments) => bench(&arguments, device),
        Command::Check(arguments) => check(arguments, device),
        Command::Matmul(arguments) => matmul(&arguments, device),
        Command::Profile(arguments) => profile(arguments, device),
        Command::Call(arguments) => call(&arguments, device),
        Command::Try(arguments) => try_own(arguments, device),
        Command::Report(arguments) => {
            report::write(arguments.results.as_deref(), &arguments.out).and_then(output::print)
        }
        Command::Worker => worker::serve(),
        Command::Doctor(format) => {
            let index = if let Some(Choice::Gpu(index)) = device { index } else { 0 };
            show(&format, &doctor::examine(index)[..], doctor::summary)
        }
    };
    output::exit_code(outcome)
}

fn show<T: serde::Serialize + ?Sized>(
    format: &Format,
    data: &T,
    summary: fn(&T) -> String,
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
    let selection = &arguments.selection;
    let device = open(device, selection, None)?;
    if let Suite::Pitfalls = arguments.suite {
        if arguments.shapes.len() + arguments.layouts.len() + selection.kernels.len() > 0 {
            let why = "the suite `pitfalls` has its own shapes, layouts and kernels";
            return Err(Failure::Input(why.into()));
        }
        let gpu = Gpu::new(device)?;
        let destination = results::destination(arguments.out.as_deref(), "pitfalls")?;
        return Bench::new(gpu)?.pitfalls()?.finish(destination, arguments.format.json);
    }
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
    show(&format, &reports[..], check::summary)?;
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

fn setup(device: Option<Choice>, inputs: &Inputs) -> Setup {
    Setup { seed: inputs.seed, ..device.unwrap_or_else(Choice::announce_default).into() }
}

fn profile(arguments: arguments::Profile, device: Option<Choice>) -> Result<()> {
    let arguments::Profile { subjects, all, product, patience, out, format } = arguments;
    let (subjects, depth) =
        if all { (Subject::all(), Depth::Table) } else { (subjects, Depth::Full) };
    let request = Request {
        variants: profile::variants(&subjects, &product.inputs.sweeps)?,
        subjects,
        setup: setup(device, &product.inputs),
        shape: product.shape,
        layout: product.layout,
        depth,
        patience: patience.timeout,
        out,
    };
    let profile = request.run()?;
    show(&format, &profile, profile::Profile::summary)?;
    request.verdict(&profile)
}

fn call(arguments: &arguments::Call, device: Option<Choice>) -> Result<()> {
    let arguments::Call { subject, product, heuristic } = arguments;
    let variants = profile::variants(std::slice::from_ref(subject), &product.inputs.sweeps)?;
    let gpu =
        Gpu::new(Device::open(setup(Some(device.unwrap_or(Choice::Gpu(0))), &product.inputs))?)?;
    let case = Case::plain(product.shape, product.layout, product.inputs.seed);
    output::print(profile::call::once(&gpu, subject, &variants, case, *heuristic)?)
}

fn try_own(arguments: arguments::Try, device: Option<Choice>) -> Result<()> {
    let arguments::Try { file, from, inputs, shape, layout, kernels, cases, .. } = arguments;
    if let Some(kernel) = from {
        let no_rung = || Failure::Input("--from takes a rung: `ladder list` names them".into());
        return output::print(source::start(kernel.rung().ok_or_else(no_rung)?, &file)?);
    }
    let variants = source::variants(&file, &inputs.sweeps)?;
    let setup = setup(device, &inputs);
    let destination = match (setup.choice, arguments.out.as_deref()) {
        (Choice::Gpu(_), out) => results::destination(out, "try")?,
        (_, None) => None,
        _ => return Err(Failure::Run("--out takes timings, and the emulator has none".into())),
    };
    let (rungs, patience) = ((!kernels.is_empty()).then_some(kernels), arguments.patience.timeout);
    let standings = Attempt { setup, cases, shape, layout, rungs, patience }.run(&variants)?;
    show(&arguments.format, &standings, Standings::summary)?;
    if let Some((results, destination)) = standings.results.as_ref().zip(destination) {
        results.write(&destination)?;
    }
    standings.verdict()
}
