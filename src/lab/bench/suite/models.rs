//! The suite that times the products of real models' layers.

use super::job::Job;
use crate::Precision;
use crate::lab::case::{Dtype, EpilogueSpec, Layout, Shape, TypePair};
use crate::lab::device::Kernel;

/// Tokens, outputs and inputs.
const LAYERS: [[usize; 3]; 8] = [
    [8192, 2304, 768],
    [8192, 768, 768],
    [8192, 3072, 768],
    [8192, 768, 3072],
    [12608, 1152, 384],
    [2048, 4096, 1024],
    [512, 768, 768],
    [4096, 5632, 2048],
];

/// Heads in all, tokens, and the width of a head.
const ATTENTION: [[usize; 3]; 2] = [[96, 1024, 64], [768, 197, 64]];

pub fn jobs() -> Vec<Job> {
    let mut jobs = Vec::new();
    for (dtype, precision) in [(Dtype::F32, Precision::Split), (Dtype::Bf16, Precision::Ieee)] {
        let job = |[m, n, k]: [usize; 3], layout| {
            Job::new(Shape::new(m, n, k), layout, TypePair::same(dtype), &[Kernel::Auto(precision)])
        };
        for [tokens, outputs, inputs] in LAYERS {
            // Forward, and then the gradients of the input and of the weight.
            let forward = job([tokens, outputs, inputs], Layout::NT);
            let fused = |epilogue| forward.clone().with(|case| case.epilogue = epilogue);
            jobs.extend(
                [EpilogueSpec::NONE, EpilogueSpec::BIAS, EpilogueSpec::BIAS_GELU].map(fused),
            );
            jobs.push(job([tokens, inputs, outputs], Layout::NN));
            jobs.push(job([outputs, inputs, tokens], Layout::TN));
        }
        for [heads, tokens, width] in ATTENTION {
            // The scores, and then their product with the values.
            let products =
                [([tokens, tokens, width], Layout::NT), ([tokens, width, tokens], Layout::NN)];
            let batch = |(sides, layout)| job(sides, layout).with(|case| case.batch = heads);
            jobs.extend(products.map(batch));
        }
    }
    jobs
}

#[cfg(test)]
mod tests {
    use super::super::job::Overrides;
    use super::*;
    use crate::lab::results::Suite;

    /// Each problem, with the precision that it is timed at.
    fn problems(overrides: Overrides) -> Vec<String> {
        let describe = |job: &Job| format!("{} {}", job.case.problem(), job.kernels[0].precision());
        Suite::Models.jobs_with(&overrides).unwrap().iter().map(describe).collect()
    }

    #[test]
    fn a_type_narrows_it_and_f32_stays_at_split() {
        let of = |dtype| Overrides {
            dtypes: vec![dtype],
            epilogues: vec![EpilogueSpec::NONE],
            ..Overrides::default()
        };
        let in_f32 = problems(of(Dtype::F32));
        assert_eq!(in_f32.len(), 28);
        assert_eq!(
            in_f32[..3],
            ["8192x2304x768 NT split", "8192x768x2304 NN split", "2304x768x8192 TN split"]
        );
        assert_eq!(in_f32[27], "768 of 197x64x197 NN split");
        assert_eq!(problems(Overrides { kernels: vec![Kernel::AUTO], ..of(Dtype::F32) }), in_f32);
        assert_eq!(problems(of(Dtype::F16))[0], "8192x2304x768 NT f16 ieee");
        let at_ieee = Overrides { precision: Some(Precision::Ieee), ..of(Dtype::F32) };
        assert_eq!(problems(at_ieee)[0], "8192x2304x768 NT ieee");
    }

    #[test]
    fn an_epilogue_finds_the_suite_and_narrows_it_or_is_set_on_a_named_shape() {
        let named = || Overrides {
            epilogues: vec!["bias".parse().unwrap(), "bias-gelu".parse().unwrap()],
            dtypes: vec![Dtype::Bf16],
            ..Overrides::default()
        };
        assert_eq!(named().suite(), Suite::Models);
        let forward = problems(named());
        assert!(forward.len() == 16 && forward.iter().all(|one| one.contains(" NT bf16 bias")));
        assert_eq!(
            problems(Overrides { shapes: vec![Shape::new(9, 8, 7)], ..named() }),
            ["9x8x7 NN bf16 bias ieee", "9x8x7 NN bf16 bias-gelu ieee"]
        );
    }

    #[test]
    fn a_named_shape_is_one_product_in_each_type() {
        let overrides = Overrides { shapes: vec![Shape::new(9, 8, 7)], ..Overrides::default() };
        assert_eq!(problems(overrides), ["9x8x7 NN split", "9x8x7 NN bf16 ieee"]);
    }
}
