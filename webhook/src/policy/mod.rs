//! Runs the same module that Kubewarden runs, and answers its host calls.

mod host;
mod runner;

pub use self::host::{Review, Session};
pub use self::runner::{Evaluator, Policy, Run};
