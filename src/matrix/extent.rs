//! The shape and strides of a view, and the arithmetic that keeps it within its memory.

use std::ops::{Bound, Range, RangeBounds};

use crate::params::Order;
use crate::{Error, Result};

/// The kernels count rows, columns and k in 32-bit integers, as BLAS does. Offsets are 64-bit.
pub const LONGEST_SIDE: usize = i32::MAX as usize;

/// Of an entry of an array of pointers.
pub const POINTER_BYTES: u64 = 8;

/// A side or a count of matrices, which is refused as `argument` if it is past that limit.
pub fn checked_side(argument: &'static str, side: usize) -> Result<usize> {
    let refusal =
        || Error::invalid(argument, format!("{side} is past the limit of {LONGEST_SIDE}"));
    (side <= LONGEST_SIDE).then_some(side).ok_or_else(refusal)
}

/// Where a matrix's elements lie. A *line* is a row if it is row-major, and else a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) order: Order,
    /// Elements from one line to the next.
    pub(crate) ld: usize,
    /// Elements from the start of the memory to the first one.
    pub(crate) offset: usize,
    /// How many such matrices there are.
    pub(crate) batch: usize,
    /// Elements from one of them to the next.
    pub(crate) batch_stride: usize,
    /// If the memory is an array with a pointer to each matrix, the place of the first matrix's in it.
    /// The offset then counts from each pointer, and the batch has no stride.
    pub(crate) first_pointer: Option<usize>,
}

impl Extent {
    /// Refuses what [`MatRef::strided`](crate::MatRef::strided) does.
    pub fn new(rows: usize, cols: usize, row_stride: usize, col_stride: usize) -> Result<Self> {
        let (rows, cols) = (checked_side("rows", rows)?, checked_side("cols", cols)?);
        // A stride that is never stepped over means nothing, and may have any value.
        let empty = rows == 0 || cols == 0;
        let row_stride = if empty || rows == 1 { None } else { Some(row_stride) };
        let col_stride = if empty || cols == 1 { None } else { Some(col_stride) };
        let (order, argument, ld, length) = match (row_stride, col_stride) {
            (ld, None | Some(1)) => (Order::RowMajor, "row_stride", ld, cols),
            (None | Some(1), ld) => (Order::ColMajor, "col_stride", ld, rows),
            (Some(down), Some(right)) => {
                let reason = format!("one stride must be 1, but they are {down} and {right}");
                return Err(Error::invalid("col_stride", reason));
            }
        };
        let ld = ld.unwrap_or(length);
        let extent = Self {
            rows,
            cols,
            order,
            ld,
            offset: 0,
            batch: 1,
            batch_stride: 0,
            first_pointer: None,
        };
        if extent.ld < length {
            let reason = format!("{} is less than the {length} elements it steps over", extent.ld);
            return Err(Error::invalid(argument, reason));
        }
        Ok(extent)
    }

    /// Of a dense column.
    pub(crate) fn column(len: usize) -> Result<Self> {
        Self::new(len, 1, 1, 1)
    }

    /// `count` such matrices, `stride` elements apart, in place of any batch that it was.
    pub fn batched(self, count: usize, stride: usize) -> Result<Self> {
        let batch_stride = if count > 1 && self.span() > 0 { stride } else { 0 };
        Ok(Self { batch: checked_side("count", count)?, batch_stride, ..self })
    }

    /// `count` such matrices, each where its pointer says. The memory is the array of those.
    pub fn through_pointers(self, count: usize) -> Result<Self> {
        Ok(Self { first_pointer: Some(0), ..self.batched(count, 0)? })
    }

    /// Whether it is [`through_pointers`](Self::through_pointers).
    pub fn has_pointers(&self) -> bool {
        self.first_pointer.is_some()
    }

    /// A run of its matrices, which must be among them.
    pub(crate) fn batch_range(self, range: Range<usize>) -> Self {
        debug_assert!(range.start <= range.end && range.end <= self.batch);
        let skipped = if range.is_empty() { 0 } else { range.start * self.batch_stride };
        let batch_stride = if range.len() > 1 { self.batch_stride } else { 0 };
        let first_pointer = self.first_pointer.map(|first| first + range.start);
        Self {
            offset: self.offset + skipped,
            batch: range.len(),
            batch_stride,
            first_pointer,
            ..self
        }
    }

    /// Whether each matrix of `other`, which is this with another batch, is one of its own.
    pub(crate) fn has_all_of(&self, other: &Self) -> bool {
        let in_step =
            other.batch_stride.checked_rem(self.batch_stride).is_none_or(|rest| rest == 0);
        in_step && other.reach() <= self.reach()
    }

    pub(crate) fn check_fits(&self, buffer_len: usize) -> Result<()> {
        let end = self.offset as u128 + self.reach();
        if end <= buffer_len as u128 {
            return Ok(());
        }
        let Self { rows, cols, ld, batch, batch_stride, .. } = self;
        let what = match batch {
            1 => format!("a {rows}x{cols} matrix with"),
            _ => {
                format!("a batch of {batch} {rows}x{cols} matrices with stride {batch_stride} and")
            }
        };
        let needs = format!("{what} leading dimension {ld} needs {end}");
        Err(Error::invalid("buffer", format!("it has {buffer_len} elements, but {needs}")))
    }

    pub(crate) fn check_address(
        &self,
        argument: &'static str,
        address: u64,
        element_bytes: usize,
    ) -> Result<()> {
        // A batch of none can still be cut, so one matrix must keep its offsets from overflowing.
        let bytes = self.reach().max(self.span()) * element_bytes as u128;
        let (unit, size) = match self.first_pointer {
            Some(_) => ("a pointer's size", POINTER_BYTES),
            None => ("the element size", element_bytes as u64),
        };
        let reason = if self.span() == 0 {
            return Ok(());
        } else if u128::from(address) + bytes > i64::MAX as u128 {
            "the matrix runs past the end of the address space".into()
        } else if self.batch == 0 {
            return Ok(());
        } else if address == 0 {
            "it is null".into()
        } else if !address.is_multiple_of(size) {
            format!("{address:#x} is not a multiple of {unit}, {size}")
        } else {
            return Ok(());
        };
        Err(Error::invalid(argument, reason))
    }

    /// The same, with its first element this far into the memory.
    pub fn at(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// The same elements, with rows for columns.
    pub fn transposed(self) -> Self {
        let order = match self.order {
            Order::RowMajor => Order::ColMajor,
            Order::ColMajor => Order::RowMajor,
        };
        Self { rows: self.cols, cols: self.rows, order, ..self }
    }

    pub(crate) fn part(
        self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<Self> {
        let (rows, cols) = (within("rows", rows, self.rows)?, within("cols", cols, self.cols)?);
        let empty = rows.is_empty() || cols.is_empty();
        let offset = if empty { self.offset } else { self.index(rows.start, cols.start) };
        Ok(Self { rows: rows.len(), cols: cols.len(), offset, ..self })
    }

    /// The row stride and the column stride.
    #[inline]
    pub(crate) fn strides(&self) -> (usize, usize) {
        match self.order {
            Order::RowMajor => (self.ld, 1),
            Order::ColMajor => (1, self.ld),
        }
    }

    /// Elements from the start of the memory to this one of the first matrix.
    #[inline]
    pub fn index(&self, row: usize, col: usize) -> usize {
        let (down, right) = self.strides();
        self.offset + row * down + col * right
    }

    /// The same for any matrix of the batch.
    #[cfg(feature = "lab")]
    #[inline]
    pub fn index_in(&self, batch_index: usize, row: usize, col: usize) -> usize {
        self.index(row, col) + batch_index * self.batch_stride
    }

    /// The number of lines, and the elements in each.
    pub(crate) fn lines(&self) -> (usize, usize) {
        match self.order {
            Order::RowMajor => (self.rows, self.cols),
            Order::ColMajor => (self.cols, self.rows),
        }
    }

    /// Elements from the first of the batch to just past the last.
    pub(crate) fn reach(&self) -> u128 {
        match (self.batch, self.span()) {
            (0, _) | (_, 0) => 0,
            (batch, span) => (batch as u128 - 1) * self.batch_stride as u128 + span,
        }
    }

    /// The same for one matrix.
    pub(crate) fn span(&self) -> u128 {
        match self.lines() {
            (0, _) | (_, 0) => 0,
            (lines, length) => (lines as u128 - 1) * self.ld as u128 + length as u128,
        }
    }
}

fn within(
    argument: &'static str,
    range: impl RangeBounds<usize>,
    side: usize,
) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => side,
    };
    if start > end || end > side {
        return Err(Error::invalid(argument, format!("{start}..{end} is not within 0..{side}")));
    }
    Ok(start..end)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_accepted_pair_of_strides_keeps_its_addresses() {
        let sides = || 1..5;
        for (rows, cols) in sides().flat_map(|rows| sides().map(move |cols| (rows, cols))) {
            for (down, right) in (0..7).flat_map(|down| (0..7).map(move |right| (down, right))) {
                let cells = || (0..rows).flat_map(|i| (0..cols).map(move |j| (i, j)));
                let distinct: HashSet<_> = cells().map(|(i, j)| i * down + j * right).collect();
                let unit = down == 1 || right == 1 || rows == 1 || cols == 1;
                let extent = Extent::new(rows, cols, down, right);
                assert_eq!(extent.is_ok(), unit && distinct.len() == rows * cols);
                let Ok(extent) = extent else { continue };
                assert_eq!(extent.span(), *distinct.iter().max().unwrap() as u128 + 1);
                for (i, j) in cells() {
                    assert_eq!(extent.index(i, j), i * down + j * right);
                    assert_eq!(extent.transposed().index(j, i), i * down + j * right);
                    assert_eq!(extent.part(i.., j..).unwrap().index(0, 0), i * down + j * right);
                }
            }
        }
    }

    #[test]
    fn a_matrix_must_fit_its_buffer() {
        let extent = Extent::new(3, 4, 10, 1).unwrap();
        assert!(extent.check_fits(24).is_ok());
        assert!(extent.check_fits(23).unwrap_err().to_string().contains("needs 24"));
        let overflowing = Extent::new(3, 4, usize::MAX / 2 + 1, 1).unwrap();
        assert!(overflowing.check_fits(usize::MAX).is_err());
    }

    #[test]
    fn a_batch_must_fit_its_buffer() {
        let one = Extent::new(3, 4, 10, 1).unwrap();
        for (count, stride, needs) in [(5, 30, 144), (5, 1, 28), (5, 0, 24), (1, usize::MAX, 24)] {
            let batch = one.batched(count, stride).unwrap();
            assert!(batch.check_fits(needs).is_ok());
            let refusal = batch.check_fits(needs - 1).unwrap_err().to_string();
            assert!(refusal.contains(&format!("needs {needs}")), "{refusal}");
        }
        assert!(one.batched(0, 30).unwrap().check_fits(0).is_ok());
        assert!(one.batched(LONGEST_SIDE, usize::MAX).unwrap().check_fits(usize::MAX).is_err());
        assert!(one.batched(LONGEST_SIDE + 1, 0).is_err());
    }

    #[test]
    fn transposing_and_cutting_apply_to_each_matrix() {
        let batch = Extent::new(3, 4, 10, 1).unwrap().batched(5, 30).unwrap();
        let part = batch.transposed().part(1.., 2..).unwrap();
        assert_eq!((part.batch, part.batch_range(3..5).index(1, 0)), (5, 3 * 30 + 2 * 10 + 2));
        assert_eq!([2..4, 2..3].map(|range| batch.batch_range(range).batch_stride), [30, 0]);
    }
}
