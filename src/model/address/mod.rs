//! Addresses, their families, and sets of them.

mod assignable;
mod family;
mod item;
mod set;

pub(crate) use self::assignable::Assignable;
pub use self::family::Family;
pub(crate) use self::family::number;
pub(crate) use self::item::{AddressList, Item, MAX_PER_SERVICE, lenient, lenient_list};
pub(crate) use self::set::{AddressSet, Span};
