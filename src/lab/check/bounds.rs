//! How far a right product may be from the exact one, with or without a fused function.

use super::expected::Expected;
use crate::backend::{Region, argument};
use crate::lab::Result;
use crate::lab::case::{Case, Dtype, Shape};
use crate::lab::device::{DeviceArray, LabDevice, UserKernel, filled};
use crate::module::Entry;
use crate::{Precision, plan};

/// The unit roundoff of f32, 2^-24.
pub const U: f64 = f32::EPSILON as f64 / 2.0;

/// That of f64, 2^-53.
pub const U64: f64 = f64::EPSILON / 2.0;

/// The least float, 2^-149, which each term may lose by underflow.
pub const LEAST: f64 = f32::from_bits(1) as f64;

/// Of |A|·|B|, for an element of a split product. `docs/split.md` proves it.
const SPLIT_PROMISED: f64 = 2e-6;

/// What rounding both inputs to TF32's 11 bits can do to a term.
const TF32_INPUTS: f64 = 2.0 / 2048.0;

/// What an element's bound is a fraction of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ErrorScale {
    /// ‖row of A‖·‖column of B‖, which costs nothing, and serves for uniform data.
    Norms,
    /// Its element of |A|·|B|, which takes a second reference product.
    Magnitudes,
}

#[derive(Clone, Copy)]
pub struct Bounds {
    pub scale: ErrorScale,
    pub element: f64,
    /// For the whole, as a fraction of its norm.
    pub norm: f64,
}

impl ErrorScale {
    pub fn of(case: &Case, precision: Precision) -> Self {
        let is_general = case.data.is_hard() || precision == Precision::Split;
        if is_general { Self::Magnitudes } else { Self::Norms }
    }
}

impl Bounds {
    pub fn new(case: &Case, precision: Precision) -> Self {
        // Each part of a complex sum has twice the terms.
        let (k, is_hard) = ((case.shape.k * case.types.input.parts()) as f64, case.data.is_hard());
        // Tensor cores cut each sum towards zero, by up to 2 units for each 8 or 16 of k, so their
        // errors add up where those of rounding cancel. Summing in f16 gives over 8000 units of the
        // norm from k = 64 on.
        let cut = |per_unit: f64| (U * (32.0 + k.sqrt()), U * (4.0 + k / per_unit));
        let (element, norm) = match (precision, case.types.input) {
            (Precision::Split, _) => (SPLIT_PROMISED, 8.0 * U),
            (Precision::Tf32, _) if is_hard => (TF32_INPUTS + U * (8.0 + k), 0.0),
            (Precision::Tf32, _) => (TF32_INPUTS + cut(4.0).0, TF32_INPUTS + cut(4.0).1),
            (Precision::Ieee, _) if is_hard => ((U * k).exp_m1(), 0.0),
            (Precision::Ieee, Dtype::F16 | Dtype::Bf16) => cut(8.0),
            // k roundings make k units at worst. On data of mixed signs they make about 0.3
            // whatever k is, and under 10 among 10^9 elements. Of the norm they make about 0.3·√k
            // units, where TF32 gives over 4000 whatever k is.
            (Precision::Ieee, Dtype::F32 | Dtype::C32) => (U * k.min(32.0), U * (2.0 + k.sqrt())),
            // Likewise, and the reference has been rounded to f64 too.
            (Precision::Ieee, Dtype::F64 | Dtype::C64) => {
                (U64 * (2.0 + k.min(32.0)), U64 * (4.0 + k.sqrt()))
            }
        };
        // On other data, the norm of a product can be as small as its terms care to cancel.
        let norm = if is_hard { f64::INFINITY } else { norm };
        Self { scale: ErrorScale::of(case, precision), element, norm }
    }
}

/// The function may round this often, and differently in the kernel than on its own.
const ROUNDINGS: f64 = 4.0;

/// For each element, the function of the right product, and of the least and the most that would
/// pass for it. The device computes them, with the kernel's own function.
pub struct FusedBounds<'a> {
    expected: &'a Expected,
    values: Vec<[f32; 3]>,
}

impl<'a> FusedBounds<'a> {
    pub fn new(
        device: &LabDevice,
        kernel: &'static UserKernel,
        unfused: &'static Entry,
        expected: &'a Expected,
    ) -> Result<Self> {
        let Case { batch, shape: Shape { m, n, .. }, .. } = expected.case;
        let mut values = filled(batch * m * n, [0.0; 3])?;
        for (index, bracket) in values.iter_mut().enumerate() {
            let (right, tolerance) = expected.element(index / n / m, index / n % m, index % n);
            *bracket = [right, right - tolerance, right + tolerance].map(|value| value as f32);
        }

        let buffer = DeviceArray::copy_of(device, Dtype::F32, values.as_flattened())?;
        let (address, count) = (buffer.address(), values.as_flattened().len() as u64);
        let backend = device.backend()?;
        let image = plan::image_of(&kernel.rung, &device.card)?;
        let regions = [Region::dense::<f32>(c"the function's arguments", address, 1, count)];
        let arguments = &mut [argument(&address), argument(&count)];
        // SAFETY: FUSES in `kernels/lab/try.h` takes these arguments and any grid, the buffer
        // outlives the download below, and making the backend made the context current.
        unsafe { backend.launch(image, unfused, device.card.sms, arguments, &regions) }?;
        buffer.download(0, values.as_flattened_mut())?;
        Ok(Self { expected, values })
    }

    /// The right value, and how far from it a result may be.
    pub fn at(&self, batch_index: usize, row: usize, col: usize) -> (f64, f64) {
        let [right, one_end, other_end] =
            self.values[self.expected.index(batch_index, row, col)].map(f64::from);
        let reach = (one_end - right).abs().max((other_end - right).abs());
        let size = self.expected.element(batch_index, row, col).0.abs() + right.abs();
        (right, reach + ROUNDINGS * U * size)
    }
}
