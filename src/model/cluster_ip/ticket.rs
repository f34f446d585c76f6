//! A create's place in line.

use std::net::IpAddr;
use std::time::SystemTime;

use crate::model::service::ServiceKey;

/// The IPAddress that the API server writes for a new Service's ClusterIP, before it calls validating webhooks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Ticket {
    /// Its `resourceVersion`. An earlier ticket has a lower one.
    pub number: u64,
    /// To the second.
    pub drawn: SystemTime,
    pub cluster_ip: IpAddr,
    pub service: ServiceKey,
    /// Whether an API server wrote it. Behind any other there is no create.
    pub is_allocated: bool,
}
