//! Three real kube-vips on one bridge, each in a network namespace of its own, electing for each Service.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use vipam_e2e::{
    ControlPlane, HostKind, Lab, Network, Process, addresses, binary, eventually, in_parallel, isolated, load_balancer,
};

use crate::required;

const NODES: [&str; 3] = ["n1", "n2", "n3"];
const SETTINGS: &str = "{pools: [{name: lan, addresses: 192.0.2.200-192.0.2.250}],
    reservations: {a/r1: 192.0.2.201, a/r2: 192.0.2.201, a/s1: 192.0.2.202, b/s2: 192.0.2.202}}";

struct Lan {
    /// Each node's kube-vip, and a server that greets with the node's name.
    nodes: Vec<[Process; 2]>,
    lab: Lab,
}

impl Lan {
    fn start() -> Self {
        let Network { node: server, services, .. } = Network::IPV4;
        Network::ip("link add lan up type bridge");
        Network::ip(&format!("address add {server}/24 dev lan"));
        for (number, host) in (2..).zip(["client"].into_iter().chain(NODES)) {
            Network::plug_in(host, &format!("00:00:5e:00:53:0{number}"));
            Network::ip(&format!("-n {host} address add 192.0.2.{number}/24 dev eth0"));
        }
        // With this etcd, the cache cannot start a watch at the newest version, as kube-vip asks it to.
        let flags = [
            "--bind-address=::",
            &format!("--advertise-address={server}"),
            &format!("--service-cluster-ip-range={services}"),
            "--watch-cache=false",
        ];
        let lab = Lab::install(ControlPlane::start_with(1, &flags.map(String::from)), HostKind::webhook(""), SETTINGS);
        ["a", "b"].into_iter().for_each(|namespace| lab.api.create_namespace(namespace, json!({})));
        fs::create_dir(lab.path(".kube")).unwrap();
        lab.write(".kube/config", &fs::read_to_string(&lab.kubeconfig).unwrap().replace("127.0.0.1", server));
        let program = std::env::split_paths(&required("KUBE_VIP")).next().unwrap();
        let nodes = NODES.map(|node| {
            let inside = || {
                let mut command = lab.command("ip");
                command.args(["netns", "exec", node]);
                command
            };
            let (mut kube_vip, mut greeter) = (inside(), inside());
            kube_vip.arg(&program).arg("manager").env_remove("KUBECONFIG").env("HOME", lab.path("")).envs([
                ("vip_arp", "true"),
                ("vip_interface", "eth0"),
                ("vip_subnet", "32"),
                ("vip_nodename", node),
                ("svc_enable", "true"),
                ("svc_election", "true"),
            ]);
            greeter.arg(binary("vipam-probe")).args(["serve", node]);
            [("kube-vip", kube_vip), ("greeter", greeter)]
                .map(|(what, command)| Process::spawn(command, &lab.path(&format!("{what}-{node}.log"))))
        });
        Self { nodes: nodes.into(), lab }
    }

    /// Creates them at the same instant, each on a port of its own and with a ready endpoint. Returns their address.
    fn create(&self, sharers: &[&str], annotations: &str) -> String {
        let created = in_parallel(sharers.len(), sharers.len(), |index| {
            let key = sharers[index];
            let (namespace, name) = key.split_once('/').unwrap();
            let slice = json!({
                "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}}, "addressType": "IPv4",
                "endpoints": [{"addresses": ["198.18.0.9"], "conditions": {"ready": true}}], "ports": [{"port": 8080}],
            });
            self.lab.api.post(&format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"), &slice).ok();
            let patch =
                format!("metadata: {{annotations: {{{annotations}}}}}, spec: {{ports: [{{port: {}}}]}}", 80 + index);
            addresses(&self.lab.api.create(&load_balancer(key, &patch)).ok())
        });
        assert!(created.iter().all(|address| *address == created[0]), "{created:?}");
        created[0].clone()
    }

    /// The nodes that are up and have `address`.
    fn holders(&self, address: &str) -> Vec<&'static str> {
        NODES
            .into_iter()
            .filter(|node| Network::ip(&format!("-n {node} address show up")).contains(&format!(" {address}/")))
            .collect()
    }

    /// Waits until one node answers at `address` and has taken on all `sharers`, and sees that this lasts.
    #[track_caller]
    fn announcer(&self, address: &str, sharers: &[&str]) -> &'static str {
        let host = |key: &&str| self.lab.api.service(key).ok()["metadata"]["annotations"]["kube-vip.io/vipHost"].take();
        let node = eventually(&format!("one node announces {sharers:?}"), || {
            let [node] = self.holders(address)[..] else { return None };
            let hosts: Vec<Value> = sharers.iter().map(host).collect();
            (hosts.iter().all(|host| host == node) && Network::probe(address, 8080).stdout == node).then_some(node)
        });
        sleep(Duration::from_secs(2));
        assert_eq!(self.holders(address), [node], "{sharers:?}");
        node
    }

    /// As when the machine dies. A kube-vip that is killed alone leaves its addresses on the interface.
    fn kill(&mut self, node: &str) {
        self.nodes[NODES.iter().position(|each| *each == node).unwrap()][0].kill();
        Network::ip(&format!("-n {node} link set eth0 down"));
    }
}

#[test]
fn one_node_answers_for_all_sharers_and_another_takes_over() {
    isolated(|| {
        let mut lan = Lan::start();
        let groups = [(["a/k1", "a/k2"], "vipam.io/sharing-key: near"), (["a/r1", "a/r2"], ""), (["a/s1", "b/s2"], "")];
        let mut groups = Vec::from(groups.map(|(sharers, annotations)| (lan.create(&sharers, annotations), sharers)));
        let far = "vipam.io/sharing-key: far, vipam.io/share-with: 'a,b'";
        lan.create(&["a/f1"], far);
        lan.lab.api.patch("a/f1", "spec: {ports: [{port: 79}]}").ok();
        groups.push((lan.create(&["b/f2"], far), ["a/f1", "b/f2"]));

        for round in 0..3 {
            let announcers: Vec<_> = groups.iter().map(|(address, sharers)| lan.announcer(address, sharers)).collect();
            println!("seen: after {round} deaths, the four shared addresses are on {announcers:?}");
            if round < 2 {
                lan.kill(announcers[round * 2]);
            }
        }
    });
}

#[test]
fn a_renamed_service_is_announced_and_fails_over() {
    isolated(|| {
        let mut lan = Lan::start();
        let address = lan.create(&["a/old"], "");
        lan.announcer(&address, &["a/old"]);
        assert_eq!(lan.create(&["a/new"], "vipam.io/replaces: old"), address);
        eventually("it has its status", || vipam_e2e::has_status(&lan.lab.api.service("a/new").ok()).then_some(()));
        lan.lab.api.delete("a/old").ok();
        sleep(Duration::from_secs(3));
        let node = lan.announcer(&address, &["a/new"]);
        lan.kill(node);
        lan.announcer(&address, &["a/new"]);
    });
}

#[test]
fn a_change_of_type_warns_that_the_address_may_still_be_announced() {
    isolated(|| {
        let lan = Lan::start();
        let address = lan.create(&["a/web"], "");
        let node = lan.announcer(&address, &["a/web"]);
        eventually("it has its status", || vipam_e2e::has_status(&lan.lab.api.service("a/web").ok()).then_some(()));
        let patch = r#"patch service -n a web -p {"spec":{"type":"ClusterIP"}}"#;
        lan.lab.kubectl(patch, "").says(&format!("goes on announcing {address}")).ok();
        sleep(Duration::from_secs(10));
        println!(
            "seen: ten seconds after {node} was to stop announcing, the address is on {:?}",
            lan.holders(&address)
        );
    });
}
