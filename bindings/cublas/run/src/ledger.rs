//! The count of every distinct call, in memory that the program, its children and the watcher share.
//!
//! It takes no lock, so a process may be forked or killed at any point. A new entry is written first,
//! and then published in a hash table with open addressing.

use std::array;
use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

use bytemuck::{Pod, Zeroable};
use memmap2::MmapRaw;

use crate::call::{Call, Name, Outcome, digest};

pub const MEMORY_NAME: &CStr = c"ladder-run";

/// Further distinct calls count only in the totals. Pages that are never written take no memory.
pub const MOST_ENTRIES: usize = 1 << 17;
const SLOTS: usize = 2 * MOST_ENTRIES;

/// What any process has found, as bits. They explain why a program made no call.
#[derive(Clone, Copy)]
pub enum Sign {
    Preloaded = 1,
    /// It looked at its libraries as it ended.
    Ended = 2,
    Cublas = 4,
    OtherCublas = 8,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Key {
    call: Call,
    kernel: Name,
    outcome: u64,
}

const KEY_WORDS: usize = size_of::<Key>() / size_of::<u64>();

#[repr(C)]
pub struct Entry {
    key: [AtomicU64; KEY_WORDS],
    count: AtomicU64,
    attempts: AtomicU64,
    verified: AtomicU64,
    /// The bits of the worst errors, ours and cuBLAS's, which are in the order of those.
    errors: [AtomicU64; 2],
}

/// Of a run under the command.
#[repr(C)]
pub struct Header {
    pub stage: AtomicU32,
    /// The numbers of two processes.
    pub program: AtomicU32,
    pub watcher: AtomicU32,
}

#[repr(C)]
struct Table {
    header: Header,
    signs: AtomicU32,
    used: AtomicU32,
    /// For each outcome, the calls that found no entry and their MFLOP.
    unlisted: [[AtomicU64; 2]; Outcome::ALL.len()],
    /// Each is 0, or one more than the index of an entry.
    slots: [AtomicU32; SLOTS],
    entries: [Entry; MOST_ENTRIES],
}

/// An entry, as it is read.
pub struct Row {
    pub call: Call,
    /// Empty unless it was taken.
    pub kernel: Name,
    pub outcome: Outcome,
    pub count: u64,
    pub verified: u64,
    pub errors: [f64; 2],
}

pub struct Ledger(MmapRaw);

impl Ledger {
    /// An empty one, and the file through which other processes can open it.
    pub fn new() -> io::Result<(Self, File)> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the limit is live, the name ends in NUL, and the descriptor is new.
        let file = unsafe {
            // Going past it would raise a signal.
            libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
            if limit.rlim_cur < size_of::<Table>() as u64 {
                return Err(io::Error::other("`ulimit -f` is too low for the count of calls"));
            }
            match libc::memfd_create(MEMORY_NAME.as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(size_of::<Table>() as u64)?;
        Ok((Self::open(&file)?, file))
    }

    pub fn open(file: &File) -> io::Result<Self> {
        let memory = MmapRaw::map_raw(file)?;
        match memory.len() == size_of::<Table>() {
            true => Ok(Self(memory)),
            false => Err(io::Error::other("the ledger is of another release")),
        }
    }

    #[inline]
    fn table(&self) -> &Table {
        // SAFETY: the memory has the table's size and a page's alignment, and all of it is atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }

    pub fn header(&self) -> &Header {
        &self.table().header
    }

    pub fn note(&self, sign: Sign) {
        self.table().signs.fetch_or(sign as u32, Relaxed);
    }

    pub fn has(&self, sign: Sign) -> bool {
        self.table().signs.load(Relaxed) & sign as u32 != 0
    }

    /// Counts a call. None if there is no room to list it.
    #[inline]
    pub fn record(&self, call: &Call, outcome: Outcome, kernel: &str) -> Option<&Entry> {
        let entry = self.entry(call, outcome, kernel);
        match entry {
            Some(entry) => entry.add_one(),
            None => {
                let [calls, megaflops] = &self.table().unlisted[outcome as usize];
                megaflops.fetch_add((call.flops() / 1e6).round() as u64, Relaxed);
                calls.fetch_add(1, Relaxed);
            }
        }
        entry
    }

    /// Finds or makes it, without counting.
    #[inline]
    pub fn entry(&self, call: &Call, outcome: Outcome, kernel: &str) -> Option<&Entry> {
        let key = Key { call: *call, kernel: Name::new(kernel), outcome: outcome as u64 };
        let (table, words) = (self.table(), bytemuck::cast::<_, [u64; KEY_WORDS]>(key));
        let (first, mut written) = (digest(&words) as usize, None);
        // The table is at most half full, so this comes to the entry or to an empty slot.
        for slot in (0..SLOTS).map(|step| &table.slots[first.wrapping_add(step) % SLOTS]) {
            let mut number = slot.load(Acquire);
            if number == 0 {
                let new = written.or_else(|| table.write(words))?;
                written = Some(new);
                // Whoever loses a race for the slot may have brought the same key.
                number = slot.compare_exchange(0, new, AcqRel, Acquire).err().unwrap_or(new);
            }
            let entry = table.entries.get(number as usize - 1)?;
            if entry.words() == words {
                return Some(entry);
            }
        }
        None
    }

    /// In the order of their first calls.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let table = self.table();
        table.entries.iter().take(table.used.load(Relaxed) as usize).filter_map(|entry| {
            let count = Some(entry.count()).filter(|&count| count > 0)?;
            let Key { call, kernel, outcome } = bytemuck::cast(entry.words());
            let errors = entry.errors.each_ref().map(|bits| f64::from_bits(bits.load(Relaxed)));
            let (outcome, verified) =
                (*Outcome::ALL.get(outcome as usize)?, entry.verified.load(Relaxed));
            Some(Row { call, kernel, outcome, count, verified, errors })
        })
    }

    /// The calls that are in no row, and their operations.
    pub fn unlisted(&self, outcome: Outcome) -> (u64, f64) {
        let [calls, megaflops] = &self.table().unlisted[outcome as usize];
        (calls.load(Relaxed), 1e6 * megaflops.load(Relaxed) as f64)
    }
}

impl Table {
    /// Returns what a slot is to hold for the new entry.
    fn write(&self, words: [u64; KEY_WORDS]) -> Option<u32> {
        let next = |used| (used < MOST_ENTRIES as u32).then_some(used + 1);
        let index = self.used.fetch_update(Relaxed, Relaxed, next).ok()?;
        for (place, word) in self.entries[index as usize].key.iter().zip(words) {
            place.store(word, Relaxed);
        }
        Some(index + 1)
    }
}

impl Entry {
    #[inline]
    fn words(&self) -> [u64; KEY_WORDS] {
        array::from_fn(|index| self.key[index].load(Relaxed))
    }

    /// Counts a call.
    #[inline]
    pub fn add_one(&self) {
        self.count.fetch_add(1, Relaxed);
    }

    /// Counts one, whatever becomes of it, and returns its number from 1 on.
    pub fn attempt(&self) -> u64 {
        self.attempts.fetch_add(1, Relaxed) + 1
    }

    fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// Ours and cuBLAS's. NaN counts as the worst.
    pub fn add_errors(&self, errors: [f64; 2]) {
        self.verified.fetch_add(1, Relaxed);
        for (worst, error) in self.errors.iter().zip(errors) {
            worst.fetch_max(error.abs().to_bits(), Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn of_side(m: usize) -> Call {
        Call { sizes: [m as i64, 1000, 1000, 1], ..Call::default() }
    }

    #[test]
    fn threads_that_race_for_new_entries_lose_no_call_and_list_each_once() {
        let (ledger, file) = Ledger::new().unwrap();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let other = Ledger::open(&file).unwrap();
                    (0..20_000).for_each(|m| _ = other.record(&of_side(m), Outcome::Small, ""));
                });
            }
        });
        assert_eq!(ledger.rows().map(|row| row.count).collect::<Vec<_>>(), [4; 20_000]);
    }

    #[test]
    fn a_full_ledger_still_counts() {
        let (ledger, _) = Ledger::new().unwrap();
        (0..MOST_ENTRIES).for_each(|m| _ = ledger.record(&of_side(m), Outcome::Small, ""));
        assert!(ledger.record(&of_side(3), Outcome::Taken, "a kernel").is_none());
        assert_eq!(ledger.record(&of_side(3), Outcome::Small, "").unwrap().count(), 2);
        assert_eq!(ledger.unlisted(Outcome::Taken), (1, 6e6));
    }

    #[test]
    fn each_outcome_is_listed_at_its_own_number() {
        assert!(Outcome::ALL.iter().enumerate().all(|(index, &outcome)| outcome as usize == index));
    }
}
