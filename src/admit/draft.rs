//! The addresses of a Service while they are being decided.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::address::{AddressList, Item};
use crate::denial::Denial;
use crate::warning::Warning;
use crate::{Family, Grant, Reason, Service};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Standing {
    /// The stored Service has it, so it is never checked again.
    Held,
    Unchecked,
    /// A new hostname, which is kube-vip's to resolve.
    Passed,
    Granted(Grant),
}

/// One item of the address annotation to be.
#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub item: Item,
    /// vipam chose it.
    pub assigned: bool,
    pub standing: Standing,
}

impl Claim {
    /// `item` as `service` has it.
    pub fn of(service: &Service, item: &Item, standing: Standing) -> Self {
        let assigned = item.address().is_some_and(|address| service.was_assigned(address));
        Self { item: item.clone(), assigned, standing }
    }

    pub fn assigned(address: IpAddr, pool: Option<String>, reason: Reason) -> Self {
        Self {
            item: Item::Address(address),
            assigned: true,
            standing: Standing::Granted(Grant { address, pool, reason }),
        }
    }

    pub fn grant(&self) -> Option<&Grant> {
        match &self.standing {
            Standing::Granted(grant) => Some(grant),
            _ => None,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Draft {
    pub claims: Vec<Claim>,
    /// The annotation's text, to keep if the claims still match it.
    pub typed: Option<AddressList>,
    /// The annotation is the user's and complete.
    pub users_annotation: bool,
    pub load_balancer_ip: Option<Item>,

    /// Wanted families that have no claim are to be assigned.
    pub fill: bool,
    /// Failing to get an address is a warning.
    pub best_effort: bool,
    /// Another allocator's addresses are in the status, so the Service is not labelled as ours.
    pub left_alone: bool,

    /// Claims that were given up or refused.
    pub dropped: Vec<Claim>,
    /// Why, for the refused ones.
    pub refusals: Vec<(Item, Denial)>,
    /// Addresses that the Service asked to leave.
    pub avoid: BTreeSet<IpAddr>,
    /// New `externalIPs` entries that passed their check.
    pub external_grants: Vec<Grant>,
    pub warnings: Vec<Warning>,
}

impl Draft {
    /// Returns whether there were any.
    pub fn drop_claims(&mut self, unwanted: impl Fn(&Claim) -> bool) -> bool {
        let before = self.dropped.len();
        self.dropped.extend(self.claims.extract_if(.., |claim| unwanted(claim)));
        self.dropped.len() > before
    }

    /// Takes the annotation back from the user, to complete it.
    pub fn reopen(&mut self) {
        (self.users_annotation, self.fill) = (false, true);
    }

    /// A hostname may resolve to either family.
    pub fn covers(&self, family: Family) -> bool {
        self.claims.iter().any(|claim| claim.item.family().is_none_or(|own| own == family))
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.claims.iter().map(|claim| &claim.item)
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.items().filter_map(Item::concrete)
    }

    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.claims.iter().filter_map(Claim::grant)
    }

    /// The concrete addresses that are new to the Service, `externalIPs` last.
    pub fn new_addresses(&self) -> impl Iterator<Item = &Grant> {
        self.grants().chain(&self.external_grants).filter(|grant| !grant.address.is_unspecified())
    }

    /// Whether the stored Service had addresses and keeps none of them.
    pub fn moves(&self, stored: &Service) -> bool {
        !stored.items().is_empty() && !self.claims.iter().any(|claim| claim.standing == Standing::Held)
    }
}
