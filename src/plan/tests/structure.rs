//! The plans of complex, triangular and modular products.

use super::*;
use crate::Triangle;
use crate::module::compiled;
use crate::plan::{Epilogue, Fill, Structure};

/// Of Xᵀ * X, where X is k x n.
fn gram(dtype: Dtype, n: usize, k: usize) -> Gemm {
    let Gemm { a, c, .. } = typed(dtype, 1, (n, n, k), "TN");
    let structure = Structure::rank_k(Fill::One(Triangle::Lower), [false; 2]);
    Gemm::validated(1.0.into(), [a, a.transposed(), c], 0.0.into(), Epilogue::default(), structure)
        .unwrap()
}

fn arguments(plan: &Plan) -> impl Iterator<Item = Arguments> {
    crate::backend::launches(&plan.steps).map(|launch| launch.arguments)
}

#[test]
fn the_native_product_behind_the_guard_splits_a_long_k_and_all_of_it_waits_for_the_verdict() {
    let gate = |arguments| match arguments {
        Arguments::CpAsyncTiles(params, _) | Arguments::MixedTiles(params, _) => {
            Some(params.is_done)
        }
        Arguments::Reduce(params) => Some(params.is_done),
        _ => None,
    };
    // The guard starts the workspace, which a plan at address 0 could not tell from no gate.
    let moved = named(
        catalog::find("modular-int8").unwrap(),
        &gram(Dtype::F64, 1024, 200_000),
        &H100,
        1 << 20,
    )
    .unwrap();
    assert_eq!(Vec::from_iter(arguments(&moved).filter_map(gate)), [moved.guard.unwrap(); 2]);
}

#[test]
fn a_triangle_has_only_the_tiles_that_reach_it() {
    let tiles = |arguments| {
        if let Arguments::MixedTiles(params, _) = arguments {
            Some(params.work_tiles)
        } else {
            None
        }
    };
    // A complex row has two real columns for each of its elements.
    for (dtype, wanted) in [(Dtype::F64, 64 * 65 / 2), (Dtype::C64, 64 * 65)] {
        let choice = Choice::new(catalog::of_module(&compiled::LIBRARY_DMMA_128X128), 1);
        let plan = Plan::of_gemm(choice, &gram(dtype, 8192, 512), &H100, 0).unwrap();
        assert_eq!(arguments(&plan).find_map(tiles), Some(wanted));
    }
}

#[test]
fn a_conjugated_vector_makes_a_gemv_that_copies_only_itself() {
    const K: usize = 1 << 14;
    let vector = Dtype::C64.bytes() * K as u64;
    for (m, n, conjugates, copies) in [
        (1, K, [true, false], 1),
        (1, K, [false, true], 0),
        (K, 1, [false, true], 1),
        (K, 1, [true, true], 1),
        (1, 1, [true, false], 0),
        (1, 1, [false, true], 0),
        (1, 1, [true, true], 1),
    ] {
        let plain = typed(Dtype::C64, 1, (m, n, K), "NN");
        let problem = Gemm { structure: Structure { conjugates, ..plain.structure }, ..plain };
        let [plain, plan] = [plain, problem]
            .map(|x| Plan::of_gemm(best(Precision::Ieee, &x, &H100), &x, &H100, 0).unwrap());
        let more = plan.workspace_bytes - plain.workspace_bytes;
        assert!(plan.rung.name().starts_with("gemv-"), "{m}x{n}, {conjugates:?}");
        assert_eq!(more / vector, copies, "{m}x{n}, {conjugates:?}");
    }
}

#[test]
fn one_factor_is_cut_once() {
    for (rung, dtype) in [("split-fp16", Dtype::F32), ("modular-int8", Dtype::F64)] {
        let (own, general) = (gram(dtype, 256, 65536), typed(dtype, 1, (256, 256, 65536), "TN"));
        let [own, general] =
            [own, general].map(|problem| plan(rung, &problem).workspace_bytes as f64);
        assert!(own < 0.6 * general, "{rung}: {own} and {general}");
    }
}
