//! The metrics and findings of an imported MLPerf Inference run. MLPerf's power is the unweighted
//! mean of the power analyzer's readings in the timed phase, and its energy is power / throughput.

use wattrig_records::import::{DETAIL_LOG, MlperfRun, MlperfScenario, Tokens};

use super::power_log::PowerLogChecks;
use crate::findings::{Finding, FindingCode};
use crate::metrics::{Metric, MetricName, Source};
use crate::results::Run;
use crate::statistics::mean;

pub fn analyse(logged: &MlperfRun) -> (Vec<Run>, Vec<Finding>) {
    let mut run = run_with_speed_metrics(logged);
    let log = &logged.power_log;
    let readings = log.valid_rows.iter().map(|(_, watts)| *watts); // Each is above 0 W.
    let peak_watts = readings.clone().fold(0.0, f64::max);
    let watts = mean(readings).unwrap_or_default();
    let joules_per_sample = run.value(MetricName::ThroughputPerS).map(|rate| watts / rate);
    run.set(MetricName::PowerAvgW, watts);
    run.set(MetricName::EnergyPerSampleJ, joules_per_sample);
    let row_period_ms = (log.period_s * 1e3).round() as i64;
    let averaging_ns = Some(row_period_ms * 1_000_000); // Each reading is a mean over this time.
    let peak = Metric { averaging_ns, ..Metric::of_one_run(peak_watts) };
    run.metrics.insert(MetricName::PowerPeakW, peak);
    let is_multi_stream = logged.scenario.is_multi_stream();
    if is_multi_stream && let Some(size) = logged.samples_per_query {
        run.set(MetricName::EnergyPerQueryJ, joules_per_sample.map(|joules| joules * size));
    }

    let mut findings = Vec::new();
    if let Some(reason) = &logged.invalid_reason {
        let message = format!("LoadGen did not find the run valid: {reason}");
        findings.push(Finding::new(FindingCode::MlperfInvalid, message, "make the run again"));
    }
    if joules_per_sample.is_none() {
        let message = format!("{DETAIL_LOG} does not say how many samples were run");
        let help = "use the whole log of the run";
        let finding = Finding::new(FindingCode::NoSampleCount, message, help);
        let energy_metrics = run.metrics_needing(Source::OwnEnergy); // Energy of the inferences.
        findings.push(finding.affecting(&energy_metrics));
    }
    if let Some(tokens) = &logged.tokens {
        run.set(MetricName::TokensPerS, tokens.per_second);
        run.set(MetricName::EnergyPerTokenJ, tokens.per_second.map(|rate| watts / rate));
        let mut affects = run.metrics_needing(Source::TokenCount);
        if tokens.is_mlperf_score {
            run.set(MetricName::MlperfScore, tokens.per_second);
            affects.extend(run.metrics_needing(Source::Verdict)); // Adds only `MlperfScore`.
        }
        findings.extend(check_token_count(tokens).map(|finding| finding.affecting(&affects)));
    }
    let affects = run.metrics_needing(Source::Power);
    let checks = PowerLogChecks { log, timed_seconds: logged.timed_seconds, peak_watts, affects };
    findings.extend(checks.findings());
    (vec![run], findings)
}

fn run_with_speed_metrics(logged: &MlperfRun) -> Run {
    let samples = logged.queries.zip(logged.samples_per_query).map(|(count, size)| count * size);
    let mut run = Run {
        queries: logged.queries.unwrap_or(0.0) as usize,
        samples: samples.unwrap_or(0.0) as usize,
        duration_ns: (logged.timed_seconds * 1e9).round() as i64,
        ..Run::default()
    };
    let counted_throughput = samples.map(|samples| samples / logged.timed_seconds);
    let throughput = match logged.scenario {
        // Here LoadGen's own rate is used, because MLPerf publishes it as the run's result (score).
        MlperfScenario::Server | MlperfScenario::Offline => logged.logged_throughput,
        _ => counted_throughput.or(logged.logged_throughput),
    };
    run.set(MetricName::MlperfScore, logged.score);
    run.set(MetricName::ThroughputPerS, throughput);
    // LoadGen gives Offline's latencies for samples, but wattrig's latencies are for queries.
    if logged.scenario != MlperfScenario::Offline {
        let [p50, p90, p99] = logged.latencies_ns;
        run.set(MetricName::LatencyP50Ns, p50);
        run.set(MetricName::LatencyP90Ns, p90);
        run.set(MetricName::LatencyP99Ns, p99);
    }
    run
}

fn check_token_count(tokens: &Tokens) -> Option<Finding> {
    if tokens.per_second.is_none() {
        let message = format!(
            "the run is scored in tokens per second, but {DETAIL_LOG} does not say how many tokens were generated"
        );
        let help =
            "use the whole log, and check that the system gives LoadGen each answer's token count";
        return Some(Finding::new(FindingCode::NoTokenCount, message, help));
    }
    let message =
        "LoadGen did not count the tokens, but assumed a fixed number of them for each sample";
    let help = "compare these metrics only with other runs of the same benchmark";
    tokens.is_assumed.then(|| Finding::new(FindingCode::TokensInferred, message, help))
}
