//! The epilogue and the matrices of a batch, in the form that the library's kernels take.

use crate::backend::Region;
use crate::matrix::{Dtype, Extent, Operand};
use crate::params::{ActivationCode, EpilogueInput, EpilogueParams, Matrices};
use crate::plan::epilogue::Epilogue;
use crate::plan::gemm::Gemm;
use crate::{Activation, Complex};

impl From<Operand> for Matrices {
    fn from(operand: Operand) -> Self {
        let (footprint, has_pointers) = (operand.footprint(), operand.extent.has_pointers());
        let stride = if has_pointers { footprint.lines.start } else { footprint.stride };
        Self { data: operand.address(), stride: stride as i64, has_pointers }
    }
}

impl From<Operand> for EpilogueInput {
    fn from(operand: Operand) -> Self {
        let (Extent { rows, cols, .. }, (down, across)) =
            (operand.extent, operand.extent.strides());
        let step = |side, stride| if side > 1 { stride as i64 } else { 0 };
        Self { matrices: operand.into(), down: step(rows, down), across: step(cols, across) }
    }
}

impl Epilogue {
    /// For an output `d` of this type.
    pub(crate) fn params(
        &self,
        alpha: Complex<f64>,
        beta: Complex<f64>,
        (d, output): (EpilogueInput, Dtype),
    ) -> EpilogueParams {
        let only_scales = self.is_plain() && alpha != 0.0.into() && beta == 0.0.into();
        let address = |scalar: Option<Operand>| scalar.map_or(0, |scalar| scalar.address());
        let is_narrow =
            |scalar: Option<Operand>| scalar.is_some_and(|x| x.dtype != output.accumulator());
        let has_scalars = alpha != 1.0.into() || beta != 0.0.into() || self.device_alpha.is_some();
        let bias: EpilogueInput = self.bias.map(Into::into).unwrap_or_default();
        EpilogueParams {
            is_identity: only_scales && alpha == 1.0.into(),
            only_scales,
            has_scalars,
            only_adds_bias: !has_scalars && bias.across != 0,
            alpha_is_narrow: is_narrow(self.device_alpha),
            beta_is_narrow: is_narrow(self.device_beta),
            activation: match self.activation {
                Activation::None => ActivationCode::None,
                Activation::Relu => ActivationCode::Relu,
                Activation::Gelu => ActivationCode::Gelu,
                Activation::GeluTanh => ActivationCode::GeluTanh,
            },
            alpha: [alpha.re, alpha.im],
            beta: [beta.re, beta.im],
            device_alpha: address(self.device_alpha),
            device_beta: address(self.device_beta),
            bias,
            c: self.c.map_or(d, Into::into),
        }
    }

    /// What its kernels may read.
    pub(crate) fn regions(&self) -> impl Iterator<Item = Region> {
        let all = [
            (c"the bias", self.bias),
            (c"the C that is added", self.c),
            (c"alpha", self.device_alpha),
            (c"beta", self.device_beta),
        ];
        all.into_iter().filter_map(|(name, input)| Some(Region::input(name, &input?)))
    }
}

impl Gemm {
    pub(super) fn epilogue_params(&self) -> EpilogueParams {
        self.epilogue.params(self.alpha, self.beta, (self.c.into(), self.c.dtype))
    }

    pub(super) fn epilogue_without_product(&self) -> EpilogueParams {
        let epilogue = Epilogue { device_alpha: None, ..self.epilogue };
        Self { alpha: 0.0.into(), epilogue, ..*self }.epilogue_params()
    }
}
