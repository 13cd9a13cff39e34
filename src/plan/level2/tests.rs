use super::{MatVec, Tiling, Uses, kernel_for, kernel_within};
use crate::backend::{Card, Step};
use crate::matrix::{Dtype, Extent, Operand, Strided};
use crate::params::BlockCyclic;
use crate::plan::builder::{Plan, image_of};
use crate::plan::choice::Choice;
use crate::plan::gemm::Gemm;
use crate::plan::tests::{best, typed};
use crate::routine::Routine::{self, Gemv, Hemv, Symv};
use crate::{Op, Precision, Triangle};

const ALL: [Dtype; 6] = [Dtype::F32, Dtype::F16, Dtype::Bf16, Dtype::F64, Dtype::C32, Dtype::C64];

/// Column-major.
fn matrix(slot: u64, rows: usize, cols: usize, dtype: Dtype) -> Operand {
    Operand { base: slot << 56, extent: Extent::new(rows, cols, 1, rows).unwrap(), dtype }
}

fn problem(routine: Routine, (rows, cols): (usize, usize), dtype: Dtype) -> MatVec {
    let (outputs, terms) = routine.lengths(rows, cols);
    let vector = |slot, len| Strided::forwards(matrix(slot, len, 1, dtype));
    let a = (1.0.into(), matrix(1, rows, cols, dtype), vector(2, terms));
    MatVec::new(routine, (rows, cols), a, (0.0.into(), vector(3, outputs))).unwrap()
}

fn plan(problem: MatVec, card: &Card) -> Plan {
    Plan::of_mat_vec(Choice::new(kernel_for(None, &problem).unwrap(), 1), &problem, card, 0)
        .unwrap()
}

fn entries(plan: &Plan) -> Vec<&'static str> {
    let name = |step: &Step| if let Step::Launch(each) = step { each.entry.name } else { "zero" };
    plan.steps.iter().map(name).collect()
}

#[test]
fn from_4096_up_the_workspace_is_under_3_percent_of_the_matrix() {
    let routines =
        [Gemv(Op::Plain), Gemv(Op::Transposed), Symv(Triangle::Upper), Hemv(Triangle::Lower)];
    for card in
        [Card::H100, Card { arch: 89, sms: 24, ..Card::H100 }, Card { sms: 1000, ..Card::H100 }]
    {
        for n in (4096..9000).step_by(127).chain([4097, 16384, 32768, 100_003]) {
            for (dtype, routine) in
                ALL.into_iter().flat_map(|dtype| routines.map(|each| (dtype, each)))
            {
                if routine.triangle().is_none() || !dtype.is_half() {
                    let bytes = plan(problem(routine, (n, n), dtype), &card).workspace_bytes;
                    assert!(
                        100 * bytes < 3 * (n * n) as u64 * dtype.bytes(),
                        "{routine:?} {n} {dtype}"
                    );
                }
            }
        }
    }
}

#[test]
fn either_triangle_of_either_routine_needs_the_same_workspace() {
    for n in [1, 100, 5000] {
        let bytes =
            |routine| plan(problem(routine, (n, n), Dtype::C32), &Card::H100).workspace_bytes;
        assert_eq!(bytes(Symv(Triangle::Lower)), bytes(Hemv(Triangle::Upper)));
    }
}

/// What `kernels/level2/strip.cuh` and `triangle.cuh` take for granted.
#[test]
fn every_tiling_of_axpys_suits_its_kernel() {
    let sides = [1, 2, 3, 5, 9, 31, 64, 129, 513, 1024, 1025, 2049, 8191, 40_001];
    for (dtype, routine) in
        ALL.into_iter().flat_map(|each| [(each, Gemv(Op::Plain)), (each, Symv(Triangle::Upper))])
    {
        let is_triangle = routine.triangle().is_some();
        for (length, lines) in sides.into_iter().flat_map(|each| sides.map(|other| (each, other))) {
            if is_triangle && (length != lines || dtype.is_half()) {
                continue;
            }
            let problem = problem(routine, (length, lines), dtype);
            let Some(problem) = problem.ways().find(|each| each.uses != Uses::Dots) else {
                continue;
            };
            let kernel = kernel_within([problem].into_iter(), |_| true).unwrap();
            let (lines, length) = problem.a.extent.lines();
            let geometry = image_of(kernel, &Card::H100).unwrap().geometry;
            let tiling @ Tiling { team, band_lines, .. } =
                Tiling::new(&problem, geometry, &Card::H100);
            let (teams, size) = (geometry.threads as usize / team, dtype.bytes() as usize);
            let is_alike = lines <= teams || (teams * length * size).is_multiple_of(16);
            let has_lanes = team.is_power_of_two() && team * size >= 32;
            let has_room = band_lines * dtype.accumulator().bytes() as usize <= 8 << 10;
            let has_warps = !is_triangle || (32..=128).contains(&team);
            assert!(
                is_alike && has_lanes && has_room && has_warps,
                "{length}x{lines} {dtype} {tiling:?}"
            );
        }
    }
}

#[test]
fn sums_that_one_tile_completes_go_straight_to_y() {
    let steps = |op, sides| entries(&plan(problem(Gemv(op), sides, Dtype::F32), &Card::H100));
    assert_eq!(steps(Op::Transposed, (5000, 5000)), ["gemv_dot_f32"]);
    assert_eq!(steps(Op::Transposed, (5_000_000, 3)), ["gemv_dot_f32", "finish_f32"]);
    assert_eq!(steps(Op::Plain, (5_000_000, 3)), ["gemv_axpy_f32"]);
    assert_eq!(steps(Op::Plain, (1000, 1000)), ["gemv_axpy_f32"]);
    assert_eq!(steps(Op::Plain, (5000, 5000)), ["gemv_axpy_f32", "finish_f32"]);
}

#[test]
fn the_quick_returns_are_those_of_blas() {
    let with = |alpha: f64, beta: f64, sides| {
        let plain = problem(Gemv(Op::Plain), sides, Dtype::C64);
        entries(&plan(MatVec { alpha: alpha.into(), beta: beta.into(), ..plain }, &Card::H100))
    };
    assert_eq!(with(0.0, 2.0, (4, 5)), ["finish_c64"]);
    assert!(with(0.0, 1.0, (4, 5)).is_empty());
    assert!(with(1.0, 2.0, (4, 0)).is_empty() && with(1.0, 2.0, (0, 4)).is_empty());
}

#[test]
fn a_gemm_with_one_row_or_column_is_a_gemv_along_its_longest_lines() {
    let chosen = |(m, n, k), batch| {
        let [a, b, c] = [(1, m, k), (2, k, n), (3, m, n)].map(|(slot, rows, cols)| {
            let each = matrix(slot, rows, cols, Dtype::Bf16);
            Operand { extent: each.extent.batched(batch, rows * cols).unwrap(), ..each }
        });
        let problem = Gemm::new(1.0, a, b, 0.0, c).unwrap();
        let choice = best(Precision::Ieee, &problem, &Card::H100);
        assert!(!Plan::of_gemm(choice, &problem, &Card::H100, 0).unwrap().steps.is_empty());
        choice.rung.name()
    };
    let longest = i32::MAX as usize;
    assert_eq!(
        [(900, 1, 700), (1, longest, 1), (longest, 1, 1)].map(|each| chosen(each, 1)),
        ["gemv-axpy"; 3]
    );
    assert_eq!([(1, 900, 700), (1, 1, longest)].map(|each| chosen(each, 1)), ["gemv-dot"; 2]);
    assert!(
        !chosen((900, 2, 700), 1).starts_with("gemv")
            && !chosen((900, 1, 32), 2).starts_with("gemv")
    );
    assert_eq!([(900, 1, 33), (1, 1, 700)].map(|each| chosen(each, 2)), ["gemv-axpy", "gemv-dot"]);
}

#[test]
fn a_batch_of_gemvs_goes_to_a_tile_kernel_only_where_rounding_hides_the_order() {
    use Dtype::{Bf16, F16, F32};
    let is_gemv = |(dtype, of_c), (m, k), layout| {
        let Gemm { a, b, c, .. } = typed(dtype, 4096, (m, 1, k), layout);
        let problem = Gemm::new(1.0, a, b, 0.0, Operand { dtype: of_c, ..c }).unwrap();
        best(Precision::Ieee, &problem, &Card::H100).rung.family.mat_vec_kind().is_some()
    };
    // Most lanes of a team of axpys have nothing to load from lines so short.
    let types = [(Bf16, Bf16), (F16, F16), (F16, F32), (F32, F32)];
    assert_eq!(types.map(|each| is_gemv(each, (16, 4096), "TN")), [false, false, true, true]);
    assert_eq!(types.map(|each| is_gemv(each, (16, 4104), "TN")), [false, true, true, true]);
    assert_eq!(types.map(|each| is_gemv(each, (1, 4096), "NN")), [true; 4]);
}

#[test]
fn a_batch_of_small_matrices_has_small_blocks_and_no_partial_sums() {
    let steps = |(m, k)| {
        let problem = typed(Dtype::F32, 4096, (m, 1, k), "TN");
        let choice = best(Precision::Ieee, &problem, &Card::H100);
        entries(&Plan::of_gemm(choice, &problem, &Card::H100, 0).unwrap())
    };
    assert_eq!([(900, 128), (16, 256)].map(steps), [["gemv_axpy_short_f32"]; 2]);
    assert_eq!([(900, 256), (16, 512)].map(steps), [["gemv_axpy_f32"]; 2]);
}

/// There are lines enough to fill the card with one strip.
#[test]
fn no_thread_of_a_dot_takes_more_than_16384_terms() {
    let problem = problem(Gemv(Op::Transposed), (1 << 24, 1000), Dtype::F16);
    let kernel = kernel_for(None, &problem).unwrap();
    let geometry = image_of(kernel, &Card::H100).unwrap().geometry;
    let Tiling { strip_length, team, .. } = Tiling::new(&problem, geometry, &Card::H100);
    assert!(strip_length / team < 16384);
}

#[test]
fn the_devices_runs_cover_each_line_once() {
    for (block, devices, lines) in [(1, 3, 10), (4, 2, 10), (128, 4, 130), (i32::MAX as u32, 64, 5)]
    {
        let runs = |device| {
            BlockCyclic::new(block as usize, devices, device)
                .runs(lines)
                .flatten()
                .map(move |line| (line, device))
        };
        let mut owners: Vec<_> = (0..devices).flat_map(runs).collect();
        owners.sort_unstable();
        assert!(
            owners.into_iter().eq((0..lines).map(|line| (line, line as u32 / block % devices)))
        );
    }
}

#[test]
fn a_batch_of_axpys_over_few_lines_is_one_launch_of_small_blocks() {
    for (dtype, (length, lines)) in
        ALL.into_iter().flat_map(|each| [(3, 128), (65, 33), (999, 128)].map(|sides| (each, sides)))
    {
        let one = problem(Gemv(Op::Plain), (length, lines), dtype);
        let batch =
            |each: Operand| Operand { extent: each.extent.batched(9, 1 << 20).unwrap(), ..each };
        let all = MatVec { a: batch(one.a), x: one.x.map(batch), y: one.y.map(batch), ..one };
        assert_eq!(entries(&plan(all, &Card::H100)), [format!("gemv_axpy_short_{dtype}")]);
    }
}
