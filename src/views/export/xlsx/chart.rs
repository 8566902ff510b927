//! The chart of module size, and the sheet that it is drawn from.

use std::cmp::Reverse;

use anyhow::Result;
use rust_xlsxwriter::{Chart, ChartType};

use super::sheets::{SIZE_SHEET, Sheets};
use crate::model::summary::Summary;
use crate::support::message::printable;
use crate::views::export::book::{Book, integer, text};
use crate::views::text_table::NAME_CHARS;

use crate::views::export::book::Kind::{Integer, Text};

const MODULES_CHARTED: usize = 6;

impl Sheets {
    /// Draws the largest modules of the main unit, on the first sheet.
    pub(super) fn add_chart(&mut self, summary: &Summary) -> Result<()> {
        let Some(unit) = summary.units.first() else { return Ok(()) };
        let columns = [
            ("module", Text),
            ("stage", Text),
            ("transform", Text),
            ("pass_number", Integer),
            ("instructions", Integer),
        ];
        let table = self.add_table(SIZE_SHEET, &columns)?;
        let mut modules: Vec<_> =
            unit.modules.iter().filter(|charted| !charted.curve.is_empty()).collect();
        modules.sort_by_key(|charted| Reverse(charted.size.peak));
        let mut chart = Chart::new(ChartType::ScatterStraight);
        let mut last = 0;
        for charted in modules.iter().take(MODULES_CHARTED) {
            let first = last + 1;
            for (at, point) in charted.curve.iter().enumerate() {
                // A size holds until the run before the next change.
                let before =
                    charted.curve[..at].last().filter(|earlier| earlier.number + 1 < point.number);
                let held = before.map(|_| {
                    (point.number - 1, point.instructions.saturating_add_signed(-point.growth), "")
                });
                for (number, size, pass) in
                    held.into_iter().chain([(point.number, point.instructions, &*point.pass)])
                {
                    let (module, stage) = (text(&charted.module.label), text(&point.stage));
                    self.add_row(
                        table,
                        &[module, stage, text(pass), integer(number), integer(size)],
                    )?;
                    last += 1;
                }
            }
            chart
                .add_series()
                .set_name((SIZE_SHEET, first, 0))
                .set_categories((SIZE_SHEET, first, 3, last, 3))
                .set_values((SIZE_SHEET, first, 4, last, 4));
        }
        if last == 0 {
            return Ok(());
        }
        chart.title().set_name("Module size over the pipeline");
        chart.x_axis().set_name("Pass number");
        chart
            .y_axis()
            .set_name(&format!("Size in {}", printable(unit.name.0, NAME_CHARS)).replace('!', ""));
        chart.set_width(1100).set_height(480);
        self.workbook.worksheet_from_index(0)?.insert_chart(
            summary.units.len() as u32 + 2,
            0,
            &chart,
        )?;
        Ok(())
    }
}
