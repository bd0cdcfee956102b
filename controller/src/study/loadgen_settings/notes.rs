//! Notes on a cell's LoadGen settings. The user sees them before the run, in time to stop it.

use wattrig_loadgen::{Config, Mode, Plan, Scenario};

use super::LoadgenSettings;

impl LoadgenSettings {
    pub fn notes(&self, plans: &[(Mode, Plan)]) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(conf_file) = &self.audit_config {
            notes.push(format!("warning: {} overrides the settings", conf_file.path));
        }
        notes.extend(self.warnings.iter().map(|warning| format!("warning: {warning}")));
        if self.exact && !self.is_peak_search() {
            let note = "exact mode: LoadGen's own defaults apply, with no pilot, and wattrig adds \
                        no queries for early stopping";
            notes.push(note.into());
        }
        if let Some(model) = &self.mlperf_model
            && !Config::official_models().any(|name| name == model)
        {
            notes.push(format!("MLPerf has no specific settings for `{model}` (`mlperf_model`), so its settings for all models apply"));
        }
        if self.exact
            && let Some((_, plan)) = plans.iter().find(|(mode, _)| *mode == Mode::Performance)
            && let Some(reason) = self.too_few_queries(plan)
        {
            notes.push(format!("warning: this run will be INVALID: {reason}"));
        }
        notes
    }

    /// Returns why a performance pass has too few queries to be valid, on a device of any speed.
    fn too_few_queries(&self, plan: &Plan) -> Option<String> {
        let settings = plan.settings();
        // Whether the number of queries is known before the run. In Server it follows from the
        // rate, which a peak search changes. In the others, a faster device gets more queries.
        let is_count_fixed = match settings.scenario {
            Scenario::Offline { .. } => return None, // It needs only one query.
            Scenario::Server { .. } => !self.is_peak_search() || settings.issue_unique,
            _ => settings.min_duration.is_zero() || settings.issue_unique,
        };
        // A `max_query_count` of 0 means no limit. `issue_unique` sends each sample only once.
        let mut max_queries =
            if settings.max_query_count > 0 { settings.max_query_count } else { u64::MAX };
        // A plan yields a query issuer for each group of loaded samples. This pass has one group.
        if is_count_fixed && let Some(query_issuer) = plan.clone().next() {
            max_queries = max_queries.min(query_issuer.planned_queries());
        }
        let needed = settings.min_query_count.max(settings.scenario.queries_for_early_stopping());
        (max_queries < needed)
            .then(|| format!("it has at most {max_queries} queries, and needs {needed}"))
    }
}
