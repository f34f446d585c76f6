//! What several stages need: the request with its view of the cluster, and the values that pass from one stage to the next.

mod allocated;
mod context;
mod decision;
pub(crate) mod families;
mod free_addresses;
mod lists;
mod named_pool;

pub(crate) use self::allocated::{AllocatedAddress, Basis, concrete_addresses, covers};
pub(crate) use self::context::Context;
pub(crate) use self::decision::{Decision, Guards, Slot, Stale};
pub(crate) use self::free_addresses::FreeAddresses;
pub(crate) use self::lists::move_to_end;
pub(crate) use self::named_pool::NamedPool;
