//! The correctness suite. Its sizes come from the catalog's tiles and the card's SM count.

use std::collections::BTreeSet;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::lab::case::{Case, Data, Layout, Placement, Shape};
use crate::module::Geometry;

/// Drawn from the sizes around the tiles' edges, for each layout.
const DRAWS: usize = 60;

pub fn suite(sms: usize, seed: u64) -> Vec<Case> {
    let random = &mut SmallRng::seed_from_u64(seed);
    let geometries: Vec<Geometry> =
        crate::rungs().flat_map(|rung| rung.module.images).map(|image| image.geometry).collect();
    let sides = around(geometries.iter().flat_map(|g| [g.tile_m, g.tile_n]), &[1, 2]);
    // Enough steps to go round the deepest ring of stages and on.
    let depths = around(geometries.iter().map(|g| g.tile_k), &[1, 2, 3, 5]);
    let top = geometries[geometries.len() - 1];
    let [tile_m, tile_n, tile_k] = [top.tile_m, top.tile_n, top.tile_k].map(|side| side as usize);

    let mut cases = Vec::new();
    for layout in Layout::ALL {
        let mut shapes = vec![
            Shape::new(1, 1, 1),
            Shape::new(35, 79, 19),
            Shape::new(1, 1000, 300),
            Shape::new(1000, 1, 300),
            Shape::new(3, 5, 20_000),
            Shape::new(0, 5, 7),
            Shape::new(5, 0, 7),
            Shape::new(12, 12, 0),
            // More tiles than SMs: by one, by nearly a wave, and by waves and a part.
            Shape::new((sms + 1) * tile_m - 3, 40, 7 * tile_k + 1),
            Shape::new(24, (2 * sms - 1) * tile_n, 3 * tile_k),
            Shape::new(19 * tile_m - 1, (sms / 8) * tile_n + 5, 4 * tile_k - 1),
            // Too few steps to cut every tile.
            Shape::new((sms + 7) * tile_m, 8, tile_k + 1),
        ];
        let mut pick = |from: &[usize]| from.choose(random).copied().unwrap_or(1);
        shapes.extend((0..DRAWS).map(|_| Shape::new(pick(&sides), pick(&sides), pick(&depths))));
        cases.extend(shapes.into_iter().map(|shape| vary(shape, layout, random)));

        // Whole, aligned tiles take the widest copies, and each operand in turn falls out of them.
        let whole = Case::plain(Shape::new(2 * tile_m, 2 * tile_n, 5 * tile_k), layout, seed);
        cases.extend([whole, Case { alpha: -0.5, beta: 2.0, ..whole }]);
        cases.extend([0.0, 1.0, 3.0].map(|beta| Case { alpha: 0.0, beta, ..whole }));
        for operand in 0..3 {
            for (padding, offset) in [(0, 1), (2, 0), (4, 4)] {
                let mut case = Case { data: Data::Integers, ..whole };
                case.placements[operand] = Placement { padding, offset };
                cases.push(case);
            }
        }
    }
    cases
}

/// Each multiple of each tile side, with one less and one more.
fn around(sides: impl Iterator<Item = u32>, multiples: &[usize]) -> Vec<usize> {
    let edges = sides.flat_map(|side| multiples.iter().map(move |times| times * side as usize));
    let sizes: BTreeSet<_> = edges.flat_map(|edge| [edge - 1, edge, edge + 1]).collect();
    sizes.into_iter().filter(|&size| size > 0).collect()
}

/// Draws everything but the shape and the layout.
fn vary(shape: Shape, layout: Layout, random: &mut SmallRng) -> Case {
    let c_col_major = random.random_ratio(1, 4) && shape.m.max(shape.n) <= 1000;
    let lengths = [
        if layout.a_transposed { shape.m } else { shape.k },
        if layout.b_transposed { shape.k } else { shape.n },
        if c_col_major { shape.m } else { shape.n },
    ];
    let placements = lengths.map(|length| match random.random_range(0..4) {
        0 => Placement::default(),
        1 => Placement { padding: random.random_range(0..9), offset: random.random_range(0..4) },
        // Aligned lines with a ragged end, where a wide access could run over.
        _ => Placement { padding: length.next_multiple_of(4) - length, offset: 0 },
    });
    let (alpha, beta) =
        [(1.0, 0.0), (-2.0, 0.0), (1.0, 1.0), (0.5, -3.0)][random.random_range(0..4)];
    let data = if random.random() { Data::Integers } else { Data::Uniform };
    Case { shape, layout, c_col_major, alpha, beta, placements, data, seed: random.random() }
}
