//! What an activation adds to a tile kernel's time.

use crate::Activation;
use crate::backend::Card;
use crate::catalog::Rung;
use crate::matrix::Dtype;
use crate::module::Geometry;

/// The instructions that an SM starts in a cycle, counted by lane, and those of them that its special
/// function unit takes. Either GELU in f32 has two of those.
const INSTRUCTIONS: f64 = 128.0;
const SPECIAL_FUNCTIONS: f64 = 16.0;

/// Times the longer of the two, for a tile of up to 128 rows and for a higher one. The three warpgroups
/// of that drift apart, so that some multiply while another activates.
const EXPOSED: [f64; 2] = [1.8, 1.05];

/// The columns of a tile for each move that an element makes while the others take their turns.
const COLUMNS_PER_MOVE: f64 = 32.0;

/// The part of a deferred activation that the main loop does not hide, however long it is.
const NEVER_HIDDEN: f64 = 0.15;

/// Those that `deferred_epilogue.cuh` takes for a tile.
const DEFERRED_STEPS: f64 = 9.0;

/// Cycles of an SM that has this many work tiles, each of so many steps.
pub fn activating(
    (rung, geometry): (&Rung, Geometry),
    (activation, dtype): (Activation, Dtype),
    card: &Card,
    work_tiles: f64,
    steps: f64,
) -> f64 {
    let [of_f32, of_f64] = match activation {
        Activation::None | Activation::Relu => return 0.0,
        Activation::GeluTanh => [7.0, 40.0],
        Activation::Gelu => [17.0, 80.0],
    };
    let moves = match rung.defers_activation() {
        true => 2.0,
        false => f64::from(geometry.tile_n) / COLUMNS_PER_MOVE,
    };
    let each = match dtype {
        Dtype::F64 | Dtype::C64 => of_f64 / card.multiply_adds(dtype).min(INSTRUCTIONS / 2.0),
        Dtype::F32 | Dtype::F16 | Dtype::Bf16 | Dtype::C32 => {
            f64::max((of_f32 + moves) / INSTRUCTIONS, 2.0 / SPECIAL_FUNCTIONS)
        }
    };
    let tile = EXPOSED[usize::from(geometry.tile_m > 128)]
        * each
        * f64::from(geometry.tile_m * geometry.tile_n);
    match rung.defers_activation() {
        // The last tile has no other to hide behind.
        true => {
            tile + (work_tiles - 1.0)
                * tile
                * (NEVER_HIDDEN + (1.0 - steps / DEFERRED_STEPS).max(0.0)).min(1.0)
        }
        false => work_tiles * tile,
    }
}
