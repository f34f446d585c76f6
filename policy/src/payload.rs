//! Splits the payload of `validate` into the request and the settings.

use serde::Deserialize;
use serde_json::value::RawValue;

pub struct Payload<'a>(&'a [u8]);

#[derive(Deserialize)]
struct Parts<'a> {
    #[serde(borrow)]
    request: &'a RawValue,
    #[serde(borrow)]
    settings: Option<&'a RawValue>,
}

impl<'a> Payload<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// Kubewarden sends the request first, so a routine one is answered without a look at settings of any size.
    pub fn request(&self) -> serde_json::Result<&'a str> {
        let request = match self.0.strip_prefix(br#"{"request":"#) {
            Some(rest) => <&RawValue>::deserialize(&mut serde_json::Deserializer::from_slice(rest))?,
            None => serde_json::from_slice::<Parts>(self.0)?.request,
        };
        Ok(request.get())
    }

    pub fn settings(&self) -> serde_json::Result<&'a str> {
        Ok(serde_json::from_slice::<Parts>(self.0)?.settings.map_or("null", RawValue::get))
    }
}
