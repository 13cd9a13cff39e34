//! The cases that a kernel is checked on.

mod epilogue;
mod gemm;
mod level2;
mod structure;

use crate::lab::Result;
use crate::lab::case::Case;
use crate::lab::device::{Kernel, LabDevice};

/// All of them, or a few that reach every entry point and path, for tools that slow a kernel down.
pub fn suite(device: &LabDevice, kernel: Kernel, is_full: bool) -> Result<Vec<Case>> {
    let (gemms, vectors) =
        (gemm::suite(device, kernel, is_full)?, level2::suite(device, kernel, is_full));
    let fused = epilogue::suite(device, kernel, is_full)?;
    Ok([gemms, vectors, fused, structure::suite(device, kernel, is_full)?].concat())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::Complex;
    use crate::backend::{Step, launches};
    use crate::catalog::Convention;
    use crate::lab::case::{Layout, Placement};
    use crate::lab::check::unplaced;
    use crate::lab::device::DeviceId;
    use crate::matrix::Operand;
    use crate::module::compiled;
    use crate::plan::{Plan, Problem, Settings, Template};

    fn full(rung: &str) -> Vec<Case> {
        suite(&LabDevice::open(DeviceId::Emulator).unwrap(), rung.parse().unwrap(), true).unwrap()
    }

    #[test]
    fn every_layout_meets_every_edge_of_a_tile_and_of_the_ring() {
        let cases = full("stream-k");
        for layout in Layout::ALL {
            // As the kernel gets them.
            let sizes = |case: &Case| {
                let launched = if case.c_col_major { case.transposed() } else { *case };
                (launched.layout == layout).then_some(launched.shape.sides())
            };
            let edges: [&[usize]; 3] =
                [&[64, 128, 256], &[128, 256, 512], &[32, 64, 96, 128, 160, 256, 288]];
            for (side, edges) in edges.into_iter().enumerate() {
                for size in edges.iter().flat_map(|edge| edge - 1..=edge + 1) {
                    let met = cases.iter().filter_map(sizes).any(|sizes| sizes[side] == size);
                    assert!(met, "{layout} has no {size} as side {side}");
                }
            }
        }
    }

    #[test]
    fn every_operand_is_once_aligned_to_16_bytes_and_no_more() {
        for (rung, elements) in [("stream-k", 4), ("wgmma-cluster", 8)] {
            let (cases, wanted) = (full(rung), Placement { padding: elements, offset: elements });
            for operand in 0..3 {
                assert!(cases.iter().any(|case| case.placements[operand] == wanted), "{rung}");
            }
        }
    }

    #[test]
    fn a_remembered_plan_is_the_one_that_would_be_made_for_other_addresses_or_another_alpha() {
        let device = LabDevice::open(DeviceId::Emulator).unwrap();
        let contents = |plan: Plan| {
            let each = plan.steps.iter().map(|step| match *step {
                Step::Zero { address, bytes } => Err((address, bytes)),
                Step::Launch(launch) => Ok((launch.entry.name, launch.grid, launch.arguments)),
            });
            (each.collect::<Vec<_>>(), plan.regions, plan.guard, plan.workspace_bytes)
        };
        for rung in crate::rungs().chain(crate::catalog::tile_kernels()) {
            let settings =
                Settings { rung: Some(rung), precision: rung.precision(), budget: u64::MAX };
            for case in suite(&device, Kernel::Rung(rung), false).unwrap() {
                let mut gemm = unplaced::gemm(&case).unwrap();
                let choice = Problem::Gemm(gemm).choose(settings, &device.card).unwrap();
                let template = Template::new(choice, &Problem::Gemm(gemm), &device.card).unwrap();
                for (distance, factor) in [(0, 1.0), (0x1280, 1.0), (8, 1.0), (120, 3.0)] {
                    let moved = |x: Operand| Operand { base: x.base + distance, ..x };
                    (gemm.a, gemm.c) = (moved(gemm.a), moved(gemm.c));
                    gemm.b = if case.rank_k.is_some() { moved(gemm.b) } else { gemm.b };
                    gemm.alpha = Complex::new(gemm.alpha.re * factor, gemm.alpha.im * factor);
                    gemm.epilogue = gemm.epilogue.try_map(|_, input| Ok(moved(input))).unwrap();
                    let (problem, workspace) = (Problem::Gemm(gemm), 0x7000_0004 + distance);
                    let wanted = problem.plan(choice, &device.card, workspace).unwrap();
                    let got = template.plan(&problem, &device.card, workspace).unwrap();
                    assert_eq!(contents(got), contents(wanted), "{rung:?} {case:?}");
                }
            }
        }
    }

    #[test]
    fn the_quick_cases_launch_every_entry_point() {
        let device = LabDevice::open(DeviceId::Emulator).unwrap();
        let mut launched = BTreeSet::new();
        for rung in crate::rungs().chain(crate::catalog::tile_kernels()) {
            let mut cuts_k = false;
            for case in suite(&device, Kernel::Rung(rung), false).unwrap() {
                let problem = unplaced::gemm(&case).unwrap();
                let settings =
                    Settings { rung: Some(rung), precision: rung.precision(), budget: u64::MAX };
                let problem = Problem::Gemm(problem);
                let choice = problem.choose(settings, &device.card).unwrap();
                for launch in launches(&problem.plan(choice, &device.card, 0).unwrap().steps) {
                    launched.insert(launch.entry.name);
                    // A rung's fused epilogue is a reduction too, of one split.
                    cuts_k |= case.is_blas() && launch.entry.name.starts_with("reduce");
                }
            }
            let takes_any = rung.family.convention == Convention::AnyTiles;
            // So does the native product behind a guard.
            let is_modular = rung.family.convention == Convention::Modular;
            assert_eq!(
                cuts_k,
                (rung.family.is_tile_kernel() && !takes_any) || is_modular,
                "{rung:?}"
            );
        }
        let modules =
            compiled::ALL.iter().filter(|module| !["lab", "level2"].contains(&module.folder));
        let entries = modules.flat_map(|module| module.images[0].entries);
        assert_eq!(launched, entries.map(|entry| entry.name).collect());
    }

    #[test]
    fn every_case_is_read_back_from_its_text() {
        for case in [full("auto"), full("split-fp16")].concat() {
            assert_eq!(case.to_string().parse(), Ok(case));
        }
    }
}
