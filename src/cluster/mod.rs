//! How the engine sees the world.

mod lookups;
mod snapshot;
mod view;

pub use self::lookups::{Cluster, ServiceQuery};
pub use self::snapshot::Snapshot;
pub(crate) use self::view::{Occupant, View};
