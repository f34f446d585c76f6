//! MetalLB's controller, as a peer.

use serde_json::json;
use vipam_e2e::{Api, ControlPlane, Process, eventually, free_port};

use crate::workload::{POOL, new_service};

/// `None` unless `METALLB_CONTROLLER` names the binary.
pub fn start(plane: &ControlPlane) -> Option<Process> {
    let Some(binary) = std::env::var_os("METALLB_CONTROLLER").filter(|path| !path.is_empty()) else {
        println!("NOT MEASURED: MetalLB. Set METALLB_CONTROLLER to its controller binary.");
        return None;
    };
    plane.stand_in_crd("metallb.io/v1beta2,v1beta1", "BGPPeer", "bgppeers", "Namespaced");
    for (kind, plural) in [
        ("IPAddressPool", "ipaddresspools"),
        ("BFDProfile", "bfdprofiles"),
        ("BGPAdvertisement", "bgpadvertisements"),
        ("L2Advertisement", "l2advertisements"),
        ("Community", "communities"),
        ("ServiceBGPStatus", "servicebgpstatuses"),
        ("ServiceL2Status", "servicel2statuses"),
        ("ConfigurationState", "configurationstates"),
    ] {
        plane.stand_in_crd("metallb.io/v1beta1", kind, plural, "Namespaced");
    }
    let pool = json!({"apiVersion": "metallb.io/v1beta1", "kind": "IPAddressPool", "metadata": {"name": "lan"}, "spec": {"addresses": [POOL]}});
    plane.api.post("/apis/metallb.io/v1beta1/namespaces/default/ipaddresspools", &pool).ok();

    // It looks its own Pod up, and a Pod needs a ServiceAccount.
    plane.kubectl("create serviceaccount default", "").ok();
    plane.kubectl("run controller --image=example.com/never-pulled", "").ok();
    let mut command = plane.command(binary);
    command.args([
        "--namespace=default",
        "--pod-name=controller",
        "--webhook-mode=disabled",
        &format!("--port={}", free_port()),
    ]);
    let mut controller = Process::spawn(command, &plane.path("metallb.log"));
    plane.api.create(&new_service("default", "first")).ok();
    controller.wait_until("MetalLB serves", || has_address(&plane.api.service("default/first").body));
    plane.api.delete("default/first").ok();
    Some(controller)
}

fn has_address(service: &serde_json::Value) -> bool {
    service["status"]["loadBalancer"]["ingress"][0]["ip"].is_string()
}

/// Polls the last Service before it lists them all, so that waiting takes little from the controller.
pub fn wait_for_addresses(api: &Api, count: usize) {
    eventually("MetalLB reaches the last", || {
        has_address(&api.service(&format!("default/burst-{}", count - 1)).body).then_some(())
    });
    eventually("MetalLB has served all", || api.load_balancers().iter().all(has_address).then_some(()));
}
