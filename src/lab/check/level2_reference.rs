//! The reference for a GEMV, SYMV or HEMV. The checker holds a complex matrix as a real one with
//! lines twice as long, so a complex vector is two columns.

use std::ops::Range;

use rayon::prelude::*;

use super::bounds::{Bounds, scaled_part};
use super::stored::{TestMatrix, stored_part};
use crate::compensated::CompensatedSum;
use crate::lab::Result;
use crate::lab::case::{Case, Data, Level2, Routine};
use crate::lab::device::HostArray;
use crate::matrix::{Extent, Order};
use crate::{Complex, Op, Precision, Triangle};

/// The elements of y that one thread computes together, so that it reads A in runs.
const OUTPUTS_AT_ONCE: usize = 256;

/// A case with its matrices on the host, in the terms of BLAS.
struct Operands<'a> {
    case: &'a Case,
    level2: Level2,
    /// Of op(A), x and y, in whole elements.
    extents: [Extent; 3],
    memories: [&'a HostArray; 3],
}

/// One element of A·x, with the sum of the squares of its row of A.
#[derive(Clone, Copy, Default)]
struct Dot {
    parts: [CompensatedSum; 2],
    squares: f64,
}

impl Operands<'_> {
    #[inline]
    fn at(&self, operand: usize, row: usize, col: usize) -> Complex<f64> {
        let (memory, index) = (self.memories[operand], self.extents[operand].index(row, col));
        match self.case.types.input.is_complex() {
            true => Complex::new(memory.at(2 * index), memory.at(2 * index + 1)),
            false => memory.at(index).into(),
        }
    }

    /// Where element `index` of x or y lies in its column.
    fn place(&self, operand: usize, index: usize) -> usize {
        let is_backwards = self.level2.increments[operand - 1] < 0;
        if is_backwards { self.extents[operand].rows - 1 - index } else { index }
    }

    /// Of the matrix that multiplies x.
    #[inline]
    fn element(&self, row: usize, col: usize) -> Complex<f64> {
        let routine = self.level2.routine;
        let is_mirrored = match routine.triangle() {
            Some(Triangle::Upper) => row > col,
            Some(Triangle::Lower) => row < col,
            None => false,
        };
        let Complex { re, im } =
            if is_mirrored { self.at(0, col, row) } else { self.at(0, row, col) };
        match routine {
            Routine::Hemv(_) if row == col => re.into(),
            Routine::Hemv(_) if is_mirrored => Complex::new(re, -im),
            Routine::Gemv(Op::ConjugateTransposed) => Complex::new(re, -im),
            _ => Complex::new(re, im),
        }
    }

    /// Those of a row's columns that lie side by side. It decides only the order of the reads.
    fn contiguous(&self, row: usize) -> Range<usize> {
        let Extent { order, cols, .. } = self.extents[0];
        match self.level2.routine.triangle() {
            Some(triangle) => stored_part(triangle, order, row, cols),
            None if order == Order::RowMajor => 0..cols,
            None => 0..0,
        }
    }

    fn dots(&self, rows: Range<usize>, x: &[Complex<f64>]) -> Vec<Dot> {
        let (dtype, is_complex) =
            (self.case.types.input.part(), self.case.types.input.is_complex());
        let add = |Dot { parts: [re, im], squares }: &mut Dot, row, col: usize| {
            let (a, x) = (self.element(row, col), x[col]);
            *squares += a.re * a.re + a.im * a.im;
            re.add(a.re, x.re, dtype);
            if is_complex {
                re.add(-a.im, x.im, dtype);
                im.add(a.re, x.im, dtype);
                im.add(a.im, x.re, dtype);
            }
        };
        let mut all: Vec<_> = rows.map(|row| (Dot::default(), row, self.contiguous(row))).collect();
        for (dot, row, along) in &mut all {
            along.clone().for_each(|col| add(dot, *row, col));
        }
        for col in 0..x.len() {
            for (dot, row, _) in all.iter_mut().filter(|entry| !entry.2.contains(&col)) {
                add(dot, *row, col);
            }
        }
        all.into_iter().map(|entry| entry.0).collect()
    }
}

/// For each real number of y as it lies: its right value, and how far from that a result may be.
pub fn expected(case: &Case, level2: Level2, stored: [&TestMatrix; 3]) -> Result<Vec<(f64, f64)>> {
    let (extents, memories) = (TestMatrix::extents(case)?, stored.map(|matrix| &matrix.memory));
    let (all, (m, k)) =
        (Operands { case, level2, extents, memories }, (case.shape.m, case.shape.k));
    let zero = Complex::default();
    let [alpha, beta] = if k == 0 { [zero, 1.0.into()] } else { case.complex_scalars() };
    let terms = if alpha == zero { 0 } else { k };
    let x: Vec<_> = (0..terms).map(|index| all.at(1, all.place(1, index), 0)).collect();
    let x_norm = x.iter().map(|z| z.re * z.re + z.im * z.im).sum::<f64>().sqrt();
    let rows = |first| first..m.min(first + OUTPUTS_AT_ONCE);
    let firsts = (0..m).into_par_iter().step_by(OUTPUTS_AT_ONCE);
    let dots: Vec<_> = match terms {
        0 => vec![Dot::default(); m],
        _ => firsts.flat_map_iter(|first| all.dots(rows(first), &x)).collect(),
    };

    let is_whole = case.data != Data::Uniform;
    let of_norms = if is_whole { 0.0 } else { Bounds::new(case, Precision::Ieee).element };
    let element = |place: usize| {
        let Dot { parts, squares } = dots[all.place(2, place)];
        let [re, im] = parts.map(CompensatedSum::total);
        let y = if beta == zero { zero } else { all.at(2, place, 0) };
        let of_sum = (alpha.re.abs() + alpha.im.abs()) * of_norms * squares.sqrt() * x_norm;
        let (values, dtype) = ([Complex::new(re, im), y], case.types.input);
        let part = move |is_imaginary| {
            let (want, roundings) =
                scaled_part([alpha, beta], values, is_imaginary, (dtype, is_whole));
            (want, of_sum + roundings)
        };
        [false, true].into_iter().take(dtype.parts()).map(part)
    };
    Ok((0..m).flat_map(element).collect())
}
