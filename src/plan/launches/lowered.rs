//! The launches around the real product that a complex or triangular one is lowered to.

use super::pack::{grid, pack_params};
use crate::backend::Arguments;
use crate::matrix::{Operand, Order};
use crate::module::compiled;
use crate::params::{FillCode, PackComplexParams, PlaceParams, StructureParams};
use crate::plan::builder::{MOST_IN_TURN, MOST_TILES, Planner, helper_image, tiles};
use crate::plan::choice::Choice;
use crate::plan::gemm::{Gemm, runs};
use crate::plan::panels::Panel;
use crate::plan::structure::{Fill, Structure};
use crate::{Error, Result, Triangle};

/// The sums of a block of a product, with its first row and column.
type Block = (Operand, [usize; 2]);

/// What `pack_complex.cu` makes of each row, by the signs that it gives the parts.
pub(super) enum Packing {
    /// `(re, sign * im)`.
    Copy { sign: f32 },
    /// Two rows.
    Blocks([f32; 3]),
}

impl Planner<'_> {
    /// The panels of a triangle are square, so each lies on the diagonal or wholly to one side of it.
    pub(super) fn lowered(&mut self, choice: Choice, problem: &Gemm) -> Result<()> {
        let (most, structure) = (choice.panel.unwrap_or(Panel::whole(problem)), problem.structure);
        let most = if structure.is_triangular() { Panel { cols: most.rows, ..most } } else { most };
        if most.count(problem) > MOST_IN_TURN as u64 {
            return Err(Error::invalid(
                "panel",
                format!("it makes more than {MOST_IN_TURN} of them"),
            ));
        }
        let ((m, n, _), start) = (problem.sizes(), self.next_free);
        for batch in runs(problem.batch(), most.batch).map(|run| problem.batch_range(run)) {
            for rows in runs(m, most.rows) {
                for cols in runs(if structure.is_triangular() { rows.end } else { n }, most.cols) {
                    self.next_free = start;
                    let corner = [rows.start, cols.start];
                    let panel = batch.with_lower_sums().part(rows.clone(), cols)?;
                    match self.real_product(choice, &panel)? {
                        Some(sums) => self.place(&batch, Some((sums, corner)), false)?,
                        None if structure.is_triangular() => {
                            self.place(&batch, Some((panel.c, corner)), true)?
                        }
                        None => {}
                    }
                }
            }
        }
        Ok(())
    }

    /// Returns where the sums are, unless they are in the output.
    fn real_product(&mut self, choice: Choice, panel: &Gemm) -> Result<Option<Operand>> {
        let lowered = panel
            .lowered(choice.rung, |name, rows, bytes| self.reserve::<u8>(name, rows, bytes))?;
        let [of_a, of_b] = panel.structure.conjugates.map(|is| if is { -1.0 } else { 1.0 });
        match lowered.a {
            Some(packed) if packed.dtype.is_complex() => {
                self.pack_complex(panel.a, packed, Packing::Copy { sign: 1.0 })?
            }
            Some(packed) => self.pack(panel.a.transposed(), packed.transposed())?,
            None => {}
        }
        match lowered.b {
            Some(blocks) if blocks.extent.order == Order::RowMajor => {
                self.pack_complex(panel.b, blocks, Packing::Blocks([of_b, -of_a * of_b, of_a]))?;
            }
            Some(blocks) => {
                let packing = Packing::Blocks([-of_a * of_b, of_b, of_a]);
                self.pack_complex(panel.b.transposed(), blocks, packing)?
            }
            None => {}
        }
        self.panels(Choice { panel: None, ..choice }, &lowered.product)?;
        Ok(lowered.sums)
    }

    pub(super) fn pack_complex(
        &mut self,
        source: Operand,
        packed: Operand,
        packing: Packing,
    ) -> Result<()> {
        let image = helper_image(&compiled::LIBRARY_PACK_COMPLEX, self.card)?;
        let (signs, expands) = match packing {
            Packing::Copy { sign } => ([sign; 3], false),
            Packing::Blocks(signs) => (signs, true),
        };
        let (operand, order) = (pack_params(source, packed), source.extent.order);
        let params = PackComplexParams { operand, order, signs, expands };
        let blocks = grid(u64::from(tiles(image, &source.extent)?) * source.distinct())?;
        self.launch(image, &format!("_{}", source.dtype), blocks, Arguments::PackComplex(params))
    }

    /// With no sums it is the epilogue alone. Sums that are `in_place` have had theirs.
    pub(super) fn place(
        &mut self,
        problem: &Gemm,
        block: Option<Block>,
        in_place: bool,
    ) -> Result<()> {
        let image = helper_image(&compiled::LIBRARY_PLACE, self.card)?;
        let (sums, [top, left]) = block.unwrap_or((problem.c, [0; 2]));
        let tiles = tiles(image, &sums.extent)?;
        for run in runs(problem.batch(), (MOST_TILES / u64::from(tiles)) as usize) {
            let (sums, run) = (sums.batch_range(run.clone()), problem.batch_range(run));
            let params = PlaceParams {
                sums: block.map(|_| sums.into()).unwrap_or_default(),
                d: run.c.into(),
                sums_ld: sums.extent.ld as i64,
                ld: run.c.extent.ld as i64,
                top: top as i32,
                left: left as i32,
                rows: sums.extent.rows as i32,
                cols: sums.extent.cols as i32,
                is_in_place: in_place,
                structure: run.structure.into(),
                epilogue: match block {
                    None => run.epilogue_without_product(),
                    Some(_) if in_place => run.sums_into(run.c).epilogue_params(),
                    Some(_) => run.epilogue_params(),
                },
            };
            let blocks = tiles * run.batch() as u32;
            self.launch(image, &format!("_{}", run.c.dtype), blocks, Arguments::Place(params))?;
        }
        Ok(())
    }
}

impl From<Structure> for StructureParams {
    fn from(
        Structure { conjugates: [conjugates_a, conjugates_b], fill, is_hermitian }: Structure,
    ) -> Self {
        let fill = match fill {
            Fill::All => FillCode::All,
            Fill::One(Triangle::Lower) => FillCode::Lower,
            Fill::One(Triangle::Upper) => FillCode::Upper,
            Fill::Mirrored => FillCode::Mirrored,
        };
        Self { fill, conjugates_a, conjugates_b, is_hermitian }
    }
}
