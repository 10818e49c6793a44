//! Draws Nexmark's throughputs as SVG, on a background of its own so that it suits light and dark pages.

use std::fmt::{self, Write};

use crate::figures::Samples;

const CONTESTANTS: [(&str, &str); 3] = [("stream-dsl", "#0b62d6"), ("Renoir", "#e69f00"), ("Flink", "#8c959f")];
const PANEL_WIDTH: usize = 400;
const LONGEST_BAR: f64 = 290.0;
const BAR_HEIGHT: usize = 12;
const ROW_GAP: usize = 10;
const TOP: usize = 78;

pub struct Panel {
    pub title: &'static str,
    /// Each query's millions of events per second, in the order of [`CONTESTANTS`].
    pub rows: Vec<(u8, [Samples; 3])>,
}

pub fn draw(panels: &[Panel]) -> Result<String, fmt::Error> {
    let width = PANEL_WIDTH * panels.len().max(2);
    let rows_height = |panel: &Panel| panel.rows.iter().map(|(_, rates)| row_height(rates)).sum::<usize>();
    let height = TOP + panels.iter().map(rows_height).max().unwrap_or(0) + 4;
    let mut svg = String::new();
    write!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" "#)?;
    writeln!(svg, r##"viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">"##)?;
    writeln!(svg, r##"<rect width="{width}" height="{height}" rx="8" fill="#fff"/>"##)?;
    writeln!(
        svg,
        r#"<text x="16" y="28" font-size="15">Nexmark at 2 workers, in millions of events per second</text>"#
    )?;
    for (index, (name, colour)) in CONTESTANTS.iter().enumerate() {
        let x = width - 300 + 105 * index;
        writeln!(svg, r#"<rect x="{x}" y="17" width="12" height="12" fill="{colour}"/>"#)?;
        writeln!(svg, r#"<text x="{}" y="28">{name}</text>"#, x + 17)?;
    }
    for (index, panel) in panels.iter().enumerate() {
        writeln!(svg, r#"<g transform="translate({} 0)">"#, PANEL_WIDTH * index)?;
        panel.draw(&mut svg)?;
        writeln!(svg, "</g>")?;
    }
    Ok(svg + "</svg>\n")
}

impl Panel {
    fn draw(&self, svg: &mut String) -> fmt::Result {
        let fastest = self.rows.iter().flat_map(|(_, rates)| rates).filter_map(Samples::median).fold(0.0, f64::max);
        writeln!(svg, r#"<text x="52" y="{}" font-weight="bold">{}</text>"#, TOP - 14, self.title)?;
        let mut top = TOP;
        for (query, rates) in &self.rows {
            let height = row_height(rates);
            writeln!(svg, r#"<text x="44" y="{}" text-anchor="end">q{query}</text>"#, top + height / 2 - 1)?;
            let bars = rates.iter().zip(CONTESTANTS).filter_map(|(rate, (_, colour))| Some((rate.median()?, colour)));
            for (bar, (rate, colour)) in bars.enumerate() {
                let (y, length) = (top + BAR_HEIGHT * bar, LONGEST_BAR * rate / fastest);
                writeln!(svg, r#"<rect x="52" y="{y}" width="{length:.1}" height="11" fill="{colour}"/>"#)?;
                writeln!(svg, r#"<text x="{:.1}" y="{}" font-size="11">{rate:.1}</text>"#, 56.0 + length, y + 10)?;
            }
            top += height;
        }
        Ok(())
    }
}

/// A contestant that did not run the query takes no room.
fn row_height(rates: &[Samples]) -> usize {
    BAR_HEIGHT * rates.iter().filter_map(Samples::median).count() + ROW_GAP
}
