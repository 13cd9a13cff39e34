//! One case made ready on a device, to be run by one kernel after another.

use std::collections::VecDeque;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::addends::Addends;
use super::expected::Expected;
use super::extra_inputs::{ExtraInputs, Views};
use super::reference::{self, Factors, ReferenceProduct, Terms};
use super::stored::{GUARD, TestMatrix};
use super::{fused, spread, unplaced};
use crate::engine::{MatVecArgs, Shards};
use crate::lab::case::{Case, Dtype, EpilogueSpec, Routine};
use crate::lab::device::{DeviceArray, HostArray, Kernel, KernelEngine, LabDevice, Route, filled};
use crate::lab::{LabError, Result};
use crate::matrix::{Extent, Strided};
use crate::plan::{Problem, Request};
use crate::{Error, Precision, Workspace, plan};

/// Up to this many operations, the CPU computes the reference sooner than a GPU would.
const CPU_REFERENCE_FLOPS: f64 = 1e6;

/// Elements of an input that are downloaded at a time, to see that they have not changed.
const STAGED: usize = 1 << 24;

/// A NaN in every type, whichever of its bytes an element takes.
const WORKSPACE_MARKER: u32 = 0x7ff3_7ff3;

const INPUTS: [&str; 2] = ["A", "B"];

pub struct Trial {
    device: LabDevice,
    pub(crate) case: Case,
    /// The case's epilogue at first, whose inputs the trial holds.
    made_with: EpilogueSpec,
    /// Of A, B and the output.
    pub(crate) extents: [Extent; 3],
    pub(crate) buffers: [DeviceArray; 3],
    inputs: [TestMatrix; 2],
    extra_inputs: ExtraInputs,
    expected: Expected,
    /// Room for C, and for a part of an input.
    downloaded: HostArray,
    staging: HostArray,
    /// More copies of A, B and C, which rotate through `buffers`.
    spares: VecDeque<[DeviceArray; 3]>,
    /// If the case spreads A over devices: a copy for each of those, which rotate likewise.
    shards: VecDeque<Shards>,
    /// Without one, a launch takes its workspace from the pool.
    workspace: Option<DeviceArray>,
    /// Since the last reset: the kernel that was asked for, and what ran.
    last_call: (Option<Kernel>, Option<Route>),
    /// The precision whose bounds the last call must meet.
    pub(crate) arithmetic: Precision,
    /// Whether the inputs are known to be as they were made. If not, a reset uploads them again.
    inputs_intact: bool,
}

impl Trial {
    pub fn new(device: &LabDevice, case: Case) -> Result<Self> {
        // The card's memory comes first, so that a case too large is refused at once.
        let extents = extents(&case)?;
        let dtypes = case.types.each();
        let len = |i: usize| TestMatrix::len(&extents[i], dtypes[i]) / dtypes[i].parts();
        let [a, b, c] = [0, 1, 2].map(|i| DeviceArray::zeros(device, dtypes[i], len(i)));
        let mut buffers = [a?, b?, c?];

        let random = &mut SmallRng::seed_from_u64(case.seed);
        let [a, b, c] = TestMatrix::generate(&case, random)?;
        buffers[0].upload(0, &a.memory.bytes)?;
        buffers[1].upload(0, &b.memory.bytes)?;
        let product = reference_of(device, &case, [&a, &b], &buffers, Terms::Signed)?;
        let addends = Addends::generate(&case, random)?;
        let operands = [0, 1, 2].map(|i| (&buffers[i], extents[i]));
        let extra_inputs = ExtraInputs::new(device, &case, &addends, operands, random)?;
        let longest_input = a.memory.count().max(b.memory.count());
        Ok(Self {
            device: device.clone(),
            case,
            made_with: case.epilogue,
            extents,
            buffers,
            extra_inputs,
            downloaded: HostArray::zeros(c.memory.dtype, c.memory.count())?,
            staging: HostArray::zeros(a.memory.dtype, longest_input.min(STAGED))?,
            spares: VecDeque::new(),
            shards: spread::scatter(device, &case, &a)?.into_iter().collect(),
            workspace: None,
            expected: Expected::new(case, [&a, &b], c, addends, product)?,
            inputs: [a, b],
            last_call: (None, None),
            arithmetic: Precision::Ieee,
            inputs_intact: true,
        })
    }

    /// From here on, calls have this epilogue. It may differ from the one that the trial was made
    /// with by its activation, and by leaving out the bias.
    pub fn set_epilogue(&mut self, epilogue: EpilogueSpec) -> Result<()> {
        let made = self.made_with;
        let bias = epilogue.bias.and(made.bias);
        if epilogue != (EpilogueSpec { bias, activation: epilogue.activation, ..made }) {
            return Err(LabError::Run("the trial lacks the inputs of this epilogue".into()));
        }
        (self.case.epilogue, self.expected.case.epilogue) = (epilogue, epilogue);
        Ok(())
    }

    /// Of the bias's first element, if the trial was made with one.
    pub(crate) fn bias_address(&self) -> Option<u64> {
        self.extra_inputs.bias_address()
    }

    /// Runs the case from a fresh output, and returns the error of a right result. The workspace
    /// starts as NaN, since a pool's could still hold the right values of an earlier call.
    pub fn check(&mut self, engine: &KernelEngine) -> Result<f64> {
        self.reset()?;
        let bytes = self.workspace_bytes(engine)?;
        let mut values =
            filled(GUARD + bytes.div_ceil(size_of::<u32>()) + GUARD, WORKSPACE_MARKER)?;
        let scratch = DeviceArray::copy_of(&self.device, Dtype::F32, &values)?;

        let start = scratch.address() as usize + GUARD * size_of::<u32>();
        // SAFETY: the bytes lie within `scratch`, which is freed only after the call's work.
        let workspace = unsafe { Workspace::from_raw(start as *mut u8, bytes) }?;
        self.call(engine, Some(workspace), true)?;
        for (side, start) in [("before", 0), ("after", values.len() - GUARD)] {
            scratch.download(start, &mut values[..GUARD])?;
            if values[..GUARD] != [WORKSPACE_MARKER; GUARD] {
                let why = format!("it wrote to the guard zone {side} the workspace");
                return Err(self.failure(&why));
            }
        }
        self.verify()
    }

    /// That the caller may supply. Several devices take theirs from their pools.
    pub fn workspace_bytes(&self, engine: &KernelEngine) -> Result<usize> {
        if !self.shards.is_empty() {
            return Ok(0);
        } else if let Some(routine) = self.case.routine() {
            let a = self.buffers[0].view(before_op(routine, self.extents[0]))?;
            return Ok(engine.level2_workspace_bytes(routine, a)?);
        } else if !self.case.is_blas()
            || self.case.rank_k.is_some()
            || self.case.types.input.is_complex()
        {
            let problem = Problem::Gemm(unplaced::gemm(&self.case)?);
            return Ok(engine.choose(engine.settings(), None, &problem)?.workspace_bytes as usize);
        }
        let [a, b, c] = [0, 1, 2].map(|i| self.buffers[i].view(self.extents[i]));
        Ok(engine.workspace_bytes(a?, b?, c?)?)
    }

    /// From here on, launches get a workspace that is large enough for this engine too.
    pub fn keep_workspace_for(&mut self, engine: &KernelEngine) -> Result<()> {
        let len = self.workspace_bytes(engine)?.div_ceil(size_of::<f32>());
        if self.workspace.as_ref().is_none_or(|kept| kept.len < len) {
            self.workspace = Some(DeviceArray::zeros(&self.device, Dtype::F32, len)?);
        }
        Ok(())
    }

    /// Has the device hold A, B and C this many times, for [`rotate`](Self::rotate).
    pub fn keep_copies(&mut self, copies: usize) -> Result<()> {
        while self.copies() < copies {
            let matrices = [&self.inputs[0], &self.inputs[1], &self.expected.c];
            let [a, b, c] = [0, 1, 2].map(|i| {
                DeviceArray::copy_of(&self.device, self.buffers[i].dtype, &matrices[i].memory.bytes)
            });
            self.spares.push_back([a?, b?, c?]);
            self.shards.extend(spread::scatter(&self.device, &self.case, &self.inputs[0])?);
        }
        Ok(())
    }

    pub fn copies(&self) -> usize {
        1 + self.spares.len()
    }

    /// Moves on to the copy that has gone unused the longest.
    pub fn rotate(&mut self) {
        if let Some(next) = self.spares.pop_front() {
            self.spares.push_back(std::mem::replace(&mut self.buffers, next));
            self.shards.rotate_left(self.shards.len().min(1));
        }
    }

    /// Puts the matrices back as they were before any call, and waits until they are.
    pub fn reset(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.inputs_intact) {
            for (buffer, input) in self.buffers.iter_mut().zip(&self.inputs) {
                buffer.upload(0, &input.memory.bytes)?;
            }
            self.extra_inputs.restore()?;
        }
        self.last_call = (None, None);
        self.buffers[2].upload(0, &self.expected.c.memory.bytes)
    }

    /// Makes the call as a user would.
    pub fn launch(&mut self, engine: &KernelEngine) -> Result<()> {
        self.call(engine, self.kept_workspace()?, false)
    }

    /// The same, and learns its path, for which it may have to wait.
    pub fn launch_observed(&mut self, engine: &KernelEngine) -> Result<()> {
        self.call(engine, self.kept_workspace()?, true)
    }

    /// For one call.
    fn kept_workspace(&self) -> Result<Option<Workspace<'static>>> {
        let Some(buffer) = &self.workspace else { return Ok(None) };
        let bytes = buffer.len * size_of::<f32>();
        // SAFETY: the buffer has these bytes and is freed in stream order, and calls on that one
        // stream are all that use it.
        Ok(Some(unsafe { Workspace::from_raw(buffer.address() as *mut u8, bytes) }?))
    }

    fn call(
        &mut self,
        engine: &KernelEngine,
        workspace: Option<Workspace>,
        observes: bool,
    ) -> Result<()> {
        let ([a, b, c], [of_a, of_b, of_c]) = (&mut self.buffers, self.extents);
        let (scalars, routine) = (self.case.complex_scalars(), self.case.routine());
        // Where a scalar lies on the device, the host's must not be used.
        let on_device = self.case.epilogue.device_scalars;
        let [alpha, beta] = [0, 1].map(|i| if on_device[i] { f64::NAN.into() } else { scalars[i] });
        let [along_x, along_y] = self.case.level2.map_or([1; 2], |level2| level2.increments);
        let a = a.view(routine.map_or(of_a, |routine| before_op(routine, of_a)))?;
        let Views { a, b, output, epilogue } =
            self.extra_inputs.views(&self.case, [a, b.view(of_b)?], c.view_mut(of_c)?)?;
        let x = Strided { column: b, is_backwards: along_x < 0 };
        let y = Strided { column: output, is_backwards: along_y < 0 };
        let ran = if let Some((shards, routine)) = self.shards.front().zip(routine) {
            shards.multiply(engine.rung, MatVecArgs { routine, alpha, x, beta, y }).map(Route::of)
        } else {
            let request = Request {
                routine,
                alpha,
                a,
                b: x,
                beta,
                c: y,
                epilogue,
                structure: self.case.structure(),
            };
            engine.observe(request, workspace.into(), observes)
        };
        self.last_call = (Some(engine.kernel), ran.as_ref().ok().copied());
        self.arithmetic = self.route().map_or(Precision::Ieee, |route| route.arithmetic());
        match ran {
            Err(Error::Emulator(fault)) => Err(self.failure(&fault)),
            other => Ok(other.map(drop)?),
        }
    }

    /// Of the last call since the last reset.
    pub fn route(&self) -> Option<Route> {
        self.last_call.1
    }

    /// For A and B as they were made.
    fn set_precision(&mut self, precision: Precision) -> Result<()> {
        if self.expected.lacks_magnitudes(precision) {
            let inputs = self.inputs.each_ref();
            self.expected.magnitudes =
                reference_of(&self.device, &self.case, inputs, &self.buffers, Terms::Absolute)?;
        }
        self.expected.set_precision(precision);
        Ok(())
    }

    /// Of the plain product that was last verified: the largest error of an element, less what
    /// underflow may lose, as a fraction of |A|·|B|.
    pub fn worst_ratio(&mut self) -> Result<f64> {
        self.set_precision(Precision::Split)?;
        Ok(self.expected.worst_ratio(&self.downloaded))
    }

    fn verify_inputs(&mut self) -> Result<()> {
        let (size, room) = (self.staging.size(), self.staging.count());
        for ((input, buffer), name) in self.inputs.iter().zip(&self.buffers).zip(INPUTS) {
            for start in (0..input.memory.count()).step_by(room) {
                let now = &mut self.staging.bytes[..room.min(input.memory.count() - start) * size];
                buffer.download(start, now)?;
                if let Some(index) = input.first_change(start, now) {
                    return Err(self.failure(&format!("it wrote to {}", input.locate(name, index))));
                }
            }
        }
        if let Some(place) = self.extra_inputs.first_change()? {
            return Err(self.failure(&format!("it wrote to {place}")));
        }
        if let Some(shards) = self.shards.front()
            && let Some(index) = spread::first_change(shards, &self.inputs[0])?
        {
            return Err(self.failure(&format!("it wrote to {}", self.inputs[0].locate("A", index))));
        }
        Ok(())
    }

    /// Waits for the call, and compares all the memory of C, and unless the call was cuBLAS's that
    /// of the inputs. Returns ‖C − C64‖ / ‖C64‖.
    pub fn verify(&mut self) -> Result<f64> {
        self.expected.is_of_baseline = self.last_call.0.is_none();
        if !self.expected.is_of_baseline {
            self.verify_inputs()?;
        }
        self.inputs_intact = true;
        self.set_precision(self.arithmetic)?;
        self.buffers[2].download(0, &mut self.downloaded.bytes)?;
        let user = self.last_call.0.and_then(Kernel::user_kernel);
        let verdict = match user.and_then(|user| Some((user, user.unfused.as_ref()?))) {
            None => self.expected.verify(&self.downloaded, self.tile()),
            Some((user, unfused)) => {
                let bounds = fused::FusedBounds::new(&self.device, user, unfused, &self.expected)?;
                let element = |batch_index, row, col| bounds.at(batch_index, row, col);
                self.expected
                    .compare(&self.downloaded, self.tile(), element)
                    .map(|errors| errors.whole)
            }
        };
        verdict.map_err(|why| self.failure(&why))
    }

    /// The real numbers of C, matrix after matrix and row after row, as last verified.
    pub fn output(&self) -> impl Iterator<Item = f64> {
        let [m, n] = self.expected.c.sides();
        let at = move |i| self.downloaded.at(self.expected.c.index(i / n / m, i / n % m, i % n));
        (0..self.case.batch * m * n).map(at)
    }

    /// The rows and columns of C that one block computed. It takes a column-major C transposed.
    fn tile(&self) -> Option<[usize; 2]> {
        let rung = Some(self.route()?.rung).filter(|rung| rung.family.mat_vec_kind().is_none())?;
        let geometry = plan::image_of(rung, &self.device.card).ok()?.geometry;
        let [down, across] = [geometry.tile_m, geometry.tile_n].map(|side| side as usize);
        Some(if self.case.c_col_major { [across, down] } else { [down, across] })
    }

    /// What went wrong in the last call, and the command that makes the same call again.
    pub(super) fn failure(&self, why: &str) -> LabError {
        let (case, setup) = (self.case, self.device.setup);
        let (problem, Case { batch, data, .. }) = (case.as_row().options(), case);
        let batch = if batch == 1 { String::new() } else { format!(" --batch {batch}") };
        let epilogue =
            String::from_iter(case.epilogue.name().map(|name| format!(" --epilogue {name}")));
        let command = match self.last_call.0 {
            Some(kernel) => format!("{} --case {case}", kernel.command()),
            None if case.level2.is_some() => format!("bench {problem}"),
            None => format!(
                "bench {problem}{batch}{epilogue} --data {data} --precision {}",
                self.arithmetic
            ),
        };
        LabError::Run(format!("{why}\n  To reproduce: ladder {command} {setup}"))
    }
}

/// Empty if the call is of level 2 or multiplies nothing. `copies` are those of the inputs on the device.
fn reference_of(
    device: &LabDevice,
    case: &Case,
    inputs: [&TestMatrix; 2],
    copies: &[DeviceArray],
    terms: Terms,
) -> Result<ReferenceProduct> {
    let is_empty = [case.batch, case.shape.m, case.shape.n].contains(&0);
    let factors = Factors::new(case, inputs, terms);
    if case.level2.is_some() || !case.reads()[0] || is_empty {
        ReferenceProduct::empty()
    } else if device.is_emulator() || case.flops() <= CPU_REFERENCE_FLOPS {
        reference::on_cpu(factors)
    } else {
        let random = &mut SmallRng::seed_from_u64(case.seed);
        reference::on_device(device, factors, [&copies[0], &copies[1]], random)
    }
}

/// Of A itself, from that of op(A).
pub fn before_op(routine: Routine, extent: Extent) -> Extent {
    if routine.transposes() { extent.transposed() } else { extent }
}

fn extents(case: &Case) -> Result<[Extent; 3]> {
    TestMatrix::extents(&case.checked().map_err(LabError::Input)?)
}
