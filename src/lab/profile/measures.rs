//! What is shown of a call's counters, and the table that puts calls side by side.

use std::collections::BTreeMap;

use super::counters::*;
use crate::lab::counts::{self, Column, SECTOR_BYTES};
use crate::lab::results::{ProfiledLaunch, Row};
use crate::lab::table::{Table, duration, kibibytes, or_dash};

/// Of each kernel. A reason that is among any kernel's is shown for all.
const TOP_STALLS: usize = 3;

/// A warp in these states is not held up by anything.
const NOT_STALLS: [&str; 2] = ["selected", "not_selected"];

/// What a warp waits for, where Nsight Compute's name does not say.
const AWAITED: [(&str, &str); 8] = [
    ("gmma", "wgmma"),
    ("math_pipe_throttle", "queue to a pipe"),
    ("lg_throttle", "queue to L1"),
    ("long_scoreboard", "global load, mbarrier"),
    ("mio_throttle", "queue to shared memory"),
    ("short_scoreboard", "shared load"),
    ("dispatch_stall", "ready, but held back"),
    ("wait", "fixed latency"),
];

/// The opcodes of the instruction mix. They are counted in a slower, instrumented pass, where a
/// warp that waits on a barrier or a flag spins for longer. So the hardware's own counts cap the
/// global loads, and give the rest.
const MIX: [(&str, &[&str]); 9] = [
    ("multiply-adds", &["FFMA"]),
    ("tensor-core products", &["HMMA", "HGMMA", "IGMMA", "DMMA"]),
    ("shared loads", &["LDS", "LDSM"]),
    ("shared stores", &["STS", "STSM"]),
    ("global loads", &["LDG"]),
    ("global stores", &["STG"]),
    ("generic loads and stores", &["LD", "ST"]),
    ("asynchronous copies", &["LDGSTS", "UTMALDG", "UTMASTG"]),
    ("spill loads and stores", &["LDL", "STL"]),
];

/// One line of the table.
pub struct Measure {
    pub label: String,
    /// For each call.
    values: Vec<Option<f64>>,
    show: fn(f64) -> String,
}

/// A call's launches.
#[derive(Clone, Copy)]
pub struct CallCounters<'a>(pub &'a [ProfiledLaunch]);

impl<'a> CallCounters<'a> {
    pub fn sum(self, name: &str) -> Option<f64> {
        self.0.first()?;
        self.0.iter().map(|launch| launch.metrics.get(name)).sum()
    }

    /// Of a share of the time: the mean over the launches, by how long each took.
    pub fn mean(self, name: &str) -> Option<f64> {
        let weighted = |launch: &ProfiledLaunch| {
            Some(launch.metrics.get(name)? * launch.metrics.get(NANOSECONDS)?)
        };
        Some(self.0.iter().map(weighted).sum::<Option<f64>>()? / self.sum(NANOSECONDS)?)
    }

    /// The launch that took longest.
    pub fn main(self) -> Self {
        let time =
            |launch: &ProfiledLaunch| launch.metrics.get(NANOSECONDS).copied().unwrap_or_default();
        let longest = self.0.iter().max_by(|x, y| time(x).total_cmp(&time(y)));
        Self(longest.map_or(&[], std::slice::from_ref))
    }

    pub fn ratio(self, above: &str, below: &str) -> Option<f64> {
        Some(self.sum(above)? / self.sum(below).filter(|&count| count > 0.0)?)
    }

    pub fn executed(self, opcodes: &[&str]) -> Option<f64> {
        self.0.first().filter(|launch| !launch.opcodes.is_empty())?;
        let count = |launch: &ProfiledLaunch, opcode: &str| {
            let most = launch.metrics.get(LOAD_REQUESTS).filter(|_| opcode == "LDG");
            Some(launch.opcodes.get(opcode)?.min(*most.unwrap_or(&f64::INFINITY)))
        };
        let of = |launch: &'a ProfiledLaunch| {
            opcodes.iter().filter_map(move |opcode| count(launch, opcode))
        };
        Some(self.0.iter().flat_map(of).fold(0.0, |sum, count| sum + count))
    }

    fn unlisted(self) -> Option<f64> {
        let listed: Option<f64> = MIX.iter().map(|(_, opcodes)| self.executed(opcodes)).sum();
        Some((self.sum(INSTRUCTIONS)? - listed?).max(0.0))
    }

    /// Each reason with the cycles that a warp loses to it for each instruction, worst first.
    pub fn stalls(self) -> Vec<(&'a str, f64)> {
        let reason = |(name, &cycles): (&'a String, &f64)| {
            Some((name.strip_prefix(STALL[0])?.strip_suffix(STALL[1])?, cycles))
        };
        let all = self.main().0.iter().flat_map(|launch| &launch.metrics).filter_map(reason);
        let mut stalls: Vec<_> = all.filter(|(reason, _)| !NOT_STALLS.contains(reason)).collect();
        stalls.sort_by(|x, y| y.1.total_cmp(&x.1));
        stalls
    }
}

/// Every measure that any of the rows has, with the worst `top_stalls` reasons of each.
pub fn measures(rows: &[&Row], top_stalls: usize) -> Vec<Measure> {
    let mut all = Vec::new();
    let mut timed = |label: &str, show, value: fn(&Row) -> f64| {
        let values = rows.iter().map(|row| Some(value(row))).collect();
        all.push(Measure { label: label.into(), values, show });
    };
    timed("time outside the profiler", duration as fn(f64) -> String, |row| row.seconds);
    timed("TFLOP/s", tenths, Row::tflops);

    let calls: Vec<_> = rows.iter().map(|row| CallCounters(&row.launches)).collect();
    let mut add =
        |label: &str, show: fn(f64) -> String, value: &dyn Fn(CallCounters) -> Option<f64>| {
            let values =
                calls.iter().map(|&call| value(call).filter(|value| value.is_finite())).collect();
            all.push(Measure { label: label.into(), values, show });
        };
    add("duration in the profiler", duration, &|call| Some(call.sum(NANOSECONDS)? / 1e9));
    add("compute throughput", percent, &|call| call.mean(COMPUTE));
    add("multiply-add pipe busy", percent, &|call| call.mean(FMA_PIPE));
    add("tensor cores busy", percent, &|call| call.mean(TENSOR_PIPE).filter(|&share| share > 0.0));
    add("issue slots busy", percent, &|call| call.mean(ISSUE));
    add("memory throughput", percent, &|call| call.mean(MEMORY));
    add("L1 and shared memory busy", percent, &|call| call.mean(L1));
    add("DRAM busy", percent, &|call| call.mean(DRAM));
    add("DRAM traffic", |bytes| count(bytes) + "B", &|call| {
        call.0.first()?;
        call.0.iter().map(ProfiledLaunch::dram_bytes).sum()
    });
    add("read from L2", |bytes| count(bytes) + "B", &|call| {
        Some(SECTOR_BYTES * call.sum(L2_READ_SECTORS)?)
    });
    add("L1 hit rate", percent, &|call| call.main().sum(L1_HITS));
    add("sectors per load request", tenths, &|call| call.ratio(LOAD_SECTORS, LOAD_REQUESTS));
    add("bytes used of the loaded sectors", percent, &|call| {
        call.main().sum(USED_BYTES).filter(|&share| share > 0.0)
    });
    add("sectors per store request", tenths, &|call| call.ratio(STORE_SECTORS, STORE_REQUESTS));
    add("shared wavefronts", count, &|call| call.sum(WAVEFRONTS));
    add("shared bank conflicts", count, &|call| call.sum(CONFLICTS));
    add("shared bank conflicts of loads", count, &|call| call.sum(LOAD_CONFLICTS));
    add("occupancy", percent, &|call| call.main().sum(OCCUPANCY));
    add("registers", count, &|call| call.main().sum(REGISTERS));
    add("shared memory of a block", kibibytes, &|call| {
        SHARED_BYTES.into_iter().map(|name| call.main().sum(name)).sum()
    });
    add("waves", tenths, &|call| call.main().sum(WAVES));
    add("idlest SM against busiest", percent, &|call| {
        Some(100.0 * call.main().ratio(SM_CYCLES[0], SM_CYCLES[1])?)
    });
    add("instructions", count, &|call| call.sum(INSTRUCTIONS));
    for (name, opcodes) in MIX {
        if calls.iter().any(|call| call.executed(opcodes) > Some(0.0)) {
            add(&format!("mix: {name}"), count, &|call| call.executed(opcodes));
        }
    }
    add("mix: all else", count, &|call| call.unlisted());

    let mut worst = BTreeMap::new();
    for (reason, cycles) in calls.iter().flat_map(|call| call.stalls().into_iter().take(top_stalls))
    {
        worst.entry(reason).and_modify(|most| *most = cycles.max(*most)).or_insert(cycles);
    }
    let mut worst: Vec<_> = worst.into_iter().collect();
    worst.sort_by(|x, y| y.1.total_cmp(&x.1));
    for (reason, _) in worst {
        let cycles = |call: CallCounters| call.main().sum(&STALL.join(reason));
        let awaited = AWAITED.iter().find(|(name, _)| *name == reason);
        let gloss = awaited.map(|(_, what)| format!(" ({what})")).unwrap_or_default();
        add(
            &format!("stall: {}{gloss}", reason.replace('_', " ")),
            |cycles| format!("{cycles:.2}"),
            &cycles,
        );
    }
    all.retain(|measure| measure.values.iter().any(Option::is_some));
    all
}

/// A column for each row, and between two their ratio.
pub fn table<'a>(rows: &[&Row], measures: impl IntoIterator<Item = &'a Measure>) -> String {
    let mut table = Table::of(measures).text("measure", |measure| &measure.label);
    for (index, row) in rows.iter().enumerate() {
        table = table.number(&row.kernel, |measure| measure.shown(index));
    }
    if rows.len() == 2 {
        let ratio = |values: &[Option<f64>]| Some(values[1]? / values[0].filter(|&x| x > 0.0)?);
        table = table
            .number("ratio", |measure| or_dash(ratio(&measure.values).map(|x| format!("{x:.2}x"))));
    }
    table.to_string()
}

/// The table of every measure, and under it the launches.
pub fn side_by_side(rows: &[&Row]) -> String {
    let launch = |launch: &ProfiledLaunch| {
        let time = launch.metrics.get(NANOSECONDS).map(|time| duration(time / 1e9));
        format!("{} ({})", launch.name, or_dash(time))
    };
    let launches = |row: &&Row| {
        let list: Vec<_> = row.launches.iter().map(launch).collect();
        format!("\n- {} launches {}", row.kernel, list.join(", then "))
    };
    format!(
        "{}\n\nInstructions are counted by the warp. A stall is the cycles that a warp waits for \
         each instruction.\n{}",
        table(rows, &measures(rows, TOP_STALLS)),
        rows.iter().map(launches).collect::<String>()
    )
}

/// What the emulator counts too, each with its value in the row's profile.
pub fn beside_the_emulator(row: &Row) -> Vec<(Column, f64)> {
    let call = CallCounters(&row.launches);
    let per_fma = |count: Option<f64>| Some(count? / call.executed(&["FFMA"])?);
    let all = [
        (counts::SECTORS, call.ratio(LOAD_SECTORS, LOAD_REQUESTS)),
        (counts::STORE_SECTORS, call.ratio(STORE_SECTORS, STORE_REQUESTS)),
        (counts::GLOBAL_LOADS, per_fma(call.executed(&["LDG"]))),
        (counts::SHARED_LOADS, per_fma(call.executed(&["LDS"]))),
        (counts::WAVEFRONTS, per_fma(call.sum(WAVEFRONTS))),
    ];
    all.map(|(column, value)| (column, value.unwrap_or(f64::NAN))).into()
}

impl Measure {
    pub fn shown(&self, index: usize) -> String {
        or_dash(self.values[index].map(self.show))
    }
}

fn percent(value: f64) -> String {
    format!("{value:.1}%")
}

fn tenths(value: f64) -> String {
    format!("{value:.1}")
}

/// To three figures, such as `83.9 M`.
pub fn count(value: f64) -> String {
    let units = [(1e12, " T"), (1e9, " G"), (1e6, " M"), (1e3, " k")];
    match units.into_iter().find(|(unit, _)| value >= unit * 0.9995) {
        Some((unit, name)) => {
            let scaled = value / unit;
            let decimals = usize::from(scaled < 9.995) + usize::from(scaled < 99.95);
            format!("{scaled:.decimals$}{name}")
        }
        None => format!("{value:.0}"),
    }
}
