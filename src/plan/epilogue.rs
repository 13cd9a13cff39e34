//! What a call may ask of its epilogue beyond an alpha and a beta on the host.

use std::ops::Range;

use crate::matrix::{Dtype, Operand};
use crate::{Activation, Error, Result};

/// With all of it a call is `D = activation(alpha * A * B + beta * C + bias)`, where D is its output.
/// Its inputs are views, or else have known addresses. A product with a vector takes only the scalars.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Epilogue<In = Operand> {
    /// One row as wide as D, or one column as high, of D's type. It is one for the whole batch, or a
    /// batch itself.
    pub bias: Option<In>,
    pub activation: Activation,
    /// What beta multiplies, if that is not D itself.
    pub c: Option<In>,
    /// Each is one element of the accumulator's type, which takes the place of the call's own. Beside
    /// a D of f16 it may be f16 too, and beside a complex one real.
    pub device_alpha: Option<In>,
    pub device_beta: Option<In>,
}

impl<In> Epilogue<In> {
    /// What errors call a GEMM's output.
    pub(super) fn output_name(&self) -> &'static str {
        if self.c.is_some() { "d" } else { "c" }
    }
}

impl<In> Default for Epilogue<In> {
    fn default() -> Self {
        let activation = Activation::None;
        Self { bias: None, activation, c: None, device_alpha: None, device_beta: None }
    }
}

impl<In: Copy> Epilogue<In> {
    /// Whether it asks for nothing, so that every kernel can apply it.
    pub fn is_plain(&self) -> bool {
        self.activation == Activation::None && self.inputs().next().is_none()
    }

    /// Those that it has, under the names that errors call them by.
    pub fn inputs(&self) -> impl Iterator<Item = (&'static str, In)> + use<In> {
        let all = [self.bias, self.c, self.device_alpha, self.device_beta];
        NAMES.into_iter().zip(all).filter_map(|(name, input)| Some((name, input?)))
    }

    /// With each of its inputs converted.
    pub fn try_map<Out>(
        &self,
        mut convert: impl FnMut(&'static str, In) -> Result<Out>,
    ) -> Result<Epilogue<Out>> {
        let mut each = |name, input: Option<In>| input.map(|x| convert(name, x)).transpose();
        let [bias, c, alpha, beta] = NAMES;
        Ok(Epilogue {
            bias: each(bias, self.bias)?,
            activation: self.activation,
            c: each(c, self.c)?,
            device_alpha: each(alpha, self.device_alpha)?,
            device_beta: each(beta, self.device_beta)?,
        })
    }
}

const NAMES: [&str; 4] = ["bias", "c", "alpha", "beta"];

impl Epilogue {
    /// Refuses the types and shapes that do not go with this output, and gives the rest its batch.
    pub(super) fn fitted_to(self, (name, d): (&'static str, Operand)) -> Result<Self> {
        self.check_scalars(d.dtype)?;
        if d.dtype.is_complex() && (self.bias.is_some() || self.activation != Activation::None) {
            let argument = if self.bias.is_some() { "bias" } else { "activation" };
            return Err(Error::invalid(argument, format!("a product of {} takes none", d.dtype)));
        }
        let (m, n) = (d.extent.rows, d.extent.cols);
        let fitted = |argument, input: Operand, shapes: &[(usize, usize)]| {
            let (rows, cols) = (input.extent.rows, input.extent.cols);
            let reason = if input.dtype != d.dtype {
                format!("it is {}, but {name} is {}", input.dtype, d.dtype)
            } else if !shapes.contains(&(rows, cols)) {
                let all: Vec<_> = shapes.iter().map(|(m, n)| format!("{m}x{n}")).collect();
                format!("it is {rows}x{cols}, but a {m}x{n} product takes {}", all.join(" or "))
            } else {
                return input.broadcast(argument, (name, d.extent.batch));
            };
            Err(Error::invalid(argument, reason))
        };
        Ok(Self {
            bias: self.bias.map(|bias| fitted("bias", bias, &[(1, n), (m, 1)])).transpose()?,
            c: self.c.map(|c| fitted("c", c, &[(m, n)])).transpose()?,
            ..self
        })
    }

    /// For an output of this type.
    pub(super) fn check_scalars(&self, output: Dtype) -> Result<()> {
        let wanted = output.accumulator();
        for (name, scalar) in [("alpha", self.device_alpha), ("beta", self.device_beta)] {
            let Some(Operand { extent, dtype, .. }) = scalar else { continue };
            if dtype != wanted && dtype != output.part() || dtype == Dtype::Bf16 {
                return Err(Error::invalid(name, format!("it is {dtype}, but must be {wanted}")));
            } else if [extent.rows, extent.cols, extent.batch] != [1; 3] || extent.has_pointers() {
                return Err(Error::invalid(name, "it must be exactly one element"));
            }
        }
        Ok(())
    }

    /// What the planner takes alpha and beta to be. One on the device counts as 1, since the call
    /// must be ready to multiply, and to read C.
    pub(super) fn on_host<T: From<f64>>(&self, alpha: T, beta: T) -> (T, T) {
        let or_one = |on_device: Option<Operand>, value| on_device.map_or(value, |_| 1.0.into());
        (or_one(self.device_alpha, alpha), or_one(self.device_beta, beta))
    }

    /// Whether, with a beta of 1 and no product, it would leave the output as it is.
    pub(super) fn keeps_output(&self) -> bool {
        Self { device_alpha: None, ..*self }.is_plain()
    }

    /// Whether its C is not row-major, as the output of a validated product is.
    pub(super) fn has_transposed_c(&self) -> bool {
        self.c.is_some_and(|c| c.extent.cols > 1 && c.extent.strides().1 != 1)
    }

    /// That of the transposed product.
    pub(super) fn transposed(self) -> Self {
        self.with_matrices(Operand::transposed)
    }

    /// That of a run of the batch's products.
    pub(super) fn batch_range(self, range: Range<usize>) -> Self {
        self.with_matrices(|matrix| matrix.batch_range(range.clone()))
    }

    /// That of these rows and columns of the output.
    pub(super) fn part(self, rows: Range<usize>, cols: Range<usize>) -> Result<Self> {
        let cut = |matrix: Operand| -> Result<_> {
            let of = |side, range: &Range<usize>| if side == 1 { 0..1 } else { range.clone() };
            let (rows, cols) = (of(matrix.extent.rows, &rows), of(matrix.extent.cols, &cols));
            Ok(Operand { extent: matrix.extent.part(rows, cols)?, ..matrix })
        };
        Ok(Self { bias: self.bias.map(cut).transpose()?, c: self.c.map(cut).transpose()?, ..self })
    }

    fn with_matrices(self, convert: impl Fn(Operand) -> Operand) -> Self {
        Self { bias: self.bias.map(&convert), c: self.c.map(&convert), ..self }
    }
}
