//! The four rules, in the shapes that people meet. `tests/model/manifests.rs` plays random ones.

use serde_json::{Value, json};
use vipam::names::*;

use crate::support::{Manifest, Tool, World, lb};

const METALLB: &str = "metallb.io/loadBalancerIPs";

fn world(keys: &str) -> World {
    World::new(&format!(
        "{{order: ascending, {keys} pools: [{{name: lan, addresses: [192.0.2.10-192.0.2.19, '2001:db8::/124']}},
          {{name: public, addresses: 203.0.113.10-203.0.113.19, autoAssign: false}}]}}"
    ))
}

fn web() -> Manifest {
    lb("a/web")
}

fn gateway(address: &str) -> Manifest {
    web().spec(&format!("externalIPs: [{address}]"))
}

/// Applies each manifest twice, with each of `tools`, and expects the addresses beside it.
#[track_caller]
fn play(tools: &[Tool], start: &World, history: &[(Manifest, &str)]) {
    for tool in tools {
        let mut world = start.clone();
        let mut release = tool.release();
        for (manifest, addresses) in history {
            println!("{tool:?}: {}", manifest.0);
            (0..2).for_each(|_| _ = release.apply(&mut world, manifest).gets(addresses));
        }
    }
}

#[test]
fn a_rollback_from_the_annotation_to_the_field_works() {
    let field = (web().field("192.0.2.11"), "192.0.2.11");
    play(&Tool::ALL, &world(""), &[field.clone(), (web().ips("192.0.2.12"), "192.0.2.12"), field]);
}

#[test]
fn what_vipam_put_back_is_no_reason_to_deny() {
    let both = web().ips("192.0.2.11").field("192.0.2.11").annotate(LEASE, "mine");
    let last = web().annotate(METALLB, "192.0.2.12").spec("externalTrafficPolicy: Local");
    let mut world = world("");
    world.create(both.clone());
    world.replace(web()).gets("192.0.2.11").annotated(LEASE, Some("mine"));
    let patched = world.patch("a/web", |web| web.annotate(METALLB, "192.0.2.12").spec("externalTrafficPolicy: Local"));
    patched.gets("192.0.2.12").field(None).annotated(LEASE, None);
    play(&Tool::ALL, &self::world(""), &[(both, "192.0.2.11"), (web(), "192.0.2.11"), (last, "192.0.2.12")]);
}

#[test]
fn an_annotation_beside_the_old_field_wins_every_time_and_says_so() {
    let mut world = world("");
    world.create(web().field("192.0.2.11"));
    let both = web().ips("192.0.2.12").field("192.0.2.11");
    (0..2).for_each(|_| _ = world.replace(both.clone()).gets("192.0.2.12").field(None).warns("192.0.2.11"));
    world.replace(both.field("192.0.2.13")).denied("is not among");
}

#[test]
fn a_request_that_was_overruled_comes_into_force_when_the_other_goes() {
    for first in [web().annotate(METALLB, "192.0.2.11"), gateway("192.0.2.11")] {
        let second = (first.clone().ips("192.0.2.12"), "192.0.2.12");
        play(&Tool::ALL, &world(""), &[second.clone(), (first.clone(), "192.0.2.11"), second]);
    }
}

#[test]
fn a_request_that_a_migrated_service_had_all_along_moves_nothing() {
    let manifest = gateway("192.0.2.12").annotate(METALLB, "192.0.2.13");
    let migrated = manifest.clone().ips("192.0.2.15").field("192.0.2.15").label("implementation", "kube-vip");
    play(&Tool::ALL, &world("").with([migrated]), &[(manifest.ports("80 443"), "192.0.2.15")]);
}

#[test]
fn a_migrated_service_follows_its_manifest_to_another_pool_or_address() {
    let by_provider = web().ips("192.0.2.15").field("192.0.2.15").label("implementation", "kube-vip");
    for migrated in [by_provider, web().status("192.0.2.15")] {
        let world = world("").with([migrated]);
        play(&Tool::ALL, &world, &[(web().annotate(POOL, "public"), "203.0.113.10")]);
        play(&Tool::ALL, &world, &[(web().annotate(METALLB, "192.0.2.12"), "192.0.2.12")]);
    }
}

#[test]
fn a_manifest_that_names_its_assigned_address_can_go_dual_stack() {
    for policy in ["PreferDualStack", "RequireDualStack"] {
        let dual = web().ips("192.0.2.10").families(policy);
        play(&Tool::ALL, &world(""), &[(web(), "192.0.2.10"), (dual, "192.0.2.10,2001:db8::")]);
    }
}

#[test]
fn cutting_the_annotation_of_a_dual_stack_service_short_drops_the_rest() {
    let dual = web().families("PreferDualStack");
    play(&Tool::ALL, &world(""), &[(dual.clone(), "192.0.2.10,2001:db8::"), (dual.ips("192.0.2.10"), "192.0.2.10")]);
}

#[test]
fn writing_the_assigned_address_into_the_manifest_pins_it() {
    for pinned in [web().ips("192.0.2.10"), web().field("192.0.2.10"), web().annotate(METALLB, "192.0.2.10")] {
        for tool in [Tool::ServerSide, Tool::ClientSide, Tool::Replace] {
            let mut world = world("");
            let mut release = tool.release();
            release.apply(&mut world, &web());
            assert!(!world.is_pinned("a/web", "192.0.2.10"));
            let is_assigned = release.apply(&mut world, &pinned).service.annotation(ASSIGNED) == Some("192.0.2.10");
            assert!(if tool == Tool::Replace { !is_assigned } else { world.is_pinned("a/web", "192.0.2.10") });
            release.apply(&mut world, &pinned.clone().annotate(POOL, "public")).denied("is not in the pool");
        }
    }
}

#[test]
fn an_export_pins_nothing() {
    for tool in Tool::ALL {
        let mut world = world("");
        tool.release().apply(&mut world, &web().exported("192.0.2.15")).marked(Some("192.0.2.15"));
        assert!(!world.is_pinned("a/web", "192.0.2.15"));
    }
}

#[test]
fn a_trace_that_cannot_be_read_counts_as_none() {
    let mut world = world("");
    world.create(web());
    let garbled = |web: Manifest| {
        let metadata = json!({"managedFields": [{"fieldsV1": 7}], "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{"}});
        web.merge(json!({"metadata": metadata}))
    };
    world.patch("a/web", |web| garbled(web).field("192.0.2.12")).gets("192.0.2.12");
}

#[test]
fn where_helm_3_hides_the_annotation_it_wins_on_the_second_upgrade_with_a_warning() {
    let mut world = world("");
    let mut release = Tool::Helm3.release();
    release.apply(&mut world, &web());
    let both = web().ips("192.0.2.10").annotate(METALLB, "192.0.2.19");
    release.apply(&mut world, &both).gets("192.0.2.19");
    release.apply(&mut world, &both).gets("192.0.2.10").warns("comes first");
    release.apply(&mut world, &both).untouched();
}

#[test]
fn a_gateways_address_follows_its_edits() {
    let history = [
        (gateway("192.0.2.11"), "192.0.2.11"),
        (gateway("192.0.2.12"), "192.0.2.12"),
        (web(), "192.0.2.12"),
        (gateway("192.0.2.13"), "192.0.2.13"),
        (web().annotate(POOL, "public"), "203.0.113.10"),
        (gateway("192.0.2.13"), "192.0.2.13"),
    ];
    play(&Tool::ALL, &world(""), &history);
}

#[test]
fn any_other_new_external_ip_moves_nothing_and_is_warned_of() {
    let mut world = world("").with([lb("a/adopted").status("192.0.2.15")]);
    world.create(web());
    world.create(lb("a/pinned").ips("192.0.2.16"));
    for (key, own, entry) in [
        ("a/web", "192.0.2.10", "192.0.2.11"),
        ("a/adopted", "192.0.2.15", "192.0.2.12"),
        ("a/pinned", "192.0.2.16", "198.18.0.1"),
    ] {
        let added = world.patch(key, |service| service.spec(&format!("externalIPs: [{entry}]")));
        added.gets(own).warns(&format!("does not announce {entry}"));
        world.patch(key, |service| service.ports("81")).quietly();
    }
}

#[test]
fn reassign_covers_every_way_to_name_an_address_and_changes_nothing_the_second_time() {
    let world = world("onConflict: reassign,").with([lb("b/holder").ips("192.0.2.10")]);
    for manifest in [web().ips("192.0.2.10"), web().field("192.0.2.10"), gateway("192.0.2.10")] {
        let mut world = world.clone();
        for _ in 0..2 {
            let outcome = world.replace(manifest.clone());
            outcome.gets("192.0.2.11").field(Some("192.0.2.11")).warns("held by b/holder");
            assert_eq!(outcome.service.0["spec"]["externalIPs"], Value::Null);
        }
    }
}

#[test]
fn an_export_with_an_inherited_lease_can_go_local_again_and_again() {
    let sharer = |key, port| lb(key).ips("192.0.2.10").ports(port).spec("selector: {app: dns}");
    let mut world = world("").with([sharer("a/tcp", "53")]);
    let export = world.create(sharer("a/udp", "53/UDP")).annotated(LEASE, Some("kubevip-tcp")).service.clone();
    let export = export.spec("externalTrafficPolicy: Local");
    (0..2).for_each(|_| _ = world.replace(export.clone()).annotated(LEASE, None));
    world.delete("a/udp");
    (0..2).for_each(|_| _ = world.replace(export.clone()).annotated(LEASE, None));
}

/// As kube-vip-cloud-provider leaves a Service whose owner named no address.
fn by_provider(manifest: Manifest) -> Manifest {
    let owner = json!({"manager": "kube-vip-cloud-provider", "operation": "Update", "fieldsV1": {"f:spec": {"f:loadBalancerIP": {}}}});
    let served = manifest.ips("192.0.2.15").field("192.0.2.15").label("implementation", "kube-vip");
    served.merge(json!({"metadata": {"managedFields": [owner]}}))
}

#[test]
fn an_address_that_nobody_asked_for_never_gives_way_to_an_external_ip() {
    let migrated = world("").with([by_provider(web())]);
    play(&Tool::ALL, &migrated, &[(gateway("192.0.2.11"), "192.0.2.15")]);
    play(&Tool::ALL, &migrated, &[(web(), "192.0.2.15"), (gateway("192.0.2.11"), "192.0.2.15")]);
    let mut pinned = world("").with([web().exported("192.0.2.15").label("implementation", "kube-vip")]);
    pinned.clone().patch("a/web", |web| web.spec("loadBalancerIP: null, externalIPs: [192.0.2.11]")).gets("192.0.2.15");
    pinned.patch("a/web", |web| web.annotate(ASSIGNED, ""));
    for mut world in [migrated, pinned] {
        world.patch("a/web", |web| web.spec("externalIPs: [192.0.2.11]")).gets("192.0.2.15");
        world.replace(gateway("192.0.2.11")).gets("192.0.2.15");
    }
}

#[test]
fn a_pool_is_followed_from_outside_the_pools_and_with_fewer_families() {
    let public = |web: Manifest| web.annotate(POOL, "public");
    world("").with([by_provider(web())]).patch("a/web", public).gets("203.0.113.10");
    world("").with([web().status("198.51.100.1")]).patch("a/web", public).gets("203.0.113.10").quietly();
    let mut world = world("");
    world.create(web().families("PreferDualStack"));
    world.patch("a/web", public).gets("203.0.113.10").warns("no pool offers IPv6");
}

#[test]
fn an_annotation_with_one_of_two_copied_addresses_drops_the_other() {
    let history = [
        (gateway("192.0.2.15"), "192.0.2.15"),
        (gateway("192.0.2.15, 192.0.2.16"), "192.0.2.15,192.0.2.16"),
        (web().ips("192.0.2.15"), "192.0.2.15"),
    ];
    play(&Tool::ALL, &world(""), &history);
}

#[test]
fn what_an_earlier_release_put_back_or_removed_is_no_reason_to_deny() {
    let put_back = web().ips("192.0.2.11").label("implementation", "kube-vip");
    for stored in [put_back.clone(), put_back.clone().annotate(ASSIGNED, "")] {
        let tools = [Tool::ServerSide, Tool::ClientSide, Tool::Helm3];
        play(&tools, &world("").with([stored]), &[(web().field("192.0.2.12"), "192.0.2.12")]);
    }
    let both = web().ips("192.0.2.11").field("192.0.2.10");
    let removed = put_back.annotate("kubectl.kubernetes.io/last-applied-configuration", both.0.to_string());
    play(&[Tool::ClientSide], &world("").with([removed]), &[(both, "192.0.2.11")]);
}
