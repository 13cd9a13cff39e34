//! The functions that an epilogue can end with.

/// What a GEMM applies to each element last, before it is rounded. NaN stays NaN, as in PyTorch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[cfg_attr(feature = "lab", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "lab", serde(rename_all = "kebab-case"))]
pub enum Activation {
    /// x itself.
    #[default]
    None,
    /// The larger of x and 0.
    Relu,
    /// x / 2 * (1 + erf(x / √2)), which is PyTorch's default GELU.
    Gelu,
    /// x / 2 * (1 + tanh(√(2 / π) * (x + 0.044715 * x³))), which is cuBLASLt's GELU.
    GeluTanh,
}
