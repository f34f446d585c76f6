//! The host's list of Services.

mod combined;
mod held;
mod index;
mod list;
mod scan;
mod tokens;

pub(crate) use self::combined::Services;
pub use self::list::Inventory;
