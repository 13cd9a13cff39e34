//! `ladder matmul`: multiplies the user's own arrays by the rules of `numpy.matmul`.

mod bias;
mod factor;
mod npy;
mod operand;
mod product;
mod scalar;

pub use factor::Forms;
pub use product::Matmul;
pub use scalar::Scalar;
