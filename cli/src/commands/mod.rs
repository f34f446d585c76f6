//! One module for each subcommand. A command loads what it needs, asks the simulator, and prints the answer.

pub mod check;
pub mod doctor;
pub mod explain;
pub mod fixture;
pub mod import;
pub mod lock;
pub mod plan;
pub mod probe;
pub mod reconcile;
pub mod status;
