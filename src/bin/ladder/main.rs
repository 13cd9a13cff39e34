//! The `ladder` command: parses arguments, calls the lab, and prints.

mod arguments;

use std::process::ExitCode;

use arguments::{Arguments, Command, Format, Inputs, Selection};
use clap::Parser;
use gemm_ladder::lab::bench::suite::{self, Changes, Suite};
use gemm_ladder::lab::bench::{Bench, Effort, Gpu, untimed};
use gemm_ladder::lab::case::Case;
use gemm_ladder::lab::check::{self, Scope};
use gemm_ladder::lab::destination::Destination;
use gemm_ladder::lab::device::{Choice, Device, Setup};
use gemm_ladder::lab::kernel::Kernel;
use gemm_ladder::lab::matmul::Matmul;
use gemm_ladder::lab::profile::ncu::Depth;
use gemm_ladder::lab::profile::{self, Request, Subject};
use gemm_ladder::lab::types::{Dtype, Types};
use gemm_ladder::lab::user_kernel::standing::Standings;
use gemm_ladder::lab::user_kernel::{Attempt, source, worker};
use gemm_ladder::lab::{Failure, Result, doctor, explain, list, output, report, results};

fn main() -> ExitCode {
    let Arguments { command, device } = Arguments::parse();
    let outcome = match command {
        Command::List(format) => show(&format, &list::listings()[..], list::summary),
        Command::Bench(arguments) => bench(arguments, device),
        Command::Check(arguments) => check(arguments, device),
        Command::Matmul(arguments) => matmul(&arguments, device),
        Command::Profile(arguments) => profile(arguments, device),
        Command::Call(arguments) => call(&arguments, device),
        Command::Try(arguments) => try_own(arguments, device),
        Command::Explain(arguments) => explain(&arguments, device),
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

fn selected(device: Option<Choice>, selection: &Selection) -> Setup {
    let choice = device.unwrap_or_else(Choice::announce_default);
    Setup { ptx: selection.ptx, seed: selection.seed, ..choice.into() }
}

fn bench(arguments: arguments::Bench, device: Option<Choice>) -> Result<()> {
    let arguments::Bench {
        shapes,
        layouts,
        batches,
        routines,
        devices,
        dtypes,
        out_dtype,
        data,
        selection,
        out,
        format,
        ..
    } = arguments;
    let (kernels, precision) = (selection.kernels()?, selection.precision.map(Into::into));
    let seed = selection.seed;
    let changes = Changes {
        shapes,
        layouts,
        batches,
        dtypes,
        out_dtype,
        data,
        precision,
        kernels,
        routines,
        devices,
        seed,
    };
    // For the suites that take no changes.
    let fixed = |name: &str| {
        if !changes.are_none() {
            let why =
                format!("the suite `{name}` has its own shapes, layouts, types, data and kernels");
            return Err(Failure::Input(why));
        }
        let gpu = Gpu::new(Device::open(selected(device, &selection))?)?;
        Ok((results::destination(out.as_deref(), name)?, Bench::new(gpu, Dtype::F32)?))
    };
    let suite = match arguments.suite {
        None => changes.suite(),
        Some(arguments::Suite::Fp32) => Suite::Fp32,
        Some(arguments::Suite::Half) => Suite::Half,
        Some(arguments::Suite::Split) => Suite::Split,
        Some(arguments::Suite::Shapes) => Suite::Shapes,
        Some(arguments::Suite::Batched) => Suite::Batched,
        Some(arguments::Suite::Tall) => Suite::Tall,
        Some(arguments::Suite::Sweep) => Suite::Sweep,
        Some(arguments::Suite::Level2) => Suite::Level2,
        Some(arguments::Suite::Accuracy) => {
            let (destination, mut bench) = fixed("accuracy")?;
            bench.effort = Effort::Hasty;
            return bench.run(&suite::accuracy(), |_, _| Ok(()))?.finish(destination, format.json);
        }
        Some(arguments::Suite::Pitfalls) => {
            let (destination, bench) = fixed("pitfalls")?;
            return bench.pitfalls()?.finish(destination, format.json);
        }
    };
    let jobs = suite.jobs_with(&changes)?;
    let device = Device::open(selected(device, &selection))?;
    // A script that asks for results must not be given recorded ones, or none.
    if device.is_emulator() && !format.json && out.is_none() {
        return untimed::run(&device, &jobs[0].kernels);
    }
    let gpu = Gpu::new(device)?;
    let destination = results::destination(out.as_deref(), suite.name())?;
    Bench::for_suite(gpu, suite)?.run(&jobs, |_, _| Ok(()))?.finish(destination, format.json)
}

fn check(arguments: arguments::Check, device: Option<Choice>) -> Result<()> {
    let arguments::Check { selection, cases, quick, sms, workspace, format } = arguments;
    let scope = match (cases.is_empty(), quick) {
        (false, _) => Scope::Only(cases),
        (true, true) => Scope::Quick,
        (true, false) => Scope::Full,
    };
    let mut kernels = selection.kernels()?;
    if kernels.is_empty() {
        kernels = Kernel::all();
        kernels.retain(|rung| selection.precision.is_none_or(|own| rung.precision() == own.into()));
    }
    let device =
        Device::open(Setup { sms, budget: workspace.budget, ..selected(device, &selection) })?;
    let reports = check::run(&device, &kernels, &scope)?;
    show(&format, &reports[..], check::summary)?;
    check::verdict(&reports)
}

fn matmul(arguments: &arguments::Matmul, device: Option<Choice>) -> Result<()> {
    let &arguments::Matmul { kernel, precision, alpha, beta, .. } = arguments;
    let (kernel, beta) = (kernel.at(precision.map(Into::into))?, beta.unwrap_or(0.0));
    if beta != 0.0 && arguments.c.is_none() {
        return Err(Failure::Input(format!("--beta {beta} needs --c, the array that it scales")));
    }
    let destination = Destination::new(&arguments.output)?;
    let types = [arguments.types.dtype, arguments.types.out_dtype];
    let product = Matmul::open(&arguments.a, &arguments.b, arguments.c.as_deref(), types)?;
    let choice = device.unwrap_or_else(Choice::announce_default);
    let device = Device::open(Setup { budget: arguments.workspace.budget, ..choice.into() })?;
    output::print(product.run(&device, kernel, alpha, beta, &destination)?)
}

fn explain(arguments: &arguments::Explain, device: Option<Choice>) -> Result<()> {
    let &arguments::Explain { shape, layout, dtype, out_dtype, batch, precision, .. } = arguments;
    let types = Types::new(dtype, out_dtype).map_err(Failure::Input)?;
    let setup = Setup { budget: arguments.workspace.budget, ..device.unwrap_or_default().into() };
    let case = Case { batch, ..Case::plain(shape, layout, types, setup.seed) };
    show(&arguments.format, &explain::explain(case, precision.into(), setup)?, explain::summary)
}

fn setup(device: Option<Choice>, inputs: &Inputs) -> Setup {
    Setup { seed: inputs.seed, ..device.unwrap_or_else(Choice::announce_default).into() }
}

fn profile(arguments: arguments::Profile, device: Option<Choice>) -> Result<()> {
    let arguments::Profile { subjects, all, product, patience, out, format } = arguments;
    let arguments::Types { dtype, out_dtype } = product.types;
    let (subjects, depth) = if all {
        (Subject::all(dtype.unwrap_or(Dtype::F32)), Depth::Table)
    } else {
        (subjects, Depth::Full)
    };
    let request = Request {
        variants: profile::variants(&subjects, &product.inputs.sweeps)?,
        subjects,
        setup: setup(device, &product.inputs),
        shape: product.shape,
        layout: product.layout,
        routine: product.routine,
        dtype,
        out_dtype,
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
    let case = Case::plain(product.shape, product.layout, Types::F32, product.inputs.seed);
    let types = [product.types.dtype, product.types.out_dtype];
    output::print(profile::call::once(
        &gpu,
        subject,
        &variants,
        (case, product.routine),
        types,
        *heuristic,
    )?)
}

fn try_own(arguments: arguments::Try, device: Option<Choice>) -> Result<()> {
    let arguments::Try { file, from, inputs, shape, layout, kernels, cases, .. } = arguments;
    if let Some(kernel) = from {
        let no_rung =
            || Failure::Input("--from takes a rung of GEMM: `ladder list` names them".into());
        return output::print(source::start(
            kernel.rung().filter(|_| !kernel.is_level2()).ok_or_else(no_rung)?,
            &file,
        )?);
    }
    let variants = source::variants(&file, &inputs.sweeps)?;
    let setup = setup(device, &inputs);
    let destination = match (setup.choice, arguments.out.as_deref()) {
        (Choice::Gpu(_), out) => results::destination(out, "try")?,
        (_, None) => None,
        _ => return Err(Failure::Run("--out takes timings, and the emulator has none".into())),
    };
    let (rungs, patience) = ((!kernels.is_empty()).then_some(kernels), arguments.patience.timeout);
    let arguments::Types { dtype, out_dtype } = arguments.types;
    let standings = Attempt {
        setup,
        cases,
        shape,
        layout,
        routine: None,
        dtype,
        out_dtype,
        rungs,
        is_hasty: false,
        patience,
    }
    .run(&variants)?;
    show(&arguments.format, &standings, Standings::summary)?;
    if let Some((results, destination)) = standings.results.as_ref().zip(destination) {
        results.save(&destination)?;
    }
    standings.verdict()
}
