//! How long the kernels of a problem are timed.

use super::timer::BurstSchedule;
use crate::Precision;
use crate::lab::case::{Case, Dtype};

/// A call with fewer operations leaves the tensor cores too many pauses to hold a power limit.
const LONG_CALL_FLOPS: f64 = 1e11;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum TimingBudget {
    Full,
    /// The usual short bursts at the power limit too, where a few percent do not matter.
    ShortBursts,
    /// For a suite of many problems: fewer rounds, and long bursts only for long calls.
    Quick,
}

/// What a product asks of the card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Load {
    Fp32Lanes,
    TensorCores,
    /// Long calls, which hold the card at its power limit even if they are bound by memory.
    BusyTensorCores,
    /// Shorter calls with several epilogues, whose times differ by less than the clock swings.
    Epilogues,
}

impl Load {
    pub fn of(case: &Case, precision: Precision) -> Self {
        if case.types.input.part() == Dtype::F32 && precision == Precision::Ieee {
            Self::Fp32Lanes
        } else if case.flops() < LONG_CALL_FLOPS {
            Self::TensorCores
        } else {
            Self::BusyTensorCores
        }
    }

    /// For a product that is timed in so many forms, which differ by their epilogues.
    pub fn in_forms(self, forms: usize) -> Self {
        if self == Self::TensorCores && forms > 1 { Self::Epilogues } else { self }
    }
}

impl TimingBudget {
    /// For the figures that are reported.
    pub(super) fn for_timing(self, load: Load, as_graphs: bool) -> BurstSchedule {
        match (self, load, as_graphs) {
            (Self::Full, Load::TensorCores | Load::BusyTensorCores | Load::Epilogues, false)
            | (Self::Quick, Load::BusyTensorCores, false) => BurstSchedule::AT_THE_POWER_LIMIT,
            (Self::Quick, Load::Epilogues, _) => {
                BurstSchedule { rounds: 1, ..BurstSchedule::AT_THE_POWER_LIMIT }
            }
            (Self::Quick, ..) => BurstSchedule::QUICK,
            _ => BurstSchedule::USUAL,
        }
    }

    /// For finding which of cuBLAS's candidates gets timed.
    pub(super) fn for_ranking(self, load: Load, as_graphs: bool) -> BurstSchedule {
        let quick = BurstSchedule::QUICK;
        let (lead_in, burst) = match (self, load) {
            (Self::Quick, Load::BusyTensorCores) => (quick.lead_in, quick.burst),
            (Self::Quick, _) => (0.002, 0.005),
            _ => (BurstSchedule::USUAL.lead_in, self.for_timing(load, as_graphs).burst),
        };
        BurstSchedule { lead_in, burst, rounds: 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quick_run_keeps_long_bursts_for_long_tensor_core_calls() {
        let burst = |budget: TimingBudget, case: &str| {
            let load = Load::of(&case.parse().unwrap(), Precision::Ieee);
            budget.for_timing(load, false).burst
        };
        for (case, bursts) in [
            ("4096", [0.1, 0.1, 0.1]),
            ("4096,dtype=f64", [1.0, 0.1, 1.0]),
            ("4095x4097x4093,dtype=f16", [1.0, 0.1, 1.0]),
            ("3000,dtype=f16", [1.0, 0.1, 0.1]),
            ("256,dtype=f16,batch=1000", [1.0, 0.1, 0.1]),
            ("512,dtype=f16,batch=1000", [1.0, 0.1, 1.0]),
        ] {
            let budgets = [TimingBudget::Full, TimingBudget::ShortBursts, TimingBudget::Quick];
            assert_eq!(budgets.map(|budget| burst(budget, case)), bursts, "{case}");
        }
    }

    #[test]
    fn the_forms_of_a_product_each_take_a_whole_swing_of_the_clock() {
        let burst =
            |load: Load, forms| TimingBudget::Quick.for_timing(load.in_forms(forms), true).burst;
        assert_eq!([1, 3].map(|forms| burst(Load::TensorCores, forms)), [0.1, 1.0]);
        assert_eq!(burst(Load::Fp32Lanes, 3), 0.1);
    }
}
