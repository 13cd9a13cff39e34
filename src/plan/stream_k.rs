//! Stream-k: how the tiles of a split product that make no whole wave are cut along k.
//! `kernels/library/stream_k.cuh` draws it.

use crate::module::Geometry;

/// Pieces are multiples of this much of k: `SPLIT_K` of the kernels, to which the parts are padded.
pub const UNIT: usize = 32;

/// One launch's share-out. Its tiles are those of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub clusters: u64,
    pub whole_tiles: u64,
    pub cut_tiles: u64,
    /// Of each tile that is cut.
    pub pieces: u64,
    /// Of those, the ones that have a cluster each. Any other is short, and shares one.
    pub long_pieces: u64,
    /// The k of each piece but the last.
    pub piece: usize,
}

impl Schedule {
    /// With as many pieces as are wanted, or as many as there are SMs and steps for. `blocks` would
    /// take a tile each.
    pub fn new(blocks: u64, geometry: &Geometry, sms: u32, k: usize, wanted: u64) -> Self {
        let cluster = u64::from(geometry.cluster);
        let (tiles, room) = (blocks / cluster, u64::from(geometry.resident_blocks(sms)) / cluster);
        let (cut_tiles, units) = (tiles % room, k.div_ceil(UNIT).max(1) as u64);
        let long = room.checked_div(cut_tiles).unwrap_or(1).min(wanted).max(1);
        let spare = room - long * cut_tiles;
        let length = if long < wanted && spare > 0 && cut_tiles > 0 {
            // A long piece takes as long as the short ones of a spare cluster together.
            let each = cut_tiles.div_ceil(spare);
            (units * each).div_ceil(long * each + 1)
        } else {
            units.div_ceil(long)
        };
        let (pieces, piece) = (units.div_ceil(length), length as usize * UNIT);
        if pieces == 1 {
            // An SM that has no block leaves its power to the others.
            let clusters = tiles.div_ceil(tiles.div_ceil(room).max(1));
            return Self {
                clusters,
                whole_tiles: tiles,
                cut_tiles: 0,
                pieces,
                long_pieces: 1,
                piece,
            };
        }
        let (whole_tiles, long_pieces) = (tiles - cut_tiles, long.min(pieces));
        let clusters = if whole_tiles > 0 { room } else { room.min(pieces * cut_tiles) };
        Self { clusters, whole_tiles, cut_tiles, pieces, long_pieces, piece }
    }

    /// The numbers of pieces that are worth trying.
    pub fn counts(blocks: u64, geometry: &Geometry, sms: u32, k: usize) -> Vec<u64> {
        let pieces = |wanted| Self::new(blocks, geometry, sms, k, wanted).pieces;
        let most = pieces(u64::MAX);
        let mut all: Vec<_> = [1, most / 4, most / 2, most - 1, most].map(pieces).into();
        all.dedup();
        all
    }

    /// The whole tiles, and so many pieces of each other one.
    pub fn jobs(&self, pieces: u64) -> u64 {
        self.whole_tiles + pieces * self.cut_tiles
    }

    /// The whole tiles of the busiest cluster, and the most pieces that any has.
    pub fn turns(&self) -> [u64; 2] {
        let spare = self.clusters - self.long_pieces * self.cut_tiles;
        let pieces = match self.pieces > self.long_pieces {
            true => self.cut_tiles.div_ceil(spare),
            false => self.cut_tiles.min(1),
        };
        [self.whole_tiles.div_ceil(self.clusters.max(1)), pieces]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::module::compiled::FP32_SPLIT_FP16;

    #[test]
    fn pieces_cover_k_and_no_cluster_has_more_than_a_long_one() {
        let geometry = &FP32_SPLIT_FP16.images[0].geometry;
        for (tiles, k) in (1..140).flat_map(|tiles| [1, 65, 700, 8192].map(|k| (tiles, k))) {
            for wanted in Schedule::counts(2 * tiles, geometry, 132, k) {
                let plan = Schedule::new(2 * tiles, geometry, 132, k, wanted);
                assert_eq!(plan.whole_tiles + plan.cut_tiles, tiles);
                assert_eq!(k.div_ceil(plan.piece) as u64, plan.pieces, "{plan:?}");
                assert!(plan.long_pieces * plan.cut_tiles <= plan.clusters && plan.clusters <= 66);
                let short = k.saturating_sub(plan.long_pieces as usize * plan.piece);
                assert!(short * plan.turns()[1] as usize <= plan.piece, "{plan:?}");
            }
        }
    }
}
