//! Locking that never panics.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// For what is whole between any two statements, so that a panic elsewhere does it no harm.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
