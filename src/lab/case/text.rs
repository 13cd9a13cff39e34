//! A case as one word of text.

use std::fmt;
use std::str::FromStr;

use super::level2::{Level2, device_list};
use super::product::{Case, DEFAULT_SEED};
use super::rank_k::Operation;
use super::shape::{Layout, Shape, count};
use super::types::{Dtype, TypePair};

const THREE: &str = "three values, as A:B:C";

const CONJUGATES: [([bool; 2], &str); 4] =
    [([false, false], "none"), ([true, false], "a"), ([false, true], "b"), ([true, true], "ab")];

/// It leaves out the fields that have their defaults.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let usual = Self { level2: self.routine().map(Level2::from), ..Self::usual(self.shape) };
        write!(f, "{},{}", self.shape, self.layout)?;
        self.routine().map_or(Ok(()), |routine| write!(f, ",op={routine}"))?;
        self.rank_k.map_or(Ok(()), |op| write!(f, ",op={op}"))?;
        let mut changed = self.fields().zip(usual.fields()).filter(|(field, usual)| field != usual);
        changed.try_for_each(|(field, _)| write!(f, ",{field}"))
    }
}

impl Level2 {
    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            "inc" => self.increments = several(value, "two values, as X:Y", increment)?,
            "devices" => self.devices = Some(value.parse()?),
            _ => self.block = count(value, 1)?,
        }
        Ok(())
    }
}

impl FromStr for Case {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut fields = text.split(',').map(str::trim);
        let shape = Shape::parse(fields.next().unwrap_or_default(), 0)?;
        let (mut case, mut output) = (Self::usual(shape), None);
        // The other fields of a level-2 case need their op, and a layout replaces that of an op.
        let (ops, others): (Vec<_>, Vec<_>) = fields.partition(|field| field.starts_with("op="));
        for field in ops.into_iter().chain(others) {
            case.set(field, &mut output).map_err(|why| format!("`{field}`: {why}"))?;
        }
        Self { types: TypePair::new(case.types.input, output)?, ..case }.checked()
    }
}

impl Case {
    fn usual(shape: Shape) -> Self {
        Self::plain(shape, Layout::NN, TypePair::F32, DEFAULT_SEED)
    }

    /// Those after the op.
    fn fields(&self) -> impl Iterator<Item = String> {
        let Self { types, placements: [a, b, c], spacings: [to_a, to_b, to_c], .. } = self;
        let of_level2 = self.level2.map(|Level2 { increments, block, .. }| {
            [
                format!("inc={}:{}", increments[0], increments[1]),
                format!("devices={}", device_list(&self.devices().unwrap_or_default())),
                format!("block={block}"),
            ]
        });
        let conjugates = CONJUGATES.iter().find(|named| named.0 == self.conjugates);
        let of_operands = [
            format!("dtype={}", types.input),
            format!("out={}", types.other_output().map_or("", Dtype::name)),
            format!("c={}", if self.c_col_major { "col" } else { "row" }),
            format!("alpha={}", self.alpha),
            format!("beta={}", self.beta),
            format!("imaginary={}:{}", self.imaginary[0], self.imaginary[1]),
            format!("conj={}", conjugates.map_or("", |named| named.1)),
            format!("pad={}:{}:{}", a.padding, b.padding, c.padding),
            format!("offset={}:{}:{}", a.offset, b.offset, c.offset),
            format!("batch={}", self.batch),
            format!("stride={to_a}:{to_b}:{to_c}"),
            format!("batching={}", if self.has_pointers { "pointers" } else { "strided" }),
        ];
        let of_data = [format!("data={}", self.data), format!("seed={}", self.seed)];
        let of_level2 = of_level2.into_iter().flatten();
        of_level2.chain(of_operands).chain(self.epilogue.fields()).chain(of_data)
    }

    fn set(&mut self, field: &str, output: &mut Option<Dtype>) -> Result<(), String> {
        match field.split_once('=') {
            None => self.layout = field.parse()?,
            Some(("dtype", name)) => self.types.input = name.parse()?,
            Some(("out", name)) => *output = Some(name.parse()?),
            Some(("c", order @ ("row" | "col"))) => self.c_col_major = order == "col",
            Some(("alpha", value)) => self.alpha = scale(value)?,
            Some(("beta", value)) => self.beta = scale(value)?,
            Some(("imaginary", list)) => {
                self.imaginary =
                    several(list, "two values, as ALPHA:BETA", |word| Ok(scale(word)?))?
            }
            Some(("conj", name)) => {
                let named = CONJUGATES.iter().find(|named| named.1 == name);
                self.conjugates = named.ok_or("it takes a, b, ab or none")?.0;
            }
            Some((name @ ("pad" | "offset"), list)) => {
                let counts: [usize; 3] = several(list, THREE, |word| count(word, 0))?;
                for (placement, count) in self.placements.iter_mut().zip(counts) {
                    *if name == "pad" { &mut placement.padding } else { &mut placement.offset } =
                        count;
                }
            }
            Some(("batch", value)) => self.batch = count(value, 0)?,
            Some(("stride", list)) => self.spacings = several(list, THREE, str::parse)?,
            Some(("batching", how @ ("strided" | "pointers"))) => {
                self.has_pointers = how == "pointers"
            }
            Some((name @ ("bias" | "activation" | "source" | "scalars"), value)) => {
                self.epilogue.set(name, value)?
            }
            Some(("data", name)) => self.data = name.parse()?,
            Some(("seed", value)) => self.seed = value.parse().map_err(|_| "it is no seed")?,
            Some(("op", name)) => match name.parse()? {
                Operation::Level2(routine) => {
                    (self.level2, self.rank_k, self.layout) =
                        (Some(routine.into()), None, Layout::NN)
                }
                Operation::RankK(op) => {
                    (self.level2, self.rank_k, self.layout) = (None, Some(op), Layout::NT)
                }
            },
            Some((name @ ("inc" | "devices" | "block"), value)) => {
                self.level2.as_mut().ok_or("it needs an op= with a vector")?.set(name, value)?;
            }
            Some(_) => {
                let fields = "dtype=TYPE, out=f32, c=row|col, alpha=X, beta=X, \
                              imaginary=ALPHA:BETA, conj=a|b|ab, op=OP, \
                              pad=A:B:C, offset=A:B:C, batch=N, stride=A:B:C, \
                              batching=strided|pointers, bias=cols|rows, activation=NAME, \
                              source=PAD:OFFSET, scalars=ALPHA:BETA, data=KIND and seed=N, \
                              and for a vector inc=X:Y, devices=I:J and block=N";
                return Err(format!("the fields are {fields}"));
            }
        }
        Ok(())
    }
}

/// The checker's bounds hold only while nothing overflows or underflows.
fn scale(text: &str) -> Result<f64, &'static str> {
    let is_modest = |value: &f64| *value == 0.0 || (1e-9..=1e9).contains(&value.abs());
    text.parse().ok().filter(is_modest).ok_or("it must be 0, or from 1e-9 to 1e9 in size")
}

fn increment(text: &str) -> Result<isize, String> {
    let size = count(text.strip_prefix('-').unwrap_or(text), 1)? as isize;
    Ok(if text.starts_with('-') { -size } else { size })
}

/// Values with colons between them.
fn several<T, const N: usize>(
    list: &str,
    wanted: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<[T; N], String> {
    let values = list.split(':').map(parse).collect::<Result<Vec<_>, _>>()?;
    values.try_into().map_err(|_| format!("it takes {wanted}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_in_f64_is_read_back_to_the_last_bit() {
        for text in [
            "3x4x5,NT,dtype=f64,alpha=0.30000000000000004,batch=7,stride=broadcast:+3:interleaved",
            "3x4x5,NN,batch=0",
            "3x4x5,TT,dtype=c64,alpha=0,imaginary=0.1:-2,conj=b",
            "4x4x5,TN,op=herk-m,dtype=c32,conj=ab",
        ] {
            assert_eq!(text.parse::<Case>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn an_epilogue_is_read_back_and_turns_with_its_product() {
        for text in [
            "3x4x5,NN,bias=cols",
            "3x4x5,NN,bias=rows:3:strided:batched:nan,activation=gelu-tanh,scalars=host:device",
            "3x4x5,NN,batch=2,batching=pointers,activation=relu,source=1:2:broadcast",
        ] {
            assert_eq!(text.parse::<Case>().unwrap().to_string(), text);
        }
        let turned = "3x4x5,bias=rows:1".parse::<Case>().unwrap().transposed();
        assert_eq!(turned.to_string(), "4x3x5,TT,c=col,bias=cols:1");
    }

    #[test]
    fn a_bad_case_is_refused_with_its_cause() {
        for (fields, cause) in [
            ("batch=-1", "not a whole number"),
            ("stride=dense:dense", "three values"),
            ("stride=dense:7:dense", "+N for a gap"),
            ("batch=2,stride=dense:dense:broadcast", "C cannot be broadcast"),
            ("dtype=c32,bias=cols", "c32 takes no bias"),
            ("imaginary=1:0", "f32 has no imaginary parts"),
            ("dtype=f64,conj=a", "f64 has no imaginary parts"),
            ("dtype=c32,conj=c", "a, b, ab or none"),
            ("dtype=f16,data=graded", "not f16"),
            ("op=syrk-l,TT", "in layout NT for A @ A.T"),
            ("op=syrk-l,pad=0:1:0", "has no B"),
            ("op=syrk-u,dtype=c64,conj=b", "conj=ab or none"),
            ("op=herk-u,dtype=c64,imaginary=0:1", "a real alpha and beta"),
            ("op=syrk-m,data=largest", "would overflow"),
            ("bias=diagonal", "a bias is cols or rows"),
            ("bias=cols:-1", "any of :OFFSET"),
            ("activation=tanh", "none, relu, gelu or gelu-tanh"),
            ("source=1", "a source is PAD:OFFSET"),
            ("source=0:0:sideways", "or PAD:OFFSET:broadcast"),
            ("scalars=device", "as ALPHA:BETA"),
            ("batching=linked", "batching=strided|pointers"),
            ("op=gemv-n", "a shape Mx1xK"),
            ("inc=1:2", "needs an op="),
            ("op=gemv-n,inc=0:1", "`0` is not a whole number from 1"),
            ("op=trmv", "one of gemv-n"),
            ("op=gemv-n,devices=0:x", "1 to 8 GPUs"),
            ("dtype=f64,out=f32", "in its own type, not in f32"),
        ] {
            let refusal = format!("8,{fields}").parse::<Case>().unwrap_err();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
