//! The results format, whose fields `docs/measuring.md` describes, and the published results.

mod file;
mod provenance;
mod row;
mod store;
mod suite;

pub use file::{Binary, FORMAT, Results};
pub use provenance::recorded_label;
pub use row::{
    BASELINE, BASELINE_ATOMICS, BASELINE_TF32, ProfiledLaunch, Row, Timing, baseline_name,
    describe_path,
};
pub use store::{RECORDED, destination, folder, recorded, target_folder};
pub use suite::Suite;
