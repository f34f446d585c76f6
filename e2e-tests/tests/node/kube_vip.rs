//! kube-vip announces what vipam gives out. `KUBE_VIP` may name several builds, separated by colons.

use vipam_e2e::{Network, Node, addresses, eventually, has_status, isolated};

use crate::workloads::{backend, in_front_of, kube_vip, reaches, scale};
use crate::{install_webhook, load_image, required, settings};

#[test]
fn a_client_reaches_a_pod_through_its_address() {
    isolated(|| {
        let node = Node::start(&[Network::IPV4, Network::IPV6]);
        load_image(&node);
        install_webhook(&node, &settings(&node), "webhook: {replicas: 1}");
        ["web", "ssh"].into_iter().for_each(|name| backend(&node, name));
        for program in std::env::split_paths(&required("KUBE_VIP")) {
            let version = kube_vip(&node, &program);
            announces(&node);
            never_needs_the_policy(&node);
            println!("seen: kube-vip {version} announced every case, never exited and never needed the policy");
            node.kubectl("delete service plain dual one two moved", "").ok();
            node.kubectl(
                "delete -n kube-system deployment,serviceaccount,clusterrolebinding kube-vip --cascade=foreground",
                "",
            )
            .ok();
        }
    });
}

fn announces(node: &Node) {
    let create = |backend, name, port, patch| {
        let service = node.api.create(&in_front_of(backend, name, port, patch)).ok();
        reaches(&service, backend);
        eventually("it has its status", || {
            has_status(&node.api.service(&format!("default/{name}")).ok()).then_some(())
        });
        service
    };
    create("web", "plain", 80, "");
    let dual = create("web", "dual", 80, "spec: {ipFamilyPolicy: RequireDualStack}");
    assert_eq!(addresses(&dual).split(',').count(), 2);

    let key = "metadata: {annotations: {vipam.io/sharing-key: edge}}";
    let (one, two) = (create("web", "one", 80, key), create("ssh", "two", 22, key));
    assert_eq!(addresses(&one), addresses(&two));
    reaches(&one, "web");

    // It has a lease name of vipam's, on which some releases of kube-vip exit once its traffic is Local.
    let first = create("web", "moved", 80, "metadata: {annotations: {vipam.io/sharing-key: alone}}");
    let local = node.api.patch("default/moved", "spec: {externalTrafficPolicy: Local}").ok();
    let own_lease = "/apis/coordination.k8s.io/v1/namespaces/default/leases/kubevip-moved";
    eventually("it is elected for anew", || {
        (node.api.get(own_lease).body["spec"]["holderIdentity"] == "node").then_some(())
    });
    reaches(&local, "web");
    let old = addresses(&first);
    let moved =
        node.api.patch("default/moved", &format!("metadata: {{annotations: {{vipam.io/reassign: {old}}}}}")).ok();
    assert_ne!(addresses(&moved), old);
    reaches(&moved, "web");
    eventually("the old address is given up", || (Network::probe(&old, 80).code != Some(0)).then_some(()));
    node.vipam("doctor", "").exits(0);
}

fn never_needs_the_policy(node: &Node) {
    let has_not_stumbled = || {
        let restarts =
            "get pods -n kube-system -l app=kube-vip -o jsonpath={.items[*].status.containerStatuses[0].restartCount}";
        assert_eq!(node.kubectl(restarts, "").ok(), "0");
        let log = node.kubectl("logs -n kube-system deployment/kube-vip", "").ok();
        assert!(!log.contains("webhook"), "{log}");
    };
    has_not_stumbled();
    let reviews = node.kubectl("logs -n vipam deployment/vipam-webhook", "").ok();
    assert!(
        reviews.contains(r#""user":"admin""#) && !reviews.contains("serviceaccount:kube-system:kube-vip"),
        "{reviews}"
    );

    scale(node, "kube-system", "kube-vip", 0);
    scale(node, "vipam", "vipam-webhook", 0);
    node.api.patch("default/plain", "metadata: {annotations: {kube-vip.io/vipHost: null}}").ok();
    node.api.patch("default/plain/status", "status: {loadBalancer: {ingress: null}}").ok();
    scale(node, "kube-system", "kube-vip", 1);
    eventually("it is announced again", || has_status(&node.api.service("default/plain").ok()).then_some(()));
    reaches(&node.api.service("default/plain").ok(), "web");
    has_not_stumbled();
    scale(node, "vipam", "vipam-webhook", 1);
    node.wait_until_policy_answers();
}
