//! The `wasm:js-string` built-ins and imported string constants, which compile options enable per module.
//!
//! <https://webassembly.github.io/spec/js-api/#builtins>

use std::cmp::Ordering;

use propfan_codegen::machine::MemType;
use propfan_vm::{Completion, Context, Intrinsic, JsString, Value};

use super::idl;
use crate::abi::RawValue;
use crate::decode::{Entity, Import, ModuleInfo};
use crate::runtime::{Aggregate, Extern, Failure, Function, Global, Store, reference_from_raw};
use crate::trap::Trap;
use crate::types::{Abstract, Composite, Field, HeapType, RefType, Signature, TypePointer, ValType};

const BUILTINS_MODULE: &str = "wasm:js-string";
const STRING: ValType = ValType::Ref(RefType { nullable: false, heap: HeapType::Abstract(Abstract::Extern) });

/// Selects the imports that the engine provides instead of the import object.
#[derive(Clone, Default)]
pub struct CompileOptions {
    has_builtins: bool,
    constants_module: Option<String>,
}

/// The arguments of a built-in call.
struct Operands<'a>(&'a Context, &'a [RawValue]);

impl Operands<'_> {
    fn value(&self, position: usize) -> Value {
        // SAFETY: each built-in calls this only for an index at which its signature has a reference type.
        unsafe { reference_from_raw(self.1[position]) }
    }

    fn string(&self, position: usize) -> Result<JsString, Trap> {
        self.value(position).as_string().ok_or(Trap::CastFailure)
    }

    fn array(&self, position: usize) -> Result<Aggregate, Trap> {
        self.value(position).downcast().ok_or(Trap::NullReference)
    }

    fn index(&self, position: usize) -> usize {
        self.1[position] as u32 as usize
    }

    /// Returns the code unit of operand 0 (a string) at operand 1 (an index) plus `offset`.
    fn code_unit(&self, offset: usize) -> Result<Option<u16>, Trap> {
        Ok(self.string(0)?.units(self.0).get(self.index(1) + offset))
    }
}

type Builtin = fn(&Operands) -> Result<RawValue, Failure>;

fn string(string: JsString) -> Result<RawValue, Failure> {
    Ok(Value::from(string).bits().into())
}

/// The name, signature and implementation of each built-in. A signature has one letter per parameter and a last one for
/// the result: `i` is an i32, `e` an externref, `s` a non-null externref, and `a` an array of i16.
const BUILTINS: &[(&str, &str, Builtin)] = &[
    ("cast", "es", |it| string(it.string(0)?)),
    ("test", "ei", |it| Ok(it.value(0).is_string().into())),
    ("fromCharCodeArray", "aiis", from_array),
    ("intoCharCodeArray", "eaii", into_array),
    ("fromCharCode", "is", |it| string(JsString::from_unit(it.0, it.index(0) as u16))),
    ("fromCodePoint", "is", from_code_point),
    ("charCodeAt", "eii", |it| Ok(it.code_unit(0)?.ok_or(Trap::StringOutOfBounds)?.into())),
    ("codePointAt", "eii", code_point_at),
    ("length", "ei", |it| Ok(it.string(0)?.len() as RawValue)),
    ("concat", "ees", |it| string(it.string(0)?.concat(it.0, it.string(1)?)?)),
    ("substring", "eiis", substring),
    ("equals", "eei", equals),
    ("compare", "eei", |it| {
        let order: Ordering = it.string(0)?.units(it.0).iter().cmp(it.string(1)?.units(it.0).iter());
        Ok(order as i32 as RawValue)
    }),
];

fn from_array(operands: &Operands) -> Result<RawValue, Failure> {
    let (array, count) =
        (operands.array(0)?, operands.index(2).checked_sub(operands.index(1)).ok_or(Trap::ArrayOutOfBounds)?);
    let bytes = array.elements(operands.index(1) as u64, count as u64)?;
    JsString::check_length(operands.0, count)?;
    let units: Vec<u16> = bytes.chunks(2).map(|unit| u16::from_le_bytes([unit[0].get(), unit[1].get()])).collect();
    string(JsString::from_utf16(operands.0, &units))
}

fn into_array(operands: &Operands) -> Result<RawValue, Failure> {
    let (array, text) = (operands.array(1)?, operands.string(0)?);
    let units = text.units(operands.0);
    let bytes = array.elements(operands.index(2) as u64, text.len() as u64)?;
    bytes.iter().zip(units.iter().flat_map(u16::to_le_bytes)).for_each(|(to, byte)| to.set(byte));
    Ok(text.len() as RawValue)
}

fn from_code_point(operands: &Operands) -> Result<RawValue, Failure> {
    string(match u16::try_from(operands.index(0)) {
        Ok(unit) => JsString::from_unit(operands.0, unit),
        Err(_) => JsString::from_utf16(
            operands.0,
            char::from_u32(operands.index(0) as u32).ok_or(Trap::InvalidCodePoint)?.encode_utf16(&mut [0; 2]),
        ),
    })
}

fn code_point_at(operands: &Operands) -> Result<RawValue, Failure> {
    let first = operands.code_unit(0)?.ok_or(Trap::StringOutOfBounds)?;
    Ok(char::decode_utf16(std::iter::once(first).chain(operands.code_unit(1)?))
        .next()
        .and_then(Result::ok)
        .map_or(first.into(), RawValue::from))
}

fn substring(operands: &Operands) -> Result<RawValue, Failure> {
    let text = operands.string(0)?;
    let end = operands.index(2).min(text.len());
    string(text.slice(operands.0, operands.index(1).min(end)..end))
}

fn equals(operands: &Operands) -> Result<RawValue, Failure> {
    (0..2)
        .filter(|&position| !operands.value(position).is_null())
        .try_for_each(|position| operands.string(position).map(drop))?;
    Ok(operands.value(0).strictly_equals(operands.0, operands.value(1)).into())
}

fn call_builtin(cx: &Context, function: Function, values: &mut [RawValue]) -> Completion<()> {
    let (.., builtin) = BUILTINS[function.host_data().as_int().unwrap_or(0) as usize];
    values[0] = builtin(&Operands(cx, values)).or_else(|failure| Store::of(cx).throw_failure(failure))?;
    Ok(())
}

fn builtin_type(cx: &Context, kinds: &str) -> TypePointer {
    let store = Store::of(cx);
    let units = store.intern_type(Composite::Array(Field {
        ty: ValType::I32,
        storage: MemType::U16,
        mutable: true,
        offset: 0,
    }));
    let mut types = kinds.chars().map(|kind| match kind {
        'i' => ValType::I32,
        's' => STRING,
        'a' => ValType::Ref(RefType { nullable: true, heap: HeapType::Defined(units.id) }),
        _ => ValType::Ref(RefType::nullable(Abstract::Extern)),
    });
    let results = types.next_back().into_iter().collect();
    store.intern_function_type(Signature { parameters: types.collect(), results })
}

impl CompileOptions {
    pub(crate) fn read(cx: &Context, options: Value) -> Completion<Self> {
        let mut has_builtins = false;
        if let Some(names) = idl::get_member(cx, options, "builtins")? {
            for name in idl::to_sequence(cx, names)?.iter() {
                has_builtins |= name.to_js_string(cx)?.to_string_lossy() == "js-string";
            }
        }
        let module = idl::get_member(cx, options, "importedStringConstants")?.filter(|name| !name.is_null());
        Ok(Self {
            has_builtins,
            constants_module: module.map(|name| name.to_js_string(cx)).transpose()?.map(JsString::to_string_lossy),
        })
    }

    fn is_constant(&self, import: &Import) -> bool {
        self.constants_module.as_deref() == Some(&import.module)
    }

    /// Returns the index in [`BUILTINS`] of the built-in that `import` names.
    fn find_builtin(&self, import: &Import) -> Option<usize> {
        BUILTINS
            .iter()
            .position(|(name, ..)| self.has_builtins && &*import.module == BUILTINS_MODULE && *name == &*import.name)
    }

    pub(crate) fn provides_import(&self, import: &Import) -> bool {
        self.is_constant(import) || self.find_builtin(import).is_some()
    }

    /// Throws a `CompileError` if an import that the engine provides is declared with the wrong type.
    pub(crate) fn validate(&self, cx: &Context, module: &ModuleInfo) -> Completion<()> {
        let has_expected_type = |import: &Import| match (import.entity, self.find_builtin(import)) {
            (Entity::Global(index), _) if self.is_constant(import) => {
                let global = module.globals[index].ty;
                !global.mutable && Store::of(cx).types.borrow().is_subtype(STRING, global.ty)
            }
            (Entity::Function(index), Some(position)) => {
                module.functions[index].ty.id == builtin_type(cx, BUILTINS[position].1).id
            }
            _ => false,
        };
        let mismatch = module.imports.iter().find(|import| self.provides_import(import) && !has_expected_type(import));
        mismatch.map_or(Ok(()), |import| {
            cx.throw_error(Intrinsic::WasmCompileError, &format!("{import} has the wrong type"))
        })
    }

    /// Returns the value of `import` if the engine provides it. `module` must have passed [`Self::validate`].
    pub(crate) fn provide_import(
        &self,
        cx: &Context,
        module: &ModuleInfo,
        import: &Import,
    ) -> Completion<Option<Extern>> {
        Ok(match (import.entity, self.find_builtin(import)) {
            (Entity::Global(index), _) if self.is_constant(import) => {
                let text = Value::from(JsString::new(cx, &import.name));
                // SAFETY: `validate` checked that the global's type is a supertype of `(ref extern)`, and `text` is a
                // string.
                Some(Extern::Global(unsafe { Global::new(cx, module.globals[index].ty, text.bits().into()) }))
            }
            (Entity::Function(index), Some(position)) => {
                let ty = builtin_type(cx, BUILTINS[position].1);
                Some(Extern::Function(Function::new_host(cx, ty, index, call_builtin, Value::int(position as i32))?))
            }
            _ => None,
        })
    }
}
