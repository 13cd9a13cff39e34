//! Every kernel computes the right product, on inputs that have broken other GEMMs too.

use gemm_ladder::lab::case::{Case, Layout, Shape};
use gemm_ladder::lab::check::{self, Trial};
use gemm_ladder::lab::gpu::{Gpu, Kernel};
use gemm_ladder::{MatMut, MatRef};

use crate::Needs;
use crate::support::{download, every_kernel, pointer, product, upload};

crate::tests! {
    Needs::Gpu => [
        every_rung_passes_the_suite,
        portable_rungs_pass_the_suite_through_the_jit,
        every_rung_gives_the_same_bits_on_every_run,
        no_rung_drops_to_tf32,
        infinities_stay_infinite,
        a_nan_spoils_only_its_own_row,
    ],
    Needs::Memory(11) => [blocks_of_one_matrix_with_offsets_past_2_to_the_31],
}

fn assert_suite_passes(ptx: bool, kernels: &[Kernel], seed: u64) {
    let reports = check::run(&Gpu::open(0, ptx).unwrap(), kernels, seed).unwrap();
    assert!(check::verdict(&reports).is_ok(), "{}", check::summary(&reports));
    for (report, kernel) in reports.iter().zip(kernels) {
        let may_be_skipped = matches!(kernel, Kernel::Rung(rung) if !rung.is_portable());
        assert!(report.passed > 300 || (may_be_skipped && report.skipped.is_some()), "{report:?}");
    }
}

fn every_rung_passes_the_suite() {
    assert_suite_passes(false, &[Kernel::every_rung(), vec![Kernel::Auto]].concat(), 2);
}

fn portable_rungs_pass_the_suite_through_the_jit() {
    let portable = gemm_ladder::rungs().filter(|rung| rung.is_portable()).map(Kernel::Rung);
    assert_suite_passes(true, &portable.chain([Kernel::Auto]).collect::<Vec<_>>(), 3);
}

/// Each sum runs through k in order, so even the rungs agree. A race would show here.
fn every_rung_gives_the_same_bits_on_every_run() {
    let gpu = Gpu::open(0, false).unwrap();
    let case =
        Case { alpha: 1.5, beta: -0.5, ..Case::plain(Shape::new(2400, 2200, 1000), Layout::NT, 5) };
    let mut trial = Trial::new(&gpu, case).unwrap();
    let mut first = None;
    for ladder in Kernel::every_rung().into_iter().filter_map(|kernel| gpu.handle(kernel).ok()) {
        for _ in 0..3 {
            trial.check(&ladder).unwrap();
            let bits: Vec<_> = trial.output().iter().map(|value| value.to_bits()).collect();
            assert!(*first.get_or_insert_with(|| bits.clone()) == bits, "{ladder:?}");
        }
    }
    assert!(first.is_some());
}

fn no_rung_drops_to_tf32() {
    let identity: Vec<f32> = (0..256 * 256).map(|i| f32::from(i % 257 == 0)).collect();
    for ladder in every_kernel() {
        let a = vec![1024.5; 256 * 256];
        assert!(product(&ladder, [256; 3], &a, &identity) == a, "{ladder:?}");
    }
}

/// The zeros that pad a ragged tile must never meet an infinity.
fn infinities_stay_infinite() {
    for ladder in every_kernel() {
        for side in [32, 33] {
            let all = vec![f32::INFINITY; side * side];
            assert!(product(&ladder, [side; 3], &all, &all) == all, "{ladder:?}");
        }
    }
}

fn a_nan_spoils_only_its_own_row() {
    let side = 130;
    let (mut a, b) = (vec![1.0; side * side], vec![1.0; side * side]);
    a[7 * side] = f32::NAN;
    for ladder in every_kernel() {
        for (row, values) in product(&ladder, [side; 3], &a, &b).chunks(side).enumerate() {
            let is_right = |value: &f32| if row == 7 { value.is_nan() } else { *value == 130.0 };
            assert!(values.iter().all(is_right), "{ladder:?}, row {row}");
        }
    }
}

/// A, B and C lie side by side in the rows of one wide matrix, as in a blocked factorization.
fn blocks_of_one_matrix_with_offsets_past_2_to_the_31() {
    const SIDE: usize = 300;
    const PITCH: usize = 1 << 23;
    let kernels = every_kernel();
    let stream = kernels[0].stream();
    let mut whole = stream.alloc_zeros::<f32>(SIDE * PITCH).unwrap();
    let value = |block: usize, row: usize, col: usize| {
        ((block + row * 7 + col * 3 + row * col) % 5) as f32 - 2.0
    };
    for row in 0..SIDE {
        let values: Vec<_> = (0..2 * SIDE).map(|col| value(col / SIDE, row, col % SIDE)).collect();
        stream.memcpy_htod(&values, &mut whole.slice_mut(row * PITCH..)).unwrap();
    }

    for transposed in [false, true] {
        let at = |block, row, col| {
            if transposed { value(block, col, row) } else { value(block, row, col) }
        };
        let element = |i: usize| (0..SIDE).map(|k| at(0, i / SIDE, k) * at(1, k, i % SIDE)).sum();
        let want: Vec<f32> = (0..SIDE * SIDE).map(element).collect();
        let (down, right) = if transposed { (1, PITCH) } else { (PITCH, 1) };
        for (index, ladder) in kernels.iter().enumerate() {
            // Each call gets a block of its own, which is still zero.
            let c_col = (2 + 2 * index + usize::from(transposed)) * SIDE;
            let start = pointer(&whole);
            // SAFETY: the three blocks lie within `whole`, which outlives the download below.
            let (a, b, c) = unsafe {
                (
                    MatRef::from_raw(start, SIDE, SIDE, down, right).unwrap(),
                    MatRef::from_raw(start.wrapping_add(SIDE), SIDE, SIDE, down, right).unwrap(),
                    MatMut::from_raw(start.wrapping_add(c_col), SIDE, SIDE, PITCH, 1).unwrap(),
                )
            };
            ladder.gemm(1.0, a, b, 0.0, c).unwrap();

            let mut got = upload(ladder, &vec![0.0; SIDE * SIDE]);
            for row in 0..SIDE {
                let from = whole.slice(row * PITCH + c_col..).slice(..SIDE);
                stream.memcpy_dtod(&from, &mut got.slice_mut(row * SIDE..)).unwrap();
            }
            assert!(download(&got) == want, "{ladder:?}, transposed: {transposed}");
        }
    }
}
