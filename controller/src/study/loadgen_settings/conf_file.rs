//! A `user.conf` or an `audit.config`, as people save it.

use std::io::Read;
use std::path::Path;

use wattrig_loadgen::Config;
use wattrig_records::ConfRecord;
use wattrig_types::Fault;
use wattrig_types::text::{unseen_character, without_bom};

/// MLPerf's own, for all its models, has 8 kB.
const MAX_BYTES: u64 = 1 << 20;
const LONGEST_QUOTE: usize = 80;

pub(super) struct ConfFile(ConfRecord);

/// Each setting that was made, with its `file:line`; and the warnings.
type Applied = (Vec<(&'static str, String)>, Vec<Fault>);

impl ConfFile {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let (name, mut bytes) = (path.display().to_string(), Vec::new());
        let read = wattrig_types::files::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| {
            Fault::caused(
                format!("cannot read {name}"),
                &error,
                "check the path, and that you may read it",
            )
        })?;
        if bytes.contains(&0) || bytes.len() as u64 > MAX_BYTES {
            let help = "save it as UTF-8, with a `model.scenario.key = value` on each line";
            return Err(Fault::new(format!("{name} is not a short file of plain text"), help));
        }
        // As for the original, a comment may be in any encoding.
        let text = String::from_utf8_lossy(&bytes).into_owned();
        if let Some(at) = text.lines().position(|line| line.trim_end().contains('\r')) {
            let message = format!("{name}:{}: a line ends with a carriage return alone", at + 1);
            return Err(Fault::new(message, "save the file with Unix or Windows line endings"));
        }
        Ok(Self(ConfRecord { path: name, text }))
    }

    pub fn apply(&self, config: &mut Config, model: &str) -> Result<Applied, Fault> {
        let text = without_bom(&self.0.text);
        let lines: Vec<&str> = text.split('\n').collect();
        let place = |number: usize| format!("{}:{number}", self.0.path);
        let explain = |number: usize, what: &str, help: &str| {
            let line = lines[number - 1];
            let help = unseen_character(line).unwrap_or_else(|| help.into());
            Fault::new(format!("{}: `{}`{what}", place(number), quote(line)), help)
        };
        let applied = config.apply_conf(text, model);
        let applied = applied.map_err(|error| {
            explain(error.number, &format!(": {}", error.problem), &error.remedy)
        })?;

        let mut warnings = Vec::from_iter((text != self.0.text).then(|| {
            let message =
                format!("{}: LoadGen would misread this line for its byte order mark", place(1));
            Fault::new(message, "wattrig has read it; save the file without the mark")
        }));
        let warned = applied.iter().filter_map(|line| Some((line.number, line.warning.as_ref()?)));
        for (number, warning) in warned {
            let help = match warning.ends_with(&format!("model is `{model}`")) {
                true => {
                    "if the line is meant for this run, name its model with --set mlperf_model=NAME"
                }
                false => "correct the line or remove it",
            };
            warnings.push(explain(number, &format!(" {warning}"), help));
        }
        let settings = applied.iter().filter_map(|line| Some((line.sets?, place(line.number))));
        Ok((settings.collect(), warnings))
    }

    pub fn into_record(self) -> ConfRecord {
        self.0
    }
}

fn quote(line: &str) -> String {
    let shown: String = line.trim().chars().take(LONGEST_QUOTE).collect();
    let more = if shown.len() < line.trim().len() { "…" } else { "" };
    shown.replace(char::is_control, " ") + more
}
