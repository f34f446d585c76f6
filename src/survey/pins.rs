//! Which addresses a manifest names, found by asking what an update that changes nothing would want.

use std::net::IpAddr;

use crate::admit::is_named;
use crate::cluster::{Cluster, View};
use crate::input::request::Change;
use crate::input::settings::Settings;
use crate::model::applied::{Applied, Traces};
use crate::model::pools::Pools;
use crate::model::service::Service;

/// `json` is the stored Service, with the traces of the manifests that were applied to it.
pub(crate) fn is_pinned(
    json: &str,
    address: IpAddr,
    settings: &Settings,
    pools: &Pools,
    cluster: &dyn Cluster,
) -> bool {
    let Ok(service) = Service::from_json(json) else { return false };
    let applied = Applied::read(json, &service);
    // Without a trace, a requested address may just as well come from a one-off command or from another allocator.
    if !applied.names_addresses() && !service.was_assigned(address) {
        return false;
    }
    let change = Change::new(Service { reassign: None, ..service.clone() }, Some(service));
    is_named(
        address,
        &change,
        &Traces { incoming: applied, ..Traces::default() },
        &View::new(settings, cluster, Some(&change.incoming)).with_pools(pools),
    )
}
