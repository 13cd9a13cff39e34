//! Where things lie: on a card, in banks, in registers and in a float's bits.

use anyhow::Result;

use super::source::Source;
use super::svg::*;

pub fn all() -> Result<Vec<(&'static str, String)>> {
    Ok(vec![
        ("card", card()),
        ("banks", banks()?),
        ("fragment", fragment()),
        ("ldmatrix", ldmatrix()),
        ("swizzle", swizzle()),
        ("tma-store", tma_store()),
        ("cluster", cluster()?),
        ("formats", formats()),
        ("parts", parts(16, "TF32")),
        ("fp16-parts", parts(32, "FP16")),
        ("residues", residues()),
    ])
}

fn card() -> String {
    let mut svg = Svg::default();
    for left in [10.0, 225.0] {
        svg.cell([left, 10.0, 205.0, 150.0], GROUND, "");
        svg.text([left + 8.0, 28.0], "an SM, with some blocks");
        for quarter in 0..4 {
            let x = left + 7.0 + 48.5 * f64::from(quarter);
            svg.cell([x, 38.0, 45.0, 44.0], WARP, "warps");
            svg.cell([x, 82.0, 45.0, 26.0], OTHER, "");
        }
        svg.cell([left + 7.0, 118.0, 190.5, 34.0], COPY, "L1 and shared memory");
    }
    svg.cell([10.0, 170.0, 420.0, 30.0], COPY, "L2 cache");
    svg.cell([10.0, 210.0, 420.0, 30.0], COPY, "global memory (DRAM)");
    let legend = [
        (WARP, "a scheduler: one warp's instruction a cycle"),
        (OTHER, "registers"),
        (COPY, "memory: larger and slower further down"),
    ];
    svg.with_legend(252.0, &legend)
}

/// Which lanes want each group of four banks, when the first eight load a quad of B.
fn banks() -> Result<String> {
    let apart = Source::of("vectorized")?.constant("TN")? / 4;
    let across = 32 / Source::of("warp-tiling")?.constant("LANES_M")?;
    let rungs: [(&str, &dyn Fn(usize) -> usize); 2] =
        [("rung 6: two passes", &|lane| lane * apart), ("rung 7: one pass", &|lane| lane % across)];
    let mut svg = Svg::default();
    for (top, (title, quad_of)) in [0.0, 120.0].into_iter().zip(rungs) {
        svg.text([10.0, top + 20.0], title);
        for group in 0..8 {
            let x = 10.0 + 52.0 * group as f64;
            svg.cell(
                [x, top + 28.0, 52.0, 22.0],
                GROUND,
                format!("{}-{}", 4 * group, 4 * group + 3),
            );
            for (pass, color) in [WARP, BAD].into_iter().enumerate() {
                let lanes = (0..8).filter(|&lane| quad_of(lane) == group + 8 * pass);
                let lanes = Vec::from_iter(lanes.map(|lane| lane.to_string())).join(", ");
                if !lanes.is_empty() {
                    svg.cell([x, top + 54.0 + 26.0 * pass as f64, 52.0, 22.0], color, lanes);
                }
            }
        }
    }
    let legend = [
        (GROUND, "banks"),
        (WARP, "the lanes that read a quad there"),
        (BAD, "lanes that want another quad of the same banks"),
    ];
    Ok(svg.with_legend(212.0, &legend))
}

/// The lane that holds each element of an 8x8 block, drawn at `left`.
fn lanes_of_block(svg: &mut Svg, left: f64) {
    for (row, col) in (0..64).map(|index| (index / 8, index % 8)) {
        let lane = row * 4 + col / 2;
        let area = [left + 26.0 * f64::from(col), 30.0 + 22.0 * f64::from(row), 26.0, 22.0];
        svg.cell(area, if lane == 0 { WARP } else { GROUND }, lane);
    }
}

fn fragment() -> String {
    let mut svg = Svg::default();
    svg.text([10.0, 20.0], "A, 16 x 16");
    svg.text([10.0, 140.0], "B, 16 x 8");
    svg.text([110.0, 140.0], "sums, 16 x 8");
    for (x, y, name) in [
        (10.0, 30.0, "a0"),
        (10.0, 72.0, "a1"),
        (52.0, 30.0, "a2"),
        (52.0, 72.0, "a3"),
        (10.0, 150.0, "b0"),
        (10.0, 192.0, "b1"),
        (110.0, 150.0, "0, 1"),
        (110.0, 192.0, "2, 3"),
    ] {
        svg.cell([x, y, 42.0, 42.0], OTHER, name);
    }
    svg.text([220.0, 20.0], "a block, with each element's lane");
    lanes_of_block(&mut svg, 220.0);
    svg.with_legend(
        246.0,
        &[
            (OTHER, "an 8 x 8 block, and the registers that hold it"),
            (WARP, "lane 0 holds two elements of each"),
        ],
    )
}

fn ldmatrix() -> String {
    let mut svg = Svg::default();
    svg.text([10.0, 20.0], "in shared memory");
    for line in 0..8 {
        svg.cell(
            [10.0, 30.0 + 22.0 * f64::from(line), 170.0, 22.0],
            COPY,
            format!("lane {line} points here"),
        );
    }
    svg.centered([200.0, 122.0], "→");
    svg.text([220.0, 20.0], "in the registers of these lanes");
    lanes_of_block(&mut svg, 220.0);
    svg.with_legend(218.0, &[(COPY, "16 bytes; lanes 8 to 31 point at three more blocks")])
}

fn swizzle() -> String {
    let mut svg = Svg::default();
    for (left, title, mask) in [(10.0, "as it lies", 0), (225.0, "swizzled", 7)] {
        svg.text([left, 20.0], title);
        for (line, place) in (0..64).map(|index| (index / 8, index % 8)) {
            let chunk = place ^ (line & mask);
            let color = if chunk != 0 {
                GROUND
            } else if mask == 0 {
                BAD
            } else {
                WARP
            };
            svg.cell(
                [left + 25.5 * f64::from(place), 30.0 + 22.0 * f64::from(line), 25.5, 22.0],
                color,
                chunk,
            );
        }
    }
    let legend = [
        (GROUND, "a chunk of 16 bytes; a column is four banks"),
        (BAD, "chunk 0 of eight lines: eight passes"),
        (WARP, "the same chunks: one pass"),
    ];
    svg.with_legend(218.0, &legend)
}

/// A box of C, in chunks.
fn tma_store() -> String {
    let mut svg = Svg::default();
    for (left, title, by_tma) in
        [(10.0, "one store of a warp", false), (225.0, "one store by TMA", true)]
    {
        svg.text([left, 20.0], title);
        for (row, chunk) in (0..128).map(|index| (index / 8, index % 8)) {
            let is_written = by_tma || row < 8 && chunk == 0;
            let area = [left + 25.5 * f64::from(chunk), 30.0 + 11.0 * f64::from(row), 25.5, 11.0];
            svg.cell(area, if is_written { COPY } else { GROUND }, "");
        }
    }
    svg.with_legend(
        218.0,
        &[(GROUND, "16 bytes of a warp's 16 x 64 results"), (COPY, "what one instruction writes")],
    )
}

fn cluster() -> Result<String> {
    let [bm, bn, bk, blocks] =
        Source::of("wgmma-cluster")?.constants(["BM", "BN", "BK", "CLUSTER"])?;
    let (mut svg, share) = (Svg::default(), bn / blocks);
    let area = |all: [usize; 4]| {
        [10.0 + all[0] as f64, 10.0 + 0.7 * all[1] as f64, all[2] as f64, 0.7 * all[3] as f64]
    };
    for rank in 0..blocks {
        let (color, top) = ([WARP, OTHER][rank % 2], bk + 14 + rank * bm);
        svg.cell(area([bk + 10 + rank * share, 0, share, bk]), color, format!("B, {bk} x {share}"));
        svg.cell(area([0, top, bk, bm]), color, "A");
        svg.cell(
            area([bk + 10, top, bn, bm]),
            color,
            format!("C, {bm} x {bn}, which needs all of B"),
        );
    }
    let bottom = area([0, bk + 14 + blocks * bm, 0, 0])[1] + 12.0;
    Ok(svg.with_legend(
        bottom,
        &[(WARP, "what rank 0 fetches and owns"), (OTHER, "what rank 1 does")],
    ))
}

fn formats() -> String {
    let mut svg = Svg::default();
    for (line, (name, exponent, fraction, ignored)) in
        [("f32", 8, 23, 0), ("TF32", 8, 10, 13), ("FP16", 5, 10, 0)].into_iter().enumerate()
    {
        let (y, mut x) = (10.0 + 34.0 * line as f64, 60.0 + 11.5 * f64::from(8 - exponent));
        svg.text([10.0, y + 18.0], name);
        for (bits, color) in [(1, COPY), (exponent, OTHER), (fraction, WARP), (ignored, GROUND)] {
            if bits > 0 {
                svg.cell([x, y, 11.5 * f64::from(bits), 26.0], color, bits);
            }
            x += 11.5 * f64::from(bits);
        }
    }
    svg.with_legend(
        116.0,
        &[
            (COPY, "sign"),
            (OTHER, "bits of exponent"),
            (WARP, "bits of fraction"),
            (GROUND, "ignored"),
        ],
    )
}

/// A line of 128 bytes in a stage, and the three products of its parts.
fn parts(count: usize, kind: &str) -> String {
    let mut svg = Svg::default();
    svg.text([10.0, 20.0], "a line of a stage, 128 bytes");
    svg.cell([10.0, 28.0, 210.0, 28.0], WARP, format!("{count} high parts in {kind}"));
    svg.cell([220.0, 28.0, 210.0, 28.0], OTHER, format!("the same {count} low parts"));
    for (index, (name, color)) in
        [("hi x hi", WARP), ("hi x lo", OTHER), ("lo x hi", OTHER), ("lo x lo", GROUND)]
            .into_iter()
            .enumerate()
    {
        svg.cell([10.0 + 105.0 * index as f64, 76.0, 105.0, 28.0], color, name);
    }
    svg.with_legend(
        118.0,
        &[
            (WARP, "the big product"),
            (OTHER, "the two small ones"),
            (GROUND, "too small to matter: dropped"),
        ],
    )
}

/// One dot product, taken modulo three numbers.
fn residues() -> String {
    const MODULI: [u32; 3] = [5, 7, 9];
    let (a, b) = ([3, 8], [11, 6]);
    let mut svg = Svg::default();
    for (line, name) in ["a", "b", "a · b"].into_iter().enumerate() {
        svg.text([10.0, 47.0 + 28.0 * line as f64], name);
    }
    for (column, modulus) in [None].into_iter().chain(MODULI.map(Some)).enumerate() {
        let reduced = |x: u32| modulus.map_or(x, |modulus| x % modulus);
        let (a, b) = (a.map(reduced), b.map(reduced));
        let sum = reduced(a[0] * b[0] + a[1] * b[1]);
        let left = 54.0 + 95.0 * column as f64;
        let title = modulus.map_or("whole".into(), |modulus| format!("modulo {modulus}"));
        svg.centered([left + 45.0, 20.0], title);
        let labels =
            [format!("{}, {}", a[0], a[1]), format!("{}, {}", b[0], b[1]), sum.to_string()];
        let colors = if modulus.is_some() { [WARP, WARP, OTHER] } else { [GROUND, GROUND, COPY] };
        for (line, (label, color)) in labels.into_iter().zip(colors).enumerate() {
            svg.cell([left, 28.0 + 28.0 * line as f64, 90.0, 28.0], color, label);
        }
    }
    let rebuilt = format!("the only number under {} with those", MODULI.iter().product::<u32>());
    let legend =
        [(WARP, "residues of the operands"), (OTHER, "residues of the sum"), (COPY, &rebuilt)];
    svg.with_legend(126.0, &legend)
}
