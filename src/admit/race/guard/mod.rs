//! Has the API server refuse the second of two requests for one address.
//!
//! Two requests in flight cannot see each other, but the API server's allocators of nodePorts and ClusterIPs see both.
//! A new address comes with a nodePort and a ClusterIP that are derived from it, so two racers for one address ask for
//! the same ones, and the second is refused.

mod cluster_ip;
mod node_port;
mod stale;
mod token;

pub(crate) use self::cluster_ip::discover;
pub(crate) use self::node_port::obstruction;
use self::token::tokens;
use crate::admit::context::Context;
use crate::admit::decision::Guards;
use crate::admit::outcome::Outcome;
use crate::model::denial::Denial;
use crate::model::verdict::{Grant, Reason};
use crate::model::warning::Warning;

pub(crate) fn guards(context: &Context, outcome: &Outcome, warnings: &mut Vec<Warning>) -> Result<Guards, Denial> {
    let mut stale = stale::guards(context, outcome)?;
    let unguarded = stale::without(&stale, context.incoming.clone());
    let context = &context.about(&unguarded);
    let node_ports = node_port::numbers(context, outcome, &stale, warnings)?;
    // A live nodePort changes only to become a guard.
    stale.node_ports.retain(|_| context.previous.is_none());
    let tokens = tokens(context, outcome, context.incoming.first_port().into_iter())?;
    let cluster_ips = match cluster_ip::addresses(context, &tokens) {
        Ok(cluster_ips) => cluster_ips,
        Err(cause) => {
            let is_picked = |grant: &Grant| matches!(grant.reason, Reason::Free | Reason::Packed | Reason::Remembered);
            let was_picked = outcome.grants().any(is_picked);
            if was_picked && node_ports.is_empty() {
                warnings.push(Warning::Unguarded(cause));
            }
            Vec::new()
        }
    };
    Ok(Guards { node_ports, cluster_ips, stale })
}
