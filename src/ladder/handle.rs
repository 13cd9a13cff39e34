//! The library's handle.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::options::GemmOptions;
#[cfg(doc)]
use crate::Error;
use crate::backend::cuda::{Cuda, driver};
use crate::engine::Engine;
use crate::matrix::{Element, MatMut, MatRef, ProductOf, Workspace};
use crate::module::FATBINS;
use crate::plan::Request;
use crate::{Precision, Result, catalog};

/// Multiplies matrices on one CUDA stream.
///
/// A clone is cheap, and shares the stream and the pool that workspaces come from. Kernels load
/// when they are first used.
#[derive(Clone)]
pub struct Ladder {
    pub(super) engine: Engine,
    stream: Arc<CudaStream>,
}

impl Ladder {
    /// A handle whose calls run on `stream`.
    ///
    /// # Errors
    /// If the driver fails or is too old.
    pub fn new(stream: Arc<CudaStream>) -> Result<Self> {
        let card = driver::describe(stream.context())?;
        let backend = Arc::new(Cuda::new(stream.clone(), &FATBINS)?);
        Ok(Self { engine: Engine::new(backend, card), stream })
    }

    /// A handle on a new stream of the GPU with this index.
    ///
    /// # Errors
    /// [`Error::NoDevice`] if there is no driver or no such GPU, where cudarc alone would panic.
    pub fn open(device: usize) -> Result<Self> {
        let context = driver::open(device)?;
        // For a first stream cudarc would wait for the whole card, which breaks any capture on it.
        // SAFETY: the context is new, so it has no buffers whose use could go untracked.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream()?;
        // SAFETY: as above.
        unsafe { context.enable_event_tracking() };
        Self::new(stream)
    }

    /// The stream that calls run on.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// A handle that multiplies with the rung of this name, at that rung's
    /// [precision](crate::Rung::precision), and never with another. The SYMV ladder's rungs,
    /// `symv-plain`, `symv-once` and `symv-buffered`, serve [`symv`](Self::symv) and
    /// [`hemv`](Self::hemv).
    ///
    /// # Errors
    /// [`Error::UnknownRung`]; [`Error::Unsupported`] if the card cannot run it; or
    /// [`Error::InvalidArgument`] if this handle was given another precision.
    pub fn rung(&self, name: &str) -> Result<Self> {
        Ok(Self { engine: self.engine.with_rung(catalog::find(name)?)?, ..self.clone() })
    }

    /// A handle that may multiply `f32`, `f64` and their complex types at this precision. On a card, a size or
    /// a type where that does not pay or does not exist, it computes at [`Precision::Ieee`].
    ///
    /// ```no_run
    /// use gemm_ladder::{Ladder, Precision};
    ///
    /// let fast = Ladder::open(0)?.precision(Precision::Split)?;
    /// # Ok::<(), gemm_ladder::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if this handle has a [rung](Self::rung) of another precision.
    pub fn precision(&self, precision: Precision) -> Result<Self> {
        Ok(Self { engine: self.engine.with_precision(precision)?, stream: self.stream.clone() })
    }

    /// A handle whose calls take at most this many bytes of workspace. The default is a sixteenth of
    /// the card's memory.
    ///
    /// A product that would need more goes in panels, or to a kernel that needs less, down to one that
    /// needs none. That may change the order of its sums, but the same budget gives the same bits.
    ///
    /// ```no_run
    /// let frugal = gemm_ladder::Ladder::open(0)?.workspace_budget(256 << 20);
    /// # Ok::<(), gemm_ladder::Error>(())
    /// ```
    #[must_use]
    pub fn workspace_budget(&self, bytes: usize) -> Self {
        Self { engine: Engine { budget: bytes as u64, ..self.engine.clone() }, ..self.clone() }
    }

    /// `C = alpha * A * B + beta * C`. To transpose an operand, pass its [`t`](MatRef::t).
    ///
    /// - Any size, layout, leading dimension and alignment will do, and every [`Element`].
    /// - `f16` and `bf16` are multiplied on tensor cores, with sums, alpha and beta in `f32`. C
    ///   has their type, to which it is rounded once, or is `f32`.
    /// - A product with one row or one column is computed as a [`gemv`](Self::gemv), unless that is conjugated.
    /// - Unless a rung is named, no `f32` accumulator takes more than 16384 terms, and the error grows
    ///   no further with k.
    /// - `f64` has sums, alpha and beta in `f64`.
    /// - A complex type has a complex alpha and beta. To conjugate A or B, give [`gemm_ex`](Self::gemm_ex) that
    ///   [option](GemmOptions::conjugate_a).
    /// - If C is a [batch](MatRef::batched), each of its matrices gets a product. An input is a
    ///   batch of the same count, or one matrix that serves them all.
    /// - As in BLAS, `beta = 0` never reads C, `alpha = 0` never reads A or B, and `k = 0` scales C.
    /// - The same call on the same card gives the same bits every time.
    /// - The call returns once the work is on the stream. It never synchronizes, and can be
    ///   captured in a CUDA graph, which then owns its workspace.
    /// - A workspace, if one is needed, comes from a pool that keeps its memory until the handle
    ///   and its clones are dropped. It keeps to the [budget](Self::workspace_budget). If the card has
    ///   less free, the call goes on as with a lower budget.
    ///
    /// Buffers may belong to other streams of the same `CudaContext`: the call waits for their
    /// work as cudarc's own launches do. A captured call waits for nothing outside its graph,
    /// and as with any launch through cudarc, the graph holds bare addresses: keep the matrices,
    /// and a workspace of your own, for as long as it may be launched.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if the shapes or batches do not fit, C overlaps A, B or itself, a
    /// buffer belongs to another context, or the handle's rung does not [take](crate::Rung::takes)
    /// the type or is given a batch of more than 65536 that it would launch one by one, or
    /// cannot keep to the budget; [`Error::Unsupported`] on a card that has no kernel for it; and
    /// [`Error::OutOfMemory`] if there is no room for the least workspace of the handle's rung. C is then
    /// untouched.
    pub fn gemm<T: Element>(
        &self,
        alpha: T::Scalar,
        a: MatRef<'_, T>,
        b: MatRef<'_, T>,
        beta: T::Scalar,
        c: MatMut<'_, impl ProductOf<T>>,
    ) -> Result<()> {
        self.engine.gemm(T::widen(alpha), a.into(), b.into(), T::widen(beta), c.into(), None)
    }

    /// [`gemm`](Self::gemm) with the caller's own workspace, so that the call allocates nothing. One
    /// that is smaller than [`workspace_bytes`](Self::workspace_bytes) serves as the budget.
    ///
    /// # Errors
    /// As for `gemm`, and if the workspace overlaps a matrix.
    pub fn gemm_with<T: Element>(
        &self,
        alpha: T::Scalar,
        a: MatRef<'_, T>,
        b: MatRef<'_, T>,
        beta: T::Scalar,
        c: MatMut<'_, impl ProductOf<T>>,
        workspace: Workspace<'_>,
    ) -> Result<()> {
        self.engine.gemm(
            T::widen(alpha),
            a.into(),
            b.into(),
            T::widen(beta),
            c.into(),
            Some(workspace),
        )
    }

    /// `D = activation(alpha * A * B + beta * C + bias)`, with what else the [options](GemmOptions)
    /// say. C is D, unless they name another. All of it is computed in the accumulator's type and
    /// rounded once.
    ///
    /// ```no_run
    /// use gemm_ladder::{Activation, GemmOptions, Ladder, MatMut, MatRef};
    ///
    /// let ladder = Ladder::open(0)?;
    /// let x_buf = ladder.stream().clone_htod(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    /// let bias_buf = ladder.stream().clone_htod(&[-20.0f32, 1.0])?;
    /// let mut d_buf = ladder.stream().alloc_zeros::<f32>(4)?;
    ///
    /// let (x, bias) = (MatRef::row_major(&x_buf, 2, 3)?, MatRef::row_major(&bias_buf, 1, 2)?);
    /// let options = GemmOptions::new().bias(bias).activation(Activation::Relu);
    /// ladder.gemm_ex(1.0, x, x.t(), 0.0, MatMut::row_major(&mut d_buf, 2, 2)?, options)?;
    /// assert_eq!(ladder.stream().clone_dtoh(&d_buf)?, [0.0, 33.0, 12.0, 78.0]);
    /// # Ok::<(), gemm_ladder::Error>(())
    /// ```
    ///
    /// It follows the rules of [`gemm`](Self::gemm). With `alpha = 0` or `k = 0`, the rest of the formula
    /// still applies. A named rung that has no such epilogue leaves its sums in the workspace, and a
    /// second kernel ends them.
    ///
    /// # Errors
    /// As for `gemm`, and [`Error::InvalidArgument`] if the shape or the batch of an option does not
    /// fit, or D overlaps one.
    pub fn gemm_ex<T: Element, D: ProductOf<T>>(
        &self,
        alpha: T::Scalar,
        a: MatRef<'_, T>,
        b: MatRef<'_, T>,
        beta: T::Scalar,
        d: MatMut<'_, D>,
        options: GemmOptions<'_, D>,
    ) -> Result<()> {
        let plain = Request::gemm(T::widen(alpha), a.into(), b.into(), T::widen(beta), d.into());
        let request = Request { epilogue: options.epilogue, structure: options.structure, ..plain };
        self.engine.submit(request, options.workspace.into(), |_| Ok(()))
    }

    /// The workspace that a product of these views takes, for any alpha and beta. It depends on
    /// their layout and alignment, and is within the [budget](Self::workspace_budget).
    ///
    /// # Errors
    /// As for [`gemm`](Self::gemm).
    pub fn workspace_bytes<T: Element>(
        &self,
        a: MatRef<'_, T>,
        b: MatRef<'_, T>,
        c: &MatMut<'_, impl ProductOf<T>>,
    ) -> Result<usize> {
        self.engine.workspace_bytes(a.into(), b.into(), c.as_read())
    }
}

impl fmt::Debug for Ladder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = self.stream().context().ordinal();
        let Engine { rung, precision, budget, .. } = &self.engine;
        f.debug_struct("Ladder")
            .field("device", &device)
            .field("rung", rung)
            .field("precision", precision)
            .field("workspace_budget", budget)
            .finish()
    }
}
