//! Turns NumPy's broadcast batches, of any number of dimensions, into the library's, which have one.

use std::array;
use std::ops::Range;

use crate::matrix::{Dtype, Extent, LONGEST_SIDE, Operand, broadcast_stride};
use crate::plan::Request;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Axis {
    pub len: usize,
    /// In elements, and 0 if it is never stepped over.
    pub stride: usize,
}

pub struct Tensor {
    pub address: u64,
    pub dtype: Dtype,
    pub batch: Vec<Axis>,
    pub rows: Axis,
    pub cols: Axis,
    /// Whether it has a negative stride, which its axis does not show.
    pub runs_backwards: bool,
}

impl Tensor {
    /// Whether the kernels take it as it lies.
    pub fn lies_as_in_blas(&self) -> bool {
        let Self { rows, cols, .. } = self;
        !self.runs_backwards && Extent::new(rows.len, cols.len, rows.stride, cols.stride).is_ok()
    }

    pub fn axes(&self) -> impl Iterator<Item = Axis> {
        self.batch.iter().copied().chain([self.rows, self.cols])
    }
}

const NAMES: [&str; 3] = ["a", "b", "out"];

/// A dimension of the batch, with its stride in each of the three tensors.
#[derive(Clone, Copy)]
struct BatchDim {
    len: usize,
    strides: [usize; 3],
}

impl BatchDim {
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
    outer: Vec<BatchDim>,
}

impl<'a> Batches<'a> {
    pub fn new(a: &'a Tensor, b: &'a Tensor, out: &'a Tensor) -> Result<Self> {
        let tensors = [a, b, out];
        for (name, tensor) in NAMES.into_iter().zip(tensors) {
            if !tensor.lies_as_in_blas() {
                let why = "its rows or its columns must be contiguous and apart, in rising order";
                return Err(Error::invalid(name, why));
            }
        }
        let mut runs = runs(tensors)?;
        let extents = |BatchDim { len, strides: [in_a, _, in_out] }| -> Result<_> {
            let of = |tensor: &Tensor, len, stride| {
                Extent::new(len, tensor.cols.len, stride, tensor.cols.stride)
            };
            Ok([of(a, len, in_a)?, of(b, b.rows.len, b.rows.stride)?, of(out, len, in_out)?])
        };
        if a.rows.len != out.rows.len {
            return Err(Error::invalid("out", "it must have the rows of a"));
        }
        // Where one b serves them all, as in a linear layer, the matrices of a may make one.
        let rows = BatchDim { len: a.rows.len, strides: [a.rows.stride, 0, out.rows.stride] };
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
        let longest = runs.pop().unwrap_or(BatchDim::ONCE);
        for (extent, stride) in extents.iter_mut().zip(longest.strides) {
            *extent = extent.batched(longest.len, stride)?;
        }
        if !runs.is_empty() {
            check_apart(tensors)?;
        }
        Ok(Self { tensors, extents, outer: runs })
    }

    pub fn requests(&self) -> impl Iterator<Item = Result<Request<Operand>>> + Clone {
        (0..self.outer.iter().map(|run| run.len).product()).map(|mut index: usize| {
            let mut offsets = [0; 3];
            for BatchDim { len, strides } in &self.outer {
                offsets = array::from_fn(|i| offsets[i] + index % len * strides[i]);
                index /= len;
            }
            let [a, b, c] = array::from_fn(|i| {
                let Tensor { address, dtype, .. } = *self.tensors[i];
                let address = address + offsets[i] as u64 * dtype.bytes();
                Operand::new(NAMES[i], address, dtype, self.extents[i])
            });
            Ok(Request::gemm(1.0, a?, b?, 0.0, c?))
        })
    }
}

/// The output's batch, in as few runs as its order allows.
fn runs(tensors @ [_, _, out]: [&Tensor; 3]) -> Result<Vec<BatchDim>> {
    if out.axes().any(|axis| axis.len == 0) {
        return Ok(vec![BatchDim { len: 0, strides: [0, 1, 0] }]);
    }
    let mut runs = vec![BatchDim::ONCE];
    for from_end in (0..tensors.iter().map(|tensor| tensor.batch.len()).max().unwrap_or(0)).rev() {
        let axes = tensors.map(|tensor| {
            tensor.batch.iter().rev().nth(from_end).copied().unwrap_or(Axis { len: 1, stride: 0 })
        });
        let len = axes[2].len;
        let [Some(a), Some(b), Some(out)] =
            axes.map(|axis| broadcast_stride(axis.len, axis.stride, len))
        else {
            let why = "the batches of a and b do not broadcast to its own";
            return Err(Error::invalid("out", why));
        };
        let run = BatchDim { len, strides: [a, b, out] };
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
    let span = |tensor: &Tensor| -> Range<u64> {
        let last: usize = tensor.axes().map(|axis| axis.len.saturating_sub(1) * axis.stride).sum();
        let elements = if tensor.axes().any(|axis| axis.len == 0) { 0 } else { last as u64 + 1 };
        tensor.address..tensor.address + elements * tensor.dtype.bytes()
    };
    let written = span(out);
    for (name, read) in [("a", span(a)), ("b", span(b))] {
        if read.start.max(written.start) < read.end.min(written.end) {
            return Err(Error::invalid("out", format!("it lies among the elements of {name}")));
        }
    }
    let mut axes: Vec<_> = out.axes().filter(|axis| axis.len > 1).collect();
    axes.sort_by_key(|axis| axis.stride);
    let wider =
        |reach, axis: &Axis| (axis.stride >= reach).then(|| reach + (axis.len - 1) * axis.stride);
    let reach = axes.iter().try_fold(1, wider);
    reach.map(drop).ok_or_else(|| Error::invalid("out", "its matrices overlap each other"))
}
