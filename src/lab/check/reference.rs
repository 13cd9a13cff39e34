//! The f64 product that results are compared with: on the CPU if it is small, else on the GPU.

use std::ops::Range;

use rand::Rng;
use rayon::prelude::*;

use super::bounds::least;
use super::stored::TestMatrix;
use crate::backend::{Region, argument};
use crate::compensated::CompensatedSum;
use crate::lab::case::{Case, Dtype};
use crate::lab::device::{DeviceArray, LabDevice, Pages, filled};
use crate::lab::{LabError, Result};
use crate::matrix::Operand;
use crate::module::compiled::LAB_REFERENCE;
use crate::params::{ReferenceFactor, ReferenceParams};
use crate::plan::{helper_image, runs};

/// The GPU holds this many elements of the product at a time: 256 MiB, or twice that with
/// what their sums lost.
const PANEL: usize = 1 << 25;

/// Elements of the GPU's product that the CPU computes again.
const SPOT_CHECKS: usize = 50;

/// A product with too few tiles for the card is cut along k, into parts no shorter than this.
const LEAST_DEPTH: usize = 512;

/// Dense and row-major, one matrix after another. The parts of a complex element are two columns.
pub struct ReferenceProduct {
    pub rounded: Pages<f64>,
    /// What rounding each sum to f64 has left out. Empty unless the sums are compensated.
    pub lost: Pages<f64>,
}

impl ReferenceProduct {
    pub fn empty() -> Result<Self> {
        Self::zeros(0, false)
    }

    fn zeros(len: usize, is_compensated: bool) -> Result<Self> {
        let lost = Pages::zeros(if is_compensated { len } else { 0 })?;
        Ok(Self { rounded: Pages::zeros(len)?, lost })
    }

    #[inline]
    pub fn lost_at(&self, index: usize) -> f64 {
        self.lost.get(index).copied().unwrap_or_default()
    }

    fn set(&mut self, index: usize, sum: CompensatedSum) {
        let [rounded, lost] = sum.in_two();
        self.rounded[index] = rounded;
        self.lost.get_mut(index).into_iter().for_each(|place| *place = lost);
    }
}

/// Which product: A·B, or |A|·|B|.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Terms {
    Signed,
    Absolute,
}

/// The factors of a product as real matrices. Of a complex one, each element `a + bi` of A stands
/// for the row `[a, b]`, and each of B for the rows `[a, b]` and `[-b, a]`.
#[derive(Clone, Copy)]
pub struct Factors<'a> {
    a: &'a TestMatrix,
    b: &'a TestMatrix,
    conjugates: [bool; 2],
    is_complex: bool,
    terms: Terms,
}

impl<'a> Factors<'a> {
    pub fn new(case: &Case, [a, b]: [&'a TestMatrix; 2], terms: Terms) -> Self {
        let (conjugates, is_complex) = (case.structure().conjugates, case.types.input.is_complex());
        Self { a, b, conjugates, is_complex, terms }
    }

    /// The batch, and m, n and k.
    fn sizes(&self) -> [usize; 4] {
        let ([m, k], [_, n]) = (self.a.sides(), self.b.sides());
        [self.a.extent.batch, m, n, k]
    }

    /// Terms of one sign do not cancel, so plain f64 has bits enough for a bound.
    fn is_compensated(&self) -> bool {
        self.a.memory.dtype.accumulates_in_f64() && self.terms == Terms::Signed
    }

    #[inline]
    fn signed(&self, value: f64, is_negated: bool) -> f64 {
        match self.terms {
            Terms::Absolute => value.abs(),
            Terms::Signed if is_negated => -value,
            Terms::Signed => value,
        }
    }

    #[inline]
    pub fn of_a(&self, batch_index: usize, row: usize, p: usize) -> f64 {
        self.signed(self.a.at(batch_index, row, p), self.conjugates[0] && p % 2 == 1)
    }

    #[inline]
    pub fn of_b(&self, batch_index: usize, p: usize, col: usize) -> f64 {
        if !self.is_complex {
            return self.signed(self.b.at(batch_index, p, col), false);
        }
        let is_negated = p % 2 != col % 2 && (p % 2 == 1) != self.conjugates[1];
        self.signed(self.b.at(batch_index, p / 2, col ^ (p % 2)), is_negated)
    }
}

/// It must not be empty.
pub fn on_cpu(factors: Factors) -> Result<ReferenceProduct> {
    let ([batch, m, n, k], is_compensated) = (factors.sizes(), factors.is_compensated());
    let mut product = ReferenceProduct::zeros(batch * m * n, is_compensated)?;
    // The plain loop is several times as fast as that with a `CompensatedSum`.
    let mut sums = filled(if is_compensated { m * n } else { 0 }, CompensatedSum::default())?;
    let mut b_row = filled(n, 0.0)?;
    for batch_index in 0..batch {
        let first = batch_index * m * n;
        for p in 0..k {
            for (col, value) in b_row.iter_mut().enumerate() {
                *value = factors.of_b(batch_index, p, col);
            }
            for (row, elements) in product.rounded[first..][..m * n].chunks_mut(n).enumerate() {
                let a_value = factors.of_a(batch_index, row, p);
                if is_compensated {
                    let terms = sums[row * n..].iter_mut().zip(&b_row);
                    terms.for_each(|(sum, &b)| sum.add(a_value, b, Dtype::F64));
                } else {
                    elements.iter_mut().zip(&b_row).for_each(|(sum, b)| *sum += a_value * b);
                }
            }
        }
        (first..).zip(&mut sums).for_each(|(index, sum)| product.set(index, std::mem::take(sum)));
    }
    Ok(product)
}

/// As [`on_cpu`], from the copies of A and B that are on the device.
pub fn on_device(
    device: &LabDevice,
    factors: Factors,
    [a_copy, b_copy]: [&DeviceArray; 2],
    random: &mut impl Rng,
) -> Result<ReferenceProduct> {
    let ([batch, m, n, k], Factors { a, b, .. }) = (factors.sizes(), factors);
    let (backend, dtype) = (device.backend()?, a_copy.dtype);
    let image = helper_image(&LAB_REFERENCE, &device.card)?;
    let entry = image.entry(&format!("_{}", dtype.part()))?;

    // A panel is some whole matrices, or some rows of one.
    let (panel_batch, panel_rows) = ((PANEL / (m * n)).clamp(1, batch), (PANEL / n).clamp(1, m));
    let tiles = |count: usize, rows| count * image.geometry.tiles(rows, n) as usize;
    let room = image.geometry.resident_blocks(device.card.sms) as usize;
    let parts = (room / tiles(panel_batch, panel_rows)).min(k / LEAST_DEPTH).max(1);
    let depth = k.div_ceil(parts);
    let planes = 1 + usize::from(factors.is_compensated());
    let panel_len = planes * panel_batch * panel_rows * n * parts;
    let panel = DeviceArray::zeros(device, Dtype::F64, panel_len)?;
    let mut product = ReferenceProduct::zeros(batch * m * n, factors.is_compensated())?;

    for batch_range in runs(batch, panel_batch) {
        let extent = b.whole.batch_range(batch_range.clone());
        let right = Operand { base: b_copy.address(), extent, dtype };
        for rows in runs(m, panel_rows) {
            let extent = a.whole.batch_range(batch_range.clone()).part(rows.clone(), ..)?;
            let left = Operand { base: a_copy.address(), extent, dtype };
            let factor = |operand: &Operand, is_conjugated: bool| {
                let (row, col) = operand.extent.strides();
                let [batch, row, col] =
                    [operand.extent.batch_stride, row, col].map(|x| (x * dtype.parts()) as i64);
                let (first, is_conjugated) = (operand.address(), is_conjugated.into());
                ReferenceFactor { first, batch, row, col, is_conjugated }
            };
            let lines = batch_range.len() * rows.len();
            let params = ReferenceParams {
                a: factor(&left, factors.conjugates[0]),
                b: factor(&right, factors.conjugates[1]),
                product: panel.address(),
                plane: (lines * n * parts) as i64,
                m: rows.len() as i64,
                n: n as i64,
                k: k as i64,
                parts: parts as i64,
                depth: depth as i64,
                is_complex: factors.is_complex.into(),
                is_absolute: (factors.terms == Terms::Absolute).into(),
            };
            let [all_lines, length] = [planes * lines, n * parts].map(|count| count as u64);
            let regions = [
                Region::input(c"A", &left),
                Region::input(c"B", &right),
                Region::dense::<f64>(c"the product", params.product, all_lines, length),
            ];
            let blocks = (tiles(batch_range.len(), rows.len()) * parts) as u32;
            // SAFETY: the copies hold A and B whole and the panel this much of the product, all
            // three outlive the download below, and making the backend made the context current.
            unsafe {
                backend.launch(image, entry, [blocks, 1, 1], &mut [argument(&params)], &regions)
            }?;
            let first = (batch_range.start * m + rows.start) * n;
            download(&panel, [planes, parts], dtype, &mut product, first..first + lines * n)?;
        }
    }
    spot_check(factors, depth, &product, random)?;
    Ok(product)
}

/// These elements of the product. It adds up the parts of each sum, which lie side by side in each
/// plane.
fn download(
    panel: &DeviceArray,
    [planes, parts]: [usize; 2],
    dtype: Dtype,
    product: &mut ReferenceProduct,
    range: Range<usize>,
) -> Result<()> {
    let plane = range.len() * parts;
    if parts == 1 {
        let places = [&mut product.rounded, &mut product.lost].into_iter().take(planes);
        return places
            .enumerate()
            .try_for_each(|(i, to)| panel.download(i * plane, &mut to[range.clone()]));
    }
    let mut all = filled(planes * plane, 0.0)?;
    panel.download(0, &mut all)?;
    for (within, index) in range.enumerate() {
        let values = all.chunks(plane).flat_map(|plane| &plane[within * parts..][..parts]);
        product.set(index, CompensatedSum::of(values.map(|&part| (part, 1.0)), dtype));
    }
    Ok(())
}

/// Adds up in parts of `depth` terms, as `product` was made: in another order, a long sum of terms
/// with one sign would drift further than the slack.
pub fn spot_check(
    factors: Factors,
    depth: usize,
    product: &ReferenceProduct,
    random: &mut impl Rng,
) -> Result<()> {
    let ([_, m, n, k], dtype) = (factors.sizes(), factors.a.memory.dtype);
    let drift = k as f64 * f64::EPSILON;
    let slack = match (dtype.accumulates_in_f64(), factors.terms) {
        (true, Terms::Signed) => drift * drift,
        (true, Terms::Absolute) => drift,
        (false, _) => 1e-12,
    };
    let draw = |_| random.random_range(0..product.rounded.len());
    Vec::from_iter((0..SPOT_CHECKS).map(draw)).into_par_iter().try_for_each(|index| {
        let (batch_index, row, col) = (index / n / m, index / n % m, index % n);
        let mut scale = 0.0;
        let mut term = |p| {
            let (x, y) = (factors.of_a(batch_index, row, p), factors.of_b(batch_index, p, col));
            scale += (x * y).abs();
            (x, y)
        };
        let part = |start| CompensatedSum::of((start..k.min(start + depth)).map(&mut term), dtype).in_two();
        let parts = (0..k).step_by(depth).flat_map(part).map(|part| (part, 1.0));
        let (got, [want, rest]) = (product.rounded[index], CompensatedSum::of(parts, dtype).in_two());
        let allowed = slack * scale + k as f64 * least(Dtype::F64);
        let agrees = match want.is_finite() {
            true => ((got - want) + (product.lost_at(index) - rest)).abs() <= allowed,
            false => got == want || (got.is_nan() && want.is_nan()),
        };
        agrees.then_some(()).ok_or_else(|| {
            LabError::Run(format!(
                "the f64 reference is itself wrong: element ({row}, {col}) of matrix {batch_index} is \
                 {got} on the GPU and {want} on the CPU"
            ))
        })
    })
}

#[cfg(test)]
mod tests;
