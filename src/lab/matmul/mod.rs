//! `ladder matmul`: multiplies the user's own arrays by the rules of `numpy.matmul`.

mod bias;
mod npy;
mod operand;
mod product;

pub use product::Matmul;
