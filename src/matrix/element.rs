//! The types that matrices can hold.

use std::fmt;

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};
use half::{bf16, f16};

use crate::{Error, Result};

/// A type that matrices and vectors can hold: `f64`, `f32`, [`f16`](struct@f16), [`bf16`], and
/// the [`Complex`] of the first two.
pub trait Element: Copy + Send + Sync + 'static + sealed::Typed {
    /// The type of alpha and beta: its own, or `f32` if it has 16 bits.
    type Scalar: Copy;

    #[doc(hidden)]
    fn widen(scalar: Self::Scalar) -> Complex<f64>;
}

/// A type in which a product of `T`s can be stored: `T` itself, or `f32` if `T` has 16 bits.
pub trait ProductOf<T: Element>: Element {}

mod sealed {
    pub trait Typed {
        #[doc(hidden)]
        const DTYPE: super::Dtype;
    }
}

macro_rules! elements {
    ($($element:ty => $dtype:ident, $scalar:ty, $real:ty);*) => {$(
        impl sealed::Typed for $element {
            const DTYPE: Dtype = Dtype::$dtype;
        }
        impl Element for $element {
            type Scalar = $scalar;

            fn widen(scalar: $scalar) -> Complex<f64> {
                let Complex { re, im } = Complex::<$real>::from(scalar);
                Complex::new(re.into(), im.into())
            }
        }
        impl ProductOf<$element> for $element {}
    )*};
}

// Each with its scalar, and the type of that one's parts.
elements! {
    f32 => F32, f32, f32;
    f16 => F16, f32, f32;
    bf16 => Bf16, f32, f32;
    f64 => F64, f64, f64;
    Complex<f32> => C32, Complex<f32>, f32;
    Complex<f64> => C64, Complex<f64>, f64
}

/// A product is stored in its inputs' type, or as one of these pairs of input and output says.
macro_rules! wider_outputs {
    ($($input:ty => $output:ty),*) => {
        $(impl ProductOf<$input> for $output {})*
        const WIDER_OUTPUTS: &[(Dtype, Dtype)] =
            &[$((<$input as sealed::Typed>::DTYPE, <$output as sealed::Typed>::DTYPE)),*];
    };
}

wider_outputs!(f16 => f32, bf16 => f32);

/// An [`Element`], as a value. It is not part of the library's interface.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "lab", derive(serde::Serialize, serde::Deserialize))]
pub enum Dtype {
    F32,
    F16,
    Bf16,
    F64,
    /// Named after its parts, as is the next.
    C32,
    C64,
}

impl Dtype {
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F64 => "f64",
            Self::C32 => "c32",
            Self::C64 => "c64",
        }
    }

    #[inline]
    pub fn bytes(self) -> u64 {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    #[inline]
    pub fn is_half(self) -> bool {
        self.accumulator() != self
    }

    /// That of its real numbers.
    #[inline]
    pub fn part(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            Self::F32 | Self::F16 | Self::Bf16 | Self::F64 => self,
        }
    }

    /// The real numbers in an element.
    pub fn parts(self) -> usize {
        1 + usize::from(self.is_complex())
    }

    #[inline]
    pub fn is_complex(self) -> bool {
        self.part() != self
    }

    /// The type in which its products are added up, and of alpha and beta.
    #[inline]
    pub fn accumulator(self) -> Self {
        match self {
            Self::F16 | Self::Bf16 => Self::F32,
            Self::F32 | Self::F64 | Self::C32 | Self::C64 => self,
        }
    }

    /// Whether its products are accumulated and scaled in f64, and not in f32.
    #[inline]
    pub fn accumulates_in_f64(self) -> bool {
        self.part().accumulator() == Self::F64
    }

    /// As [`ProductOf`].
    pub fn holds_product_of(self, input: Self) -> bool {
        self == input || WIDER_OUTPUTS.contains(&(input, self))
    }

    /// Refuses the types of the other input and of the output, under their names, unless they go with
    /// an A of this type.
    pub fn check_product(
        self,
        input: (&'static str, Self),
        output: (&'static str, Self),
    ) -> Result<()> {
        for ((name, dtype), fits) in
            [(input, input.1 == self), (output, output.1.holds_product_of(self))]
        {
            if !fits {
                return Err(Error::invalid(name, format!("it is {dtype}, but a is {self}")));
            }
        }
        Ok(())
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

/// A complex number of `f32` or `f64`, laid out as in C, Fortran and CUDA.
///
/// It is this crate's own so that cudarc's buffers can hold it. In GPU memory it must be aligned to
/// its whole size, as every element of such a buffer is.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "lab", derive(serde::Serialize, serde::Deserialize))]
pub struct Complex<T> {
    /// The real part.
    pub re: T,
    /// The imaginary part.
    pub im: T,
}

impl<T> Complex<T> {
    /// `re + im * i`.
    pub const fn new(re: T, im: T) -> Self {
        Self { re, im }
    }
}

impl<T: Default> From<T> for Complex<T> {
    fn from(re: T) -> Self {
        Self { re, im: T::default() }
    }
}

// SAFETY: it is two `T`s in C's layout, with no padding.
unsafe impl<T: DeviceRepr> DeviceRepr for Complex<T> {}
// SAFETY: as above.
unsafe impl<T: ValidAsZeroBits> ValidAsZeroBits for Complex<T> {}
