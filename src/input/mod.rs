//! Reads requests, settings and what the host sends into the model. No rule sees JSON.

mod applied;
pub(crate) mod inventory;
pub(crate) mod ip_address;
pub(crate) mod request;
pub(crate) mod service;
pub(crate) mod service_cidr;
pub(crate) mod settings;
