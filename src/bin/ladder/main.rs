//! The `ladder` command: parses arguments, calls the lab, and prints.

mod arguments;

use std::process::ExitCode;

use arguments::{Cli, Command, FormatArgs};
use clap::Parser;
use gemm_ladder::lab::bench::suite::Overrides;
use gemm_ladder::lab::bench::{Bench, Gpu, TimingBudget, untimed};
use gemm_ladder::lab::case::{Case, Dtype, Layout, TypePair};
use gemm_ladder::lab::check::{self, Scope};
use gemm_ladder::lab::destination::Destination;
use gemm_ladder::lab::device::{DeviceId, Kernel, LabDevice, Setup};
use gemm_ladder::lab::exercise::{self, Exercise};
use gemm_ladder::lab::matmul::Matmul;
use gemm_ladder::lab::profile::ncu::Depth;
use gemm_ladder::lab::profile::{self, ProfileRequest, Subject};
use gemm_ladder::lab::results::{self, Suite};
use gemm_ladder::lab::user_kernel::report::TryReport;
use gemm_ladder::lab::user_kernel::{Attempt, source, worker};
use gemm_ladder::lab::{LabError, Result, doctor, explain, list, output, report};

fn main() -> ExitCode {
    let Cli { command, device } = Cli::parse();
    let outcome = match command {
        Command::List(format) => show(&format, &list::listings()[..], list::summary),
        Command::Bench(arguments) => bench(arguments, device),
        Command::Check(arguments) => check(arguments, device),
        Command::Matmul(arguments) => matmul(&arguments, device),
        Command::Profile(arguments) => profile(arguments, device),
        Command::Call(arguments) => call(&arguments, device),
        Command::Try(arguments) => try_file(arguments, device),
        Command::Exercise(arguments) => exercise(arguments).and_then(output::print),
        Command::Explain(arguments) => explain(&arguments, device),
        Command::Report(arguments) => {
            report::write(arguments.results.as_deref(), &arguments.out).and_then(output::print)
        }
        Command::Worker => worker::serve(),
        Command::Doctor(format) => {
            let index = if let Some(DeviceId::Gpu(index)) = device { index } else { 0 };
            show(&format, &doctor::examine(index)[..], doctor::summary)
        }
    };
    output::exit_code(outcome)
}

fn show<T: serde::Serialize + ?Sized>(
    format: &FormatArgs,
    data: &T,
    summary: fn(&T) -> String,
) -> Result<()> {
    output::print(if format.json { output::json(&data)? } else { summary(data) })
}

/// On the device that was named, or else the default one.
fn setup(device: Option<DeviceId>, seed: u64) -> Setup {
    Setup { seed, ..device.unwrap_or_else(DeviceId::announce_default).into() }
}

fn bench(arguments: arguments::BenchArgs, device: Option<DeviceId>) -> Result<()> {
    let arguments::BenchArgs { selection, out, format, .. } = arguments;
    let overrides = Overrides {
        shapes: arguments.shapes,
        layouts: arguments.layouts,
        batches: arguments.batches,
        dtypes: arguments.dtypes,
        out_dtype: arguments.out_dtype,
        data: arguments.data,
        epilogues: arguments.epilogues,
        precision: selection.precision,
        kernels: selection.kernels()?,
        ops: arguments.ops,
        devices: arguments.devices,
        seed: selection.seed,
    };
    let suite = arguments.suite.unwrap_or_else(|| overrides.suite());
    let jobs = suite.jobs_with(&overrides)?;
    let device = LabDevice::open(Setup { ptx: selection.ptx, ..setup(device, selection.seed) })?;
    // A script that asks for results must not be given recorded ones, or none.
    if device.is_emulator() && !suite.is_fixed() && !format.json && out.is_none() {
        return untimed::run(&device, &jobs[0].kernels);
    }
    let gpu = Gpu::new(device)?;
    let destination = results::destination(out.as_deref(), &suite.name())?;
    let bench = Bench::for_suite(gpu, suite)?.reporting(destination.clone());
    let done =
        if suite == Suite::Pitfalls { bench.pitfalls() } else { bench.run(&jobs, |_, _| Ok(())) };
    done?.finish(destination, format.json)
}

fn check(arguments: arguments::CheckArgs, device: Option<DeviceId>) -> Result<()> {
    let arguments::CheckArgs { selection, cases, quick, sms, workspace, format } = arguments;
    let scope = Scope::new(cases, quick);
    let mut kernels = selection.kernels()?;
    if kernels.is_empty() {
        kernels = Kernel::all();
        kernels.retain(|rung| selection.precision.is_none_or(|named| rung.precision() == named));
    }
    let (budget, ptx) = (workspace.budget, selection.ptx);
    let device = LabDevice::open(Setup { sms, budget, ptx, ..setup(device, selection.seed) })?;
    let reports = check::run(&device, &kernels, &scope)?;
    show(&format, &reports[..], check::summary)?;
    check::verdict(&reports)
}

fn matmul(arguments: &arguments::MatmulArgs, device: Option<DeviceId>) -> Result<()> {
    let &arguments::MatmulArgs { kernel, precision, alpha, beta, .. } = arguments;
    let (kernel, beta) = (kernel.at(precision)?, beta.unwrap_or_default());
    if !beta.is_zero() && arguments.c.is_none() {
        return Err(LabError::Input(format!("--beta {beta} needs --c, the array that it scales")));
    }
    let destination = Destination::new(&arguments.output)?;
    let types = [arguments.types.dtype, arguments.types.out_dtype];
    let product = Matmul::open(
        [&arguments.a, &arguments.b],
        arguments.layout,
        arguments.c.as_deref(),
        types,
    )?
    .fusing(arguments.bias.as_deref(), arguments.activation)?
    .within(arguments.triangle)?;
    let choice = device.unwrap_or_else(DeviceId::announce_default);
    let device = LabDevice::open(Setup { budget: arguments.workspace.budget, ..choice.into() })?;
    output::print(product.run(&device, kernel, alpha, beta, &destination)?)
}

fn explain(arguments: &arguments::ExplainArgs, device: Option<DeviceId>) -> Result<()> {
    let &arguments::ExplainArgs { shape, rank_k, dtype, out_dtype, batch, precision, .. } =
        arguments;
    let types = TypePair::new(dtype, out_dtype).map_err(LabError::Input)?;
    let choice = device.unwrap_or_else(|| DeviceId::detect().0);
    let setup = Setup { budget: arguments.workspace.budget, ..choice.into() };
    let layout = arguments.layout.unwrap_or(if rank_k.is_some() { Layout::NT } else { Layout::NN });
    let case = Case {
        batch,
        rank_k,
        epilogue: arguments.epilogue,
        ..Case::plain(shape, layout, types, setup.seed)
    };
    show(&arguments.format, &explain::explain(case, precision, setup)?, explain::summary)
}

fn profile(arguments: arguments::ProfileArgs, device: Option<DeviceId>) -> Result<()> {
    let arguments::ProfileArgs { subjects, all, inner_loop, product, time_limit, out, format } =
        arguments;
    let arguments::TypeArgs { dtype, out_dtype } = product.types;
    let every_rung = || (Subject::all(dtype.unwrap_or(Dtype::F32)), Depth::Table);
    let (subjects, depth) = if all { every_rung() } else { (subjects, Depth::Full) };
    let variants = profile::variants(&subjects, &product.inputs.sweeps, &product.inputs.launch())?;
    let attempt = Attempt {
        shape: Some(product.shape),
        layout: Some(product.layout),
        routine: product.routine,
        budget: TimingBudget::ShortBursts,
        ..Attempt::new(setup(device, product.inputs.seed), [dtype, out_dtype], time_limit.timeout)
    };
    let request = ProfileRequest { subjects, variants, attempt, depth, out };
    if inner_loop {
        return output::print(request.inner_loops()?);
    }
    let profile = request.run()?;
    show(&format, &profile, profile::Profile::summary)?;
    request.verdict(&profile)
}

fn call(arguments: &arguments::CallArgs, device: Option<DeviceId>) -> Result<()> {
    let arguments::CallArgs { subject, product, heuristic } = arguments;
    let variants = profile::variants(
        std::slice::from_ref(subject),
        &product.inputs.sweeps,
        &product.inputs.launch(),
    )?;
    let device = device.or(Some(DeviceId::Gpu(0)));
    let gpu = Gpu::new(LabDevice::open(setup(device, product.inputs.seed))?)?;
    let case = Case::plain(product.shape, product.layout, TypePair::F32, product.inputs.seed);
    let types = [product.types.dtype, product.types.out_dtype];
    let problem = (case, product.routine);
    output::print(profile::call::once(&gpu, subject, &variants, problem, types, *heuristic)?)
}

fn try_file(arguments: arguments::TryArgs, device: Option<DeviceId>) -> Result<()> {
    let arguments::TryArgs { file, from, inputs, shape, layout, kernels, cases, .. } = arguments;
    if let Some(kernel) = from {
        let no_rung =
            || LabError::Input("--from takes a rung of GEMM: `ladder list` names them".into());
        let rung = kernel.rung().filter(|_| !kernel.is_level2()).ok_or_else(no_rung)?;
        return output::print(source::start(rung, &file, arguments.standalone)?);
    }
    let variants = source::variants(&file, &inputs.sweeps, &inputs.launch())?;
    source::require_use_of(&inputs.launch(), &variants)?;
    let setup = setup(device, inputs.seed);
    let destination = match (setup.choice, arguments.out.as_deref()) {
        (DeviceId::Gpu(_), out) => results::destination(out, "try")?,
        (_, None) => None,
        _ => return Err(LabError::Run("--out takes timings, and the emulator has none".into())),
    };

    let arguments::TypeArgs { dtype, out_dtype } = arguments.types;
    let usual = Attempt::new(setup, [dtype, out_dtype], arguments.time_limit.timeout);
    let rungs = (!kernels.is_empty()).then_some(kernels);
    let scope = Scope::new(cases, arguments.quick);
    let attempt = Attempt { scope, shape, layout, rungs, ..usual };
    let tried = match Exercise::of(&variants[0])? {
        Some(exercise) => exercise.grade(&attempt, &variants)?,
        None => attempt.run(&variants)?,
    };
    show(&arguments.format, &tried, TryReport::summary)?;
    if let Some((results, destination)) = tried.results.as_ref().zip(destination) {
        results.save(&destination)?;
    }
    tried.verdict()
}

fn exercise(arguments: arguments::ExerciseArgs) -> Result<String> {
    let Some(exercise) = arguments.exercise else { return Ok(exercise::summary()) };
    match (arguments.file, arguments.answer) {
        _ if arguments.hint => Ok(exercise.hint.into()),
        (None, true) => exercise.answer(),
        (Some(file), true) => {
            Ok(format!("{}\n\n{}", exercise.answer()?, exercise.write(&file, true)?))
        }
        (file, false) => exercise.write(&file.unwrap_or_else(|| exercise.usual_file()), false),
    }
}
