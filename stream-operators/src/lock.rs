use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose value is sound even if another thread panicked while it held it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
