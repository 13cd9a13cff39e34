//! The products that a reader's kernel takes, as its file declares them or as they were found.

use serde::{Deserialize, Serialize};

use super::product::Case;
use super::shape::{Layout, Shape};
use super::types::Dtype;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// Of A and B. At least one.
    pub dtypes: Vec<Dtype>,
    /// Of m, n and k.
    pub multiples: [usize; 3],
    /// At least one.
    pub layouts: Vec<Layout>,
    pub dense: bool,
    /// Whether m, n and k must be equal. So are their multiples then.
    pub square: bool,
    /// Whether alpha must be 1 and beta 0.
    pub unscaled: bool,
}

impl Limits {
    pub fn none(dtypes: &[Dtype]) -> Self {
        let (dtypes, layouts) = (dtypes.into(), Layout::ALL.into());
        Self { dtypes, multiples: [1; 3], layouts, dense: false, square: false, unscaled: false }
    }

    /// Why the kernel cannot be given this case, if it cannot.
    pub fn objection(&self, case: &Case) -> Option<String> {
        let (case, dtype, [m, n, k]) = (as_launched(case), case.types.input, self.multiples);
        if case.level2.is_some() || case.rank_k.is_some() {
            Some("it computes only GEMM".into())
        } else if !case.is_blas() {
            Some("it gets no fused epilogue, scalars in device memory or pointers".into())
        } else if !self.dtypes.contains(&dtype) {
            Some(format!("it takes dtype={}, not {dtype}", Dtype::either(&self.dtypes)))
        } else if case.alpha == 0.0 || case.batch == 0 || case.shape.sides().contains(&0) {
            Some("with nothing to multiply, the host does not launch it".into())
        } else if case.shape.rounded_up(self.multiples) != case.shape {
            Some(format!("it takes only multiples of {}", Shape::new(m, n, k)))
        } else if !self.layouts.contains(&case.layout) {
            Some(format!("it does not take layout {}", case.layout))
        } else if self.dense && (case.placements, case.spacings) != Default::default() {
            Some("it takes only dense matrices".into())
        } else if self.square && case.shape.sides() != [case.shape.m; 3] {
            Some("it takes only square matrices".into())
        } else if self.unscaled && (case.alpha, case.beta) != (1.0, 0.0) {
            Some("it takes no alpha or beta".into())
        } else {
            None
        }
    }

    /// The case, changed as little as it takes for the kernel to be given it.
    pub fn nearest(&self, case: &Case) -> Case {
        let mut case = as_launched(case);
        if self.square {
            let mut sides = case.shape.sides();
            sides.sort_unstable();
            case.shape = Shape::new(sides[1], sides[1], sides[1]);
        }
        case.shape = case.shape.rounded_up(self.multiples);
        if !self.layouts.contains(&case.layout) {
            case.layout = self.layouts[0];
        }
        if self.dense {
            (case.placements, case.spacings) = Default::default();
        }
        if self.unscaled && case.alpha != 0.0 {
            (case.alpha, case.beta) = (1.0, 0.0);
        }
        case
    }

    /// The nearest to each case of a suite, once.
    pub fn fit(&self, suite: &[Case]) -> Vec<Case> {
        let mut cases = Vec::new();
        for case in suite.iter().map(|case| self.nearest(case)) {
            if self.objection(&case).is_none() && !cases.contains(&case) {
                cases.push(case);
            }
        }
        cases
    }
}

fn as_launched(case: &Case) -> Case {
    if case.c_col_major { case.transposed() } else { *case }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cases_are_brought_within_the_limits_as_the_kernel_gets_them() {
        let limits = Limits {
            multiples: [64, 32, 8],
            layouts: vec![Layout::NT],
            dense: true,
            ..Limits::none(&[Dtype::F32])
        };
        let suite = ["65x1x9,TT,beta=2,pad=1:2:3", "1x65x9,c=col", "1x1x0", "8,alpha=0", "70x2x16"];
        let suite = suite.map(|text| text.parse::<Case>().unwrap());
        assert!(suite.iter().all(|case| limits.objection(case).is_some()));
        let fitted: Vec<_> = limits.fit(&suite).iter().map(Case::to_string).collect();
        assert_eq!(fitted, ["128x32x16,NT,beta=2", "128x32x16,NT"]);
    }
}
