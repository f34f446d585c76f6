//! A Service builder and a small stand-in for the API server, so that a scenario fits in ten lines.
#![allow(dead_code, unused_imports)] // Each test binary uses its own part.

mod bakery;
mod listed;
mod manifest;
mod tool;
mod world;

pub use bakery::Bakery;
pub use manifest::{Manifest, lb};
pub use tool::{Release, Tool};
pub use world::{Outcome, World};

pub fn yaml(text: &str) -> serde_json::Value {
    serde_saphyr::from_str(text).unwrap()
}
