//! One case made ready on a device, to be run by one kernel after another.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::expected::Expected;
use super::reference::Terms;
use super::stored::{GUARD, Stored, first_difference};
use super::{fused, reference};
use crate::lab::buffer::Buffer;
use crate::lab::case::{Case, Data, Shape};
use crate::lab::device::Device;
use crate::lab::kernel::Kernel;
use crate::lab::route::Route;
use crate::lab::values::{AnyMut, AnyRef, Values};
use crate::lab::{Engine, Failure, Result, filled};
use crate::matrix::Extent;
use crate::{Error, Precision, Workspace, plan};

/// Up to this many operations, the CPU computes the reference sooner than a GPU would.
const CPU_REFERENCE_FLOPS: f64 = 1e6;

const INPUTS: [&str; 2] = ["A", "B"];

pub struct Trial {
    device: Device,
    pub(crate) case: Case,
    /// Of A, B and C.
    pub(crate) extents: [Extent; 3],
    pub(crate) buffers: [Values; 3],
    inputs: [Stored; 2],
    expected: Expected,
    downloaded: Vec<f32>,
    /// Since the last reset: the kernel that was asked for, and what ran.
    suspect: (Option<Kernel>, Option<Route>),
    /// The precision whose bounds the last call must meet.
    pub(crate) arithmetic: Precision,
    /// Whether A and B are known to be as they were made. If not, a reset uploads them again.
    inputs_intact: bool,
}

impl Trial {
    pub fn new(device: &Device, case: Case) -> Result<Self> {
        // The card's memory comes first, so that a case too large is refused at once.
        let extents = extents(&case)?;
        let dtypes = case.types.each();
        let [a, b, c] =
            [0, 1, 2].map(|i| Values::zeros(device, dtypes[i], Stored::len(&extents[i])));
        let mut buffers = [a?, b?, c?];

        let random = &mut SmallRng::seed_from_u64(case.seed);
        let [a, b, c] = generate(&case, random)?;
        buffers[0].write(0, &a.memory)?;
        buffers[1].write(0, &b.memory)?;
        let product = reference_of(device, &case, [&a, &b], &buffers, Terms::Signed)?;
        Ok(Self {
            device: device.clone(),
            case,
            extents,
            buffers,
            downloaded: filled(c.memory.len(), 0.0)?,
            expected: Expected::new(case, &a, &b, c, product)?,
            inputs: [a, b],
            suspect: (None, None),
            arithmetic: Precision::Ieee,
            inputs_intact: true,
        })
    }

    /// The elements of memory that a case takes.
    pub fn elements(case: &Case) -> Result<f64> {
        Ok(extents(case)?.iter().map(|extent| Stored::len(extent) as f64).sum())
    }

    /// Runs the case from a fresh output, and returns the error of a right result. The workspace
    /// starts as NaN, since a pool's could still hold the right values of an earlier call.
    pub fn check(&mut self, engine: &Engine) -> Result<f64> {
        self.reset()?;
        let [a, b, c] = [0, 1, 2].map(|i| self.buffers[i].view(self.extents[i]));
        let bytes = engine.workspace_bytes(a?, b?, c?)?;
        // Either half of it is a NaN in each 16-bit type too.
        let marker = f32::from_bits(0x7fd3_7fd3);
        let mut values = filled(GUARD + bytes.div_ceil(size_of::<f32>()) + GUARD, marker)?;
        let scratch = Buffer::holding(&self.device, &values)?;

        let start = scratch.address() as usize + GUARD * size_of::<f32>();
        // SAFETY: the bytes lie within `scratch`, which is freed only after the call's work.
        let workspace = unsafe { Workspace::from_raw(start as *mut u8, bytes) }?;
        self.call(engine, |call| engine.gemm_observed(call, Some(workspace)))?;
        for (side, start) in [("before", 0), ("after", values.len() - GUARD)] {
            scratch.read(start, &mut values[..GUARD])?;
            if first_difference(&[marker; GUARD], &values[..GUARD]).is_some() {
                return Err(
                    self.failure(&format!("it wrote to the guard zone {side} the workspace"))
                );
            }
        }
        self.judge()
    }

    /// Puts the matrices back as they were before any call, and waits until they are.
    pub fn reset(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.inputs_intact) {
            for (buffer, input) in self.buffers.iter_mut().zip(&self.inputs) {
                buffer.write(0, &input.memory)?;
            }
        }
        self.suspect = (None, None);
        self.buffers[2].write(0, &self.expected.c.memory)
    }

    /// Makes the call as a user would, with a workspace from the pool.
    pub fn launch(&mut self, engine: &Engine) -> Result<()> {
        self.call(engine, |(alpha, a, b, beta, c)| {
            engine.gemm(alpha, a, b, beta, c, None).map(Route::of)
        })
    }

    /// The same, and learns its path, for which it may have to wait.
    pub fn launch_observed(&mut self, engine: &Engine) -> Result<()> {
        self.call(engine, |call| engine.gemm_observed(call, None))
    }

    fn call(
        &mut self,
        engine: &Engine,
        gemm: impl FnOnce((f64, AnyRef, AnyRef, f64, AnyMut)) -> crate::Result<Route>,
    ) -> Result<()> {
        let ([a, b, c], Case { alpha, beta, .. }) = (&mut self.buffers, self.case);
        let (a, b) = (a.view(self.extents[0])?, b.view(self.extents[1])?);
        let ran = gemm((alpha.into(), a, b, beta.into(), c.view_mut(self.extents[2])?));
        self.suspect = (Some(engine.kernel), ran.as_ref().ok().copied());
        self.arithmetic = self.route().map_or(Precision::Ieee, |route| route.arithmetic());
        match ran {
            Err(Error::Emulator(fault)) => Err(self.failure(&fault)),
            other => Ok(other.map(drop)?),
        }
    }

    /// Of the last call since the last reset.
    pub fn route(&self) -> Option<Route> {
        self.suspect.1
    }

    /// For A and B as they were made.
    fn hold_to(&mut self, precision: Precision) -> Result<()> {
        if self.expected.lacks_magnitudes(precision) {
            let inputs = self.inputs.each_ref();
            self.expected.magnitudes =
                reference_of(&self.device, &self.case, inputs, &self.buffers, Terms::Absolute)?;
        }
        self.expected.hold_to(precision);
        Ok(())
    }

    /// Of the plain product that was last judged: the largest error of an element, less what
    /// underflow may lose, as a fraction of |A|·|B|.
    pub fn worst_ratio(&mut self) -> Result<f64> {
        self.hold_to(Precision::Split)?;
        Ok(self.expected.worst_ratio(&self.downloaded))
    }

    /// Waits for the call, and compares all the memory of A, B and C. Returns ‖C − C64‖ / ‖C64‖.
    pub fn judge(&mut self) -> Result<f64> {
        // The room for C serves for the inputs first, a part at a time.
        let part = self.downloaded.len();
        for ((input, buffer), name) in self.inputs.iter().zip(&self.buffers).zip(INPUTS) {
            for start in (0..input.memory.len()).step_by(part) {
                let now = &mut self.downloaded[..part.min(input.memory.len() - start)];
                buffer.read(start, now)?;
                if let Some(index) = input.first_change(start, now) {
                    return Err(self.failure(&format!("it wrote to {}", input.locate(name, index))));
                }
            }
        }
        self.inputs_intact = true;
        self.hold_to(self.arithmetic)?;
        self.buffers[2].read(0, &mut self.downloaded)?;
        let own = self.suspect.0.and_then(Kernel::own);
        let verdict = match own.and_then(|own| Some((own, own.unfused.as_ref()?))) {
            None => self.expected.judge(&self.downloaded, self.tile()),
            Some((own, unfused)) => {
                let brackets = fused::Brackets::new(&self.device, own, unfused, &self.expected)?;
                self.expected
                    .compare(&self.downloaded, self.tile(), |row, col| brackets.at(row, col))
            }
        };
        verdict.map_err(|why| self.failure(&why))
    }

    /// The elements of C, row after row, as last judged.
    pub fn output(&self) -> impl Iterator<Item = f32> {
        let (extent, Shape { m, n, .. }) = (self.extents[2], self.case.shape);
        (0..m * n).map(move |index| self.downloaded[extent.index(index / n, index % n)])
    }

    /// The rows and columns of C that one block computed. It takes a column-major C transposed.
    fn tile(&self) -> Option<[usize; 2]> {
        let geometry = plan::image_of(self.route()?.rung, &self.device.card).ok()?.geometry;
        let [down, across] = [geometry.tile_m, geometry.tile_n].map(|side| side as usize);
        Some(if self.case.c_col_major { [across, down] } else { [down, across] })
    }

    /// What went wrong in the last call, and the command that makes the same call again.
    pub(super) fn failure(&self, why: &str) -> Failure {
        let (case, setup) = (self.case, self.device.setup);
        let command = match self.suspect.0 {
            Some(kernel) => format!("{} --case {case} {setup}", kernel.command()),
            None => format!(
                "bench --shape {} --layout {} {} --data {} --precision {} {setup}",
                case.shape,
                case.layout,
                case.types.options(),
                case.data,
                self.arithmetic
            ),
        };
        Failure::Run(format!("{why}\n  To reproduce: ladder {command}"))
    }
}

/// Empty if the call multiplies nothing. `copies` are those of the inputs on the device.
fn reference_of(
    device: &Device,
    case: &Case,
    [a, b]: [&Stored; 2],
    copies: &[Values],
    terms: Terms,
) -> Result<Vec<f64>> {
    if case.alpha == 0.0 || case.shape.m * case.shape.n == 0 {
        Ok(Vec::new())
    } else if device.is_emulator() || case.shape.flops() <= CPU_REFERENCE_FLOPS {
        reference::on_cpu(a, b, terms)
    } else {
        let random = &mut SmallRng::seed_from_u64(case.seed);
        reference::on_device(
            device,
            [(a, &copies[0]), (b, &copies[1])],
            case.types.input,
            terms,
            random,
        )
    }
}

pub(super) fn extents(case: &Case) -> Result<[Extent; 3]> {
    let (Shape { m, n, k }, [a, b, c]) = (case.shape, case.placements);
    Ok([
        Stored::extent(m, k, case.layout.a_transposed, a)?,
        Stored::extent(k, n, case.layout.b_transposed, b)?,
        Stored::extent(m, n, case.c_col_major, c)?,
    ])
}

/// A, B and C. What the call must not read is NaN.
pub(super) fn generate(case: &Case, random: &mut impl Rng) -> Result<[Stored; 3]> {
    let extents = extents(case)?;
    let mut matrix = |operand: usize, scale: f32| {
        let data = if operand == 2 && case.data.is_hard() { Data::Uniform } else { case.data };
        let (dtype, data) = (case.types.each()[operand], (scale != 0.0).then_some(data));
        Stored::new(extents[operand], dtype, operand, data, random)
    };
    Ok([matrix(0, case.alpha)?, matrix(1, case.alpha)?, matrix(2, case.beta)?])
}
