//! The cases of complex GEMM, SYRK and HERK.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::epilogue::with;
use super::gemm::{KernelTiles, around, vary};
use crate::Precision;
use crate::catalog::Convention;
use crate::lab::Result;
use crate::lab::case::{Case, Data, Dtype, Layout, Placement, RankK, Shape, TypePair};
use crate::lab::device::{Kernel, LabDevice};

/// More rows of tiles than a band of the tile order has.
const PAST_A_BAND: usize = 17;

// Fields of a complex case, each for one way through the passes around a real product.
const REAL_SCALARS: &str = "TN,alpha=-2,beta=0.5,conj=a,pad=1:2:3,offset=1:1:1";
const COMPLEX_SCALARS: &str = "NT,alpha=0.5,beta=2,imaginary=-1:0.25,conj=b,data=integers";
const POINTERS: &str = "TT,beta=1,imaginary=2:-1,conj=ab,batch=3,stride=+1:+3:+2,\
                        batching=pointers,source=1:0,scalars=device:device";
const HERK: &str = "op=herk-l,TN,alpha=-2,beta=0.5";

/// What a case of the full suite may draw besides.
const EXTRAS: [&str; 9] = [
    "batch=1",
    "batch=1",
    "batch=1",
    "batch=2,stride=broadcast:dense:interleaved",
    "batch=3,stride=+1:dense:+3,batching=pointers",
    "batch=2,stride=interleaved:dense:+1,source=1:1:broadcast",
    "source=0:0",
    "scalars=device:device",
    "scalars=host:device",
];

/// None for a reader's kernel, which is given only what a real GEMM has.
pub fn suite(device: &LabDevice, kernel: Kernel, is_full: bool) -> Result<Vec<Case>> {
    let (mut cases, random) = (Vec::new(), &mut SmallRng::seed_from_u64(device.setup.seed));
    let family = kernel.rung().map(|rung| rung.family);
    // The others share all but the real product with the library's choice.
    let gets_all = family.is_none_or(|family| family.convention == Convention::AnyTiles);
    let is_planned = family.is_none_or(|family| family.costs.is_some());
    if kernel.user_kernel().is_some() || !(is_planned || is_full) {
        return Ok(cases);
    }
    for tiles in KernelTiles::all_of(device, kernel)? {
        cases.extend(quick(&tiles, gets_all)?);
        if is_full && is_planned {
            cases.extend(drawn(&tiles, gets_all || is_modular(kernel), random)?);
        }
    }
    cases.retain(|case| kernel.require_case(case).is_ok());
    Ok(cases)
}

/// It has complex arithmetic of its own.
fn is_modular(kernel: Kernel) -> bool {
    kernel.rung().is_some_and(|rung| rung.family.convention == Convention::Modular)
}

/// The complex type whose parts these tiles multiply, if there is one.
fn complex_of(tiles: &KernelTiles) -> Option<TypePair> {
    let mut all = Dtype::ALL.into_iter();
    all.find(|dtype| dtype.is_complex() && dtype.part() == tiles.types[0].input).map(TypePair::same)
}

fn case(tiles: &KernelTiles, [m, n, k]: [usize; 3], types: TypePair, fields: &str) -> Result<Case> {
    with(Case { types, ..tiles.plain(Shape::new(m, n, k), Layout::NT, 0) }, fields)
}

fn quick(tiles: &KernelTiles, gets_all: bool) -> Result<Vec<Case>> {
    let (&KernelTiles { m, n, k, .. }, real) = (tiles, tiles.types[0]);
    // Some of its tiles lie on the diagonal, and some to either side.
    let side = m.max(n) + m + 3;
    let (large, small) = ([side, side, k + 1], [19, 19, k + 3]);
    let mut all = vec![(large, real, "op=syrk-u,beta=0.5")];
    all.extend(tiles.types.get(1).map(|&other| (small, other, "op=syrk-m,TN,alpha=0.5")));
    if gets_all {
        let of_types = tiles.types.iter().flat_map(|&types| {
            [(small, types, "op=syrk-l,TN,alpha=2,pad=1:0:3"), (small, types, "op=syrk-m")]
        });
        all.extend(of_types);
        all.push((small, real, "op=syrk-u,alpha=0,beta=3,batch=2"));
    }
    if let Some(complex) = complex_of(tiles) {
        let ragged = [m + 1, n / 2 + 1, k + 1];
        all.push(([m + 9, m + 9, k / 2 + 1], complex, HERK));
        if gets_all || is_modular(tiles.kernel) {
            all.extend([REAL_SCALARS, COMPLEX_SCALARS].map(|fields| (ragged, complex, fields)));
        }
        if gets_all {
            all.extend([
                ([9, 13, k + 3], complex, POINTERS),
                ([9, 13, 5], complex, "alpha=0,imaginary=0:2"),
                ([1, 13, 70], complex, REAL_SCALARS),
                ([9, 1, 70], complex, COMPLEX_SCALARS),
                ([9, 1, 70], complex, POINTERS),
                ([1, 1, 70], complex, "op=herk-u,alpha=-2,beta=0.5,batch=3"),
                ([1, 1, 70], complex, "op=herk-m,imaginary=1:0"),
                (small, complex, "op=herk-m"),
                (small, complex, "op=herk-u,alpha=0,beta=3"),
                (small, complex, "op=herk-u,alpha=0,beta=1"),
                (small, complex, "op=syrk-u,beta=1,imaginary=1:-2,c=col"),
            ]);
        }
    }
    all.into_iter().map(|(sizes, types, fields)| case(tiles, sizes, types, fields)).collect()
}

/// Sizes around the edges of a tile, in forms that are drawn. Then a triangle of several bands.
fn drawn(tiles: &KernelTiles, gets_all: bool, random: &mut SmallRng) -> Result<Vec<Case>> {
    let &KernelTiles { m, n, k, kernel, .. } = tiles;
    let (complex, ops) = (complex_of(tiles), Vec::from_iter(RankK::all()));
    let types = Vec::from_iter(tiles.types.iter().copied().chain(complex));
    let (mut sides, depths) = (around([m, n]), around([1, k / 2, k]));
    if gets_all {
        sides.extend([0, 1, 2, 31, 32, 33]);
    }
    let hard = Data::hard().filter(|_| complex.is_some() && gets_all);
    let sides = sides.into_iter().map(|side| (side, None)).chain(hard.map(|data| (13, Some(data))));

    let mut cases = Vec::new();
    for (variant, (side, data)) in sides.enumerate() {
        let depth = match data {
            // Long enough for a guard to have the data to go by.
            Some(_) => 2 * k + 1,
            None if side == 2 => 0,
            None => *depths.choose(random).unwrap_or(&k),
        };
        let plain = tiles.plain(Shape::new(side, side, depth), Layout::NT, 0);
        let layout = if random.random() { Layout::NT } else { Layout::TN };
        let (types, rank_k) = (types[variant % types.len()], ops.choose(random).copied());
        let mut both = vec![Case { layout, types, rank_k, ..plain }];
        both.extend(complex.map(|types| Case {
            shape: Shape::new(side, random.random_range(1..=n), depth),
            layout: Layout::ALL[variant % Layout::ALL.len()],
            types,
            ..plain
        }));
        for case in both {
            let case = vary_structure(vary(case, random), random);
            // So that the largest values do not overflow by being scaled.
            let unscaled = |data| Case { data, alpha: 1.0, imaginary: [0.0; 2], ..case };
            if let Ok(case) = data.map_or(case, unscaled).checked() {
                cases.push(with(case, EXTRAS[random.random_range(0..EXTRAS.len())])?);
            }
        }
    }

    let side = PAST_A_BAND * m + 5;
    cases.push(case(tiles, [side, side, k], types[0], "op=syrk-l,data=integers")?);
    if kernel.precision() == Precision::Split {
        // The paths that a guard turns to must keep to the triangle too.
        for fields in
            ["op=syrk-l,beta=2,data=infinity", "op=syrk-u,data=log-normal", "op=syrk-m,data=wild"]
        {
            cases.push(case(tiles, [m + 5, m + 5, k + 1], types[0], fields)?);
        }
    }
    Ok(cases)
}

/// Draws conjugates and imaginary parts where the case may have them.
fn vary_structure(mut case: Case, random: &mut SmallRng) -> Case {
    if case.types.input.is_complex() {
        case.conjugates = random.random();
        case.imaginary = [[0.0, 0.0], [-0.5, 0.0], [1.0, 2.0]][random.random_range(0..3)];
    }
    if case.rank_k.is_some() {
        (case.placements[1], case.conjugates[1]) = (Placement::default(), case.conjugates[0]);
    }
    if case.has_hermitian_c() {
        case.imaginary = [0.0; 2];
    }
    case
}
