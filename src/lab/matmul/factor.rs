//! How an array enters the product, and whether the two factors are one matrix.

use std::str::FromStr;

use rayon::prelude::*;

use crate::lab::case::Dtype;
use crate::lab::device::HostArray;
use crate::matrix::Extent;
use crate::plan::Structure;

#[derive(Clone, Copy, Debug, Default)]
pub struct Form {
    pub is_transposed: bool,
    pub is_conjugated: bool,
}

/// Those of A and B, with a letter for each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Forms(pub(super) [Form; 2]);

impl FromStr for Forms {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let form = |letter: char| {
            "NTCR".contains(letter).then_some(Form {
                is_transposed: matches!(letter, 'T' | 'C'),
                is_conjugated: matches!(letter, 'C' | 'R'),
            })
        };
        let forms: Option<Vec<_>> = text.to_ascii_uppercase().chars().map(form).collect();
        forms.and_then(|forms| forms.try_into().ok()).map(Self).ok_or(
            "it is a letter for A and one for B: N as it is, T transposed, C transposed and \
             conjugated, or R only conjugated",
        )
    }
}

/// A or B on the host, in the type that is multiplied.
pub struct Factor {
    pub values: HostArray,
    pub dtype: Dtype,
    /// After any transposition.
    pub extent: Extent,
    pub is_conjugated: bool,
}

impl Factor {
    /// If it is `other` transposed, or that conjugated: whether it stands for the conjugates of what
    /// `other` stores. None too if their product is not worth mirroring.
    pub fn as_transpose_of(&self, other: &Self) -> Option<bool> {
        let (own, theirs) = (self.extent, other.extent.transposed());
        let sides = |extent: Extent| (extent.batch, extent.rows, extent.cols);
        if sides(own) != sides(theirs) || own.reach() == 0 {
            return None;
        }
        let parts = self.dtype.parts();
        let matches = |&conjugates: &bool| {
            let signs = [1.0, if conjugates { -1.0 } else { 1.0 }];
            (0..own.batch * own.rows).into_par_iter().all(|line| {
                (0..own.cols).all(|col| {
                    let [x, y] = [own, theirs].map(|extent| {
                        parts * extent.index_in(line / own.rows, line % own.rows, col)
                    });
                    (0..parts).all(|part| {
                        let (x, y) = (self.values.at(x + part), other.values.at(y + part));
                        x == signs[part] * y || (x.is_nan() && y.is_nan())
                    })
                })
            })
        };
        let is_mirrored = |&conjugates: &bool| {
            let both = [other.is_conjugated, self.is_conjugated != conjugates];
            Structure::mirrored(own.cols, self.dtype, both).is_some()
        };
        let conjugates = [false, true].into_iter().take(parts).filter(is_mirrored).find(matches)?;
        Some(self.is_conjugated != conjugates)
    }
}
