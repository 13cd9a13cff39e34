//! A test matrix or batch in host memory, with NaN in its padding, between its matrices and in a
//! guard zone at each end.

use std::ops::Range;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::Triangle;
use crate::lab::Result;
use crate::lab::case::{Case, Data, Dtype, ElementPosition, Placement, Routine, Shape, Spacing};
use crate::lab::device::{HostArray, PARALLEL_CHUNK};
use crate::matrix::{Extent, Order};

/// Elements. Guard zones are multiples of it, so that a matrix is as aligned as its allocation.
pub const GUARD: usize = 1024;

/// A guard zone holds a whole line too many, for lines up to this long.
const LONGEST_GUARDED_LINE: usize = 1 << 20;

/// The bits of the signalling NaN that fills what is not a matrix's data. Any arithmetic changes them, and
/// each operand has its own, so a copy from one to another shows too.
pub fn marker(operand: usize, dtype: Dtype) -> Vec<u8> {
    match dtype {
        Dtype::F32 | Dtype::C32 => (0x7f80_bad0 + operand as u32).to_ne_bytes().into(),
        Dtype::F16 => (0x7c80 + operand as u16).to_ne_bytes().into(),
        Dtype::Bf16 => (0x7f90 + operand as u16).to_ne_bytes().into(),
        Dtype::F64 | Dtype::C64 => (0x7ff0_0000_0000_bad0 + operand as u64).to_ne_bytes().into(),
    }
}

pub struct TestMatrix {
    /// Of real numbers.
    pub extent: Extent,
    /// Of whole elements, as a call gets it.
    pub whole: Extent,
    /// 1 if an element has two parts, and else 0: the bits of a column's number that tell the part.
    part_bits: usize,
    pub memory: HostArray,
}

/// Some neighbouring elements of one line.
struct Segment {
    /// In the memory.
    range: Range<usize>,
    line: usize,
    /// Of its first element in the line.
    along: usize,
}

impl TestMatrix {
    /// Of A, B and C, in whole elements.
    pub fn extents(case: &Case) -> Result<[Extent; 3]> {
        let (Shape { m, n, k }, layout) = (case.shape, case.layout);
        let extent = |operand: usize, rows, cols, col_major| {
            let mut placement = case.placements[operand];
            if let (Some(level2), 1 | 2) = (case.level2, operand) {
                placement.padding = level2.increments[operand - 1].unsigned_abs() - 1;
            }
            Self::extent([rows, cols], col_major, placement, (case.batch, case.spacings[operand]))
        };
        let a = extent(0, m, k, layout.a_transposed)?;
        let b = match case.rank_k {
            Some(_) => a.transposed(),
            None => extent(1, k, n, layout.b_transposed)?,
        };
        Ok([a, b, extent(2, m, n, case.c_col_major)?])
    }

    /// Of a batch of matrices with these rows and columns, after its guard zone.
    pub fn extent(
        [rows, cols]: [usize; 2],
        col_major: bool,
        Placement { padding, offset }: Placement,
        (batch, spacing): (usize, Spacing),
    ) -> Result<Extent> {
        let (lines, length) = if col_major { (cols, rows) } else { (rows, cols) };
        let abreast = if spacing == Spacing::Interleaved { batch.max(1) } else { 1 };
        let first = Extent::new(lines, length, abreast * length + padding, 1)?;
        let stride = match spacing {
            Spacing::Padded(gap) => lines * first.ld + gap,
            Spacing::Broadcast => 0,
            Spacing::Interleaved => length,
        };
        let first = if col_major { first.transposed() } else { first };
        Ok(first.batched(batch, stride)?.at(guard(&first) + offset))
    }

    /// The real numbers that a matrix takes with its guard zones.
    pub fn len(extent: &Extent, dtype: Dtype) -> usize {
        let extent = &extent.in_parts(dtype);
        let reach = usize::try_from(extent.reach()).unwrap_or(usize::MAX);
        reach.saturating_add(extent.offset + guard(extent))
    }

    /// A, B and the output. What the call must not read is NaN. A B that is A transposed is a
    /// copy, for the reference alone.
    pub fn generate(case: &Case, random: &mut impl Rng) -> Result<[Self; 3]> {
        let extents = Self::extents(case)?;
        let mut matrix = |operand: usize, is_read: bool| {
            let data = if operand == 2 { case.data.of_addends() } else { case.data };
            let (dtype, data) = (case.types.each()[operand], is_read.then_some(data));
            Self::new(extents[operand], dtype, operand, data, random.random())
        };
        let [reads_inputs, reads_c] = case.reads();
        let is_left_alone = case.level2.is_some() && case.shape.k == 0;
        let mut a = matrix(0, reads_inputs)?;
        let b = if case.rank_k.is_some() { a.transposed()? } else { matrix(1, reads_inputs)? };
        if let Some(routine @ (Routine::Symv(triangle) | Routine::Hemv(triangle))) = case.routine()
        {
            a.keep_only(triangle, matches!(routine, Routine::Hemv(_)), 0);
        }
        let reads_output = reads_c && case.epilogue.source.is_none();
        let mut c = matrix(2, reads_output || is_left_alone)?;
        c.poison_as_c(case, 2);
        Ok([a, b, c])
    }

    fn transposed(&self) -> Result<Self> {
        let mut memory = HostArray::zeros(self.memory.dtype, self.memory.count())?;
        memory.bytes.copy_from_slice(&self.memory.bytes);
        Ok(Self {
            extent: self.extent.transposed(),
            whole: self.whole.transposed(),
            memory,
            ..*self
        })
    }

    /// Puts this operand's NaN in all that the case must not read of a C.
    pub fn poison_as_c(&mut self, case: &Case, operand: usize) {
        if let Some(triangle) = case.rank_k.and_then(|op| op.triangle) {
            self.keep_only(triangle, case.clears_diagonal(), operand);
        }
    }

    /// Puts this operand's NaN in the other triangle, and in the imaginary parts of a diagonal that
    /// counts as real.
    fn keep_only(&mut self, triangle: Triangle, is_hermitian: bool, operand: usize) {
        let (extent, n, size) = (self.extent, self.whole.rows, self.memory.size());
        let parts = 1 + self.part_bits;
        let nan = marker(operand, self.memory.dtype).repeat(n * parts);
        for batch_index in 0..distinct(&extent) {
            let matrix = &mut self.memory.bytes[extent.index_in(batch_index, 0, 0) * size..];
            let lines = matrix.par_chunks_mut(extent.ld.max(1) * size).take(n).enumerate();
            lines.with_min_len(PARALLEL_CHUNK / n.max(1)).for_each(|(line, bytes)| {
                let Range { start, end } = stored_part(triangle, extent.order, line, n);
                let imaginary = is_hermitian.then(|| line * parts + 1..(line + 1) * parts);
                for unread in
                    [0..start * parts, end * parts..n * parts].into_iter().chain(imaginary)
                {
                    bytes[unread.start * size..unread.end * size]
                        .copy_from_slice(&nan[..unread.len() * size]);
                }
            });
        }
    }

    /// `operand` is 0 for A, 1 for B and more for the others. With no `data` the elements are NaN too.
    pub fn new(
        whole: Extent,
        dtype: Dtype,
        operand: usize,
        data: Option<Data>,
        seed: u64,
    ) -> Result<Self> {
        let mut memory = HostArray::zeros(dtype.part(), Self::len(&whole, dtype))?;
        let (extent, part_bits) = (whole.in_parts(dtype), dtype.parts() - 1);
        let (is_b, size) = (operand == 1, memory.size());
        let Extent { rows, cols: k, order, .. } = if is_b { whole.transposed() } else { whole };
        let markers = marker(operand, dtype).repeat(GUARD);
        let chunks = memory.bytes.par_chunks_mut(PARALLEL_CHUNK * size).enumerate();
        chunks.for_each(|(number, chunk)| {
            for part in chunk.chunks_mut(markers.len()) {
                part.copy_from_slice(&markers[..part.len()]);
            }
            let Some(data) = data else { return };
            let (start, random) =
                (number * PARALLEL_CHUNK, &mut SmallRng::seed_from_u64(seed ^ number as u64));
            for Segment { range, line, along } in segments(&extent, start..start + PARALLEL_CHUNK) {
                let bytes = &mut chunk[(range.start - start) * size..][..range.len() * size];
                for (element, along) in bytes.chunks_exact_mut(size).zip(along..) {
                    let along = along >> part_bits;
                    let (row, p) =
                        if order == Order::RowMajor { (line, along) } else { (along, line) };
                    let position = ElementPosition { is_b, row, rows, p, k };
                    dtype.store(data.draw(dtype, position, random), element);
                }
            }
        });
        let mut stored = Self { extent, whole, part_bits, memory };
        if data == Some(Data::Softmax) && !is_b {
            stored.divide_rows_by_their_sums();
        }
        Ok(stored)
    }

    fn divide_rows_by_their_sums(&mut self) {
        let [rows, cols] = self.sides();
        for batch_index in 0..distinct(&self.extent) {
            for row in 0..rows {
                let sum: f64 = (0..cols).map(|col| self.at(batch_index, row, col)).sum();
                for col in 0..cols {
                    let index = self.index(batch_index, row, col);
                    self.memory.set(index, self.memory.at(index) / sum);
                }
            }
        }
    }

    /// Its rows and columns. Here and below, the parts of a complex element count as two columns.
    pub fn sides(&self) -> [usize; 2] {
        [self.whole.rows, self.whole.cols << self.part_bits]
    }

    /// In the memory, of a real number of one matrix of the batch.
    #[inline]
    pub fn index(&self, batch_index: usize, row: usize, col: usize) -> usize {
        let element = self.whole.index_in(batch_index, row, col >> self.part_bits);
        (element << self.part_bits) + (col & self.part_bits)
    }

    #[inline]
    pub fn at(&self, batch_index: usize, row: usize, col: usize) -> f64 {
        self.memory.at(self.index(batch_index, row, col))
    }

    /// In the memory, from the first element to the end of the last.
    pub fn byte_range(&self) -> Range<usize> {
        let (start, size) = (self.extent.offset, self.memory.size());
        start * size..(start + self.extent.reach() as usize) * size
    }

    /// Where `now`, which was a copy of the memory from element `start` on, first has other bits.
    pub fn first_change(&self, start: usize, now: &[u8]) -> Option<usize> {
        let size = self.memory.size();
        let before = self.memory.bytes[start * size..].par_chunks(PARALLEL_CHUNK);
        let chunks = before.zip(now.par_chunks(PARALLEL_CHUNK)).enumerate();
        let byte = chunks.find_map_first(|(number, (before, now))| {
            Some(number * PARALLEL_CHUNK + first_difference(&before[..now.len()], now)?)
        });
        byte.map(|byte| start + byte / size)
    }

    /// As [`first_change`](Self::first_change) for all the memory, passing over the elements.
    pub fn first_change_around(&self, now: &HostArray) -> Option<usize> {
        let (size, len) = (now.size(), now.count());
        (0..len.div_ceil(PARALLEL_CHUNK)).into_par_iter().find_map_first(|number| {
            let (mut start, end) =
                (number * PARALLEL_CHUNK, len.min((number + 1) * PARALLEL_CHUNK));
            let data = segments(&self.extent, start..end).map(|segment| segment.range);
            data.chain(std::iter::once(end..end)).find_map(|data| {
                let gap = std::mem::replace(&mut start, data.end) * size..data.start * size;
                let [before, now] = [&self.memory, now].map(|array| &array.bytes[gap.clone()]);
                Some((gap.start + first_difference(before, now)?) / size)
            })
        })
    }

    /// Says where an index into the memory lies, for the matrix called `name`.
    pub fn locate(&self, name: &str, index: usize) -> String {
        let extent @ Extent { offset, ld, batch_stride: stride, .. } = self.extent;
        let Some(mut within) = index.checked_sub(offset) else {
            return format!("the guard zone before {name}, at element -{}", offset - index);
        };
        if within as u128 >= extent.reach() {
            return format!("the guard zone after {name}, at element {within}");
        }
        let mut name = name.to_owned();
        let along_batch = if stride < ld { within % ld } else { within };
        if let Some(batch_index) = along_batch.checked_div(stride) {
            let batch_index = batch_index.min(extent.batch - 1);
            (within, name) =
                (within - batch_index * stride, format!("matrix {batch_index} of {name}"));
        }
        if within as u128 >= extent.span() {
            return format!("the gap after {name}, at element {within}");
        }
        let (line, along) = (within / ld, within % ld);
        let at = if extent.order == Order::RowMajor { (line, along) } else { (along, line) };
        let part = if along < extent.lines().1 { "" } else { "the padding of " };
        format!("{part}{name}, at {at:?}")
    }
}

/// How many matrices the memory holds.
pub fn distinct(extent: &Extent) -> usize {
    if extent.batch_stride == 0 { extent.batch.min(1) } else { extent.batch }
}

/// The data that lies in this part of the memory, in order.
fn segments(extent: &Extent, part: Range<usize>) -> impl Iterator<Item = Segment> + use<> {
    let (&Extent { offset, ld, batch_stride, .. }, (lines, length)) = (extent, extent.lines());
    let matrices = if extent.span() == 0 { 0 } else { distinct(extent) };
    // In memory, each line has every matrix if they interleave, and else each matrix every line.
    let interleaves = batch_stride < ld;
    let ((outer_step, outer), (inner_step, inner)) = match interleaves {
        true => ((ld, lines), (batch_stride, matrices)),
        false => ((batch_stride, matrices), (ld, lines)),
    };
    let skipped = part.start.saturating_sub(offset);
    let (major, minor) = (skipped / outer_step.max(1), skipped % outer_step.max(1));
    let first = major * inner + (minor / inner_step.max(1)).min(inner.saturating_sub(1));
    let line = move |number: usize| {
        let (major, minor) = (number / inner, number % inner);
        (offset + major * outer_step + minor * inner_step, if interleaves { major } else { minor })
    };
    let Range { start: from, end: to } = part;
    (first..outer * inner).map(line).take_while(move |&(start, _)| start < to).filter_map(
        move |(start, line)| {
            let range = start.max(from)..to.min(start + length);
            (!range.is_empty()).then(|| Segment { along: range.start - start, range, line })
        },
    )
}

/// The elements before and after a matrix.
pub fn guard(extent: &Extent) -> usize {
    GUARD + extent.ld.min(LONGEST_GUARDED_LINE).next_multiple_of(GUARD)
}

fn first_difference(before: &[u8], now: &[u8]) -> Option<usize> {
    (before != now).then(|| before.iter().zip(now).take_while(|(x, y)| x == y).count())
}

/// The positions of a line that belong to the triangle, with the diagonal.
pub fn stored_part(triangle: Triangle, order: Order, line: usize, length: usize) -> Range<usize> {
    let is_before = (triangle == Triangle::Lower) == (order == Order::RowMajor);
    if is_before { 0..line + 1 } else { line..length }
}

impl Extent {
    /// Of the real numbers that a matrix of this type is made of.
    fn in_parts(self, dtype: Dtype) -> Self {
        let ((lines, length), parts) = (self.lines(), dtype.parts());
        let [length, ld, offset, batch_stride] = [length, self.ld, self.offset, self.batch_stride]
            .map(|count| count.saturating_mul(parts));
        let (rows, cols) =
            if self.order == Order::RowMajor { (lines, length) } else { (length, lines) };
        Self { rows, cols, ld, offset, batch_stride, ..self }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::lab::check::norms::Norms;

    #[test]
    fn any_part_of_the_memory_has_the_segments_of_its_elements() {
        for shape in ["3x4x5", "1x4x1", "4x1x0"] {
            for strides in ["dense:+3:interleaved", "broadcast:interleaved:+1"] {
                for rest in ["batch=3", "TT,batch=2,pad=1:2:3,c=col", "batch=1", "batch=0"] {
                    let case: Case = format!("{shape},stride={strides},{rest}").parse().unwrap();
                    for extent @ Extent { batch, rows, cols, .. } in
                        TestMatrix::extents(&case).unwrap()
                    {
                        let index = |i| extent.index_in(i / cols / rows, i / cols % rows, i % cols);
                        let all: BTreeSet<_> = (0..batch * rows * cols).map(index).collect();
                        for start in extent.offset - 9..extent.offset + 99 {
                            let found = segments(&extent, start..start + 7)
                                .flat_map(|segment| segment.range);
                            assert!(found.eq(all.range(start..start + 7).copied()), "{case}");
                        }
                    }
                }
            }
        }
    }

    #[test]
    fn triangular_data_is_zero_above_both_diagonals_in_any_layout() {
        for text in ["5x3x7,NN", "3x7x5,TT"] {
            let case: Case = format!("{text},data=triangular").parse().unwrap();
            let [a, b, _] = TestMatrix::generate(&case, &mut SmallRng::seed_from_u64(1)).unwrap();
            for matrix @ TestMatrix { extent: Extent { rows, cols, .. }, .. } in [&a, &b] {
                for (row, col) in (0..rows * cols).map(|i| (i / cols, i % cols)) {
                    assert_eq!(matrix.at(0, row, col) == 0.0, col > row, "{case}");
                }
            }
        }
    }

    #[test]
    fn a_matrix_of_many_chunks_is_all_data_and_has_its_norms() {
        let case: Case = "3x1x800000,TN,batch=2,pad=1:0:0,stride=+5:dense:dense".parse().unwrap();
        let [a, b, _] = TestMatrix::generate(&case, &mut SmallRng::seed_from_u64(1)).unwrap();
        let numbers = (0..a.memory.count()).filter(|&index| !a.memory.at(index).is_nan());
        assert_eq!(numbers.count(), 2 * 3 * 800_000);
        let norm =
            |at: &dyn Fn(usize) -> f64| (0..800_000).map(|p| at(p).powi(2)).sum::<f64>().sqrt();
        let rows = Norms::of_rows(&a).unwrap();
        let cols = Norms::of_cols(&b).unwrap();
        assert!((rows.at(1, 2) - norm(&|p| a.at(1, 2, p))).abs() < 1e-9);
        assert!((cols.at(1, 0) - norm(&|p| b.at(1, p, 0))).abs() < 1e-9);
    }
}
