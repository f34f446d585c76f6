//! The engine does no I/O, so that the module, the CLI and the tests can all run it. They bring the cluster through
//! these types.

mod lookups;
mod occupancy;
mod snapshot;
mod view;

pub use self::lookups::{Cluster, LiveCluster, ServiceQuery};
pub(crate) use self::occupancy::Occupancy;
pub use self::snapshot::Snapshot;
pub(crate) use self::view::{Occupant, View};
