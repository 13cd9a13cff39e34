//! Recognizes a call that was passed on before, and counts it again.
//!
//! A program that waits for the host runs so much other code between two calls that each of our branches is
//! mispredicted. So a call that recurs is told by one digest of its arguments. If two had the same, cuBLAS
//! would still compute both, and only the count would be off.

use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use gemm_ladder_run::call::Call;
use gemm_ladder_run::ledger::Entry;

/// It has the last call whose digest led here.
struct Slot {
    entry: AtomicPtr<Entry>,
    /// The digest, XORed with that address. So halves that two threads wrote match no call.
    check: AtomicU64,
}

static SLOTS: [Slot; 1024] =
    [const { Slot { entry: AtomicPtr::new(null_mut()), check: AtomicU64::new(0) } }; _];

#[inline]
fn slot(digest: u64) -> &'static Slot {
    &SLOTS[digest as usize % SLOTS.len()]
}

/// For a call that is always passed on, wherever its matrices lie.
pub fn remember(call: &Call, entry: &'static Entry) {
    let (digest, entry) = (call.digest(), ptr::from_ref(entry).cast_mut());
    slot(digest).entry.store(entry, Relaxed);
    slot(digest).check.store(digest ^ entry.addr() as u64, Relaxed);
}

/// Says whether it was known, and is to be passed on.
#[inline(always)]
pub fn count_again(call: &Call) -> bool {
    let digest = call.digest();
    let (entry, check) = (slot(digest).entry.load(Relaxed), slot(digest).check.load(Relaxed));
    // SAFETY: it is null or lives for good, and all of an entry is atomics.
    let entry = unsafe { entry.as_ref() }.filter(|_| check == digest ^ entry.addr() as u64);
    entry.map(Entry::add_one).is_some()
}
