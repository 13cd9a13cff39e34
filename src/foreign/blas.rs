//! Reads arguments in the form that BLAS and cuBLAS take them, and refuses them by those names.

use std::ffi::c_void;

use half::f16;

use crate::matrix::{Dtype, Extent, Operand, checked_side};
use crate::plan::{Epilogue, Fill, Request, Structure};
use crate::{Activation, Complex, Error, Op, Result, Triangle};

fn at_least(name: &'static str, value: i64, least: usize) -> Result<usize> {
    let fitting = usize::try_from(value).ok().filter(|&value| value >= least);
    fitting
        .ok_or_else(|| Error::invalid(name, format!("it is {value}, but must be at least {least}")))
}

/// A side, or a count of matrices.
pub fn size(name: &'static str, value: i64) -> Result<usize> {
    checked_side(name, at_least(name, value, 0)?)
}

/// As BLAS does, this holds the leading dimension to the rows even if there are no columns.
pub fn columns((rows, cols): (usize, usize), (name, ld): (&'static str, i64)) -> Result<Extent> {
    Extent::new(rows, cols, 1, at_least(name, ld, rows.max(1))?)
}

/// Where alpha and beta lie.
#[derive(Clone, Copy)]
pub enum PointerMode {
    Host,
    Device,
}

impl PointerMode {
    /// Their values, and the epilogue that names them if they are on the device. They then count as 1,
    /// since the product must be ready for any.
    ///
    /// # Safety
    /// On the host, each pointer must be null or to such a number.
    pub unsafe fn scalars<T>(
        self,
        alpha: *const T,
        beta: *const T,
        dtype: Dtype,
    ) -> Result<([Complex<f64>; 2], Epilogue)> {
        if alpha.is_null() || beta.is_null() {
            return Err(Error::invalid(
                if alpha.is_null() { "alpha" } else { "beta" },
                "it is null",
            ));
        }
        Ok(match self {
            // SAFETY: neither is null, and the caller vouches for the numbers.
            Self::Host => ([alpha, beta].map(|at| unsafe { read(at, dtype) }), Epilogue::default()),
            Self::Device => {
                let device_alpha = Some(Operand::scalar("alpha", alpha as u64, dtype)?);
                let device_beta = Some(Operand::scalar("beta", beta as u64, dtype)?);
                ([1.0.into(); 2], Epilogue { device_alpha, device_beta, ..Epilogue::default() })
            }
        })
    }
}

/// # Safety
/// The pointer must be to such a number in the host's memory.
unsafe fn read<T>(pointer: *const T, dtype: Dtype) -> Complex<f64> {
    // SAFETY: the caller vouches for the number, which Fortran may have aligned to its parts only.
    unsafe {
        match dtype {
            Dtype::F16 => pointer.cast::<f16>().read_unaligned().to_f64().into(),
            Dtype::F32 | Dtype::Bf16 => f64::from(pointer.cast::<f32>().read_unaligned()).into(),
            Dtype::F64 => pointer.cast::<f64>().read_unaligned().into(),
            Dtype::C32 => {
                let [re, im] = pointer.cast::<[f32; 2]>().read_unaligned();
                Complex::new(re.into(), im.into())
            }
            Dtype::C64 => pointer.cast::<Complex<f64>>().read_unaligned(),
        }
    }
}

/// A matrix that the product does not touch may be anywhere, NULL included.
pub fn matrix(
    (name, pointer): (&'static str, *const c_void),
    dtype: Dtype,
    extent: Extent,
    is_touched: bool,
) -> Result<Operand> {
    // The stand-in is aligned for any element, and for an array of pointers.
    let address = if is_touched { pointer as u64 } else { Dtype::C64.bytes() };
    Operand::new(name, address, dtype, extent)
}

/// What errors call a matrix, its leading dimension and its stride.
type Names = [&'static str; 3];

const NAMES_OF_C: Names = ["c", "ldc", "stride_c"];

/// Where the matrices of a batch lie.
#[derive(Clone, Copy)]
pub struct Placed {
    pub pointer: *const c_void,
    pub ld: i64,
    /// None if the pointer is to an array with a pointer to each.
    pub stride: Option<i64>,
}

pub fn strided<T>(first: *const T, ld: i64, stride: i64) -> Placed {
    Placed { pointer: first.cast(), ld, stride: Some(stride) }
}

pub fn single<T>(matrix: *const T, ld: i64) -> Placed {
    strided(matrix, ld, 0)
}

pub fn listed<T>(array: *const T, ld: i64) -> Placed {
    Placed { pointer: array.cast(), ld, stride: None }
}

impl Placed {
    /// Of `count` matrices that have these rows and columns once `op` is applied.
    fn extent(
        self,
        [_, ld, stride]: Names,
        op: Op,
        [rows, cols, count]: [usize; 3],
    ) -> Result<Extent> {
        let one = match op {
            Op::Plain => columns((rows, cols), (ld, self.ld))?,
            _ => columns((cols, rows), (ld, self.ld))?.transposed(),
        };
        Ok(match self.stride {
            Some(step) => {
                one.batched(count, at_least(stride, if count > 1 { step } else { 0 }, 0)?)?
            }
            None => one.through_pointers(count)?,
        })
    }
}

/// Of A and B, of C, and of alpha and beta.
pub type GemmTypes = [Dtype; 3];

/// A batch of column-major products.
#[derive(Clone, Copy)]
pub struct BlasGemm {
    pub types: GemmTypes,
    pub ops: [Op; 2],
    /// m, n, k and the count.
    pub sizes: [i64; 4],
    /// Alpha and beta.
    pub scalars: [*const c_void; 2],
    /// A, B and the output.
    pub matrices: [Placed; 3],
    pub fused: Option<Fused>,
    /// That of the output, if it is a [SYRK or a HERK](Self::rank_k).
    pub triangle: Option<Triangle>,
}

/// Which transpose a matrix is multiplied by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RankK {
    Syrk,
    /// The conjugate one. Alpha and beta are real.
    Herk,
}

/// With this the output is `D = activation(alpha * A * B + beta * C + bias)`.
#[derive(Clone, Copy)]
pub struct Fused {
    pub c: Placed,
    pub bias: Option<Bias>,
    pub activation: Activation,
}

/// Contiguous elements of the output's type.
#[derive(Clone, Copy)]
pub struct Bias {
    pub pointer: *const c_void,
    pub stride: i64,
    /// Whether it has m elements, and not n.
    pub is_per_row: bool,
}

impl BlasGemm {
    /// A SYRK or a HERK, as the product whose B is A. The types are those of A and C.
    pub fn rank_k(
        routine: RankK,
        [of_input, of_output]: [Dtype; 2],
        (triangle, trans): (Triangle, Op),
        [n, k]: [i64; 2],
        scalars: [*const c_void; 2],
        [a, c]: [Placed; 2],
    ) -> Result<Self> {
        let (transpose, of_scalars, refusal) = match routine {
            RankK::Syrk => (Op::Transposed, of_input.accumulator(), "a complex SYRK takes N or T"),
            RankK::Herk => (Op::ConjugateTransposed, of_input.part(), "a HERK takes N or C"),
        };
        let ops = match trans {
            Op::Plain => [Op::Plain, transpose],
            _ if trans == transpose || !of_input.is_complex() => [transpose, Op::Plain],
            _ => return Err(Error::invalid("trans", refusal)),
        };
        Ok(Self {
            types: [of_input, of_output, of_scalars],
            ops,
            sizes: [n, n, k, 1],
            scalars,
            matrices: [a, a, c],
            fused: None,
            triangle: Some(triangle),
        })
    }

    /// It checks the arguments in the order of BLAS.
    ///
    /// # Safety
    /// As for [`PointerMode::scalars`].
    pub unsafe fn request(&self, mode: PointerMode) -> Result<Request<Operand>> {
        let Self { types: [of_inputs, of_output, of_scalars], sizes: [m, n, k, count], .. } = *self;
        let Self {
            ops: [transa, transb], scalars: [alpha, beta], matrices: [a, b, output], ..
        } = *self;
        let names = if self.fused.is_some() { ["d", "ldd", "stride_d"] } else { NAMES_OF_C };
        let m = size(if self.triangle.is_some() { "n" } else { "m" }, m)?;
        let (n, k) = (size("n", n)?, size("k", k)?);
        let count = size("count", count)?;
        let in_a = a.extent(["a", "lda", "stride_a"], transa, [m, k, count])?;
        let in_b = b.extent(["b", "ldb", "stride_b"], transb, [k, n, count])?;
        let in_output = output.extent(names, Op::Plain, [m, n, count])?;
        // SAFETY: the caller vouches for both.
        let ([alpha, beta], mut epilogue) = unsafe { mode.scalars(alpha, beta, of_scalars) }?;
        let reads = alpha != Complex::default() && m > 0 && n > 0;
        let a = matrix(("a", a.pointer), of_inputs, in_a, reads)?;
        let b = matrix(("b", b.pointer), of_inputs, in_b, reads)?;
        let output = matrix((names[0], output.pointer), of_output, in_output, true)?;
        if let Some(Fused { c, bias, activation }) = self.fused {
            let input = |names: Names, placed: Placed, [height, width]: [usize; 2]| {
                let extent = placed.extent(names, Op::Plain, [height, width, count])?;
                matrix((names[0], placed.pointer), of_output, extent, m > 0 && n > 0)
            };
            // With a beta of 0 it is not read, but naming one makes the errors call the output `d`.
            let c = if beta == Complex::default() { output } else { input(NAMES_OF_C, c, [m, n])? };
            let bias = bias.map(|Bias { pointer, stride, is_per_row }| {
                let (ld, sides) = if is_per_row { (m.max(1), [m, 1]) } else { (1, [1, n]) };
                input(["bias", "bias", "stride_bias"], strided(pointer, ld as i64, stride), sides)
            });
            epilogue = Epilogue { bias: bias.transpose()?, activation, c: Some(c), ..epilogue };
        }
        let conjugates = self.ops.map(|op| op == Op::ConjugateTransposed);
        let structure = match self.triangle {
            Some(triangle) => Structure::rank_k(Fill::One(triangle), conjugates),
            None => Structure { conjugates, ..Structure::default() },
        };
        Ok(Request { epilogue, structure, ..Request::gemm(alpha, a, b, beta, output) })
    }
}
