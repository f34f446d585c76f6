//! What this stage starts from.

use std::collections::BTreeSet;

use crate::admit::allotment::{Allotment, Origin};
use crate::admit::authorize::External;
use crate::admit::context::Context;
use crate::admit::intent::Intent;
use crate::admit::token::Token;
use crate::model::address::Item;
use crate::model::denial::Denial;
use crate::model::port::Port;
use crate::model::service::Service;
use crate::model::verdict::{Grant, Reason};

/// The Service's final addresses, and the intent that they answer.
pub(crate) struct Outcome<'a> {
    pub intent: &'a Intent,
    pub allotments: &'a [Allotment],
    pub external: &'a External,
    items: BTreeSet<&'a Item>,
}

impl<'a> Outcome<'a> {
    pub fn new(intent: &'a Intent, allotments: &'a [Allotment], external: &'a External) -> Self {
        Self { intent, allotments, external, items: allotments.iter().map(|allotment| &allotment.item).collect() }
    }

    pub fn has(&self, item: &Item) -> bool {
        self.items.contains(item)
    }

    pub fn has_assigned(&self, item: &Item) -> bool {
        self.allotments.iter().any(|allotment| allotment.item == *item && allotment.origin == Origin::Assigned)
    }

    /// What is new in the annotation, DHCP placeholders included.
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.allotments.iter().filter_map(Allotment::grant)
    }

    /// The concrete addresses that are new to the Service, `externalIPs` last.
    pub fn new_addresses(&self) -> impl Iterator<Item = &Grant> {
        self.grants().chain(&self.external.grants).filter(|grant| !grant.address.is_unspecified())
    }

    /// Whether the annotation still has every item of `service`.
    pub fn keeps_all_of(&self, service: &Service) -> bool {
        service.items().iter().all(|item| self.has(item))
    }

    /// Whether the update neither gains nor loses an address, so that what follows from them stays as it is.
    pub fn keeps_addresses(&self, context: &Context) -> bool {
        self.grants().next().is_none() && context.stored.is_some_and(|stored| self.keeps_all_of(stored))
    }

    /// The tokens of the new addresses, most important first: IPv4 before IPv6, and `ports` in their order.
    pub fn tokens(&self, context: &Context, ports: impl Iterator<Item = Port>) -> Result<Vec<Token>, Denial> {
        let mut seen = BTreeSet::new();
        let ports: Vec<Port> = ports.filter(|port| seen.insert(*port)).collect();

        let mut grants: Vec<_> = self.new_addresses().collect();
        grants.sort_by_key(|grant| grant.address.is_ipv6());
        grants.dedup_by_key(|grant| grant.address);
        let mut tokens = Vec::new();
        for grant in grants {
            if may_share(context, grant)? {
                tokens.extend(ports.iter().map(|port| Token { address: grant.address, port: Some(*port) }));
            } else {
                tokens.push(Token { address: grant.address, port: None });
            }
        }
        Ok(tokens)
    }
}

fn may_share(context: &Context, grant: &Grant) -> Result<bool, Denial> {
    let pools = context.view.pools()?;
    let packs = pools
        .containing(grant.address)
        .any(|pool| grant.pool.as_ref() == Some(&pool.name) && pools.packs(pool, context.namespace()));
    let has_several_owners = pools.reserved_for(grant.address).len() > 1;
    // Nobody can join it before it is stored, and tokens without a port never meet within a pool.
    if !has_several_owners && pools.earmarked_for(&context.incoming.key).contains(&grant.address) {
        return Ok(false);
    }
    let belongs_with_others = matches!(grant.reason, Reason::Requested | Reason::TakenOverFrom(_))
        || context.consent().key.is_some()
        || has_several_owners;
    Ok((belongs_with_others || packs) && !pools.forbids_sharing(grant.address))
}
