//! The host's list of Services can be megabytes, and a decision needs only a few of them. So the list is scanned once,
//! and a Service is parsed when a decision reaches it.

mod combined;
mod held;
mod index;
mod list;
mod scan;
mod spec_addresses;
mod tokens;

pub(crate) use self::combined::Services;
pub use self::list::Inventory;
pub(crate) use self::spec_addresses::SpecAddresses;
