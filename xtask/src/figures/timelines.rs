//! What happens when: stages, barriers and tiles. Lengths show the order of things, not their times.

use anyhow::Result;

use super::source::Source;
use super::svg::*;

/// Its start, its length, its color and its label.
type Span = (f64, f64, &'static str, String);
type Lane = (&'static str, Vec<Span>);

/// Of the time that a picture shows.
const LENGTH: f64 = 16.0;

const FETCH: (&str, &str) = (COPY, "a step's tiles on their way");
const MULTIPLY: (&str, &str) = (WARP, "multiplying");
const BARRIER: (&str, &str) = (OWNER, "__syncthreads");

pub fn all() -> Result<Vec<(&'static str, String)>> {
    let stages = |rung| Source::of(rung)?.constant("STAGES");
    let depth = Source::of("register-prefetch")?.constant("BK")?;
    let ks = |first: usize, start: f64| {
        let span = move |i: usize| (start + 1.8 * i as f64, 1.7, WARP, format!("k{}", first + i));
        (0..4).map(span)
    };
    let loads =
        ks(depth - 4, 0.0).chain(ks(depth, 8.2)).map(|(at, length, _, k)| (at, length, COPY, k));
    let prefetch = [
        ("load", loads.collect()),
        ("multiply", ks(depth - 5, 0.0).chain(ks(depth - 1, 8.2)).collect()),
        ("barrier", vec![(7.5, 0.3, OWNER, String::new())]),
    ];
    let all_at_once = [
        (
            "rung 1",
            [steps(0.0, 2.5, 2.4, COPY, 4), vec![(10.2, 2.0, WARP, String::new())]].concat(),
        ),
        ("rung 2", vec![(0.0, 3.2, COPY, "0 to 3".into()), (3.4, 2.0, WARP, String::new())]),
    ];
    let (dry, queued) = (steps(0.0, 4.0, 2.8, WARP, 4), steps(0.0, 2.8, 2.8, WARP, 5));
    let specialized =
        [("rung 8", dry), ("rung 9", queued), ("released", steps(2.8, 2.8, 0.9, OTHER, 4))];
    let persistent = [
        ("producer", steps(0.0, 7.0, 7.0, COPY, 2)),
        ("multiply", steps(1.0, 7.0, 7.0, WARP, 2)),
        ("store", vec![(8.0, 3.0, OTHER, "0".into()), (15.0, 1.0, OTHER, "1".into())]),
    ];
    Ok(vec![
        ("double-buffered", overlapped(2, true)),
        (
            "register-prefetch",
            draw(&prefetch, &[(COPY, "the fragments of one k"), MULTIPLY, BARRIER]),
        ),
        ("cp-async", overlapped(2, false)),
        ("ring", ring(stages("warp-specialized")?)),
        ("bands", bands("tma-persistent", 4096, "the tiles that block 0 takes")?),
        ("mma-bands", bands("mma-bands", 8192, "the first tile of each wave")?),
        ("stream-k", stream_k()),
        ("mma-async", draw(&all_at_once, &[(COPY, "a thread's chunks on their way"), MULTIPLY])),
        ("mma-pipelined", overlapped(stages("mma-pipelined")?, false)),
        (
            "wgmma-specialized",
            draw(
                &specialized,
                &[(WARP, "the tensor cores at a step"), (OTHER, "its stage goes back")],
            ),
        ),
        (
            "wgmma-persistent",
            draw(
                &persistent,
                &[
                    (COPY, "fetching a tile's steps"),
                    MULTIPLY,
                    (OTHER, "its results leave, a box a step"),
                ],
            ),
        ),
    ])
}

/// Numbered spans of one length, `pitch` apart.
fn steps(start: f64, pitch: f64, length: f64, color: &'static str, count: usize) -> Vec<Span> {
    (0..count).map(|step| (start + pitch * step as f64, length, color, step.to_string())).collect()
}

/// What each stage holds while the block multiplies, with one barrier a step.
fn overlapped(stages: usize, through_registers: bool) -> String {
    let (pitch, start) = (3.4, 2.4);
    let at = |step: usize| start + pitch * step as f64;
    let fetch = |step: usize| {
        let from = if step + 1 < stages { 0.0 } else { at(step + 1 - stages) };
        (from, at(step) - from - if through_registers { 1.0 } else { 0.4 }, COPY, step.to_string())
    };
    let mut lanes = Vec::new();
    lanes.extend(through_registers.then(|| ("registers", (0..4).map(fetch).collect())));
    for (stage, name) in
        ["stage 0", "stage 1", "stage 2", "stage 3"].into_iter().enumerate().take(stages)
    {
        let of_step = |step: usize| {
            let filled = if through_registers {
                (at(step) - 1.0, 0.6, OTHER, String::new())
            } else {
                fetch(step)
            };
            [
                filled,
                (
                    at(step),
                    pitch - if through_registers { 1.0 } else { 0.4 },
                    WARP,
                    step.to_string(),
                ),
            ]
        };
        lanes.push((name, (stage..4).step_by(stages).flat_map(of_step).collect()));
    }
    lanes.push((
        "barrier",
        (0..4).map(|step| (at(step) - 0.35, 0.3, OWNER, String::new())).collect(),
    ));
    let legend = [FETCH, MULTIPLY, BARRIER, (OTHER, "storing them")];
    draw(&lanes, &legend[..3 + usize::from(through_registers)])
}

/// Each side's waits, with the parity that it asks for.
fn ring(stages: usize) -> String {
    let waits = |start: f64, flip: usize| {
        let label = |step: usize| format!("s{} p{}", step % stages, (step / stages % 2) ^ flip);
        Vec::from_iter((0..5).map(|step| (start + 2.6 * step as f64, 2.4, OTHER, label(step))))
    };
    let lanes = [
        ("empty", waits(0.0, 1)),
        ("producers", steps(0.0, 2.6, 2.4, COPY, 5)),
        ("full", waits(2.6, 0)),
        ("consumers", steps(2.6, 2.6, 2.6, WARP, 5)),
    ];
    draw(&lanes, &[(OTHER, "the stage, and the parity, that the step waits for"), FETCH, MULTIPLY])
}

/// The tiles that the first wave takes, of a square C.
fn bands(rung: &str, side: usize, first_of_a_wave: &str) -> Result<String> {
    const SMS: usize = 132;
    let source = Source::of(rung)?;
    let [band, bm, bn] = source.constants(["BAND", "BM", "BN"])?;
    let wave = SMS * source.constant("BLOCKS_PER_SM").unwrap_or(1);
    let (mut svg, down, across) = (Svg::default(), side / bm, side / bn);
    for (left, title, height) in
        [(10.0, "row by row".into(), 1), (228.0, format!("in bands of {band}"), band)]
    {
        svg.text([left, 20.0], title);
        let [width, tall] = [across, down].map(|count| 202.0 / count as f64);
        svg.fill([left, 28.0, 202.0, 202.0], GROUND);
        for tile in (0..down * across).filter(|tile| *tile < wave || tile % wave == 0) {
            let (top, within) = (tile / (height * across) * height, tile % (height * across));
            let area = [
                left + width * (within / height) as f64,
                28.0 + tall * (top + within % height) as f64,
                width,
                tall,
            ];
            svg.cell(area, if tile % wave == 0 { OWNER } else { WARP }, "");
        }
        svg.frame([left, 28.0, 202.0, 202.0]);
    }
    let first_wave = format!("the first wave on an H100, of a C of {side} x {side}");
    Ok(svg.with_legend(242.0, &[(WARP, &first_wave), (OWNER, first_of_a_wave)]))
}

/// Four tiles on three blocks.
fn stream_k() -> String {
    let part = |start: f64, thirds: f64, color, label: &str| {
        (start * 2.6, thirds * 2.6, color, label.into())
    };
    let lanes = [
        ("rung 13", vec![part(0.0, 3.0, WARP, "tile 0"), part(3.0, 3.0, WARP, "tile 3")]),
        ("", vec![part(0.0, 3.0, WARP, "tile 1")]),
        ("", vec![part(0.0, 3.0, WARP, "tile 2")]),
        ("", vec![]),
        ("rung 14", vec![part(0.0, 1.0, COPY, "1"), part(1.0, 3.0, WARP, "tile 0")]),
        ("", vec![part(0.0, 2.0, COPY, "2"), part(2.0, 2.0, OTHER, "1")]),
        ("", vec![part(0.0, 3.0, WARP, "tile 3"), part(3.0, 1.0, OTHER, "2")]),
    ];
    draw(
        &lanes,
        &[
            (WARP, "a whole tile; each line is a block"),
            (COPY, "a tile's head, whose sums are handed on"),
            (OTHER, "its tail"),
        ],
    )
}

fn draw(lanes: &[Lane], legend: &[(&str, &str)]) -> String {
    let (mut svg, left) = (Svg::default(), 84.0);
    let scale = (WIDTH - left - 8.0) / LENGTH;
    for (index, (name, spans)) in lanes.iter().enumerate() {
        let top = 10.0 + 30.0 * index as f64;
        svg.text([10.0, top + 17.0], name);
        for (start, length, color, label) in spans {
            svg.cell([left + start * scale, top, length * scale, 24.0], color, label);
        }
    }
    let bottom = 10.0 + 30.0 * lanes.len() as f64;
    svg.text([left, bottom + 10.0], "time →");
    svg.with_legend(bottom + 22.0, legend)
}
