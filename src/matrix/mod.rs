//! Checked views of matrices in GPU memory.

mod buffer;
mod element;
mod extent;
mod untyped;

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

pub(crate) use buffer::{Address, Memory, MemoryMut};
pub use buffer::{Buffer, BufferMut, Workspace};
pub use element::{Dtype, Element, ProductOf};
pub use extent::Extent;
#[cfg(feature = "lab")]
pub(crate) use extent::LONGEST_SIDE;
pub(crate) use extent::{Lines, Order};
pub use untyped::{AnyMut, AnyRef};

use crate::Result;

/// A matrix that a call reads.
///
/// Element (i, j) lies `i * row_stride + j * col_stride` elements into the buffer. As in BLAS, one
/// stride is 1 and the other, the leading dimension, is at least the length of what it steps over.
/// A side has at most 2³¹ − 1 elements. Making, transposing and cutting a view move no data.
#[derive(Clone, Copy)]
pub struct MatRef<'a, T: Element> {
    pub(crate) memory: Memory<'a>,
    pub(crate) extent: Extent,
    element: PhantomData<&'a [T]>,
}

/// A matrix that a call writes. It follows the rules of [`MatRef`], and borrows its buffer
/// exclusively, so that safe code cannot pass one buffer as both input and output:
///
/// ```compile_fail,E0502
/// # use gemm_ladder::{Ladder, MatMut, MatRef};
/// # let ladder = Ladder::open(0)?;
/// let mut buffer = ladder.stream().alloc_zeros::<f32>(4)?;
/// let a = MatRef::row_major(&buffer, 2, 2)?;
/// ladder.gemm(1.0, a, a, 0.0, MatMut::row_major(&mut buffer, 2, 2)?)?;
/// # Ok::<(), gemm_ladder::Error>(())
/// ```
pub struct MatMut<'a, T: Element> {
    pub(crate) memory: MemoryMut<'a>,
    pub(crate) extent: Extent,
    element: PhantomData<&'a mut [T]>,
}

/// The methods that the two views have in common.
macro_rules! view_methods {
    ($view:ident, $memory:ident, $buffer:ty, $pointer:ty) => {
        impl<'a, T: Element> $view<'a, T> {
            /// A dense matrix at the start of `buffer`, row after row.
            ///
            /// # Errors
            /// As for [`strided`](Self::strided).
            pub fn row_major(buffer: $buffer, rows: usize, cols: usize) -> Result<Self> {
                Self::strided(buffer, rows, cols, cols, 1)
            }

            /// A dense matrix at the start of `buffer`, column after column.
            ///
            /// # Errors
            /// As for [`strided`](Self::strided).
            pub fn col_major(buffer: $buffer, rows: usize, cols: usize) -> Result<Self> {
                Self::strided(buffer, rows, cols, 1, rows)
            }

            /// A matrix at the start of `buffer` with any leading dimension, counted in elements.
            ///
            /// # Errors
            /// If the matrix does not fit the buffer, a side is too long, neither stride is 1, or
            /// rows or columns would overlap.
            pub fn strided(
                buffer: $buffer,
                rows: usize,
                cols: usize,
                row_stride: usize,
                col_stride: usize,
            ) -> Result<Self> {
                let extent = Extent::new(rows, cols, row_stride, col_stride)?;
                extent.check_fits(buffer.bytes() / size_of::<T>())?;
                Ok(Self { memory: $memory::Buffer(buffer), extent, element: PhantomData })
            }

            /// A matrix in GPU memory that something other than cudarc owns.
            ///
            /// # Errors
            /// As for [`strided`](Self::strided), and if `pointer` is null or not aligned for `T`.
            ///
            /// # Safety
            /// Every element must be memory of the GPU that runs the call, and stay so until the
            /// call has finished on its stream. Until then nothing else may write to the elements,
            /// nor read those that the call writes.
            pub unsafe fn from_raw(
                pointer: $pointer,
                rows: usize,
                cols: usize,
                row_stride: usize,
                col_stride: usize,
            ) -> Result<Self> {
                let extent = Extent::new(rows, cols, row_stride, col_stride)?;
                extent.check_address(pointer as u64, size_of::<T>())?;
                let memory = $memory::Bare(Address::Foreign(pointer as u64));
                Ok(Self { memory, extent, element: PhantomData })
            }

            /// The number of rows.
            pub fn rows(&self) -> usize {
                self.extent.rows
            }

            /// The number of columns.
            pub fn cols(&self) -> usize {
                self.extent.cols
            }

            /// The transpose.
            #[must_use]
            pub fn t(self) -> Self {
                Self { extent: self.extent.transposed(), ..self }
            }

            /// The part with these rows and columns, as in `a.submatrix(2..6, ..)`.
            ///
            /// # Errors
            /// If a range runs backwards or past the matrix.
            pub fn submatrix(
                self,
                rows: impl RangeBounds<usize>,
                cols: impl RangeBounds<usize>,
            ) -> Result<Self> {
                Ok(Self { extent: self.extent.part(rows, cols)?, ..self })
            }
        }

        impl<T: Element> fmt::Debug for $view<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($view)).field(&self.extent).finish()
            }
        }
    };
}

view_methods!(MatRef, Memory, &'a impl Buffer<T>, *const T);
view_methods!(MatMut, MemoryMut, &'a mut impl BufferMut<T>, *mut T);

impl<T: Element> MatMut<'_, T> {
    /// The same matrix for a shorter time, so that one view can serve several calls.
    pub fn reborrow(&mut self) -> MatMut<'_, T> {
        MatMut { memory: self.memory.reborrow(), extent: self.extent, element: PhantomData }
    }
}
