//! Keeps simultaneous requests off one address.
//!
//! Two requests in flight cannot see each other, but the API server's allocators of nodePorts and ClusterIPs see both.
//! A new address comes with a nodePort and a ClusterIP that are derived from it, so two racers for one address ask for
//! the same ones, and the second is refused.

mod cluster_ip;
mod node_port;
mod token;

use std::net::IpAddr;

pub(super) use self::cluster_ip::{Discovery, discover};
pub(super) use self::node_port::{Slot, obstruction};
use super::case::Case;
use super::draft::Draft;
use crate::Reason;
use crate::denial::Denial;
use crate::warning::Warning;

/// The values to set, where the user left them unset.
pub(super) struct Guards {
    pub node_ports: Vec<(Slot, i32)>,
    /// The primary family first.
    pub cluster_ips: Vec<IpAddr>,
}

pub(super) fn derive(case: &Case, draft: &mut Draft) -> Result<Guards, Denial> {
    let node_ports = node_port::derive(case, draft)?;
    let tokens = token::tokens(case, draft, case.incoming.first_port().into_iter())?;
    let cluster_ips = match cluster_ip::derive(case, &tokens) {
        Ok(cluster_ips) => cluster_ips,
        Err(cause) => {
            let was_picked = draft.grants().any(|grant| matches!(grant.reason, Reason::Free | Reason::Packed));
            if was_picked && node_ports.is_empty() {
                draft.warnings.push(Warning::Unguarded(cause));
            }
            Vec::new()
        }
    };
    Ok(Guards { node_ports, cluster_ips })
}
