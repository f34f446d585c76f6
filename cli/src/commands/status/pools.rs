//! How full the pools and the quotas are.

use serde::{Serialize, Serializer};
use vipam::{Family, QuotaUsage, Usage, joined};

use crate::print::table;

const BAR: u128 = 20;

#[derive(Serialize)]
pub struct PoolRow {
    name: String,
    family: Family,
    #[serde(serialize_with = "exactly")]
    size: u128,
    #[serde(serialize_with = "exactly")]
    used: u128,
    #[serde(serialize_with = "exactly")]
    free: u128,
    dhcp: bool,
    draining: bool,
}

/// As a string, because most JSON readers would round the size of an IPv6 pool.
fn exactly<S: Serializer>(count: &u128, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(count)
}

pub fn pool_row(usage: &Usage) -> PoolRow {
    let &Usage { family, size, used, free, dhcp, draining, .. } = usage;
    PoolRow { name: usage.pool.to_owned(), family, size, used, free, dhcp, draining }
}

pub fn pools_table(pools: &[PoolRow]) -> String {
    let cells = |pool: &PoolRow| {
        let usage = match pool.used + pool.free {
            _ if pool.draining => "draining".into(),
            _ if pool.dhcp => "DHCP".into(),
            0 => "nothing to assign".into(),
            capacity => {
                // Any use shows, and only a full pool fills the bar.
                let filled = (pool.used * BAR / capacity).max(pool.used.min(1)) as usize;
                format!("{}{} {}%", "█".repeat(filled), "░".repeat(BAR as usize - filled), pool.used * 100 / capacity)
            }
        };
        [
            pool.name.clone(),
            pool.family.to_string(),
            pool.size.to_string(),
            pool.used.to_string(),
            pool.free.to_string(),
            usage,
        ]
    };
    table(["POOL", "FAMILY", "SIZE", "USED", "FREE", "USAGE"], pools.iter().map(cells))
}

#[derive(Serialize)]
pub struct QuotaRow {
    pool: String,
    family: Family,
    /// For a team, all its namespaces with commas between them.
    namespace: String,
    /// `key=value`, for a quota with `perNamespaceLabel`.
    team: Option<String>,
    /// `key=value`, for a quota with `perLabel`.
    label: Option<String>,
    used: usize,
    max: usize,
}

pub fn quota_row(usage: &QuotaUsage) -> QuotaRow {
    let QuotaUsage { pool, family, namespaces, team, label, used, max } = usage.clone();
    QuotaRow { pool: pool.to_owned(), family, namespace: joined(namespaces, ","), team, label, used, max }
}

pub fn quotas_table(quotas: &[QuotaRow]) -> Option<String> {
    let cells = |row: &QuotaRow| {
        let (label, quota) = (joined(row.team.iter().chain(&row.label), ","), format!("{} of {}", row.used, row.max));
        [row.pool.clone(), row.family.to_string(), row.namespace.clone(), label, quota]
    };
    (!quotas.is_empty()).then(|| table(["POOL", "FAMILY", "NAMESPACE", "LABEL", "QUOTA"], quotas.iter().map(cells)))
}
