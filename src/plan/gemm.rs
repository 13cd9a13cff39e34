//! A GEMM that has been validated and brought into the one form that the kernels take.

use std::ops::Range;

use super::epilogue::Epilogue;
use super::structure::Structure;
use crate::matrix::{Operand, Order};
use crate::{Complex, Error, Result};

/// `C = alpha * A * B + beta * C`, where C is row-major and shares no element with A or B.
///
/// All three have the same batch. A stride is 0 where an input is broadcast or the batch is 1, and
/// C's matrices share no element with each other. The epilogue may add to that formula, and `c` is
/// then its D.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gemm {
    pub alpha: Complex<f64>,
    pub a: Operand,
    pub b: Operand,
    pub beta: Complex<f64>,
    pub c: Operand,
    pub epilogue: Epilogue,
    pub structure: Structure,
    pub savings: Savings,
}

/// Work that a kernel may leave out. They follow from the structure, and stay when that is lowered away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Savings {
    /// The sums above the diagonal. Their places in C may then be left with any value.
    pub only_lower: bool,
    /// A pass over B, which is A transposed.
    pub has_one_factor: bool,
    /// Every other column of B, which is the one before it times i. The product is then A times the conjugate
    /// of the others, all taken as complex numbers, or if it `conjugates` the conjugate of that.
    pub is_complex: bool,
    pub conjugates: bool,
}

impl Savings {
    /// The share of the sums that is left to compute.
    pub(super) fn share_of_sums(self) -> f64 {
        if self.only_lower { 0.5 } else { 1.0 }
    }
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
        factors: [(&'static str, Operand); 2],
        epilogue: &Epilogue,
    ) -> Result<()> {
        let factors = factors.into_iter().filter(|_| self == Self::Multiply);
        for (input_name, input) in factors.chain(epilogue.inputs()) {
            if output.overlaps(&input) {
                return Err(Error::invalid(name, format!("it overlaps {input_name}")));
            }
        }
        Ok(())
    }
}

impl Gemm {
    pub fn new(alpha: f64, a: Operand, b: Operand, beta: f64, c: Operand) -> Result<Self> {
        Self::fused(alpha, a, b, beta, c, Epilogue::default())
    }

    pub fn fused(
        alpha: f64,
        a: Operand,
        b: Operand,
        beta: f64,
        c: Operand,
        epilogue: Epilogue,
    ) -> Result<Self> {
        Self::validated(alpha.into(), [a, b, c], beta.into(), epilogue, Structure::default())
    }

    /// Refuses a product as its caller states it, or brings it into this form.
    pub fn validated(
        alpha: Complex<f64>,
        [a, b, c]: [Operand; 3],
        beta: Complex<f64>,
        epilogue: Epilogue,
        structure: Structure,
    ) -> Result<Self> {
        let name = epilogue.output_name();
        let [(m, k), (b_rows, n), c_shape] = [a, b, c].map(|x| (x.extent.rows, x.extent.cols));
        if b_rows != k {
            let reason = format!("it is {b_rows}x{n}, but a is {m}x{k}, so it needs {k} rows");
            return Err(Error::invalid("b", reason));
        }
        if c_shape != (m, n) {
            let reason = format!("it is {}x{}, but the product is {m}x{n}", c_shape.0, c_shape.1);
            return Err(Error::invalid(name, reason));
        }
        a.dtype.check_product(("b", b.dtype), (name, c.dtype))?;
        let batch = (name, c.extent.batch);
        let (a, b) = (a.broadcast("a", batch)?, b.broadcast("b", batch)?);
        if !c.extent.has_pointers() && c.footprint().overlaps_itself() {
            let stride = c.extent.batch_stride;
            let reason = format!("its matrices overlap each other at a stride of {stride}");
            return Err(Error::invalid(name, reason));
        }
        let mut epilogue = epilogue.fitted_to((name, c))?;
        let (alpha, beta) = epilogue.on_host(alpha, beta);
        epilogue.c = epilogue.c.filter(|source| beta != 0.0.into() && !source.is_same_as(&c));
        let structure = structure.fitted_to([a, b], (name, c))?;
        let only_lower = structure.is_triangular();
        let savings = Savings {
            only_lower,
            has_one_factor: only_lower && b.is_same_as(&a.transposed()),
            ..Savings::default()
        };
        let problem = Self { alpha, a, b, beta, c, epilogue, structure, savings };
        problem.work().check_apart((name, c), [("a", a), ("b", b)], &epilogue)?;
        Ok(match c.extent.order {
            Order::RowMajor => problem,
            Order::ColMajor => problem.transposed(),
        })
    }

    /// The transpose of C is the product of the transposes, swapped. It has the other order.
    pub(super) fn transposed(&self) -> Self {
        let [a, b, c] = [self.b, self.a, self.c].map(Operand::transposed);
        let (epilogue, structure) = (self.epilogue.transposed(), self.structure.transposed());
        Self { a, b, c, epilogue, structure, ..*self }
    }

    /// The same sums as they are, into another output.
    pub fn sums_into(&self, c: Operand) -> Self {
        Self { alpha: 1.0.into(), beta: 0.0.into(), c, epilogue: Epilogue::default(), ..*self }
    }

    /// Whether it has nothing that a rung lacks: no fused epilogue, and no array of pointers.
    pub fn is_plain(&self) -> bool {
        self.epilogue.is_plain()
            && ![self.a, self.b, self.c].iter().any(|x| x.extent.has_pointers())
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
        Self { a, b, c, epilogue: self.epilogue.batch_range(range), ..*self }
    }

    /// The products that give these rows and columns of each C.
    pub fn part(&self, rows: Range<usize>, cols: Range<usize>) -> Result<Self> {
        self.block(rows, cols, 0..self.a.extent.cols)
    }

    /// The same, of only these terms of each sum.
    pub fn block(&self, m: Range<usize>, n: Range<usize>, k: Range<usize>) -> Result<Self> {
        let a = Operand { extent: self.a.extent.part(m.clone(), k.clone())?, ..self.a };
        let b = Operand { extent: self.b.extent.part(k, n.clone())?, ..self.b };
        let c = Operand { extent: self.c.extent.part(m.clone(), n.clone())?, ..self.c };
        // They hold for all of it, and for a block on the diagonal of a square.
        let (rows, cols, _) = self.sizes();
        let keeps = (m.len(), n.len()) == (rows, cols) || (rows == cols && m == n);
        let savings = if keeps { self.savings } else { Savings::default() };
        Ok(Self { a, b, c, epilogue: self.epilogue.part(m, n)?, savings, ..*self })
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
            false => Work::new(
                k == 0 || self.alpha == 0.0.into(),
                self.beta == 1.0.into() && self.epilogue.keeps_output(),
            ),
        }
    }
}

/// From 0 to `length`, in runs of at most `most`.
pub fn runs(length: usize, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..length).step_by(most).map(move |first| first..length.min(first.saturating_add(most)))
}
