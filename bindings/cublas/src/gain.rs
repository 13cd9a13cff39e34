//! Whether the library is expected to be clearly faster than cuBLAS.
//!
//! The planner's estimate is set against the least that cuBLAS could take, which follows from the
//! card's peaks. So a doubtful call is passed on.

use gemm_ladder::Precision;
use gemm_ladder::foreign::blas::GemmTypes;
use gemm_ladder::foreign::{Card, Dtype, Expectation};

/// No card gains on fewer. It spares a small call the planner, and a program of them the driver.
pub const LEAST_MULTIPLY_ADDS: f64 = (1 << 29) as f64;

/// What cuBLAS reaches of Hopper's peak at best: in f32, f64 and c32, in c64, and in 16 bits if a leading
/// dimension is no multiple of 16 bytes. Its SYRK is taken to reach what its GEMM does. On other cards
/// nothing has been measured, and it is taken to reach all of the peak.
const OF_PEAK: f64 = 0.8;
const OF_PEAK_IN_C64: f64 = 0.75;
const OF_PEAK_IF_MISALIGNED: f64 = 0.35;
const ALIGNED: u64 = 16;
const HOPPER: u32 = 90;

/// The cost model is good to a few percent.
const MARGIN: f64 = 0.95;
/// What a call that is taken may cost the host beyond one of cuBLAS.
const HOST_SECONDS: f64 = 5e-6;

/// What cuBLAS is taken to reach on Hopper, by the precision of the kernel that it is set against.
#[derive(Clone, Copy)]
pub struct ShareOfPeak {
    against_ieee: f64,
    against_split: f64,
}

/// None where cuBLAS is at least as fast on every card and at every size.
pub fn share_of_peak(
    [dtype, output, _]: GemmTypes,
    [lda, ldb, ldc]: [i64; 3],
) -> Option<ShareOfPeak> {
    let always = |share| ShareOfPeak { against_ieee: share, against_split: share };
    // Plain FP64 runs on the same tensor cores here and in cuBLAS, and power bounds both. The model
    // cannot tell which of them wins, so only less arithmetic counts as a gain.
    let in_fp64 = |against_split| ShareOfPeak { against_ieee: 1.0, against_split };
    match dtype {
        Dtype::F32 | Dtype::C32 => Some(always(OF_PEAK)),
        Dtype::F64 => Some(in_fp64(OF_PEAK)),
        Dtype::C64 => Some(in_fp64(OF_PEAK_IN_C64)),
        Dtype::F16 | Dtype::Bf16 => {
            let is_aligned =
                |ld: i64, of: Dtype| (ld as u64).wrapping_mul(of.bytes()).is_multiple_of(ALIGNED);
            (!is_aligned(lda | ldb, dtype) || !is_aligned(ldc, output))
                .then_some(always(OF_PEAK_IF_MISALIGNED))
        }
    }
}

pub fn is_clear(expected: &Expectation, of_peak: ShareOfPeak, card: &Card) -> bool {
    let share = match expected.precision {
        _ if card.arch != HOPPER => 1.0,
        Precision::Ieee => of_peak.against_ieee,
        _ => of_peak.against_split,
    };
    expected.seconds + HOST_SECONDS <= MARGIN * (expected.computing / share).max(expected.moving)
}

#[cfg(all(test, feature = "emulator"))]
mod tests {
    use std::{fs, ptr};

    use gemm_ladder::foreign::blas::{BlasGemm, PointerMode, strided};
    use gemm_ladder::foreign::{Device, QueueSettings};
    use gemm_ladder::{Op, Triangle};
    use serde_json::{Value, json};

    use super::*;
    use crate::product::Product;

    const DEFAULT_MEMORY: usize = 1 << 30;

    /// Its row-major product is the column-major one of the transposes, swapped.
    fn is_taken(row: &Value, h100: &Device) -> Option<bool> {
        let dtypes = [Dtype::F32, Dtype::F16, Dtype::Bf16, Dtype::F64, Dtype::C32, Dtype::C64];
        let dtype = dtypes.into_iter().find(|dtype| row["dtype"] == dtype.name())?;
        let [m, n, k, count] = ["m", "n", "k", "batch"].map(|name| row[name].as_i64().unwrap());
        let flips = [1, 0].map(|place| row["layout"].as_str().unwrap().as_bytes()[place] == b'T');
        let dense = |slot: usize, [ld, other]: [i64; 2], is_flipped| {
            strided((slot << 50) as *const u8, if is_flipped { other } else { ld }, ld * other)
        };
        let matrices =
            [dense(1, [n, k], flips[0]), dense(2, [k, m], flips[1]), dense(3, [n, m], false)];
        let is_rank_k = row["op"] != "gemm";
        let turned = if row["op"] == "herk" { Op::ConjugateTransposed } else { Op::Transposed };
        let gemm = BlasGemm {
            types: [dtype, dtype, Dtype::F64],
            ops: flips.map(|is_flipped| if is_flipped { turned } else { Op::Plain }),
            sizes: [n, m, k, count],
            scalars: [&1.0_f64, &0.0].map(|scalar| ptr::from_ref(scalar).cast()),
            matrices: if is_rank_k { [0, 0, 2].map(|slot| matrices[slot]) } else { matrices },
            fused: None,
            triangle: is_rank_k.then_some(Triangle::Upper),
        };
        let precision =
            if row["precision"] == "split" { Precision::Split } else { Precision::Ieee };
        let product = Product { gemm, pointer_mode: PointerMode::Host, stream: ptr::null_mut() };
        let settings = QueueSettings {
            precision: Some(precision),
            budget: Some(DEFAULT_MEMORY),
            ..QueueSettings::default()
        };
        // SAFETY: the scalars are live, and the emulator has no streams.
        let (request, queue) =
            unsafe { (product.request().unwrap(), h100.queue(product.stream, settings).unwrap()) };
        let gains = |share| is_clear(&queue.expect(request).unwrap(), share, queue.card());
        let is_large =
            (m * n * k * count) as f64 * dtype.parts().pow(2) as f64 >= LEAST_MULTIPLY_ADDS;
        Some(
            is_large
                && share_of_peak(gemm.types, matrices.map(|matrix| matrix.ld)).is_some_and(gains),
        )
    }

    fn rows_of(suite: &str) -> Vec<Value> {
        let file = format!("../../results/h100-80gb-hbm3/{suite}.json");
        let mut run: Value = serde_json::from_str(&fs::read_to_string(file).unwrap()).unwrap();
        serde_json::from_value(run["rows"].take()).unwrap()
    }

    #[test]
    fn no_recorded_product_is_taken_at_a_loss_and_no_large_gain_at_split_is_left() {
        let (h100, mut taken, mut wrong) = (Device::emulating(Card::H100), 0, Vec::new());
        for suite in ["models", "shapes", "sweep", "batched", "tall", "fp64", "complex", "syrk"] {
            // The host cannot know what a guard will make of hard data.
            for row in rows_of(suite).iter().filter(|row| row["data"].is_null()) {
                let [ours, theirs] =
                    ["seconds", "baseline_seconds"].map(|name| row[name].as_f64().unwrap());
                // INT8 residues gain less than FP16 parts.
                let large = if row["path"] == "int8 residues" { 1.3 } else { 2.0 };
                let is_large_gain =
                    row["precision"] == "split" && theirs > (large * ours).max(100e-6);
                let is_taken = is_taken(row, &h100).unwrap();
                taken += usize::from(is_taken);
                if if is_taken { ours > theirs } else { is_large_gain } {
                    wrong.push(format!("{is_taken} at {:.2}x: {row}", theirs / ours));
                }
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
        assert!(taken > 40, "{taken}");
    }

    #[test]
    fn fp64_is_taken_only_where_it_runs_at_split() {
        let h100 = Device::emulating(Card::H100);
        for (dtype, side, precision, wanted) in [
            ("f64", 8192, "split", true),
            ("f64", 8192, "ieee", false),
            ("f64", 1024, "split", false),
            ("c64", 4096, "split", true),
            ("c64", 4096, "ieee", false),
            ("c32", 2048, "split", true),
        ] {
            let row = json!({
                "op": "gemm", "dtype": dtype, "m": side, "n": side, "k": side, "batch": 1, "layout": "NN", "precision": precision,
            });
            assert_eq!(is_taken(&row, &h100), Some(wanted), "{row}");
        }
    }
}
