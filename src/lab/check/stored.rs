//! A test matrix in host memory, with NaN in its padding and in a guard zone at each end.

use rand::Rng;

use crate::lab::case::{Data, Placement};
use crate::lab::{Result, filled};
use crate::matrix::Extent;

/// Elements. A multiple of 256 bytes, so that a matrix is as aligned as its allocation.
const GUARD: usize = 1024;

pub struct Stored {
    pub extent: Extent,
    pub memory: Vec<f32>,
}

impl Stored {
    pub fn extent(
        rows: usize,
        cols: usize,
        col_major: bool,
        placement: Placement,
    ) -> Result<Extent> {
        let Placement { padding, offset } = placement;
        let extent = match col_major {
            false => Extent::new(rows, cols, cols + padding, 1)?,
            true => Extent::new(cols, rows, rows + padding, 1)?.transposed(),
        };
        Ok(Extent { offset: GUARD + offset, ..extent })
    }

    /// The elements of memory that a matrix takes with its guard zones.
    pub fn len(extent: &Extent) -> usize {
        extent.offset + extent.span() as usize + GUARD
    }

    /// With no `data` the elements are NaN too, for a matrix that must not be read.
    pub fn new(extent: Extent, data: Option<Data>, random: &mut impl Rng) -> Result<Self> {
        let mut memory = filled(Self::len(&extent), f32::NAN)?;
        for line in Self::lines(&extent) {
            match data {
                Some(Data::Uniform) => {
                    memory[line].fill_with(|| random.random::<f32>() * 2.0 - 1.0)
                }
                Some(Data::Integers) => {
                    memory[line].fill_with(|| random.random_range(-2i8..=2).into())
                }
                None => break,
            }
        }
        Ok(Self { extent, memory })
    }

    /// Where in memory each line lies.
    pub fn lines(extent: &Extent) -> impl Iterator<Item = std::ops::Range<usize>> {
        let (&Extent { offset, ld, .. }, (count, length)) = (extent, extent.lines());
        let count = if length == 0 { 0 } else { count };
        (0..count).map(move |line| offset + line * ld..offset + line * ld + length)
    }

    pub fn at(&self, row: usize, col: usize) -> f64 {
        self.memory[self.extent.index(row, col)].into()
    }

    /// The Euclidean norm of each row, and of each column.
    pub fn norms(&self) -> (Vec<f64>, Vec<f64>) {
        let (count, length) = self.extent.lines();
        let (mut along, mut across) = (vec![0.0; count], vec![0.0; length]);
        for (own, line) in along.iter_mut().zip(Self::lines(&self.extent)) {
            for (other, &value) in across.iter_mut().zip(&self.memory[line]) {
                let square = f64::from(value).powi(2);
                *own += square;
                *other += square;
            }
        }
        along.iter_mut().chain(&mut across).for_each(|sum| *sum = sum.sqrt());
        match self.extent.order {
            crate::matrix::Order::RowMajor => (along, across),
            crate::matrix::Order::ColMajor => (across, along),
        }
    }
}
