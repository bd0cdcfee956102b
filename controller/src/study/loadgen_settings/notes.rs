//! What to tell the user before the run, while there is time to stop it.

use wattrig_loadgen::{Config, Mode, Plan, Scenario};

use super::LoadgenSettings;

impl LoadgenSettings {
    pub fn notes(&self, plans: &[(Mode, Plan)]) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(file) = &self.audit_config {
            notes.push(format!("warning: {} overrides the settings", file.path));
        }
        notes.extend(self.warnings.iter().map(|warning| format!("warning: {warning}")));
        if self.exact && !self.is_peak() {
            notes.push(
                "exact mode: LoadGen's own defaults, with no pilot and no lengthening".into(),
            );
        }
        if let Some(model) = self
            .model
            .as_ref()
            .filter(|model| !Config::official_models().any(|name| name == *model))
        {
            notes.push(format!("MLPerf has no values of its own for `{model}` (`mlperf_model`), so its general ones apply"));
        }
        let performance = plans.iter().find(|(mode, _)| self.exact && *mode == Mode::Performance);
        let doom = performance.and_then(|(_, plan)| self.doom(plan));
        notes.extend(doom.map(|why| format!("warning: this run will be INVALID: {why}")));
        notes
    }

    /// A rule that the run will break however fast the target is.
    fn doom(&self, plan: &Plan) -> Option<String> {
        let settings = plan.settings();
        let (scenario, limit) = (settings.scenario, settings.max_query_count);
        let count_is_fixed = match scenario {
            Scenario::Offline { .. } => return None,
            Scenario::Server { .. } => !self.is_peak() || settings.issue_unique,
            _ => settings.min_duration.is_zero() || settings.issue_unique,
        };
        let planned = count_is_fixed
            .then(|| plan.clone().next())
            .flatten()
            .map(|issuer| issuer.planned_queries());
        let most = planned.into_iter().chain((limit > 0).then_some(limit)).min()?;
        let needed = settings.min_query_count.max(scenario.queries_for_early_stopping());
        (most < needed).then(|| format!("it has at most {most} queries, and needs {needed}"))
    }
}
