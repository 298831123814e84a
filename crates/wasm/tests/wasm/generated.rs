//! Differential tests: seeded modules from `wasm-smith`, compared with the `wasmi` interpreter and between tiers.

use arbitrary::Unstructured;
use propfan_vm::Context;
use propfan_wasm::types::ValType;
use propfan_wasm::{Extern, Instance, Module, RawValue};
use wasmi::Val;

use crate::support::{self, Mode, take_error};

/// With `is_wasmi_compatible`, the module uses only features that `wasmi` supports.
fn generate_module(seed: u64, is_wasmi_compatible: bool) -> Option<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let entropy: Vec<u8> = (0..rng.usize(200..6000)).map(|_| rng.u8(..)).collect();
    let config = wasm_smith::Config {
        max_imports: 0,
        min_types: 1,
        min_funcs: 1,
        max_funcs: 6,
        max_type_size: 60,
        min_memories: 1,
        max_memories: 2,
        max_tables: 2,
        max_memory32_bytes: 1 << 17,
        max_memory64_bytes: 1 << 17,
        memory_max_size_required: true,
        max_table_elements: 100,
        table_max_size_required: true,
        max_data_segments: 1,
        max_element_segments: 1,
        max_instructions: 600,
        export_everything: true,
        canonicalize_nans: true,
        allow_start_export: false,
        disallow_traps: !is_wasmi_compatible || !seed.is_multiple_of(4),
        gc_enabled: !is_wasmi_compatible,
        exceptions_enabled: !is_wasmi_compatible,
        relaxed_simd_enabled: false,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        custom_page_sizes_enabled: false,
        compact_imports_enabled: false,
        ..Default::default()
    };
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&entropy)).ok()?;
    module.ensure_termination(200).ok()?;
    Some(module.to_bytes())
}

fn generate_arguments(seed: u64, types: &[ValType]) -> Option<Vec<RawValue>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let argument = |ty: &ValType| (!ty.is_reference()).then(|| rng.u128(..) >> [0, 100, 122][rng.usize(..3)]);
    types.iter().map(argument).collect()
}

/// Masks `bits` to the width of `ty`. A reference is reduced to whether it is null.
fn normalize_value(ty: ValType, bits: RawValue) -> RawValue {
    let bits = bits & RawValue::MAX >> (128 - ty.repr().bits());
    if ty.is_reference() { (bits == propfan_vm::Value::NULL.bits().into()).into() } else { bits }
}

fn normalize_wasmi_value(value: &Val) -> RawValue {
    match value {
        Val::I32(value) => (*value as u32).into(),
        Val::I64(value) => (*value as u64).into(),
        Val::F32(value) => value.to_bits().into(),
        Val::F64(value) => value.to_bits().into(),
        Val::V128(value) => value.as_u128(),
        Val::FuncRef(function) => function.is_null().into(),
        Val::ExternRef(reference) => reference.is_null().into(),
    }
}

#[derive(PartialEq, Debug)]
enum Observation {
    Values(Vec<RawValue>),
    Trap,
    /// The addresses and values of a memory's bytes that are not zero, and its size.
    Memory(Vec<(usize, u8)>, usize),
}

fn observe_memory(bytes: &[u8]) -> Observation {
    Observation::Memory(bytes.iter().copied().enumerate().filter(|&(_, byte)| byte != 0).collect(), bytes.len())
}

/// Calls every exported function, then records every global and memory. Returns `None` if a propfan limit was reached.
fn observe(cx: &Context, seed: u64, module: &Module) -> Option<Vec<Observation>> {
    let failure = || {
        let error = take_error(cx);
        assert!(!error.contains("Panic") && !error.contains("CompileError"), "seed {seed}: {error}");
        (!error.contains("Maximum call stack") && !error.contains("HeapLimit")).then_some(Observation::Trap)
    };
    let Ok(instance) = Instance::new(cx, module, &[]) else { return Some(vec![failure()?]) };
    let mut observations = Vec::new();
    for (_, export) in instance.exports() {
        if let Extern::Function(function) = export
            && let Some(mut values) = generate_arguments(seed, &function.signature().parameters)
        {
            values.resize(function.value_count(), 0);
            // SAFETY: `generate_arguments` succeeds only for numeric parameters, for which every bit pattern is valid.
            observations.push(match unsafe { function.call(cx, &mut values) } {
                Ok(()) => Observation::Values(
                    function
                        .signature()
                        .results
                        .iter()
                        .zip(values)
                        .map(|(&ty, bits)| normalize_value(ty, bits))
                        .collect(),
                ),
                Err(_) => failure()?,
            });
        }
    }
    observations.extend(instance.exports().filter_map(|(_, export)| match export {
        Extern::Global(global) => Some(Observation::Values(vec![normalize_value(global.ty.ty, global.get())])),
        Extern::Memory(exported) => Some(observe_memory(&exported.read(0, exported.byte_length() as u64).unwrap())),
        _ => None,
    }));
    Some(observations)
}

/// `ours` provides only the order and the types of the exports.
fn observe_in_wasmi(seed: u64, bytes: &[u8], ours: &Module) -> Option<Vec<Observation>> {
    let engine = wasmi::Engine::default();
    let (module, mut store) = (wasmi::Module::new(&engine, bytes).ok()?, wasmi::Store::new(&engine, ()));
    let Ok(instance) = wasmi::Instance::new(&mut store, &module, &[]) else { return Some(vec![Observation::Trap]) };
    let mut observations = Vec::new();
    for export in &ours.info().exports {
        let propfan_wasm::decode::Entity::Function(index) = export.entity else { continue };
        let signature = ours.info().functions[index].ty.signature();
        let Some(bits) = generate_arguments(seed, &signature.parameters) else { continue };
        let values = signature.parameters.iter().zip(bits).map(|(ty, bits)| match ty {
            ValType::I32 => Val::I32(bits as i32),
            ValType::I64 => Val::I64(bits as i64),
            ValType::F32 => Val::F32(wasmi::F32::from_bits(bits as u32)),
            ValType::F64 => Val::F64(wasmi::F64::from_bits(bits as u64)),
            _ => Val::V128(bits.into()),
        });
        let mut results = vec![Val::I32(0); signature.results.len()];
        observations.push(
            match instance.get_func(&store, &export.name)?.call(&mut store, &values.collect::<Vec<_>>(), &mut results) {
                Ok(()) => Observation::Values(results.iter().map(normalize_wasmi_value).collect()),
                Err(error) if error.as_trap_code() == Some(wasmi::TrapCode::StackOverflow) => return None,
                Err(error) => error.as_trap_code().map(|_| Observation::Trap)?,
            },
        );
    }
    observations.extend(ours.info().exports.iter().filter_map(|export| {
        match instance.get_export(&store, &export.name)? {
            wasmi::Extern::Global(global) => {
                Some(Observation::Values(vec![normalize_wasmi_value(&global.get(&store))]))
            }
            wasmi::Extern::Memory(exported) => Some(observe_memory(exported.data(&store))),
            _ => None,
        }
    }));
    Some(observations)
}

/// `PROPFAN_SEEDS` requests a longer run, as a count or as `FIRST..END`.
fn seeds() -> std::ops::Range<u64> {
    let text = std::env::var("PROPFAN_SEEDS").unwrap_or_else(|_| "300".to_owned());
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().unwrap()..end.parse().unwrap()
}

fn run_in_mode<R>(mode: Mode, bytes: &[u8], work: impl FnOnce(&Context, &Module) -> R) -> R {
    let options = propfan_vm::Options { max_heap: Some(64 << 20), ..support::options() };
    support::run(mode, options, |cx| {
        work(cx, &Module::new(cx, bytes.to_vec()).unwrap_or_else(|_| panic!("{}", take_error(cx))))
    })
}

/// Saves a failing module, and returns its path.
fn save_module(seed: u64, bytes: &[u8]) -> String {
    let path = format!("{}/seed-{seed}.wasm", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, bytes).unwrap();
    path
}

#[test]
fn generated_modules_agree_with_wasmi() {
    let mut compared = 0;
    for (seed, bytes) in seeds().filter_map(|seed| Some((seed, generate_module(seed, true)?))) {
        let mode = [Mode::Tiered, Mode::Optimized, Mode::Conservative][seed as usize % 3];
        let both = run_in_mode(mode, &bytes, |cx, module| {
            observe(cx, seed, module).zip(observe_in_wasmi(seed, &bytes, module))
        });
        if let Some((actual, expected)) = both {
            assert!(actual == expected, "{}:\n{actual:x?}, not\n{expected:x?}", save_module(seed, &bytes));
            compared += 1;
        }
    }
    println!("{compared} modules compared");
    assert!(compared * 10 > seeds().count() * 9);
}

#[test]
fn generated_modules_with_gc_and_exceptions_agree_between_tiers() {
    for (seed, bytes) in seeds().filter_map(|seed| Some((seed, generate_module(seed, false)?))) {
        let [conservative, optimized] = [Mode::Conservative, Mode::Optimized]
            .map(|mode| run_in_mode(mode, &bytes, |cx, module| observe(cx, seed, module)));
        assert!(
            conservative == optimized || conservative.is_none() || optimized.is_none(),
            "{}: {conservative:?} and {optimized:?}",
            save_module(seed, &bytes)
        );
    }
}
