//! How the engine sees the world.

mod lookups;
mod occupancy;
mod snapshot;
mod view;

pub use self::lookups::{Cluster, LiveCluster, ServiceQuery};
pub(crate) use self::occupancy::Occupancy;
pub use self::snapshot::Snapshot;
pub(crate) use self::view::{Occupant, View};
