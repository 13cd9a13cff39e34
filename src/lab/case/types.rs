//! The types of a product's matrices.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use crate::lab::LabError;
pub use crate::matrix::Dtype;

impl Dtype {
    pub const REAL: [Self; 4] = [Self::F32, Self::F16, Self::Bf16, Self::F64];
    pub const ALL: [Self; 6] = [Self::F32, Self::F16, Self::Bf16, Self::F64, Self::C32, Self::C64];

    /// The nearest value of this type.
    #[inline]
    pub fn round(self, value: f32) -> f32 {
        match self {
            Self::F32 | Self::F64 | Self::C32 | Self::C64 => value,
            Self::F16 => f16::from_f32(value).into(),
            Self::Bf16 => bf16::from_f32(value).into(),
        }
    }
}

/// Refuses a type that is not among those that `who` takes.
pub fn require_dtype(
    who: impl fmt::Display,
    takes: &[Dtype],
    dtype: Dtype,
) -> crate::lab::Result<()> {
    let refuse = || LabError::Input(format!("{who} takes {}, not {dtype}", Dtype::either(takes)));
    takes.contains(&dtype).then_some(()).ok_or_else(refuse)
}

impl FromStr for Dtype {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = |dtype: &Self| dtype.name().eq_ignore_ascii_case(text);
        let all = "a type is f32, f16, bf16 or f64, or if it is complex c32 or c64";
        Self::ALL.into_iter().find(named).ok_or(all)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypePair {
    /// Of A and B.
    pub input: Dtype,
    pub output: Dtype,
}

impl TypePair {
    pub const F32: Self = Self::same(Dtype::F32);

    pub const fn same(dtype: Dtype) -> Self {
        Self { input: dtype, output: dtype }
    }

    /// With no `output`, that is the input's type.
    pub fn new(input: Dtype, output: Option<Dtype>) -> Result<Self, String> {
        let output = output.unwrap_or(input);
        if !output.holds_product_of(input) {
            let wider = Dtype::ALL.into_iter().filter(|x| *x != input && x.holds_product_of(input));
            let wider: String = wider.map(|other| format!(" or in {other}")).collect();
            return Err(format!(
                "a product of {input} is stored in its own type{wider}, not in {output}"
            ));
        }
        Ok(Self { input, output })
    }

    /// Each of these inputs with its own type as the output, and then with each other that the
    /// library allows.
    pub fn all_of(inputs: &[Dtype]) -> Vec<Self> {
        let pairs = |&input| Dtype::ALL.map(|output| Self::new(input, Some(output)));
        let mut all: Vec<_> = inputs.iter().flat_map(pairs).flatten().collect();
        all.sort_by_key(|types| types.output != types.input);
        all
    }

    /// Alpha or beta as a kernel gets it.
    #[inline]
    pub fn scalar(self, value: f64) -> f64 {
        if self.input.accumulates_in_f64() { value } else { (value as f32).into() }
    }

    /// Of A, B and C.
    pub fn each(self) -> [Dtype; 3] {
        [self.input, self.input, self.output]
    }

    /// The output's type, if it is not the input's.
    pub fn other_output(self) -> Option<Dtype> {
        (self.output != self.input).then_some(self.output)
    }
}

/// Such as `bf16`, or `f16-f32`.
impl fmt::Display for TypePair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.input)?;
        self.other_output().map_or(Ok(()), |output| write!(f, "-{output}"))
    }
}
