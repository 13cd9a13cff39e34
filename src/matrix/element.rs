//! The types that matrices can hold.

use std::fmt;

use half::{bf16, f16};

/// A type that matrices can hold: `f64`, `f32`, [`f16`](struct@f16) or [`bf16`].
pub trait Element: Copy + Send + Sync + 'static + sealed::Element {
    /// The type of alpha and beta: `f64` for `f64`, and else `f32`.
    type Scalar: Copy + Into<f64>;
}

/// A type in which the product of matrices of `T` can be stored: `T` itself, or `f32` if `T`
/// has 16 bits.
pub trait ProductOf<T: Element>: Element {}

mod sealed {
    pub trait Element {
        #[doc(hidden)]
        const DTYPE: super::Dtype;
    }
}

macro_rules! elements {
    ($($element:ty => $dtype:ident, $scalar:ty);*) => {$(
        impl sealed::Element for $element {
            const DTYPE: Dtype = Dtype::$dtype;
        }
        impl Element for $element {
            type Scalar = $scalar;
        }
        impl ProductOf<$element> for $element {}
    )*};
}

elements!(f32 => F32, f32; f16 => F16, f32; bf16 => Bf16, f32; f64 => F64, f64);

impl ProductOf<f16> for f32 {}
impl ProductOf<bf16> for f32 {}

/// An [`Element`], as a value. It is not part of the library's interface.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "lab", derive(serde::Serialize, serde::Deserialize))]
pub enum Dtype {
    F32,
    F16,
    Bf16,
    F64,
}

impl Dtype {
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F64 => "f64",
        }
    }

    pub fn bytes(self) -> u64 {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    pub fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    /// In which its products are added up.
    pub(crate) fn of_sums(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    /// As [`ProductOf`].
    pub fn holds_product_of(self, input: Self) -> bool {
        self == input || (self == Self::F32 && input.is_half())
    }

    /// Such as `f16 or bf16`.
    pub(crate) fn either(dtypes: &[Self]) -> String {
        dtypes.iter().map(|dtype| dtype.name()).collect::<Vec<_>>().join(" or ")
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
