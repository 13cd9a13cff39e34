//! What a case asks of the epilogue: `D = activation(alpha * A * B + beta * C + bias)`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::shape::{Placement, count};
use crate::Activation;

const ACTIVATIONS: [(Activation, &str); 4] = [
    (Activation::None, "none"),
    (Activation::Relu, "relu"),
    (Activation::Gelu, "gelu"),
    (Activation::GeluTanh, "gelu-tanh"),
];

/// Those that the benchmark times, by their names in its options and its rows.
const TIMED: [(EpilogueSpec, &str); 3] = [
    (EpilogueSpec::NONE, "none"),
    (EpilogueSpec::BIAS, "bias"),
    (EpilogueSpec::BIAS_GELU, "bias-gelu"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EpilogueSpec {
    pub bias: Option<Bias>,
    pub activation: Activation,
    /// With one, C is only read, and all that the case says of C is said of D.
    pub source: Option<SourceMatrix>,
    /// Whether alpha lies in device memory, and whether beta does.
    pub device_scalars: [bool; 2],
}

/// As text, `cols` or `rows`, and then any of an offset, `strided`, `batched` and `nan`, with colons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bias {
    /// Whether it has a value for each row. A linear layer's has one for each column.
    pub is_per_row: bool,
    /// Elements from an aligned address to the first.
    pub offset: usize,
    /// Whether its values have gaps between them.
    pub is_strided: bool,
    /// Whether each product of a batch has its own.
    pub is_batched: bool,
    /// Whether its middle value is NaN.
    pub has_nan: bool,
}

/// A C that lies apart from the output, in the same order. As text, `PAD:OFFSET` or
/// `PAD:OFFSET:broadcast`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceMatrix {
    pub placement: Placement,
    /// Whether one matrix serves the whole batch.
    pub is_broadcast: bool,
}

impl EpilogueSpec {
    pub const NONE: Self =
        Self { bias: None, activation: Activation::None, source: None, device_scalars: [false; 2] };
    /// A linear layer's.
    pub const BIAS: Self = Self { bias: Some(Bias::PER_COLUMN), ..Self::NONE };
    /// With the form of GELU that cuBLASLt has.
    pub const BIAS_GELU: Self = Self { activation: Activation::GeluTanh, ..Self::BIAS };

    /// Of one that the benchmark times, unless it asks for nothing.
    pub fn name(self) -> Option<&'static str> {
        TIMED[1..].iter().find(|timed| timed.0 == self).map(|timed| timed.1)
    }

    /// Whether it asks for more than scalars in device memory.
    pub fn is_fused(self) -> bool {
        Self { device_scalars: [false; 2], ..self } != Self::NONE
    }

    /// That of the transposed product.
    pub(super) fn transposed(self) -> Self {
        Self { bias: self.bias.map(|bias| Bias { is_per_row: !bias.is_per_row, ..bias }), ..self }
    }

    /// As a case's text has them.
    pub(super) fn fields(self) -> [String; 4] {
        let activation = ACTIVATIONS.iter().find(|named| named.0 == self.activation);
        let [alpha, beta] = self.device_scalars.map(|is| if is { "device" } else { "host" });
        [
            format!("bias={}", self.bias.map(|bias| bias.to_string()).unwrap_or_default()),
            format!("activation={}", activation.map_or("", |named| named.1)),
            format!("source={}", self.source.map(|c| c.to_string()).unwrap_or_default()),
            format!("scalars={alpha}:{beta}"),
        ]
    }

    /// `name` is that of one of its [`fields`](Self::fields).
    pub(super) fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            "bias" => self.bias = Some(value.parse()?),
            "activation" => {
                let named = ACTIVATIONS.iter().find(|named| named.1 == value);
                self.activation = named.ok_or("an activation is none, relu, gelu or gelu-tanh")?.0;
            }
            "source" => self.source = Some(value.parse()?),
            _ => {
                let Some((alpha @ ("host" | "device"), beta @ ("host" | "device"))) =
                    value.split_once(':')
                else {
                    return Err("it takes host or device for each, as ALPHA:BETA".into());
                };
                self.device_scalars = [alpha, beta].map(|place| place == "device");
            }
        }
        Ok(())
    }
}

/// By the name of one that the benchmark times.
impl FromStr for EpilogueSpec {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = TIMED.iter().find(|timed| timed.1 == text);
        named.map(|timed| timed.0).ok_or("an epilogue is none, bias or bias-gelu")
    }
}

impl Bias {
    const PER_COLUMN: Self =
        Self { is_per_row: false, offset: 0, is_strided: false, is_batched: false, has_nan: false };
}

impl FromStr for Bias {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let usage = "a bias is cols or rows, and then any of :OFFSET, :strided, :batched and :nan";
        let mut words = text.split(':');
        let Some(axis @ ("cols" | "rows")) = words.next() else { return Err(usage.into()) };
        let mut bias = Self { is_per_row: axis == "rows", ..Self::PER_COLUMN };
        for word in words {
            match word {
                "strided" => bias.is_strided = true,
                "batched" => bias.is_batched = true,
                "nan" => bias.has_nan = true,
                _ => bias.offset = count(word, 0).map_err(|_| usage)?,
            }
        }
        Ok(bias)
    }
}

impl fmt::Display for Bias {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_per_row { "rows" } else { "cols" })?;
        let offset = self.offset.to_string();
        let words = [
            (self.offset > 0, &*offset),
            (self.is_strided, "strided"),
            (self.is_batched, "batched"),
            (self.has_nan, "nan"),
        ];
        write_those_set(f, &words)
    }
}

impl FromStr for SourceMatrix {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words: Vec<_> = text.split(':').collect();
        let ([padding, offset] | [padding, offset, "broadcast"]) = words[..] else {
            return Err("a source is PAD:OFFSET, or PAD:OFFSET:broadcast".into());
        };
        Ok(Self {
            placement: Placement { padding: count(padding, 0)?, offset: count(offset, 0)? },
            is_broadcast: words.len() > 2,
        })
    }
}

impl fmt::Display for SourceMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.placement.padding, self.placement.offset)?;
        write_those_set(f, &[(self.is_broadcast, "broadcast")])
    }
}

fn write_those_set(f: &mut fmt::Formatter<'_>, words: &[(bool, &str)]) -> fmt::Result {
    words.iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, word)| write!(f, ":{word}"))
}
