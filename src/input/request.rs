//! An admission request, read once into what the rules need.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::service::Text;
use crate::model::reply::near_misses;
use crate::model::{Applied, Denial, Peers, Service, Traces, Warning};

/// The `request` of an AdmissionReview.
#[derive(Debug)]
pub struct Request<'a>(pub(crate) Subject<'a>);

#[derive(Debug)]
pub(crate) enum Subject<'a> {
    /// Nothing that concerns a LoadBalancer.
    Unrelated(Option<Warning>),
    Unreadable(Denial),
    Change(Box<Change>, Objects<'a>),
}

/// The objects as they were sent, for the patch and for what only a decision needs of them.
#[derive(Debug)]
pub(crate) struct Objects<'a> {
    pub new: &'a RawValue,
    old: Option<&'a RawValue>,
}

impl Objects<'_> {
    pub fn traces(&self, change: &Change) -> Traces {
        let stored = self.old.zip(change.previous.as_ref()).map(|(old, previous)| Applied::read(old.get(), previous));
        // On a create, they tell something only if it has the annotation already, or a manager owns an empty field.
        let owns_blank_field =
            || change.incoming.load_balancer_ip.is_none() && self.new.get().contains(r#""f:loadBalancerIP""#);
        let matters = stored.is_some() || change.incoming.annotation.is_some() || owns_blank_field();
        let incoming = matters.then(|| Applied::read(self.new.get(), &change.incoming));
        Traces { stored: stored.unwrap_or_default(), incoming: incoming.unwrap_or_default() }
    }
}

/// A create or update of a Service that is or was a LoadBalancer.
#[derive(Debug)]
pub(crate) struct Change {
    pub uid: String,
    pub incoming: Service,
    pub previous: Option<Service>,
    /// The request comes through `services/status`, so the API server discards every change of the spec.
    pub is_status_write: bool,
    pub is_dry_run: bool,
}

impl Change {
    /// One that no client has sent, to learn what would come of it.
    pub fn new(incoming: Service, previous: Option<Service>) -> Self {
        Self { uid: String::new(), incoming, previous, is_status_write: false, is_dry_run: false }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Wire<'a> {
    uid: Option<String>,
    dry_run: Option<bool>,
    kind: Option<Kind<'a>>,
    sub_resource: Option<Text<'a>>,
    operation: Text<'a>,
    namespace: Option<Text<'a>>,
    object: Option<&'a RawValue>,
    old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Kind<'a> {
    group: Option<Text<'a>>,
    kind: Text<'a>,
}

impl<'a> Request<'a> {
    /// Reads a request. One that cannot be read is denied by [`admit`](crate::admit()), with the cause.
    pub fn parse(json: &'a str) -> Self {
        Self(read(json).unwrap_or_else(Subject::Unreadable))
    }

    /// Whether it is admitted as it stands under any settings, so that they need not be read.
    pub fn is_routine(&self) -> bool {
        match &self.0 {
            Subject::Unrelated(warning) => warning.is_none(),
            Subject::Unreadable(_) => false,
            Subject::Change(change, _) => {
                change.previous.as_ref().is_some_and(|previous| is_routine(&change.incoming, previous))
            }
        }
    }
}

fn read(json: &str) -> Result<Subject<'_>, Denial> {
    let wire: Wire = serde_json::from_str(json).map_err(|error| Denial::unreadable("the request", error))?;
    if let Some(Kind { group, kind }) = &wire.kind
        && (&**kind != "Service" || group.as_deref().is_some_and(|group| !group.is_empty()))
    {
        return Ok(Subject::Unrelated(Some(Warning::NotAService(kind.to_string()))));
    }
    let is_update = match (&*wire.operation, wire.sub_resource.as_deref().unwrap_or_default()) {
        ("CREATE", "") => false,
        ("UPDATE", "") => true,
        ("UPDATE", "status") => return read_status_write(wire),
        _ => return Ok(Subject::Unrelated(None)),
    };

    let required = |part: Option<_>, name| part.ok_or_else(|| Denial::unreadable(name, "it is missing"));
    let object = required(wire.object, "request.object")?;
    let old_object = if is_update { Some(required(wire.old_object, "request.oldObject")?) } else { None };
    if !is_load_balancer(object)? && !old_object.map_or(Ok(false), is_load_balancer)? {
        return Ok(Subject::Unrelated(None));
    }
    let service = |raw: &RawValue| wire.service(Service::from_json(raw.get()));
    let incoming = service(object)?;
    let previous = old_object.map(service).transpose()?;
    Ok(Subject::Change(Box::new(wire.change(incoming, previous)), Objects { new: object, old: old_object }))
}

/// The API server discards the spec of such a write, but keeps its annotations and labels. So it can move a Service.
fn read_status_write(wire: Wire<'_>) -> Result<Subject<'_>, Denial> {
    let (Some(object), Some(old_object)) = (wire.object, wire.old_object) else { return Ok(Subject::Unrelated(None)) };
    if !is_load_balancer(old_object)? {
        return Ok(Subject::Unrelated(None));
    }
    let previous = wire.service(Service::from_json(old_object.get()))?;
    let incoming = wire.service(Service::from_status_write(object.get(), old_object.get()))?;
    if incoming.asks_nothing_new(&previous, Peers::Honoured) {
        return Ok(Subject::Unrelated(None));
    }
    Ok(Subject::Change(
        Box::new(Change { is_status_write: true, ..wire.change(incoming, Some(previous)) }),
        Objects { new: object, old: Some(old_object) },
    ))
}

impl Wire<'_> {
    fn change(self, incoming: Service, previous: Option<Service>) -> Change {
        Change {
            uid: self.uid.unwrap_or_default(),
            is_dry_run: self.dry_run == Some(true),
            ..Change::new(incoming, previous)
        }
    }

    /// The request's namespace counts, since the object need not name one.
    fn service(&self, parsed: serde_json::Result<Service>) -> Result<Service, Denial> {
        let mut service = parsed.map_err(|error| Denial::unreadable("the Service", error))?;
        if let Some(namespace) = self.namespace.as_deref().filter(|namespace| !namespace.is_empty()) {
            namespace.clone_into(&mut service.key.namespace);
        }
        Ok(service)
    }
}

/// Reads the type alone, so that no fault elsewhere in another kind of Service can get it denied.
fn is_load_balancer(service: &RawValue) -> Result<bool, Denial> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        #[serde(borrow)]
        spec: Option<Spec<'a>>,
    }
    #[derive(Deserialize)]
    struct Spec<'a> {
        #[serde(borrow)]
        r#type: Option<Text<'a>>,
    }
    let outline: Outline =
        serde_json::from_str(service.get()).map_err(|error| Denial::unreadable("the Service", error))?;
    Ok(outline.spec.and_then(|spec| spec.r#type).as_deref() == Some("LoadBalancer"))
}

/// The chart's `matchConditions` must let through every update that this does not call routine, or that would only be
/// warned of a near miss.
fn is_routine(incoming: &Service, previous: &Service) -> bool {
    let settled = incoming.annotation.is_some()
        && incoming.is_labelled()
        && incoming.reassign.is_none()
        && !incoming.has_lease_with_local_traffic();
    // The settings are yet to be read, so a peer's annotation may count.
    settled
        && incoming.asks_nothing_new(previous, Peers::Honoured)
        && near_misses(incoming, Some(previous), Peers::Honoured).is_empty()
}
