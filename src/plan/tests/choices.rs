//! The automatic choice, and the plans of the tile kernels.

use super::*;
use crate::params::Divisor;

fn chosen(problem: &Gemm, card: &Card) -> Estimate {
    Estimate::of(best(Precision::Ieee, problem, card), problem, card).unwrap()
}

fn automatic(problem: &Gemm, card: &Card) -> Plan {
    Plan::of_gemm(best(Precision::Ieee, problem, card), problem, card, 0).unwrap()
}

fn estimates(problem: &Gemm) -> Vec<Estimate> {
    search::estimates(Precision::Ieee, problem, &H100, H100.default_budget())
}

#[test]
fn large_products_take_the_top_rung_that_the_card_runs() {
    let choice =
        |dtype, card| chosen(&typed(dtype, 1, (8192, 12288, 8192), "NN"), &card).rung.name();
    assert_eq!(choice(Dtype::F32, H100), "stream-k");
    assert_eq!(choice(Dtype::Bf16, H100), "wgmma-128x256-cluster");
    assert_eq!(choice(Dtype::F64, H100), "dmma-128x128");
    assert_eq!(choice(Dtype::F32, RTX_4090), "cp-async");
    assert_eq!(choice(Dtype::Bf16, RTX_4090), "mma-pipelined");
}

#[test]
fn a_batch_that_waits_for_memory_takes_no_clusters() {
    let cluster = |batch, side| {
        chosen(&typed(Dtype::F16, batch, (side, side, side), "NN"), &H100).geometry.cluster
    };
    assert_eq!([cluster(700, 512), cluster(100, 1024), cluster(5, 4096)], [1, 1, 2]);
}

#[test]
fn the_choice_keeps_most_of_any_card_busy() {
    for (dtype, sms) in [Dtype::F32, Dtype::Bf16, Dtype::F64].into_iter().zip([132, 56, 108]) {
        for shape in [(700, 700, 700), (24, 5000, 5000), (70, 70, 900_000), (3000, 40, 3000)] {
            let work_tiles =
                chosen(&typed(dtype, 1, shape, "NT"), &Card { sms, ..H100 }).work_tiles;
            assert!(
                work_tiles * 5 >= u64::from(sms) * 2,
                "{dtype} {shape:?}: {work_tiles} work tiles"
            );
        }
    }
}

#[test]
fn a_short_k_with_ragged_rows_of_c_goes_to_a_tile_kernel() {
    let choice = |n, k| chosen(&typed(Dtype::F32, 1, (3000, n, k), "TN"), &H100).rung.name();
    assert!(choice(5001, 256).starts_with("fma"));
    assert_eq!([choice(5000, 512), choice(5001, 2048)], ["stream-k"; 2]);
}

#[test]
fn a_k_too_short_for_dense_data_goes_to_a_kernel_without_a_guard() {
    for card in [H100, Card { bytes_per_second: 4.8e12, ..H100 }] {
        let is_guarded = |batch, shape| {
            let problem = typed(Dtype::F32, batch, shape, "NT");
            best(Precision::Split, &problem, &card).rung.family.takes_parts()
        };
        assert!(!is_guarded(1, (8192, 4096, 64)) && !is_guarded(96, (1024, 1024, 64)));
        assert!(is_guarded(1, (8192, 4096, 160)));
    }
}

/// Two blocks of this kernel share an SM, so the card holds 264.
#[test]
fn a_last_wave_on_over_half_the_sms_costs_a_whole_one() {
    let kernel = catalog::tile_kernels().find(|kernel| kernel.name() == "fma-64x64").unwrap();
    let [few, many, whole] = [264 + 30, 264 + 100, 2 * 264].map(|batch| {
        Estimate::split(kernel, &typed(Dtype::F32, batch, (64, 64, 64), "TN"), &H100, 1)
            .unwrap()
            .work
    });
    assert!(few < 0.8 * whole && many == whole, "{few}, {many}, {whole}");
}

#[test]
fn up_to_16384_k_is_cut_only_where_there_are_too_few_tiles() {
    for dtype in [Dtype::F32, Dtype::F16, Dtype::F64] {
        let k_splits = |batch, shape| chosen(&typed(dtype, batch, shape, "TN"), &H100).k_splits;
        assert!(k_splits(1, (48, 48, 3_000_000)) >= 100, "{dtype}");
        assert_eq!(k_splits(1, (48, 48, 48)), 1, "{dtype}");
        assert_eq!(k_splits(5000, (48, 48, 16_384)), 1, "{dtype}");
    }
}

#[test]
fn a_16_bit_operand_is_packed_only_if_it_is_read_often() {
    let packs =
        |shape| entries(&automatic(&typed(Dtype::Bf16, 1, shape, "TN"), &H100))[0] == "pack_half";
    assert!(packs((3001, 3001, 3001)));
    assert!(!packs((61, 61, 3_000_001)) && !packs((33, 47, 29)));
}

#[test]
fn a_batch_of_any_count_takes_a_launch_for_each_2_to_the_30_tiles() {
    for card in [H100, RTX_4090] {
        for dtype in [Dtype::F32, Dtype::F16, Dtype::F64] {
            let launches =
                |batch| automatic(&typed(dtype, batch, (8, 8, 8), "NN"), &card).steps.len();
            assert_eq!([2, 100_000, 1 << 30, i32::MAX as usize].map(launches), [1, 1, 1, 2]);
        }
    }
}

#[test]
fn alpha_and_beta_do_not_change_the_workspace_and_it_keeps_to_its_bound() {
    let sides = [1usize, 33, 250, 1000, 4097, 100_003];
    let shapes =
        sides.iter().flat_map(|&m| sides.iter().flat_map(move |&n| sides.map(|k| (m, n, k))));
    for shape @ (m, n, k) in shapes {
        for (dtype, batch) in [(Dtype::F32, 1), (Dtype::Bf16, 1), (Dtype::F64, 1), (Dtype::F16, 7)]
        {
            let problem = typed(dtype, batch, shape, "NT");
            let bytes = automatic(&problem, &H100).workspace_bytes;
            let padded =
                (m.next_multiple_of(128) + n.next_multiple_of(128)) * k.next_multiple_of(64);
            let bound = if k <= 16384 {
                (batch * padded) as u64 * dtype.bytes() + (64 << 20)
            } else {
                u64::MAX
            };
            assert!(bytes <= bound.min(H100.default_budget()), "{shape:?}");
            let scaled = Gemm { alpha: 3.0.into(), beta: 2.0.into(), ..problem };
            assert_eq!(automatic(&scaled, &H100).workspace_bytes, bytes, "{shape:?}");
        }
    }
}

#[test]
fn the_longest_sides_get_tiles_that_divide_2_to_the_31() {
    let longest = i32::MAX as usize;
    for dtype in [Dtype::F32, Dtype::F16] {
        let problem = typed(dtype, 1, (2, longest, 1), "NN");
        assert!(
            estimates(&problem).iter().all(|estimate| estimate.geometry.tile_n.is_power_of_two())
        );
        assert!(!automatic(&problem, &H100).steps.is_empty());
    }
}

#[test]
fn a_long_batch_whose_tiles_share_operands_keeps_step() {
    let hints = |batch, shape| {
        let kernel =
            catalog::tile_kernels().find(|kernel| kernel.name() == "wgmma-128x256").unwrap();
        let plan = named(kernel, &typed(Dtype::F16, batch, shape, "NN"), &H100, 0).unwrap();
        let Arguments::TmaTiles(params, _) = last_launch(&plan).arguments else {
            panic!("a tile kernel takes work tiles");
        };
        (params.pdl_trigger, params.height)
    };
    assert_eq!(hints(3000, (640, 512, 128)), (false, Divisor::new(2)));
    assert_eq!(hints(60, (640, 512, 128)), (true, Divisor::new(1)));
    assert_eq!(hints(3000, (640, 256, 128)), (true, Divisor::new(1)));
}

#[test]
fn splits_that_accuracy_asks_for_are_made_up_to_a_whole_wave() {
    for (m, k) in [(64, 4_000_000), (128, 1_000_000), (128, 2_000_000), (512, 200_000)] {
        let problem = half_product(m, m, k, "NN");
        let choice = best(Precision::Ieee, &problem, &H100);
        let (work_tiles, sms) =
            (Estimate::of(choice, &problem, &H100).unwrap().work_tiles, H100.sms.into());
        assert!(work_tiles.next_multiple_of(sms) - work_tiles <= 4, "{m}, {k}: {work_tiles}");
    }
}

#[test]
fn no_split_of_k_is_empty() {
    for k in (1..40_000).step_by(97) {
        for estimate in estimates(&typed(Dtype::F32, 1, (40, 40, k), "NN")) {
            let steps = (k as u32).div_ceil(estimate.geometry.tile_k);
            assert!((estimate.k_splits - 1) * steps.div_ceil(estimate.k_splits) < steps, "k = {k}");
        }
    }
}

#[test]
fn a_remembered_choice_is_the_one_that_would_be_made() {
    let (choices, mut kinds) = (Choices::default(), std::collections::BTreeSet::new());
    for side in (0..40).chain(0..40).map(|turn| 64 + 16 * turn) {
        let aligned = typed(Dtype::F16, 1, (side, side, 320), "NN");
        let a = Operand { base: aligned.a.base + 2, ..aligned.a };
        let wide = typed(Dtype::F32, 1, (8 * side, 8 * side, 4096), "NN");
        for problem in [aligned, Gemm { a, ..aligned }, aligned, wide] {
            for precision in [Precision::Ieee, Precision::Tf32] {
                let remembered = choices
                    .get(
                        Settings { rung: None, precision, budget: H100.default_budget() },
                        &Problem::Gemm(problem),
                        &H100,
                    )
                    .unwrap()
                    .choice
                    .rung
                    .name();
                assert_eq!(remembered, best(precision, &problem, &H100).rung.name());
                kinds.insert(remembered);
            }
        }
    }
    assert!(kinds.len() >= 5, "{kinds:?}");
}

#[test]
fn no_f32_accumulator_of_a_choice_takes_more_than_16384_terms() {
    let shapes = [(2, 2), (50, 50), (1024, 1024), (8192, 8192), (3, 70_000)];
    let kinds = [
        (Dtype::F32, Precision::Ieee),
        (Dtype::F32, Precision::Tf32),
        (Dtype::Bf16, Precision::Ieee),
    ];
    for ((m, n), k) in
        shapes.into_iter().flat_map(|sides| [16385, 50_257, 1 << 18].map(|k| (sides, k)))
    {
        for ((dtype, precision), card) in
            kinds.into_iter().flat_map(|kind| [(kind, H100), (kind, RTX_4090)])
        {
            for (batch, budget) in [(1, u64::MAX), (200, 1 << 30), (1, 1 << 22), (1, 0)] {
                let problem = typed(dtype, batch, (m, n, k), "TN");
                let all = search::estimates(precision, &problem, &card, budget);
                assert!(!all.is_empty());
                for Estimate { rung, k_splits, geometry, .. } in all {
                    let terms =
                        k.div_ceil(k_splits as usize).next_multiple_of(geometry.tile_k as usize);
                    assert!(terms <= 16384 || rung.has_totals(), "{rung:?} on {m}x{n}x{k}");
                }
            }
        }
    }
}
