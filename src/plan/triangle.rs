//! The tiles that reach a product's lower triangle. `kernels/library/scheduler.cuh` draws their order.

use super::gemm::Gemm;
use crate::module::Geometry;
use crate::params::LowerTiles;

impl Gemm {
    /// Of each product: those that a kernel with the library's scheduler computes, in whole clusters.
    pub(super) fn tiles(&self, geometry: &Geometry) -> u64 {
        let (m, n, _) = self.sizes();
        let all = geometry.tiles(m, n);
        let Some(step) = self.step_of_triangle(geometry) else { return all };
        let (across, cluster) =
            ((n as u64).div_ceil(geometry.tile_n.into()), u64::from(geometry.cluster));
        // Past that no kernel takes it, and to count would take long.
        if all > super::builder::MOST_TILES {
            return all;
        }
        let width = |row: u64| (row * u64::from(step)).div_ceil(geometry.tile_n.into()).min(across);
        cluster * (1..=all / cluster / across).map(width).sum::<u64>()
    }

    /// The height of a band whose corner ends with a tile, from `least` up, and the tiles in such bands.
    pub(super) fn lower_tiles(&self, geometry: &Geometry, least: u32) -> Option<(u32, LowerTiles)> {
        let (step, width) = (self.step_of_triangle(geometry)?, geometry.tile_n);
        let height = (least..).find(|height| (height * step).is_multiple_of(width))?;
        let corner_tiles = (1..=height).map(|row| (row * step).div_ceil(width)).sum::<u32>() as i32;
        Some((
            height,
            LowerTiles {
                step: step as i32,
                band_step: (height * step / width) as i32,
                corner_tiles,
            },
        ))
    }

    /// The columns that each row of tiles adds. A lowered complex product has two for each row.
    fn step_of_triangle(&self, geometry: &Geometry) -> Option<u32> {
        let slope = || (self.b.extent.cols / self.a.extent.rows) as u32;
        (self.savings.only_lower && self.a.extent.rows > 0)
            .then(|| slope() * geometry.tile_m * geometry.cluster)
    }
}
