//! Every plan keeps to its budget.

use super::*;

const GIB: u64 = 1 << 30;

fn within(budget: u64, precision: Precision, problem: &Gemm) -> (Choice, Plan) {
    let choice =
        search::choose(Settings { rung: None, precision, budget }, problem, &H100).unwrap();
    (choice, Plan::of_gemm(choice, problem, &H100, 0).unwrap())
}

#[test]
fn the_planner_keeps_to_any_budget_down_to_none() {
    let sides = [1, 2, 77, 4097, 100_003];
    let shapes =
        sides.iter().flat_map(|&m| sides.iter().flat_map(move |&n| sides.map(|k| (m, n, k))));
    let kinds = [
        (Dtype::F32, Precision::Ieee, 1),
        (Dtype::F32, Precision::Split, 1),
        (Dtype::F32, Precision::Tf32, 3),
        (Dtype::Bf16, Precision::Ieee, 1),
        (Dtype::F16, Precision::Ieee, 100),
        (Dtype::F64, Precision::Ieee, 1),
    ];
    for (shape, layout) in shapes.zip(["NN", "NT", "TN", "TT"].into_iter().cycle()) {
        for (dtype, precision, batch) in kinds {
            for budget in [0, 1000, 4 << 20, GIB] {
                let (choice, plan) = within(budget, precision, &typed(dtype, batch, shape, layout));
                assert!(plan.workspace_bytes <= budget, "{shape:?} {dtype}: {choice:?}");
            }
        }
    }
}

#[test]
fn tf32_parts_take_as_few_passes_as_the_budget_allows() {
    let multiplies = |mebibytes: u64| {
        let (_, plan) = within(mebibytes << 20, Precision::Split, &product(6144, 6144, 6144, "NN"));
        entries(&plan).iter().filter(|name| name.contains("split_parts")).count()
    };
    // FP16 parts take 288 MiB, and have a launch of their own unless TF32 ones fit whole.
    assert_eq!([700, 560, 448, 424].map(multiplies), [1, 3, 4, 5]);
}

#[test]
fn a_product_whose_packed_operand_is_half_the_card_takes_a_sixteenth() {
    let problem = product(1_400_000, 2048, 8192, "NN");
    assert!(plan("stream-k", &problem).workspace_bytes > 42 * GIB);
    for precision in [Precision::Ieee, Precision::Split, Precision::Tf32] {
        let choice = best(precision, &problem, &H100);
        let bytes = Plan::of_gemm(choice, &problem, &H100, 0).unwrap().workspace_bytes;
        assert!(bytes <= H100.memory_bytes / 16 && choice.rung.precision() == precision);
    }
}

/// Only a card of over 50 GB runs these.
#[test]
fn the_longest_side_and_the_longest_batch_keep_to_the_default() {
    let (longest, budget) = (i32::MAX as usize, H100.default_budget());
    let sides = [(1, (longest, 1, 1)), (1, (1, longest, 1))];
    for dtype in [Dtype::F32, Dtype::Bf16, Dtype::F64] {
        // The scales of so many rows are more than the budget, and the guard needs them all at once.
        let takes = |rung: &&Rung| rung.dtypes().contains(&dtype) && rung.name() != "modular-int8";
        let rungs = rungs().filter(takes).map(Some);
        let of_sides = rungs.chain([None]).flat_map(|rung| sides.map(|form| (rung, form)));
        for (rung, (batch, shape)) in of_sides.chain([(None, (longest, (1, 1, 1)))]) {
            let (problem, precision) =
                (typed(dtype, batch, shape, "NN"), rung.map(Rung::precision));
            let settings = Settings { rung, precision: precision.unwrap_or_default(), budget };
            let choice = search::choose(settings, &problem, &H100).unwrap();
            let plan = Plan::of_gemm(choice, &problem, &H100, 0).unwrap();
            assert!(plan.workspace_bytes <= budget, "{shape:?} {dtype}: {choice:?}");
        }
    }
}

#[test]
fn a_batch_of_long_dot_products_needs_next_to_none() {
    let problem = typed(Dtype::Bf16, 256, (1, 1, 1 << 20), "NN");
    assert!(within(u64::MAX, Precision::Ieee, &problem).1.workspace_bytes < 1 << 20);
}

#[test]
fn a_large_cube_keeps_its_kernel_in_a_gibibyte() {
    let cube = product(16384, 16384, 16384, "NN");
    for precision in [Precision::Ieee, Precision::Split] {
        let [free, bound] = [u64::MAX, GIB].map(|budget| within(budget, precision, &cube).0);
        assert_eq!(free.rung.name(), bound.rung.name());
        assert!(free.panel.is_none() && bound.panel.is_some());
    }
}

#[test]
fn a_row_of_split_panels_splits_its_rows_of_a_once() {
    let (choice, plan) = within(GIB, Precision::Split, &product(16384, 16384, 16384, "NN"));
    let rows_of = |step: &Step| match step {
        Step::Launch(Launch { entry, arguments: Arguments::Split(params), .. })
            if entry.name.ends_with("into_fp16") =>
        {
            let (more, fewer) = (params.strips - params.pairs, params.pairs);
            let strips = if params.a_has_more { [more, fewer] } else { [fewer, more] };
            strips.map(|strips| (strips * params.strip_rows) as usize)
        }
        _ => [0; 2],
    };
    let [of_a, of_b] =
        [0, 1].map(|i| plan.steps.iter().map(|step| rows_of(step)[i]).sum::<usize>());
    assert_eq!(of_a, 16384);
    assert!(of_b < 16384 * 16384usize.div_ceil(choice.panel.unwrap().rows));
}

#[test]
fn a_named_rung_goes_in_panels_or_says_that_it_cannot() {
    let choose = |name, budget| {
        let rung = catalog::find(name).unwrap();
        let settings = Settings { rung: Some(rung), precision: rung.precision(), budget };
        search::choose(settings, &product(5000, 5000, 5000, "TT"), &H100)
    };
    for name in ["tma-persistent", "stream-k", "split-tf32", "split-fp16", "tf32"] {
        assert!(choose(name, 64 << 20).unwrap().panel.is_some(), "{name}");
        assert_eq!(refused(choose(name, 1 << 20)), "workspace");
    }
}

#[test]
fn panels_cover_each_element_once() {
    let (problem, panel) =
        (typed(Dtype::F32, 5, (7, 9, 2), "NN"), Panel { batch: 2, rows: 4, cols: 3 });
    let mut covered = Vec::new();
    for part in panel.all(&problem) {
        let c = part.unwrap().c.extent;
        let index =
            |i| c.index(i / c.cols % c.rows, i % c.cols) + i / c.cols / c.rows * c.batch_stride;
        covered.extend((0..c.batch * c.rows * c.cols).map(index));
    }
    covered.sort_unstable();
    assert!(covered.into_iter().eq(0..5 * 7 * 9));
    assert_eq!(panel.count(&problem), panel.all(&problem).count() as u64);
}
