//! A command's input may be a live cluster, an export, a values file or a Git repository. This turns each into plain data.

pub mod cluster;
pub mod documents;
pub mod files;
pub mod history;
pub mod installation;
pub mod lan;
pub mod repository;
pub mod settings;
mod simulator;
pub mod traffic;

pub use self::simulator::{
    add, memory, namespaces, require_pools, simulator, simulator_under, surroundings, without_services,
};
