//! The things that vipam reasons about, and the rules between them. This layer imports nothing else of ours.

pub(crate) mod address;
pub(crate) mod cluster_ip;
pub(crate) mod memory;
pub(crate) mod ownership;
pub(crate) mod reply;
pub(crate) mod service;
pub(crate) mod settings;
pub(crate) mod sharing;
pub(crate) mod text;
