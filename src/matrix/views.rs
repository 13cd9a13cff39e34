//! The typed views of matrices.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::{Address, Buffer, BufferMut, Element, Extent, Memory, MemoryMut};
use crate::{Error, Result};

/// A matrix that a call reads, or a [batch](Self::batched) of them.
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
            /// As for [`strided`](Self::strided), and if `pointer` is null or not aligned to the
            /// size of `T`.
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
                // SAFETY: the caller vouches for the one matrix.
                unsafe { Self::from_raw_batched(pointer, rows, cols, row_stride, col_stride, 1, 0) }
            }

            /// `count` matrices as for [`from_raw`](Self::from_raw), `stride` elements apart.
            ///
            /// # Errors
            /// As for `from_raw`, and if `count` is past 2³¹ − 1.
            ///
            /// # Safety
            /// As for `from_raw`, for every matrix.
            pub unsafe fn from_raw_batched(
                pointer: $pointer,
                rows: usize,
                cols: usize,
                row_stride: usize,
                col_stride: usize,
                count: usize,
                stride: usize,
            ) -> Result<Self> {
                let extent = Extent::new(rows, cols, row_stride, col_stride)?;
                let extent = extent.batched(count, stride)?;
                extent.check_address("pointer", pointer as u64, size_of::<T>())?;
                let memory = $memory::Bare(Address::Foreign(pointer as u64));
                Ok(Self { memory, extent, element: PhantomData })
            }

            /// `count` matrices of one shape, each where its entry of `pointers` says, as in cuBLAS's
            /// `gemmBatched`. That array lies in GPU memory too, and only the GPU reads it, once the
            /// call runs. So earlier work on the stream may still be writing it.
            ///
            /// # Errors
            /// As for [`strided`](Self::strided), and if `pointers` is null or not aligned to 8 bytes, or
            /// `count` is past 2³¹ − 1.
            ///
            /// # Safety
            /// As for [`from_raw`](Self::from_raw), for the array and for every matrix. The call cannot
            /// check the entries: each must be aligned to the size of `T`, and a matrix that the call
            /// writes must share no element with any other.
            pub unsafe fn from_pointers(
                pointers: *const $pointer,
                rows: usize,
                cols: usize,
                row_stride: usize,
                col_stride: usize,
                count: usize,
            ) -> Result<Self> {
                let extent = Extent::new(rows, cols, row_stride, col_stride)?;
                let extent = extent.through_pointers(count)?;
                extent.check_address("pointers", pointers as u64, size_of::<T>())?;
                let memory = $memory::Bare(Address::Foreign(pointers as u64));
                Ok(Self { memory, extent, element: PhantomData })
            }

            /// A batch of `count` matrices like this one, which is the first, each `stride`
            /// elements after the one before. It replaces any batch that the view was.
            ///
            /// The matrices of an input may overlap, and a stride of 0 repeats one. Those of an
            /// output may interleave, but a call refuses them if they share an element.
            ///
            /// ```no_run
            /// # use gemm_ladder::{Ladder, MatMut, MatRef};
            /// # let ladder = Ladder::open(0)?;
            /// // 512 tokens, each with 8 heads of 64 side by side.
            /// let tokens = ladder.stream().alloc_zeros::<f32>(512 * 8 * 64)?;
            /// let mut scores = ladder.stream().alloc_zeros::<f32>(8 * 512 * 512)?;
            /// let heads = MatRef::strided(&tokens, 512, 64, 8 * 64, 1)?.batched(8, 64)?;
            /// let c = MatMut::row_major(&mut scores, 512, 512)?.batched(8, 512 * 512)?;
            /// ladder.gemm(0.125, heads, heads.t(), 0.0, c)?;
            /// # Ok::<(), gemm_ladder::Error>(())
            /// ```
            ///
            /// # Errors
            /// If `count` is past 2³¹ − 1, or the batch does not fit the buffer. A view of a raw
            /// pointer has only the matrices that it was made with: for more, use
            /// [`from_raw_batched`](Self::from_raw_batched). One of an array of pointers has no stride.
            pub fn batched(self, count: usize, stride: usize) -> Result<Self> {
                if self.extent.has_pointers() {
                    return Err(Error::invalid("stride", "an array of pointers has none"));
                }
                let extent = self.extent.batched(count, stride)?;
                match self.memory.bytes() {
                    Some(bytes) => extent.check_fits(bytes / size_of::<T>())?,
                    None if self.extent.has_all_of(&extent) => {}
                    None => {
                        let reason = format!(
                            "{count} matrices with stride {stride} reach memory that this raw view \
                             was not made with: use from_raw_batched"
                        );
                        return Err(Error::invalid("count", reason));
                    }
                }
                Ok(Self { extent, ..self })
            }

            /// The number of matrices: 1 unless it is [`batched`](Self::batched).
            pub fn batch(&self) -> usize {
                self.extent.batch
            }

            /// The number of rows.
            pub fn rows(&self) -> usize {
                self.extent.rows
            }

            /// The number of columns.
            pub fn cols(&self) -> usize {
                self.extent.cols
            }

            /// The transpose of each matrix.
            #[must_use]
            pub fn t(self) -> Self {
                Self { extent: self.extent.transposed(), ..self }
            }

            /// The part of each matrix with these rows and columns, as in `a.submatrix(2..6, ..)`.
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

#[cfg(test)]
mod tests {
    use super::*;

    fn raw(address: usize, count: usize, stride: usize) -> Result<MatRef<'static, f64>> {
        // SAFETY: no call gets the view.
        unsafe { MatRef::from_raw_batched(address as *const f64, 3, 4, 4, 1, count, stride) }
    }

    #[test]
    fn safe_code_cannot_widen_a_raw_view() {
        let [none, one, five] = [0, 1, 5].map(|count| raw(4096, count, 20).unwrap());
        for (view, count, stride) in [(one, 9, 0), (one, 1, 7), (five, 3, 40), (five, 0, 1)] {
            assert_eq!(view.batched(count, stride).unwrap().batch(), count);
        }
        let shrunk = five.submatrix(..1, ..1).unwrap();
        for (view, count, stride) in
            [(none, 1, 0), (one, 2, 1), (five, 6, 20), (five, 2, 12), (shrunk, 2, 1)]
        {
            let refusal = view.batched(count, stride).unwrap_err().to_string();
            assert!(refusal.contains("use from_raw_batched"), "{refusal}");
        }
    }

    #[test]
    fn a_raw_batch_must_lie_in_the_address_space() {
        assert!(raw(0, 0, 12).is_ok() && raw(0, 1, 12).is_err() && raw(4100, 1, 12).is_err());
        assert!(raw(4096, 1 << 30, 1 << 29).is_ok() && raw(4096, 1 << 30, 1 << 31).is_err());
    }
}
