//! What the user has said of the checks: their severities, and the reports to leave out.

use std::path::Path;

use glob::Pattern;
use wavesmith_isa::nearest;

use crate::check::{FaultKind, Severity};
use crate::environment;
use crate::fault::Fault;
use crate::names::{demangled, without_parameters, without_templates};

/// The name that stands for every check.
const ALL: &str = "all";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CheckSettings {
    /// The checks that have been set, the latest last. A severity of `None` turns one off.
    levels: Vec<(FaultKind, Option<Severity>)>,
    suppressions: Vec<(FaultKind, Pattern)>,
}

fn checks_named(name: &str) -> Result<Vec<FaultKind>, String> {
    let checks: Vec<_> = FaultKind::CHECKS.into_iter().filter(|kind| name == ALL || name == kind.name()).collect();
    if !checks.is_empty() {
        return Ok(checks);
    }
    let names = FaultKind::CHECKS.map(FaultKind::name);
    let hint = nearest(name, names).map(|near| format!("did you mean '{near}'? ")).unwrap_or_default();
    Err(format!("no check is named '{name}'; {hint}the checks are {}, and {ALL}", names.join(", ")))
}

impl CheckSettings {
    /// The settings with which every report is an error, but for those of the kinds `except`, which stay as they are.
    pub fn warnings_as_errors(except: &[FaultKind]) -> Self {
        let kinds = FaultKind::CHECKS.into_iter().filter(|kind| !except.contains(kind));
        Self { levels: kinds.map(|kind| (kind, Some(Severity::Error))).collect(), ..Self::default() }
    }

    /// The settings of `WAVESMITH_CHECKS`, and of the file that `WAVESMITH_SUPPRESSIONS` names.
    pub fn from_environment() -> Result<Self, String> {
        let mut settings = Self::default();
        let levels = std::env::var(environment::CHECKS).unwrap_or_default();
        settings.set(&levels).map_err(|cause| format!("{}: {cause}", environment::CHECKS))?;
        if let Some(path) = std::env::var_os(environment::SUPPRESSIONS).filter(|path| !path.is_empty()) {
            settings.suppress_from(path.as_ref())?;
        }
        Ok(settings)
    }

    /// Takes `NAME=off`, `NAME=warn` or `NAME=error`, or several with commas between them.
    pub fn set(&mut self, list: &str) -> Result<(), String> {
        for setting in list.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
            let (name, severity) = match setting.split_once('=') {
                Some((name, "off")) => (name, None),
                Some((name, "warn")) => (name, Some(Severity::Warning)),
                Some((name, "error")) => (name, Some(Severity::Error)),
                _ => return Err(format!("expected NAME=off, NAME=warn or NAME=error, not '{setting}'")),
            };
            self.levels.extend(checks_named(name)?.into_iter().map(|kind| (kind, severity)));
        }
        Ok(())
    }

    /// Reads a suppression file.
    pub fn suppress_from(&mut self, path: &Path) -> Result<(), String> {
        let name = path.display();
        let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read {name}: {error}"))?;
        self.suppress(&text).map_err(|cause| format!("{name}: {cause}"))
    }

    /// Takes the text of a suppression file, each of whose lines is `CHECK:PATTERN`.
    pub fn suppress(&mut self, text: &str) -> Result<(), String> {
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            // Rust's closures have a `#` in their names, but none after a space.
            let line = line.split(" #").next().and_then(|line| line.split("\t#").next()).unwrap_or_default().trim();
            if !line.is_empty() && !line.starts_with('#') {
                self.add_suppression(line).map_err(|cause| format!("line {number}: {cause}"))?;
            }
        }
        Ok(())
    }

    fn add_suppression(&mut self, line: &str) -> Result<(), String> {
        let (name, pattern) = line.split_once(':').ok_or_else(|| format!("expected CHECK:PATTERN, not '{line}'"))?;
        // Only `*` is special, since names have brackets in them.
        let parts: Vec<_> = pattern.trim().split('*').map(Pattern::escape).collect();
        let mut pattern = parts.join("*");
        while pattern.contains("**") {
            pattern = pattern.replace("**", "*");
        }
        let pattern = Pattern::new(&pattern).map_err(|error| error.to_string())?;
        self.suppressions.extend(checks_named(name.trim())?.into_iter().map(|kind| (kind, pattern.clone())));
        Ok(())
    }

    /// The severity of a report that has `usual` by default, or `None` if its check is off.
    pub fn severity(&self, kind: FaultKind, usual: Severity) -> Option<Severity> {
        self.levels.iter().rfind(|level| level.0 == kind).map_or(Some(usual), |level| level.1)
    }

    pub fn is_off(&self, kind: FaultKind) -> bool {
        self.severity(kind, Severity::Error).is_none()
    }

    /// Whether a pattern matches the kernel, or a function, a file or a line that the report names.
    pub fn suppresses(&self, fault: &Fault) -> bool {
        let mut patterns = self.suppressions.iter().filter(|row| row.0 == fault.kind).peekable();
        if patterns.peek().is_none() {
            return false;
        }
        let frames = || fault.stack.iter().chain(fault.related.iter().flat_map(|related| &related.stack));
        let mut names = Vec::new();
        for function in frames().map(|frame| &frame.function).chain([&fault.kernel]) {
            names.extend([
                function.clone(),
                demangled(function),
                without_parameters(function),
                without_templates(function),
            ]);
        }
        for location in frames().filter_map(|frame| frame.location.as_ref()) {
            let tails = location.file.match_indices(['/', '\\']).map(|(slash, _)| &location.file[slash + 1..]);
            for file in tails.chain([location.file.as_str()]) {
                names.extend([file.to_owned(), format!("{file}:{}", location.line)]);
                names.extend(location.column.map(|column| format!("{file}:{}:{column}", location.line)));
            }
        }
        patterns.any(|(_, pattern)| names.iter().any(|name| pattern.matches(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_setting_of_a_check_holds() {
        let mut settings = CheckSettings::default();
        settings.set("all=error, global-race=off,hazard=warn").unwrap();
        let kinds = [FaultKind::Race, FaultKind::GlobalRace, FaultKind::MissingWaitState];
        let severities = kinds.map(|kind| settings.severity(kind, Severity::Warning));
        assert_eq!(severities, [Some(Severity::Error), None, Some(Severity::Warning)]);
    }

    #[test]
    fn mistakes_name_their_cause() {
        let mut settings = CheckSettings::default();
        assert!(settings.set("global-races=off").unwrap_err().contains("did you mean 'global-race'?"));
        assert!(settings.set("trap=off").unwrap_err().starts_with("no check is named 'trap'"));
        assert!(settings.set("hazard").unwrap_err().starts_with("expected NAME=off"));
        let error = settings.suppress("\u{feff}# ok\r\nall:k**\r\n\r\nnonsense").unwrap_err();
        assert_eq!(error, "line 4: expected CHECK:PATTERN, not 'nonsense'");
    }
}
