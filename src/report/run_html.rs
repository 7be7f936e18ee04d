//! The parts of the page that show a run. Text from the user is always escaped, and never goes into an attribute.

use std::fmt::{self, Write};

use html_escape::encode_text;
use wavesmith_runtime::{Cause, WaveCycles};

use super::sources::SourceMap;
use super::{Cost, InstructionCost, Run};

/// The tables have at most this many rows. The panes show the cost of every line.
const MAX_ROWS: usize = 100;

/// A bar with a colour for each of `causes`, whose full width stands for `whole` cycles.
fn bar(cycles: &WaveCycles, causes: &[Cause], whole: u64) -> String {
    let mut bar = String::from("<span class=\"bar\">");
    for &cause in causes.iter().filter(|&&cause| cycles[cause] > 0) {
        let width = 100.0 * cycles[cause] as f64 / whole.max(1) as f64;
        let (number, name, count) = (cause as usize, cause.name(), cycles[cause]);
        bar += &format!("<span class=\"cause{number}\" style=\"width:{width:.1}%\" title=\"{name}: {count}\"></span>");
    }
    bar + "</span>"
}

fn stall_bar(cost: &Cost, longest: u64) -> String {
    bar(&cost.cycles, &Cause::ALL[1..], longest)
}

fn longest_stall<'a>(costs: impl Iterator<Item = &'a Cost>) -> u64 {
    costs.map(|cost| cost.cycles.stalled()).max().unwrap_or(0)
}

/// What goes before and after the text of each line of a pane.
pub struct Margins<'a> {
    run: Option<&'a Run>,
    longest: u64,
}

impl<'a> Margins<'a> {
    /// `costs` are those of all the pane's lines. Without a run, the margins are empty.
    pub fn new(run: Option<&'a Run>, costs: impl Iterator<Item = &'a Cost>) -> Self {
        Self { run, longest: longest_stall(costs) }
    }

    /// The line's stalls.
    pub fn left(&self, cost: Option<&Cost>) -> String {
        let Some(run) = self.run else { return String::new() };
        let Some(cost) = cost.filter(|cost| cost.cycles.stalled() > 0) else {
            return "<span class=\"stall\"></span>".into();
        };
        let percent = run.stall_percent(&cost.cycles);
        format!("<span class=\"stall\">{percent:5.1}%{}</span>", stall_bar(cost, self.longest))
    }

    /// What is wrong with the line's accesses.
    pub fn right(cost: Option<&Cost>) -> String {
        cost.and_then(Cost::describe_accesses).map(|text| format!("  <mark>{text}</mark>")).unwrap_or_default()
    }
}

fn start_table(out: &mut impl Write, title: &str, heads: &[&str]) -> fmt::Result {
    write!(out, "<div><h3>{title}</h3><div class=\"costs\"><table><tr><th>{}", heads.join("<th>"))
}

/// Writes the cells of a row's stalls.
fn write_stalls(out: &mut impl Write, run: &Run, cost: &Cost, longest: u64) -> fmt::Result {
    let (percent, stalled) = (run.stall_percent(&cost.cycles), cost.cycles.stalled());
    let cause = cost.cycles.main_stall().map_or("", Cause::name);
    write!(out, "<td>{percent:4.1}%{}<td>{stalled}<td>{cause}", stall_bar(cost, longest))
}

fn start_instruction_row(out: &mut impl Write, each: &InstructionCost) -> fmt::Result {
    write!(out, "\n<tr{}>", each.line.map(|line| format!(" data-asm=\"{line}\"")).unwrap_or_default())
}

/// A place without its folders, which would crowd the tables.
fn short_place(place: &str) -> std::borrow::Cow<'_, str> {
    encode_text(place.rsplit('/').next().unwrap_or(place))
}

fn write_instruction(out: &mut impl Write, each: &InstructionCost) -> fmt::Result {
    write!(out, "<td>{}<td>{}", short_place(each.place.as_deref().unwrap_or_default()), encode_text(&each.instruction))
}

fn write_summary(out: &mut impl Write, run: &Run) -> fmt::Result {
    write!(out, "<h3>A run in the timing model, which no GPU has confirmed</h3><p>{}.", run.describe())?;
    write!(out, "<div class=\"time\">{}</div><p>The waves' time:", bar(&run.cycles, &Cause::ALL, run.cycles.total()))?;
    for (cause, cycles) in run.cycles.by_size() {
        let percent = 100.0 * cycles as f64 / run.cycles.total() as f64;
        write!(out, " <span class=\"key\"><span class=\"cause{}\"></span>", cause as usize)?;
        write!(out, "{} {percent:.1}%</span>", cause.name())?;
    }
    Ok(())
}

fn write_lines(out: &mut impl Write, run: &Run, sources: Option<&SourceMap>) -> fmt::Result {
    start_table(out, "Stalls by source line", &["share", "cycles", "main cause", "line", ""])?;
    let longest = longest_stall(run.lines.iter().map(|line| &line.cost));
    for line in run.lines.iter().filter(|line| line.cost.cycles.stalled() > 0).take(MAX_ROWS) {
        write!(out, "\n<tr{}>", line.source_line.map(|place| place.attribute()).unwrap_or_default())?;
        write_stalls(out, run, &line.cost, longest)?;
        let text = sources.zip(line.source_line).map_or("", |(map, place)| &map.files[place.file].lines[place.line]);
        write!(out, "<td>{}<td>{}", short_place(&line.place), encode_text(text.trim()))?;
    }
    write!(out, "</table></div></div>")
}

/// Writes the launch's figures, and tables of its stalls and of its poor accesses.
pub fn write_run(out: &mut impl Write, run: &Run, sources: Option<&SourceMap>) -> fmt::Result {
    write_summary(out, run)?;
    write!(out, "<div class=\"tables\">")?;
    if !run.lines.is_empty() {
        write_lines(out, run, sources)?;
    }
    start_table(out, "Stalls by instruction", &["share", "cycles", "main cause", "line", ""])?;
    let stalls = run.longest_stalls();
    let longest = longest_stall(stalls.iter().map(|each| &each.cost));
    for each in stalls.into_iter().take(MAX_ROWS) {
        start_instruction_row(out, each)?;
        write_stalls(out, run, &each.cost, longest)?;
        write_instruction(out, each)?;
    }
    write!(out, "</table></div></div></div>")?;
    let poor = run.poor_accesses();
    if poor.is_empty() {
        return write!(out, "<p>No bank conflicts, and no uncoalesced accesses.");
    }
    start_table(out, "Bank conflicts and uncoalesced accesses", &["cost", "executions", "line", ""])?;
    for each in poor.into_iter().take(MAX_ROWS) {
        start_instruction_row(out, each)?;
        write!(out, "<td>{}<td>{}", each.cost.describe_accesses().unwrap_or_default(), each.cost.executions)?;
        write_instruction(out, each)?;
    }
    write!(out, "</table></div></div>")
}
