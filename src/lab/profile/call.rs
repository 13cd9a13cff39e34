//! `ladder call`: the program that a profiler runs.

use cudarc::driver::{profiler_start, profiler_stop};

use super::request::Subject;
use crate::Precision;
use crate::lab::bench::Gpu;
use crate::lab::bench::cublas::{Baseline, Library};
use crate::lab::bench::timer::{Runner, calls_per_burst};
use crate::lab::case::{Case, Dtype, Routine, TypePair};
use crate::lab::check::Trial;
use crate::lab::device::Kernel;
use crate::lab::results::{Suite, baseline_name};
use crate::lab::user_kernel::build::Compiler;
use crate::lab::user_kernel::source::Variant;
use crate::lab::{LabError, Result};

/// Warms the card up with a burst of calls, makes one more for the profiler, and checks that one.
/// Its types are those that are named, or else the subject's usual ones.
pub fn once(
    gpu: &Gpu,
    subject: &Subject,
    variants: &[Variant],
    (plain, routine): (Case, Option<Routine>),
    [dtype, out_dtype]: [Option<Dtype>; 2],
    heuristic: Option<usize>,
) -> Result<String> {
    // It lasts until the call is made: the profiler reads a file's own headers through it.
    let compiler;
    let kernel = match (subject, heuristic) {
        (Subject::Cublas(_), _) => None,
        (_, Some(_)) => return Err(LabError::Input("--heuristic is for `cublas`".into())),
        (&Subject::Kernel(kernel), _) => Some(kernel),
        (Subject::File(_), _) => {
            compiler = Compiler::new(gpu.device.card, false)?;
            Some(load(&compiler, variants)?)
        }
    };
    let precision =
        if let &Subject::Cublas(precision) = subject { precision } else { Precision::Ieee };
    let usual = Suite::implied(None, kernel.as_slice()).usual_dtype();
    let types = TypePair::new(dtype.unwrap_or(usual), out_dtype).map_err(LabError::Input)?;
    let case = Case { types, ..plain }.or_of(routine).map_err(LabError::Input)?;
    Kernel::Auto(precision).require_case(&case)?;
    if let Some(kernel) = kernel {
        kernel.require_case(&case)?;
        if let Some(why) = kernel.user_kernel().and_then(|user| user.limits.objection(&case)) {
            return Err(LabError::Input(format!("{kernel}: {why}")));
        }
    }
    let trial = &mut Trial::new(&gpu.device, case)?;
    let (library, baseline);
    let runner = match kernel {
        Some(kernel) => Runner::Ladder(gpu.device.engine(kernel)?, case.epilogue),
        None => {
            library = Library::find_or_fetch(gpu.device.card.driver.0).map_err(LabError::Run)?;
            baseline = Baseline::new(&library, gpu, trial, precision)?;
            let methods = baseline.methods()?;
            let method = methods.iter().find(|method| method.heuristic() == heuristic);
            let count = methods.len() - 1;
            let lacking = || LabError::Input(format!("cuBLASLt has {count} heuristics for this"));
            Runner::Cublas(&baseline, *method.ok_or_else(lacking)?)
        }
    };
    let first = runner.time(gpu, trial, 1)?;
    runner.time(gpu, trial, calls_per_burst(first))?;
    trial.reset()?;

    profiler_start()?;
    runner.launch(trial)?;
    gpu.stream().synchronize()?;
    profiler_stop()?;
    let (name, error) = (kernel.map_or(baseline_name(precision), Kernel::name), trial.verify()?);
    Ok(format!("{name} computed {}, with an error of {error:.1e}", case.problem()))
}

fn load(compiler: &Compiler, variants: &[Variant]) -> Result<Kernel> {
    let [variant] = variants else {
        return Err(LabError::Input("one call takes one value for each -D".into()));
    };
    let mut build = compiler.build(variant).map_err(|why| why.in_file(&variant.label))?;
    // It may read C, and the profiler does not count the clearing.
    build.declared.clear_c();
    // SAFETY: the reader has started this process to run that kernel, and it does nothing else.
    Ok(unsafe { build.load(|_, _, _| ()) }?)
}
