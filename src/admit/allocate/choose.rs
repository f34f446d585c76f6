//! An address can come from a reservation, another Service, the memory or a pool. This tries them in that order.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::reserved::reserved;
use crate::admit::authorize::{
    Approach, Candidate, QuotaUse, check_holders, is_open_to_sharers, is_substituted, permit,
};
use crate::admit::common::{AllocatedAddress, Basis, Context, FreeAddresses, NamedPool};
use crate::admit::edit::Origin;
use crate::admit::intent::{Intent, within_limit};
use crate::admit::race::order;
use crate::model::sharing::{asks_to_replace, replaces};
use crate::model::{
    Assignable, Denial, Family, Grant, Item, Pool, Reason, Service, ServiceKey, Unavailable, Warning, names,
};

/// Each Service of another namespace that this one replaces costs a pass over the list.
const MOST_ELSEWHERE: usize = 8;

/// A family that the Service lacks.
pub(crate) struct Need<'a> {
    pub context: &'a Context<'a>,
    pub family: Family,
    /// The addresses that it has so far.
    pub own: &'a [IpAddr],
    pub intent: &'a Intent,
}

/// What one pool has for the Service.
enum Offer {
    Address(IpAddr, Reason),
    Nothing(Unavailable),
}

impl<'a> Need<'a> {
    /// Its reservation, else the address of a Service that it replaces, else its key's, else what it has in
    /// `spec.externalIPs`, else the one that it had before, else one from a pool.
    pub fn choose(&self, warnings: &mut Vec<Warning>) -> Result<Vec<AllocatedAddress>, Denial> {
        let named = NamedPool::of(self.context)?;
        let reserved = self.reserved(named)?;
        if !reserved.is_empty() {
            return Ok(reserved);
        }
        if let Some(each) = self.join(self.predecessor_addresses()?, named, Reason::TakenOverFrom)? {
            return Ok(vec![each]);
        }
        self.wait_for_predecessors_entry()?;
        // vipam's own key demands the address of the key. A peer's only permits sharing, and many people put one key on
        // every Service.
        let unshared = match self.shared(named) {
            Ok(Some(each)) => return Ok(vec![each]),
            Ok(None) => None,
            Err(denial) if denial.is_conflict() && self.context.incoming.sharing_key.is_none() => Some(denial),
            Err(denial) => return Err(denial),
        };
        let external = self.external(named)?;
        if !external.is_empty() {
            return Ok(external);
        }
        if let Some(each) = self.remembered(named)? {
            return Ok(vec![each]);
        }
        match self.first_offer(named, warnings) {
            Err(Denial::Exhausted { family, mut pools }) => {
                pools.extend(unshared.map(|denial| Unavailable::Shared(denial.into())));
                Err(Denial::Exhausted { family, pools })
            }
            offer => Ok(vec![offer?]),
        }
    }

    /// With a peer's key, it joins only on an address that it could be assigned.
    fn shared(&self, named: Option<NamedPool<'a>>) -> Result<Option<AllocatedAddress>, Denial> {
        let mut partners = self.context.key_addresses(self.family)?;
        if self.context.incoming.sharing_key.is_some() || partners.is_empty() {
            return self.join(partners, named, Reason::SharedWith);
        }
        let pools = self.context.view.pools()?;
        let mut assignable = Vec::new();
        for pool in pools.iter() {
            if self.draws_from(pool, named)? {
                assignable.push(pool.assignable(self.family).without(&pools.on_request));
            }
        }
        partners.retain(|(address, _)| assignable.iter().any(|all| all.contains(*address)));
        self.join(partners, named, Reason::SharedWith)
    }

    fn wants(&self, address: IpAddr) -> bool {
        Family::of(address) == self.family && !self.intent.avoid.contains(&address)
    }

    fn draws_from(&self, pool: &Pool, named: Option<NamedPool>) -> Result<bool, Denial> {
        let is_wanted = named.map_or(pool.auto_assign, |named| named.pool.name == pool.name);
        Ok(is_wanted && pool.offers(self.family) && self.context.view.may_use(self.context.incoming, pool)?)
    }

    fn external(&self, named: Option<NamedPool<'a>>) -> Result<Vec<AllocatedAddress>, Denial> {
        let mut wanted = self.intent.external_ips.clone();
        wanted.retain(|address| self.wants(*address));
        within_limit(wanted.len())?;
        let mut own = self.own.to_vec();
        let mut allocated = Vec::new();
        for address in wanted {
            let pool =
                match permit(self.context, &own, &Candidate { address, approach: Approach::Request, from: named }) {
                    // `authorize::external_ips` takes the entry out, and says why.
                    Err(denial) if is_substituted(self.context, &denial) => continue,
                    result => result?,
                };
            let grant = Grant { address, pool: pool.map(|pool| pool.name.clone()), reason: Reason::Requested };
            allocated.push(AllocatedAddress {
                item: Item::Address(address),
                origin: Origin::Copied,
                basis: Basis::Granted(grant),
            });
            own.push(address);
        }
        Ok(allocated)
    }

    fn reserved(&self, named: Option<NamedPool>) -> Result<Vec<AllocatedAddress>, Denial> {
        let found = reserved(self.context, named, |address| self.wants(address))?;
        found.into_iter().map(|(address, pool)| self.assign(address, pool, Reason::Reserved)).collect()
    }

    /// Only an address that it could be assigned today.
    fn remembered(&self, named: Option<NamedPool>) -> Result<Option<AllocatedAddress>, Denial> {
        let pools = self.context.view.pools()?;
        let last = self.context.view.memory().last_address(&self.context.incoming.key, self.family);
        let Some(address) = last.filter(|last| !self.intent.avoid.contains(last) && !pools.withheld.contains(*last))
        else {
            return Ok(None);
        };
        for pool in pools.containing(address) {
            if self.draws_from(pool, named)?
                && pool.assignable(self.family).contains(address)
                && let Ok(each) = self.assign(address, pool, Reason::Remembered)
            {
                return Ok(Some(each));
            }
        }
        Ok(None)
    }

    fn assign(&self, address: IpAddr, pool: &'a Pool, reason: Reason) -> Result<AllocatedAddress, Denial> {
        let from = Some(NamedPool { pool, annotation: names::POOL });
        permit(self.context, self.own, &Candidate { address, approach: Approach::Assignment, from })?;
        Ok(AllocatedAddress::assigned(address, Some(pool), reason))
    }

    fn predecessor_addresses(&self) -> Result<Vec<(IpAddr, &'a Service)>, Denial> {
        let context = self.context;
        if context.incoming.replaces.is_empty() {
            return Ok(Vec::new());
        }
        let services = context.services()?;
        let mut predecessors = services.load_balancers_in(context.namespace());
        // Until its reservation is in force, it is denied that Service's address, and does not go elsewhere.
        for other in context.incoming.replaces_elsewhere().take(MOST_ELSEWHERE) {
            predecessors.extend(services.load_balancers_in(&other.namespace));
        }
        predecessors.retain(|other| asks_to_replace(context.incoming, other) && !self.has_replaced(other));
        context.addresses_of(predecessors, self.family)
    }

    /// Whether the handover is over and the annotation was left in, so that `other` only has the old Service's name.
    fn has_replaced(&self, other: &Service) -> bool {
        let edit = self.context.edit;
        let handed_over: Vec<_> = match edit.was_served {
            true => edit.held.addresses().filter(|_| edit.held.replaces(other)).collect(),
            false => self.context.view.memory().common_addresses(&self.context.incoming.key, &other.key),
        };
        !handed_over.is_empty() && !other.in_use().any(|address| handed_over.contains(&address))
    }

    /// A sync may delete the predecessor first, and create this Service before the new lock is in force.
    fn wait_for_predecessors_entry(&self) -> Result<(), Denial> {
        let service = self.context.incoming;
        if service.replaces.is_empty() {
            return Ok(());
        }
        let reservations = &self.context.view.pools()?.reservations;
        for (address, owner) in reservations.iter().filter(|(address, _)| self.wants(*address)) {
            if (service.replaces(owner) || service.names_in_full(owner)) && reservations.is_top_level(owner, address) {
                return Err(Denial::LockedForPredecessor { address, predecessor: owner.clone() });
            }
        }
        Ok(())
    }

    /// Takes the address of one of `partners`, or is denied: a Service that belongs with another never silently goes
    /// elsewhere.
    fn join(
        &self,
        partners: Vec<(IpAddr, &Service)>,
        named: Option<NamedPool<'a>>,
        reason: fn(ServiceKey) -> Reason,
    ) -> Result<Option<AllocatedAddress>, Denial> {
        let context = self.context;
        let changes_pool = context.edit.names_another_pool();
        let mut first_refusal = None;
        for (address, partner) in partners {
            // Partners move one after the other, so the first must not be held back by the rest.
            if self.intent.avoid.contains(&address)
                || (changes_pool && named.is_some_and(|named| !named.pool.contains(address)))
            {
                continue;
            }
            let takes_over = replaces(context.incoming, partner) && !self.has_replaced(partner);
            let approach = if takes_over { Approach::Request } else { Approach::Assignment };
            match permit(context, self.own, &Candidate { address, approach, from: named }) {
                Ok(pool) => return Ok(Some(AllocatedAddress::assigned(address, pool, reason(partner.key.clone())))),
                Err(cause) => {
                    first_refusal
                        .get_or_insert(Denial::CannotJoin { partner: partner.key.clone(), cause: cause.into() });
                }
            }
        }
        first_refusal.map_or(Ok(None), Err)
    }

    fn first_offer(&self, named: Option<NamedPool>, warnings: &mut Vec<Warning>) -> Result<AllocatedAddress, Denial> {
        let context = self.context;
        let family = self.family;
        let in_flight = context.in_flight().find(|address| Family::of(*address) == family);
        // The address may be going to a partner, and partners must arrive at one address whatever each of them sees.
        if let Some(address) = in_flight
            && context.consent().key.is_some()
        {
            return Err(Denial::InFlight(address));
        }
        let mut unavailable = Vec::new();
        let mut full = BTreeSet::new();
        for pool in context.view.pools()?.iter() {
            if self.draws_from(pool, named)? {
                match self.offer(pool, &mut full)? {
                    Offer::Address(address, reason) => {
                        unavailable.retain(|why| matches!(why, Unavailable::AtQuota { .. }));
                        if !unavailable.is_empty() {
                            warnings.push(Warning::Spilled { pool: pool.name.clone(), because: unavailable });
                        }
                        return Ok(AllocatedAddress::assigned(address, Some(pool), reason));
                    }
                    Offer::Nothing(why) => unavailable.push(why),
                }
            }
        }
        let service = context.incoming.key.clone();
        Err(match (in_flight, context.view.pools()?.key_that_closes(context.namespace())) {
            (Some(address), _) => Denial::InFlight(address),
            (_, Some(key)) => Denial::Closed { key: key.to_owned(), service },
            _ if unavailable.is_empty() => Denial::NoPool { family, service },
            _ => Denial::Exhausted { family, pools: unavailable },
        })
    }

    /// The pools that are tried before the first that has `address`, each with why it has nothing today.
    pub fn pools_before(&self, address: IpAddr) -> Result<Vec<(String, Option<Unavailable>)>, Denial> {
        let (named, mut earlier) = (NamedPool::of(self.context)?, Vec::new());
        for pool in self.context.view.pools()?.iter() {
            match self.draws_from(pool, named)? {
                true if pool.contains(address) => return Ok(earlier),
                true => match self.offer(pool, &mut BTreeSet::new())? {
                    Offer::Nothing(why) => earlier.push((pool.name.clone(), Some(why))),
                    Offer::Address(..) => earlier.push((pool.name.clone(), None)),
                },
                false => {}
            }
        }
        Ok(Vec::new())
    }

    /// `full` are the ranges in which earlier pools had no room, each with whether that pool packs.
    fn offer(&self, pool: &Pool, full: &mut BTreeSet<(Assignable, bool)>) -> Result<Offer, Denial> {
        if pool.draining {
            return Ok(Offer::Nothing(Unavailable::Draining(pool.name.clone())));
        }
        let placeholder = self.family.dhcp();
        let has_dhcp = pool.contains(placeholder) && !self.intent.avoid.contains(&placeholder);
        if has_dhcp && !pool.addresses.has_family(self.family) {
            return Ok(Offer::Address(placeholder, Reason::Dhcp));
        }
        let candidates = FreeAddresses::new(self.context, &self.intent.avoid, pool, self.family)?;
        let quota = QuotaUse::of(self.context, self.own, pool, self.family)?;
        let free = || match quota.exhausted() {
            None => Some(Offer::Address(order::pick(self.context, self.own, &candidates)?, Reason::Free)),
            Some(_) => None,
        };
        let packs = self.family == Family::IPv4 && candidates.occupancy.pools.packs(pool, self.context.namespace());
        let packed = || Some(Offer::Address(packs.then(|| self.packed(pool, &candidates, &quota))??, Reason::Packed));
        let range = (candidates.all.clone(), packs);
        let found = match self.context.consent().key {
            _ if full.contains(&range) => None,
            // The first holder of a key starts on an empty address, to leave room for its partners.
            Some(_) => free().or_else(packed),
            None => packed().or_else(free),
        };
        if found.is_none() && quota.exhausted().is_none() {
            full.insert(range);
        }
        Ok(match (found, quota.exhausted()) {
            (Some(offer), _) => offer,
            (None, _) if has_dhcp => Offer::Address(placeholder, Reason::Dhcp),
            (None, Some(at_quota)) => Offer::Nothing(at_quota),
            (None, None) => Offer::Nothing(Unavailable::Full { pool: pool.name.clone(), size: candidates.all.size() }),
        })
    }

    /// An address that others hold and that has room for the Service's ports.
    fn packed(&self, pool: &Pool, candidates: &FreeAddresses, quota: &QuotaUse) -> Option<IpAddr> {
        let pools = candidates.occupancy.pools;
        let is_only_locked =
            |address| !pools.on_request.contains(address) && is_open_to_sharers(self.context, address).unwrap_or(false);
        order::rank_shared(self.context, candidates).into_iter().find(|&address| {
            (quota.counts(address) || quota.exhausted().is_none())
                && (!pools.withheld.contains(address) || is_only_locked(address))
                && check_holders(self.context, address, Some(pool), Approach::Assignment).is_ok()
        })
    }
}
