//! What the benchmark does in place of timing, where there is only the emulator.

use crate::lab::check::{self, Scope};
use crate::lab::device::{Kernel, LabDevice};
use crate::lab::results::{self, Suite};
use crate::lab::{Result, list, output, table};

/// Checks `kernels`, and prints what the compiler made of them.
pub fn check(device: &LabDevice, kernels: &[Kernel]) -> Result<()> {
    output::print("Nothing is timed here: the emulator checks results, and has no speed.\n")?;
    let reports = check::run(device, kernels, &Scope::Full)?;
    output::print(check::summary(&reports))?;
    check::verdict(&reports)?;

    let is_chosen = |name: &str| kernels.iter().any(|kernel| kernel.name() == name);
    list::summary_of(is_chosen).map_or(Ok(()), |listings| output::print(format!("\n{listings}")))
}

/// The same, and then their recorded results.
pub fn run(device: &LabDevice, kernels: &[Kernel]) -> Result<()> {
    check(device, kernels)?;
    let is_chosen = |name: &str| kernels.iter().any(|kernel| kernel.name() == name);
    for suite in Suite::benchmarked() {
        let mut recorded = results::recorded(&suite.name())?;
        recorded.rows.retain(|row| is_chosen(&row.kernel));
        if !recorded.rows.is_empty() {
            let name = suite.name();
            let table = match suite.is_shape_suite() {
                true => format!("The suite `{name}`:\n\n{}", table::shapes::summary(&recorded)),
                false => table::headline(&recorded),
            };
            output::print(format!("\n{}\n\n{table}", results::recorded_label([&recorded])))?;
        }
    }
    Ok(())
}
