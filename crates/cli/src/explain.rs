//! Validates and writes the output files of `--explain` and `--cpu-prof`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use lexopt::Parser;
use propfan::{Context, Explanation};

use crate::modules::extension_of;
use crate::output::fail_usage;

type Format = fn(&Explanation) -> String;

pub struct ReportRequest {
    path: PathBuf,
    format: Format,
}

impl ReportRequest {
    /// Creates the request for `--explain`. The extension is required, so that `--explain app.js` cannot overwrite the
    /// program.
    pub fn for_explain(path: PathBuf) -> Result<ReportRequest, String> {
        let format = match extension_of(&path.to_string_lossy()).as_str() {
            "html" | "htm" => Explanation::to_html,
            "json" => Explanation::to_json,
            _ => {
                return Err(format!(
                    "--explain takes the name of a .html or .json file to write, not {}",
                    path.display()
                ));
            }
        };
        Ok(ReportRequest { path, format })
    }

    /// Creates the request for `--cpu-prof`. A separate next argument is the path only if it ends in `.cpuprofile`.
    pub fn for_cpu_profile(parser: &mut Parser) -> ReportRequest {
        let is_profile = |name: &OsStr| extension_of(&name.to_string_lossy()) == "cpuprofile";
        let named = parser.optional_value().or_else(|| parser.try_raw_args()?.next_if(is_profile));
        let path = named.unwrap_or_else(|| format!("propfan-{}.cpuprofile", std::process::id()).into());
        ReportRequest { path: path.into(), format: Explanation::to_cpu_profile }
    }
}

fn fail_write(path: &Path, error: impl std::fmt::Display) -> ! {
    fail_usage(format_args!("cannot write {}: {error}", path.display()))
}

/// The output files. They are validated and made absolute before the program runs, because it may run for a long time
/// or change the working directory. Their contents do not change until a report is written.
pub struct ReportFiles<'a>(Vec<Destination<'a>>);

struct Destination<'a> {
    request: &'a ReportRequest,
    absolute: PathBuf,
    /// Kept open, because the reader of a named pipe would see end-of-file if it were closed.
    _probe: File,
}

impl Destination<'_> {
    fn validate(request: &ReportRequest) -> io::Result<Destination<'_>> {
        let absolute = std::path::absolute(&request.path)?;
        let _probe = match File::create_new(&absolute) {
            Ok(new) => fs::remove_file(&absolute).map(|()| new)?,
            Err(_) => File::options().append(true).create(true).open(&absolute)?,
        };
        Ok(Destination { request, absolute, _probe })
    }
}

impl ReportFiles<'_> {
    pub fn validate(requests: &[ReportRequest]) -> ReportFiles<'_> {
        ReportFiles(
            requests
                .iter()
                .map(|it| Destination::validate(it).unwrap_or_else(|error| fail_write(&it.path, error)))
                .collect(),
        )
    }

    pub fn write_reports(self, cx: &Context) {
        let Some(first) = self.0.first() else { return };
        let explanation = cx.explanation().unwrap_or_else(|error| fail_write(&first.request.path, error));
        for Destination { request: ReportRequest { path, format }, absolute, .. } in &self.0 {
            fs::write(absolute, format(&explanation)).unwrap_or_else(|error| fail_write(path, error));
        }
    }
}
