//! Turns NumPy's broadcast batches, of any number of dimensions, into the library's, which have one.

use std::array;
use std::ops::Range;

use gemm_ladder::Result;
use gemm_ladder::foreign::{Extent, LONGEST_SIDE, Matrix, Product, invalid};

use crate::dlpack::{Axis, Tensor};

const NAMES: [&str; 3] = ["a", "b", "out"];

/// A dimension of the batch, with its stride in each of the three tensors.
#[derive(Clone, Copy)]
struct Run {
    len: usize,
    strides: [usize; 3],
}

impl Run {
    const ONCE: Self = Self { len: 1, strides: [0; 3] };

    /// The one run that goes through `inner` for each of its own steps, if there is such a run.
    fn joined(self, inner: Self) -> Option<Self> {
        let follows = |i: usize| inner.strides[i].checked_mul(inner.len) == Some(self.strides[i]);
        let len = self.len.checked_mul(inner.len).filter(|&len| len <= LONGEST_SIDE)?;
        match (self.len, inner.len) {
            (_, 1) => Some(self),
            (1, _) => Some(inner),
            _ => (0..3).all(follows).then_some(Self { len, ..inner }),
        }
    }
}

/// One call of the library for each step through `outer`. Most often that is empty.
pub struct Batches<'a> {
    tensors: [&'a Tensor; 3],
    extents: [Extent; 3],
    outer: Vec<Run>,
}

impl<'a> Batches<'a> {
    pub fn new(a: &'a Tensor, b: &'a Tensor, out: &'a Tensor) -> Result<Self> {
        let tensors = [a, b, out];
        for (name, own) in NAMES.into_iter().zip(tensors) {
            if !own.lies_as_in_blas() {
                let why = "its rows or its columns must be contiguous and apart, in rising order";
                return Err(invalid(name, why));
            }
        }
        let mut runs = runs(tensors)?;
        let extents = |Run { len, strides: [in_a, _, in_out] }| -> Result<_> {
            let of =
                |own: &Tensor, len, stride| Extent::new(len, own.cols.len, stride, own.cols.stride);
            Ok([of(a, len, in_a)?, of(b, b.rows.len, b.rows.stride)?, of(out, len, in_out)?])
        };
        if a.rows.len != out.rows.len {
            return Err(invalid("out", "it must have the rows of a"));
        }
        // Where one b serves them all, as in a linear layer, the matrices of a may make one.
        let rows = Run { len: a.rows.len, strides: [a.rows.stride, 0, out.rows.stride] };
        let tall =
            runs.last().filter(|last| last.strides[1] == 0).and_then(|last| last.joined(rows));
        let mut extents = match tall.map(extents) {
            Some(Ok(extents)) => {
                runs.pop();
                extents
            }
            _ => extents(rows)?,
        };

        runs.sort_by_key(|run| run.len);
        let longest = runs.pop().unwrap_or(Run::ONCE);
        for (extent, stride) in extents.iter_mut().zip(longest.strides) {
            *extent = extent.batched(longest.len, stride)?;
        }
        if !runs.is_empty() {
            check_apart(tensors)?;
        }
        Ok(Self { tensors, extents, outer: runs })
    }

    pub fn products(&self) -> impl Iterator<Item = Result<Product>> {
        (0..self.outer.iter().map(|run| run.len).product()).map(|mut index: usize| {
            let mut offsets = [0; 3];
            for Run { len, strides } in &self.outer {
                offsets = array::from_fn(|i| offsets[i] + index % len * strides[i]);
                index /= len;
            }
            let [a, b, c] = array::from_fn(|i| {
                let Tensor { address, dtype, .. } = *self.tensors[i];
                let address = address + offsets[i] as u64 * dtype.bytes();
                Matrix::new(NAMES[i], address, dtype, self.extents[i])
            });
            Ok(Product::Gemm { alpha: 1.0, a: a?, b: b?, beta: 0.0, c: c? })
        })
    }
}

/// The output's batch, in as few runs as its order allows.
fn runs(tensors @ [_, _, out]: [&Tensor; 3]) -> Result<Vec<Run>> {
    if out.axes().any(|axis| axis.len == 0) {
        return Ok(vec![Run { len: 0, strides: [0, 1, 0] }]);
    }
    let mut runs = vec![Run::ONCE];
    for from_end in (0..tensors.iter().map(|own| own.batch.len()).max().unwrap_or(0)).rev() {
        let axes = tensors.map(|own| {
            own.batch.iter().rev().nth(from_end).copied().unwrap_or(Axis { len: 1, stride: 0 })
        });
        let run = Run { len: axes[2].len, strides: axes.map(|axis| axis.stride) };
        if axes.iter().any(|axis| axis.len != 1 && axis.len != run.len) {
            return Err(invalid("out", "the batches of a and b do not broadcast to its own"));
        }
        let last = runs.len() - 1;
        match runs[last].joined(run) {
            Some(joined) => runs[last] = joined,
            None => runs.push(run),
        }
    }
    Ok(runs)
}

/// The library sees one call at a time, so what one would do to another is ruled out here.
fn check_apart([a, b, out]: [&Tensor; 3]) -> Result<()> {
    let span = |own: &Tensor| -> Range<u64> {
        let last: usize = own.axes().map(|axis| axis.len.saturating_sub(1) * axis.stride).sum();
        let elements = if own.axes().any(|axis| axis.len == 0) { 0 } else { last as u64 + 1 };
        own.address..own.address + elements * own.dtype.bytes()
    };
    let written = span(out);
    for (name, read) in [("a", span(a)), ("b", span(b))] {
        if read.start.max(written.start) < read.end.min(written.end) {
            return Err(invalid("out", format!("it lies among the elements of {name}")));
        }
    }
    let mut axes: Vec<_> = out.axes().filter(|axis| axis.len > 1).collect();
    axes.sort_by_key(|axis| axis.stride);
    let wider =
        |reach, axis: &Axis| (axis.stride >= reach).then(|| reach + (axis.len - 1) * axis.stride);
    let reach = axes.iter().try_fold(1, wider);
    reach.map(drop).ok_or_else(|| invalid("out", "its matrices overlap each other"))
}
