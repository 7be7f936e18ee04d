//! The two charts of the HTML report, as SVG. A shape that stands for a line of code carries its number, so that a
//! click can lead there.

use html_escape::encode_text;

use super::code::{Code, Pressure};
use super::listing::Node;

/// Plots register pressure along the code. A column that covers several instructions shows the highest pressure among
/// them.
pub fn pressure(code: &Code) -> String {
    const WIDTH: f64 = 960.0;
    const HEIGHT: f64 = 150.0;
    const MAX_COLUMNS: usize = 480;
    let per_column = code.lines.len().div_ceil(MAX_COLUMNS).max(1);
    let step = WIDTH / code.lines.len().div_ceil(per_column).max(1) as f64;
    let axis_max = code
        .lines
        .iter()
        .map(|line| line.pressure.vector.max(line.pressure.scalar))
        .max()
        .unwrap_or(0)
        .max(1)
        .next_multiple_of(8);
    let y = |count: u32| HEIGHT - HEIGHT * f64::from(count) / f64::from(axis_max);
    let mut svg = format!(
        r#"<svg class="pressure" role="img" aria-label="register pressure" viewBox="-34 -8 {} {}">"#,
        WIDTH + 40.0,
        HEIGHT + 16.0
    );
    for count in [0, axis_max / 2, axis_max] {
        svg +=
            &format!(r#"<path class="grid" d="M0 {0:.1}H{WIDTH}"/><text x="-6" y="{0:.1}">{count}</text>"#, y(count));
    }
    let mut scalars = String::new();
    for (column, lines) in code.lines.chunks(per_column).enumerate() {
        let Some((offset, peak)) = lines.iter().enumerate().rev().max_by_key(|(_, line)| line.pressure.vector) else {
            continue;
        };
        let Pressure { vector, scalar } = peak.pressure;
        let x = step * column as f64;
        let index = column * per_column + offset;
        svg += &format!(
            r#"<rect data-asm="{index}" x="{x:.1}" y="{:.1}" width="{:.2}" height="{:.1}"><title>{vector} vector, {scalar} scalar: {}</title></rect>"#,
            y(vector),
            step + 0.2,
            HEIGHT - y(vector),
            encode_text(&peak.text)
        );
        scalars += &format!("{}{x:.1} {:.1}h{step:.2}", if column == 0 { 'M' } else { 'L' }, y(scalar));
    }
    svg + &format!(r#"<path class="scalar" d="{scalars}"/></svg>"#)
}

/// Draws a control-flow graph as a column of blocks, with forward edges on the right and back edges on the left.
/// `pane` is `ir` or `asm`, and names the listing that a click on a block leads to.
pub fn graph(nodes: &[Node], pane: &str) -> String {
    const ROW_HEIGHT: usize = 40;
    const BOX_WIDTH: usize = 190;
    const BOX_HEIGHT: usize = 22;
    const MARGIN: usize = 110;
    const MAX_LABEL_CHARS: usize = 24;
    let width = BOX_WIDTH + 2 * MARGIN;
    let height = ROW_HEIGHT * nodes.len();
    let middle = MARGIN + BOX_WIDTH / 2;
    let mut svg =
        format!(r#"<svg class="graph" role="img" aria-label="control-flow graph" width="{width}" height="{height}">"#);
    for (index, node) in nodes.iter().enumerate() {
        let top = index * ROW_HEIGHT + 4;
        let class = if node.is_divergent { "divergent" } else { "" };
        for &next in &node.successors {
            let from = top + BOX_HEIGHT * 3 / 4;
            let to = next * ROW_HEIGHT + 4 + BOX_HEIGHT / 4;
            let reach = (24 + 10 * index.abs_diff(next)).min(MARGIN);
            let (side, bend) =
                if next > index { (MARGIN + BOX_WIDTH, MARGIN + BOX_WIDTH + reach) } else { (MARGIN, MARGIN - reach) };
            let path = if next == index + 1 {
                format!("M{middle} {}V{}", top + BOX_HEIGHT, top + ROW_HEIGHT)
            } else {
                format!("M{side} {from}C{bend} {from} {bend} {to} {side} {to}")
            };
            svg += &format!(r#"<path class="{class}" d="{path}"/>"#);
        }
        let label: String = node.label.chars().take(MAX_LABEL_CHARS).collect();
        svg += &format!(
            r#"<g class="{class}" data-{pane}="{}"><rect x="{MARGIN}" y="{top}" width="{}" height="{}" rx="4"/><text x="{middle}" y="{}">{}</text></g>"#,
            node.line,
            BOX_WIDTH,
            BOX_HEIGHT,
            top + BOX_HEIGHT / 2,
            encode_text(&label)
        );
    }
    svg + "</svg>"
}
