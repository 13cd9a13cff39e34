//! Compares some elements of a call's result with exact ones, and so too those of cuBLAS's on the same inputs.
//!
//! It takes no memory on the GPU: cuBLAS writes the program's own output, which is then put back.

use std::f64::consts::FRAC_2_PI;
use std::iter;
use std::ops::Range;

use gemm_ladder::foreign::Dtype;
use gemm_ladder::foreign::blas::{BlasGemm, Placed, PointerMode};
use gemm_ladder::half::{bf16, f16};
use gemm_ladder::{Activation, Complex, Op, Result, Triangle};
use gemm_ladder_run::call::digest;

use crate::api::{SUCCESS, Status};
use crate::backend;
use crate::exact::{Number, dot};
use crate::lines::{Lines, Transfer};
use crate::product::Product;

/// The sample is where so many rows cross so many columns, in one product of the batch.
const SIDE: usize = 16;

/// Matrices, and what they held.
type Saved = Vec<(Lines, Vec<u8>)>;

/// Its methods need a product whose arguments are valid, and whose context is current.
pub struct Sample<'a> {
    product: &'a Product,
    batch_index: usize,
    rows: Vec<usize>,
    cols: Vec<usize>,
    /// Both are in the order of [`places`](Self::places).
    exact: Vec<Number>,
    of_cublas: Vec<Number>,
}

impl<'a> Sample<'a> {
    /// Has cuBLAS compute the call, and leaves the operands ready for it to be computed again. None
    /// if there is nothing to compare, or no way to. After an error the output may have been added to.
    pub unsafe fn with_cublas(
        product: &'a Product,
        cublas: &dyn Fn() -> Status,
    ) -> Result<Option<Self>> {
        let [m, n, k, count] = product.gemm.sizes.map(|size| size as usize);
        // SAFETY: the caller vouches for the product.
        unsafe {
            if [m, n, k, count].contains(&0)
                || backend::is_capturing(product.stream).unwrap_or(true)
            {
                return Ok(None);
            }
            let (batch_index, rows, cols) = (count / 2, spread(m), spread(n));
            let mut sample =
                Self { product, batch_index, rows, cols, exact: Vec::new(), of_cublas: Vec::new() };
            let Ok(Some(saved)) = sample.prepare() else { return Ok(None) };
            let of_cublas =
                (cublas() == SUCCESS).then(|| sample.elements(product.gemm.matrices[2]));
            for (lines, bytes) in saved {
                backend::copy(lines, Transfer::From(&bytes), product.stream)?;
            }
            Ok(of_cublas.and_then(Result::ok).map(|of_cublas| Self { of_cublas, ..sample }))
        }
    }

    /// Of what the output holds now, and of cuBLAS's: the distance from the exact elements, over their norm.
    pub unsafe fn errors(&self) -> Result<[f64; 2]> {
        // SAFETY: the caller vouches for the product.
        let ours = unsafe { self.elements(self.product.gemm.matrices[2]) }?;
        Ok([&ours, &self.of_cublas].map(|got| {
            let parts = iter::zip(got, &self.exact).flat_map(|(x, y)| [(x.re, y.re), (x.im, y.im)]);
            let pairs = parts.filter(|(_, exact)| exact.is_finite());
            let add = |[off, norm]: [f64; 2], (got, exact): (f64, f64)| {
                [off.hypot(got - exact), norm.hypot(exact)]
            };
            let [off, norm] = pairs.fold([0.0; 2], add);
            if off == 0.0 { 0.0 } else { off / norm }
        }))
    }

    /// The rows that the call writes in a column.
    fn written(&self, col: usize) -> Range<usize> {
        let m = self.product.gemm.sizes[0] as usize;
        match self.product.gemm.triangle {
            None => 0..m,
            Some(Triangle::Lower) => col..m,
            Some(Triangle::Upper) => 0..col + 1,
        }
    }

    /// The sample's elements, down each column in turn, as indices into its rows and its columns.
    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        let all = (0..self.cols.len()).flat_map(|j| (0..self.rows.len()).map(move |i| (i, j)));
        all.filter(|&(i, j)| self.written(self.cols[j]).contains(&self.rows[i]))
    }

    /// Works out the exact elements, and returns what is to be put back. None if alpha is 0.
    unsafe fn prepare(&mut self) -> Result<Option<Saved>> {
        let (product, zero) = (self.product, Number::default());
        let BlasGemm { types: [_, of_output, _], matrices: [a, b, output], ops, fused, .. } =
            product.gemm;
        let [m, _, _, count] = product.gemm.sizes.map(|size| size as usize);
        let is_herk = product.gemm.triangle.is_some() && ops.contains(&Op::ConjugateTransposed);
        // SAFETY: the caller vouches for the product.
        unsafe {
            let [alpha, beta] = self.scalars()?;
            if alpha == zero {
                return Ok(None);
            }
            let of_a = self.terms((a, ops[0]), ops[0] != Op::Plain, &self.rows)?;
            let of_b = self.terms((b, ops[1]), ops[1] == Op::Plain, &self.cols)?;
            let of_c = match beta == zero {
                true => vec![zero; self.places().count()],
                false => self.elements(fused.map_or(output, |fused| fused.c))?,
            };
            let biases = match fused.and_then(|fused| fused.bias) {
                None => vec![zero; m],
                Some(bias) => {
                    let first = (self.batch_index as i64 * bias.stride) as u64 * of_output.bytes();
                    self.numbers(bias.pointer as u64 + first, of_output, m, 1)?
                }
            };
            let activation = fused.map_or(Activation::None, |fused| fused.activation);
            let exact = |((i, j), c): ((usize, usize), Number)| {
                let sum = dot(iter::zip(&of_a[i], &of_b[j]).map(|(x, y)| (*x, *y)));
                let is_real = is_herk && self.rows[i] == self.cols[j];
                let (c, bias) = (if is_real { c.re.into() } else { c }, biases[self.rows[i]]);
                let Complex { re, im } =
                    dot([(alpha, sum), (beta, c), (1.0.into(), bias)].into_iter());
                Complex::new(activated(activation, re), im)
            };
            self.exact = self.places().zip(of_c).map(exact).collect();

            let read = if beta != zero && product.is_in_place() { count } else { 0 };
            let mut saved = Vec::new();
            for index in 0..read {
                for lines in self.written_lines(self.matrix(output, of_output, index)?) {
                    saved.push((lines, self.bytes(lines)?));
                }
            }
            Ok(Some(saved))
        }
    }

    /// Of the output at this address. The other triangle is left out, since the program may be writing it.
    fn written_lines(&self, first: u64) -> impl Iterator<Item = Lines> {
        let BlasGemm { types: [_, dtype, _], matrices: [.., output], sizes, triangle, .. } =
            self.product.gemm;
        let (n, size) = (sizes[1] as usize, dtype.bytes() as usize);
        let (count, pitch) = (if triangle.is_some() { 1 } else { n }, output.ld as usize * size);
        (0..n).step_by(count).map(move |col| {
            let rows = self.written(col);
            let address = first + (col * pitch + rows.start * size) as u64;
            Lines { address, count, length: rows.len() * size, pitch }
        })
    }

    unsafe fn scalars(&self) -> Result<[Number; 2]> {
        let Product {
            gemm: BlasGemm { scalars: [alpha, beta], types: [.., dtype], .. },
            pointer_mode,
            ..
        } = *self.product;
        // SAFETY: the caller vouches for the product.
        unsafe {
            Ok(match pointer_mode {
                PointerMode::Host => pointer_mode.scalars(alpha, beta, dtype)?.0,
                PointerMode::Device => [
                    self.numbers(alpha as u64, dtype, 1, 1)?[0],
                    self.numbers(beta as u64, dtype, 1, 1)?[0],
                ],
            })
        }
    }

    /// The k terms of each of these rows of A, or columns of B.
    unsafe fn terms(
        &self,
        (of, op): (Placed, Op),
        is_contiguous: bool,
        indices: &[usize],
    ) -> Result<Vec<Vec<Number>>> {
        let (dtype, k) = (self.product.gemm.types[0], self.product.gemm.sizes[2] as usize);
        let (along, across) = if is_contiguous { (1, of.ld as usize) } else { (of.ld as usize, 1) };
        // SAFETY: the caller vouches for the product.
        unsafe {
            let first = self.matrix(of, dtype, self.batch_index)?;
            let line = |index: &usize| {
                let start = first + (index * across) as u64 * dtype.bytes();
                let mut terms = self.numbers(start, dtype, k, along)?;
                if op == Op::ConjugateTransposed {
                    terms.iter_mut().for_each(|term| term.im = -term.im);
                }
                Ok(terms)
            };
            indices.iter().map(line).collect()
        }
    }

    /// The sample's, of C or the output.
    unsafe fn elements(&self, of: Placed) -> Result<Vec<Number>> {
        let (dtype, m) = (self.product.gemm.types[1], self.product.gemm.sizes[0] as usize);
        // SAFETY: the caller vouches for the product.
        unsafe {
            let first = self.matrix(of, dtype, self.batch_index)?;
            let column = |&col: &usize| {
                let all =
                    self.numbers(first + col as u64 * of.ld as u64 * dtype.bytes(), dtype, m, 1)?;
                Ok(Vec::from_iter(self.rows.iter().map(|&row| all[row])))
            };
            let columns: Vec<_> = self.cols.iter().map(column).collect::<Result<_>>()?;
            Ok(self.places().map(|(i, j)| columns[j][i]).collect())
        }
    }

    /// The address of one of a batch.
    unsafe fn matrix(&self, of: Placed, dtype: Dtype, index: usize) -> Result<u64> {
        let (first, index) = (of.pointer as u64, index as u64);
        let Some(stride) = of.stride else {
            let length = size_of::<u64>();
            let pointer =
                Lines { address: first + index * length as u64, count: 1, length, pitch: length };
            // SAFETY: the caller vouches for the array.
            return Ok(bytemuck::pod_read_unaligned(&unsafe { self.bytes(pointer) }?));
        };
        Ok(first + index * stride as u64 * dtype.bytes())
    }

    /// So many elements, a step apart.
    unsafe fn numbers(
        &self,
        address: u64,
        dtype: Dtype,
        count: usize,
        step: usize,
    ) -> Result<Vec<Number>> {
        let size = dtype.bytes() as usize;
        let lines = match step {
            1 => Lines { address, count: 1, length: count * size, pitch: count * size },
            _ => Lines { address, count, length: size, pitch: step * size },
        };
        let part = |bytes: &[u8]| match dtype {
            Dtype::F16 => f16::from_bits(bytemuck::pod_read_unaligned(bytes)).into(),
            Dtype::Bf16 => bf16::from_bits(bytemuck::pod_read_unaligned(bytes)).into(),
            Dtype::F32 | Dtype::C32 => bytemuck::pod_read_unaligned::<f32>(bytes).into(),
            Dtype::F64 | Dtype::C64 => bytemuck::pod_read_unaligned::<f64>(bytes),
        };
        let number = |bytes: &[u8]| {
            let (re, im) = bytes.split_at(size / dtype.parts());
            Complex::new(part(re), if im.is_empty() { 0.0 } else { part(im) })
        };
        // SAFETY: the caller vouches for the elements.
        Ok(unsafe { self.bytes(lines) }?.chunks(size).map(number).collect())
    }

    unsafe fn bytes(&self, lines: Lines) -> Result<Vec<u8>> {
        let mut bytes = vec![0; lines.count * lines.length];
        // SAFETY: the caller vouches for the lines, whose size this has.
        unsafe { backend::copy(lines, Transfer::Into(&mut bytes), self.product.stream) }?;
        Ok(bytes)
    }
}

/// One index from each of up to [`SIDE`] equal runs, at places that follow no tile's pattern.
fn spread(length: usize) -> Vec<usize> {
    let runs = length.min(SIDE);
    let pick = |run: usize| {
        let (start, end) = (run * length / runs, (run + 1) * length / runs);
        start + digest(&[length as u64, run as u64]) as usize % (end - start)
    };
    (0..runs).map(pick).collect()
}

/// cuBLASLt has no GELU with erf.
fn activated(activation: Activation, x: f64) -> f64 {
    match activation {
        Activation::Relu if x < 0.0 => 0.0,
        Activation::GeluTanh => {
            0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
        }
        _ => x,
    }
}
