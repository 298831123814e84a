//! Validates function bodies under a runtime's limits, and estimates the memory that validating the rest takes.

use wasmparser::{FuncToValidate, FuncValidatorAllocations, FunctionBody, Parser, Payload, ValidatorResources};

use crate::decode::{BodySummary, to_span};

/// From this code size on, a second thread validates half of the function bodies.
const PARALLEL_VALIDATION_BYTES: usize = 128 << 10;
/// The number of operators between two checks of the limits. Each pushes at most 1,000 operands.
const CHECK_INTERVAL: usize = 32;
/// The sizes of an entry in the validator's operand stack and control stack.
const OPERAND_BYTES: usize = 8;
const CONTROL_FRAME_BYTES: usize = 32;

pub(crate) type UnvalidatedBody<'a> = (FuncToValidate<ValidatorResources>, FunctionBody<'a>);

pub(crate) struct ValidationLimits<'a> {
    pub max_stack_bytes: usize,
    pub should_stop: &'a (dyn Fn() -> bool + Sync),
}

pub(crate) enum DecodeError {
    Invalid(wasmparser::Error),
    /// A function needs more than [`ValidationLimits::max_stack_bytes`].
    StackTooLarge,
    Stopped,
}

impl From<wasmparser::Error> for DecodeError {
    fn from(error: wasmparser::Error) -> Self {
        DecodeError::Invalid(error)
    }
}

/// Estimates the peak size of the tables that the validator and the decoder build for the module in `bytes`.
pub(crate) fn estimate_table_bytes(bytes: &[u8]) -> usize {
    const BYTES_PER_ENTITY: usize = 192;
    let estimate_section = |payload: Payload| {
        let size = payload.as_section().map_or(0, |(_, range)| to_span(range).len());
        // An invalid section can claim more entries than it has bytes.
        let entities = |count: u32| size.min(count as usize) * BYTES_PER_ENTITY + 4 * size;
        match payload {
            Payload::TypeSection(_) => 48 * size,
            Payload::ElementSection(section) => entities(section.count()) + 8 * size,
            Payload::ImportSection(section) => entities(section.count()),
            Payload::ExportSection(section) => 2 * entities(section.count()),
            Payload::FunctionSection(section) => entities(section.count()),
            Payload::GlobalSection(section) => entities(section.count()),
            Payload::TagSection(section) => entities(section.count()),
            Payload::DataSection(section) => size.min(section.count() as usize) * BYTES_PER_ENTITY,
            Payload::CustomSection(_) => BYTES_PER_ENTITY,
            _ => 0,
        }
    };
    Parser::new(0).parse_all(bytes).map_while(Result::ok).map(estimate_section).sum()
}

/// Reports the first error in module order, as sequential validation would.
pub(crate) fn validate_in_parallel(
    mut bodies: Vec<UnvalidatedBody>,
    limits: &ValidationLimits,
) -> Result<Vec<BodySummary>, DecodeError> {
    let code =
        bodies.first().zip(bodies.last()).map_or(0..0, |(first, last)| first.1.range().start..last.1.range().end);
    if to_span(code.clone()).len() < PARALLEL_VALIDATION_BYTES {
        return validate_bodies(bodies, limits);
    }
    let second_half =
        bodies.split_off(bodies.partition_point(|(_, body)| body.range().start < code.start.midpoint(code.end)));
    let second_half = std::sync::Mutex::new(second_half);
    // The first thread to take the lock validates the second half, so a failure to spawn the thread is harmless.
    let validate_second_half = || {
        validate_bodies(
            second_half.lock().map_or_else(|_| Vec::new(), |mut second_half| std::mem::take(&mut *second_half)),
            limits,
        )
    };
    std::thread::scope(|scope| {
        let helper = std::thread::Builder::new().spawn_scoped(scope, validate_second_half);
        let mut summary = validate_bodies(bodies, limits)?;
        summary.extend(validate_second_half()?);
        if let Ok(helper) = helper {
            summary.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(summary)
    })
}

fn validate_bodies(bodies: Vec<UnvalidatedBody>, limits: &ValidationLimits) -> Result<Vec<BodySummary>, DecodeError> {
    let mut allocations = FuncValidatorAllocations::default();
    let validate = |(function, body): UnvalidatedBody| {
        let mut validator = function.into_validator(std::mem::take(&mut allocations));
        let (mut reader, mut summary) = (body.get_binary_reader(), BodySummary::default());
        validator.read_locals(&mut reader)?;
        for operator_count in 0_usize.. {
            let Some(&opcode) = body.as_bytes().get(reader.current_position()) else { break };
            if operator_count.is_multiple_of(CHECK_INTERVAL) {
                let stack_bytes = validator.operand_stack_height() as usize * OPERAND_BYTES
                    + validator.control_stack_height() as usize * CONTROL_FRAME_BYTES;
                if stack_bytes > limits.max_stack_bytes {
                    return Err(DecodeError::StackTooLarge);
                } else if (limits.should_stop)() {
                    return Err(DecodeError::Stopped);
                }
            }
            match opcode {
                0x03 => summary.has_loops = true,
                0x10 | 0x11 | 0x14 => summary.has_calls = true,
                0x12 | 0x13 | 0x15 => summary.has_tail_calls = true,
                _ => {}
            }
            reader.visit_operator(&mut validator.visitor(reader.original_position()))??;
        }
        reader.finish_expression(&validator.visitor(reader.original_position()))?;
        allocations = validator.into_allocations();
        Ok(summary)
    };
    bodies.into_iter().map(validate).collect()
}
