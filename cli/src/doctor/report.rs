//! What `vipam doctor` has found.

use anyhow::Result;
use serde::Serialize;

#[derive(Serialize)]
pub struct Finding {
    /// A short name that stays the same across releases.
    pub check: &'static str,
    pub problem: String,
    pub remedy: String,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn add(&mut self, check: &'static str, problem: String, remedy: impl Into<String>) {
        self.findings.push(Finding { check, problem, remedy: remedy.into() });
    }

    /// A check that could not run is a finding too, never a silent pass.
    pub fn ran(&mut self, what: &str, result: Result<()>) {
        if let Err(error) = result {
            self.add(
                "unchecked",
                format!("could not check {what}: {error:#}"),
                "mend that, or run this with more rights",
            );
        }
    }
}
