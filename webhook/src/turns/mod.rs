//! Two requests that are decided at the same instant could get one address. So requests take turns, across all replicas.

mod coordinator;
mod recorder;
mod turn;

pub use self::coordinator::Coordinator;
