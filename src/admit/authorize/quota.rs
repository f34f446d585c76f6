//! One tenant must not use up a pool, so this counts what it holds before it is given more.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::admit::common::Context;
use crate::model::settings::{Pool, charged};
use crate::model::{Denial, Family, Unavailable};

/// What a tenant holds of one family in one pool, against the pool's quota.
pub(crate) struct QuotaUse<'a> {
    pool: &'a Pool,
    used: BTreeSet<IpAddr>,
}

impl<'a> QuotaUse<'a> {
    /// `own` are the addresses that this request has settled on so far.
    pub fn of(context: &Context, own: &[IpAddr], pool: &'a Pool, family: Family) -> Result<Self, Denial> {
        let Some(quota) = &pool.quota else { return Ok(Self { pool, used: BTreeSet::new() }) };
        let (services, tenant) = (context.services()?, context.view.tenant_of(context.incoming, quota)?);
        // Each further namespace costs a lookup, so only those that hold something in this pool are asked about.
        let candidates = match tenant.team {
            Some(_) => services.holding_any_of(&pool.addresses).filter(|other| other.is_load_balancer()).collect(),
            None => services.load_balancers_in(context.namespace()),
        };
        let mut others = Vec::new();
        for other in candidates.into_iter().filter(|other| !context.is_self(&other.key)) {
            others.extend((context.view.tenant_of(other, quota)? == tenant).then_some(other));
        }
        let kept = context.edit.external_ips.kept();
        Ok(Self { pool, used: charged(&pool.addresses, family, others, own.iter().copied().chain(kept)) })
    }

    /// Whether `address` is counted already, so that sharing it costs nothing.
    pub fn counts(&self, address: IpAddr) -> bool {
        self.used.contains(&address)
    }

    /// Why the tenant may take no further address.
    pub fn exhausted(&self) -> Option<Unavailable> {
        let max = self.pool.quota.as_ref()?.max;
        let used = self.used.len();
        if used < max { None } else { Some(Unavailable::AtQuota { pool: self.pool.name.clone(), max, used }) }
    }
}
