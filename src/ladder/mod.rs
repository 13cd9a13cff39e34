//! The library's handle.

mod level2;
mod spread;

use std::fmt;
use std::sync::Arc;

use cudarc::driver::CudaStream;
pub use spread::Spread;

#[cfg(doc)]
use crate::Error;
use crate::backend::cuda::{Cuda, driver};
use crate::engine::Engine;
use crate::matrix::{Element, MatMut, MatRef, ProductOf, Workspace};
use crate::{Precision, Result, catalog};

/// Multiplies matrices on one CUDA stream.
///
/// A clone is cheap, and shares the stream and the pool that workspaces come from. Kernels load
/// when they are first used.
#[derive(Clone)]
pub struct Ladder {
    engine: Engine,
    stream: Arc<CudaStream>,
}

impl Ladder {
    /// A handle whose calls run on `stream`.
    ///
    /// # Errors
    /// If the driver fails or is too old.
    pub fn new(stream: Arc<CudaStream>) -> Result<Self> {
        let card = driver::describe(stream.context())?;
        let backend = Arc::new(Cuda::new(stream.clone())?);
        Ok(Self { engine: Engine::new(backend, card), stream })
    }

    /// A handle on a new stream of the GPU with this index.
    ///
    /// # Errors
    /// [`Error::NoDevice`] if there is no driver or no such GPU, where cudarc alone would panic.
    pub fn open(device: usize) -> Result<Self> {
        Self::new(driver::open(device)?.new_stream()?)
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
        let engine = self.engine.with_rung(catalog::find(name)?)?;
        Ok(Self { engine, stream: self.stream.clone() })
    }

    /// A handle that may multiply `f32` at this precision. On a card or a size where that does not
    /// pay, and for the other types, it computes at [`Precision::Ieee`].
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

    /// `C = alpha * A * B + beta * C`. To transpose an operand, pass its [`t`](MatRef::t).
    ///
    /// - Any size, layout, leading dimension and alignment will do, and every real [`Element`].
    /// - `f16` and `bf16` are multiplied on tensor cores, with sums, alpha and beta in `f32`. C
    ///   has their type, to which it is rounded once, or is `f32`.
    /// - One product with one row or one column is computed as a [`gemv`](Self::gemv).
    /// - `f64` has sums, alpha and beta in `f64`.
    /// - If C is a [batch](MatRef::batched), each of its matrices gets a product. An input is a
    ///   batch of the same count, or one matrix that serves them all.
    /// - As in BLAS, `beta = 0` never reads C, `alpha = 0` never reads A or B, and `k = 0` scales C.
    /// - The same call on the same card gives the same bits every time.
    /// - The call returns once the work is on the stream. It never synchronizes, and can be
    ///   captured in a CUDA graph, which then owns its workspace.
    /// - A workspace, if one is needed, comes from a pool that keeps its memory until the handle
    ///   and its clones are dropped.
    ///
    /// Buffers may belong to other streams of the same `CudaContext`: the call waits for their
    /// work as cudarc's own launches do. A captured call waits for nothing outside its graph,
    /// and as with any launch through cudarc, the graph holds bare addresses: keep the matrices,
    /// and a workspace of your own, for as long as it may be launched.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if the shapes or batches do not fit, C overlaps A, B or itself, a
    /// buffer belongs to another context, or the handle's rung does not [take](crate::Rung::takes)
    /// the type or is given a batch of more than 65536, which it would launch one by one;
    /// [`Error::Unsupported`] on a card before sm_80; and [`Error::OutOfMemory`] if there is no
    /// room for the workspace. C is then untouched.
    pub fn gemm<T: Element<Scalar: Into<f64>>>(
        &self,
        alpha: T::Scalar,
        a: MatRef<'_, T>,
        b: MatRef<'_, T>,
        beta: T::Scalar,
        c: MatMut<'_, impl ProductOf<T>>,
    ) -> Result<()> {
        let (alpha, beta) = (alpha.into(), beta.into());
        self.engine.gemm(alpha, a.into(), b.into(), beta, c.into(), None).map(drop)
    }

    /// [`gemm`](Self::gemm) with the caller's own workspace, so that the call allocates nothing.
    ///
    /// # Errors
    /// As for `gemm`, and if the workspace overlaps a matrix or is smaller than
    /// [`workspace_bytes`](Self::workspace_bytes).
    pub fn gemm_with<T: Element<Scalar: Into<f64>>>(
        &self,
        alpha: T::Scalar,
        a: MatRef<'_, T>,
        b: MatRef<'_, T>,
        beta: T::Scalar,
        c: MatMut<'_, impl ProductOf<T>>,
        workspace: Workspace<'_>,
    ) -> Result<()> {
        let (alpha, beta) = (alpha.into(), beta.into());
        self.engine.gemm(alpha, a.into(), b.into(), beta, c.into(), Some(workspace)).map(drop)
    }

    /// The workspace that a product of these views needs, for any alpha and beta. It depends on
    /// their layout and alignment, and is at most the size of A plus B, padded to whole tiles,
    /// plus 64 MiB. At [`Precision::Split`], A and B count twice.
    ///
    /// # Errors
    /// As for [`gemm`](Self::gemm).
    pub fn workspace_bytes<T: Element<Scalar: Into<f64>>>(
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
        let Engine { rung, precision, .. } = &self.engine;
        f.debug_struct("Ladder")
            .field("device", &device)
            .field("rung", rung)
            .field("precision", precision)
            .finish()
    }
}
