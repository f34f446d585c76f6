//! The API server hands out each ClusterIP only once, which vipam uses against races. These are the objects that show it.

mod service_cidr;
mod ticket;

pub(crate) use self::service_cidr::Band;
pub use self::service_cidr::ServiceCidr;
pub(crate) use self::ticket::Ticket;
