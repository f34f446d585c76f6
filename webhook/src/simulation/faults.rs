//! What goes wrong in a schedule.

use std::time::Duration;

use super::replica::Replica;
use super::scale::up_to;
use super::server::{LEASE, LEASES, Trouble};
use super::world::World;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Network,
    /// A new replica takes its place, and may start in trouble.
    ReplicaKilled,
    /// The server refuses everything for a moment afterwards.
    ApiServerRestarted,
    LeaseGarbled,
    LeaseDeleted,
    NewEtcd,
}

use Fault::*;

/// The faults that come together. A deleted Lease leaves no trace but in the replicas' memory, so it does not come
/// with the faults that take that away.
pub const DAYS: [&[Fault]; 4] = [
    &[Network, ReplicaKilled, ApiServerRestarted],
    &[Network, ReplicaKilled, LeaseGarbled],
    &[Network, LeaseDeleted, LeaseGarbled],
    &[Network, ReplicaKilled, NewEtcd],
];

/// Less than it takes for a refusal to count as a missing right, even if several follow each other.
const LONGEST_TROUBLE_MS: u64 = 4_000;

fn any_trouble() -> Trouble {
    use Trouble::*;
    let troubles = [Answers(403), Answers(404), Answers(429), Answers(500), RefusesLease, Silent, Mute, Lagging];
    fastrand::choice(troubles).unwrap()
}

impl Fault {
    pub fn strike(self, world: &World) {
        tracing::debug!(fault = ?self);
        match self {
            Network => world.any_replica().link.suffer(any_trouble(), up_to(LONGEST_TROUBLE_MS)),
            ReplicaKilled => {
                let link = world.new_link();
                link.suffer(any_trouble(), up_to(LONGEST_TROUBLE_MS));
                let mut replicas = world.replicas();
                let index = fastrand::usize(..replicas.len());
                let killed = std::mem::replace(&mut replicas[index], Replica::start(link));
                killed.link.suffer(Trouble::Silent, Duration::from_secs(3_600));
            }
            ApiServerRestarted => {
                world.etcd().restart();
                for replica in world.replicas().iter() {
                    let trouble = fastrand::choice([Trouble::Answers(403), Trouble::RefusesLease]).unwrap();
                    replica.link.suffer(trouble, up_to(LONGEST_TROUBLE_MS));
                }
            }
            LeaseGarbled => {
                let mut etcd = world.etcd();
                if let Some(mut lease) = etcd.get(LEASES, LEASE).cloned() {
                    lease["metadata"]["annotations"]["vipam.io/claims"] = "{".into();
                    etcd.put(LEASES, LEASE, lease);
                }
            }
            LeaseDeleted => world.etcd().delete(LEASES, LEASE),
            NewEtcd => world.etcd().renumber(),
        }
    }
}
