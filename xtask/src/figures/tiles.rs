//! Who owns which part of a block's tile of C, and who loads what of A and B.

use anyhow::Result;

use super::source::Source;
use super::svg::*;

const WARP_SIZE: usize = 32;
const QUAD: usize = 4;

/// First row, first column, rows and columns.
type Patch = [usize; 4];

struct Tiling {
    /// BM, BN and BK.
    sides: [usize; 3],
    threads: usize,
    /// A thread's elements of C.
    owned: Box<dyn Fn(usize) -> Vec<Patch>>,
    /// Of A and of B, by the first warp's first instruction, and what to call that.
    loaded: ([Patch; 2], &'static str),
}

pub fn all() -> Result<Vec<(&'static str, String)>> {
    let fp32 = [
        "naive",
        "coalesced",
        "smem-blocking",
        "tile-1d",
        "tile-2d",
        "vectorized",
        "warp-tiling",
        "large-tile",
    ];
    let rungs = fp32.into_iter().chain(["mma", "mma-large-tile", "wgmma"]);
    rungs.map(|rung| Ok((rung, tiling(rung)?.draw()))).collect()
}

fn tiling(rung: &str) -> Result<Tiling> {
    let source = Source::of(rung)?;
    let first_load = "what warp 0 fetches with one load of each";
    if let Ok(side) = source.constant("TILE") {
        let is_naive = rung == "naive";
        let owned = move |thread: usize| {
            let (x, y) = (thread % side, thread / side);
            vec![if is_naive { [x, y, 1, 1] } else { [y, x, 1, 1] }]
        };
        let (one, row, column) = ([0, 0, 1, 1], [0, 0, 1, WARP_SIZE], [0, 0, WARP_SIZE, 1]);
        let depth = source.constant("BK").ok();
        let loaded =
            if is_naive { [column, one] } else { [if depth.is_some() { row } else { one }, row] };
        let sides = [side, side, depth.unwrap_or(0)];
        return Ok(Tiling {
            sides,
            threads: side * side,
            owned: Box::new(owned),
            loaded: (loaded, first_load),
        });
    }
    let sides @ [bm, bn, bk] = source.constants(["BM", "BN", "BK"])?;
    if rung.contains("mma") {
        // A warpgroup's four warps each have 16 whole rows.
        let [wm, wn] = source.constants(["WM", "WN"]).unwrap_or([16, bn]);
        let owned = move |thread: usize| {
            let (warp, lane) = (thread / WARP_SIZE, thread % WARP_SIZE);
            let corner = [warp / (bn / wn) * wm + lane / 4, warp % (bn / wn) * wn + lane % 4 * 2];
            grid(corner, [wm / 8, wn / 8], [8, 8], [1, 2])
        };
        let chunks = |length: usize| [0, 0, WARP_SIZE * 8 / length, length];
        let loaded = match rung {
            "wgmma" => ([[0, 0, bk, bk]; 2], "a panel, which one TMA instruction fetches"),
            _ => ([chunks(bk), chunks(bn)], first_load),
        };
        return Ok(Tiling {
            sides,
            threads: bm / wm * (bn / wn) * WARP_SIZE,
            owned: Box::new(owned),
            loaded,
        });
    }

    let (tm, tn) = (source.constant("TM")?, source.constant("TN").unwrap_or(1));
    let (threads, is_diagonal) = (bm / tm * (bn / tn), source.0.contains("WarpTile<"));
    let of_header = Source(gemm_ladder::lab::sources::text("common/warp_tile.cuh"));
    let lanes_m = if is_diagonal { &of_header } else { &source }.constant("LANES_M").ok();
    let owned = move |thread: usize| {
        let Some(lanes_m) = lanes_m else {
            return vec![[thread / (bn / tn) * tm, thread % (bn / tn) * tn, tm, tn]];
        };
        let (warp, lane, lanes_n) = (thread / WARP_SIZE, thread % WARP_SIZE, WARP_SIZE / lanes_m);
        let (across, lane_n) = (bn / (tn * lanes_n), lane % lanes_n);
        let lane_m = (lane / lanes_n + if is_diagonal { lane_n } else { 0 }) % lanes_m;
        let corner = [
            warp / across * tm * lanes_m + lane_m * QUAD,
            warp % across * tn * lanes_n + lane_n * QUAD,
        ];
        grid(corner, [tm / QUAD, tn / QUAD], [lanes_m * QUAD, lanes_n * QUAD], [QUAD; 2])
    };
    // As `Share` in kernels/common/tile.cuh deals out a copy.
    let width = if source.0.contains("copy_floats") { 1 } else { QUAD };
    let copied = |shortest: usize, lines: usize| {
        let run = shortest.max(threads * width / lines).min(WARP_SIZE * width);
        [0, 0, WARP_SIZE * width / run, run]
    };
    let loaded = [copied(if width == 1 { 32 } else { 8 }, bm), copied(32, bk)];
    Ok(Tiling { sides, threads, owned: Box::new(owned), loaded: (loaded, first_load) })
}

/// Patches of one size, so many down and across, and so far apart.
fn grid(
    [top, left]: [usize; 2],
    counts: [usize; 2],
    gaps: [usize; 2],
    [rows, cols]: [usize; 2],
) -> Vec<Patch> {
    let patch = |i| [top + i / counts[1] * gaps[0], left + i % counts[1] * gaps[1], rows, cols];
    (0..counts[0] * counts[1]).map(patch).collect()
}

impl Tiling {
    /// B lies above C, and A to its left.
    fn draw(&self) -> String {
        let [bm, bn, bk] = self.sides;
        // With no tiles, a few steps of k stand for all of it.
        let (depth, k) = if bk == 0 { (12, "k".into()) } else { (bk, bk.to_string()) };
        let scale = (390.0 / (bn + depth) as f64).min(330.0 / (bm + depth) as f64);
        let (strip, margin) = (depth as f64 * scale + 10.0, 12.0);
        let [in_a, in_b, in_c] = [[0.0, strip], [strip, 0.0], [strip, strip]].map(|[x, y]| {
            move |patch: Patch| {
                let [top, left, rows, cols] = patch.map(|count| count as f64 * scale);
                [margin + x + left, 26.0 + y + top, cols, rows]
            }
        });
        let wholes = [in_a([0, 0, bm, depth]), in_b([0, 0, depth, bn]), in_c([0, 0, bm, bn])];

        let mut svg = Svg::default();
        wholes.iter().for_each(|&whole| svg.fill(whole, GROUND));
        let of_warp = |warp: usize| {
            (0..WARP_SIZE).flat_map(move |lane| (self.owned)(warp * WARP_SIZE + lane))
        };
        let bounds = |warp| {
            let corners = || {
                of_warp(warp).map(|[top, left, rows, cols]| [top, left, top + rows, left + cols])
            };
            let [top, left] = [0, 1].map(|i| corners().map(|all| all[i]).min().unwrap_or(0));
            let [bottom, right] = [2, 3].map(|i| corners().map(|all| all[i]).max().unwrap_or(0));
            [top, left, bottom - top, right - left]
        };
        svg.fill(in_c(bounds(0)), WARP);
        (self.owned)(0).into_iter().for_each(|patch| svg.fill(in_c(patch), OWNER));
        let warps = self.threads / WARP_SIZE;
        (0..warps).for_each(|warp| svg.frame(in_c(bounds(warp))));
        let ([of_a, of_b], loaded) = self.loaded;
        svg.fill(in_a(of_a), COPY);
        svg.fill(in_b(of_b), COPY);
        wholes.iter().for_each(|&whole| svg.frame(whole));

        let bottom = wholes[2][1] + wholes[2][3] + 18.0;
        svg.text([wholes[1][0], 18.0], format!("B, {k} x {bn}"));
        svg.text([margin, bottom], format!("A, {bm} x {k}"));
        svg.text([wholes[2][0].max(110.0), bottom], format!("C, {bm} x {bn}"));
        let each = bm * bn / self.threads;
        let of_thread =
            format!("thread 0 owns {each} element{} of C", if each > 1 { "s" } else { "" });
        let of_warp = format!("warp 0 of {warps} owns {}", each * WARP_SIZE);
        svg.with_legend(bottom + 12.0, &[(OWNER, &of_thread), (WARP, &of_warp), (COPY, loaded)])
    }
}
