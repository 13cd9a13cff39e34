//! The products that a reader's kernel takes, as its file declares them.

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
}

impl Limits {
    /// Why the kernel cannot be given this case, if it cannot.
    pub fn objection(&self, case: &Case) -> Option<String> {
        let (case, dtype, [m, n, k]) = (as_launched(case), case.types.input, self.multiples);
        if case.level2.is_some() {
            Some("it computes only GEMM".into())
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
        } else {
            None
        }
    }

    /// Each case of a suite, changed as little as it takes for the kernel to be given it.
    pub fn fit(&self, suite: &[Case]) -> Vec<Case> {
        let mut cases = Vec::new();
        for original in suite {
            let mut case = as_launched(original);
            case.shape = case.shape.rounded_up(self.multiples);
            if !self.layouts.contains(&case.layout) {
                case.layout = self.layouts[0];
            }
            if self.dense {
                (case.placements, case.spacings) = Default::default();
            }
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
            dtypes: vec![Dtype::F32],
            multiples: [64, 32, 8],
            layouts: vec![Layout::NT],
            dense: true,
        };
        let suite = ["65x1x9,TT,beta=2,pad=1:2:3", "1x65x9,c=col", "1x1x0", "8,alpha=0", "70x2x16"];
        let suite = suite.map(|text| text.parse::<Case>().unwrap());
        assert!(suite.iter().all(|case| limits.objection(case).is_some()));
        let fitted: Vec<_> = limits.fit(&suite).iter().map(Case::to_string).collect();
        assert_eq!(fitted, ["128x32x16,NT,beta=2", "128x32x16,NT"]);
    }
}
