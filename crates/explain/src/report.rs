//! The report as data. The JSON uses the same field names; `docs/explain.md` says when its version changes.

#![warn(missing_docs)]

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::catalog::{self, Catalog, FunctionId};
use crate::profile::Profile;

/// The profile of a program, and the compilers' findings about it. Times are CPU time, in milliseconds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// [`Report::VERSION`].
    pub version: u32,
    /// The version of propfan.
    pub engine: &'static str,
    /// How many samples were taken.
    pub samples: usize,
    /// False if samples were lost: the system provided no timer, or the sample buffer was full.
    pub complete: bool,
    /// All sampled time.
    pub total_ms: f64,
    /// The sampled time by tier.
    pub tiers_ms: BTreeMap<Tier, f64>,
    /// The sources that [`Location::source`] indexes.
    pub sources: Vec<Source>,
    /// Every function that was sampled or compiled, in no particular order.
    pub functions: Vec<Function>,
    /// Indices into `functions` of those with self time, in descending order of self time.
    pub hottest: Vec<usize>,
    /// The findings, in descending order of cost.
    pub findings: Vec<Finding>,
}

/// The kind of code or engine activity that a sample was taken in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize)]
#[serde(into = "&str")]
#[non_exhaustive]
pub enum Tier {
    /// Interpreted bytecode.
    Interpreter,
    /// Unoptimized machine code from the baseline compiler.
    Baseline,
    /// The optimizer's code, with the helpers that it calls.
    Optimized,
    /// WebAssembly code from the baseline tier.
    Wasm,
    /// WebAssembly code from the optimizing tier.
    WasmOptimized,
    /// A built-in or a host function.
    Builtin,
    /// The machine code of a regular expression.
    Regexp,
    /// The garbage collector.
    Collector,
    /// Parsing, and compiling on the script's own thread.
    Compiler,
    /// The engine or its host, outside any function.
    Host,
}

impl Tier {
    /// Returns the name of the tier in the JSON.
    pub fn name(self) -> &'static str {
        match self {
            Tier::Interpreter => "interpreter",
            Tier::Baseline => "baseline",
            Tier::Optimized => "optimized",
            Tier::Wasm => "wasm",
            Tier::WasmOptimized => "wasm-optimized",
            Tier::Builtin => "builtin",
            Tier::Regexp => "regexp",
            Tier::Collector => "collector",
            Tier::Compiler => "compiler",
            Tier::Host => "host",
        }
    }
}

impl From<Tier> for &str {
    fn from(tier: Tier) -> Self {
        tier.name()
    }
}

/// A script, or the listing of one WebAssembly function.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Source {
    /// The name in stack traces.
    pub name: String,
    /// Whether the source is a WebAssembly listing, with a heading line and then one operator per line.
    pub is_wasm: bool,
}

/// A position in the original source: for a translated file, in its TypeScript.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize)]
#[non_exhaustive]
pub struct Location {
    /// An index into [`Report::sources`].
    pub source: usize,
    /// The line number, counted from 1.
    pub line: u32,
    /// The column, counted from 1 in UTF-16 code units.
    pub column: u32,
}

/// A function of the program, or a part of the engine.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Function {
    /// The function's name, or a description in parentheses if it has none.
    pub name: String,
    /// The start of the function, or `None` for a part of the engine.
    pub location: Option<Location>,
    /// The tier with the most self time. Without self time, the highest tier that the function reached.
    pub tier: Tier,
    /// The self time, including where the function was inlined.
    pub self_ms: f64,
    /// The time including callees.
    pub total_ms: f64,
    /// The self time by tier.
    pub tiers_ms: BTreeMap<Tier, f64>,
    /// The self time plus that of called built-ins, by line.
    pub lines_ms: BTreeMap<u32, f64>,
}

/// What a [`Finding`] is about.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// A speculation failed here, and execution returned from optimized code to the interpreter.
    Deoptimization,
    /// A change here invalidated a dependency of optimized code, which was discarded.
    Invalidation,
    /// A property access has seen more shapes than its inline cache holds.
    Megamorphic,
    /// A property access has seen several shapes.
    Polymorphic,
    /// The function is too large for the optimizer.
    NotOptimized,
    /// The loop runs one iteration at a time.
    NotVectorized,
    /// The loop runs several iterations at a time.
    Vectorized,
    /// A call was replaced with the callee's body.
    Inlined,
}

/// A compiler event or decision at one source position, with a description for the user.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The category of the finding.
    pub kind: Kind,
    /// An index into [`Report::functions`].
    pub function: usize,
    /// The source position, or `None` inside a built-in.
    pub location: Option<Location>,
    /// The description, with code between backticks. The wording may change with any release.
    pub message: String,
    /// A suggested fix.
    pub advice: Option<&'static str>,
    /// The shapes that were seen, in order of occurrence.
    pub shapes: Vec<String>,
    /// The number of occurrences.
    pub count: u32,
    /// The sampled time that the finding affects. A fix gains less than that, unless it enables further optimization.
    pub cost_ms: f64,
}

pub(crate) fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

fn in_milliseconds<K: Ord>(times: impl IntoIterator<Item = (K, Duration)>) -> BTreeMap<K, f64> {
    let mut sums = BTreeMap::<K, Duration>::new();
    times.into_iter().for_each(|(key, time)| *sums.entry(key).or_default() += time);
    sums.into_iter().map(|(key, time)| (key, milliseconds(time))).collect()
}

impl Report {
    /// The version of the format.
    pub const VERSION: u32 = 1;

    pub(crate) fn new(catalog: &Catalog, profile: &Profile, findings: Vec<Finding>) -> Report {
        let mut highest = BTreeMap::<FunctionId, Tier>::new();
        for code in catalog.compilations.values() {
            for &function in code.functions.values() {
                highest.entry(function).and_modify(|tier| *tier = code.tier.max(*tier)).or_insert(code.tier);
            }
        }
        let function = |(id, function): (FunctionId, &catalog::Function)| {
            let (times, lowest) =
                (&profile.self_times[id], if function.has_source() { Tier::Interpreter } else { Tier::Builtin });
            let hottest_tier = times.iter().max_by_key(|&(_, time)| time).map(|(tier, _)| tier);
            let lines = profile
                .position_times_in(id, 0..u32::MAX)
                .filter_map(|(position, time)| Some((catalog.location(position)?.line, time)));
            Function {
                name: function.name.clone(),
                location: catalog.start_location(id),
                tier: hottest_tier.or(highest.get(&id)).copied().unwrap_or(lowest),
                self_ms: milliseconds(times.values().sum()),
                total_ms: milliseconds(profile.total_times[id]),
                tiers_ms: in_milliseconds(times.clone()),
                lines_ms: in_milliseconds(lines),
            }
        };
        let functions: Vec<Function> = catalog.functions.iter().map(function).collect();
        let mut hottest: Vec<usize> = (0..functions.len()).filter(|&index| functions[index].self_ms > 0.0).collect();
        hottest.sort_by(|&a, &b| functions[b].self_ms.total_cmp(&functions[a].self_ms));
        let samples = profile.samples.values();
        let source = |source: &catalog::Source| Source {
            name: source.name(),
            is_wasm: matches!(source, catalog::Source::Wasm(..)),
        };
        Report {
            version: Report::VERSION,
            engine: env!("CARGO_PKG_VERSION"),
            samples: samples.len(),
            complete: profile.is_complete,
            total_ms: milliseconds(samples.iter().map(|&(_, time)| time).sum()),
            tiers_ms: in_milliseconds(samples.iter().map(|&(top, time)| (top.tier, time))),
            sources: catalog.sources.values().iter().map(source).collect(),
            functions,
            hottest,
            findings,
        }
    }
}
