//! What `run` and `exec` share of the checks: their options, the summary of their reports, and the file of those.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use wavesmith_runtime::{CheckSettings, Severity, environment};

use super::Failure;
use super::output::{Inputs, Output, write_outputs};

const JSON_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct CheckOptions {
    /// Turn the emulator's checks off
    #[arg(long)]
    pub no_checks: bool,
    /// Set a check, such as global-race, or all, to off, warn or error
    #[arg(long, value_name = "NAME=LEVEL", conflicts_with = "no_checks")]
    check: Vec<String>,
    /// Leave out the reports that a line CHECK:PATTERN of this file matches
    #[arg(long, value_name = "FILE", conflicts_with = "no_checks")]
    suppressions: Option<PathBuf>,
    /// Write the reports of the checks as JSON
    #[arg(long, value_name = "FILE.json")]
    pub reports: Option<PathBuf>,
}

impl CheckOptions {
    /// Whether any option was given that means nothing on a GPU, other than `--no-checks`.
    pub fn needs_emulator(&self) -> bool {
        !self.check.is_empty() || self.suppressions.is_some() || self.reports.is_some()
    }

    /// The settings of the environment, and then those of the command line.
    pub fn levels(&self) -> String {
        let inherited = std::env::var(environment::CHECKS).ok();
        inherited.iter().chain(&self.check).map(String::as_str).collect::<Vec<_>>().join(",")
    }

    pub fn suppression_file(&self) -> Option<PathBuf> {
        let inherited = || std::env::var_os(environment::SUPPRESSIONS).filter(|path| !path.is_empty());
        self.suppressions.clone().or_else(|| inherited().map(PathBuf::from))
    }

    pub fn settings(&self) -> Result<CheckSettings, Failure> {
        let mut settings = CheckSettings::default();
        settings.set(&self.levels()).map_err(Failure::usage)?;
        if let Some(path) = self.suppression_file() {
            settings.suppress_from(&path).map_err(Failure::input)?;
        }
        Ok(settings)
    }

    /// Writes the file of `--reports`, if one was asked for.
    pub fn write_reports(&self, inputs: &Inputs, reports: &Reports) -> Result<(), Failure> {
        let Some(path) = &self.reports else { return Ok(()) };
        let [errors, warnings] = [Severity::Error, Severity::Warning].map(|severity| reports.count(severity));
        let file = json!({ "version": JSON_VERSION, "errors": errors, "warnings": warnings, "reports": reports.0 });
        write_outputs(inputs, &[Output::new(path, format!("{file:#}\n").as_bytes())])
    }
}

/// The reports of a run, each as a JSON object.
pub struct Reports(Vec<Value>);

impl Reports {
    /// Takes each report as text. One that a process has not written whole is left out.
    pub fn parse(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(texts.into_iter().filter_map(|text| serde_json::from_str(text.as_ref()).ok()).collect())
    }

    fn of(&self, severity: Severity) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |report| report["severity"] == severity.name())
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.of(severity).count()
    }

    /// A line such as `summary: 1 error (lds-race), 3 warnings (2 global-race, hazard)`, if there are any reports.
    pub fn summary(&self) -> Option<String> {
        let mut parts = Vec::new();
        for severity in [Severity::Error, Severity::Warning] {
            let mut counts = BTreeMap::<&str, usize>::new();
            for report in self.of(severity) {
                *counts.entry(report["check"].as_str().unwrap_or_default()).or_default() += 1;
            }
            let show =
                |(&check, &count): (&&str, &usize)| if count > 1 { format!("{count} {check}") } else { check.into() };
            let checks = counts.iter().map(show).collect::<Vec<_>>().join(", ");
            match self.count(severity) {
                0 => {}
                1 => parts.push(format!("1 {} ({checks})", severity.name())),
                count => parts.push(format!("{count} {}s ({checks})", severity.name())),
            }
        }
        (!parts.is_empty()).then(|| format!("summary: {}", parts.join(", ")))
    }
}
