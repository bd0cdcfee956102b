//! Tests when queries are issued, when runs end, and the verdicts, against simulated systems.

use std::collections::VecDeque;
use std::time::Duration;

use wattrig_loadgen::{
    Action, CutShort, Issuer, Library, Log, Mode, Plan, Query, Scenario, Settings, Shortfall,
    Timing, judge, percentile,
};

use crate::replay::config;

const LIBRARY: Library = Library { total: 64, loaded: 64 };

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn issuer(settings: &Settings) -> Issuer {
    Plan::new(settings, Mode::Performance, LIBRARY).unwrap().next().unwrap()
}

struct Run {
    queries: Vec<Query>,
    timings: Vec<Timing>,
    cut_short: Option<CutShort>,
}

/// Simulates a system that runs queries one at a time. `service` gives the run time for each
/// query's number. The issuer is not polled during `stall`.
fn run_with(
    settings: &Settings,
    service: impl Fn(u64) -> Duration,
    stall: std::ops::Range<Duration>,
) -> Run {
    let mut issuer = issuer(settings);
    let mut now = Duration::ZERO;
    let mut queries = Vec::new();
    let mut timings = Vec::new();
    let mut running = VecDeque::new();
    loop {
        now = if stall.contains(&now) { stall.end } else { now };
        while running.pop_front_if(|end| *end <= now).is_some() {
            issuer.complete();
        }
        match issuer.poll(now) {
            Action::Issue(query) => {
                let end = *running.back().unwrap_or(&now) + service(query.id);
                running.push_back(end);
                timings.push(Timing::new(query.scheduled, end, query.samples.len()));
                queries.push(query);
            }
            Action::WakeAt(time) => now = time,
            Action::AwaitCompletion => now = running[0],
            Action::Done => return Run { queries, timings, cut_short: issuer.cut_short() },
        }
    }
}

fn run(settings: &Settings, service: Duration) -> Run {
    run_with(settings, |_| service, Duration::ZERO..Duration::ZERO)
}

impl Run {
    fn samples(&self) -> Vec<Vec<u32>> {
        self.queries.iter().map(|query| query.samples.clone().collect()).collect()
    }

    fn p99(&self) -> Duration {
        let mut latencies: Vec<Duration> = self.timings.iter().map(Timing::latency).collect();
        latencies.sort_unstable();
        percentile(&latencies, 0.99).unwrap()
    }
}

#[test]
fn a_stall_of_the_issuer_adds_to_the_latency_of_every_query_that_was_due_during_it() {
    let settings = Settings::new(Scenario::server(1000.0, ms(15)));
    let service = Duration::from_micros(10);
    let steady = run(&settings, service);
    let stalled = run_with(&settings, |_| service, ms(4000)..ms(5400));
    assert!(steady.p99() < ms(1) && judge(&settings, &steady.timings).shortfalls.is_empty());
    // The run lasts 10 s, so its slowest 1% are the queries that were due in the first 0.1 s of the
    // stall. They wait for at least 1.3 s.
    assert!((ms(1200)..ms(1400)).contains(&stalled.p99()), "{:?}", stalled.p99());
    let too_slow = Shortfall::TooSlow { seen: stalled.p99(), needed: ms(15) };
    assert_eq!(judge(&settings, &stalled.timings).shortfalls[0], too_slow);
    assert!(
        steady.timings.iter().map(|q| q.scheduled).eq(stalled.timings.iter().map(|q| q.scheduled))
    );
}

#[test]
fn lengthening_gives_a_fixed_query_count_for_any_latency_and_keeps_the_order() {
    // 662 and 459 are the fewest queries with which early stopping can pass in these scenarios.
    for (scenario, want) in [(Scenario::multi_stream(2), 662), (Scenario::server(1e3, ms(5)), 459)]
    {
        let mut settings = Settings::new(scenario);
        settings.min_duration = Duration::ZERO;
        let plain = run(&settings, ms(0)).samples();
        settings.lengthen = true;
        for service in [ms(0), ms(50)] {
            let long = run(&settings, service).samples();
            assert_eq!((plain.len(), long.len()), (100, want));
            assert_eq!(long[..100], plain);
        }
    }
}

#[test]
fn a_fast_system_continues_the_same_sequence_of_samples() {
    let mut settings = Settings::new(Scenario::single_stream());
    settings.min_duration = ms(1000);
    // LoadGen would have no more queries after 2,001.
    let slow = run(&settings, ms(1));
    let fast = run(&settings, Duration::from_micros(10));
    assert_eq!((slow.queries.len(), fast.queries.len(), fast.cut_short), (1001, 100_001, None));
    assert_eq!(fast.samples()[..1001], slow.samples());

    // With `equal_issue`, LoadGen would make a list of two rounds here, and then repeat the list.
    settings.equal_issue = true;
    let rounds = run(&settings, ms(1)).samples();
    assert!(rounds[..128] == rounds[128..256] && rounds[..64] != rounds[64..128]);
}

#[test]
fn the_samples_of_a_huge_offline_query_are_generated_lazily() {
    let mut settings = Settings::new(Scenario::offline(1e9));
    settings.equal_issue = true;
    let Action::Issue(query) = issuer(&settings).poll(Duration::ZERO) else { panic!() };
    assert_eq!(query.samples.len(), 11_000_000_000);
    let mut round: Vec<u32> = query.samples.skip(64).take(64).collect();
    round.sort_unstable();
    assert!(round.into_iter().eq(0..64));
}

#[test]
fn the_query_count_of_a_very_long_schedule_is_slightly_overestimated() {
    let mut settings = Settings::new(Scenario::server(1e6, ms(1)));
    settings.min_duration = Duration::from_secs(1_000_000);
    // Truncating the gaps, of 1,000 ns on average, adds one query in 2,000.
    assert!((1_000_500_000_000..1_000_520_000_000).contains(&issuer(&settings).planned_queries()));
}

#[test]
fn a_maximum_ends_a_run_that_has_not_reached_its_minimums() {
    // (settings, queries issued to a system that takes 10 ms, what ended the run)
    let cases = [
        ("max_duration_ms=100", 12, CutShort::MaxDuration),
        ("max_query_count=7 max_duration_ms=100", 7, CutShort::MaxQueryCount),
        ("performance_issue_unique=1", 64, CutShort::IssueUnique),
        (
            "scenario=Server server_target_qps=1e6 server_max_async_queries=5",
            6,
            CutShort::MaxAsyncQueries,
        ),
        // With seed 0, the queries are due at 0, 0.9, 2.8 and 4.7 ms.
        ("scenario=Server server_target_qps=1000 max_duration_ms=3", 4, CutShort::MaxDuration),
    ];
    for (pairs, count, limit) in cases {
        let plan = config(pairs).plan(Mode::Performance, LIBRARY, false).unwrap();
        let run = run(plan.settings(), ms(10));
        assert_eq!((run.queries.len(), run.cut_short), (count, Some(limit)), "{pairs}");
    }
}

/// Returns settings for PeriodicMultiStream, with 4 samples per query and a tick every 50 ms.
fn periodic(queries: u64) -> Settings {
    let mut settings = Settings::new(Scenario::periodic_multi_stream(4, 20.0));
    settings.min_duration = Duration::ZERO;
    settings.min_query_count = queries;
    settings
}

#[test]
fn periodic_queries_start_on_the_next_free_tick_and_have_the_samples_of_multi_stream() {
    let service = [10, 50, 51, 260, 10, 10];
    let periodic_run = run_with(&periodic(6), |query| ms(service[query as usize]), ms(0)..ms(0));
    let scheduled: Vec<Duration> =
        periodic_run.timings.iter().map(|query| query.scheduled).collect();
    assert_eq!(scheduled, [50, 100, 150, 250, 550, 600].map(ms));

    let mut plain = periodic(6);
    plain.scenario = Scenario::multi_stream(4);
    assert_eq!(periodic_run.samples(), run(&plain, ms(1)).samples());

    // If the issuer wakes late, the query keeps its tick, and the delay counts in its latency.
    let woken_late = run_with(&periodic(1), |_| ms(10), ms(40)..ms(75));
    assert_eq!(woken_late.timings, [Timing::new(ms(50), ms(85), 4)]);
}

#[test]
fn a_periodic_run_is_valid_unless_too_many_queries_cause_a_skipped_tick() {
    // (number of queries, ids of the slow queries, number of slow queries allowed)
    let cases: [(u64, &[u64], u64); 6] = [
        (100, &[], 0),
        (100, &[99], 0),
        (101, &[3], 1),
        (300, &[0, 299], 2),
        (300, &[0, 1, 299], 2),
        (301, &[0, 1, 299], 3),
    ];
    for (queries, slow, allowed) in cases {
        let settings = periodic(queries);
        let service = |query| ms(if slow.contains(&query) { 260 } else { 49 });
        let verdict = judge(&settings, &run_with(&settings, service, ms(0)..ms(0)).timings);
        let seen = slow.len() as u64;
        let want = Vec::from_iter((seen > allowed).then_some(Shortfall::Skipped { seen, allowed }));
        assert_eq!((verdict.score, verdict.late, verdict.shortfalls), (Some(4.0), seen, want));
    }
}

#[test]
fn server_may_have_as_many_late_queries_as_early_stopping_allows() {
    let server = Scenario::server(1.0, ms(1));
    let counts = [100, 458, 459, 661, 662, 2009, 2010];
    assert_eq!(counts.map(|queries| server.late_allowed(queries)), [0, 4, 0, 0, 1, 9, 10]);
}

#[test]
fn rates_are_scored_as_loadgen_scores_them() {
    let offline = Settings::new(Scenario::offline(100.0));
    let verdict = judge(&offline, &[Timing::new(ms(0), ms(8000), 1100)]);
    assert_eq!(verdict.score, Some(137.5));
    assert_eq!(verdict.shortfalls, [Shortfall::TooShort { seen: ms(8000), needed: ms(10_000) }]);

    let server = Settings::new(Scenario::server(1.0, ms(100)));
    let timings = [(0, 900), (100, 200), (400, 500)].map(|(a, b)| Timing::new(ms(a), ms(b), 1));
    let verdict = judge(&server, &timings);
    // LoadGen divides the 2 gaps between the queries by the end time of the last query, 0.5 s.
    assert_eq!(verdict.score, Some(4.0));
    assert!(verdict.shortfalls.contains(&Shortfall::TooSlow { seen: ms(900), needed: ms(100) }));
}

#[test]
fn the_logs_name_their_writer_and_report_simulation_and_failed_samples() {
    let config = config("min_duration_ms=0");
    let plan = config.plan(Mode::Performance, LIBRARY, false).unwrap();
    let mut log = Log::default();
    log.writer = "rig 1".into();
    log.sut_name = "a\n\"b\"".into();
    log.simulated = true;
    log.queries = run(plan.settings(), ms(2)).timings;
    log.sample_latencies = vec![ms(2); 100];
    log.phases = vec![std::time::UNIX_EPOCH..std::time::UNIX_EPOCH + ms(200)];
    let files = log.files(&config, &plan);
    let lines = [
        "SUT name : a \"b\" SIMULATED (measured by rig 1)",
        "Result is : VALID",
        "QPS w/ loadgen overhead         : 500.00",
        "Written by rig 1, not by LoadGen: this is not an official MLPerf result.",
    ];
    assert!(
        lines.iter().all(|want| files.summary.lines().any(|line| line == *want)),
        "{}",
        files.summary
    );
    assert!(files.detail.contains(r#""power_end", "value": "01-01-1970 00:00:00.200""#));
    assert_eq!(files.accuracy, "[\n]\n");

    log.failed_samples = 1;
    let files = log.files(&config, &plan);
    assert!(files.summary.contains("Result is : INVALID") && files.summary.contains("\n1 ERROR "));
    assert!(files.detail.contains(r#""is_error": true"#));
}
