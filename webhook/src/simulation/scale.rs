//! The sizes and times of a schedule.

use std::time::Duration;

/// Both are shorter than the real ones, which spares each schedule a minute of idle polling.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(9);
pub const LIFETIME: Duration = Duration::from_secs(10);
pub const MAX_STALENESS: Duration = Duration::from_secs(30);

/// There is an address for each, and none to spare.
pub const KEYS: [&str; 6] = ["a/one", "a/two", "a/three", "b/four", "b/five", "c/six"];
pub const POOL: usize = KEYS.len();

pub fn up_to(milliseconds: u64) -> Duration {
    Duration::from_millis(fastrand::u64(..=milliseconds))
}
