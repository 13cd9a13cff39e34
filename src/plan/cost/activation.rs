//! What an activation adds to a tile kernel's time.

use crate::Activation;
use crate::backend::Card;
use crate::matrix::Dtype;
use crate::module::Geometry;

/// The instructions that an SM starts in a cycle, counted by lane, and those of them that its special
/// function unit takes. Either GELU in f32 has two of those.
const INSTRUCTIONS: f64 = 128.0;
const SPECIAL_FUNCTIONS: f64 = 16.0;

/// Times the longer of the two, for a tile of up to 128 rows and for a higher one. The three warpgroups
/// of that drift apart, so that some multiply while another activates.
const EXPOSED: [f64; 2] = [0.95, 0.8];

/// The columns of a tile for each move that an element makes while the others take their turns, and the
/// moves that an SM makes in a cycle.
const COLUMNS_PER_MOVE: f64 = 32.0;
const MOVES: f64 = 64.0;

/// Cycles, for one tile.
pub fn activating(geometry: Geometry, activation: Activation, dtype: Dtype, card: &Card) -> f64 {
    let [of_f32, of_f64] = match activation {
        Activation::None | Activation::Relu => return 0.0,
        Activation::GeluTanh => [7.0, 40.0],
        Activation::Gelu => [17.0, 80.0],
    };
    let in_f32 = f64::max(of_f32 / INSTRUCTIONS, 2.0 / SPECIAL_FUNCTIONS);
    let turns = f64::from(geometry.tile_n) / COLUMNS_PER_MOVE / MOVES;
    let each = match dtype {
        Dtype::F64 | Dtype::C64 => of_f64 / card.multiply_adds(dtype).min(INSTRUCTIONS / 2.0),
        Dtype::F16 | Dtype::Bf16 if activation == Activation::GeluTanh => in_f32,
        Dtype::F32 | Dtype::F16 | Dtype::Bf16 | Dtype::C32 => in_f32 + turns,
    };
    EXPOSED[usize::from(geometry.tile_m > 128)]
        * each
        * f64::from(geometry.tile_m * geometry.tile_n)
}
