//! Runs the same module that Kubewarden runs, and answers its host calls.

mod host;
mod runner;

#[cfg(test)]
pub use self::host::Session;
pub use self::host::{Listing, Review};
pub use self::runner::{Evaluator, Policy, Run};
