//! A matrix times a vector, validated and put in terms of the matrix's lines.

use std::ops::Range;

use crate::matrix::{Extent, Operand, Order, Strided};
use crate::module::Geometry;
use crate::params::{BlockCyclic, LinePart, StridedVector};
use crate::plan::epilogue::Epilogue;
use crate::plan::gemm::{Gemm, Work};
use crate::routine::{Op, Routine, Triangle};
use crate::{Complex, Error, Result};

/// How the elements of a line serve y. `kernels/level2/params.cuh` explains the words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uses {
    Dots,
    Axpys,
    Both(LinePart),
}

/// `y = alpha * A * x + beta * y`, where y shares no element with A or x.
#[derive(Clone, Copy, Debug)]
pub struct MatVec {
    pub alpha: Complex<f64>,
    /// Only the lines that `distribution` says.
    pub a: Operand,
    pub x: Strided<Operand>,
    pub beta: Complex<f64>,
    pub y: Strided<Operand>,
    /// It has more than scalars only if this is a GEMM with one row or one column.
    pub epilogue: Epilogue,
    pub uses: Uses,
    /// Whether the dots, and the axpys, take the conjugate of each element.
    pub conjugates: [bool; 2],
    /// Only within a GEMM, whose plan then makes a copy of x. No kernel conjugates it.
    pub conjugates_x: bool,
    pub distribution: BlockCyclic,
}

impl MatVec {
    /// `a` is some of the lines of a matrix with these `sides`, or all.
    pub fn new(
        routine: Routine,
        sides: (usize, usize),
        product: (Complex<f64>, Operand, Strided<Operand>),
        output: (Complex<f64>, Strided<Operand>),
    ) -> Result<Self> {
        Self::fused(routine, sides, product, output, Epilogue::default())
    }

    pub fn fused(
        routine: Routine,
        sides: (usize, usize),
        (alpha, a, x): (Complex<f64>, Operand, Strided<Operand>),
        (beta, y): (Complex<f64>, Strided<Operand>),
        epilogue: Epilogue,
    ) -> Result<Self> {
        check_matrix(routine, sides, &a)?;
        let ((rows, cols), (outputs, terms)) = (sides, routine.lengths(sides.0, sides.1));
        for (name, vector, wanted) in [("x", x.column, terms), ("y", y.column, outputs)] {
            let (len, transposed) = (vector.extent.rows, routine.transposes());
            if len != wanted {
                let how = if transposed { " and is transposed" } else { "" };
                let reason = format!(
                    "it has {len} elements, but a is {rows}x{cols}{how}, so it needs {wanted}"
                );
                return Err(Error::invalid(name, reason));
            }
        }
        a.dtype.check_product(("x", x.column.dtype), ("y", y.column.dtype))?;
        epilogue.check_scalars(y.column.dtype)?;
        if !(Epilogue { device_beta: None, ..epilogue }).keeps_output() {
            let reason = format!("{} takes no bias, activation or other output", routine.name());
            return Err(Error::invalid("epilogue", reason));
        }
        let (alpha, beta) = epilogue.on_host(alpha, beta);

        let is_row_major = a.extent.order == Order::RowMajor;
        let uses = match routine.triangle() {
            None if is_row_major != routine.transposes() => Uses::Dots,
            None => Uses::Axpys,
            Some(stored) if is_row_major == (stored == Triangle::Lower) => {
                Uses::Both(LinePart::BeforeDiagonal)
            }
            Some(_) => Uses::Both(LinePart::AfterDiagonal),
        };
        let conjugates = match routine {
            Routine::Gemv(Op::ConjugateTransposed) => [true; 2],
            // It is the mirror image that is conjugated, and a row's own elements make its dot.
            Routine::Hemv(_) => [!is_row_major, is_row_major],
            _ => [false; 2],
        };
        let problem = Self {
            alpha,
            a,
            x,
            beta,
            y,
            epilogue,
            uses,
            conjugates,
            conjugates_x: false,
            distribution: BlockCyclic::whole(),
        };
        problem.work().check_apart(("y", y.column), [("a", a), ("x", x.column)], &epilogue)?;
        Ok(problem)
    }

    /// Each way in which products with one row or one column are GEMVs.
    pub fn within(problem: &Gemm) -> impl Iterator<Item = Self> + use<> {
        let way = |Gemm { alpha, a, b, beta, c, epilogue, structure, .. }| Self {
            alpha,
            a,
            x: Strided::forwards(b),
            beta,
            y: Strided::forwards(c),
            epilogue,
            uses: if a.extent.order == Order::RowMajor { Uses::Dots } else { Uses::Axpys },
            conjugates: [structure.conjugates[0]; 2],
            conjugates_x: structure.conjugates[1],
            distribution: BlockCyclic::whole(),
        };
        // If one of two vectors is conjugated, that one is the matrix, which needs no copy.
        let is_gemv = |&Gemm { c, structure, .. }: &Gemm| {
            c.extent.cols == 1 && (c.extent.rows > 1 || structure.conjugates != [false, true])
        };
        [*problem, problem.transposed()].into_iter().filter(is_gemv).map(way).flat_map(Self::ways)
    }

    /// Itself, and what else it can be taken as: a GEMV's matrix that is one run of elements is
    /// one line, or as many lines as it has elements.
    pub fn ways(self) -> impl Iterator<Item = Self> {
        let (extent, (lines, length)) = (self.a.extent, self.a.extent.lines());
        let uses = match self.uses {
            _ if (lines > 1 && extent.ld > 1) || self.distribution.devices > 1 => None,
            Uses::Dots => Some(Uses::Axpys),
            Uses::Axpys => Some(Uses::Dots),
            Uses::Both(_) => None,
        };
        let (order, ld) = (extent.transposed().order, if length == 1 { lines } else { 1 });
        let a = Operand { extent: Extent { order, ld, ..extent }, ..self.a };
        [Some(self), uses.map(|uses| Self { a, uses, ..self })].into_iter().flatten()
    }

    /// As in BLAS, and unlike a GEMM, one with no terms leaves y alone.
    pub fn work(&self) -> Work {
        match [self.x, self.y].iter().any(|vector| vector.column.extent.rows == 0) {
            true => Work::Nothing,
            false => Work::new(
                self.alpha == 0.0.into(),
                self.beta == 1.0.into() && self.epilogue.keeps_output(),
            ),
        }
    }

    pub fn outputs(&self) -> usize {
        self.y.column.extent.rows
    }

    /// For each product, of a kernel whose blocks each take `tile_m` elements of y.
    pub fn blocks_for_outputs(&self, geometry: Geometry) -> u32 {
        (self.outputs() as u32).div_ceil(geometry.tile_m)
    }

    /// The number of products. Only those of a GEMM are more than one.
    pub fn batch(&self) -> usize {
        self.y.column.extent.batch
    }

    /// A run of them.
    pub fn batch_range(&self, range: Range<usize>) -> Self {
        let cut = |operand: Operand| operand.batch_range(range.clone());
        Self {
            a: cut(self.a),
            x: self.x.map(cut),
            y: self.y.map(cut),
            epilogue: self.epilogue.batch_range(range.clone()),
            ..*self
        }
    }

    pub fn operands(&self) -> [Operand; 3] {
        [self.a, self.x.column, self.y.column]
    }
}

fn check_matrix(routine: Routine, (rows, cols): (usize, usize), a: &Operand) -> Result<()> {
    let (name, is_symmetric) = (routine.name(), routine.triangle().is_some());
    let reason = if a.extent.batch != 1 {
        format!("it is a batch of {}, but {name} takes one matrix", a.extent.batch)
    } else if a.extent.has_pointers() {
        format!("it is an array of pointers, but {name} takes one matrix")
    } else if is_symmetric && rows != cols {
        format!("it is {rows}x{cols}, but {name} takes a square matrix")
    } else {
        return Ok(());
    };
    Err(Error::invalid("a", reason))
}

impl From<Strided<Operand>> for StridedVector {
    fn from(Strided { column, is_backwards }: Strided<Operand>) -> Self {
        let (stride, _) = column.extent.strides();
        let skipped = if is_backwards { column.extent.rows.saturating_sub(1) * stride } else { 0 };
        Self {
            first: column.address() + skipped as u64 * column.dtype.bytes(),
            increment: if is_backwards { -(stride as i64) } else { stride as i64 },
        }
    }
}
