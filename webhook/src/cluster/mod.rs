//! The module asks about the cluster on every decision, and must not wait for the API server each time. So lists come
//! from watch caches, and only single objects are fetched.

mod cache;
pub mod event;
mod failure;
mod mask;
mod query;
mod reader;
mod watch;

pub use self::cache::{Cache, Scope, State};
pub use self::event::{Event, Version};
pub use self::failure::{Failure, LASTING, briefly};
pub use self::query::Query;
pub use self::reader::Cluster;
