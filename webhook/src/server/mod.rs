//! The HTTP side: routes, TLS, and the files that are read again when they change.

pub mod reload;
pub mod review;
pub mod routes;
pub mod tls;
