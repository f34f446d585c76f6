//! A request from the API server, and the ways in which it can end.

mod request;
mod undecided;

pub use self::request::{Request, Verdict};
pub use self::undecided::Undecided;
