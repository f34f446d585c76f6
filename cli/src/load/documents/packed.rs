//! Objects as compact JSON. A `Value` takes ten times the memory, so a large export is never held as one.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::document::Document;

/// A [`Document`] that is not being looked at.
#[derive(Clone, Debug)]
pub struct Packed {
    pub origin: Arc<str>,
    json: Box<str>,
}

impl Packed {
    pub(super) fn new(origin: &Arc<str>, json: Box<str>) -> Self {
        Self { origin: Arc::clone(origin), json }
    }

    pub fn of(document: &Document) -> Self {
        Self::new(&document.origin.as_str().into(), deflate(&document.value))
    }

    /// Whether `text` occurs in it, which is much quicker to tell than to unpack it.
    pub fn mentions(&self, text: &str) -> bool {
        self.json.contains(text)
    }

    /// Another value from the same file.
    pub fn with(&self, value: &Value) -> Self {
        Self::new(&self.origin, deflate(value))
    }

    /// `edit` takes and returns JSON.
    pub fn edit(&self, edit: impl FnOnce(&str) -> Cow<str>) -> Self {
        Self::new(&self.origin, edit(&self.json).into())
    }

    pub fn has_same_value(&self, other: &Self) -> bool {
        self.json == other.json
    }

    pub fn unpack(&self) -> Document {
        Document { origin: self.origin.to_string(), value: inflate(&self.json) }
    }
}

fn inflate(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

fn deflate(value: &Value) -> Box<str> {
    value.to_string().as_str().into()
}

/// A value of which each part that may be an object of a List is packed as soon as it has been read.
pub(super) enum Node {
    Leaf(Box<str>),
    Array(Vec<Node>),
    /// kubectl prints the kind after the items, so only at the end is it known whether this is a List.
    WithItems(Map<String, Value>, Box<Node>),
}

impl Node {
    /// Leaves out empty documents, and unwraps arrays and Lists.
    pub fn into_objects(self) -> Vec<Box<str>> {
        match self {
            Self::Leaf(json) if &*json == "null" => Vec::new(),
            Self::Leaf(json) => vec![json],
            Self::Array(nodes) => nodes.into_iter().flat_map(Self::into_objects).collect(),
            Self::WithItems(list, items) => match list.get("kind").and_then(|kind| kind.as_str()?.strip_suffix("List"))
            {
                None => vec![deflate(&Self::WithItems(list, items).into_value())],
                Some("") => items.into_objects(),
                Some(kind) => items.into_objects().into_iter().map(|item| typed(&item, kind, &list)).collect(),
            },
        }
    }

    fn into_value(self) -> Value {
        match self {
            Self::Leaf(json) => inflate(&json),
            Self::Array(nodes) => nodes.into_iter().map(Self::into_value).collect(),
            Self::WithItems(mut map, items) => {
                map.insert("items".into(), items.into_value());
                map.into()
            }
        }
    }

    fn leaf<E>(value: impl Into<Value>) -> Result<Self, E> {
        Ok(Self::Leaf(deflate(&value.into())))
    }
}

/// The API server leaves the type out of a typed list's items.
fn typed(item: &str, kind: &str, list: &Map<String, Value>) -> Box<str> {
    let mut item = inflate(item);
    if let Some(fields) = item.as_object_mut() {
        fields.entry("kind").or_insert_with(|| kind.into());
        fields.entry("apiVersion").or_insert_with(|| list.get("apiVersion").cloned().unwrap_or_default());
    }
    deflate(&item)
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),+) => {$(fn $method<E>(self, value: $type) -> Result<Node, E> { Node::leaf(value) })+};
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut access: M) -> Result<Node, M::Error> {
        let (mut map, mut items) = (Map::new(), None);
        while let Some(key) = access.next_key::<String>()? {
            if key == "items" {
                items = Some(access.next_value()?);
            } else {
                map.insert(key, access.next_value()?);
            }
        }
        match items {
            Some(items) => Ok(Node::WithItems(map, items)),
            None => Node::leaf(map),
        }
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut access: S) -> Result<Node, S::Error> {
        std::iter::from_fn(|| access.next_element().transpose()).collect::<Result<_, _>>().map(Node::Array)
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Node::leaf(())
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);
}
