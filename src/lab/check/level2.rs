//! What the checker does for a GEMV, SYMV or HEMV alone. It holds a complex matrix as a real one with
//! lines twice as long, so a complex vector is two columns.

use std::ops::Range;

use rayon::prelude::*;

use super::bounds::{Bounds, U, U64};
use super::reference::Sum;
use super::stored::{Stored, marker};
use crate::engine::{Call, Shards};
use crate::lab::case::{Case, Data, Level2, Routine};
use crate::lab::device::{Choice, Device, Setup};
use crate::lab::host::Host;
use crate::lab::kernel::Kernel;
use crate::lab::types::Dtype;
use crate::lab::values::Values;
use crate::lab::{Engine, Failure, Result};
use crate::matrix::{Extent, Order, Strided};
use crate::{Complex, Op, Precision, Rung, Triangle, Workspace};

/// The elements of y that one thread computes together, so that it reads A in runs.
const OUTPUTS_AT_ONCE: usize = 256;

/// The positions of a line that belong to the triangle, with the diagonal.
fn stored_part(triangle: Triangle, order: Order, line: usize, length: usize) -> Range<usize> {
    if (triangle == Triangle::Lower) == (order == Order::RowMajor) {
        0..line + 1
    } else {
        line..length
    }
}

/// Puts NaN in all of A that the call must not read.
pub fn spoil(case: &Case, Stored { extent, memory }: &mut Stored) {
    let Some((routine, triangle)) = case.routine().and_then(|own| Some((own, own.triangle()?)))
    else {
        return;
    };
    let (n, parts, size) = (case.shape.m, case.types.input.parts(), memory.size());
    let nan = marker(0, memory.dtype).repeat(n * parts);
    let lines = memory.bytes[extent.offset * size..].par_chunks_mut(extent.ld.max(1) * size);
    lines.take(n).enumerate().for_each(|(line, bytes)| {
        let Range { start, end } = stored_part(triangle, extent.order, line, n);
        let imaginary =
            matches!(routine, Routine::Hemv(_)).then(|| line * parts + 1..(line + 1) * parts);
        for unread in [0..start * parts, end * parts..n * parts].into_iter().chain(imaginary) {
            bytes[unread.start * size..unread.end * size]
                .copy_from_slice(&nan[..unread.len() * size]);
        }
    });
}

/// A case with its matrices on the host, in the terms of BLAS.
struct Operands<'a> {
    case: &'a Case,
    level2: Level2,
    /// Of op(A), x and y, in whole elements.
    extents: [Extent; 3],
    memories: [&'a Host; 3],
}

/// One element of A·x, with the sum of the squares of its row of A.
#[derive(Clone, Copy, Default)]
struct Dot {
    parts: [Sum; 2],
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
            for (dot, row, _) in all.iter_mut().filter(|own| !own.2.contains(&col)) {
                add(dot, *row, col);
            }
        }
        all.into_iter().map(|own| own.0).collect()
    }
}

/// For each real number of y as it lies: its right value, and how far from that a result may be.
pub fn expected(case: &Case, level2: Level2, stored: [&Stored; 3]) -> Result<Vec<(f64, f64)>> {
    let (extents, memories) = (Stored::extents(case)?, stored.map(|own| &own.memory));
    let (all, (m, k)) =
        (Operands { case, level2, extents, memories }, (case.shape.m, case.shape.k));
    let zero = Complex::default();
    let [alpha, beta] = if k == 0 { [zero, 1.0.into()] } else { case.complex_scalars() };
    let terms = if alpha == zero { 0 } else { k };
    let x: Vec<_> = (0..terms).map(|index| all.at(1, all.place(1, index), 0)).collect();
    let x_norm = x.iter().map(|own| own.re * own.re + own.im * own.im).sum::<f64>().sqrt();
    let rows = |first| first..m.min(first + OUTPUTS_AT_ONCE);
    let firsts = (0..m).into_par_iter().step_by(OUTPUTS_AT_ONCE);
    let dots: Vec<_> = match terms {
        0 => vec![Dot::default(); m],
        _ => firsts.flat_map_iter(|first| all.dots(rows(first), &x)).collect(),
    };

    let is_whole = case.data != Data::Uniform;
    let of_norms = if is_whole { 0.0 } else { Bounds::new(case, Precision::Ieee).element };
    let unit = if case.types.input.part() == Dtype::F64 { U64 } else { U };
    let are_quarters =
        [alpha.re, alpha.im, beta.re, beta.im].iter().all(|own| (4.0 * own).fract() == 0.0);
    let element = |place: usize| {
        let Dot { parts, squares } = dots[all.place(2, place)];
        let [re, im] = parts.map(Sum::total);
        let y = if beta == zero { zero } else { all.at(2, place, 0) };
        let of_sum = (alpha.re.abs() + alpha.im.abs()) * of_norms * squares.sqrt() * x_norm;
        let real = [alpha.re * re, -alpha.im * im, beta.re * y.re, -beta.im * y.im];
        let imaginary = [alpha.re * im, alpha.im * re, beta.re * y.im, beta.im * y.re];
        let part = move |terms: [f64; 4]| {
            let size: f64 = terms.iter().map(|term| term.abs()).sum();
            let is_exact = is_whole && are_quarters && 4.0 * size * U < 1.0;
            // Each term rounds once in the kernel, and at most once here.
            let roundings = if is_exact { 0.0 } else { 4.0 * (unit + U64) };
            (terms.iter().sum(), of_sum + roundings * size)
        };
        [real, imaginary].into_iter().take(case.types.input.parts()).map(part)
    };
    Ok((0..m).flat_map(element).collect())
}

/// A, dealt out over the case's devices if it names any. The first must be `device`.
pub fn scatter(device: &Device, case: &Case, a: &Stored) -> Result<Option<Shards>> {
    let Some((indices, level2)) = case.devices().zip(case.level2) else { return Ok(None) };
    let open = |(place, &index): (usize, &usize)| match device.setup.choice {
        Choice::Gpu(own) if place == 0 && index != own => Err(Failure::Input(format!(
            "the first of the devices holds x and y, and so must be that of --device, {own}"
        ))),
        Choice::Gpu(_) if place > 0 => {
            Device::open(Setup { choice: Choice::Gpu(index), ..device.setup })?.engine(Kernel::AUTO)
        }
        _ => device.engine(Kernel::AUTO),
    };
    let engines = indices.iter().enumerate().map(open).collect::<Result<Vec<_>>>()?;
    let sides = level2.routine.lengths(case.shape.m, case.shape.k);
    let elements = (&a.memory.bytes[a.byte_range()], case.types.input);
    Ok(Some(Shards::scatter(engines.iter().map(|own| &**own), elements, sides, level2.block)?))
}

/// Where in its memory A first differs from what the devices now hold.
pub fn first_change(shards: &Shards, a: &Stored) -> Result<Option<usize>> {
    let mut now = Host::zeros(a.memory.dtype, a.byte_range().len() / a.memory.size())?;
    shards.gather(&mut now.bytes)?;
    Ok(a.first_change(a.extent.offset, &now.bytes))
}

/// Makes the call on these buffers, or with `shards` in place of the first.
pub fn call(
    engine: &Engine,
    (case, Level2 { routine, increments, .. }): (&Case, Level2),
    ([a, x, y], extents): (&mut [Values; 3], [Extent; 3]),
    shards: Option<&Shards>,
    workspace: Option<Workspace>,
) -> crate::Result<&'static Rung> {
    let ([alpha, beta], [input, _, output]) = (case.complex_scalars(), case.types.each());
    let x = Strided { column: x.view_as(input, extents[1])?, is_backwards: increments[0] < 0 };
    let y = Strided { column: y.view_mut_as(output, extents[2])?, is_backwards: increments[1] < 0 };
    let call = Call { routine, alpha, x, beta, y };
    match shards {
        Some(shards) => shards.multiply(engine.rung, call),
        None => engine.level2(a.view_as(input, before_op(routine, extents[0]))?, call, workspace),
    }
}

/// Of A itself, from that of op(A).
pub fn before_op(routine: Routine, extent: Extent) -> Extent {
    if routine.transposes() { extent.transposed() } else { extent }
}
