//! A test matrix in host memory, with NaN in its padding and in a guard zone at each end.

use std::ops::Range;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::lab::case::{Data, Placement};
use crate::lab::data::Place;
use crate::lab::types::Dtype;
use crate::lab::{PARALLEL_CHUNK, Result, filled};
use crate::matrix::{Extent, Order};

/// Elements. Guard zones are multiples of it, so that a matrix is as aligned as its allocation.
pub const GUARD: usize = 1024;

/// A guard zone holds a whole line too many, for lines up to this long.
const LONGEST_GUARDED_LINE: usize = 1 << 20;

/// The NaN that fills what is not a matrix's data. Any arithmetic changes its bits, and each
/// operand has its own, so a copy from one to another shows too.
pub fn marker(operand: usize, dtype: Dtype) -> f32 {
    // A 16-bit type keeps only the top of a quiet NaN, and rounding makes one NaN of all.
    let (first, step) = if dtype.is_half() { (0x7fd0_0000, 1 << 16) } else { (0x7f80_bad0, 1) };
    f32::from_bits(first + step * operand as u32)
}

pub struct Stored {
    pub extent: Extent,
    pub memory: Vec<f32>,
}

impl Stored {
    pub fn extent(
        rows: usize,
        cols: usize,
        col_major: bool,
        placement: Placement,
    ) -> Result<Extent> {
        let Placement { padding, offset } = placement;
        let extent = match col_major {
            false => Extent::new(rows, cols, cols + padding, 1)?,
            true => Extent::new(cols, rows, rows + padding, 1)?.transposed(),
        };
        Ok(extent.at(guard(&extent) + offset))
    }

    /// The elements of memory that a matrix takes with its guard zones.
    pub fn len(extent: &Extent) -> usize {
        extent.offset + extent.span() as usize + guard(extent)
    }

    /// `operand` is 0 for A, 1 for B and 2 for C. With no `data` the elements are NaN too, for a
    /// matrix that must not be read.
    pub fn new(
        extent: Extent,
        dtype: Dtype,
        operand: usize,
        data: Option<Data>,
        random: &mut impl Rng,
    ) -> Result<Self> {
        let mut memory = filled(Self::len(&extent), marker(operand, dtype))?;
        let (is_b, (count, length)) = (operand == 1, extent.lines());
        let Extent { rows, cols: k, order, .. } = if is_b { extent.transposed() } else { extent };
        let place = |line, along| {
            let (row, p) = if order == Order::RowMajor { (line, along) } else { (along, line) };
            Place { is_b, row, rows, p, k }
        };
        match data {
            // These take long to draw, so each line has a generator of its own.
            Some(data) if data.is_hard() && length > 0 => {
                let seed: u64 = random.random();
                let lines = memory[extent.offset..].par_chunks_mut(extent.ld).take(count);
                lines.enumerate().with_min_len(PARALLEL_CHUNK.div_ceil(length)).for_each(
                    |(line, values)| {
                        let random = &mut SmallRng::seed_from_u64(seed ^ line as u64);
                        for (along, value) in values[..length].iter_mut().enumerate() {
                            *value = data.draw(place(line, along), random);
                        }
                    },
                );
            }
            Some(data) => Self::lines(&extent)
                .for_each(|line| memory[line].fill_with(|| data.draw(place(0, 0), random))),
            None => {}
        }
        if data == Some(Data::Softmax) && !is_b {
            for row in 0..rows {
                let sum: f64 = (0..k).map(|p| f64::from(memory[extent.index(row, p)])).sum();
                (0..k).for_each(|p| memory[extent.index(row, p)] /= sum as f32);
            }
        }
        if dtype.is_half() {
            let values = memory.par_iter_mut().with_min_len(PARALLEL_CHUNK);
            values.for_each(|value| *value = dtype.round(*value));
        }
        Ok(Self { extent, memory })
    }

    /// Where in memory each line lies.
    pub fn lines(extent: &Extent) -> impl Iterator<Item = Range<usize>> {
        let (&Extent { offset, ld, .. }, (count, length)) = (extent, extent.lines());
        let count = if length == 0 { 0 } else { count };
        (0..count).map(move |line| offset + line * ld..offset + line * ld + length)
    }

    pub fn at(&self, row: usize, col: usize) -> f64 {
        self.memory[self.extent.index(row, col)].into()
    }

    /// The Euclidean norm of each row, and of each column.
    pub fn norms(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        let (count, length) = self.extent.lines();
        let (mut along, mut across) = (filled(count, 0.0)?, filled(length, 0.0)?);
        for (own, line) in along.iter_mut().zip(Self::lines(&self.extent)) {
            for (other, &value) in across.iter_mut().zip(&self.memory[line]) {
                let square = f64::from(value).powi(2);
                *own += square;
                *other += square;
            }
        }
        along.iter_mut().chain(&mut across).for_each(|sum| *sum = f64::sqrt(*sum));
        Ok(match self.extent.order {
            Order::RowMajor => (along, across),
            Order::ColMajor => (across, along),
        })
    }

    /// Where `now`, which was a copy of the memory from `start` on, first has other bits.
    pub fn first_change(&self, start: usize, now: &[f32]) -> Option<usize> {
        first_difference(&self.memory[start..][..now.len()], now).map(|index| start + index)
    }

    /// As [`first_change`](Self::first_change) for all the memory, passing over the elements.
    pub fn first_change_around(&self, now: &[f32]) -> Option<usize> {
        let ends = Self::lines(&self.extent).map(|line| line.end);
        let starts = Self::lines(&self.extent).map(|line| line.start);
        let mut gaps = [0].into_iter().chain(ends).zip(starts.chain([now.len()]));
        gaps.find_map(|(start, end)| self.first_change(start, &now[start..end]))
    }

    /// Says where an index into the memory lies, for the matrix called `name`.
    pub fn locate(&self, name: &str, index: usize) -> String {
        let (extent @ Extent { offset, ld, .. }, (_, length)) = (self.extent, self.extent.lines());
        let end = offset + extent.span() as usize;
        if index < offset {
            return format!("the guard zone before {name}, at element -{}", offset - index);
        } else if index >= end {
            return format!("the guard zone after {name}, at element {}", index - offset);
        }
        let (line, along) = ((index - offset) / ld, (index - offset) % ld);
        let at = if extent.order == Order::RowMajor { (line, along) } else { (along, line) };
        let part = if along < length { "" } else { "the padding of " };
        format!("{part}{name}, at {at:?}")
    }
}

fn guard(extent: &Extent) -> usize {
    GUARD + extent.ld.min(LONGEST_GUARDED_LINE).next_multiple_of(GUARD)
}

/// By bits, since NaN equals nothing.
pub fn first_difference(before: &[f32], now: &[f32]) -> Option<usize> {
    let [before, now] = [before, now].map(bytemuck::cast_slice::<f32, u32>);
    (before != now).then(|| before.iter().zip(now).take_while(|(x, y)| x == y).count())
}
