//! Writes a report as one self-contained HTML page. Text from the user is always escaped, and never goes into an
//! attribute.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Write};

use html_escape::encode_text;
use wavesmith_runtime::{demangled, without_parameters};

use super::explain::Explanation;
use super::listing::{Function, Node};
use super::run_html::{Margins, write_run};
use super::sources::SourceLine;
use super::{KernelReport, Report, Run, charts};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const ARROW: &str = r#"<svg width="0" height="0"><marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto"><path d="M0 0L8 4L0 8z"/></marker></svg>"#;
/// How many lines of source are shown above a kernel's first line and below its last.
const CONTEXT_LINES: usize = 4;

impl Report {
    pub fn to_html(&self) -> String {
        fmt::from_fn(|out| self.write_page(out)).to_string()
    }

    fn write_page(&self, out: &mut impl Write) -> fmt::Result {
        let title = format!("{} for {}", encode_text(&self.name), self.target);
        write!(
            out,
            "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">"
        )?;
        write!(
            out,
            "<title>{title}</title><style>{STYLE}</style><h1>{title}</h1><table class=\"kernels\"><tr><th>kernel"
        )?;
        for (_, name, _) in self.kernels.iter().take(1).flat_map(KernelReport::figures) {
            write!(out, "<th>{name}")?;
        }
        for (number, kernel) in self.kernels.iter().enumerate() {
            write!(out, "\n<tr><td><a href=\"#kernel{number}\">{}</a>", breakable(&without_parameters(&kernel.name)))?;
            for (.., value) in kernel.figures().iter() {
                write!(out, "<td>{value}")?;
            }
        }
        write!(out, "</table>")?;
        for (number, kernel) in self.kernels.iter().enumerate() {
            write!(out, "\n<section id=\"kernel{number}\"><h2>{}</h2>", encode_text(&demangled(&kernel.name)))?;
            let explanation = self.explanation.as_ref();
            write_kernel(
                out,
                kernel,
                explanation.and_then(|explanation| Some((explanation, explanation.listing.kernels.get(&kernel.name)?))),
            )?;
            write!(out, "</section>")?;
        }
        writeln!(out, "{ARROW}<script>{SCRIPT}</script></html>")
    }
}

/// A kernel's name, escaped, which may break only between identifiers.
fn breakable(name: &str) -> String {
    let parts = name.split_inclusive(['<', '(', ',']).map(encode_text);
    parts.collect::<Vec<_>>().join("<wbr>").replace("::", "::<wbr>")
}

fn write_kernel(
    out: &mut impl Write,
    kernel: &KernelReport,
    explanation: Option<(&Explanation, &Function)>,
) -> fmt::Result {
    write!(out, "<p>{}.", kernel.describe_occupancy())?;
    let run = kernel.run.as_ref();
    if let Some(run) = run {
        write_run(out, run, explanation.map(|(explanation, _)| &explanation.sources))?;
    }
    write!(out, "<h3>Registers live along the code: <span class=\"vector\">vector</span> and ")?;
    write!(out, "<span class=\"scalar\">scalar</span></h3>{}<div class=\"panes\">", charts::pressure(&kernel.code))?;
    let mut links = HashMap::new();
    if let Some((explanation, function)) = explanation {
        write_source(out, explanation, function, run)?;
        write!(
            out,
            "<div><h3>Optimised IR, with <span class=\"divergent\">divergent values</span></h3><div class=\"pane\">"
        )?;
        for (index, line) in function.lines.clone().map(|index| (index, &explanation.listing.lines[index])) {
            let link = links.entry(index).or_insert(format!(
                " data-ir=\"{index}\"{}",
                line.place.map(SourceLine::attribute).unwrap_or_default()
            ));
            let class = if line.is_divergent { " class=\"divergent\"" } else { "" };
            writeln!(out, "<div{link}{class}>{}</div>", encode_text(&line.text))?;
        }
        write!(out, "</div></div>")?;
    }
    write!(out, "<div><h3>Assembly</h3><div class=\"pane\">")?;
    let executed = run.iter().flat_map(|run| &run.instructions);
    let costs: HashMap<_, _> = executed.filter_map(|each| Some((each.line?, &each.cost))).collect();
    let margins = Margins::new(run, costs.values().copied());
    for (index, line) in kernel.code.lines.iter().enumerate() {
        let link = line.origin.and_then(|origin| links.get(&origin)).map_or("", String::as_str);
        let cost = costs.get(&index).copied();
        write!(out, "<div data-asm=\"{index}\"{link}>{}<i>{:04x}</i>", margins.left(cost), line.address)?;
        writeln!(out, "{}{}</div>", encode_text(&line.text), Margins::right(cost))?;
    }
    write!(out, "</div></div></div><div class=\"below\"><div><h3>Control flow</h3><div class=\"pane\">")?;
    let node = |block: &super::code::Block| Node {
        label: format!("{:04x}", kernel.code.lines[block.lines.start].address),
        line: block.lines.start,
        successors: block.successors.clone(),
        is_divergent: false,
    };
    match explanation {
        Some((_, function)) => out.write_str(&charts::graph(&function.graph, "ir"))?,
        None => out.write_str(&charts::graph(&kernel.code.blocks.iter().map(node).collect::<Vec<_>>(), "asm"))?,
    }
    write!(out, "</div></div><div>")?;
    for (explanation, _) in explanation.iter() {
        write_findings(out, kernel, explanation)?;
    }
    write!(out, "</div></div>")
}

/// Writes a pane for each input file, with the lines that the kernel came from.
fn write_source(
    out: &mut impl Write,
    explanation: &Explanation,
    function: &Function,
    run: Option<&Run>,
) -> fmt::Result {
    let executed = run.iter().flat_map(|run| &run.lines);
    let costs: HashMap<_, _> = executed.filter_map(|line| Some((line.source_line?, &line.cost))).collect();
    let margins = Margins::new(run, costs.values().copied());
    let listed = explanation.listing.lines[function.lines.clone()].iter().filter_map(|line| line.place);
    let mut spans: BTreeMap<usize, [usize; 2]> = BTreeMap::new();
    for SourceLine { file, line } in listed.chain(costs.keys().copied()) {
        let [first, last] = spans.entry(file).or_insert([line; 2]);
        *first = line.min(*first);
        *last = line.max(*last);
    }
    for (file, [first, last]) in spans {
        let source = &explanation.sources.files[file];
        write!(out, "<div><h3>{}</h3><div class=\"pane\">", encode_text(&source.name))?;
        for line in first.saturating_sub(CONTEXT_LINES)..source.lines.len().min(last + CONTEXT_LINES) {
            let place = SourceLine { file, line };
            let cost = costs.get(&place).copied();
            write!(out, "<div{}>{}<i>{:4}</i>", place.attribute(), margins.left(cost), line + 1)?;
            writeln!(out, "{}{}</div>", encode_text(&source.lines[line]), Margins::right(cost))?;
        }
        write!(out, "</div></div>")?;
    }
    Ok(())
}

/// Writes the values that are live at the peak, those that are spilled, the divergent branches, and the code after
/// each pass.
fn write_findings(out: &mut impl Write, kernel: &KernelReport, explanation: &Explanation) -> fmt::Result {
    write!(out, "<h3>The {} vector registers live at the peak</h3><div class=\"list\">", kernel.peak_pressure)?;
    for value in &kernel.live_at_peak {
        let link = value.origin.as_ref().map(|origin| format!(" data-ir=\"{}\"", origin.line)).unwrap_or_default();
        writeln!(out, "<div{link}><i>{:3}</i>{}</div>", value.registers, encode_text(&value.describe()))?;
    }
    write!(out, "</div><h3>Spilled values: {}</h3><div class=\"list\">", kernel.spills.len())?;
    for spill in &kernel.spills {
        let link = spill.origin.as_ref().map(|origin| format!(" data-ir=\"{}\"", origin.line)).unwrap_or_default();
        writeln!(out, "<div{link}><i>{:3}</i>{}</div>", spill.registers, encode_text(&spill.describe()))?;
        if let Some(text) = &spill.source {
            writeln!(out, "<div{link}>         {}</div>", encode_text(text))?;
        }
        let line_at = |offset| kernel.code.lines.binary_search_by_key(&offset, |line| line.address).ok();
        let first_store = spill.stores.first().and_then(|store| line_at(store.offset));
        let link = first_store.map(|line| format!(" data-asm=\"{line}\"")).unwrap_or_default();
        writeln!(out, "<div{link}>         {}</div>", encode_text(&spill.describe_sites()))?;
    }
    write!(out, "</div><h3>Divergent branches: {}</h3><div class=\"list\">", kernel.divergent_branches.len())?;
    for each in &kernel.divergent_branches {
        writeln!(out, "<div data-ir=\"{}\">{}</div>", each.branch.line, encode_text(&each.branch.to_string()))?;
        writeln!(
            out,
            "<div data-ir=\"{}\">    {}</div>",
            each.cause.line,
            encode_text(&format!("{}: {}", each.reason, each.cause))
        )?;
    }
    write!(out, "</div><h3>After each pass that changed it</h3>")?;
    for (pass, text) in explanation.passes.get(&kernel.name).into_iter().flatten() {
        writeln!(out, "<details><summary>{pass}</summary><pre>{}</pre></details>", encode_text(text))?;
    }
    Ok(())
}
