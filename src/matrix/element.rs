//! The types that matrices can hold.

use std::fmt;

use half::{bf16, f16};

/// A type that matrices can hold: `f32`, [`f16`](struct@f16) or [`bf16`].
pub trait Element: Copy + Send + Sync + 'static + sealed::Element {
    /// The type of alpha and beta.
    type Scalar: Copy + Into<f64>;
}

/// A type in which the product of matrices of `T` can be stored: `T` itself, or `f32`.
pub trait ProductOf<T: Element>: Element {}

mod sealed {
    pub trait Element {
        #[doc(hidden)]
        const DTYPE: super::Dtype;
    }
}

macro_rules! elements {
    ($($element:ty => $dtype:ident),*) => {$(
        impl sealed::Element for $element {
            const DTYPE: Dtype = Dtype::$dtype;
        }
        impl Element for $element {
            type Scalar = f32;
        }
        impl ProductOf<$element> for $element {}
    )*};
}

elements!(f32 => F32, f16 => F16, bf16 => Bf16);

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
}

impl Dtype {
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
        }
    }

    pub fn bytes(self) -> u64 {
        if self.is_half() { 2 } else { 4 }
    }

    pub fn is_half(self) -> bool {
        self != Self::F32
    }

    /// As [`ProductOf`].
    pub fn holds_product_of(self, input: Self) -> bool {
        self == input || self == Self::F32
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
