//! A GEMM that has been validated and brought into the one form that the kernels take.

use std::ops::Range;

use crate::matrix::{Operand, Order, broadcast_stride};
use crate::{Error, Result};

/// `C = alpha * A * B + beta * C`, where C is row-major and shares no element with A or B.
///
/// All three have the same batch. A stride is 0 where an input is broadcast or the batch is 1, and
/// C's matrices share no element with each other.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    pub alpha: f64,
    pub a: Operand,
    pub b: Operand,
    pub beta: f64,
    pub c: Operand,
}

/// How much of a product is left after the quick returns of BLAS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Nothing,
    ScaleC,
    Multiply,
}

impl Work {
    pub(super) fn new(alpha_is_zero: bool, beta_is_one: bool) -> Self {
        match (alpha_is_zero, beta_is_one) {
            (true, true) => Self::Nothing,
            (true, false) => Self::ScaleC,
            (false, _) => Self::Multiply,
        }
    }

    /// Refuses an output that overlaps an input, unless the inputs are not read.
    pub(super) fn check_apart(
        self,
        (name, output): (&'static str, Operand),
        inputs: [(&str, Operand); 2],
    ) -> Result<()> {
        for (input_name, input) in inputs {
            if self == Self::Multiply && output.footprint().overlaps(&input.footprint()) {
                return Err(Error::invalid(name, format!("it overlaps {input_name}")));
            }
        }
        Ok(())
    }
}

impl Gemm {
    pub fn new(alpha: f64, a: Operand, b: Operand, beta: f64, c: Operand) -> Result<Self> {
        let [(m, k), (b_rows, n), c_shape] = [a, b, c].map(|x| (x.extent.rows, x.extent.cols));
        if b_rows != k {
            let reason = format!("it is {b_rows}x{n}, but a is {m}x{k}, so it needs {k} rows");
            return Err(Error::invalid("b", reason));
        }
        if c_shape != (m, n) {
            let reason = format!("it is {}x{}, but the product is {m}x{n}", c_shape.0, c_shape.1);
            return Err(Error::invalid("c", reason));
        }
        a.dtype.check_product(("b", b.dtype), ("c", c.dtype))?;
        let (a, b) = (broadcast("a", a, c.extent.batch)?, broadcast("b", b, c.extent.batch)?);
        if c.footprint().overlaps_itself() {
            let stride = c.extent.batch_stride;
            let reason = format!("its matrices overlap each other at a stride of {stride}");
            return Err(Error::invalid("c", reason));
        }
        let problem = Self { alpha, a, b, beta, c };
        problem.work().check_apart(("c", c), [("a", a), ("b", b)])?;
        Ok(match c.extent.order {
            Order::RowMajor => problem,
            // The transpose of C is row-major, and is the product of the transposes, swapped.
            Order::ColMajor => {
                Self { a: b.transposed(), b: a.transposed(), c: c.transposed(), ..problem }
            }
        })
    }

    /// m, n and k.
    pub fn sizes(&self) -> (usize, usize, usize) {
        (self.c.extent.rows, self.c.extent.cols, self.a.extent.cols)
    }

    /// The number of products.
    pub fn batch(&self) -> usize {
        self.c.extent.batch
    }

    /// A and B read once, and C written once.
    pub fn least_bytes(&self) -> f64 {
        self.a.bytes() + self.b.bytes() + self.c.bytes()
    }

    /// In the whole batch.
    pub fn multiply_adds(&self) -> f64 {
        let (m, n, k) = self.sizes();
        self.batch() as f64 * m as f64 * n as f64 * k as f64
    }

    /// A run of the batch's products, which must be among them.
    pub fn batch_range(&self, range: Range<usize>) -> Self {
        let [a, b, c] = [self.a, self.b, self.c].map(|operand| operand.batch_range(range.clone()));
        Self { a, b, c, ..*self }
    }

    /// The products that give these rows and columns of each C.
    pub fn part(&self, rows: Range<usize>, cols: Range<usize>) -> Result<Self> {
        self.block(rows, cols, 0..self.a.extent.cols)
    }

    /// The same, of only these terms of each sum.
    pub fn block(&self, m: Range<usize>, n: Range<usize>, k: Range<usize>) -> Result<Self> {
        let a = Operand { extent: self.a.extent.part(m.clone(), k.clone())?, ..self.a };
        let b = Operand { extent: self.b.extent.part(k, n.clone())?, ..self.b };
        Ok(Self { a, b, c: Operand { extent: self.c.extent.part(m, n)?, ..self.c }, ..*self })
    }

    /// How the name of an entry point ends.
    pub fn layout(&self) -> &'static str {
        match (self.a.extent.order, self.b.extent.order) {
            (Order::RowMajor, Order::RowMajor) => "_nn",
            (Order::RowMajor, Order::ColMajor) => "_nt",
            (Order::ColMajor, Order::RowMajor) => "_tn",
            (Order::ColMajor, Order::ColMajor) => "_tt",
        }
    }

    pub fn work(&self) -> Work {
        let (m, n, k) = self.sizes();
        match m == 0 || n == 0 || self.batch() == 0 {
            true => Work::Nothing,
            false => Work::new(k == 0 || self.alpha == 0.0, self.beta == 1.0),
        }
    }
}

/// From 0 to `length`, in runs of at most `most`.
pub fn runs(length: usize, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..length).step_by(most).map(move |first| first..length.min(first.saturating_add(most)))
}

/// An input with C's batch.
fn broadcast(name: &'static str, input: Operand, batch: usize) -> Result<Operand> {
    let count = input.extent.batch;
    let stride = broadcast_stride(count, input.extent.batch_stride, batch).ok_or_else(|| {
        Error::invalid(name, format!("it is a batch of {count}, but c is a batch of {batch}"))
    })?;
    Ok(Operand { extent: input.extent.batched(batch, stride)?, ..input })
}
