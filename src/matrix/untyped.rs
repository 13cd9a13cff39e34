//! Views whose element type is a value, as the engine takes them.

use super::{Dtype, Element, Extent, MatMut, MatRef, Memory, MemoryMut};

/// A [`MatRef`] of any type.
#[derive(Clone, Copy)]
pub struct AnyRef<'a> {
    pub(crate) memory: Memory<'a>,
    pub(crate) extent: Extent,
    pub(crate) dtype: Dtype,
}

/// A [`MatMut`] of any type.
pub struct AnyMut<'a> {
    pub(crate) memory: MemoryMut<'a>,
    pub(crate) extent: Extent,
    pub(crate) dtype: Dtype,
}

impl<'a, T: Element> From<MatRef<'a, T>> for AnyRef<'a> {
    fn from(view: MatRef<'a, T>) -> Self {
        Self { memory: view.memory, extent: view.extent, dtype: T::DTYPE }
    }
}

impl<'a, T: Element> From<MatMut<'a, T>> for AnyMut<'a> {
    fn from(view: MatMut<'a, T>) -> Self {
        Self { memory: view.memory, extent: view.extent, dtype: T::DTYPE }
    }
}

impl<T: Element> MatMut<'_, T> {
    pub(crate) fn as_read(&self) -> AnyRef<'_> {
        AnyRef { memory: self.memory.as_read(), extent: self.extent, dtype: T::DTYPE }
    }
}
