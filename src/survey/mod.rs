//! Questions about a whole cluster, for tools that report on it. Nothing here chooses an address.

mod facts;
mod gap;
mod pair;
mod pins;
mod quotas;
mod recreation;
mod surprises;
mod suspects;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::ops::RangeInclusive;

use self::facts::Facts;
pub use self::gap::Gap;
use self::gap::gap_of;
pub use self::pair::Pair;
pub use self::quotas::QuotaUsage;
pub use crate::admit::Prospects;
use crate::cluster::{Cluster, Occupancy, View};
use crate::input::inventory::{Inventory, Services};
use crate::input::request::Change;
use crate::input::settings::Settings;
use crate::model::address::{AddressSet, Family, Span};
use crate::model::denial::{Denial, Lookup};
use crate::model::lease::elect_apart;
use crate::model::name_list::NameSet;
use crate::model::pools::{Pool, Pools};
use crate::model::service::{Service, ServiceKey, ServiceType};
use crate::model::sharing::{Terms, asks_to_replace, conflict, exclusive_addresses, is_overruled};
use crate::model::warning::Warning;

/// The pools and their holders at one moment.
pub struct Survey<'a> {
    settings: &'a Settings,
    pools: Pools,
    addresses_by_pool: BTreeMap<String, AddressSet>,
    services: Services<'a>,
    facts: Facts<'a>,
}

/// How full one family of one pool is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Usage<'a> {
    /// The pool's name.
    pub pool: &'a str,
    /// The family counted.
    pub family: Family,
    /// All its addresses.
    pub size: u128,
    /// Those that are held.
    pub used: u128,
    /// Those that could still be assigned. The rest are excluded, reserved or given on request only.
    pub free: u128,
    /// Whether it falls back on DHCP, and so never runs out.
    pub dhcp: bool,
    /// Whether it is draining.
    pub draining: bool,
    /// Whether it serves Services that do not ask for it.
    pub auto_assign: bool,
}

/// Whether an address can be had.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing<'a> {
    /// Services hold it; see [`Survey::holders`].
    Held,
    /// It has an IPAddress object.
    IpAddressObject,
    /// A pool excludes it.
    Excluded,
    /// It is kept for these Services.
    Reserved(&'a [ServiceKey]),
    /// Every pool that has it is draining.
    Draining,
    /// It is granted on request, but never assigned by order.
    OnRequest,
    /// It can be assigned.
    Free,
    /// It is in no pool.
    Outside,
}

impl<'a> Survey<'a> {
    /// Fails with the cause if the pools or the Services cannot be read.
    pub fn new(settings: &'a Settings, cluster: &'a dyn Cluster) -> Result<Self, String> {
        let read = || {
            let pools = View::new(settings, cluster, None).pools()?.clone();
            let facts = Facts::read(settings, cluster)?;
            let crowded = facts.all.crowded_in_full().map_err(Lookup::Services.failed())?;
            let addresses_by_pool = pools.iter().map(|pool| (pool.name.clone(), pool.addresses.clone())).collect();
            Ok(Self { settings, pools, addresses_by_pool, services: Services(vec![facts.all, crowded]), facts })
        };
        read().map_err(|denial: Denial| denial.to_string())
    }

    /// The served Services.
    pub fn served(&self) -> impl Iterator<Item = &'a Service> + use<'a> {
        let settings = self.settings;
        self.services.all().into_iter().filter(|service| settings.serves(service))
    }

    /// One entry for each family of each pool, in the order that the pools are tried.
    pub fn usage(&self) -> Vec<Usage<'_>> {
        let occupancy = self.occupancy();
        // Many tenants' pools may lie over one range.
        let mut counted = BTreeMap::new();
        let offers = self.pools.iter().flat_map(|pool| Family::BOTH.map(|family| (pool, family)));
        let usage = offers.filter(|(pool, family)| pool.offers(*family)).map(|(pool, family)| {
            let addresses = pool.addresses.of_family(family);
            let size = addresses.size();
            let (used, free) =
                *counted.entry((addresses, pool.assignable(family))).or_insert_with_key(|(all, assignable)| {
                    (occupancy.taken_in(all).size(), occupancy.free_in(assignable).size())
                });
            Usage {
                pool: &pool.name,
                family,
                size,
                used,
                free: if pool.draining { 0 } else { free },
                dhcp: pool.dhcp.contains(&family),
                draining: pool.draining,
                auto_assign: pool.auto_assign,
            }
        });
        usage.collect()
    }

    /// The ranges of the pool of that name, ascending.
    pub fn ranges(&self, pool: &str) -> Vec<RangeInclusive<IpAddr>> {
        self.addresses_by_pool.get(pool).into_iter().flat_map(AddressSet::spans).map(Span::addresses).collect()
    }

    /// The names of the pools that have any address in `range`.
    pub fn pools_overlapping(&self, range: RangeInclusive<IpAddr>) -> Vec<&str> {
        let Some(span) = Span::between(*range.start(), *range.end()) else { return Vec::new() };
        self.pools.iter().filter(|pool| pool.addresses.overlaps(span)).map(|pool| pool.name.as_str()).collect()
    }

    /// Every address that is held in a pool or by a served Service.
    pub fn held(&self) -> BTreeSet<IpAddr> {
        self.occupancy().held_in(&self.pools.union).chain(self.served().flat_map(Service::addresses)).collect()
    }

    /// The Services that hold `address` in any way, by name.
    pub fn holders(&self, address: IpAddr) -> Vec<&'a Service> {
        let mut holders = self.services.holders(address);
        holders.retain(|holder| !is_overruled(holder, address, &self.pools));
        holders
    }

    /// Whether a pool excludes `address`, be it held or not.
    pub fn is_excluded(&self, address: IpAddr) -> bool {
        self.pools.excluded.contains(address)
    }

    /// The Services that `address` is reserved for.
    pub fn owners(&self, address: IpAddr) -> &[ServiceKey] {
        self.pools.reserved_for(address)
    }

    /// Every reservation that is in force, by address.
    pub fn reservations(&self) -> impl Iterator<Item = (IpAddr, &ServiceKey)> {
        self.pools.reservations()
    }

    /// Whether `service` holds `address` though it is reserved for others, and none of those has let it share.
    pub fn trespasses(&self, service: &Service, address: IpAddr) -> bool {
        let is_host = |holder: &&Service| {
            self.pools.earmarked_for(&holder.key).contains(&address)
                && !self.is_duplicate(&Pair { address, services: [service, holder] })
        };
        let owners = self.owners(address);
        !owners.is_empty() && !owners.contains(&service.key) && !self.holders(address).iter().any(is_host)
    }

    /// Whether a Service that asks for nothing may be given `address` once it is free.
    pub fn is_assignable(&self, address: IpAddr) -> bool {
        let assigns = |pool: &Pool| pool.auto_assign && self.assigns(pool, address);
        self.pools.containing(address).any(assigns)
    }

    fn assigns(&self, pool: &Pool, address: IpAddr) -> bool {
        !pool.draining
            && !self.pools.withheld.contains(address)
            && pool.assignable(Family::of(address)).contains(address)
    }

    /// Whether some pool has `address`.
    pub fn is_pooled(&self, address: IpAddr) -> bool {
        self.pools.union.contains(address)
    }

    /// Whether some pool has `address`, and all that do are draining.
    pub fn is_draining(&self, address: IpAddr) -> bool {
        self.is_pooled(address) && self.pools.containing(address).all(|pool| pool.draining)
    }

    /// What `service` would be given if it were created, short of a pick. The survey's cluster need not have it.
    pub fn prospects(&self, service: &Service, cluster: &dyn Cluster) -> Prospects {
        let change = Change::new(service.clone(), None);
        Prospects::of(&change, &View::new(self.settings, cluster, Some(service)).with_pools(&self.pools))
    }

    /// Whether `address` is reserved for `service`.
    pub fn is_reserved_for(&self, address: IpAddr, service: &ServiceKey) -> bool {
        self.owners(address).contains(service)
    }

    /// Whether `address` can be had, and if not, why.
    pub fn standing(&self, address: IpAddr) -> Standing<'_> {
        let pools = || self.pools.containing(address);
        let owners = self.pools.reserved_for(address);
        if !self.holders(address).is_empty() {
            Standing::Held
        } else if self.facts.ip_addresses.is_some_and(|objects| objects.0.contains_key(&address)) {
            Standing::IpAddressObject
        } else if self.pools.excluded.contains(address) {
            Standing::Excluded
        } else if !owners.is_empty() {
            Standing::Reserved(owners)
        } else if pools().next().is_none() {
            Standing::Outside
        } else if self.is_draining(address) {
            Standing::Draining
        } else if pools().any(|pool| self.assigns(pool, address)) {
            Standing::Free
        } else {
            Standing::OnRequest
        }
    }

    /// The pairs that hold one address against the sharing rules.
    pub fn duplicates(&self) -> Vec<Pair<'a>> {
        let contested = self.exclusive().into_iter().filter(|address| self.is_contested(*address));
        contested.flat_map(|address| self.pairs_at(address)).filter(|pair| self.is_duplicate(pair)).collect()
    }

    /// Whether two Services hold `address` against the sharing rules.
    pub fn is_contested(&self, address: IpAddr) -> bool {
        let holders = self.holders(address);
        let is_duplicate = |services| self.is_duplicate(&Pair { address, services });
        holders.len() > 1 && suspects::any(&holders, &self.settings.coverage, &self.pools, address, is_duplicate)
    }

    /// Whether two Services, the first of them served, could not hold `address` together.
    pub fn are_rivals(&self, address: IpAddr, services: [&Service; 2]) -> bool {
        self.is_duplicate(&Pair { address, services })
    }

    /// A Service with which `service` would be a duplicate if it were stored with these addresses.
    pub fn rival(&self, service: &Service, addresses: &[IpAddr]) -> Option<&'a Service> {
        addresses.iter().find_map(|&address| {
            let is_rival = |holder: &&Service| {
                holder.key != service.key && self.is_duplicate(&Pair { address, services: [service, holder] })
            };
            self.holders(address).into_iter().find(is_rival)
        })
    }

    /// The pairs that properly share an address under different leases, so that two nodes may announce it.
    pub fn split_leases(&self) -> Vec<Pair<'a>> {
        self.lawful_pairs().filter(|pair| elect_apart(pair.services[0], pair.services[1])).collect()
    }

    /// The pairs that share an address with Local traffic, and whose selectors have come to differ.
    pub fn split_selectors(&self) -> Vec<Pair<'a>> {
        let terms = |pair: &Pair| Terms::between(&self.settings.coverage, &self.pools, pair.address, pair.services);
        self.lawful_pairs().filter(|pair| terms(pair).obstacle(pair.services[0], pair.services[1]).is_some()).collect()
    }

    /// The pairs that may hold one address only because the first replaces the second.
    pub fn handovers(&self) -> Vec<Pair<'a>> {
        let plain = |service: &Service| Service { replaces: NameSet::default(), ..service.clone() };
        let mut pairs = Vec::new();
        for new in self.served().filter(|service| !service.replaces.is_empty()) {
            for address in new.addresses() {
                let is_excused = |old: &&Service| {
                    // Of two that name each other, one stands for both.
                    let is_second = asks_to_replace(old, new) && old.key <= new.key;
                    asks_to_replace(new, old)
                        && !is_second
                        && !self.are_rivals(address, [new, old])
                        && self.are_rivals(address, [&plain(new), &plain(old)])
                };
                let replaced = self.holders(address).into_iter().filter(is_excused);
                pairs.extend(replaced.map(|old| Pair { address, services: [new, old] }));
            }
        }
        pairs
    }

    /// What an update through the policy would have to mend in a served Service.
    pub fn gap(&self, service: &Service) -> Option<Gap> {
        gap_of(service, self.settings, &self.pools, &self.facts)
    }

    /// Whether a manifest that is applied to the stored Service `json` names `address`, so that it must not be moved.
    pub fn is_pinned(&self, json: &str, address: IpAddr) -> bool {
        pins::is_pinned(json, address, self.settings, &self.pools, &self.facts)
    }

    /// What is legal in the settings but probably not meant.
    pub fn surprises(&self) -> Vec<String> {
        surprises::surprises(self.settings, &self.pools)
    }

    /// One entry for each tenant that holds addresses of a family in a pool with a quota.
    pub fn quotas(&self) -> Vec<QuotaUsage<'_>> {
        quotas::usage(&self.pools, &self.services)
    }

    /// What would be different for a served Service if its manifest were created again, because it asks for something
    /// in a peer's annotation or in `spec.externalIPs` that it did not get.
    pub fn unfollowed_request(&self, service: &Service) -> Option<String> {
        recreation::unfollowed(service, self.settings, &self.pools, &self.facts)
    }

    /// The served Services that would be assigned another address if they were the first in a rebuilt cluster.
    pub fn placed_by_order(&self) -> Vec<&'a Service> {
        let nobody = Inventory::default();
        let rebuilt = self.facts.with_services(&nobody);
        self.served().filter(|service| recreation::would_move(service, self.settings, &self.pools, &rebuilt)).collect()
    }

    /// A warning for each annotation of `service` that vipam would read, if it were not misspelt or among the labels.
    pub fn near_misses(&self, service: &Service) -> Vec<String> {
        let misses = service.near_misses(None, self.settings.coverage.peers);
        misses.into_iter().map(|miss| Warning::NearMiss(miss).to_string()).collect()
    }

    /// The addresses in pools that `scan: exposed` does not see to be held, each with its holder.
    pub fn hidden_by_exposed_scan(&self) -> Vec<(IpAddr, &'a Service)> {
        let pooled = self.pools.union.spans().flat_map(|span| self.services.holders_in(span.addresses()));
        pooled.filter(|(_, holder)| holder.r#type == ServiceType::ClusterIp).collect()
    }

    fn occupancy(&self) -> Occupancy<'_> {
        let services = self.services.clone();
        Occupancy {
            pools: &self.pools,
            services,
            objects: self.facts.ip_addresses,
            asker: None,
            avoided: BTreeSet::new(),
        }
    }

    fn exclusive(&self) -> BTreeSet<IpAddr> {
        self.served().flat_map(|service| exclusive_addresses(service, &self.pools)).collect()
    }

    /// Each pair once, in a stable order.
    fn pairs_at(&self, address: IpAddr) -> Vec<Pair<'a>> {
        let (mut holders, others): (Vec<_>, Vec<_>) =
            self.holders(address).into_iter().partition(|holder| self.settings.serves(holder));
        let served = holders.len();
        holders.extend(others);
        let indexes = (0..served).flat_map(|first| (first + 1..holders.len()).map(move |second| [first, second]));
        indexes.map(|pair| Pair { address, services: pair.map(|index| holders[index]) }).collect()
    }

    fn lawful_pairs(&self) -> impl Iterator<Item = Pair<'a>> {
        let pairs = self.exclusive().into_iter().flat_map(|address| self.pairs_at(address));
        pairs.filter(|pair| !self.is_duplicate(pair))
    }

    fn is_duplicate(&self, pair: &Pair) -> bool {
        conflict(&self.settings.coverage, &self.pools, pair.address, pair.services).is_some()
    }
}
