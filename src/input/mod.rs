//! Requests and settings arrive as JSON that may be wrong in any way. This layer reads them once, and no rule sees
//! JSON.

mod applied;
pub(crate) mod inventory;
pub(crate) mod ip_address;
pub(crate) mod request;
pub(crate) mod service;
pub(crate) mod service_cidr;
pub(crate) mod settings;
