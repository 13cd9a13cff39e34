use super::*;

/// Of 4x6x8, with the count and the stride of each of A, B and C.
fn batch(batches: [(usize, usize); 3]) -> Result<Gemm> {
    let Gemm { a, b, c, .. } = product(4, 6, 8, "NN");
    let [a, b, c] =
        [(a, batches[0]), (b, batches[1]), (c, batches[2])].map(|(operand, (count, stride))| {
            Operand { extent: operand.extent.batched(count, stride).unwrap(), ..operand }
        });
    Gemm::new(1.0, a, b, 0.0, c)
}

fn batches(problem: &Gemm) -> [(usize, usize); 3] {
    [problem.a, problem.b, problem.c]
        .map(|operand| (operand.extent.batch, operand.extent.batch_stride))
}

#[test]
fn a_single_input_is_broadcast_and_other_counts_must_be_those_of_c() {
    let problem = batch([(1, 99), (5, 1), (5, 24)]).unwrap();
    assert_eq!(batches(&problem), [(5, 0), (5, 1), (5, 24)]);
    assert_eq!(batches(&problem.batch_range(4..5)), [(1, 0); 3]);
    assert_eq!(problem.batch_range(2..4).c.address(), problem.c.address() + 2 * 24 * FLOAT);
    assert_eq!(refused(batch([(4, 32), (5, 48), (5, 24)])), "a");
    assert_eq!(refused(batch([(1, 0), (5, 48), (1, 0)])), "b");

    let none = batch([(1, 0), (0, 48), (0, 24)]).unwrap();
    assert_eq!((none.batch(), none.work()), (0, Work::Nothing));
    assert!(plan("naive", &none).steps.is_empty());
}

#[test]
fn the_matrices_of_c_may_interleave_but_not_overlap_anything() {
    for stride in [0, 6, 23] {
        assert_eq!(refused(batch([(1, 0), (1, 0), (2, stride)])), "c");
    }
    let Gemm { a, b, c, .. } = product(4, 6, 8, "NN");
    let heads = |count| {
        let extent = Extent::new(4, 6, 18, 1).unwrap().batched(count, 6).unwrap();
        Gemm::new(1.0, a, b, 0.0, Operand { extent, ..c })
    };
    assert!(heads(3).is_ok());
    assert_eq!(refused(heads(4)), "c");

    let Gemm { a, b, c, .. } = batch([(9, 32), (1, 0), (9, 100)]).unwrap();
    let last = c.base + 800 * FLOAT;
    let with_b_at = |base| Gemm::new(1.0, a, Operand { base, ..b }, 0.0, c);
    assert_eq!(refused(with_b_at(last - 47 * FLOAT)), "c");
    let problem = with_b_at(last - 48 * FLOAT).unwrap();
    assert_eq!(
        refused(Problem::Gemm(problem).check_workspace(last + 24 * FLOAT - 1, 8)),
        "workspace"
    );
    assert!(Problem::Gemm(problem).check_workspace(last + 24 * FLOAT, 8).is_ok());
}

#[test]
fn a_rung_takes_a_batch_in_turn_with_one_workspace() {
    let problem = batch([(300, 32), (1, 0), (300, 24)]).unwrap();
    let [all, one] =
        [problem, problem.batch_range(0..1)].map(|problem| plan("tma-persistent", &problem));
    assert_eq!(entries(&all), entries(&one).repeat(300));
    assert_eq!((all.workspace_bytes, all.regions.len()), (one.workspace_bytes, one.regions.len()));
    let Arguments::SgemmTma(last, _) = last_launch(&all).arguments else {
        panic!("no tensor maps")
    };
    assert_eq!(last.c, problem.c.address() + 299 * 24 * FLOAT);

    let vast = batch([(1, 0), (1, 0), (i32::MAX as usize, 24)]).unwrap();
    assert_eq!(refused(named(catalog::find("naive").unwrap(), &vast, &H100, 0)), "c");
}
