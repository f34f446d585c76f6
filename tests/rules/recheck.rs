//! The second policy. The list of Services is stale throughout.

use serde_json::json;
use vipam::Admission;
use vipam::names::ASSIGNED;

use crate::support::{Bakery, Manifest, lb};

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
fn exactly_the_quota_is_stored() {
    let bakery = Bakery::new("pools: [{name: lan, addresses: 192.0.2.0/24, quota: {max: 2}}]");
    let [first, second, third, stranger] = bakery.enter(["a/web", "a/api", "a/mail", "b/web"].map(lb));
    passes(&bakery, &stranger);
    bakery.end_after(5, &first, true);
    passes(&bakery, &second);
    bakery.end_after(5, &second, true);
    refused(&bakery, &third, "as a/api came first: pool \"lan\" has a quota of 2");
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
fn the_wait_is_bounded_and_a_leak_stops_counting_after_five_seconds() {
    for (age, is_refused) in [(5, true), (6, false)] {
        let mut bakery = Bakery::new(LAN);
        bakery.enter([asking("a/lost")]);
        bakery.second = age;
        let [later] = bakery.enter([lb("b/y")]);
        assert_eq!(bakery.recheck(&later).is_err(), is_refused);
        assert!(bakery.reads.get() < 100);
    }
}

#[test]
fn a_create_whose_cluster_ip_shows_another_address_is_not_waited_for() {
    let dual = |key| lb(key).families("RequireDualStack");
    for racers in [
        [lb("a/x"), lb("b/y")],
        [lb("a/x"), lb("b/y").sharing("k")],
        [dual("a/x"), dual("b/y")],
        [dual("a/x"), lb("b/y")],
    ] {
        let bakery = Bakery::new("pools: [{name: lan, addresses: [192.0.2.0/25, '2001:db8::/64']}]");
        let [_, second] = bakery.enter(racers);
        passes(&bakery, &second);
        assert!(bakery.reads.get() <= 2, "it read only its own tickets");
    }
    // In a pool as large as the Service range, every ClusterIP is the guard of some address.
    let bakery = Bakery::new("pools: [{name: lan, addresses: 198.18.0.0/16}]");
    refused(&bakery, &bakery.enter([lb("a/x"), lb("b/y")])[1], "on its way to a/x");
}

#[test]
fn a_locked_service_waits_for_its_co_owner_and_for_the_unlocked_but_not_for_the_rest_of_the_lock() {
    let settings = "{pools: [{name: lan, addresses: 192.0.2.0/25}],
        reservations: {a/tcp: [192.0.2.1], a/udp: [192.0.2.1], b/web: [192.0.2.2]}}";
    let tcp = || lb("a/tcp").ports("53");
    for (racers, waits) in [
        ([tcp(), lb("b/web")], false),
        ([tcp(), lb("a/udp").ports("53/UDP")], true),
        ([tcp(), lb("b/web").field("192.0.2.9")], true),
        ([tcp(), lb("c/unlocked")], true),
        ([lb("c/unlocked").sharing("k"), lb("b/web")], true),
    ] {
        let bakery = Bakery::new(settings);
        let [_, second] = bakery.enter(racers);
        assert_eq!(bakery.recheck(&second).is_err(), waits, "{second:?}");
    }
}

#[test]
fn the_ticket_of_an_earlier_try_is_not_taken_for_its_own() {
    let bakery = Bakery::new(LAN);
    let [first_try] = bakery.enter([lb("b/y")]);
    bakery.stall_tickets(2);
    bakery.end(&first_try, false);
    let [rival, second_try] = bakery.enter([asking("a/x"), lb("b/y")]);
    bakery.end(&rival, true);
    refused(&bakery, &second_try, "given to a/x");
}

#[test]
fn a_list_that_never_shows_its_own_ticket_is_not_taken_for_an_empty_line() {
    let bakery = Bakery::new(LAN);
    bakery.stall_tickets(100);
    refused(&bakery, &bakery.enter([lb("a/x")])[0], "far behind");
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
