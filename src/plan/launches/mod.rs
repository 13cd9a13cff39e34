//! The launches of a GEMM, for each calling convention.

mod epilogue;
mod gemm;
mod gemv;
mod hints;
mod lowered;
mod modular;
mod pack;
mod reduce;
mod rungs;
mod scalars;
mod split;
mod split_slabs;
mod tiles;
