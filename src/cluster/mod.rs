//! The engine does no I/O, so that the module, the CLI and the tests can all run it. They bring the cluster through
//! these types.

mod lookups;
mod occupancy;
mod query;
mod snapshot;
mod view;

pub use self::lookups::{Cluster, LiveCluster};
pub(crate) use self::occupancy::Occupancy;
pub(crate) use self::query::Needs;
pub use self::query::{ServiceLists, ServiceQuery, unreadable};
pub use self::snapshot::Snapshot;
pub(crate) use self::view::{Occupant, View};
