//! The correctness suite of a kernel of GEMM. The sizes come from its tiles and stages, and the SM
//! count.

use std::collections::BTreeSet;

use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use crate::Precision;
use crate::catalog::Convention;
use crate::lab::Result;
use crate::lab::case::{Case, Data, Dtype, Layout, Placement, Shape, Spacing, TypePair};
use crate::lab::device::{Kernel, LabDevice};
use crate::module::Geometry;
use crate::plan::{MOST_MODULAR_TERMS, MOST_TERMS};

/// Edges that every kernel has: of a quad, a sector, and a warp or a tile of the packing.
const SMALL_EDGES: [usize; 3] = [4, 8, 32];

/// A k at which a split product has many runs of sums, and ends within a step.
const SEVERAL_RUNS: usize = 2100;

/// With about this many in one tile, the planner splits k.
const SPLIT_K_MULTIPLY_ADDS: usize = 24 << 20;

/// What the suite must know of a kernel.
pub(super) struct KernelTiles {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    stages: usize,
    /// Blocks on the card at one time.
    pub wave: usize,
    /// All that it takes with these tiles.
    pub types: Vec<TypePair>,
    pub kernel: Kernel,
    seed: u64,
}

impl KernelTiles {
    /// One for each ladder of GEMM that the kernel may run a rung of.
    pub fn all_of(device: &LabDevice, kernel: Kernel) -> Result<Vec<Self>> {
        let of = |dtypes: &[Dtype]| {
            let geometry = kernel.geometry(&device.card, dtypes[0])?;
            let Geometry { tile_m, tile_n, tile_k, .. } = geometry;
            let shared_bytes = geometry.all_shared_bytes();
            let [m, n, k] = [tile_m, tile_n, tile_k].map(|side| side as usize);
            // As many as its shared memory could hold.
            let convention = kernel.highest(&device.card, dtypes[0]).family.convention;
            let bytes = if convention == Convention::Modular { 1 } else { dtypes[0].bytes() };
            let stages = (shared_bytes as usize / ((m + n) * k * bytes as usize)).max(1);
            let wave = geometry.resident_blocks(device.card.sms) as usize;
            let (types, seed) = (TypePair::all_of(dtypes), device.setup.seed);
            Ok(Self { m, n, k, stages, wave, types, kernel, seed })
        };
        let mut dtypes = kernel.dtypes().to_vec();
        dtypes.retain(|dtype| !dtype.is_complex() && !kernel.is_level2());
        dtypes.chunk_by(|x, y| x.bytes() == y.bytes()).map(of).collect()
    }

    /// Steps enough for every stage to be used, used again, and the first a third time.
    fn long_k(&self) -> usize {
        (2 * self.stages + 1) * self.k
    }

    /// Long enough for split-k to pay.
    pub fn split_k_depth(&self) -> usize {
        (SPLIT_K_MULTIPLY_ADDS / (self.m * self.n)).clamp(10 * self.k, 4000)
    }

    /// Neighbouring variants have different inputs.
    pub fn plain(&self, shape: Shape, layout: Layout, variant: usize) -> Case {
        Case::plain(shape, layout, self.types[variant % self.types.len()], self.seed)
    }

    /// Whole, aligned tiles, which take the widest copies.
    fn whole(&self, layout: Layout, variant: usize) -> Case {
        self.plain(Shape::new(2 * self.m, self.n, self.long_k()), layout, variant)
    }

    pub fn quick(&self) -> Vec<Case> {
        let &Self { m, n, k, wave, .. } = self;
        let misaligned = [Placement { padding: 1, offset: 1 }; 3];
        let mut cases = Vec::new();
        for (variant, layout) in Layout::ALL.into_iter().enumerate() {
            let ragged = self.plain(Shape::new(m + 1, n - 1, 2 * k + 1), layout, variant + 1);
            cases.push(self.whole(layout, variant));
            cases.push(Case { beta: 2.0, placements: misaligned, data: Data::Integers, ..ragged });
        }
        // A layout in which nothing is packed.
        let layout = if self.types[0].input.is_half() { Layout::NN } else { Layout::TN };
        let waves = self.plain(Shape::new((2 * wave + 1) * m, n, 3 * k), layout, 0);
        cases.push(Case { beta: 1.0, ..waves });
        // Ragged, but every line starts and ends on 16 bytes.
        cases.push(Case { shape: Shape::new(m + 8, n + 8, k + 8), ..waves });
        let scaled = Case { alpha: 0.0, beta: 3.0, ..cases[1] };
        let outputs = self.types.iter().filter(|types| types.other_output().is_none());
        cases.extend(outputs.map(|&types| Case { types, ..scaled }));
        if self.kernel.rung().is_none_or(|rung| rung.family.takes_batches()) {
            cases.extend(self.batches_and_splits());
        }
        if self.kernel.precision() == Precision::Split && self.types[0].input == Dtype::F64 {
            // Data on either side of the guard, which judges a batch as a whole.
            let ragged = [1, 3, 5, 7].map(|index| cases[index]);
            let kinds = [Data::Graded, Data::Opposed, Data::Infinity, Data::Positive];
            cases.extend(kinds.into_iter().zip(ragged).map(|(data, case)| Case { data, ..case }));
            cases.push(Case { data: Data::Nan, batch: 2, ..ragged[0] });
        } else if self.kernel.precision() == Precision::Split {
            // The patches and the safer paths, and then a sum of several runs.
            let ragged = [1, 3, 5, 7].map(|index| cases[index]);
            cases.extend(
                [Data::Infinity, Data::Softmax, Data::Opposed]
                    .map(|data| Case { data, ..ragged[0] }),
            );
            cases.extend(ragged.map(|case| Case { data: Data::FullRange, ..case }));
            cases.extend([Data::Nan, Data::Strays].map(|data| Case {
                data,
                batch: 2,
                ..ragged[1]
            }));
            let shape = Shape::new(20, 20, SEVERAL_RUNS);
            cases.push(Case { shape, data: Data::Positive, ..waves });
            // A long k has a splitting kernel of its own.
            let shape = Shape::new(9, 13, SEVERAL_RUNS + 1);
            cases.push(Case { shape, data: Data::Opposed, ..ragged[0] });
            // And a very long one another, and a plain path.
            let shape = Shape::new(2, 3, MOST_TERMS + 40);
            cases.push(Case { shape, data: Data::Positive, ..ragged[0] });
            cases.extend(ragged.map(|case| Case { shape, data: Data::FullRange, ..case }));
        }
        cases
    }

    /// Batches, split-k, and copies of every width.
    fn batches_and_splits(&self) -> Vec<Case> {
        use Spacing::{Broadcast, Interleaved, Padded};
        let &Self { m, n, k, wave, .. } = self;
        let plain = |variant: usize, shape| self.plain(shape, Layout::ALL[variant % 4], variant);
        let batch =
            |variant, shape, batch, spacings| Case { batch, spacings, ..plain(variant, shape) };
        let long = self.split_k_depth();
        let padded = batch(1, Shape::new(m / 2 + 1, 9, k + 3), 3, [Padded(1); 3]);
        let scaled = Case { alpha: -2.0, beta: 0.5, ..padded };

        let mut cases = vec![
            batch(0, Shape::new(m - 8, n - 8, 2 * k + 8), wave + 1, [Spacing::Padded(0); 3]),
            batch(1, Shape::new(m + 8, 16, 24), 3, [Broadcast, Padded(8), Interleaved]),
            batch(2, Shape::new(10, n + 2, k + 2), 2, [Interleaved, Broadcast, Padded(2)]),
            scaled,
            Case { alpha: 0.0, ..scaled },
            Case { shape: Shape::new(7, 5, long), ..scaled },
            // One row of tiles, each of which starts at another k.
            plain(3, Shape::new(6, 11 * n + 2, 3 * k + 2)),
        ];
        let split_k = |variant| plain(variant, Shape::new(m - 2, n - 2 - variant, long + variant));
        cases.extend((0..self.types.len().max(2)).map(split_k));
        cases
    }

    fn full(&self) -> Vec<Case> {
        let (random, mut cases) = (&mut SmallRng::seed_from_u64(self.seed), self.quick());
        for (first_variant, layout) in Layout::ALL.into_iter().enumerate() {
            let shapes = [boundaries(self, random), extremes(self)].concat();
            let varied = |(shape, variant)| vary(self.plain(shape, layout, variant), random);
            cases.extend(shapes.into_iter().zip(first_variant..).map(varied));

            let mut wholes = (first_variant + 1..).map(|variant| self.whole(layout, variant));
            let scalars = [(-0.5, 2.0), (0.0, 0.0), (0.0, 1.0), (0.0, 3.0)].into_iter();
            let scaled = |((alpha, beta), whole)| Case { alpha, beta, ..whole };
            cases.extend(scalars.zip(&mut wholes).map(scaled));
            // Each operand in turn falls out of the widest copies, or is padded and stays in them.
            let chunk = per_chunk(self.types[0]);
            for operand in 0..3 {
                let placements = [(0, 1), (2, 0), (chunk, chunk)].into_iter();
                for ((padding, offset), whole) in placements.zip(&mut wholes) {
                    let mut case = Case { data: Data::Integers, ..whole };
                    case.placements[operand] = Placement { padding, offset };
                    cases.push(case);
                }
            }
        }
        if self.kernel.precision() == Precision::Split {
            cases.extend(self.hard(random));
        }
        cases
    }

    /// Each kind of hard data: with a k of one, of less than a step, of some steps, and of many.
    fn hard(&self, random: &mut SmallRng) -> Vec<Case> {
        let &Self { m, n, k, .. } = self;
        let shapes = [
            Shape::new(35, 79, 1),
            Shape::new(m + 3, 9, k - 5),
            Shape::new(9, n + 3, 5 * k + 1),
            Shape::new(11, 17, SEVERAL_RUNS / 2 + 1),
        ];
        let mut cases = Vec::new();
        for (data, shape) in Data::hard().flat_map(|data| shapes.map(|shape| (data, shape))) {
            let layout = Layout::ALL[random.random_range(0..Layout::ALL.len())];
            cases.push(Case { data, ..vary(self.plain(shape, layout, 0), random) });
        }
        // Patches and the plain path, with more of its tiles than the card has SMs.
        let waves = Shape::new((2 * self.wave + 1) * m, 7, 2 * k + 1);
        let waves = Case { beta: 2.0, ..self.plain(waves, Layout::NN, 0) };
        cases.extend([Data::Nan, Data::FullRange].map(|data| Case { data, ..waves }));
        if self.types[0].input == Dtype::F64 {
            // More terms than an integer accumulator holds, all of one sign.
            let long = self.plain(Shape::new(3, 5, MOST_MODULAR_TERMS + 40), Layout::NT, 0);
            cases.push(Case { data: Data::Positive, ..long });
        }
        cases
    }
}

/// None for a kernel of GEMV or SYMV.
pub fn suite(device: &LabDevice, kernel: Kernel, is_full: bool) -> Result<Vec<Case>> {
    let cases = if is_full { KernelTiles::full } else { KernelTiles::quick };
    Ok(KernelTiles::all_of(device, kernel)?.iter().flat_map(cases).collect())
}

/// Every mix of one tile's sides with one less and one more. Then every size around an edge, for
/// each of m, n and k, with the other two drawn.
fn boundaries(tiles: &KernelTiles, random: &mut SmallRng) -> Vec<Shape> {
    let &KernelTiles { m, n, k, .. } = tiles;
    let mut shapes = Vec::new();
    for m in around([m]) {
        for n in around([n]) {
            shapes.extend(around([k]).into_iter().map(|k| Shape::new(m, n, k)));
        }
    }

    let side = |tile: usize| around([1, tile / 2, tile, 2 * tile].into_iter().chain(SMALL_EDGES));
    let depths = around((k..=tiles.long_k()).step_by(k).chain([1]).chain(SMALL_EDGES));
    let mut sizes = [side(m), side(n), depths];
    sizes.iter_mut().for_each(|list| list.shuffle(random));
    for i in 0..sizes.iter().map(Vec::len).max().unwrap_or_default() {
        let [m, n, k] =
            sizes.each_ref().map(|list| *list.get(i).or(list.choose(random)).unwrap_or(&1));
        shapes.push(Shape::new(m, n, k));
    }
    shapes
}

fn extremes(&KernelTiles { m, n, k, wave, .. }: &KernelTiles) -> Vec<Shape> {
    vec![
        Shape::new(1, 1, 1),
        Shape::new(35, 79, 19),
        Shape::new(m + 17, n + 72, 2 * k + 8),
        Shape::new(1, 4 * n + 1, 300),
        Shape::new(4 * m + 1, 1, 300),
        Shape::new(3, 5, 5000),
        Shape::new(0, 5, 7),
        Shape::new(5, 0, 7),
        Shape::new(12, 12, 0),
        // More tiles than a wave: by one, by nearly a wave, and by whole waves.
        Shape::new(((wave + 1) * m).saturating_sub(3), 7, 7 * k + 1),
        Shape::new(7, (2 * wave - 1) * n, 3 * k),
        Shape::new(3 * wave * m, 7, k + 1),
        // More than a band of the tile order, and too few steps to cut every tile.
        Shape::new(19 * m - 1, (wave / 8 + 1) * n + 5, k),
    ]
}

/// Each edge, with one less and one more.
pub fn around(edges: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let sizes = edges.into_iter().flat_map(|edge| edge.saturating_sub(1).max(1)..=edge + 1);
    sizes.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The inputs in 16 bytes, which the widest copies take.
fn per_chunk(types: TypePair) -> usize {
    16 / types.input.bytes() as usize
}

/// Draws how to store a product that reaches the kernel with this shape and layout.
pub fn vary(plain: Case, random: &mut SmallRng) -> Case {
    // The host turns a column-major product into its transpose, so start from that.
    let plain = if random.random_ratio(1, 4) { plain.transposed() } else { plain };
    let Case { shape, layout, types, c_col_major, .. } = plain;
    let lengths = [
        if layout.a_transposed { shape.m } else { shape.k },
        if layout.b_transposed { shape.k } else { shape.n },
        if c_col_major { shape.m } else { shape.n },
    ];
    let per_chunk = per_chunk(types);
    let placements = lengths.map(|length| match random.random_range(0..4) {
        0 => Placement::default(),
        1 => Placement { padding: random.random_range(0..9), offset: random.random_range(0..4) },
        // Aligned lines with a ragged end, where a wide access could run over.
        _ => Placement { padding: length.next_multiple_of(per_chunk) - length, offset: 0 },
    });
    let (alpha, beta) =
        [(1.0, 0.0), (-2.0, 0.0), (1.0, 1.0), (0.5, -3.0)][random.random_range(0..4)];
    let data = if random.random() { Data::Integers } else { Data::Uniform };
    let seed = random.random_range(0..1_000_000);
    Case { alpha, beta, placements, data, seed, ..plain }
}
