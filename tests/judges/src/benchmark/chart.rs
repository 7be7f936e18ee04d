//! Plots each module's compile time against llc's, as an SVG scatter plot on logarithmic axes.

use super::modules::{Comparison, HEAVY_SECONDS};

/// The powers of ten, in seconds, at the ends of each axis.
const LLC_AXIS: [i32; 2] = [-2, 2];
const OUR_AXIS: [i32; 2] = [-3, 0];
const LEFT: f64 = 70.0;
const BOTTOM: f64 = 380.0;
/// The pixels that a factor of ten takes on each axis.
const DECADE_WIDTH: f64 = 140.0;
const DECADE_HEIGHT: f64 = 112.0;

fn x(seconds: f64) -> f64 {
    LEFT + (seconds.log10() - f64::from(LLC_AXIS[0])) * DECADE_WIDTH
}

fn y(seconds: f64) -> f64 {
    BOTTOM - (seconds.log10() - f64::from(OUR_AXIS[0])) * DECADE_HEIGHT
}

fn line([x1, y1, x2, y2]: [f64; 4], style: &str) -> String {
    format!("<line x1='{x1:.0}' y1='{y1:.0}' x2='{x2:.0}' y2='{y2:.0}' {style}/>\n")
}

fn label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!("<text x='{x:.0}' y='{y:.0}' text-anchor='{anchor}'>{text}</text>\n")
}

fn duration(power: i32) -> String {
    if power < 0 { format!("{} ms", 10f64.powi(power + 3)) } else { format!("{} s", 10f64.powi(power)) }
}

pub fn draw(comparisons: &[Comparison]) -> String {
    let [first, last] = LLC_AXIS.map(|power| 10f64.powi(power));
    let [lowest, highest] = OUR_AXIS.map(|power| 10f64.powi(power));
    let mut svg =
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 660 430' font-family='sans-serif' font-size='13'>\n\
        <rect width='660' height='430' fill='white'/>\n"
            .to_owned();
    svg += &label(LEFT, 20.0, "start", "Wavesmith's CPU time at -O2, a dot for each module");
    svg += &label(x(last), BOTTOM + 40.0, "end", "llc-22's CPU time");
    for power in LLC_AXIS[0]..=LLC_AXIS[1] {
        let at = x(10f64.powi(power));
        svg += &(line([at, BOTTOM, at, y(highest)], "stroke='#ddd'")
            + &label(at, BOTTOM + 18.0, "middle", &duration(power)));
    }
    for power in OUR_AXIS[0]..=OUR_AXIS[1] {
        let at = y(10f64.powi(power));
        svg +=
            &(line([LEFT, at, x(last), at], "stroke='#ddd'") + &label(LEFT - 6.0, at + 4.0, "end", &duration(power)));
    }
    for (speedup, text) in [(1.0, "as fast"), (10.0, "10 times as fast"), (100.0, "100 times")] {
        let start = first.max(lowest * speedup);
        let end = highest * speedup;
        svg += &line([x(start), y(start / speedup), x(end), y(highest)], "stroke='#555' stroke-dasharray='5 4'");
        svg += &label(x(end) - 22.0, y(highest) + 14.0, "end", text);
    }
    for comparison in comparisons {
        let colour = if comparison.theirs.cpu_seconds > HEAVY_SECONDS { "#b3401b" } else { "#2b6cb0" };
        let at = x(comparison.theirs.cpu_seconds);
        let height = y(comparison.ours.cpu_seconds.max(lowest));
        svg += &format!("<circle cx='{at:.0}' cy='{height:.0}' r='2.5' fill='{colour}' opacity='.6'/>\n");
    }
    svg + "</svg>\n"
}
