//! What the user is told. A denial or a warning is a value with its facts, and its wording stands only here.

mod admission;
mod denial;
mod warning;

pub use self::admission::{Admission, Grant, Reason, Refusal};
pub(crate) use self::denial::{Denial, Lookup, Unavailable, is_lasting, is_not_served};
pub(crate) use self::warning::{NoClusterIp, PassedOver, Risk, Warning, near_misses};
