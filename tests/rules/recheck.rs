//! The second policy. The list of Services is stale throughout.

use std::time::Duration;

use serde_json::json;
use vipam::names::{ASSIGNED, POOL, REPLACES};
use vipam::{Admission, Settings};

use crate::support::{Bakery, Manifest, lb, yaml};

const LAN: &str = "{order: ascending, pools: [{name: lan, addresses: [192.0.2.10-192.0.2.19, '2001:db8::/64']}]}";

fn asking(key: &str) -> Manifest {
    lb(key).field("192.0.2.10").ports("22")
}

#[track_caller]
fn passes(bakery: &Bakery, service: &Manifest) {
    assert_eq!(bakery.recheck(service), Ok(Admission::default()));
}

#[track_caller]
fn refused(bakery: &Bakery, service: &Manifest, text: &str) {
    let refusal = bakery.recheck(service).unwrap_err();
    assert!(
        refusal.code == 409 && refusal.message.contains(text) && refusal.message.ends_with("send the request again"),
        "{refusal:?}"
    );
}

#[test]
fn the_earlier_of_two_racers_gets_through_and_the_later_is_told_who_won() {
    let restored =
        || lb("b/y").exported("192.0.2.10").spec("clusterIPs: [10.96.0.9], ports: [{port: 80, nodePort: 30001}]");
    let keyed = |key, port| lb(key).sharing(key).ports(port);
    for racers in [
        [lb("a/x"), asking("b/y")],
        [asking("a/x"), lb("b/y")],
        [lb("a/x"), restored()],
        [keyed("a/x", "80"), keyed("b/y", "81")],
    ] {
        let bakery = Bakery::new(LAN);
        let [first, second] = bakery.enter(racers);
        passes(&bakery, &first);
        bakery.end_after(9, &first, true);
        refused(&bakery, &second, "192.0.2.10 has just been given to a/x");
    }
}

#[test]
fn the_later_gets_through_if_the_earlier_is_refused() {
    let bakery = Bakery::new(LAN);
    let [first, second] = bakery.enter([lb("a/x"), asking("b/y")]);
    bakery.end_after(9, &first, false);
    passes(&bakery, &second);
}

#[test]
fn lawful_sharers_both_get_through_but_nobody_is_assigned_a_neighbours_address() {
    let sent_marker = json!([{"fieldsV1": {"f:metadata": {"f:annotations": {format!("f:{ASSIGNED}"): {}}}}}]);
    let restored = lb("a/y").exported("192.0.2.10").merge(json!({"metadata": {"managedFields": sent_marker}}));
    let dns = |key, port| lb(key).sharing("dns").ports(port);
    for (racers, is_lawful) in [
        ([dns("a/x", "53"), dns("a/y", "53/UDP")], true),
        ([lb("a/x"), asking("a/y")], true),
        ([asking("a/x"), restored], true),
        ([asking("a/x"), lb("a/y")], false),
    ] {
        let bakery = Bakery::new(LAN);
        let [first, second] = bakery.enter(racers);
        bakery.end(&first, true);
        assert_eq!(bakery.recheck(&second).is_ok(), is_lawful, "{second:?}");
    }
}

#[test]
fn a_rename_gets_through() {
    let bakery = Bakery::new(LAN);
    bakery.end(&bakery.enter([lb("a/web")])[0], true);
    bakery.world.borrow_mut().stall_list();
    let [site] = bakery.enter([lb("a/site").annotate(REPLACES, "web")]);
    assert_eq!(site.addresses(), Some("192.0.2.10"));
    passes(&bakery, &site);
}

#[test]
fn exactly_the_quota_is_stored() {
    let bakery = Bakery::new("pools: [{name: lan, addresses: 192.0.2.0/24, quota: {max: 2}}]");
    let [first, second, third, stranger] = bakery.enter(["a/web", "a/api", "a/mail", "b/web"].map(lb));
    bakery.end_after(5, &first, true);
    passes(&bakery, &second);
    bakery.end_after(5, &second, true);
    refused(&bakery, &third, "as a/api came first: pool \"lan\" has a quota of 2");
    bakery.end(&third, false);
    passes(&bakery, &stranger);
}

#[test]
fn dual_stack_racers_agree_on_who_came_first_however_their_tickets_interleave() {
    for order in [[(0, 0), (1, 0), (1, 1), (0, 1)], [(0, 1), (1, 0), (1, 1), (0, 0)]] {
        let bakery = Bakery::new(LAN);
        let racer = |key, port| bakery.mutate(&lb(key).sharing(key).ports(port).families("RequireDualStack")).unwrap();
        let racers = [racer("a/x", "80"), racer("b/y", "81")];
        order
            .iter()
            .for_each(|(racer, family)| assert!(bakery.draw(&racers[*racer], &racers[*racer].cluster_ips()[*family])));
        passes(&bakery, &racers[0]);
        refused(&bakery, &racers[1], "on its way to a/x");
    }
}

#[test]
fn the_wait_is_bounded_in_time_and_a_leak_stops_counting_after_ten_seconds() {
    for (age, milliseconds) in [(0, 2_000..2_050), (2, 1_000..1_050), (10, 100..150), (11, 0..1)] {
        let mut bakery = Bakery::new(LAN);
        bakery.enter([asking("a/lost")]);
        bakery.second = age;
        let [later] = bakery.enter([lb("b/y")]);
        assert_eq!(bakery.recheck(&later).is_err(), age <= 10);
        assert!(milliseconds.contains(&bakery.slept.get().as_millis()), "{age}: {:?}", bakery.slept);
    }
}

#[test]
fn a_second_address_is_rechecked_whatever_the_cluster_ips_stand_for() {
    let settings =
        "pools: [{name: lan, addresses: 192.0.2.0/25}, {name: edge, addresses: 198.51.100.1, autoAssign: false}]";
    let external = |key| lb(key).annotate(POOL, "lan").spec("externalIPs: [198.51.100.1]");
    let bakery = Bakery::new(settings);
    let [first, second] = bakery.enter([external("a/x"), external("b/y").ports("81")]);
    assert_ne!(first.addresses(), second.addresses());
    bakery.end_after(9, &first, true);
    refused(&bakery, &second, "198.51.100.1 has just been given to a/x");
}

#[test]
fn every_earlier_create_is_waited_for_unless_the_settings_prove_that_it_cannot_matter() {
    let settings = "{pools: [{name: lan, addresses: 192.0.2.0/25}, {name: own, addresses: 198.51.100.0/25, namespaces: [team], priority: 1}],
        reservations: {a/tcp: [192.0.2.1], a/udp: [192.0.2.1], b/web: [192.0.2.2]}}";
    let tcp = || lb("a/tcp").ports("53");
    for (racers, waits, is_refused) in [
        ([lb("c/x"), lb("d/y")], true, true),
        ([lb("c/x").spec("type: ClusterIP"), lb("d/y")], true, true),
        // Its manifest may name any address.
        ([tcp(), lb("c/unlocked")], true, true),
        ([tcp(), lb("b/web").field("192.0.2.9")], true, true),
        ([lb("c/x"), lb("team/y")], false, false),
        ([lb("team/x"), lb("team/y")], true, true),
        ([tcp(), lb("b/web")], false, false),
        ([lb("c/unlocked").sharing("k"), lb("b/web")], false, false),
        ([tcp(), lb("a/udp").ports("53/UDP")], true, false),
    ] {
        let bakery = Bakery::new(settings);
        let [_, second] = bakery.enter(racers);
        assert_eq!(bakery.recheck(&second).is_err(), is_refused, "{second:?}");
        assert_eq!(!bakery.slept.get().is_zero(), waits, "{second:?}");
    }
}

#[test]
fn the_ticket_of_an_earlier_try_is_not_taken_for_its_own() {
    let bakery = Bakery::new(LAN);
    let [first_try] = bakery.enter([lb("b/y")]);
    bakery.stall_tickets(1);
    bakery.end(&first_try, false);
    let [rival, second_try] = bakery.enter([asking("a/x"), lb("b/y")]);
    bakery.end(&rival, true);
    refused(&bakery, &second_try, "given to a/x");
}

#[test]
fn a_list_that_never_shows_its_own_ticket_is_not_taken_for_an_empty_line() {
    let bakery = Bakery::new(LAN);
    bakery.stall_tickets(u8::MAX);
    refused(&bakery, &bakery.enter([lb("a/x")])[0], "far behind");
}

#[test]
fn watches_that_back_off_after_a_restart_refuse_nobody_and_hide_no_holder() {
    let mut bakery = Bakery::new(LAN);
    bakery.stall_tickets(3);
    let [first] = bakery.enter([asking("a/x")]);
    passes(&bakery, &first);
    bakery.end(&first, true);
    bakery.second = 110;
    refused(&bakery, &bakery.enter([lb("b/y")])[0], "given to a/x");
    assert!(bakery.slept.get() < Duration::from_secs(1));
}

#[test]
fn a_partner_that_picked_apart_is_sent_back_to_join_the_earlier() {
    let bakery = Bakery::new(LAN);
    let [first, second] =
        bakery.enter([lb("a/x").sharing("dns").field("192.0.2.15"), lb("a/y").sharing("dns").ports("53")]);
    bakery.end(&first, true);
    refused(&bakery, &second, "a/x");
}

#[test]
fn settings_in_the_form_of_format_3_go_on_rechecking_their_classes() {
    let stored = yaml(&std::fs::read_to_string("tests/fixtures/format-3/recheck.yaml").unwrap());
    for (class, is_rechecked) in [("null", true), ("kube-vip.io/kube-vip-class", true), ("example.com/other", false)] {
        let mut bakery = Bakery::new(LAN);
        bakery.recheck = Settings::parse(&stored.to_string()).unwrap();
        assert_eq!(bakery.recheck.recheck_account().unwrap().to_string(), "kubewarden/policy-server");
        let [first, second] = bakery.enter([lb("a/x"), asking("b/y").spec(&format!("loadBalancerClass: {class}"))]);
        bakery.end(&first, true);
        assert_eq!(bakery.recheck(&second).is_err(), is_rechecked, "{class}");
    }
}

#[test]
fn an_old_cluster_and_a_missing_right_deny_nothing() {
    let forbidden = "ApiError: it is forbidden";
    for (ip_address_error, may_watch, warnings) in [
        (Some("Cannot find resource networking.k8s.io/v1/IPAddress"), Ok(false), 0),
        (Some(forbidden), Ok(false), 1),
        (Some("Policy has not been granted access"), Ok(false), 1),
        (None, Ok(false), 1),
        (None, Err(forbidden.to_owned()), 1),
    ] {
        let mut bakery = Bakery::new(LAN);
        bakery.ip_address_error = ip_address_error;
        bakery.may_watch = may_watch;
        let [_, second] = bakery.enter([lb("a/x"), asking("b/y")]);
        assert_eq!(bakery.recheck(&second).unwrap().warnings.len(), warnings);
    }
    let mut bakery = Bakery::new(LAN);
    bakery.ip_address_error = Some("connection reset");
    assert_eq!(bakery.recheck(&bakery.enter([lb("a/x")])[0]).unwrap_err().code, 409);
}

#[test]
fn a_dry_run_an_update_an_audit_and_another_class_pass() {
    let bakery = Bakery::new(LAN);
    let [first, second] = bakery.enter([lb("a/x"), asking("b/y")]);
    bakery.end(&first, true);
    let foreign = second.clone().spec("loadBalancerClass: example.com/other");
    for request in [
        json!({"operation": "CREATE", "dryRun": true, "object": second.0}),
        json!({"operation": "UPDATE", "object": second.0, "oldObject": lb("b/y").0}),
        json!({"operation": "CREATE", "object": foreign.0}),
    ] {
        assert_eq!((bakery.review(request), bakery.reads.get()), (Ok(Admission::default()), 0));
    }
    bakery.end(&second, true);
    passes(&bakery, &second);
}
