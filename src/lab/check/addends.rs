//! What a case's epilogue reads, in the host's memory: the bias, a C of its own, and the scalars.

use std::sync::Arc;

use rand::Rng;

use super::stored::{TestMatrix, guard};
use crate::lab::Result;
use crate::lab::case::{Bias, Case, Dtype, Placement, Shape, SourceMatrix, Spacing};
use crate::matrix::Extent;
use crate::plan::Epilogue;

/// Elements from one value of a strided bias to the next.
const BIAS_STRIDE: usize = 3;

/// The numbers of these operands, which give each a NaN of its own. A, B and the output come first.
const BIAS: usize = 3;
const SOURCE: usize = 4;
const SCALARS: [usize; 2] = [5, 6];

/// Each lies between guard zones, and is there if the case asks for it.
#[derive(Clone, Default)]
pub struct Addends {
    pub bias: Option<Arc<TestMatrix>>,
    pub source: Option<Arc<TestMatrix>>,
    pub scalars: [Option<Arc<TestMatrix>>; 2],
}

impl Addends {
    /// The case's epilogue as the library takes it, with the type of each input and where it lies.
    pub fn extents(case: &Case) -> Result<Epilogue<(Extent, Dtype)>> {
        let (spec, output) = (case.epilogue, case.types.output);
        let bias = spec.bias.map(|bias| bias_extent(case, bias)).transpose()?;
        let source = spec.source.map(|source| source_extent(case, source)).transpose()?;
        let one = Extent::column(1)?;
        // At an odd place, so that it is aligned to its size and no more.
        let scalar = (one.at(guard(&one) + 1), case.scalar_dtype());
        let [device_alpha, device_beta] = spec.device_scalars.map(|is| is.then_some(scalar));
        let [bias, c] = [bias, source].map(|extent| Some((extent?, output)));
        Ok(Epilogue { bias, activation: spec.activation, c, device_alpha, device_beta })
    }

    /// C is NaN if beta is 0.
    pub fn generate(case: &Case, random: &mut impl Rng) -> Result<Self> {
        let Epilogue { bias, c, device_alpha, device_beta, .. } = Self::extents(case)?;
        let mut matrix = |place: Option<(Extent, Dtype)>, operand, is_drawn: bool| {
            let data = is_drawn.then_some(case.data.of_addends());
            let new =
                |(extent, dtype)| TestMatrix::new(extent, dtype, operand, data, random.random());
            place.map(new).transpose()
        };
        let mut bias = matrix(bias, BIAS, true)?;
        if let Some(TestMatrix { extent, memory, .. }) = &mut bias
            && case.epilogue.bias.is_some_and(|bias| bias.has_nan)
            && extent.reach() > 0
        {
            memory.set(extent.index_in(0, extent.rows / 2, extent.cols / 2), f64::NAN);
        }
        let mut source = matrix(c, SOURCE, case.reads()[1])?;
        source.iter_mut().for_each(|source| source.poison_as_c(case, SOURCE));
        let mut scalars =
            [matrix(device_alpha, SCALARS[0], false)?, matrix(device_beta, SCALARS[1], false)?];
        for (scalar, value) in scalars.iter_mut().zip(case.complex_scalars()) {
            let Some(TestMatrix { extent, memory, .. }) = scalar else { continue };
            let parts = [value.re, value.im].into_iter().take(case.scalar_dtype().parts());
            parts.zip(extent.offset..).for_each(|(part, index)| memory.set(index, part));
        }
        let shared = |matrix: Option<TestMatrix>| matrix.map(Arc::new);
        Ok(Self { bias: shared(bias), source: shared(source), scalars: scalars.map(shared) })
    }

    /// What is added to this element.
    #[inline]
    pub fn bias_at(&self, bias: Bias, batch_index: usize, row: usize, col: usize) -> f64 {
        let (row, col) = if bias.is_per_row { (row, 0) } else { (0, col) };
        self.bias.as_ref().map_or(f64::NAN, |values| values.at(batch_index, row, col))
    }
}

fn bias_extent(case: &Case, bias: Bias) -> Result<Extent> {
    let sides = if bias.is_per_row { [case.shape.m, 1] } else { [1, case.shape.n] };
    // A strided one has a line for each value.
    let padding = if bias.is_strided { BIAS_STRIDE - 1 } else { 0 };
    let is_col_major = bias.is_per_row != bias.is_strided;
    let spacing = if bias.is_batched { Spacing::Padded(1) } else { Spacing::Broadcast };
    let placement = Placement { padding, offset: bias.offset };
    TestMatrix::extent(sides, is_col_major, placement, (case.batch, spacing))
}

fn source_extent(case: &Case, source: SourceMatrix) -> Result<Extent> {
    let Shape { m, n, .. } = case.shape;
    let spacing = if source.is_broadcast { Spacing::Broadcast } else { case.spacings[2] };
    TestMatrix::extent([m, n], case.c_col_major, source.placement, (case.batch, spacing))
}
