//! Answers that are worked out once.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::RwLock;

use gemm_ladder_run::call::digest;

/// A program whose calls never repeat would otherwise fill the host's memory.
const MOST_ANSWERS: usize = 1 << 11;

/// It never waits for its lock, whose holder may be in the process that this one was forked from.
pub struct Memo<const WORDS: usize, V>(
    RwLock<HashMap<[u64; WORDS], V, BuildHasherDefault<Digest>>>,
);

impl<const WORDS: usize, V: Clone> Memo<WORDS, V> {
    pub const fn new() -> Self {
        Self(RwLock::new(HashMap::with_hasher(BuildHasherDefault::new())))
    }

    /// An error is not remembered.
    pub fn get<E>(&self, key: [u64; WORDS], work: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        self.find(&key)
            .map_or_else(|| work().inspect(|answer| self.insert(key, answer.clone())), Ok)
    }

    pub fn find(&self, key: &[u64; WORDS]) -> Option<V> {
        self.0.try_read().ok()?.get(key).cloned()
    }

    pub fn insert(&self, key: [u64; WORDS], answer: V) {
        if let Ok(mut known) = self.0.try_write() {
            if known.len() >= MOST_ANSWERS {
                known.clear();
            }
            known.insert(key, answer);
        }
    }
}

/// The standard hasher would take a good part of what a passed call may cost.
#[derive(Default)]
struct Digest(u64);

impl Hasher for Digest {
    fn write(&mut self, words: &[u8]) {
        self.0 = digest(bytemuck::cast_slice(words));
    }

    /// That is the key's length.
    fn write_usize(&mut self, _: usize) {}

    fn finish(&self) -> u64 {
        self.0
    }
}
