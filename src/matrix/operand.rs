//! Views whose element type is a value: as the engine takes them, and with an address for a plan.

use std::ops::Range;

use super::{
    Dtype, Element, Extent, Footprint, Lines, MatMut, MatRef, Memory, MemoryMut, POINTER_BYTES,
    broadcast_stride,
};
use crate::{Error, Result};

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

/// A matrix, or a batch of them, at a known address.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    /// Of the memory, which the extent's offset counts from.
    pub base: u64,
    pub extent: Extent,
    pub dtype: Dtype,
}

impl Operand {
    /// Refuses what [`MatRef::from_raw`](crate::MatRef::from_raw) does, as the argument `name`.
    pub fn new(name: &'static str, address: u64, dtype: Dtype, extent: Extent) -> Result<Self> {
        extent.check_address(name, address, dtype.bytes() as usize)?;
        Ok(Self { base: address, extent, dtype })
    }

    /// One element, such as an alpha in device memory.
    pub fn scalar(name: &'static str, address: u64, dtype: Dtype) -> Result<Self> {
        Self::new(name, address, dtype, Extent::column(1)?)
    }

    /// Of the first element, or in an array of pointers of the first matrix's.
    pub fn address(&self) -> u64 {
        self.base
            + self
                .extent
                .first_pointer
                .map_or(self.offset_bytes(), |first| first as u64 * POINTER_BYTES)
    }

    fn offset_bytes(&self) -> u64 {
        self.extent.offset as u64 * self.dtype.bytes()
    }

    /// The input `name`, with the batch of this output.
    pub(crate) fn broadcast(
        self,
        name: &'static str,
        (output, batch): (&str, usize),
    ) -> Result<Self> {
        let Extent { batch: count, batch_stride, .. } = self.extent;
        let stride = broadcast_stride(count, batch_stride, batch);
        let Some(stride) = stride.filter(|_| count == batch || !self.extent.has_pointers()) else {
            let reason = format!("it is a batch of {count}, but {output} is a batch of {batch}");
            return Err(Error::invalid(name, reason));
        };
        Ok(Self { extent: self.extent.batched(batch, stride)?, ..self })
    }

    /// Whether each of its elements is the other's of the same row and column. Both have one shape.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let place = |x: &Self| {
            let (Extent { rows, cols, batch_stride, .. }, (down, right)) =
                (x.extent, x.extent.strides());
            let steps = [(rows > 1).then_some(down), (cols > 1).then_some(right)];
            (x.address(), x.lines().start, x.extent.has_pointers(), steps, batch_stride)
        };
        place(self) == place(other)
    }

    /// Whether writing it would change what `input` reads, as far as the host can tell.
    pub(crate) fn overlaps(&self, input: &Self) -> bool {
        match [self, input].map(|x| x.extent.has_pointers()) {
            [false, _] => self.footprint().overlaps(&input.known_footprint()),
            [true, true] => {
                self.address() == input.address() && self.footprint().overlaps(&input.footprint())
            }
            [true, false] => false,
        }
    }

    /// What the host knows it to occupy: its elements, or else its array of pointers.
    pub(crate) fn known_footprint(&self) -> Footprint {
        match self.extent.has_pointers() {
            true => Footprint::run(self.address(), self.extent.batch as u64 * POINTER_BYTES),
            false => self.footprint(),
        }
    }

    /// The same elements, with rows for columns.
    pub fn transposed(self) -> Self {
        Self { extent: self.extent.transposed(), ..self }
    }

    /// A run of its matrices, which must be among them.
    pub fn batch_range(self, range: Range<usize>) -> Self {
        Self { extent: self.extent.batch_range(range), ..self }
    }

    /// Through an array of pointers, as if each of them were null.
    pub(crate) fn footprint(&self) -> Footprint {
        let stride = self.extent.batch_stride as u64 * self.dtype.bytes();
        Footprint { lines: self.lines(), count: self.extent.batch as u64, stride }
    }

    /// How many matrices it has that do not lie in the same place.
    pub fn distinct(&self) -> u64 {
        let is_shared = self.extent.batch_stride == 0 && !self.extent.has_pointers();
        if is_shared { 1 } else { self.extent.batch as u64 }
    }

    /// Of all its elements.
    pub fn bytes(&self) -> f64 {
        let Lines { count, length, .. } = self.lines();
        self.distinct() as f64 * count as f64 * length as f64
    }

    /// Of the first matrix.
    pub(crate) fn lines(&self) -> Lines {
        let (count, length) = self.extent.lines();
        let [length, pitch] =
            [length, self.extent.ld].map(|count| count as u64 * self.dtype.bytes());
        let start = if self.extent.has_pointers() { self.offset_bytes() } else { self.address() };
        Lines { start, count: count as u64, length, pitch }
    }
}
