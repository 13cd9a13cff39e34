//! Turns NumPy's broadcast batches, of any number of dimensions, into the library's, which have one.

use std::array;
use std::ops::Range;

use crate::matrix::{Dtype, Extent, LONGEST_SIDE, Operand, broadcast_stride};
use crate::plan::{Epilogue, Request, Structure};
use crate::{Activation, Error, Result};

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
    /// Whether it stands for the conjugates of what is stored.
    pub is_conjugated: bool,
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

const NAMES: [&str; 4] = ["a", "b", "out", "bias"];

/// Stands in for a bias where there is none. It fits any batch, and has no elements.
static NO_BIAS: Tensor = Tensor {
    address: 0,
    dtype: Dtype::F32,
    batch: Vec::new(),
    rows: Axis { len: 1, stride: 0 },
    cols: Axis { len: 0, stride: 0 },
    runs_backwards: false,
    is_conjugated: false,
};

/// A dimension of the batch, with its stride in each of the four tensors.
#[derive(Clone, Copy)]
struct BatchDim {
    len: usize,
    strides: [usize; 4],
}

impl BatchDim {
    const ONCE: Self = Self { len: 1, strides: [0; 4] };

    /// The one run that goes through `inner` for each of its own steps, if there is such a run.
    fn joined(self, inner: Self) -> Option<Self> {
        let follows = |i: usize| inner.strides[i].checked_mul(inner.len) == Some(self.strides[i]);
        let len = self.len.checked_mul(inner.len).filter(|&len| len <= LONGEST_SIDE)?;
        match (self.len, inner.len) {
            (_, 1) => Some(self),
            (1, _) => Some(inner),
            _ => (0..4).all(follows).then_some(Self { len, ..inner }),
        }
    }
}

/// One call of the library for each step through `outer`. Most often that is empty.
pub struct Batches<'a> {
    tensors: [&'a Tensor; 4],
    extents: [Extent; 4],
    outer: Vec<BatchDim>,
    has_bias: bool,
    activation: Activation,
}

impl<'a> Batches<'a> {
    /// The bias has one row or one column, and a batch that broadcasts to the output's.
    pub fn new(
        a: &'a Tensor,
        b: &'a Tensor,
        out: &'a Tensor,
        bias: Option<&'a Tensor>,
        activation: Activation,
    ) -> Result<Self> {
        let (has_bias, bias) = (bias.is_some(), bias.unwrap_or(&NO_BIAS));
        let tensors = [a, b, out, bias];
        for (name, tensor) in NAMES.into_iter().zip(tensors) {
            if !tensor.lies_as_in_blas() {
                let why = "its rows or its columns must be contiguous and apart, in rising order";
                return Err(Error::invalid(name, why));
            }
        }
        let mut runs = runs(tensors)?;
        let extents = |BatchDim { len, strides: [in_a, _, in_out, in_bias] }| -> Result<_> {
            let of = |tensor: &Tensor, len, stride| {
                Extent::new(len, tensor.cols.len, stride, tensor.cols.stride)
            };
            let bias = of(bias, if bias.rows.len == 1 { 1 } else { len }, in_bias)?;
            Ok([of(a, len, in_a)?, of(b, b.rows.len, b.rows.stride)?, of(out, len, in_out)?, bias])
        };
        if a.rows.len != out.rows.len {
            return Err(Error::invalid("out", "it must have the rows of a"));
        }
        if bias.rows.len != 1 && bias.rows.len != out.rows.len {
            return Err(Error::invalid("bias", "it must have one row, or the rows of out"));
        }
        // Where one b serves them all, as in a linear layer, the matrices of a may make one. That never
        // hides a symmetric product, since its b steps through the batch as its a does.
        let rows = BatchDim {
            len: a.rows.len,
            strides: [a.rows.stride, 0, out.rows.stride, bias.rows.stride],
        };
        let shares =
            |last: &&BatchDim| last.strides[1] == 0 && (bias.rows.len != 1 || last.strides[3] == 0);
        let tall = runs.last().filter(shares).and_then(|last| last.joined(rows));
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
        Ok(Self { tensors, extents, outer: runs, has_bias, activation })
    }

    /// Each is symmetric or Hermitian if its a and b are one matrix.
    pub fn requests(&self) -> impl Iterator<Item = Result<Request<Operand>>> + Clone {
        let [a, b, out, _] = self.tensors;
        // The conjugate of a product is the product of the conjugates.
        let conjugates = [a, b].map(|factor| factor.is_conjugated != out.is_conjugated);
        let structure = Structure { conjugates, ..Structure::default() };
        (0..self.outer.iter().map(|run| run.len).product()).map(move |mut index: usize| {
            let mut offsets = [0; 4];
            for BatchDim { len, strides } in &self.outer {
                offsets = array::from_fn(|i| offsets[i] + index % len * strides[i]);
                index /= len;
            }
            let [a, b, c, bias] = array::from_fn(|i| {
                let Tensor { address, dtype, .. } = *self.tensors[i];
                let address = address + offsets[i] as u64 * dtype.bytes();
                Operand::new(NAMES[i], address, dtype, self.extents[i])
            });
            let (bias, activation) = (self.has_bias.then_some(bias).transpose()?, self.activation);
            let epilogue = Epilogue { bias, activation, ..Epilogue::default() };
            Ok(Request { epilogue, structure, ..Request::gemm(1.0, a?, b?, 0.0, c?) }.or_mirrored())
        })
    }
}

/// The output's batch, in as few runs as its order allows.
fn runs(tensors @ [_, _, out, _]: [&Tensor; 4]) -> Result<Vec<BatchDim>> {
    if out.axes().any(|axis| axis.len == 0) {
        return Ok(vec![BatchDim { len: 0, strides: [0, 1, 0, 0] }]);
    }
    let mut runs = vec![BatchDim::ONCE];
    for from_end in (0..tensors.iter().map(|tensor| tensor.batch.len()).max().unwrap_or(0)).rev() {
        let axes = tensors.map(|tensor| {
            tensor.batch.iter().rev().nth(from_end).copied().unwrap_or(Axis { len: 1, stride: 0 })
        });
        let len = axes[2].len;
        let [a, b, out, bias] = axes.map(|axis| broadcast_stride(axis.len, axis.stride, len));
        let [Some(a), Some(b), Some(out)] = [a, b, out] else {
            let why = "the batches of a and b do not broadcast to its own";
            return Err(Error::invalid("out", why));
        };
        let why = "its batch does not broadcast to that of out";
        let bias = bias.ok_or_else(|| Error::invalid("bias", why))?;
        let run = BatchDim { len, strides: [a, b, out, bias] };
        let last = runs.len() - 1;
        match runs[last].joined(run) {
            Some(joined) => runs[last] = joined,
            None => runs.push(run),
        }
    }
    Ok(runs)
}

/// The library sees one call at a time, so what one would do to another is ruled out here.
fn check_apart([a, b, out, bias]: [&Tensor; 4]) -> Result<()> {
    let span = |tensor: &Tensor| -> Range<u64> {
        let last: usize = tensor.axes().map(|axis| axis.len.saturating_sub(1) * axis.stride).sum();
        let elements = if tensor.axes().any(|axis| axis.len == 0) { 0 } else { last as u64 + 1 };
        tensor.address..tensor.address + elements * tensor.dtype.bytes()
    };
    let written = span(out);
    for (name, read) in [("a", span(a)), ("b", span(b)), ("bias", span(bias))] {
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
