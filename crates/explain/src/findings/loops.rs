//! Reports whether each loop was vectorized, and the reason if it was not.

use std::ops::Range;
use std::time::Duration;

use propfan_codegen::machine::Op;
use propfan_codegen::{BailoutReason, VectorizationResult};
use propfan_vm::Code;
use propfan_vm::bytecode::Instruction::{GetKeyed, SetKeyed};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{FindingText, Findings};
use crate::catalog::{Catalog, CodePosition, FunctionId};
use crate::profile::Profile;
use crate::report::{Kind, Tier};

pub(super) fn add_loops(
    findings: &mut Findings,
    catalog: &Catalog,
    codes: &FxHashMap<FunctionId, Code>,
    profile: &Profile,
) {
    // For each loop, the latest vectorization result in each function that the loop was compiled into.
    let mut results: FxHashMap<CodePosition, FxHashMap<Option<FunctionId>, VectorizationResult>> = FxHashMap::default();
    let mut optimized = FxHashSet::default();
    for code in
        catalog.compilations.values().iter().filter(|code| matches!(code.tier, Tier::Optimized | Tier::WasmOptimized))
    {
        optimized.extend(code.functions.values().iter().copied());
        for &result in &code.map.loops {
            let mut positions = result.origin.into_iter().flat_map(|origin| code.inlined_positions(origin));
            // A loop inside a built-in is reported at the call to the built-in.
            if let Some(position) = positions.find(|position| catalog.functions[position.function].has_source()) {
                let is_own = result.origin.is_some_and(|origin| code.position_of(origin) == position);
                let enclosing = catalog.functions[position.function]
                    .loops
                    .iter()
                    .rfind(|it| position.instruction.is_some_and(|offset| it.contains(&offset)));
                let instruction = match enclosing {
                    Some(enclosing) if is_own => Some(enclosing.start),
                    _ => position.instruction,
                };
                results.entry(CodePosition { instruction, ..position }).or_default().insert(code.function(), result);
            }
        }
    }
    for (id, function) in catalog.functions.iter() {
        for (index, instructions) in function.loops.iter().enumerate() {
            let position = CodePosition { function: id, instruction: Some(instructions.start) };
            if let Some(results) = results.remove(&position) {
                let has_arrays =
                    function.is_wasm() || codes.get(&id).is_some_and(|&code| uses_typed_arrays(code, instructions));
                let cost = if has_arrays { profile.time_in(id, instructions.clone()) } else { Duration::ZERO };
                results.into_values().for_each(|result| add_vectorization_result(findings, position, result, cost));
                continue;
            }
            let reason = match function.loops.get(index + 1) {
                Some(next) if instructions.contains(&next.start) => "it contains another loop",
                _ if optimized.contains(&id) => "the optimizer left it out, unrolled it, or inlined a loop into it",
                _ => "its function was not optimized",
            };
            findings.add(Kind::NotVectorized, position, not_vectorized_text(reason, None), Duration::ZERO);
        }
    }
    for (position, results) in results {
        results.into_values().for_each(|result| add_vectorization_result(findings, position, result, Duration::ZERO));
    }
}

fn uses_typed_arrays(code: Code, instructions: &Range<u32>) -> bool {
    let ops = code.code_block().ops[instructions.start as usize..instructions.end as usize].iter();
    let mut accesses = ops.filter(|op| matches!(op.instruction, GetKeyed { .. } | SetKeyed { .. }));
    accesses.any(|op| code.code_block().property_site(op).element_types().next().is_some())
}

fn not_vectorized_text(reason: impl std::fmt::Display, advice: Option<&'static str>) -> FindingText {
    FindingText { advice, ..FindingText::new(format!("This loop is not vectorized: {reason}.")) }
}

/// Adds the finding for one vectorization result. Its cost is `time` only if there is advice for the loop.
fn add_vectorization_result(
    findings: &mut Findings,
    position: CodePosition,
    result: VectorizationResult,
    time: Duration,
) {
    let (kind, text) = match result.width {
        Ok(width) => (
            Kind::Vectorized,
            FindingText::new(format!("This loop is vectorized: it does {width} iterations at a time.")),
        ),
        Err(BailoutReason::Operator(Op::Call(_) | Op::CallIf(_))) => {
            (Kind::NotVectorized, not_vectorized_text("it makes a call that is not inlined, or allocates", None))
        }
        Err(reason) => (Kind::NotVectorized, not_vectorized_text(reason, advice_for_rejection(reason))),
    };
    let cost = if text.advice.is_some() { time } else { Duration::ZERO };
    findings.add(kind, position, text, cost);
}

fn advice_for_rejection(reason: BailoutReason) -> Option<&'static str> {
    Some(match reason {
        BailoutReason::Dependence | BailoutReason::TooFewLanes => {
            "Write the results to another array than the one that it reads."
        }
        BailoutReason::CarriedValue => {
            "A sum of floats must keep its order. Do the other work in a loop of its own, or sum integers."
        }
        BailoutReason::Address => "Lay the data out so that each iteration takes the next element.",
        BailoutReason::Speculation => "Read the element before the condition, not under it.",
        _ => return None,
    })
}
