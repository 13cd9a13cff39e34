//! The correctness suite of a kernel of GEMV, SYMV or HEMV.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::gemm::around;
use crate::lab::case::{
    Case, Data, Devices, Dtype, Layout, Level2, Placement, Routine, Shape, Spacing, TypePair,
};
use crate::lab::device::{DeviceId, Kernel, LabDevice};
use crate::{Op, Precision};

/// Of the fringes, the teams, the warps of a block, the bands and the strips, in one type or another.
const EDGES: [usize; 10] = [1, 4, 8, 16, 32, 64, 128, 256, 512, 1024];

/// Bytes of a line: over two strips of axpys, and over two of dots.
pub(super) const SEVERAL_STRIPS: [usize; 2] = [4500, 140_000];

/// Draws cases that one kernel takes.
struct CaseGenerator {
    kernel: Kernel,
    /// The index that stands for the device in a list.
    device_index: u8,
    random: SmallRng,
}

impl CaseGenerator {
    fn new(device: &LabDevice, kernel: Kernel) -> Self {
        let device_index =
            if let DeviceId::Gpu(index) = device.setup.choice { index as u8 } else { 0 };
        Self { kernel, device_index, random: SmallRng::seed_from_u64(device.setup.seed) }
    }

    /// Each routine and layout that it takes, on a dense matrix with these lines. A triangle has as
    /// many as they are long.
    fn forms(&mut self, types: TypePair, lines: usize, length: usize) -> Vec<Case> {
        let (mut all, seed) = (Vec::new(), self.random.random_range(0..1_000_000));
        for routine in Routine::ALL {
            let lines = if routine.triangle().is_some() { length } else { lines };
            for (layout, m, k) in [(Layout::NN, lines, length), (Layout::TN, length, lines)] {
                let plain = Case::plain(Shape::new(m, 1, k), layout, types, seed);
                all.extend(Case { level2: Some(routine.into()), ..plain }.checked());
            }
        }
        all.retain(|case| self.kernel.require_case(case).is_ok());
        all
    }

    /// As `forms`, for GEMV alone.
    fn oblong(&mut self, types: TypePair, lines: usize, length: usize) -> Vec<Case> {
        let mut all = self.forms(types, lines, length);
        all.retain(|case| matches!(case.routine(), Some(Routine::Gemv(_))));
        all
    }

    /// Up to `count` of them.
    fn some(&mut self, cases: Vec<Case>, count: usize) -> Vec<Case> {
        cases.choose_multiple(&mut self.random, count).copied().collect()
    }

    /// Draws the scalars, the increments, the data, and where the three lie.
    fn vary(&mut self, plain: Case) -> Case {
        let random = &mut self.random;
        let scalars = [
            [1.0, 0.0, 0.0, 0.0],
            [-2.0, 0.0, 0.5, 0.0],
            [1.0, 1.0, 0.0, 0.0],
            [0.5, -3.0, -1.0, 0.25],
        ];
        let [alpha, beta, imaginary @ ..] = scalars[random.random_range(0..scalars.len())];
        let imaginary = if plain.types.input.is_complex() { imaginary } else { [0.0; 2] };
        let increments = [(); 2].map(|()| [1, 1, -1, 2, -3][random.random_range(0..5)]);
        let mut placements =
            [(); 3].map(|()| Placement { padding: 0, offset: random.random_range(0..9) });
        placements[0].padding = random.random_range(0..9);
        let data = if random.random() { Data::Integers } else { Data::Uniform };
        let level2 = plain.level2.map(|level2| Level2 { increments, ..level2 });
        Case { alpha, beta, imaginary, placements, data, level2, ..plain }
    }

    fn varied(&mut self, cases: Vec<Case>, count: usize) -> Vec<Case> {
        self.some(cases, count).into_iter().map(|case| self.vary(case)).collect()
    }

    /// Those that can be, over so many devices in runs of `block` columns.
    fn spread(&mut self, cases: Vec<Case>, devices: usize, block: usize) -> Vec<Case> {
        let devices = Devices::new(&vec![self.device_index; devices]);
        let mut all = self.varied(cases, usize::MAX);
        for case in &mut all {
            case.placements[0] = Placement::default();
            case.level2 = case.level2.map(|level2| Level2 { devices, block, ..level2 });
        }
        all.retain(|case| case.checked().is_ok() && self.kernel.require_case(case).is_ok());
        all
    }

    /// Up to `count` whose lines are whole cache lines apart, and start within one. Their first
    /// strip is cut short.
    fn shifted(&mut self, types: TypePair, count: usize) -> Vec<Case> {
        let length = SEVERAL_STRIPS[0] / 2 / types.input.bytes() as usize + 128;
        let forms = self.forms(types, 70, length);
        let mut all = self.varied(forms, count);
        for case in &mut all {
            let offset = self.random.random_range(0..8) * 8 + self.random.random_range(1..8);
            case.placements[0] =
                Placement { padding: length.next_multiple_of(64) - length, offset };
        }
        all
    }

    fn quick(&mut self, types: TypePair) -> Vec<Case> {
        let [wide, long] = SEVERAL_STRIPS.map(|bytes| bytes / types.input.bytes() as usize);
        let (whole, ragged) = (self.forms(types, 160, 128), self.forms(types, 281, wide));
        let (small, oblong) =
            (self.forms(types, 75, 75), [self.oblong(types, 2, long), self.oblong(types, 2100, 7)]);
        let mut cases =
            [self.some(whole, 1), self.varied(ragged, 2), self.varied(small.clone(), 1)].concat();
        cases.extend(oblong.into_iter().flat_map(|forms| self.varied(forms, 1)));
        let single = self.forms(types, 1, 1);
        cases.extend([self.varied(single, 1), self.shifted(types, 1)].concat());
        let scaled = Case { alpha: 0.0, beta: 3.0, ..cases[0] };
        let spread = self.spread(small, 3, 10);
        [cases, vec![scaled], self.some(spread, 1), self.batches(types)].concat()
    }

    /// GEMMs with one column: with and without partial sums, at strides that are not aligned.
    fn batches(&mut self, types: TypePair) -> Vec<Case> {
        use Spacing::{Broadcast, Interleaved, Padded};
        let long = SEVERAL_STRIPS[1] / types.input.bytes() as usize;
        let mut all = Vec::new();
        for (lines, length, spacings) in [
            (40, 45, [Broadcast, Padded(3), Interleaved]),
            (2, long, [Padded(1); 3]),
            (128, 3, [Padded(1), Padded(1), Interleaved]),
            (250, 9, [Padded(2), Padded(1), Padded(1)]),
            (2100, 7, [Padded(1), Broadcast, Padded(5)]),
        ] {
            if types.input.is_complex() {
                break;
            }
            let mut forms = self.oblong(types, lines, length);
            forms.retain(|case| case.routine() == Some(Routine::Gemv(Op::Plain)));
            let batch =
                |case| Case { level2: None, batch: 3, spacings, alpha: -2.0, beta: 0.5, ..case };
            all.extend(forms.into_iter().map(batch));
        }
        all
    }

    fn full(&mut self, types: TypePair) -> Vec<Case> {
        let (mut cases, sizes) = (self.quick(types), around(EDGES));
        cases.extend(self.shifted(types, 6));
        // A wider type meets its strip's edges sooner.
        let longest = SEVERAL_STRIPS[0] / types.input.bytes() as usize;
        for &length in sizes.iter().filter(|&&size| size <= longest) {
            let lines = sizes[self.random.random_range(0..sizes.len())];
            let (across, down) =
                (self.forms(types, lines, length), self.oblong(types, length, lines));
            cases.extend([self.varied(across, 2), self.varied(down, 1)].concat());
        }
        // Every routine and layout: as it is, varied, and with each of BLAS's quick returns.
        for plain in self.forms(types, 150, 139) {
            cases.extend([plain, self.vary(plain)]);
        }
        for (alpha, beta) in [(0.0, 0.0), (0.0, 1.0), (0.0, -2.0)] {
            let forms = self.forms(types, 37, 41);
            cases.extend(self.some(forms, 1).into_iter().map(|case| Case { alpha, beta, ..case }));
        }
        for (lines, length) in [(0, 5), (5, 0)] {
            let empty = self.forms(types, lines, length);
            cases.extend(empty.into_iter().map(|case| Case { beta: 2.0, ..case }));
        }
        // One device, runs of one column, a ragged last run, and devices that get none.
        for (devices, block, side) in
            [(1, 16, 40), (2, 1, 70), (3, 50, 533), (4, 128, 130), (8, 7, 20)]
        {
            let forms = self.forms(types, side + 9, side);
            let spread = self.spread(forms, devices, block);
            cases.extend(self.some(spread, 3));
        }
        cases
    }
}

/// In every type that the kernel takes. None for a kernel of GEMM.
pub fn suite(device: &LabDevice, kernel: Kernel, is_full: bool) -> Vec<Case> {
    let mut generator = CaseGenerator::new(device, kernel);
    let mut cases = Vec::new();
    // A lower precision changes nothing at level 2.
    let takes_any = kernel.precision() == Precision::Ieee;
    for types in TypePair::all_of(&Dtype::ALL) {
        if takes_any && !generator.forms(types, 2, 2).is_empty() {
            cases.extend(if is_full { generator.full(types) } else { generator.quick(types) });
        }
    }
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With each type they reach its own entry point, and those of `finish.cu` and `gather.cu`.
    #[test]
    fn the_quick_cases_have_each_type_as_it_is_scaled_and_spread() {
        let device = LabDevice::open(DeviceId::Emulator).unwrap();
        for kernel in Kernel::every_level2_kernel() {
            let cases = suite(&device, kernel, false);
            for &dtype in kernel.dtypes() {
                let has = |is_it: fn(&Case) -> bool| {
                    cases.iter().any(|case| case.types.input == dtype && is_it(case))
                };
                assert!(has(|case| case.alpha == 0.0) && has(|case| case.alpha != 0.0), "{kernel}");
                assert_eq!(
                    has(|case| case.devices().is_some()),
                    !kernel.name().ends_with("-plain")
                );
            }
        }
    }

    #[test]
    fn the_full_suite_has_every_routine_in_both_orders_and_with_both_signs() {
        let cases = suite(&LabDevice::open(DeviceId::Emulator).unwrap(), Kernel::AUTO, true);
        for (routine, by_columns) in
            Routine::ALL.into_iter().flat_map(|routine| [(routine, true), (routine, false)])
        {
            let matching = cases.iter().filter(|case| {
                case.routine() == Some(routine) && case.is_column_major() == by_columns
            });
            let signs: std::collections::BTreeSet<_> =
                matching.map(|case| case.level2.unwrap().increments.map(isize::signum)).collect();
            assert_eq!(signs.len(), 4, "{routine}");
        }
    }
}
