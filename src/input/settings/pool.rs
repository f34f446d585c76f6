//! The `pools` list.

use std::collections::BTreeSet;

use serde_json::Value;

use super::entries::{Addresses, Entries};
use super::read::{Reader, Setting, section};
use super::values::{Name, choice};
use crate::model::text::quoted;
use crate::model::{AddressesByOwner, Pool, Pools, Quota, Reservation, Reservations, Scope, Selector, Sharing};

pub(super) const MAX_POOLS: usize = 4_096;

choice! {
    impl Sharing {
        Key = "key",
        Ports = "ports",
        None = "none",
    }
}

section! {
    struct QuotaSettings {
        /// The most addresses of each family for one namespace or team.
        "max" => max: usize,
        /// Count the namespaces that have one value of this label together, as a team.
        "perNamespaceLabel" => per_namespace_label: Option<Name> = None,
        /// Count each value of this Service label in a namespace on its own.
        "perLabel" => per_label: Option<Name> = None,
    }
}

section! {
    struct PoolSettings {
        /// A name that no other pool has.
        "name" => name: Name,
        /// CIDRs, ranges and single addresses of both families. 0.0.0.0 and :: mean DHCP.
        "addresses" => addresses: Addresses,
        /// Addresses that are never assigned or granted, from any pool.
        "exclude" => exclude: Entries = Entries::default(),
        /// From namespace/name to the addresses in this pool that are kept for that Service.
        "reservations" => reservations: AddressesByOwner = AddressesByOwner::new(),
        /// The namespaces that may use the pool.
        "namespaces" => namespaces: Vec<Name> = Vec::new(),
        /// Namespaces with these labels may use the pool too.
        "namespaceSelector" => namespace_selector: Option<Selector> = None,
        /// Only Services with these labels may use the pool.
        "serviceSelector" => service_selector: Option<Selector> = None,
        /// Pools with a higher priority are used first. Default: 0.
        "priority" => priority: i64 = 0,
        /// If false, the pool is only for a Service that asks for it or for an address in it. Default: true.
        "autoAssign" => auto_assign: bool = true,
        /// Holders stay, and nothing new is given from this pool. Default: false.
        "draining" => draining: bool = false,
        /// Do not assign the first and last address of an IPv4 CIDR. Default: false.
        "skipEnds" => skip_ends: bool = false,
        /// Assign IPv4 addresses that end in .0 or .255. Default: false.
        "allowZeroAnd255" => allow_zero_and_255: bool = false,
        /// The network interface for kube-vip to announce on.
        "interface" => interface: String = String::new(),
        /// When Services may hold one address. Default: key.
        "sharing" => sharing: Sharing = Sharing::Key,
        /// A limit on the addresses that one tenant takes from this pool.
        "quota" => quota: Option<QuotaSettings> = None,
    }
}

/// An item of `pools`.
struct Entry {
    pool: Pool,
    reservations: AddressesByOwner,
}

impl Setting for Entry {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        let before = reader.mistakes.len();
        let settings = PoolSettings::read(value, reader)?;
        let mut pool = Pool {
            excluded: settings.exclude.set(),
            scope: Scope {
                namespaces: settings.namespaces.into_iter().map(|name| name.0).collect(),
                namespace_selector: settings.namespace_selector,
                service_selector: settings.service_selector,
            },
            priority: settings.priority,
            auto_assign: settings.auto_assign,
            draining: settings.draining,
            allow_zero_and_255: settings.allow_zero_and_255,
            interface: Some(settings.interface).filter(|name| !name.is_empty()),
            sharing: settings.sharing,
            quota: settings.quota.map(|quota| Quota {
                max: quota.max,
                per_namespace_label: quota.per_namespace_label.map(|key| key.0),
                per_label: quota.per_label.map(|key| key.0),
            }),
            ..settings.addresses.0.pool(settings.name.0, settings.skip_ends)
        };
        pool.cidrs_with_host_bits.extend(settings.exclude.with_host_bits());
        // With a mistyped address list, every reservation would seem to lie outside it.
        if reader.mistakes[before..].iter().all(|mistake| !mistake.path.contains(".addresses")) {
            reader.at("reservations", |reader| report_strays(&pool, &settings.reservations, reader));
        }
        Some(Self { pool, reservations: settings.reservations })
    }

    fn schema() -> Value {
        PoolSettings::schema()
    }
}

fn report_strays(pool: &Pool, reservations: &AddressesByOwner, reader: &mut Reader) {
    for (owner, addresses) in reservations {
        for address in addresses.iter().filter(|address| !pool.addresses.contains(**address)) {
            reader.at(&owner.to_string(), |reader| reader.report(format_args!("{address} is not in this pool")));
        }
    }
}

impl Setting for Pools {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        if let Some(count) = value.as_array().map(Vec::len).filter(|count| *count > MAX_POOLS) {
            return reader.refuse(format_args!("{count} pools, but the limit is {MAX_POOLS}"));
        }
        let (mut list, mut table) = (Vec::new(), Reservations::default());
        for Entry { pool, reservations } in Vec::read(value, reader)? {
            for (owner, addresses) in &reservations {
                for &address in addresses {
                    table.add(owner, Reservation { address, pool: Some(pool.name.clone()) });
                }
            }
            list.push(pool);
        }
        let mut names = BTreeSet::new();
        for pool in list.iter().filter(|pool| !pool.name.is_empty() && !names.insert(&pool.name)) {
            reader.report(format_args!("two pools are named {}", quoted(&pool.name)));
        }
        let pools = Self::new(list, table, None);
        for (address, owner) in pools.reservations.iter().filter(|(address, _)| pools.excluded.contains(*address)) {
            reader.report(format_args!("{address} is both excluded and reserved for {owner}"));
        }
        Some(pools)
    }

    fn schema() -> Value {
        Vec::<Entry>::schema()
    }
}
