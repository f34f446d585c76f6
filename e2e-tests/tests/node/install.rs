//! From `make publish` to an address, on the webhook.

use std::time::Instant;

use vipam_e2e::{Network, Node, addresses, eventually, isolated, load_balancer};

use crate::registry::{Registry, from_readme};

const CHART: &str = "oci://registry.example.com/vipam/charts/vipam";

#[test]
fn the_published_chart_gives_an_address_under_helm_and_as_a_template() {
    isolated(|| {
        let node = Node::start(&[Network::IPV4]);
        let registry = Registry::start(&node);
        registry.publish();
        under_helm(&node, &registry);
        as_a_template(&node, &registry);
    });
}

fn under_helm(node: &Node, registry: &Registry) {
    let install = from_readme("helm install");
    registry.run(&install).exits(1).says("--set runtime=webhook");
    registry.run(&format!("{install} --set runtime=webhook")).ok();
    registry.run(&from_readme("helm test")).says("Succeeded").ok();
    assert!(addresses(&node.api.create(&load_balancer("default/web", "")).ok()).starts_with("192.0.2.2"));
    assert_eq!(node.kubectl("get serviceaccounts,roles -n vipam -o name", "").ok().matches("vipam-test").count(), 0);

    let settings = || node.kubectl("get configmap -n vipam vipam-settings -o jsonpath={.data}", "").ok();
    let before = settings();
    let upgrade = format!("helm upgrade vipam {CHART} -n vipam --reuse-values --set addresses=192.0.2.9-192.0.2.1");
    registry.run(&upgrade).exits(1).says("ends before it starts");
    assert_eq!(settings(), before);
    node.helm(&["uninstall", "vipam", "-n", "vipam", "--wait"], "").ok();
}

/// As Argo CD does, and under a name that no Service could have.
fn as_a_template(node: &Node, registry: &Registry) {
    let render = || {
        let values = "--set runtime=webhook,addresses=198.51.100.0/24,enabled=true";
        let text = registry.run(&format!("helm template 1.lb {CHART} -n vipam {values}")).ok();
        text[text.find("---").unwrap()..].to_owned()
    };
    let manifests = render();
    assert_eq!(render(), manifests);
    let answers = || {
        let is_served =
            || addresses(&node.api.dry_run(&load_balancer("default/new", "")).body).starts_with("198.51.100.");
        eventually("the webhook answers", || is_served().then_some(()));
    };
    let certificate = || node.kubectl("get secret -n vipam 1.lb-webhook-tls -o jsonpath={.data}", "").ok();

    node.kubectl("apply -f -", &manifests).ok();
    node.kubectl("rollout status -n vipam deployment/1.lb-webhook --timeout=4m", "").ok();
    answers();
    let first = certificate();
    node.kubectl("diff -f -", &manifests).ok();
    node.kubectl("apply --server-side --force-conflicts -f -", &manifests).ok();
    assert_eq!(certificate(), first);

    let blank = r#"[{"op":"remove","path":"/webhooks/0/clientConfig/caBundle"}]"#;
    let faults: [&dyn Fn(); 3] = [
        // That empties the Secret and the registration's authority, and fails for the Job.
        &|| _ = node.kubectl("replace -f -", &manifests),
        &|| _ = node.kubectl("delete secret -n vipam 1.lb-webhook-tls", "").ok(),
        &|| (),
    ];
    for fault in faults {
        fault();
        node.kubectl(&format!("patch mutatingwebhookconfiguration 1.lb-webhook --type=json -p {blank}"), "");
        let broken = Instant::now();
        let has_authority =
            || node.kubectl("get mutatingwebhookconfiguration 1.lb-webhook -o json", "").ok().contains("caBundle");
        eventually("it is mended", || has_authority().then_some(()));
        answers();
        println!("seen: mended in {:?}", broken.elapsed());
        assert_eq!(certificate(), first);
    }

    let adopt = "--take-ownership --force-conflicts --wait --set runtime=webhook,addresses=198.51.100.0/25";
    registry.run(&format!("helm install 1.lb {CHART} -n vipam {adopt}")).ok();
    answers();
    assert_eq!(certificate(), first);
}

#[test]
fn the_flat_layout_has_one_level_below_the_account() {
    isolated(|| {
        let node = Node::start(&[Network::IPV4]);
        let registry = Registry::start(&node);
        registry.publish_with("FLAT=true");
        let repositories = registry.run("oras repo ls registry.example.com").ok();
        assert_eq!(repositories, "vipam/vipam\nvipam/vipam-image\nvipam/vipam-policy\n");
        let values = registry.run("helm show values oci://registry.example.com/vipam/vipam").ok();
        assert!(values.contains("/vipam/vipam-policy:v") && values.contains("/vipam/vipam-image\n"), "{values}");
    });
}
