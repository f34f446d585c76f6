//! The manual and the examples keep up with the code.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use vipam::Settings;

use crate::support::{World, lb, yaml};

fn keys(schema: &Value) -> Vec<String> {
    match schema {
        Value::Object(map) => {
            let own = map
                .get("properties")
                .and_then(Value::as_object)
                .into_iter()
                .flat_map(|properties| properties.keys().cloned());
            own.chain(map.values().flat_map(keys)).collect()
        }
        Value::Array(items) => items.iter().flat_map(keys).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn every_setting_is_documented() {
    let (page, keys) = (fs::read_to_string("docs/settings.md").unwrap(), keys(&Settings::schema()));
    assert!(keys.contains(&"perLabel".to_owned()));
    for key in keys {
        assert!(page.contains(&format!("`{key}`")), "docs/settings.md lacks `{key}`");
    }
}

#[test]
fn every_annotation_and_label_is_documented() {
    let (page, source) =
        (fs::read_to_string("docs/annotations.md").unwrap(), fs::read_to_string("src/model/service/names.rs").unwrap());
    let own = source.lines().filter(|line| line.contains(" const ")).filter_map(|line| line.split('"').nth(1));
    let mut names: Vec<&str> = vipam::names::peer_annotations().collect();
    names.extend(own);
    assert!(names.contains(&vipam::names::REASSIGN));
    for name in names {
        assert!(page.contains(&format!("`{name}")), "docs/annotations.md lacks `{name}`");
    }
}

fn example(name: &str) -> World {
    let text = fs::read_to_string(format!("examples/{name}.yaml")).unwrap();
    jsonschema::validate(&Settings::schema(), &yaml(&text)).unwrap();
    World::new(&text)
}

#[test]
fn the_home_lab_example_keeps_the_ingress_address() {
    example("home-lab").create(lb("ingress/controller")).gets("192.0.2.200");
}

#[test]
fn the_dual_stack_example_gives_both_families() {
    let addresses = example("dual-stack").create(lb("a/web").families("RequireDualStack")).address();
    assert!(addresses.starts_with("192.0.2.") && addresses.contains(",2001:db8:1:"), "{addresses}");
}

#[test]
fn the_teams_example_keeps_teams_apart() {
    let mut world = example("teams");
    world.snapshot.set_namespace("front", [("zone".into(), "dmz".into())].into());
    assert!(world.create(lb("payments/api")).address().starts_with("198.51.100."));
    world.create(lb("shop/web").ips("198.51.100.9")).denied("payments");
    assert!(world.create(lb("front/web").annotate("vipam.io/pool", "public")).address().starts_with("203.0.113."));
}

#[test]
fn the_shared_dns_example_puts_both_protocols_on_one_address() {
    let mut world = example("shared-dns");
    world.create(lb("dns/tcp").ports("53")).gets("192.0.2.53");
    world.create(lb("dns/udp").ports("53/UDP")).gets("192.0.2.53").quietly();
}

#[test]
fn the_kubevirt_example_limits_each_tenant() {
    let mirror = |name: &str| lb(&format!("tenants/{name}")).label("cluster.x-k8s.io/cluster-name", "red");
    let mut world = example("kubevirt-tenants");
    (0..4).for_each(|n| _ = world.create(mirror(&format!("a{n}"))).admitted());
    world.create(mirror("a4")).denied("quota");
    world.create(mirror("a5").ips("192.0.2.1")).denied("no pool");
}

#[test]
fn the_dhcp_example_leaves_the_choice_to_the_network() {
    example("dhcp").create(lb("a/web")).gets("0.0.0.0");
}

/// The settings under a heading of the recipes.
fn recipe(heading: &str) -> World {
    let page = fs::read_to_string("docs/recipes.md").unwrap();
    let (_, section) = page.split_once(&format!("## {heading}\n")).unwrap();
    let (_, block) = section.split_once("```yaml\n").unwrap();
    World::new(block.split_once("```").unwrap().0)
}

#[test]
fn the_recipes_do_what_they_say() {
    let mut world = recipe("A pinned ingress address");
    world.create(lb("a/web").ips("192.0.2.200")).denied("reserved");
    world.create(lb("ingress-nginx/ingress-nginx-controller")).gets("192.0.2.200");

    recipe("An address for something that is no Service").create(lb("a/web").ips("192.0.2.210")).denied("excluded");

    let mut world = recipe("DNS on TCP and UDP");
    world.create(lb("dns/pihole-dns-tcp").ports("53")).gets("192.0.2.53");
    world.create(lb("dns/pihole-dns-udp").ports("53/UDP")).gets("192.0.2.53").quietly();

    let mut world = recipe("Tenants with quotas");
    ["shop", "blog"].iter().for_each(|name| world.snapshot.set_namespace(name, [("team".into(), "red".into())].into()));
    (0..3).for_each(|n| _ = world.create(lb(&format!("shop/a{n}"))).admitted());
    world.create(lb("blog/a3")).denied("quota");
    world.create(lb("shop/a4").ips("192.0.2.1")).denied("no pool");

    assert!(recipe("Renumbering a network").create(lb("a/web")).address().starts_with("198.51.100."));
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let manual = fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path());
    let others = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "e2e-tests/README.md"].map(PathBuf::from);
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "")
    };
    for page in manual.filter(|path| path.extension().is_some_and(|it| it == "md")).chain(others) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            let leads = target.exists() && (heading.is_empty() || fs::read_to_string(target).is_ok_and(has_heading));
            assert!(leads, "{}: {link}", page.display());
        }
    }
}
