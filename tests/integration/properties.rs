//! Seeded property tests. A failure is shrunk to a small case.

use gemm_ladder::lab::case::{Case, Data, Dtype, Layout, Placement, Shape, Spacing, TypePair};
use gemm_ladder::lab::check::Trial;
use gemm_ladder::lab::device::{Extent, LabDevice};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};

use crate::support::{AsF32, every_kernel, is_slow, kernels_for};

crate::tests! {
    Gpu => [
        any_f32_case_passes_and_every_plain_kernel_gives_the_same_bits,
        any_half_case_passes_on_every_kernel,
        any_f64_case_passes_on_every_kernel,
        any_batch_passes_on_every_kernel,
        any_views_are_refused_or_multiplied_and_nothing_else_changes,
    ],
}

fn hold<S: Strategy>(
    cases: u32,
    inputs: S,
    property: impl Fn(S::Value) -> Result<(), TestCaseError>,
) {
    let rng_seed = RngSeed::Fixed(1);
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    TestRunner::new(config).run(&inputs, property).unwrap_or_else(|failure| panic!("{failure}"));
}

fn any_case(inputs: &[Dtype]) -> impl Strategy<Value = Case> {
    let side = |most: usize| prop_oneof![0..10usize, 0..most, (0..most / 32).prop_map(|x| 32 * x)];
    let shape = (side(420), side(420), side(200)).prop_map(|(m, n, k)| Shape::new(m, n, k));
    let slack = || prop_oneof![Just(0), 0..9usize];
    let placement = (slack(), slack()).prop_map(|(padding, offset)| Placement { padding, offset });
    let scale =
        |usual: f64| prop_oneof![2 => Just(usual), 1 => Just(1.0 - usual), 3 => -9.0f64..9.0];
    let storage = (select(&Layout::ALL[..]), any::<bool>(), prop::array::uniform3(placement));
    let values = (scale(1.0), scale(0.0), select(&[Data::Integers, Data::Uniform][..]), 0..999u64);
    (shape, select(TypePair::all_of(inputs)), storage, values).prop_map(
        |(shape, types, (layout, c_col_major, placements), (alpha, beta, data, seed))| Case {
            c_col_major,
            alpha,
            beta,
            placements,
            data,
            ..Case::plain(shape, layout, types, seed)
        },
    )
}

/// Of smaller products.
fn any_batch(inputs: &[Dtype]) -> impl Strategy<Value = Case> {
    let apart = || {
        let gap = select(&[0, 0, 1, 8][..]).prop_map(Spacing::Padded);
        prop_oneof![2 => gap, 1 => Just(Spacing::Interleaved)]
    };
    let input = || prop_oneof![3 => apart(), 1 => Just(Spacing::Broadcast)];
    (any_case(inputs), 0..5usize, (input(), input(), apart())).prop_map(
        |(case, batch, spacings)| {
            let [m, n, k] = case.shape.sides().map(|side| side.div_ceil(4));
            Case { shape: Shape::new(m, n, k), batch, spacings: spacings.into(), ..case }
        },
    )
}

/// Each case goes to every kernel that takes its type.
fn assert_every_kernel_passes(device: &LabDevice, count: u32, cases: impl Strategy<Value = Case>) {
    let mut rigs = every_kernel(device);
    rigs.retain(|rig| !is_slow(device, rig.kernel));
    hold(count, cases, |case| {
        let trial = &mut Trial::new(device, case).unwrap();
        let mut of_type = rigs.iter().filter(|rig| rig.dtype == case.types.input);
        of_type.try_for_each(|rig| Ok(trial.check(&rig.engine).map(drop)?))
    });
}

fn any_batch_passes_on_every_kernel(device: &LabDevice) {
    let count = if device.is_emulator() { 40 } else { 400 };
    assert_every_kernel_passes(device, count, any_batch(&Dtype::REAL));
}

fn any_f64_case_passes_on_every_kernel(device: &LabDevice) {
    let count = if device.is_emulator() { 30 } else { 500 };
    assert_every_kernel_passes(device, count, any_case(&[Dtype::F64]));
}

fn any_half_case_passes_on_every_kernel(device: &LabDevice) {
    let count = if device.is_emulator() { 50 } else { 1000 };
    assert_every_kernel_passes(device, count, any_case(&[Dtype::F16, Dtype::Bf16]));
}

fn any_f32_case_passes_and_every_plain_kernel_gives_the_same_bits(device: &LabDevice) {
    let rigs = kernels_for(device, Dtype::F32);
    hold(if device.is_emulator() { 100 } else { 1000 }, any_case(&[Dtype::F32]), |case| {
        let trial = &mut Trial::new(device, case).unwrap();
        let mut first = None;
        for rig in &rigs {
            trial.check(&rig.engine)?;
            let bits: Vec<_> = trial.output().map(f64::to_bits).collect();
            prop_assert!(
                !rig.is_plain() || *first.get_or_insert_with(|| bits.clone()) == bits,
                "{:?}",
                rig
            );
        }
        Ok(())
    });
}

/// Rows, columns, the two strides and the offset, as a caller might get them right or wrong.
type RandomView = [usize; 5];

fn any_views() -> impl Strategy<Value = [RandomView; 3]> {
    let view = |rows: usize, cols: usize| {
        let right =
            (any::<bool>(), 0..3usize, 0..5usize).prop_map(move |(by_rows, padding, offset)| {
                let (down, across) =
                    if by_rows { (cols + padding, 1) } else { (1, rows + padding) };
                [rows, cols, down, across, offset]
            });
        let odd = prop_oneof![0..70usize, select(&[1 << 31, usize::MAX / 4, usize::MAX][..])];
        (right, prop::option::weighted(0.2, (0..5usize, odd))).prop_map(|(mut view, slip)| {
            slip.into_iter().for_each(|(field, value)| view[field] = value);
            view
        })
    };
    (0..7usize, 0..7usize, 0..7usize)
        .prop_flat_map(move |(m, n, k)| [view(m, k), view(k, n), view(m, n)])
}

fn any_views_are_refused_or_multiplied_and_nothing_else_changes(device: &LabDevice) {
    const LEN: usize = 60;
    let rigs = every_kernel(device);
    let values: Vec<f32> = (0..LEN).map(|i| (i * i % 7) as f32 - 3.0).collect();
    let extent = |[rows, cols, down, across, offset]: RandomView| {
        Extent::new(rows, cols, down, across).map(|extent| extent.at(offset))
    };
    let index = |[_, _, down, across, offset]: RandomView, i: usize, j: usize| {
        offset + i * down + j * across
    };
    let multiplied = std::cell::Cell::new(0);

    hold(600, (any_views(), 0..rigs.len()), |([a, b, c], kernel)| {
        let [input, mut output] = [(); 2].map(|()| rigs[kernel].holding(&values));
        let mut call = || {
            let (a, b) = (input.view(extent(a)?)?, input.view(extent(b)?)?);
            rigs[kernel].engine.gemm(2.0, a, b, -1.0, output.view_mut(extent(c)?)?, None)
        };
        let mut want = values.clone();
        match call() {
            Ok(_) => {
                multiplied.set(multiplied.get() + 1);
                for (i, j) in (0..c[0]).flat_map(|i| (0..c[1]).map(move |j| (i, j))) {
                    let term = |k| values[index(a, i, k)] * values[index(b, k, j)];
                    want[index(c, i, j)] =
                        2.0 * (0..a[1]).map(term).sum::<f32>() - want[index(c, i, j)];
                }
            }
            Err(gemm_ladder::Error::InvalidArgument { .. }) => {}
            Err(other) => return Err(other.into()),
        }
        prop_assert_eq!(output.to_vec().unwrap(), want);
        Ok(())
    });
    assert!((200..500).contains(&multiplied.get()), "{multiplied:?} of 600 were multiplied");
}
