use super::*;
use crate::Activation;
use crate::plan::Epilogue;

/// With a bias for each column.
fn fused(Gemm { a, b, c, .. }: Gemm, activation: Activation) -> Gemm {
    let bias = Some(Operand { dtype: c.dtype, ..matrix(4, 1, c.extent.cols, false) });
    Gemm::fused(1.0, a, b, 0.0, c, Epilogue { bias, activation, ..Epilogue::default() }).unwrap()
}

#[test]
fn a_rung_leaves_a_fused_epilogue_to_the_reduction_and_so_loses_to_a_tile_kernel() {
    let plain = product(5000, 5000, 512, "TN");
    let problem = fused(plain, Activation::None);
    assert_eq!(entries(&plan("cp-async", &problem)), ["sgemm_cp_async_tn", "reduce_f32"]);
    assert!(best(Precision::Ieee, &problem, &H100).rung.family.is_tile_kernel());
}

#[test]
fn a_gelu_adds_to_the_estimate_and_its_erf_form_the_most() {
    let seconds = |activation| {
        let problem = fused(half_product(8192, 3072, 768, "NT"), activation);
        Estimate::of(best(Precision::Ieee, &problem, &H100), &problem, &H100).unwrap().seconds()
    };
    let [none, relu, tanh, erf] =
        [Activation::None, Activation::Relu, Activation::GeluTanh, Activation::Gelu].map(seconds);
    assert!(none == relu && relu < tanh && tanh < erf);
}

#[test]
fn a_remembered_workspace_is_that_of_the_same_kind_of_epilogue() {
    let (choices, Gemm { a, b, c, .. }) = (Choices::default(), product(64, 48, 32, "NN"));
    let rung = catalog::find("cp-async").ok();
    let settings = Settings { rung, precision: Precision::Ieee, budget: u64::MAX };
    for source in [None, Some(matrix(4, 64, 48, true)), Some(matrix(4, 64, 48, false))] {
        let epilogue = Epilogue { c: source, ..Epilogue::default() };
        let problem = Problem::Gemm(Gemm::fused(1.0, a, b, 1.0, c, epilogue).unwrap());
        let known = choices.get(settings, &problem, &H100).unwrap();
        assert_eq!(
            known.workspace_bytes,
            problem.plan(known.choice, &H100, 0).unwrap().workspace_bytes
        );
    }
}

#[test]
fn a_batch_of_pointers_is_one_launch_and_is_gathered_only_for_tma() {
    let steps = |dtype, side| {
        let Gemm { a, b, c, .. } = typed(dtype, 500, (side, side, side), "NT");
        let [a, b, c] =
            [a, b, c].map(|x| Operand { extent: x.extent.through_pointers(500).unwrap(), ..x });
        let problem = Gemm::new(1.0, a, b, 0.0, c).unwrap();
        entries(&Plan::of_gemm(best(Precision::Ieee, &problem, &H100), &problem, &H100, 0).unwrap())
    };
    assert_eq!([Dtype::F32, Dtype::F64].map(|dtype| steps(dtype, 256).len()), [1, 1]);
    assert!(
        matches!(steps(Dtype::Bf16, 1024)[..], ["pack_half", gemm] if gemm.starts_with("wgmma"))
    );
}
