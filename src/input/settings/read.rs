//! Reads settings from JSON, collecting every mistake instead of stopping at the first.

use std::fmt::{self, Display, Write};

use serde_json::{Map, Value, json};

use crate::model::settings::{Mistake, Mistakes, SHOWN_MISTAKES};
use crate::model::text::{bare, nearest, quoted};

/// A type that a settings value is read into.
pub(crate) trait Setting: Sized {
    /// `None` only after a mistake has been recorded.
    fn read(value: &Value, reader: &mut Reader) -> Option<Self>;

    /// A JSON Schema that accepts at least what [`Self::read`] accepts.
    fn schema() -> Value;
}

/// The place being read, and the mistakes so far.
#[derive(Default)]
pub(crate) struct Reader {
    path: String,
    pub mistakes: Vec<Mistake>,
    /// Address entries seen, against the limit.
    pub entries: usize,
}

impl Reader {
    pub fn at<T>(&mut self, key: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        let dot = if self.path.is_empty() { "" } else { "." };
        self.within(format_args!("{dot}{}", bare(key)), read)
    }

    pub fn at_index<T>(&mut self, index: usize, read: impl FnOnce(&mut Self) -> T) -> T {
        self.within(format_args!("[{index}]"), read)
    }

    fn within<T>(&mut self, step: fmt::Arguments, read: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        self.path.write_fmt(step).ok();
        let result = read(self);
        self.path.truncate(length);
        result
    }

    pub fn report(&mut self, problem: impl Display) {
        self.mistakes.push(Mistake { path: self.path.clone(), problem: problem.to_string() });
    }

    pub fn refuse<T>(&mut self, problem: impl Display) -> Option<T> {
        self.report(problem);
        None
    }

    /// Refuses `value` for not being what was `expected`.
    pub fn expected<T>(&mut self, expected: impl Display, value: &Value) -> Option<T> {
        let shown = value.as_str().map_or_else(|| bare(&value.to_string()).to_string(), quoted);
        self.refuse(format_args!("expected {expected}, found {shown}"))
    }

    pub fn object<'a>(&mut self, value: &'a Value) -> Option<&'a Map<String, Value>> {
        value.as_object().or_else(|| self.expected("a map", value))
    }

    /// A null value counts as absent, as it does in Helm.
    pub fn field<T: Setting>(&mut self, map: &Map<String, Value>, key: &str) -> Option<T> {
        let value = map.get(key).filter(|value| !value.is_null())?;
        self.at(key, |reader| T::read(value, reader))
    }

    pub fn required<T: Setting + Default>(&mut self, map: &Map<String, Value>, key: &str) -> T {
        if map.get(key).is_none_or(Value::is_null) {
            self.at(key, |reader| reader.report("is required"));
        }
        self.field(map, key).unwrap_or_default()
    }

    pub fn unknown_key(&mut self, key: &str, known: &[&str]) {
        // Nobody reads further, and a suggestion costs more than the rest of a mistake.
        let guess = (self.mistakes.len() < SHOWN_MISTAKES).then(|| nearest(key, known.iter().copied())).flatten();
        self.at(key, |reader| match guess {
            Some(guess) => reader.report(format_args!("unknown key; did you mean {}?", quoted(guess))),
            None => reader.report("unknown key"),
        });
    }

    pub fn finish<T>(self, value: T) -> Result<T, Mistakes> {
        if self.mistakes.is_empty() { Ok(value) } else { Err(Mistakes(self.mistakes)) }
    }
}

/// The schema of one key: that of its type, described, and allowed to be null.
pub(crate) fn property<T: Setting>(description: &str) -> Value {
    json!({"description": description.trim(), "anyOf": [T::schema(), {"type": "null"}]})
}

/// Declares a map of settings once, for its struct, its reader and its schema. A key without a default is required.
macro_rules! section {
    ($(#[$meta:meta])* struct $name:ident {
        $($(#[doc = $doc:literal])+ $key:literal => $field:ident: $type:ty $(= $default:expr)?,)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        pub(crate) struct $name {
            $($(#[doc = $doc])+ pub $field: $type,)+
        }

        impl $name {
            pub const KEYS: &[&str] = &[$($key),+];

            pub fn read_keys(map: &serde_json::Map<String, serde_json::Value>, reader: &mut Reader) -> Self {
                Self { $($field: section!(@read reader map $key $($default)?),)+ }
            }
        }

        impl Setting for $name {
            fn read(value: &serde_json::Value, reader: &mut Reader) -> Option<Self> {
                let map = reader.object(value)?;
                for key in map.keys().filter(|key| !Self::KEYS.contains(&key.as_str())) {
                    reader.unknown_key(key, Self::KEYS);
                }
                Some(Self::read_keys(map, reader))
            }

            fn schema() -> serde_json::Value {
                let required: Vec<&str> = [$(section!(@required $key $($default)?)),+].into_iter().flatten().collect();
                serde_json::json!({
                    "type": "object",
                    "additionalProperties": false,
                    "required": required,
                    "properties": {$($key: $crate::input::settings::read::property::<$type>(concat!($($doc),+))),+},
                })
            }
        }
    };
    (@read $reader:ident $map:ident $key:literal) => { $reader.required($map, $key) };
    (@read $reader:ident $map:ident $key:literal $default:expr) => { $reader.field($map, $key).unwrap_or_else(|| $default) };
    (@required $key:literal) => { Some($key) };
    (@required $key:literal $default:expr) => { None };
}

pub(crate) use section;
