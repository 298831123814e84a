//! Links a function's bytecode into a runtime: interns its constants, and gives each instruction its inline cache.

use std::sync::Arc;

use propfan_bytecode::{Body, Constant, ConstantId, Instruction, RuntimeFunction, WellKnownSymbol};

use super::Op;
use crate::cache::{ArraySite, CallSite, PropertySite};
use crate::{
    BigInt, Code, Completion, Context, ExternalMemoryReservation, Field, JsString, PropertyKey, Realm, Trace, Units,
    Value, symbols,
};

/// An estimate of the fixed size in bytes of a code block's many small tables.
const CODE_BLOCK_OVERHEAD: usize = 640;

/// The bytecode of a function with its constants, feedback and inline caches. It is created at the first call.
#[derive(Trace)]
pub struct CodeBlock {
    pub body: Arc<Body>,
    pub ops: Box<[Op]>,
    /// The keys of an object literal become its shape when it first runs.
    pub(super) constants: Box<[Field<Value>]>,
    pub(super) functions: Box<[Field<Option<Code>>]>,
    property_sites: Box<[PropertySite]>,
    call_sites: Box<[CallSite]>,
    #[unsafe_untraced("weak: a site ignores an array from before the last collection")]
    array_sites: Box<[ArraySite]>,
    /// The values that runtime functions cache, one for each of `body.sites`.
    pub site_values: Box<[Field<Value>]>,
    _reservation: ExternalMemoryReservation,
}

impl CodeBlock {
    pub(super) fn new(cx: &Context, realm: Realm, body: Arc<Body>) -> Completion<CodeBlock> {
        let mut constants = crate::List::with_capacity(cx, body.constants.len())?;
        for constant in &body.constants {
            let value = match constant {
                Constant::Number(number) => Value::number(*number),
                Constant::String(text) => JsString::intern_units(cx, text.into()).into(),
                Constant::BigInt(digits) => {
                    BigInt::parse(cx, Units::Latin1(digits.as_bytes()))?.map_or(Value::NAN, Value::from)
                }
                Constant::Symbol(WellKnownSymbol::Iterator) => symbols::iterator.to_raw_value(),
                Constant::Symbol(WellKnownSymbol::GeneratorFrame) => symbols::generator_frame.to_raw_value(),
                Constant::Symbol(WellKnownSymbol::AsyncIterator) => symbols::asyncIterator.to_raw_value(),
                Constant::Keys(_) => Value::UNDEFINED,
                Constant::Helper(name) => realm
                    .get_helper(cx, PropertyKey::new(cx, name))
                    .unwrap_or_else(|| panic!("there is no helper %{name}")),
            };
            constants.push(cx, value)?;
        }
        let (mut property_sites, mut calls, mut arrays) = (Vec::new(), 0, 0);
        let mut link = |&instruction: &Instruction| {
            use Instruction::*;
            let mut property_site = |key| {
                property_sites.push(PropertySite::new(key));
                property_sites.len() - 1
            };
            let next = |count: &mut usize| std::mem::replace(count, *count + 1);
            let site = match instruction {
                GetNamed { name, .. }
                | SetNamed { name, .. }
                | GetSuper { name, .. }
                | GetGlobal { name, .. }
                | SetGlobal { name, .. } => property_site(PropertyKey::from_name(constants[name.index()])),
                GetKeyed { .. }
                | SetKeyed { .. }
                | GetPrivate { .. }
                | SetPrivate { .. }
                | In { .. }
                | ForInPrepare { .. }
                | Runtime { function: RuntimeFunction::CloneObject | RuntimeFunction::CopyDataProperties, .. } => {
                    property_site(None)
                }
                Call { .. } | Construct { .. } | CallSpread { .. } | ConstructSpread { .. } | InstanceOf { .. } => {
                    next(&mut calls)
                }
                NewArray { .. } => next(&mut arrays),
                _ => 0,
            };
            Op::new(instruction, site)
        };
        let ops: Box<[Op]> = body.instructions.iter().map(&mut link).collect();
        // `body`'s own instructions and positions take about as much memory again as `ops`.
        let size = size_of_val(&*ops) * 2 + size_of_val(&*property_sites) + calls * size_of::<CallSite>();
        Ok(CodeBlock {
            ops,
            constants: constants.iter().map(|&value| Field::new(value)).collect(),
            functions: body.functions.iter().map(|_| Field::new(None)).collect(),
            property_sites: property_sites.into(),
            call_sites: (0..calls).map(|_| CallSite::default()).collect(),
            array_sites: (0..arrays).map(|_| ArraySite::default()).collect(),
            site_values: body.sites.iter().map(|_| Field::default()).collect(),
            _reservation: cx.allocator().reserve_external_unchecked(
                size + CODE_BLOCK_OVERHEAD + constants.len() * 32 + body.functions.len() * 200,
            ),
            body,
        })
    }

    #[inline(always)]
    pub fn constant(&self, constant: ConstantId) -> Value {
        self.constants[constant.index()].get()
    }

    /// The site of one of this code's property, global or for-in instructions.
    #[inline(always)]
    pub fn property_site(&self, op: &Op) -> &PropertySite {
        &self.property_sites[op.site_index()]
    }

    /// The site of one of this code's call or `instanceof` instructions.
    #[inline(always)]
    pub fn call_site(&self, op: &Op) -> &CallSite {
        &self.call_sites[op.site_index()]
    }

    #[inline(always)]
    pub fn array_site(&self, op: &Op) -> &ArraySite {
        &self.array_sites[op.site_index()]
    }
}
