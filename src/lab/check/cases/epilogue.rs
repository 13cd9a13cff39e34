//! The cases with a fused epilogue, scalars in device memory or arrays of pointers.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::gemm::KernelTiles;
use super::level2::{self, SEVERAL_STRIPS};
use crate::Precision;
use crate::lab::case::{Case, Layout, Shape, TypePair};
use crate::lab::device::{Kernel, LabDevice};
use crate::lab::{LabError, Result};

// Fields of a case, each for one way through the epilogue.
const LINEAR_LAYER: &str = "bias=cols:1,activation=gelu-tanh";
const MISALIGNED: &str = "alpha=2,beta=-0.5,pad=1:1:1,offset=1:1:1,bias=rows:strided:nan,\
                          activation=relu,source=2:3";
const RESIDUAL: &str = "beta=1,bias=rows,activation=gelu,source=0:0,scalars=host:device";
const DEVICE_ZEROS: &str = "alpha=0,beta=0,bias=cols,scalars=device:device";
const POINTERS: &str = "alpha=-2,beta=0.5,batch=3,stride=+1:+3:+2,batching=pointers,\
                        bias=cols:batched,scalars=device:host";
const LONG_SUMS: &str = "beta=0.5,bias=cols,activation=gelu,source=1:0";
const NO_PRODUCT: &str = "alpha=0,beta=3,bias=rows,activation=relu,source=0:1";

/// A case of the full suite draws one of each.
const CHOICES: [&[&str]; 5] = [
    &["", "bias=cols", "bias=rows:1", "bias=cols:3:strided:nan", "bias=rows:batched"],
    &["", "activation=relu", "activation=gelu", "activation=gelu-tanh"],
    &["", "", "source=0:0", "source=1:1:broadcast", "source=4:2"],
    &["", "", "scalars=device:device", "scalars=device:host", "scalars=host:device"],
    &["", "", "batching=pointers"],
];

/// The quick suite takes one in so many of a kernel's level-2 calls.
const QUICK_CALLS_APART: usize = 7;

/// None for a reader's kernel, which is given only what BLAS has.
pub fn suite(device: &LabDevice, kernel: Kernel, is_full: bool) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    if kernel.user_kernel().is_some() {
        return Ok(cases);
    }
    let random = &mut SmallRng::seed_from_u64(device.setup.seed);
    for tiles in KernelTiles::all_of(device, kernel)? {
        cases.extend(of_tiles(&tiles, is_full.then_some(&mut *random))?);
    }
    cases.extend(of_vectors(device, kernel, is_full.then_some(random))?);
    Ok(cases)
}

/// The case, with these fields in place of its own.
pub fn with(case: Case, fields: &str) -> Result<Case> {
    format!("{case},{fields}").parse().map_err(LabError::Input)
}

fn with_any_epilogue(case: Case, random: &mut SmallRng) -> Result<Case> {
    let drawn = CHOICES.map(|choices| choices[random.random_range(0..choices.len())]);
    drawn.into_iter().filter(|field| !field.is_empty()).try_fold(case, with)
}

/// Only the full suite has `random`.
fn of_tiles(tiles: &KernelTiles, random: Option<&mut SmallRng>) -> Result<Vec<Case>> {
    let &KernelTiles { m, n, k, wave, kernel, .. } = tiles;
    let (small, long) = ([m / 2 + 1, 9, k + 3], [7, 5, tiles.split_k_depth()]);
    let mut all = vec![([m + 1, n - 1, k + 1], MISALIGNED), ([m, n, k], DEVICE_ZEROS)];
    // With lines of whole chunks, so that only its pointer misaligns a matrix.
    all.push(([m / 2 + 1, 16, k + 8], POINTERS));
    let is_planned = kernel.rung().is_none_or(|rung| rung.family.costs.is_some());
    let is_split = kernel.precision() == Precision::Split;
    if is_planned || is_split {
        all.extend([([m / 2, n, k], RESIDUAL), (long, LONG_SUMS)]);
        all.extend([([m + 8, n + 8, k + 8], LINEAR_LAYER), ([9, 70, 3], NO_PRODUCT)]);
    }
    if is_planned && tiles.types[0].input.is_half() {
        // Into f32 and with odd rows, where split-k pays for the largest tile too.
        all.push(([m - 2, n - 5, long[2]], "out=f32,bias=rows,activation=relu"));
    }
    if is_split {
        // Whole patches with a bias alone have stores of their own.
        all.push(([m / 2, n, k], "bias=cols:1"));
        // The patches and the safer paths.
        all.extend([
            (small, "beta=2,bias=cols,activation=gelu,source=1:1,data=infinity"),
            (small, "alpha=-1,bias=rows,activation=relu,data=opposed"),
            (small, "beta=1,bias=cols,activation=relu,scalars=device:device,data=full-range"),
        ]);
    }
    let random = random.filter(|_| is_planned || is_split);
    if random.is_some() {
        all.extend([
            // A rounding before the bias shows in every type of output.
            ([m, n, k], "bias=cols"),
            ([m, n, k], "bias=rows"),
            ([m, n, k], "c=col,beta=2,bias=cols:1,source=0:0"),
            ([m, n, k], "alpha=0,beta=1,scalars=device:device"),
            ([(wave + 1) * m, 8, k], LINEAR_LAYER),
            ([8, (wave + 1) * n, k], LINEAR_LAYER),
            ([m, 16, 2 * k], "batch=5,batching=pointers"),
            (small, "beta=1,batch=2,stride=broadcast:+1:interleaved,batching=pointers,source=1:0"),
            (long, DEVICE_ZEROS),
            (long, POINTERS),
            ([9, 70, 0], LINEAR_LAYER),
            ([9, 70, 0], POINTERS),
            ([0, 5, 7], MISALIGNED),
        ]);
    }
    let case = |(variant, ([m, n, k], fields)): (usize, ([usize; 3], &str))| {
        with(tiles.plain(Shape::new(m, n, k), Layout::NN, variant), fields)
    };
    let mut cases = all.into_iter().enumerate().map(case).collect::<Result<Vec<_>>>()?;
    if let Some(random) = random {
        for plain in tiles.quick() {
            cases.push(with_any_epilogue(plain, random)?);
        }
    }
    Ok(cases)
}

/// GEMMs with one column or one row, which a GEMV computes; and level-2 calls, which take only the
/// scalars. Only the full suite has `random`.
fn of_vectors(
    device: &LabDevice,
    kernel: Kernel,
    mut random: Option<&mut SmallRng>,
) -> Result<Vec<Case>> {
    let quick = level2::suite(device, kernel, false);
    let (calls, gemms): (Vec<_>, Vec<_>) =
        quick.into_iter().partition(|case| case.level2.is_some());
    let mut types: Vec<TypePair> = gemms.iter().map(|case| case.types).collect();
    types.dedup();
    // The lines of the matrix, and their length. The last two have partial sums, one way or the other.
    let matrices = [
        ([75, 33], MISALIGNED),
        ([40, 45], LINEAR_LAYER),
        ([128, 3], RESIDUAL),
        ([40, 45], DEVICE_ZEROS),
        ([33, 70], POINTERS),
        ([9, 3], NO_PRODUCT),
        ([5, SEVERAL_STRIPS[1] / 2], LONG_SUMS),
        ([2100, 7], LONG_SUMS),
    ];
    let mut cases = Vec::new();
    for (index, (([lines, length], fields), &types)) in
        matrices.into_iter().zip(types.iter().cycle()).enumerate()
    {
        for (layout, m, k) in [(Layout::NN, lines, length), (Layout::TN, length, lines)] {
            let plain = Case::plain(Shape::new(m, 1, k), layout, types, device.setup.seed);
            // Every other one has the vector on the left.
            cases.push(with(if index % 2 == 0 { plain } else { plain.transposed() }, fields)?);
        }
    }
    cases.retain(|case| kernel.require_case(case).is_ok());

    let on_one_device = calls.into_iter().filter(|case| case.devices().is_none());
    for (index, plain) in on_one_device.enumerate() {
        if index == 0 {
            cases.push(with(plain, "alpha=0,beta=0,scalars=device:device")?);
        } else if random.is_some() || index % QUICK_CALLS_APART == 0 {
            cases.push(with(plain, "scalars=device:device")?);
        }
    }
    if let Some(random) = &mut random {
        for plain in gemms {
            cases.push(with_any_epilogue(plain, random)?);
        }
    }
    Ok(cases)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::backend::launches;
    use crate::catalog::Convention;
    use crate::lab::check::unplaced;
    use crate::lab::device::DeviceId;
    use crate::plan::{Problem, Settings};

    /// The entry points that a kernel's quick cases with a bias launch.
    fn launched(device: &LabDevice, kernel: Kernel) -> BTreeSet<&'static str> {
        let settings =
            Settings { rung: kernel.rung(), precision: kernel.precision(), budget: u64::MAX };
        let mut names = BTreeSet::new();
        for case in suite(device, kernel, false).unwrap() {
            if case.epilogue.bias.is_some() {
                let problem = Problem::Gemm(unplaced::gemm(&case).unwrap());
                let choice = problem.choose(settings, &device.card).unwrap();
                for launch in launches(&problem.plan(choice, &device.card, 0).unwrap().steps) {
                    names.insert(launch.entry.name);
                }
            }
        }
        names
    }

    #[test]
    fn a_bias_meets_split_k_the_scaling_and_the_partial_sums_of_gemv() {
        let device = LabDevice::open(DeviceId::Emulator).unwrap();
        let gemvs = ["gemv-dot", "gemv-axpy"].map(|name| (name.parse().unwrap(), "finish"));
        let tiles = Kernel::every_tile_kernel().into_iter();
        let tiles = tiles.flat_map(|kernel| {
            let of_long_k = match kernel.rung().unwrap().family.convention {
                Convention::SplitParts(_) => "split_plain",
                Convention::AnyTiles => "any",
                _ => "reduce",
            };
            [(kernel, of_long_k), (kernel, "scale")]
        });
        for (kernel, helper) in tiles.chain(gemvs) {
            let names = launched(&device, kernel);
            assert!(names.iter().any(|name| name.contains(helper)), "{kernel}: {names:?}");
        }
    }

    #[test]
    fn they_are_at_most_a_fifth_of_a_full_suite() {
        let device = LabDevice::open(DeviceId::Emulator).unwrap();
        for kernel in Kernel::all() {
            let all = super::super::suite(&device, kernel, true).unwrap();
            let fused = all.iter().filter(|case| !case.is_blas()).count();
            assert!((1..=all.len() / 5).contains(&fused), "{kernel}: {fused} of {}", all.len());
        }
    }
}
