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

/// Times the longer of the two, since a few warps do not overlap them fully.
const UNEVEN: f64 = 1.2;

/// The columns of a tile for each move that an element makes while the others take their turns.
const COLUMNS_PER_MOVE: f64 = 32.0;

/// The part of a deferred activation that the main loop does not hide, however long it is.
const NEVER_HIDDEN: f64 = 0.15;

/// Cycles of an SM that has this many work tiles, each with a main loop of `looping` cycles.
pub fn activating(
    (rung, geometry): (&Rung, Geometry),
    (activation, dtype): (Activation, Dtype),
    card: &Card,
    work_tiles: f64,
    looping: f64,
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
    let tile = UNEVEN * each * f64::from(geometry.tile_m * geometry.tile_n);
    match rung.defers_activation() {
        // The last tile has no other to hide behind.
        true => tile + (work_tiles - 1.0) * (NEVER_HIDDEN * tile + (tile - looping).max(0.0)),
        false => work_tiles * tile,
    }
}
