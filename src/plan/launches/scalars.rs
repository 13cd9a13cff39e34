//! The launches of a kernel whose parameters are plain pointers and numbers.

use crate::backend::{Arguments, Launch, MOST_SCALARS, Step};
use crate::catalog::Rung;
use crate::catalog::scalar_call::{Parameter, ScalarCall};
use crate::plan::builder::{Planner, image_of, tiles};
use crate::plan::gemm::{Gemm, runs};
use crate::{Error, Result};

/// Of a grid, in blocks.
const LONGEST_SIDES: [i64; 3] = [i32::MAX as i64, u16::MAX as i64, u16::MAX as i64];

impl Planner<'_> {
    pub(super) fn scalars(&mut self, rung: &Rung, call: &ScalarCall, problem: &Gemm) -> Result<()> {
        let (image, (m, n, k)) = (image_of(rung, self.card)?, problem.sizes());
        if call.clears_c && problem.beta.re == 0.0 {
            let bytes = (m * n * size_of::<f32>()) as u64;
            self.steps.push(Step::Zero { address: problem.c.address(), bytes });
        }
        let mut launch = |grid, part: &Gemm| {
            let mut words = [0; MOST_SCALARS];
            words.iter_mut().zip(call.parameters).for_each(|(word, &of)| *word = value(of, part));
            let (entry, arguments) = (image.entry("")?, Arguments::Scalars(words));
            self.steps.push(Step::Launch(Launch { image, entry, grid, arguments }));
            Ok(())
        };
        if let Some(formulas) = &call.grid {
            let sides = formulas.each_ref().map(|formula| formula.value([m, n, k]).unwrap_or(0));
            return launch(checked_grid(sides)?, problem);
        }
        tiles(image, &problem.c.extent)?;
        let [height, width] = [image.geometry.tile_m, image.geometry.tile_n].map(|x| x as usize);
        for rows in runs(m, LONGEST_SIDES[1] as usize * height) {
            let grid = [n.div_ceil(width) as u32, rows.len().div_ceil(height) as u32, 1];
            launch(grid, &problem.block(rows, 0..n, 0..k)?)?;
        }
        Ok(())
    }
}

fn checked_grid(sides: [i64; 3]) -> Result<[u32; 3]> {
    let fit = sides.iter().zip(LONGEST_SIDES).all(|(side, most)| (1..=most).contains(side));
    if fit && sides.iter().product::<i64>() <= LONGEST_SIDES[0] {
        return Ok(sides.map(|side| side as u32));
    }
    let ([x, y, z], [most, tallest, _]) = (sides, LONGEST_SIDES);
    let rule = format!("it takes 1 to {most} blocks, and at most {tallest} along y or z");
    Err(Error::invalid("grid", format!("it is {x},{y},{z} for this product, but {rule}")))
}

/// The host is little-endian, so a parameter of 32 bits finds its value at the start of the word.
fn value(parameter: Parameter, problem: &Gemm) -> u64 {
    let (&Gemm { alpha, a, b, beta, c, .. }, (m, n, k)) = (problem, problem.sizes());
    match parameter {
        Parameter::M => m as u64,
        Parameter::N => n as u64,
        Parameter::K => k as u64,
        Parameter::Alpha => (alpha.re as f32).to_bits().into(),
        Parameter::Beta => (beta.re as f32).to_bits().into(),
        Parameter::A => a.address(),
        Parameter::B => b.address(),
        Parameter::C => c.address(),
        Parameter::ADown => a.extent.strides().0 as u64,
        Parameter::AAcross => a.extent.strides().1 as u64,
        Parameter::BDown => b.extent.strides().0 as u64,
        Parameter::BAcross => b.extent.strides().1 as u64,
        Parameter::CDown => c.extent.ld as u64,
    }
}
