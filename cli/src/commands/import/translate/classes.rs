//! Which Services vipam is to serve, and whether kube-vip will announce them.

use vipam::names::DEFAULT_CLASS;

use super::result::Import;
use crate::load::documents::Document;
use crate::load::documents::kube_vip::KubeVip;

/// vipam serves whatever one of the old allocators did.
pub fn settle(documents: &[Document], import: &mut Import) {
    let (classes, classless) = (import.classes.clone(), import.classless);
    if !classless {
        import.set("classless", false);
    }
    if classes != [DEFAULT_CLASS] || !classless {
        import.set("classes", classes.clone());
    }

    let mut announcers = KubeVip::all_in(documents);
    if announcers.is_empty() {
        announcers.push(KubeVip::by_default());
    }
    if announcers.iter().all(|kube_vip| !kube_vip.announces_services) {
        let title = &announcers[0].title;
        return import
            .change(&format!("kube-vip ({title}) announces no Services; if it is to, set svc_enable to true"));
    }
    let served = classes.iter().map(|class| Some(class.as_str())).chain(classless.then_some(None));
    let unannounced: Vec<_> =
        served.filter(|class| announcers.iter().all(|kube_vip| !kube_vip.serves(*class))).collect();
    for class in unannounced {
        let (services, remedy) = match class {
            Some(class) => (format!("of the class {class}"), "set kube-vip's lb_class_name, which takes one class"),
            None => ("without a class".into(), "unset kube-vip's lb_class_only"),
        };
        import.change(&format!(
            "kube-vip will not announce Services {services}; {remedy}, or keep the old announcer and run `vipam reconcile --watch --publish-status`"
        ));
    }
}
