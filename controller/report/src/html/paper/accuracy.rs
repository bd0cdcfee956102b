//! Figure 6: accuracy against speed and against frugality, with a point for each subset.

use itertools::Itertools;
use maud::html;
use wattrig_analysis::metrics::{MetricName, Unit};
use wattrig_analysis::results::Cell;

use super::plot::{tip, whiskers};
use super::series::Layout;
use crate::html::axis::Axis;
use crate::html::drawing::{Drawing, LEFT, TOP, horizontal, vertical};
use crate::html::sheet::{RIGHT, Sheet, moved, panel};

const AGAINST: [(MetricName, &str, Unit); 2] = [
    (MetricName::Tops, "operations", Unit::Tops),
    (MetricName::TopsPerW, "operations per watt", Unit::TopsPerWatt),
];
const BOTTOM: f64 = 220.0;
/// The width in which a cell's subsets stand side by side.
const SPREAD: f64 = 36.0;

pub(super) fn sheet(layout: &Layout) -> Sheet {
    let row = |against| layout.models.iter().filter_map(move |model| one(layout, model, against));
    let is_shown =
        |cell: &Cell| cell.value(MetricName::Top1).and(cell.value(MetricName::Tops)).is_some();
    let mut legend = layout.legend(is_shown, true);
    let cells = || {
        layout.models.iter().flat_map(|model| layout.cells_of(model)).filter(|cell| is_shown(cell))
    };
    let sizes =
        || cells().flat_map(|cell| &cell.per_subset).map(|one| one.metrics[&MetricName::Top1].n);
    if let Some((least, most)) = sizes().min().zip(sizes().max()) {
        let upper = if least < most { format!(" to {most}") } else { String::new() };
        let label = format!("a subset, n = {least}{upper}, moved aside to be seen");
        legend.push((html! { circle.subset.plain r="2" {} }, label));
    }
    // In the legend, so that the figure says it wherever it goes.
    let lenders = cells()
        .map(|cell| cell.text_param("answers_from"))
        .filter(|name| !name.is_empty())
        .unique()
        .collect_vec();
    legend.extend(
        lenders
            .iter()
            .map(|name| (html! {}, format!("simulated sticks give the answers of {name}"))),
    );
    super::arranged(AGAINST.map(|against| row(against).collect()).into(), legend)
}

fn one(
    layout: &Layout,
    model: &str,
    (name, title, unit): (MetricName, &str, Unit),
) -> Option<Drawing> {
    let points = layout.series.iter().flat_map(|series| {
        series.cells_of(model).filter_map(move |cell| {
            Some((series, cell, cell.value(name)?, cell.metric(MetricName::Top1)?))
        })
    });
    let points: Vec<_> = points.collect();
    points.first()?;
    let scale = layout.scale(unit, model, |model| {
        let scored = layout.cells_of(model).filter(|cell| cell.value(MetricName::Top1).is_some());
        scored.filter_map(|cell| cell.value(name)).fold(0.0, f64::max)
    });
    let x =
        Axis::from_zero(points.iter().map(|point| point.2 * 1.05 / scale.size), LEFT..RIGHT, 6.0)
            .in_units_of(scale.size);
    let subsets = |cell: &Cell| -> Vec<_> {
        cell.per_subset.iter().map(|one| one.metrics[&MetricName::Top1]).collect()
    };
    let all = points.iter().flat_map(|point| subsets(point.1).into_iter().chain([point.3]));
    let ends = || {
        all.clone()
            .flat_map(|metric| [metric.low, metric.high])
            .flatten()
            .map(|share| share * 100.0)
    };
    let y =
        Axis::around(ends().fold(100.0, f64::min)..ends().fold(0.0, f64::max), BOTTOM..TOP, 5.0)
            .in_units_of(0.01);

    let plot = html! {
        (vertical(&y, RIGHT, "top-1 accuracy (%)"))
        @for &(series, cell, value, whole) in &points {
            g class=(series.class()) {
                @let subsets = subsets(cell);
                @for (number, &metric) in subsets.iter().enumerate() {
                    @let at = (x.pixel(value) + aside(number, subsets.len())).round();
                    g.subset { (whiskers(at, metric, &y)) circle cx=(at) cy=(y.pixel(metric.value.unwrap_or_default())) r="2" {} }
                }
                (whiskers(x.pixel(value), whole, &y))
                @let top1 = whole.value.unwrap_or_default();
                (moved(x.pixel(value), y.pixel(top1), &html! {
                    (tip(cell, whole, Unit::Share))
                    (series.marker(cell.valid))
                }))
            }
        }
        (horizontal(x.ticks(), RIGHT, BOTTOM, &scale.title(title)))
    };
    let heading = format!("{model}, n = {}", points[0].3.n);
    let same_n = points.iter().all(|point| point.3.n == points[0].3.n);
    let simulated = points.iter().any(|point| point.1.simulated);
    Some(panel(
        if same_n { &heading } else { model },
        &format!("accuracy against {title}"),
        BOTTOM,
        simulated,
        plot,
    ))
}

/// Half of the subsets stand on either side of the whole.
fn aside(number: usize, count: usize) -> f64 {
    let half = count.div_ceil(2) as f64;
    let place = number as f64 - half;
    (if place < 0.0 { place } else { place + 1.0 }) * SPREAD / 2.0 / half
}
