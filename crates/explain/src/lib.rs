//! The sampling profiler and the explain report, which `docs/explain.md` describes.
//!
//! While the program runs, `recorder` records compiler events and `sampler` samples the stack. Afterwards `catalog`
//! assigns ids to the recorded functions, `profile` aggregates the samples, and `findings` turns the events into
//! messages.

mod catalog;
mod cpu_profile;
mod findings;
mod page;
mod perf_map;
mod profile;
mod recorder;
pub mod report;
mod sampler;
mod wasm_text;

use std::rc::Rc;

use propfan_vm::Context;

use self::catalog::Catalog;
pub use self::perf_map::PerfMap;
use self::profile::Profile;
use self::recorder::Recorder;
use self::report::Report;
pub use self::sampler::Sampling;

/// Selects what a [`Session`] records.
#[derive(Clone, Default)]
pub struct Settings {
    /// Whether to record compiler events and samples for an [`Explanation`].
    pub explains: bool,
    pub perf_map: Option<PerfMap>,
}

/// Observes one runtime.
pub struct Session(Rc<Recorder>);

impl Session {
    /// Attaches to `cx`, or returns `None` if `settings` enable nothing. It must be called before any code runs.
    pub fn start(cx: &Context, settings: &Settings) -> Option<Session> {
        (settings.explains || settings.perf_map.is_some()).then(|| Session(Recorder::attach(cx, settings)))
    }

    pub fn jit_observer(&self) -> Rc<dyn propfan_jit::Observer> {
        self.0.clone()
    }

    /// Samples the runtime while it runs on this thread, until the result is dropped.
    pub fn sample<'a>(&'a self, cx: &'a Context) -> Option<Sampling<'a>> {
        Sampling::start(cx, self.0.recording.as_ref()?)
    }

    /// Builds the explanation of the run so far. Returns `None` unless [`Settings::explains`] was set.
    pub fn explanation(&self) -> Option<Explanation> {
        let recording = self.0.lock()?;
        let mut catalog = Catalog::new(&recording);
        let profile = Profile::new(&recording, &mut catalog);
        let findings = findings::collect_findings(&recording, &mut catalog, &profile);
        Some(Explanation { report: Report::new(&catalog, &profile, findings), catalog, profile })
    }
}

/// A snapshot of a runtime's profile and findings. It does not borrow the runtime.
pub struct Explanation {
    report: Report,
    catalog: Catalog,
    profile: Profile,
}

impl Explanation {
    /// The hottest functions and the findings.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The report as JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.report).expect("the value has no fallible `Serialize` implementation")
    }

    /// One page that works offline: the report, the whole text of its sources, and the compiler's graphs.
    pub fn to_html(&self) -> String {
        page::render(self)
    }

    /// The samples as a `.cpuprofile`, for Chrome's DevTools and speedscope.
    pub fn to_cpu_profile(&self) -> String {
        cpu_profile::render(&self.catalog, &self.profile)
    }
}
