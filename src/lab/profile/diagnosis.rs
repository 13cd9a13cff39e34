//! Picks the counters that hold a kernel back, and names the chapter on each.

use serde::Serialize;

use super::counters::*;
use super::measures::{CallCounters, count};
use crate::lab::counts::{Counts, shown};
use crate::lab::results::Row;
use crate::lab::sources;

const MOST_FINDINGS: usize = 3;

/// The opcodes of `wgmma`, on floats and on integers.
const WGMMA: &[&str] = &["HGMMA", "IGMMA"];

/// Chapters that are about no one rung.
const PRIMER: &str = "primer.md";
const ROOFLINE: &str = "00-roofline.md";

/// Above this share of its time, a unit is the limit, and every stall is only a queue for it.
const SATURATED: f64 = 0.85;

/// The least share of the time for which a wait is named.
const NOTICEABLE: f64 = 0.04;

const WAITS_FOR_TILES: &str =
    "Warps wait for each tile to arrive. Fetch the next one while multiplying this one.";

#[derive(Serialize)]
pub struct Diagnosis {
    pub kernel: String,
    pub source: Source,
    /// The worst first.
    pub findings: Vec<Finding>,
}

/// Of its counters.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Measured,
    Recorded,
    Emulator,
}

#[derive(Serialize)]
pub struct Finding {
    /// With its value.
    pub counter: String,
    pub meaning: &'static str,
    /// Its path in the repository.
    pub chapter: String,
    /// Roughly the share of the time that is at stake. It only orders the findings.
    #[serde(skip)]
    weight: f64,
}

/// What the emulator can count too. Loads are instructions of a warp, for each FMA or `mma`.
struct Traffic {
    sectors_per_load: f64,
    /// Of the bytes in those sectors.
    used_bytes: f64,
    global_loads: f64,
    shared_loads: f64,
    wavefronts: f64,
    conflicts: f64,
    on_tensor_cores: bool,
    /// The share of the time that L1 and shared memory are busy.
    busy: f64,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    /// `chapter` is a rung's name, or a page of the book.
    fn add(&mut self, weight: f64, counter: String, chapter: &str, meaning: &'static str) {
        let chapter = path_of(chapter);
        self.0.push(Finding { counter, meaning, chapter, weight });
    }

    /// A rung has done what its own chapter can.
    fn drop_chapter_of(&mut self, kernel: &str) {
        self.0.retain(|finding| finding.chapter != path_of(kernel));
    }

    fn worst(mut self, kernel: &str, source: Source) -> Diagnosis {
        self.0.sort_by(|x, y| y.weight.total_cmp(&x.weight));
        self.0.truncate(MOST_FINDINGS);
        Diagnosis { kernel: kernel.into(), source, findings: self.0 }
    }

    fn of_local_memory(&mut self, counter: String) {
        let meaning = "Values that should be in registers live in memory. Keep fewer sums, unroll \
                       every loop that indexes them, or loosen __launch_bounds__.";
        self.add(1.0, counter, "tile-1d", meaning);
    }

    fn of_traffic(&mut self, traffic: &Traffic) {
        let &Traffic { sectors_per_load, used_bytes, global_loads, shared_loads, busy, .. } =
            traffic;
        let unit = if traffic.on_tensor_cores { "mma" } else { "FMA" };
        let per = |what: &str, value| format!("{what} per {unit}: {}", shown(value));
        let sectors = sectors_per_load * global_loads;
        if used_bytes < 0.5 && sectors > 0.0 {
            let used = percent(used_bytes);
            let counter = format!(
                "sectors per load request: {sectors_per_load:.1}, with {used} of their bytes used"
            );
            let weight = busy * (1.0 - used_bytes) * sectors / (sectors + traffic.wavefronts);
            let meaning = "The loads are not coalesced. Have neighbouring threads read neighbouring addresses.";
            self.add(weight, counter, "coalesced", meaning);
        }
        if traffic.conflicts >= 0.15 {
            let counter =
                format!("shared bank conflicts: {} of the wavefronts", percent(traffic.conflicts));
            let meaning = "Lanes want different words of one bank. Have them read adjacent addresses, or pad the rows.";
            self.add(busy * traffic.conflicts, counter, "warp-tiling", meaning);
        }
        if traffic.on_tensor_cores {
            if shared_loads >= 1.0 {
                let meaning =
                    "Fragments are gathered a few bytes at a time. One ldmatrix loads a whole one.";
                self.add(0.3, per("shared loads", shared_loads), "mma-ldmatrix", meaning);
            } else if shared_loads >= 0.3 {
                let meaning = "Too few products share each fragment. Give each warp a larger tile.";
                self.add(0.1, per("shared loads", shared_loads), "mma-large-tile", meaning);
            }
            return;
        }
        if global_loads >= 0.2 {
            let meaning =
                "Threads fetch what their neighbours fetch too. Share tiles in shared memory.";
            self.add(
                0.8 * busy * global_loads.min(1.0),
                per("global loads", global_loads),
                "smem-blocking",
                meaning,
            );
        } else if global_loads > 0.005 && sectors_per_load * used_bytes < 6.0 {
            let bytes = sectors_per_load * used_bytes;
            let counter = format!("bytes per thread in a global load: {bytes:.1}");
            self.add(
                0.1,
                counter,
                "vectorized",
                "The tiles are copied float by float. A float4 moves four.",
            );
        }
        if shared_loads >= 0.5 {
            let meaning =
                "Each value from shared memory is used once. Keep several sums in each thread.";
            self.add(0.8 * busy, per("shared loads", shared_loads), "tile-1d", meaning);
        } else if shared_loads >= 0.1 {
            let meaning =
                "Too few sums share each load. Give each thread a larger rectangle of them.";
            self.add(0.6 * busy, per("shared loads", shared_loads), "tile-2d", meaning);
        }
    }

    /// Where the issue slots go that no instruction fills.
    fn of_waits(&mut self, call: CallCounters) -> Option<()> {
        let (stalls, idle) = (call.stalls(), 1.0 - call.mean(ISSUE)? / 100.0);
        let all: f64 = stalls.iter().map(|(_, cycles)| cycles).sum();
        let stall = |wanted: &str| {
            let cycles = stalls.iter().find(|(reason, _)| *reason == wanted).map_or(0.0, |x| x.1);
            (idle * cycles / all, stall_counter(wanted, cycles))
        };
        let [global, barrier, shared] =
            ["long_scoreboard", "barrier", "short_scoreboard"].map(stall);
        let has = |opcode| call.executed(&[opcode]).is_some_and(|count| count > 0.0);
        if has("HGMMA") || has("UTMALDG") || !has("LDS") && !has("LDSM") {
            return None;
        }
        if global.0 + barrier.0 >= NOTICEABLE && (has("HMMA") || !has("LDGSTS")) {
            let (chapter, meaning) = match (has("HMMA"), has("LDGSTS")) {
                (true, false) => {
                    ("mma-async", "Warps wait for each load. Start all of a tile's copies at once.")
                }
                (true, true) => ("mma-pipelined", WAITS_FOR_TILES),
                (false, _) => ("double-buffered", WAITS_FOR_TILES),
            };
            let worse = if global.0 > barrier.0 { &global } else { &barrier };
            self.add(global.0 + barrier.0, worse.1.clone(), chapter, meaning);
        } else if barrier.0 > 0.001 && has("LDGSTS") && !has("HMMA") {
            let meaning =
                "All warps stop at once to start their copies. Leave those to warps of their own.";
            self.add(
                idle / 2.0,
                format!("issue slots busy: {}", percent(1.0 - idle)),
                "warp-specialized",
                meaning,
            );
        }
        if shared.0 >= NOTICEABLE && !has("HMMA") {
            let meaning = "Multiply-adds wait for their fragments. Load those a step ahead.";
            self.add(shared.0, shared.1, "register-prefetch", meaning);
        }
        Some(())
    }

    /// `cp.async` fetches some sectors twice for lines that are not aligned in shared memory.
    fn of_copies(&mut self, call: CallCounters) -> Option<()> {
        call.executed(&["LDGSTS"]).filter(|&copies| copies > 0.0)?;
        call.executed(&["HMMA"]).filter(|&products| products > 0.0)?;
        let sent = call.ratio(L2_READ_SECTORS, LOAD_SECTORS).filter(|&sent| sent >= 1.2)?;
        let counter = format!("sectors from L2 for each that is loaded: {sent:.2}");
        let meaning = "cp.async fetches some twice to fill padded lines. Swizzle them instead.";
        self.add(1.0 - 1.0 / sent, counter, "mma-swizzled", meaning);
        Some(())
    }

    fn of_arithmetic(&mut self, call: CallCounters) -> Option<()> {
        let (fma, tensor) =
            (call.mean(FMA_PIPE)? / 100.0, call.mean(TENSOR_PIPE).unwrap_or(0.0) / 100.0);
        let (weight, chapter, meaning) = match (call.executed(WGMMA)? > 0.0, tensor) {
            (true, 0.8..0.92) if call.executed(&["STG"])? > 0.0 => (
                1.0 - tensor,
                "wgmma-tma-store",
                "They rest while the results are stored in small pieces. Leave that to TMA.",
            ),
            (true, 0.92..) if call.sum(WAVES)? <= 1.0 => (
                0.05,
                "wgmma-cluster",
                "They hardly rest, so power is the limit. Move fewer bytes.",
            ),
            (true, 0.8..) => (
                1.0 - tensor,
                "wgmma-persistent",
                "They rest between tiles. Keep the blocks, and overlap the stores.",
            ),
            (true, _) => (
                1.0 - tensor,
                "wgmma-specialized",
                "They run dry between steps. Keep the next wgmma queued.",
            ),
            (false, 0.01..) => (
                0.2,
                "wgmma",
                "Every operand passes through registers. On Hopper, wgmma reads shared memory itself.",
            ),
            (false, _) if fma >= 0.8 => {
                let meaning = "That is near the peak of plain FP32. Only tensor cores go further.";
                self.add(
                    0.04,
                    format!("multiply-add pipe busy: {}", percent(fma)),
                    "tf32",
                    meaning,
                );
                return Some(());
            }
            (false, _) => return None,
        };
        self.add(weight, format!("tensor cores busy: {}", percent(tensor)), chapter, meaning);
        Some(())
    }
}

impl Diagnosis {
    /// From Nsight Compute's counters. None if the row has none.
    pub fn of_profile(row: &Row, source: Source) -> Option<Self> {
        let (call, mut findings) = (CallCounters(&row.launches).main(), Findings::default());
        let share = |name| call.mean(name).unwrap_or_default() / 100.0;
        let executed = |opcodes: &[&str]| call.executed(opcodes).unwrap_or_default();
        let (spills, products) = (executed(&["LDL", "STL"]), executed(&["HMMA"]));
        if spills >= 0.005 * call.sum(INSTRUCTIONS)? {
            findings.of_local_memory(format!("spill loads and stores: {}", count(spills)));
        }
        let fmas = if products > 0.0 { products } else { executed(&["FFMA"]) };
        if share(DRAM) >= 0.7 {
            let meaning = "The card's memory is the limit. Only moving fewer bytes will help.";
            findings.add(
                share(DRAM),
                format!("DRAM busy: {}", percent(share(DRAM))),
                ROOFLINE,
                meaning,
            );
        } else if fmas > 0.0 && row.op == "gemm" && executed(WGMMA) == 0.0 {
            findings.of_traffic(&Traffic {
                sectors_per_load: call.ratio(LOAD_SECTORS, LOAD_REQUESTS).unwrap_or_default(),
                used_bytes: call.sum(USED_BYTES).map_or(1.0, |used| used / 100.0),
                global_loads: executed(&["LDG"]) / fmas,
                shared_loads: executed(&["LDS", "LDSM"]) / fmas,
                wavefronts: call.sum(WAVEFRONTS).unwrap_or_default() / fmas,
                conflicts: call.ratio(CONFLICTS, WAVEFRONTS).unwrap_or_default(),
                on_tensor_cores: products > 0.0,
                busy: share(L1),
            });
        }
        if share(L1) < SATURATED {
            findings.of_waits(call);
        }
        findings.of_copies(call);
        findings.of_arithmetic(call);
        // A persistent kernel may leave a few SMs out, if they would not shorten it.
        let is_one_wave = call.sum(WAVES).is_some_and(|waves| (0.9..1.0).contains(&waves));
        let even = call.ratio(SM_CYCLES[0], SM_CYCLES[1]);
        if let Some(even) = even.filter(|&even| even < 0.93 && !is_one_wave) {
            let meaning = "Some SMs run out of tiles before others. Use smaller tiles, or share out the last ones.";
            findings.add(
                (1.0 - even) / 2.0,
                format!("idlest SM against busiest: {}", percent(even)),
                "stream-k",
                meaning,
            );
        }
        findings.drop_chapter_of(&row.kernel);
        if let (Some((reason, cycles)), ..2) = (call.stalls().first(), findings.0.len()) {
            let counter = stall_counter(reason, *cycles);
            findings.add(0.0, counter, PRIMER, "That is what its warps wait for most.");
        }
        Some(findings.worst(&row.kernel, source))
    }

    /// From the emulator's counts, and the bytes of local memory that the compiler gave a thread.
    pub fn of_counts(kernel: &str, counts: &Counts, stack_bytes: u32) -> Self {
        let mut findings = Findings::default();
        if stack_bytes > 0 {
            findings.of_local_memory(format!("spills and stack: {stack_bytes} bytes a thread"));
        }
        let on_tensor_cores = counts.on_tensor_cores > 0.0;
        findings.of_traffic(&Traffic {
            sectors_per_load: counts.sectors_per_load,
            used_bytes: counts.used_bytes,
            global_loads: counts.global_loads_per_fma * (1.0 - counts.async_copies),
            shared_loads: counts.shared_loads_per_fma,
            wavefronts: counts.wavefronts_per_fma,
            conflicts: counts.conflicts,
            on_tensor_cores,
            busy: 1.0,
        });
        if counts.barriers_per_step > 0.5 && counts.overlapped < 0.5 {
            let counter =
                format!("fetches that overlap the arithmetic: {}", percent(counts.overlapped));
            findings.add(
                0.08,
                counter,
                if on_tensor_cores { "mma-pipelined" } else { "double-buffered" },
                WAITS_FOR_TILES,
            );
        }
        findings.drop_chapter_of(kernel);
        findings.worst(kernel, Source::Emulator)
    }

    pub fn summary(&self) -> String {
        let source = match self.source {
            Source::Measured => "",
            Source::Recorded => ", by the H100's recorded counters",
            Source::Emulator => ", by the emulator's counts",
        };
        let line = |(number, finding): (usize, &Finding)| {
            let Finding { counter, meaning, chapter, .. } = finding;
            format!("\n  {number}. {counter}\n     {meaning}\n     See {chapter}")
        };
        let lines: String = (1..).zip(&self.findings).map(line).collect();
        let lines = if lines.is_empty() { " nothing that is counted here.".into() } else { lines };
        format!("What holds {} back{source}:{lines}", self.kernel)
    }
}

fn path_of(chapter: &str) -> String {
    let rung = crate::rungs().find(|rung| rung.name() == chapter);
    format!("docs/book/{}", rung.map_or(chapter.into(), sources::chapter))
}

fn stall_counter(reason: &str, cycles: f64) -> String {
    format!("stall on {}: {cycles:.2} cycles", reason.replace('_', " "))
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
