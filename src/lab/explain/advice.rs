//! What a user could change about a product, found by asking the cost model about each change.

use serde::Serialize;

use super::roofline::LEAST_LAUNCH_SECONDS;
use crate::Precision;
use crate::backend::Card;
use crate::lab::Result;
use crate::lab::case::{Case, Dtype, Layout, Shape, TypePair};
use crate::lab::check::unplaced;
use crate::plan::{self, Estimate};

/// A change is worth a mention from this gain on. The model cannot tell less.
const LEAST_GAIN: f64 = 1.1;

/// So many small products stand for many.
const MANY: usize = 1000;

#[derive(Serialize)]
pub struct Advice {
    /// `padding`, `layout`, `precision` or `batch`.
    pub kind: &'static str,
    pub change: String,
    /// So many times faster, by the model.
    pub gain: f64,
}

/// Largest gain first.
pub fn all(case: &Case, precision: Precision, card: &Card, budget: u64) -> Result<Vec<Advice>> {
    // For one product of the batch.
    let seconds = |case: &Case, precision| -> Result<f64> {
        let all = plan::estimates(precision, &unplaced::gemm(case)?, card, budget);
        Ok(all.iter().map(Estimate::seconds).fold(f64::INFINITY, f64::min) / case.batch as f64)
    };
    let (now, mut all) = (seconds(case, precision)?, Vec::new());
    let mut consider = |kind, change: String, other: Case, precision| {
        // A change that takes the product past a limit is none.
        let gain = seconds(&other, precision).map_or(0.0, |then| now / then);
        if gain >= LEAST_GAIN {
            all.push(Advice { kind, change, gain });
        }
    };

    let per_chunk = 16 / case.types.input.bytes() as usize;
    let shape = padded(case, per_chunk);
    let change =
        format!("pad it with zeros to {shape}, so that every line starts and ends on 16 bytes");
    consider("padding", change, Case { shape, ..*case }, precision);

    let in_layout = |layout| Case { layout, ..*case };
    let time_in =
        |&layout: &Layout| seconds(&in_layout(layout), precision).unwrap_or(f64::INFINITY);
    if let Some(best) = Layout::ALL.into_iter().min_by(|x, y| time_in(x).total_cmp(&time_in(y))) {
        let change = format!("store the operands for layout {best}");
        consider("layout", change, in_layout(best), precision);
    }

    let in_type = |dtype| Case { types: TypePair::same(dtype), ..*case };
    let mut lower =
        |change: &str, other, precision| consider("precision", change.into(), other, precision);
    match case.types.input {
        Dtype::F64 => lower("multiply f32, if 7 digits will do", in_type(Dtype::F32), precision),
        Dtype::C64 => lower("multiply c32, if 7 digits will do", in_type(Dtype::C32), precision),
        Dtype::F32 => {
            lower("allow precision `tf32`, if 3 digits will do", *case, Precision::Tf32);
            lower("multiply bf16, if 2 digits will do", in_type(Dtype::Bf16), Precision::Ieee);
        }
        Dtype::F16 | Dtype::Bf16 | Dtype::C32 => {}
    }
    if !case.types.input.is_half() {
        lower("allow precision `split`, which is as accurate", *case, Precision::Split);
    }

    if case.batch == 1 && now < 8.0 * LEAST_LAUNCH_SECONDS {
        let change = format!("if there are many like it, make one call for {MANY} as a batch");
        consider("batch", change, Case { batch: MANY, ..*case }, precision);
    }
    all.sort_by(|x, y| y.gain.total_cmp(&x.gain));
    Ok(all)
}

/// With each side that is the length of some matrix's lines in whole chunks.
fn padded(case: &Case, per_chunk: usize) -> Shape {
    let Layout { a_transposed, b_transposed } = case.layout;
    let is_length = [a_transposed || case.rank_k.is_some(), true, !a_transposed || b_transposed];
    case.shape.rounded_up(is_length.map(|pads| if pads { per_chunk } else { 1 }))
}
