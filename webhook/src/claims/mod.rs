//! Admitted requests that may yet be stored, and the Lease through which replicas share them.
//!
//! A decision stands only if it saw every claim in the ledger and every Service up to the ledger's floor, and if the
//! ledger was still the same when its own claim went in. So any number of replicas decide as if they took turns.

mod claim;
mod lease;
mod ledger;
mod membership;
mod store;
mod sweeper;

pub use claim::Claim;
pub use ledger::Ledger;
pub use membership::Membership;
pub use store::{READ_EVERY, Store};
pub use sweeper::Sweeper;
