//! Turns the recorded compiler events into findings, each with a position, a message and the sampled time that it
//! affects.

mod deoptimizations;
mod descriptions;
mod invalidations;
mod loops;
mod property_sites;

use std::collections::BTreeSet;
use std::time::Duration;

use propfan_codegen::index::SideTable;
use propfan_vm::Code;
use rustc_hash::FxHashMap;

pub use self::deoptimizations::describe_deoptimization;
use crate::catalog::{Catalog, CodePosition, FunctionId};
use crate::profile::Profile;
use crate::recorder::{CodeOwner, DeoptCause, Recording};
use crate::report::{Finding, Kind, Tier, milliseconds};
use crate::sampler::Frame;

/// The user-facing text of a finding.
#[derive(Clone, Default)]
pub struct FindingText {
    message: String,
    advice: Option<&'static str>,
    shapes: Vec<String>,
}

impl FindingText {
    fn new(message: impl Into<String>) -> FindingText {
        FindingText { message: message.into(), ..FindingText::default() }
    }

    fn with_advice(message: impl Into<String>, advice: &'static str) -> FindingText {
        FindingText { advice: Some(advice), ..FindingText::new(message) }
    }
}

type FindingKey = (Kind, CodePosition, String);

struct Entry {
    text: FindingText,
    count: u32,
    cost: Duration,
}

/// The findings so far. Duplicates are merged and counted.
#[derive(Default)]
struct Findings(FxHashMap<FindingKey, Entry>);

impl Findings {
    fn add(&mut self, kind: Kind, position: CodePosition, text: FindingText, cost: Duration) -> FindingKey {
        let key = (kind, position, text.message.clone());
        self.0.entry(key.clone()).or_insert(Entry { text, count: 0, cost }).count += 1;
        key
    }
}

/// Returns all findings, in descending order of cost.
pub fn collect_findings(recording: &Recording, catalog: &mut Catalog, profile: &Profile) -> Vec<Finding> {
    let mut findings = Findings::default();
    add_deopt_events(&mut findings, recording, catalog, profile);
    for &code in &recording.rejected {
        let function = catalog.intern_script(code);
        let text = FindingText::with_advice(
            format!("`{}` is too large for the optimizer.", catalog.functions[function].name),
            "Move its hot parts into functions of their own.",
        );
        findings.add(
            Kind::NotOptimized,
            CodePosition { function, instruction: None },
            text,
            profile.time_in(function, 0..u32::MAX),
        );
    }
    let codes = script_codes(recording, catalog);
    codes
        .iter()
        .for_each(|(&function, &code)| property_sites::add_property_sites(&mut findings, function, code, profile));
    add_inlined_calls(&mut findings, catalog);
    loops::add_loops(&mut findings, catalog, &codes, profile);

    let mut entries: Vec<_> = findings.0.into_iter().collect();
    entries.sort_by(|(a, first), (b, second)| second.cost.cmp(&first.cost).then_with(|| a.cmp(b)));
    let finding = |((kind, position, _), Entry { text: FindingText { message, advice, shapes }, count, cost }): (
        FindingKey,
        Entry,
    )| {
        let (function, location) = (position.function.index(), catalog.location(position));
        Finding { kind, function, location, message, advice, shapes, count, cost_ms: milliseconds(cost) }
    };
    entries.into_iter().map(finding).collect()
}

/// Returns the code, and with it the type feedback, of each user function that was compiled or sampled.
fn script_codes(recording: &Recording, catalog: &mut Catalog) -> FxHashMap<FunctionId, Code> {
    let compiled = recording.compilations.values().iter().flat_map(|compilation| match &compilation.owner {
        CodeOwner::Script(frames) => frames.as_slice(),
        _ => &[],
    });
    let sampled = recording.tree.calls.values().iter().filter_map(|call| match &call.frame {
        Frame::Bytecode(code, ..) => Some(code),
        _ => None,
    });
    compiled.chain(sampled).filter(|code| !code.is_builtin()).map(|&code| (catalog.intern_script(code), code)).collect()
}

/// Adds the deoptimizations and invalidations. The cost of each is the time that its function then runs unoptimized,
/// until the function's next such event.
fn add_deopt_events(findings: &mut Findings, recording: &Recording, catalog: &mut Catalog, profile: &Profile) {
    let mut latest: SideTable<FunctionId, Option<FindingKey>> = SideTable::new(None);
    let mut key = None;
    for (index, event) in recording.deopt_events.iter().enumerate() {
        let compiled = catalog.intern_script(event.compiled);
        let position = match event.culprit {
            Some((code, pc)) => CodePosition { function: catalog.intern_script(code), instruction: Some(pc.0) },
            None => CodePosition { function: compiled, instruction: None },
        };
        match event.cause {
            DeoptCause::FailedCheck(ref text) => {
                key = Some(findings.add(Kind::Deoptimization, position, text.clone(), Duration::ZERO))
            }
            // The invalidations that one change causes are consecutive, and share one finding.
            DeoptCause::InvalidatedDependency(_)
                if recording.deopt_events[..index].last().is_some_and(|it| it.is_same_change(event)) => {}
            DeoptCause::InvalidatedDependency(dependency) => {
                let same_change = recording.deopt_events[index..].iter().take_while(|it| it.is_same_change(event));
                let discarded: BTreeSet<_> = same_change.map(|it| catalog.intern_script(it.compiled)).collect();
                let names: Vec<_> = discarded.into_iter().map(|it| &*catalog.functions[it].name).collect();
                key = Some(findings.add(
                    Kind::Invalidation,
                    position,
                    invalidations::describe_invalidation(dependency, &names),
                    Duration::ZERO,
                ));
            }
        }
        latest[compiled] = key.clone();
        let end = recording.deopt_events.get(index + 1).map_or(profile.samples.len(), |next| next.next_sample.index());
        for (top, time) in &profile.samples.values()[event.next_sample.index()..end] {
            if let Some((position, Tier::Interpreter | Tier::Baseline)) = top.attributed_to
                && let Some(entry) = latest[position.function].as_ref().and_then(|key| findings.0.get_mut(key))
            {
                entry.cost += *time;
            }
        }
    }
}

fn add_inlined_calls(findings: &mut Findings, catalog: &Catalog) {
    for code in catalog.compilations.values() {
        for (id, frame) in code.map.frames.iter() {
            let mut callers = frame.call.into_iter().flat_map(|call| code.inlined_positions(call));
            if let Some(position) = callers.find(|position| catalog.functions[position.function].has_source()) {
                let text =
                    FindingText::new(format!("`{}` was inlined here.", catalog.functions[code.functions[id]].name));
                findings.add(Kind::Inlined, position, text, Duration::ZERO);
            }
        }
    }
}
