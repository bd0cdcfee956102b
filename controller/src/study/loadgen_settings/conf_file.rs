//! Reads and applies a conf file (`user.conf` or `audit.config`), which has settings for LoadGen.

use std::path::Path;

use wattrig_loadgen::Config;
use wattrig_records::ConfRecord;
use wattrig_types::Fault;
use wattrig_types::text::{advice_on_unusual_character, decode_lossy};

use crate::study::size_limited_file::read_within_limit;

/// For comparison, MLPerf's own conf file, which covers all its models, has 8 kB.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_QUOTE_CHARS: usize = 80;

pub(super) struct ConfFile(pub ConfRecord);

#[derive(Default)]
pub(super) struct AppliedConf {
    /// The name of each setting that got its value from the file, with its `file:line`.
    pub settings: Vec<(&'static str, String)>,
    pub warnings: Vec<Fault>,
}

impl ConfFile {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let name = path.display().to_string();
        let bytes_if_small = read_within_limit(path, MAX_FILE_BYTES).map_err(|error| {
            let help = "check the path, and that you have permission to read the file";
            Fault::with_cause(format!("cannot read {name}"), &error, help)
        })?;
        let Some(bytes) = bytes_if_small.filter(|bytes| !bytes.contains(&0)) else {
            let help = "save it as UTF-8, with a `model.scenario.key = value` on each line";
            return Err(Fault::new(format!("{name} is over 1 MiB or is not plain text"), help));
        };
        // MLCommons' LoadGen accepts comments in any encoding, so wattrig does too.
        let text = String::from_utf8_lossy(&bytes).into_owned();
        if let Some(index) = text.lines().position(|line| line.trim_end().contains('\r')) {
            let message = format!("{name}:{}: a line ends with a carriage return alone", index + 1);
            return Err(Fault::new(message, "save the file with Unix or Windows line endings"));
        }
        Ok(Self(ConfRecord { path: name, text }))
    }

    /// `model` is MLPerf's name for the model. It selects the lines `model.scenario.key = value`.
    pub fn apply(&self, config: &mut Config, model: &str) -> Result<AppliedConf, Fault> {
        let text = &decode_lossy(self.0.text.as_bytes()); // This only removes a byte order mark.
        let lines: Vec<&str> = text.split('\n').collect();
        let parsed_lines = config.apply_conf(text, model).map_err(|error| {
            let problem = format!(": {}", error.problem);
            self.line_fault(&lines, error.number, &problem, &error.remedy)
        })?;

        let mut applied = AppliedConf::default();
        if *text != self.0.text {
            let message = "LoadGen would misread this line because of its byte order mark";
            let help = "wattrig read the line correctly; save the file without the mark";
            applied.warnings.push(Fault::new(message, help).prefixed(self.location(1)));
        }
        for line in parsed_lines {
            if let Some(warning) = &line.warning {
                let is_for_other_model = warning.ends_with(&format!("model is `{model}`"));
                let help = if is_for_other_model {
                    "if the line is meant for this run, name its model with --set mlperf_model=NAME"
                } else {
                    "correct the line or remove it"
                };
                let problem = format!(" {warning}");
                applied.warnings.push(self.line_fault(&lines, line.number, &problem, help));
            }
            if let Some(setting_name) = line.sets {
                applied.settings.push((setting_name, self.location(line.number)));
            }
        }
        Ok(applied)
    }

    /// Returns a fault that quotes the line with this number, counted from 1, and then `problem`.
    /// If the line has a character that is hard to see, advice on that character replaces `help`.
    fn line_fault(&self, lines: &[&str], number: usize, problem: &str, help: &str) -> Fault {
        let line = lines[number - 1];
        let help = advice_on_unusual_character(line).unwrap_or_else(|| help.into());
        Fault::new(format!("{}: `{}`{problem}", self.location(number), quote(line)), help)
    }

    fn location(&self, line_number: usize) -> String {
        format!("{}:{line_number}", self.0.path)
    }
}

fn quote(line: &str) -> String {
    let shown: String = line.trim().chars().take(MAX_QUOTE_CHARS).collect();
    let ellipsis = if shown.len() < line.trim().len() { "…" } else { "" };
    shown.replace(char::is_control, " ") + ellipsis
}
