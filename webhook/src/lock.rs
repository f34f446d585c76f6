//! One panic must not stop every later request, so a poisoned mutex is taken all the same.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// One request's panic must not fail every later one.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
