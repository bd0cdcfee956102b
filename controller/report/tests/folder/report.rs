//! Tests the text and the figures of the HTML report. `tests/e2e/studies` tests it in a browser.

use std::fmt::Write;

use wattrig_report::export::Exporter;

use crate::copy::FolderCopy;
use crate::repeats::study;
use crate::{EVENTS, QUERIES, RUN};

/// Returns the text of the report's first section, which names the best cells.
fn opening(folder: &FolderCopy) -> String {
    section(folder, "answer")
}

/// Returns the text of one section of the report, without its markup.
pub fn section(folder: &FolderCopy, id: &str) -> String {
    folder.derive().unwrap();
    let page = folder.read("report.html");
    let from_section = page.split_once(&format!(r#"<section id="{id}">"#)).unwrap().1;
    let words = from_section
        .split_once("</section>")
        .unwrap()
        .0
        .split('<')
        .filter_map(|part| part.split_once('>'))
        .flat_map(|(_, text)| text.split_whitespace());
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn the_report_opens_with_the_winner_or_says_that_there_is_none() {
    let clear = study(&[
        ("net", "slow", 1, &[4495, 4505]),
        ("net", "quick", 1, &[500, 510]),
        ("net", "quick", 2, &[0, 10]),
    ]);
    let text = opening(&clear);
    assert!(
        text.contains("fastest quick batch = 2 4.50 ms ± 0.07 per sample 2.00 times ahead of slow"),
        "{text}"
    );
    assert!(
        text.contains("most accurate: no clear winner")
            && text.contains("What is invalid Nothing."),
        "{text}"
    );

    let noisy = opening(&study(&[("net", "a", 1, &[0, 400]), ("net", "b", 1, &[300, 700])]));
    assert!(
        noisy.contains("fastest: no clear winner a batch = 1 or b batch = 1")
            && noisy.contains("cannot distinguish it from b"),
        "{noisy}"
    );

    // The cell of `a` with the best mean is too noisy to beat `b`. So the report names the other
    // cell of `a`, which is clearly ahead.
    let one_noisy_cell = opening(&study(&[
        ("net", "a", 1, &[0, 400]),
        ("net", "a", 2, &[500, 510]),
        ("net", "b", 1, &[700, 710]),
    ]));
    assert!(one_noisy_cell.contains("fastest a batch = 2 5.00 ms"), "{one_noisy_cell}");

    let clipped = opening(&clear.replace("runs/1-0/power.csv", "0.6,false", "0.6,true"));
    assert!(clipped.contains("What is invalid sensor-clipped cell 1: in 1 of 2 runs"), "{clipped}");
}

#[test]
fn a_target_wins_only_against_a_comparable_value_and_by_more_than_a_single_runs_noise() {
    // The target `a` takes 4.5 ms, and `b` takes 5 or 6 ms. With a single run, a ratio below 1.2 is
    // a tie.
    let pair = |delay| study(&[("net", "a", 1, &[0]), ("net", "b", 1, &[delay])]);
    let different_images = pair(1500).edit_json("study.json", |study| {
        study["cells"][1]["inputs"] = serde_json::json!({"data": "b".repeat(64)})
    });
    let run_missing = pair(1500);
    std::fs::remove_dir_all(run_missing.0.path().join("runs/1-0")).unwrap();
    let cases = [
        (
            pair(500),
            "fastest: no clear winner a batch = 1 or b batch = 1",
            "a single run cannot distinguish it from b",
        ),
        (pair(1500), "fastest a", "1.33 times ahead of b at its best, 6.00 ms, in a single run"),
        (different_images, "most accurate: no ranked rival a", "most accurate: no ranked rival b"),
        (run_missing, "fastest: no ranked rival a", "no comparable value for b"),
    ];
    for (folder, heading, note) in cases {
        let text = opening(&folder);
        assert!(text.contains(heading) && text.contains(note), "{text}");
    }
}

#[test]
fn a_simulated_target_is_never_ranked_with_a_real_one() {
    let folder = study(&[("net", "real", 1, &[4000]), ("net", "made-up", 1, &[0])])
        .edit_json("study.json", |study| study["cells"][0]["simulated"] = false.into())
        .edit_json(RUN, |run| run["simulated"] = false.into());
    let text = opening(&folder);
    assert_eq!(text.matches("fastest: the only target").count(), 2, "{text}");
}

#[test]
fn a_figure_puts_each_point_where_its_axis_says() {
    let folder = study(&[
        ("net", "stick", 1, &[505]),
        ("net", "stick", 2, &[3505]),
        ("net", "stick", 8, &[1505]),
    ]);
    folder.derive().unwrap();
    let text = folder.read("figures/figure-3-time.svg");
    let image = roxmltree::Document::parse(&text).unwrap();
    let tick = |label: &str, anchor: &str, coordinate: &str| -> f64 {
        let mut texts =
            image.descendants().filter(|node| node.attribute("text-anchor") == Some(anchor));
        texts
            .find(|node| node.text() == Some(label))
            .unwrap()
            .attribute(coordinate)
            .unwrap()
            .parse()
            .unwrap()
    };
    // The baseline of a label is 4 units below its grid line.
    let [zero, eight] = ["0", "8"].map(|label| tick(label, "end", "y") - 4.0);
    let line = image.descendants().find(|node| node.attribute("class") == Some("line")).unwrap();
    let points =
        line.attribute("d").unwrap()[1..].split('L').map(|point| point.split_once(' ').unwrap());
    let to_values = |(x, y): (&str, &str)| {
        (
            x.parse().unwrap(),
            (80.0 * (y.parse::<f64>().unwrap() - zero) / (eight - zero)).round() / 10.0,
        )
    };
    let want = [("1", 5.0), ("2", 8.0), ("8", 6.0)]
        .map(|(batch, millis)| (tick(batch, "middle", "x").round(), millis));
    assert_eq!(points.map(to_values).collect::<Vec<(f64, f64)>>(), want);
    assert!(text.contains("time per sample (ms)"));
}

#[test]
fn panels_share_a_unit_unless_their_values_are_far_apart() {
    let panels_in_seconds = |delay| {
        let folder = study(&[("small", "stick", 1, &[delay]), ("big", "stick", 1, &[109_000_000])]);
        folder.derive().unwrap();
        folder.read("figures/figure-3-time.svg").matches("time per sample (s)").count()
    };
    // The time per sample is 1.1 s for the model `big`. For `small`, it is 0.9 s or 4.5 ms.
    assert_eq!([89_000_000, 0].map(panels_in_seconds), [2, 1]);
}

#[test]
fn each_table_has_the_uncertainty_and_the_details_have_the_budget_and_the_worst_cases() {
    let folder = study(&[("net", "stick", 1, &[0]), ("net", "stick", 2, &[0])]);
    let power = folder.derive().unwrap()["metrics"]["power_avg_w"].take();
    let number = |key: &str| power[key].as_f64().unwrap();
    let percent = format!("± {:.1}%", 100.0 * number("uncertainty") / number("value"));
    let worst = format!(
        "{:.2} to {:.2} W",
        (100.0 * number("bound_low")).floor() / 100.0,
        (100.0 * number("bound_high")).ceil() / 100.0
    );
    let report = folder.read("report.html");
    let advice = "is the shunt's tolerance. To shrink it, run <code>wattrig calibrate</code>";
    for words in [&percent, &worst, "Uncertainty budget", advice] {
        assert!(report.contains(words), "{words}");
    }
    // A single run has no confidence interval, so an error bar can only show the uncertainty.
    let has_error_bars = |figure| folder.read(figure).contains(r#"class="interval""#);
    assert!(
        has_error_bars("figures/figure-5-power.svg")
            && !has_error_bars("figures/figure-3-time.svg")
    );
    let table = Exporter::read(&folder.open()).unwrap().markdown();
    assert!(table.contains(&format!("2.02 W {percent}")), "{table}");
    let table = Exporter::read(&folder.open()).unwrap().csv();
    assert!(
        table.contains("power_avg_w_uncertainty")
            && table.contains(&power["uncertainty"].to_string())
    );
    assert!(folder.read("dataset/net_stick.csv").contains(",power_avg_w_uncertainty,"));
}

#[test]
fn a_million_queries_make_a_page_of_under_five_megabytes() {
    const COUNT: i64 = 1_000_000;
    let queries = |text: &str| {
        let mut table = text.lines().next().unwrap().to_owned() + "\n";
        for number in 0..COUNT {
            let due = number * 1000;
            let arrival = 1_010_000_000_000 + number * 1000;
            let [done, start, end] =
                [due + 900 - (COUNT - 1 - number) * 7 % 300, arrival + 100, arrival + 500];
            writeln!(
                table,
                "{number},{number},0,stick,ok,{due},{due},{done},{arrival},{start},{end},{end},true"
            )
            .unwrap();
        }
        table
    };
    let folder =
        FolderCopy::new().edit(QUERIES, queries).replace(EVENTS, "10994990000", "10999999900");
    assert_eq!(folder.derive().unwrap()["per_run"][0]["queries"], COUNT);
    let page = folder.read("report.html");
    assert!(page.len() < 5_000_000 && page.contains("cell-0-timeline"), "{}", page.len());
}

#[test]
fn a_study_of_many_cells_makes_a_page_of_under_five_megabytes() {
    let cells: Vec<_> = (1..=260).map(|batch| ("net", "stick", batch, [0].as_slice())).collect();
    let folder = study(&cells);
    folder.derive().unwrap();
    let page = folder.read("report.html");
    assert!(
        page.len() < 5_000_000 && page.contains("it leaves out the cells from"),
        "{}",
        page.len()
    );
    assert!(folder.read("figures/cell-259-timeline.svg").contains("<polyline"));
}
