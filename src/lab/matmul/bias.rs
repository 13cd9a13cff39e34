//! Fits a bias to a product, as NumPy would broadcast it over the result.

use super::npy::{Array, shape_text};
use crate::lab::{LabError, Result};
use crate::matrix::Extent;

/// Of the batch, the rows and the columns: each one's length, and whether the result's shape has it.
pub type Sides = [(usize, bool); 3];

/// Where the values of a bias lie, if it is read in C order: as one row or one column, for the whole
/// batch or for each product.
pub fn extent(bias: &Array, sides: Sides) -> Result<Extent> {
    let shape: Vec<_> = sides.iter().filter(|side| side.1).map(|side| side.0).collect();
    let refuse = |why: &str| {
        let (path, [own, wanted]) =
            (bias.path.display(), [&bias.shape, &shape].map(|x| shape_text(x)));
        LabError::Input(format!(
            "{path} has shape {own}, but the product has shape {wanted}: {why}"
        ))
    };
    // The product of two vectors has no dimensions, and a bias for it may have one of length 1.
    if bias.shape.len() > shape.len() && bias.shape != [1] {
        return Err(refuse("the bias has more dimensions"));
    }
    let (mut lengths, mut own) = ([1; 3], bias.shape.iter().rev());
    for (length, &(side, _)) in lengths.iter_mut().zip(&sides).rev().filter(|(_, side)| side.1) {
        *length = own.next().copied().unwrap_or(1);
        if ![1, side].contains(length) {
            return Err(refuse(&format!("a length of {length} does not broadcast to {side}")));
        }
    }
    let ([count, rows, cols], n) = (lengths, sides[2].0);
    let first = match (rows, cols) {
        (1, _) if cols == n => Extent::new(1, n, n, 1)?,
        (_, 1) if rows == sides[1].0 => Extent::column(rows)?,
        (1, 1) => return Err(refuse("a bias has a value for each column, or for each row")),
        _ => return Err(refuse("a bias is one row or one column. --c and --beta add a matrix")),
    };
    Ok(first.batched(count, rows * cols)?)
}
