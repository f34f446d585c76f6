//! A node's addresses. None of them is routed anywhere: the only neighbours are network namespaces on a bridge.

use std::process::Command;

use crate::{Output, run};

/// The addresses of one family.
#[derive(Clone, Copy)]
pub struct Network {
    pub node: &'static str,
    pub client: &'static str,
    /// The prefix length of the link between the two, on which the pool lies too.
    pub prefix: u8,
    pub pool: &'static str,
    pub pods: &'static str,
    pub services: &'static str,
    /// The ClusterIP of `default/kubernetes`.
    pub api_service: &'static str,
}

impl Network {
    pub const IPV4: Self = Self {
        node: "192.0.2.1",
        client: "192.0.2.2",
        prefix: 24,
        pool: "192.0.2.200-192.0.2.250",
        pods: "198.18.0.0/24",
        services: "198.19.0.0/16",
        api_service: "198.19.0.1",
    };

    pub const IPV6: Self = Self {
        node: "2001:db8::1",
        client: "2001:db8::2",
        prefix: 64,
        pool: "2001:db8::200-2001:db8::250",
        pods: "2001:db8:1::/64",
        services: "2001:db8:2::/108",
        api_service: "2001:db8:2::1",
    };

    /// The node's interface: a bridge, to which the other machines are plugged.
    pub const INTERFACE: &str = "lan";
    pub const NODE_MAC: &str = "00:00:5e:00:53:01";

    pub(crate) fn set_up(networks: &[Self]) {
        // These belong to this network namespace alone.
        for (setting, value) in
            [("ipv4/ip_forward", "1"), ("ipv6/conf/all/forwarding", "1"), ("ipv6/conf/default/accept_dad", "0")]
        {
            std::fs::write(format!("/proc/sys/net/{setting}"), value).unwrap();
        }
        Self::ip(&format!("link add {} up address {} type bridge mcast_snooping 0", Self::INTERFACE, Self::NODE_MAC));
        Self::plug_in("client", "00:00:5e:00:53:02");
        for Self { node, client, prefix, services, .. } in networks {
            let at_once = if node.contains(':') { " nodad" } else { "" };
            Self::ip(&format!("address add {node}/{prefix} dev {}{at_once}", Self::INTERFACE));
            Self::ip(&format!("-n client address add {client}/{prefix} dev eth0{at_once}"));
            // kube-proxy rewrites a ClusterIP only after the kernel has found some route to it.
            Self::ip(&format!("route add {services} dev {}", Self::INTERFACE));
        }
    }

    /// Makes a network namespace `name`, whose `eth0` is on the bridge.
    pub fn plug_in(name: &str, mac: &str) {
        Self::ip(&format!("netns add {name}"));
        Self::ip(&format!("link add to-{name} up master {} type veth peer name eth0 netns {name}", Self::INTERFACE));
        Self::ip(&format!("-n {name} link set eth0 up address {mac}"));
    }

    pub fn ip(arguments: &str) -> String {
        run(Command::new("ip").args(arguments.split(' ')), "").ok()
    }

    /// A command that runs at the other end of the link.
    pub fn as_client(program: &std::path::Path) -> Command {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", "client"]).arg(program);
        command
    }

    /// Has the client fetch the greeting of `vipam-probe serve`.
    pub fn probe(address: &str, port: u16) -> Output {
        run(Self::as_client(&crate::binary("vipam-probe")).args(["connect", address, &port.to_string()]), "")
    }
}
