//! Checked views of vectors in GPU memory.

use super::{AnyMut, AnyRef, Buffer, BufferMut, Element, MatMut, MatRef, checked_side};
use crate::{Error, Result};

/// A vector that a call reads.
///
/// As in BLAS, its elements lie `increment` apart from the start of the memory on, and a negative
/// increment takes them in reverse: the first element is then the one that lies furthest in.
#[derive(Clone, Copy, Debug)]
pub struct VecRef<'a, T: Element>(Strided<MatRef<'a, T>>);

/// A vector that a call writes. It follows the rules of [`VecRef`], and borrows its buffer
/// exclusively.
#[derive(Debug)]
pub struct VecMut<'a, T: Element>(Strided<MatMut<'a, T>>);

/// A vector as a matrix of one column, in any of the forms that a matrix has.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Strided<M> {
    pub column: M,
    /// Whether the vector starts with the column's last element.
    pub is_backwards: bool,
}

impl<M> Strided<M> {
    pub(crate) fn forwards(column: M) -> Self {
        Self { column, is_backwards: false }
    }

    pub(crate) fn map<N>(self, convert: impl FnOnce(M) -> N) -> Strided<N> {
        Strided { column: convert(self.column), is_backwards: self.is_backwards }
    }
}

/// The column's stride, if it can be a vector.
fn stride(len: usize, increment: isize) -> Result<usize> {
    checked_side("len", len)?;
    match increment.unsigned_abs() {
        0 => Err(Error::invalid("increment", "it is zero")),
        stride => Ok(stride),
    }
}

/// The methods that the two views have in common.
macro_rules! view_methods {
    ($view:ident, $matrix:ident, $any:ident, $buffer:ty, $pointer:ty) => {
        impl<'a, T: Element> $view<'a, T> {
            /// The first `len` elements of `buffer`.
            ///
            /// # Errors
            /// As for [`strided`](Self::strided).
            pub fn new(buffer: $buffer, len: usize) -> Result<Self> {
                Self::strided(buffer, len, 1)
            }

            /// `len` elements from the start of `buffer` on, `increment` apart.
            ///
            /// # Errors
            /// If they do not fit the buffer, `len` is past 2³¹ − 1, or `increment` is zero.
            pub fn strided(buffer: $buffer, len: usize, increment: isize) -> Result<Self> {
                let column = $matrix::strided(buffer, len, 1, stride(len, increment)?, 1)?;
                Ok(Self(Strided { column, is_backwards: increment < 0 }))
            }

            /// A vector in GPU memory that something other than cudarc owns. `pointer` is its
            /// lowest address, whatever the sign of `increment`.
            ///
            /// # Errors
            /// As for [`strided`](Self::strided), and if `pointer` is null or not aligned to the
            /// size of `T`.
            ///
            /// # Safety
            /// As for [`MatRef::from_raw`].
            pub unsafe fn from_raw(
                pointer: $pointer,
                len: usize,
                increment: isize,
            ) -> Result<Self> {
                let stride = stride(len, increment)?;
                // SAFETY: the column has the elements that the caller vouches for.
                let column = unsafe { $matrix::from_raw(pointer, len, 1, stride, 1) }?;
                Ok(Self(Strided { column, is_backwards: increment < 0 }))
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.0.column.rows()
            }

            /// Whether it has none.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }
        }

        impl<'a, T: Element> From<$view<'a, T>> for Strided<$any<'a>> {
            fn from(view: $view<'a, T>) -> Self {
                view.0.map(Into::into)
            }
        }
    };
}

view_methods!(VecRef, MatRef, AnyRef, &'a impl Buffer<T>, *const T);
view_methods!(VecMut, MatMut, AnyMut, &'a mut impl BufferMut<T>, *mut T);

impl<T: Element> VecMut<'_, T> {
    /// The same vector for a shorter time, so that one view can serve several calls.
    pub fn reborrow(&mut self) -> VecMut<'_, T> {
        VecMut(Strided { column: self.0.column.reborrow(), is_backwards: self.0.is_backwards })
    }
}
