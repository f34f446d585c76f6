//! The network interface that goes with an address.

use std::net::IpAddr;

use super::case::Case;
use super::draft::Draft;
use crate::Service;

/// The value for `kube-vip.io/serviceInterface`.
pub(super) fn for_service(case: &Case, draft: &Draft) -> Option<String> {
    let current = case.incoming.interface.as_ref().or_else(|| case.replaced()?.interface.as_ref());
    if draft.grants().next().is_none() {
        return current.cloned();
    }
    // The old pool's interface must not follow the Service to a new pool.
    let outdated = case.stored.is_some_and(|stored| {
        draft.moves(stored) && current == stored.interface.as_ref() && is_from_pool(case, stored)
    });
    current.filter(|_| !outdated).cloned().or_else(|| {
        let pools = case.view.pools().ok()?;
        draft.grants().find_map(|grant| {
            let pool = pools.iter().find(|pool| grant.pool.as_ref() == Some(&pool.name))?;
            pools.interface(pool, case.namespace()).map(str::to_owned)
        })
    })
}

/// Whether the stored interface is the one that its address's pool gives, and so presumably vipam's.
pub(super) fn is_from_pool(case: &Case, stored: &Service) -> bool {
    let Some(interface) = stored.interface.as_deref() else { return false };
    case.view.pools().is_ok_and(|pools| {
        let gives_it = |address: IpAddr| {
            pools.containing(address).any(|pool| pools.interface(pool, case.namespace()) == Some(interface))
        };
        stored.items().iter().filter_map(|item| item.address()).any(gives_it)
    })
}
