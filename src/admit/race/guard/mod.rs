//! Has the API server refuse the second of two requests for one address.
//!
//! Two requests in flight cannot see each other, but the API server's allocators of nodePorts and ClusterIPs see both.
//! A new address comes with a nodePort and a ClusterIP that are derived from it, so two racers for one address ask for
//! the same ones, and the second is refused.

mod alone;
mod cluster_ip;
mod node_port;
mod stale;
mod token;

pub(crate) use self::cluster_ip::discover;
pub(crate) use self::node_port::obstruction;
use self::token::{Guard, is_exclusive, tokens};
use crate::admit::allocate::outcome::Outcome;
use crate::admit::common::{Context, Guards};
use crate::model::{Denial, Grant, Reason, Warning};

pub(crate) fn guards(context: &Context, outcome: &Outcome, warnings: &mut Vec<Warning>) -> Result<Guards, Denial> {
    let mut stale = stale::guards(context, outcome)?;
    let unguarded = stale::without(&stale, context.incoming.clone());
    let context = &context.about(&unguarded);
    let node_ports = node_port::numbers(context, outcome, &stale, warnings)?;
    // A live nodePort changes only to become a guard.
    stale.node_ports.retain(|_| context.edit.is_create);
    let tokens = tokens(context, outcome, Guard::ClusterIp, context.incoming.first_port().into_iter())?;
    let cluster_ips = cluster_ip::addresses(context, &tokens);

    let has_cluster_ip = cluster_ips.as_ref().is_ok_and(|_| !context.incoming.has_cluster_ip);
    let has_both = has_cluster_ip && !node_ports.is_empty() && is_exclusive(context, outcome)?;
    let is_picked = |grant: &Grant| matches!(grant.reason, Reason::Free | Reason::Packed | Reason::Remembered);
    match (alone::warning(context, outcome, has_both)?, &cluster_ips) {
        (Some(warning), _) => warnings.push(warning),
        (None, Err(cause)) if node_ports.is_empty() && outcome.grants().any(is_picked) => {
            warnings.push(Warning::Unguarded(cause.clone()));
        }
        _ => {}
    }
    Ok(Guards { node_ports, cluster_ips: cluster_ips.unwrap_or_default(), stale })
}
