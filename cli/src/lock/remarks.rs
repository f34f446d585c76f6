//! What is to be said beside the lock.

use std::fmt::Display;

use vipam::ServiceKey;

#[derive(Default)]
pub struct Remarks {
    /// With any of these, no lock is written.
    pub denials: Vec<String>,
    pub warnings: Vec<String>,
}

impl Remarks {
    pub fn deny(&mut self, service: &ServiceKey, reason: impl Display) {
        self.denials.push(format!("{service}: {reason}"));
    }

    pub fn warn(&mut self, text: String) {
        self.warnings.push(text);
    }
}
