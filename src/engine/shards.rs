//! A matrix whose columns are distributed over several devices, and its products with a vector.
//!
//! The first device is the root. It has x and y, and on its stream a call is like any other:
//!
//! ```text
//! root    gather x --+-- its own sums ------------------------+-- add all up, in order --> y
//!                    |                                        |
//! others             +-- fetch x -- their sums -- send them --+
//! ```

use std::iter;

use super::entrance::{CallOptions, Engine};
use super::views::{MatVecArgs, locate};
use crate::backend::{Access, Allocation, Backend};
use crate::catalog::Rung;
use crate::matrix::{Address, AnyRef, Dtype, Extent, Memory, Operand, Strided};
use crate::params::BlockCyclic;
use crate::plan::level2::{self, MatVec};
use crate::plan::{Plan, Problem, Request, Work};
use crate::{Error, Result};

/// Every device sends the root a whole vector, which soon costs more than its share saves.
const MOST_DEVICES: usize = 64;

/// None leaves the choice to the planner.
type NamedKernel = Option<&'static Rung>;

/// What is behind a [`Spread`](crate::Spread), on either backend.
#[doc(hidden)]
pub struct Shards {
    /// At least one.
    shards: Vec<Shard>,
    pub rows: usize,
    pub cols: usize,
}

/// One device's columns, dense and in their order.
struct Shard {
    engine: Engine,
    distribution: BlockCyclic,
    columns: Operand,
    _memory: Box<dyn Allocation + Send + Sync>,
}

impl Shards {
    /// As [`Spread::scatter`](crate::Spread::scatter), from the bytes of the elements.
    pub fn scatter<'a>(
        engines: impl ExactSizeIterator<Item = &'a Engine>,
        (elements, dtype): (&[u8], Dtype),
        (rows, cols): (usize, usize),
        block: usize,
    ) -> Result<Self> {
        let devices = engines.len();
        if !(1..=MOST_DEVICES).contains(&devices) {
            let reason = format!("it has {devices}, and takes from 1 to {MOST_DEVICES}");
            return Err(Error::invalid("ladders", reason));
        } else if block == 0 {
            return Err(Error::invalid("block", "it is zero"));
        }
        check_length(Extent::new(rows, cols, 1, rows)?, dtype, elements)?;

        let shard = |(engine, device): (&Engine, u32)| {
            let distribution = BlockCyclic::new(block, devices as u32, device);
            let count =
                distribution.runs(if rows == 0 { 0 } else { cols }).map(|run| run.len()).sum();
            let extent = Extent::new(count, rows, rows, 1)?.transposed();
            let memory = engine.backend.keep((count * rows) as u64 * dtype.bytes())?;
            let columns = Operand { base: memory.address(), extent, dtype };
            Ok(Shard { engine: engine.clone(), distribution, columns, _memory: memory })
        };
        let all = Self { shards: engines.zip(0..).map(shard).collect::<Result<_>>()?, rows, cols };
        all.for_each_run(|backend, address, bytes| {
            // SAFETY: the run lies within its shard.
            unsafe { backend.upload(address, &elements[bytes]) }
        })?;
        Ok(all)
    }

    /// As [`Spread::gather`](crate::Spread::gather), into the bytes of the elements.
    pub fn gather(&self, elements: &mut [u8]) -> Result<()> {
        let whole = Extent::new(self.rows, self.cols, 1, self.rows)?;
        check_length(whole, self.shards[0].columns.dtype, elements)?;
        self.for_each_run(|backend, address, bytes| {
            // SAFETY: the run lies within its shard.
            unsafe { backend.download(&mut elements[bytes], address) }
        })
    }

    /// Calls `copy` with where each run of columns lies on its device, and in the whole matrix.
    fn for_each_run(
        &self,
        mut copy: impl FnMut(&dyn Backend, u64, std::ops::Range<usize>) -> Result<()>,
    ) -> Result<()> {
        for Shard { engine, distribution, columns, .. } in &self.shards {
            let (column, mut address) = (self.rows * columns.dtype.bytes() as usize, columns.base);
            for run in distribution.runs(self.cols).filter(|_| self.rows > 0) {
                copy(&*engine.backend, address, run.start * column..run.end * column)?;
                address += (run.len() * column) as u64;
            }
        }
        Ok(())
    }

    /// As [`Spread::gemv`](crate::Spread::gemv) and its kin, with the kernel that is named if one is.
    /// Returns the kernel that ran.
    pub fn multiply(&self, named: NamedKernel, args: MatVecArgs) -> Result<&'static Rung> {
        let Shard { engine: root, columns, distribution, .. } = &self.shards[0];
        let access = Access::new(root.backend.stream())?;
        let (routine, memory) = (args.routine, Memory::Bare(Address::Foreign(columns.base)));
        let mut request =
            args.with(AnyRef { memory, extent: columns.extent, dtype: columns.dtype });
        let (Request { alpha, a, b: x, beta, c: y, .. }, _claims) = locate(&access, &mut request)?;
        let problem = MatVec::new(routine, (self.rows, self.cols), (alpha, a, x), (beta, y))?;
        let kernel = level2::kernel_for(named, &MatVec { distribution: *distribution, ..problem })?;
        // SAFETY: the plans keep to the shards, and to the views, whose memory is claimed.
        unsafe {
            if self.shards.len() == 1 || problem.work() != Work::Multiply {
                self.shards[0].run(named, problem)?;
            } else {
                self.share_out(named, kernel, problem)?;
            }
        }
        Ok(kernel)
    }

    /// # Safety
    /// The problem's vectors must be the root's memory until its stream has done the work.
    unsafe fn share_out(
        &self,
        named: NamedKernel,
        kernel: &'static Rung,
        problem: MatVec,
    ) -> Result<()> {
        let (root, others) = (&self.shards[0], &self.shards[1..]);
        let (Engine { backend, card, .. }, outputs) = (&root.engine, problem.outputs());
        let (x, _x_memory) =
            scratch(&**backend, Extent::column(problem.x.column.extent.rows)?, problem.a.dtype)?;
        let all = Extent::new(self.shards.len(), outputs, outputs, 1)?;
        let (sums, _sums_memory) = scratch(&**backend, all, problem.a.dtype.accumulator())?;
        let share = |shard: &Shard| -> Result<MatVec> {
            let extent = Extent::column(outputs)?.at(shard.distribution.device as usize * outputs);
            let [x, y] = [x, Operand { extent, ..sums }].map(Strided::forwards);
            let &Shard { columns: a, distribution, .. } = shard;
            Ok(MatVec { alpha: 1.0.into(), a, x, beta: 0.0.into(), y, distribution, ..problem })
        };

        // SAFETY: the caller vouches for x and y. The scratch is freed on the root's stream, after
        // that has waited for every other.
        unsafe {
            root.engine.run(&mut Plan::gathering(kernel, &problem, x, card)?)?;
            let started = others
                .iter()
                .try_for_each(|shard| shard.help(&**backend, named, share(shard)?))
                .and_then(|()| root.run(named, share(root)?));
            // Whatever has failed, the work that did start is using the scratch.
            let joined = others.iter().map(|shard| backend.wait_for(&*shard.engine.backend));
            joined.fold(started, Result::and)?;
            root.engine.run(&mut Plan::summing(kernel, &problem, sums, card)?)
        }
    }
}

impl Shard {
    /// # Safety
    /// The problem's vectors must be this device's memory until it has done the work.
    unsafe fn run(&self, rung: NamedKernel, problem: MatVec) -> Result<()> {
        let (engine, options) = (Engine { rung, ..self.engine.clone() }, CallOptions::default());
        let (access, only) = (Access::new(engine.backend.stream())?, Problem::MatVec(problem));
        // SAFETY: the shard is freed on this stream, and the caller vouches for the rest.
        unsafe { engine.start(&access, iter::once(only).map(Ok), options, |_| Ok(())) }.map(drop)
    }

    /// Computes a share whose dense x and y lie on the root, once the root's work so far is done.
    ///
    /// # Safety
    /// They must stay there until this device has done the work.
    unsafe fn help(&self, root: &dyn Backend, named: NamedKernel, share: MatVec) -> Result<()> {
        let backend = &*self.engine.backend;
        backend.wait_for(root)?;
        let [far_x, far_y] = [share.x.column, share.y.column];
        let (x, _x_memory) = scratch(backend, far_x.extent, far_x.dtype)?;
        let (y, _y_memory) = scratch(backend, far_y.extent.at(0), far_y.dtype)?;
        // SAFETY: each copy is between two vectors of one size. The near ones are freed in stream
        // order, and the caller vouches for the far ones.
        unsafe {
            backend.copy((backend, x.address()), (root, far_x.address()), x.bytes() as u64)?;
            self.run(named, MatVec { x: Strided::forwards(x), y: Strided::forwards(y), ..share })?;
            backend.copy((root, far_y.address()), (backend, y.address()), y.bytes() as u64)
        }
    }
}

/// A dense matrix, for the work that is started while its memory is held.
fn scratch(
    backend: &dyn Backend,
    extent: Extent,
    dtype: Dtype,
) -> Result<(Operand, Box<dyn Allocation + '_>)> {
    let memory = backend.allocate(extent.span() as u64 * dtype.bytes())?;
    Ok((Operand { base: memory.address(), extent, dtype }, memory))
}

fn check_length(Extent { rows, cols, .. }: Extent, dtype: Dtype, elements: &[u8]) -> Result<()> {
    let (has, needs) = (elements.len() / dtype.bytes() as usize, rows * cols);
    let reason = || format!("it has {has}, but a {rows}x{cols} matrix has {needs}");
    (has == needs).then_some(()).ok_or_else(|| Error::invalid("elements", reason()))
}
