mod batches;
mod budget;
mod choices;
mod epilogue;
mod structure;

use super::builder::{CACHE_LINE, Plan, image_of};
use super::choice::{Choice, Settings};
use super::cost::Estimate;
use super::gemm::{Gemm, Work};
use super::memo::Choices;
use super::panels::Panel;
use super::problem::Problem;
use super::search;
use crate::backend::{Arguments, Card, Launch, Step};
use crate::matrix::{Dtype, Extent, Operand};
use crate::module::Target;
use crate::module::compiled::TOOLKIT;
use crate::{Error, Precision, Result, Rung, catalog, rungs};

const H100: Card = Card::H100;
const FLOAT: u64 = 4;
const RTX_4090: Card = Card { arch: 89, sms: 128, shared_bytes: 99 << 10, ..H100 };

fn matrix(slot: u64, rows: usize, cols: usize, transposed: bool) -> Operand {
    let (down, right) = if transposed { (1, rows) } else { (cols, 1) };
    Operand {
        base: slot << 56,
        extent: Extent::new(rows, cols, down, right).unwrap(),
        dtype: Dtype::F32,
    }
}

fn product(m: usize, n: usize, k: usize, layout: &str) -> Gemm {
    let a = matrix(1, m, k, layout.starts_with('T'));
    let b = matrix(2, k, n, layout.ends_with('T'));
    Gemm::new(1.0, a, b, 0.0, matrix(3, m, n, false)).unwrap()
}

/// Of bf16.
fn half_product(m: usize, n: usize, k: usize, layout: &str) -> Gemm {
    let Gemm { a, b, c, .. } = product(m, n, k, layout);
    let [a, b, c] = [a, b, c].map(|operand| Operand { dtype: Dtype::Bf16, ..operand });
    Gemm::new(1.0, a, b, 0.0, c).unwrap()
}

fn last_launch(plan: &Plan) -> &Launch {
    let Some(Step::Launch(launch)) = plan.steps.last() else { panic!("no launch") };
    launch
}

/// Of a kernel that is named, with no budget.
fn named(rung: &'static Rung, problem: &Gemm, card: &Card, workspace: u64) -> Result<Plan> {
    let settings = Settings { rung: Some(rung), precision: rung.precision(), budget: u64::MAX };
    Plan::of_gemm(search::choose(settings, problem, card)?, problem, card, workspace)
}

fn plan(rung: &str, problem: &Gemm) -> Plan {
    named(catalog::find(rung).unwrap(), problem, &H100, 0).unwrap()
}

/// The planner's, by default.
pub(super) fn best(precision: Precision, problem: &Gemm, card: &Card) -> Choice {
    search::choose(Settings { rung: None, precision, budget: card.default_budget() }, problem, card)
        .unwrap()
}

pub(super) fn typed(
    dtype: Dtype,
    batch: usize,
    (m, n, k): (usize, usize, usize),
    layout: &str,
) -> Gemm {
    let Gemm { a, b, c, .. } = product(m, n, k, layout);
    let [a, b, c] = [a, b, c].map(|operand| {
        let extent =
            operand.extent.batched(batch, operand.extent.rows * operand.extent.cols).unwrap();
        Operand { dtype, extent, ..operand }
    });
    Gemm::new(1.0, a, b, 0.0, c).unwrap()
}

fn entries(plan: &Plan) -> Vec<&'static str> {
    let name = |step: &Step| match step {
        Step::Zero { .. } => "zero",
        Step::Launch(launch) => launch.entry.name,
    };
    plan.steps.iter().map(name).collect()
}

fn refused<T>(result: Result<T>) -> &'static str {
    match result {
        Err(Error::InvalidArgument { argument, .. }) => argument,
        _ => panic!("not refused as an invalid argument"),
    }
}

#[test]
fn portable_f32_rungs_take_operands_as_they_lie_in_one_launch() {
    for rung in rungs().filter(|rung| rung.is_portable() && rung.takes::<f32>()) {
        for layout in ["NN", "NT", "TN", "TT"] {
            for card in [H100, RTX_4090, Card { arch: 120, ..RTX_4090 }] {
                let plan = named(rung, &product(35, 79, 19, layout), &card, 0).unwrap();
                let entry = format!("sgemm_{}_{layout}", rung.name()).replace('-', "_");
                let has_one_entry = ["naive", "coalesced", "smem-blocking"].contains(&rung.name());
                let end = entry.len() - if has_one_entry { "_nn".len() } else { 0 };
                assert_eq!(entries(&plan), [entry[..end].to_lowercase()]);
                assert_eq!(plan.workspace_bytes, 0);
            }
        }
    }
}

#[test]
fn a_product_too_tall_for_one_grid_takes_several_launches() {
    let problem = product(32 * 65_535 + 33, 40, 3, "NN");
    let plan = plan("coalesced", &problem);
    let [Step::Launch(first), Step::Launch(second)] = &plan.steps[..] else { panic!("not two") };
    assert_eq!([first.grid, second.grid], [[2, 65_535, 1], [2, 2, 1]]);
    let Arguments::Scalars([m, _, _, _, a, .., c, _]) = second.arguments else { panic!() };
    let done = 32 * 65_535 * FLOAT;
    assert_eq!([m, a, c], [33, problem.a.base + done * 3, problem.c.base + done * 40]);
}

#[test]
fn tma_rungs_pack_only_what_tma_cannot_take() {
    let steps = |problem| entries(&plan("tma-persistent", &problem));
    let gemm = "sgemm_tma_persistent";
    assert_eq!(steps(product(256, 256, 64, "TN")), [gemm]);
    assert_eq!(steps(product(256, 256, 64, "NN")), ["pack_f32_t", gemm]);
    assert_eq!(steps(product(256, 256, 64, "NT")), ["pack_f32_t", "pack_f32_t", gemm]);
    assert_eq!(steps(product(256, 255, 64, "TN")), ["pack_f32_n", gemm]);
    let mut one_element_in = product(256, 256, 64, "TN");
    one_element_in.a.base += FLOAT;
    assert_eq!(steps(one_element_in), ["pack_f32_n", gemm]);
}

#[test]
fn stream_k_clears_its_flags_whenever_it_cuts_a_tile() {
    let tile_m = image_of(catalog::find("stream-k").unwrap(), &H100).unwrap().geometry.tile_m;
    for (tiles, cuts) in [(5, false), (132, false), (133, true), (264, false), (300, true)] {
        let plan = plan("stream-k", &product(tiles * tile_m as usize, 64, 512, "TN"));
        assert_eq!(entries(&plan).contains(&"zero"), cuts, "{tiles} tiles");
    }
}

#[test]
fn the_workspace_keeps_to_its_bound_and_holds_every_part_at_any_address() {
    let sides = [1, 33, 1000, 4097, 100_003];
    for (m, n, k) in
        sides.iter().flat_map(|&m| sides.iter().flat_map(move |&n| sides.map(|k| (m, n, k))))
    {
        for start in [1 << 20, (1 << 20) + 1] {
            let rung = catalog::find("stream-k").unwrap();
            let plan = named(rung, &product(m, n, k, "NT"), &H100, start).unwrap();
            let padded = (m.next_multiple_of(128) + n.next_multiple_of(128)) * k * 4;
            assert!(plan.workspace_bytes as usize <= padded + (64 << 20));

            let mut parts = Vec::new();
            for step in &plan.steps {
                match step {
                    Step::Zero { address, bytes } => parts.push((*address, *bytes)),
                    Step::Launch(Launch { arguments: Arguments::Pack(pack), .. }) => {
                        parts.push((pack.packed, pack.rows as u64 * pack.packed_ld as u64 * FLOAT));
                    }
                    Step::Launch(Launch {
                        arguments: Arguments::SgemmTma(p, _),
                        grid: [blocks, 1, 1],
                        image,
                        ..
                    }) => {
                        let tile = image.geometry.tile_m * image.geometry.tile_n;
                        parts.extend(
                            (p.partials != 0)
                                .then_some((p.partials, u64::from(blocks * tile) * FLOAT)),
                        );
                    }
                    Step::Launch(_) => panic!("an unexpected launch"),
                }
            }
            parts.sort();
            let mut free = start;
            for (address, bytes) in parts {
                assert!(address >= free && address % CACHE_LINE == 0);
                free = address + bytes;
            }
            assert!(free <= start + plan.workspace_bytes);
        }
    }
}

#[test]
fn quick_returns_read_neither_operand() {
    let with = |alpha, beta, k| {
        entries(&plan(
            "stream-k",
            &Gemm { alpha: f64::into(alpha), beta: f64::into(beta), ..product(12, 12, k, "NN") },
        ))
    };
    assert_eq!(with(0.0, 2.0, 4), ["scale_f32"]);
    assert_eq!(with(1.0, 0.0, 0), ["scale_f32"]);
    assert!(with(0.0, 1.0, 4).is_empty());
    assert!(with(f64::NAN, 1.0, 0).is_empty());
    assert!(plan("stream-k", &product(0, 12, 4, "NN")).steps.is_empty());
}

#[test]
fn a_column_major_output_becomes_the_transposed_product() {
    let (a, b) = (matrix(1, 3, 5, true), matrix(2, 5, 7, true));
    let problem = Gemm::new(1.0, a, b, 0.0, matrix(3, 3, 7, true)).unwrap();
    assert_eq!(problem.sizes(), (7, 3, 5));
    assert_eq!((problem.a.base, problem.b.base), (b.base, a.base));
    assert_eq!(entries(&plan("tile-1d", &problem)), ["sgemm_tile_1d_nn"]);
}

#[test]
fn bad_problems_name_the_argument() {
    let at = |slot, rows, cols| matrix(slot, rows, cols, false);
    assert_eq!(refused(Gemm::new(1.0, at(1, 3, 5), at(2, 4, 7), 0.0, at(3, 3, 7))), "b");
    assert_eq!(refused(Gemm::new(1.0, at(1, 3, 5), at(2, 5, 7), 0.0, at(3, 7, 3))), "c");
    assert_eq!(refused(Gemm::new(1.0, at(1, 4, 4), at(2, 4, 4), 0.0, at(2, 4, 4))), "c");

    let problem = product(4, 4, 4, "NN");
    assert!(Problem::Gemm(problem).check_workspace(4096, 100).is_ok());
    assert_eq!(
        refused(Problem::Gemm(problem).check_workspace(problem.c.base - 99, 100)),
        "workspace"
    );

    let vast = product(1 << 26, 1 << 26, 1, "NN");
    assert_eq!(refused(named(catalog::find("naive").unwrap(), &vast, &H100, 0)), "c");
}

#[test]
fn a_card_that_cannot_run_a_rung_is_told_why() {
    let why = |rung, card| image_of(catalog::find(rung).unwrap(), &card).err().unwrap().to_string();
    assert!(why("tma-persistent", RTX_4090).contains("needs a Hopper card"));
    assert!(why("stream-k", Card { arch: 100, ..H100 }).contains("this is sm_100"));
    assert!(why("naive", Card { arch: 70, ..RTX_4090 }).contains("from sm_75 up (T4"));
    assert!(why("cp-async", Card { arch: 75, ..RTX_4090 }).contains("from sm_80 up (A100"));
    assert!(
        why("naive", Card { driver: (TOOLKIT.0 - 1, 9), ..H100 }).contains("Update the driver")
    );
    assert!(why("stream-k", Card { shared_bytes: 1024, ..H100 }).contains("shared memory"));
}

#[test]
fn ptx_is_taken_only_without_machine_code() {
    let target = |card| image_of(catalog::find("cp-async").unwrap(), &card).unwrap().target;
    assert_eq!(target(H100), Target::MachineCode(90));
    assert_eq!(target(Card { ptx_only: true, ..H100 }), Target::Ptx(80));
}

#[test]
fn half_rungs_pack_only_what_is_not_aligned_and_keep_its_order() {
    for rung in rungs().filter(|rung| rung.takes::<half::bf16>()) {
        let gemm = |layout: &str| format!("hgemm_{}_bf16_{layout}", rung.name()).replace('-', "_");
        for layout in ["NN", "NT", "TN", "TT"] {
            let aligned = plan(rung.name(), &half_product(16392, 16392, 16392, layout));
            assert_eq!(entries(&aligned), [gemm(&layout.to_lowercase())]);
            assert_eq!(aligned.workspace_bytes, 0);
        }
        let steps = |problem| entries(&plan(rung.name(), &problem));
        assert_eq!(steps(half_product(255, 255, 64, "NT")), [gemm("nt")]);
        assert_eq!(steps(half_product(255, 256, 64, "TN")), ["pack_half", &gemm("tn")]);
        assert_eq!(steps(half_product(8, 8, 63, "NT")), ["pack_half", &gemm("nt")]);
        // Dense vectors, of any length.
        assert_eq!(steps(half_product(1001, 1003, 1, "NN")), [gemm("tn")]);
        assert_eq!(steps(half_product(1, 1, 1001, "NN")), [gemm("nt")]);
    }
}

#[test]
fn tma_stores_only_to_rows_that_end_on_16_bytes() {
    for (n, ld, has_map) in [(64, 64, true), (56, 64, true), (63, 64, false), (64, 68, false)] {
        let mut problem = half_product(64, n, 64, "NT");
        problem.c.extent.ld = ld;
        let arguments = last_launch(&plan("wgmma-cluster", &problem)).arguments;
        let Arguments::HgemmTma(params, maps) = arguments else { panic!("no tensor maps") };
        assert_eq!([params.c_has_map, maps.c.is_some()], [has_map; 2], "{n} of {ld}");
    }
}

#[test]
fn a_persistent_grid_is_whole_clusters_and_takes_no_wave_more_than_it_must() {
    let rung = catalog::find("wgmma-cluster").unwrap();
    for (sms, down) in
        [1, 2, 7, 114, 132].into_iter().flat_map(|sms| (1..300).map(move |down| (sms, down)))
    {
        let problem = half_product(128 * down as usize, 512, 64, "NN");
        let blocks = last_launch(&named(rung, &problem, &Card { sms, ..H100 }, 0).unwrap()).grid[0];
        let (pairs, room) = (2 * u32::div_ceil(down, 2), (sms / 2).max(1));
        assert!(blocks.is_multiple_of(2) && blocks / 2 <= room, "{blocks} blocks on {sms} SMs");
        assert_eq!(pairs.div_ceil(blocks / 2), pairs.div_ceil(room));
    }
}

#[test]
fn types_that_do_not_go_together_are_refused() {
    let Gemm { a, b, c, .. } = half_product(8, 8, 8, "NN");
    let as_f16 = |operand| Operand { dtype: Dtype::F16, ..operand };
    assert_eq!(refused(Gemm::new(1.0, a, as_f16(b), 0.0, c)), "b");
    assert_eq!(refused(Gemm::new(1.0, a, b, 0.0, as_f16(c))), "c");
    let [wide_a, wide_b, wide_c] =
        [a, b, c].map(|operand| Operand { dtype: Dtype::F64, ..operand });
    assert!(Gemm::new(1.0, wide_a, wide_b, 0.0, wide_c).is_ok());
    assert_eq!(refused(Gemm::new(1.0, a, b, 0.0, wide_c)), "c");
    let narrow_c = Operand { dtype: Dtype::F32, ..c };
    assert_eq!(refused(Gemm::new(1.0, wide_a, wide_b, 0.0, narrow_c)), "c");
    for (rung, problem) in [("naive", half_product(8, 8, 0, "NN")), ("mma", product(8, 8, 8, "NN"))]
    {
        assert_eq!(refused(named(catalog::find(rung).unwrap(), &problem, &H100, 0)), "a");
    }
}

#[test]
fn a_lower_precision_is_taken_only_where_it_is_allowed_and_pays() {
    use Precision::{Ieee, Split, Tf32};
    let choice = |precision, problem, card| best(precision, &problem, &card).rung.name();
    let large = product(5000, 5000, 3000, "NN");
    assert_eq!(
        [Ieee, Split, Tf32].map(|precision| choice(precision, large, H100)),
        ["stream-k", "split-parts-128x128", "tf32"]
    );
    for precision in [Split, Tf32] {
        assert_eq!(choice(precision, large, RTX_4090), "cp-async");
        let half = half_product(5000, 5000, 3000, "NN");
        assert_eq!(choice(precision, half, H100), choice(Ieee, half, H100));
    }
    // Too little to do, and too few rows for the tensor cores.
    for (m, n, k) in [(64, 64, 64), (8, 5000, 3000)] {
        let problem = product(m, n, k, "NN");
        assert_eq!(choice(Split, problem, H100), choice(Ieee, problem, H100), "{m}x{n}x{k}");
    }
}

#[test]
fn split_cuts_its_parts_in_the_kernel_where_a_pass_would_not_pay() {
    let choice = |problem, card| best(Precision::Split, &problem, &card);
    let tall = choice(product(300, 500, 1 << 25, "TN"), H100);
    assert!(tall.rung.name().starts_with("split-wgmma") && tall.k_splits >= 32, "{tall:?}");
    for problem in [typed(Dtype::F32, 500, (250, 250, 200), "NN"), product(90_000, 60, 900, "NN")] {
        assert!(choice(problem, H100).rung.name().starts_with("split-wgmma"));
    }
    let (large, a100) =
        (product(5000, 5000, 3000, "NN"), Card { arch: 80, shared_bytes: 163 << 10, ..H100 });
    assert_eq!(choice(large, a100).rung.name(), "split-mma-64x64");
    assert_eq!(best(Precision::Ieee, &large, &a100).rung.precision(), Precision::Ieee);
}

#[test]
fn a_batch_at_split_has_the_launches_of_one_product() {
    let steps =
        |batch| entries(&plan("split-fp16", &typed(Dtype::F32, batch, (300, 200, 99), "NT")));
    assert_eq!(steps(1), steps(700));
}

#[test]
fn tf32_packs_only_what_does_not_run_along_k() {
    let steps = |layout| entries(&plan("tf32", &product(256, 256, 64, layout)));
    assert_eq!(steps("NT"), ["sgemm_tf32"]);
    assert_eq!(steps("NN"), ["pack_f32_t", "sgemm_tf32"]);
    assert_eq!(steps("TN"), ["pack_f32_t", "pack_f32_t", "sgemm_tf32"]);
}

#[test]
fn a_split_product_launches_every_path_that_it_may_need() {
    let steps = |name, (m, n, k)| {
        let kernel = rungs().chain(catalog::tile_kernels()).find(|x| x.name() == name).unwrap();
        let plan = Plan::of_gemm(Choice::new(kernel, 1), &product(m, n, k, "TN"), &H100, 0);
        entries(&plan.unwrap()).join(" ").replace("split_", "")
    };
    let (usual, cuts) = ((300, 200, 2049), "zero_guard into_fp16 into_safer");
    assert_eq!(steps("split-parts-128x128", usual), format!("{cuts} parts_128x128 plain"));
    assert_eq!(steps("split-fp16", usual), format!("{cuts} sgemm_fp16 parts_128x128 plain"));
    assert_eq!(steps("split-tf32", usual), "zero_guard into_safer sgemm_tf32 plain");
    let slab = " short_into_safer sgemm_tf32 plain";
    assert_eq!(steps("split-tf32", (300_000, 200, 2048)), format!("short_zero_guard{slab}{slab}"));
    assert_eq!(steps("split-fp16", (2, 2, (1 << 24) + 1)), "long_zero_guard plain");
}

#[test]
fn a_split_product_keeps_to_twice_its_operands_and_tf32_to_once() {
    let sides = [1usize, 33, 4096, 100_003, 500_000, 30_000_000];
    let shapes =
        sides.iter().flat_map(|&m| sides.iter().flat_map(move |&n| sides.map(|k| (m, n, k))));
    for (m, n, k) in shapes.filter(|(m, n, k)| m * n + (m + n) * k < 1 << 38) {
        let padded =
            (m.next_multiple_of(128) + n.next_multiple_of(128)) * k.next_multiple_of(32) * 4;
        for (rung, times) in [("tf32", 1), ("split-tf32", 2), ("split-fp16", 2)] {
            let bytes = plan(rung, &product(m, n, k, "TN")).workspace_bytes as usize;
            assert!(bytes <= times * padded + (64 << 20), "{rung} on {m}x{n}x{k}");
        }
    }
}

#[test]
fn f64_is_costed_by_what_the_card_says_of_its_lanes() {
    let (b200, geforce) = (Card { arch: 100, ..H100 }, Card { f64_slowdown: 64, ..RTX_4090 });
    assert_eq!([b200, geforce].map(|card| card.multiply_adds(Dtype::F64)), [64.0, 2.0]);
    assert!(b200.multiply_adds(Dtype::Bf16) > geforce.multiply_adds(Dtype::Bf16));
}

#[test]
fn every_type_has_a_rate_of_its_own() {
    let rates = [Dtype::F32, Dtype::C32, Dtype::F64, Dtype::C64].map(|x| H100.multiply_adds(x));
    assert_eq!(rates, [128.0, 32.0, 128.0, 32.0]);
}

#[test]
fn a_choice_that_is_passed_in_is_planned_as_it_is_or_refused() {
    let with = |name: &str, k_splits, problem: Gemm| {
        let kernel = rungs().chain(catalog::tile_kernels()).find(|x| x.name() == name).unwrap();
        Problem::Gemm(problem).plan(Choice::new(kernel, k_splits), &H100, 0)
    };
    let batch = typed(Dtype::F32, 5, (300, 300, 320), "NN");
    let in_one_launch = ["pack_f32_t", "sgemm_tf32", "reduce_f32"];
    assert_eq!(entries(&with("tf32", 5, batch).unwrap()), in_one_launch);
    let in_turn = ["sgemm_cp_async_nn", "sgemm_cp_async_nn", "reduce_f32"];
    assert_eq!(entries(&with("cp-async", 2, batch).unwrap()), in_turn.repeat(5));
    // Of ten steps, six parts would leave the last empty.
    for (name, k_splits) in [("tf32", 0), ("tf32", 6), ("cp-async", 11), ("split-fp16", 0)] {
        assert_eq!(refused(with(name, k_splits, batch)), "k_splits", "{name}");
    }
    assert_eq!(refused(with("wgmma-64x64", 1, batch)), "a");
}
