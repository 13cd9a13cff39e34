//! Refuses products that would take the emulator too long, and says what would not.

use super::kernel::Kernel;
use super::lab_device::LabDevice;
use crate::Precision;
use crate::backend::emulator::limit;
use crate::lab::case::{Case, Shape};
use crate::lab::{LabError, Result};
use crate::plan::MOST_IN_TURN;

impl LabDevice {
    /// Refuses a case, in this many elements of memory, that is too much to emulate.
    pub fn check_emulator_limit(&self, kernel: Kernel, case: &Case, elements: f64) -> Result<()> {
        let (&Case { shape, batch, .. }, dtype) = (case, case.types.input.part());
        if !self.is_emulator() {
            return Ok(());
        }
        let multiplies = case.reads()[0] || case.epilogue.device_scalars[0];
        let sizes = [shape.m, shape.n, if multiplies { shape.k } else { 0 }];
        let cost_of = |kernel: Kernel| {
            let precision = kernel.highest(&self.card, dtype).precision();
            let geometry = kernel.geometry(&self.card, dtype);
            geometry.map(|geometry| limit::Cost { geometry, dtype, precision })
        };
        // A complex product is a real one with twice the columns and twice the terms.
        let parts = case.types.input.parts();
        let real_sizes = [sizes[0], sizes[1] * parts, sizes[2] * parts];
        let share = |cost: &limit::Cost| batch as f64 * cost.share(real_sizes);
        let tile_kernels =
            || Kernel::every_tile_kernel().into_iter().filter(|kernel| kernel.takes(dtype));
        // For a batch the planner takes a tile that suits the products, as the cheapest one here does.
        let is_tiled = batch > 1 && matches!(kernel, Kernel::Auto(Precision::Ieee));
        let tiled = tile_kernels().filter(|_| is_tiled).filter_map(|kernel| cost_of(kernel).ok());
        let cheapest = tiled.min_by(|x, y| share(x).total_cmp(&share(y)));
        // The limit is in elements of f32.
        let most = limit::MOST_ELEMENTS / (dtype.bytes() as f64 / 4.0).max(1.0);
        let has_vector = kernel.rung().is_none() && batch == 1 && shape.m.min(shape.n) == 1;
        let mut remedy = "a smaller product".to_owned();
        let why = if elements > most {
            format!("its limit is {most} elements in all, and this has {elements}")
        } else if has_vector || kernel.is_level2() {
            match batch as f64 * limit::share_of_gemv(sizes) {
                ..=1.0 => return Ok(()),
                times => format!(
                    "its limit is about a minute's work, and this is {:.0} minutes'",
                    times.ceil()
                ),
            }
        } else if let Some(cost) =
            cheapest.or(Some(cost_of(kernel)?)).filter(|cost| share(cost) > 1.0)
        {
            let fits = |other: &Kernel| {
                // A remedy must not be less accurate than what was asked for.
                [Precision::Ieee, kernel.precision()].contains(&other.precision())
                    && cost_of(*other).is_ok_and(|cost| share(&cost) <= 1.0)
            };
            let rungs = Kernel::ladder(dtype).into_iter().filter(|_| batch <= MOST_IN_TURN);
            let other = rungs.chain(tile_kernels()).find(fits);
            if let Some(rung) = other.filter(|_| kernel.user_kernel().is_none()) {
                let is_same = rung.precision() == kernel.precision();
                let precision = if is_same { "" } else { " --precision ieee" };
                remedy = format!("--rung {rung}{precision}, which is within its limit");
            }
            let side = (cost.largest_cube() as f64 / (parts.pow(2) as f64).cbrt()) as usize;
            format!(
                "its limit is about a minute's work, which for {kernel} is {}, and this is {:.1} \
                 times that",
                Shape::new(side, side, side),
                (share(&cost) * 10.0).ceil() / 10.0
            )
        } else {
            return Ok(());
        };
        let what = if batch == 1 { shape.to_string() } else { format!("{batch} times {shape}") };
        Err(LabError::Input(format!(
            "{what} is too large for the emulator: {why}. Use a GPU, or {remedy}"
        )))
    }
}
