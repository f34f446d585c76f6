//! The first step: is the Service vipam's, and if not, whose? A Service that is nobody's stays pending without a word.

use vipam::{listed, names, nearest};

use super::step::{Step, Subject};
use crate::load::traffic::DryRun;

const STEP: &str = "owner";

pub fn step(subject: &Subject) -> Step {
    let Subject { service, simulator, sight, .. } = subject;
    let settings = simulator.settings();
    let is_passed_by = matches!(subject.traffic.dry_runs.get(service.key()), Some(DryRun::Untouched));
    let its_class = service.class().map_or("a Service without a class".into(), |class| format!("the class {class}"));
    match service.class() {
        _ if !service.is_load_balancer() => {
            Step::broken(STEP, "it is no LoadBalancer", "set spec.type to LoadBalancer")
        }
        _ if subject.is_served() && is_passed_by && service.live_addresses().is_empty() => Step::broken(
            STEP,
            format!("the policy does not act on it: a dry run in {} changed nothing", service.key().namespace),
            "Kubewarden skips its own namespace, so move it out of that; otherwise `vipam doctor` checks the policy",
        ),
        _ if subject.is_served() && sight.lacks_settings.is_some() => {
            Step::ok(STEP, format!("vipam serves {its_class} by default"))
        }
        _ if subject.is_served() => Step::ok(STEP, "vipam serves it"),
        _ if service.is_ignored() && subject.is_published() => {
            Step::ok(STEP, format!("it has {}, and something else has given it an address", names::IGNORE))
        }
        _ if service.is_ignored() => Step::broken(
            STEP,
            format!("it has {}, so neither vipam nor kube-vip touches it", names::IGNORE),
            "remove that annotation, unless another controller is to serve it",
        ),
        // The annotation shows that vipam serves the class, where the settings cannot be read.
        _ if sight.lacks_settings.is_some() && subject.annotation(names::ASSIGNED).is_some() => {
            Step::ok(STEP, "vipam has given it an address")
        }
        _ if subject.is_published() => Step::ok(STEP, format!("another controller serves {its_class}")),
        class => {
            let guess = class.and_then(|class| nearest(class, settings.classes()));
            let ours = guess.map_or_else(
                || format!("vipam serves {}", listed(settings.classes())),
                |it| format!("did you mean {it}?"),
            );
            Step::broken(
                STEP,
                format!("nobody has taken up {its_class}; {ours}"),
                "spec.loadBalancerClass cannot be changed, so delete the Service and create it with the right one",
            )
        }
    }
}
