//! Assigns ids to the functions and sources in a recording, and maps instructions to source locations. It holds no heap
//! cells.

use std::ops::Range;
use std::sync::Arc;

use propfan_codegen::define_index;
use propfan_codegen::graph::{Origin, SourceFrameId};
use propfan_codegen::index::Table;
use propfan_codegen::inspect::{Replay, SourceMap};
use propfan_vm::Code;
use propfan_vm::bytecode::{self, Body, FunctionKind, FunctionTemplate, Instruction, LineColumn};
use rustc_hash::FxHashMap;

use crate::recorder::{CodeOwner, CompilationId, Recording};
use crate::report::{Location, Tier};
use crate::wasm_text::{Module, fallback_function_name};

define_index!(pub FunctionId, "function");
define_index!(pub SourceId, "source");

pub enum Source {
    Script(Arc<bytecode::Source>),
    Wasm(Arc<Module>, usize),
}

impl Source {
    pub fn name(&self) -> String {
        match self {
            Source::Script(source) => source.name().into(),
            Source::Wasm(_, function) => fallback_function_name(*function),
        }
    }

    /// Returns the original source text, to which all locations refer.
    pub fn text(&self) -> String {
        let source = match self {
            Source::Script(source) => source.origin().original.as_ref().map_or(source, |(original, _)| original),
            Source::Wasm(module, function) => return module.listing(*function),
        };
        let text = source.lossy_slice(source.whole());
        match source.origin().added_lines as usize {
            0 => text,
            // The host has wrapped the file in a function.
            added => {
                text.splitn(added + 1, '\n').last().map_or("", |body| body.strip_suffix("\n}").unwrap_or(body)).into()
            }
        }
    }
}

enum Instructions {
    Bytecode(Arc<FunctionTemplate>, Arc<Body>),
    /// The offset of each operator.
    Wasm(Vec<u32>),
}

pub struct Function {
    pub name: String,
    /// `None` for a built-in or an engine activity.
    definition: Option<(SourceId, Instructions)>,
    /// The instruction range of each loop, sorted by start.
    pub loops: Vec<Range<u32>>,
}

impl Function {
    pub fn has_source(&self) -> bool {
        self.definition.is_some()
    }

    pub fn is_wasm(&self) -> bool {
        matches!(self.definition, Some((_, Instructions::Wasm(_))))
    }
}

/// An instruction of a function, or the whole function if `instruction` is `None`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodePosition {
    pub function: FunctionId,
    pub instruction: Option<u32>,
}

/// The heap-independent description of one compilation.
pub struct CompiledCode {
    /// The function of each frame in `map`. Empty for a wrapper.
    pub functions: Table<SourceFrameId, FunctionId>,
    pub map: Arc<SourceMap>,
    pub tier: Tier,
    pub size: usize,
    /// The loop header instruction, for an OSR compilation.
    pub osr_entry: Option<u32>,
    pub replay: Option<Arc<Replay>>,
}

impl CompiledCode {
    /// The outermost function, or `None` for a wrapper.
    pub fn function(&self) -> Option<FunctionId> {
        self.functions.values().first().copied()
    }

    pub fn position_of(&self, origin: Origin) -> CodePosition {
        CodePosition { function: self.functions[origin.frame], instruction: Some(origin.instruction) }
    }

    /// Returns the position of `origin`, followed by those of its inlined call sites, innermost first.
    pub fn inlined_positions(&self, origin: Origin) -> impl Iterator<Item = CodePosition> {
        self.map.with_callers(origin).map(|origin| self.position_of(origin))
    }
}

/// Templates, modules and sources are identified by address, which is unique because the catalog keeps them alive.
#[derive(PartialEq, Eq, Hash)]
enum FunctionKey {
    Script(usize),
    Wasm(usize, usize),
    Engine(String),
}

#[derive(Default)]
pub struct Catalog {
    pub functions: Table<FunctionId, Function>,
    pub sources: Table<SourceId, Source>,
    pub compilations: Table<CompilationId, CompiledCode>,
    function_ids: FxHashMap<FunctionKey, FunctionId>,
    source_ids: FxHashMap<usize, SourceId>,
}

pub fn display_name(template: &FunctionTemplate) -> String {
    let wraps_file = template.source.origin().added_lines > 0 && template.span.start == 0;
    match (template.kind, template.descriptive_name()) {
        (kind, _) if wraps_file || matches!(kind, FunctionKind::Script | FunctionKind::Module) => "(top level)".into(),
        (_, name) if name.is_empty() => "(anonymous)".into(),
        (_, name) => name,
    }
}

impl Catalog {
    pub fn new(recording: &Recording) -> Catalog {
        let mut catalog = Catalog::default();
        for compilation in recording.compilations.values() {
            let map = compilation.metadata.source_map.clone().unwrap_or_default();
            let functions = match &compilation.owner {
                CodeOwner::Script(frames) => frames.iter().map(|&code| catalog.intern_script(code)).collect(),
                CodeOwner::Wasm(module) => {
                    map.frames.values().iter().map(|frame| catalog.intern_wasm(module, frame.function)).collect()
                }
                CodeOwner::RegExp(text) => [catalog.intern_engine_function(text.clone())].into_iter().collect(),
                CodeOwner::WasmWrapper => Table::new(),
            };
            let (tier, size, entry) = (compilation.tier, compilation.addresses.len(), compilation.osr_entry);
            catalog.compilations.push(CompiledCode {
                functions,
                map,
                tier,
                size,
                osr_entry: entry,
                replay: compilation.replay.clone(),
            });
        }
        catalog
    }

    fn intern(&mut self, key: FunctionKey, make: impl FnOnce(&mut Self) -> Function) -> FunctionId {
        self.function_ids.get(&key).copied().unwrap_or_else(|| {
            let function = make(self);
            *self.function_ids.entry(key).or_insert(self.functions.push(function))
        })
    }

    pub fn intern_script(&mut self, code: Code) -> FunctionId {
        let (template, body) = (code.template(), &code.code_block().body);
        if code.is_builtin() {
            return self.intern_engine_function(display_name(template));
        }
        self.intern(FunctionKey::Script(Arc::as_ptr(template).addr()), |catalog| {
            let add_source = || catalog.sources.push(Source::Script(template.source.clone()));
            let source = *catalog.source_ids.entry(Arc::as_ptr(&template.source).addr()).or_insert_with(add_source);
            let loops = body.instructions.iter().zip(0..).filter_map(|(instruction, header)| match instruction {
                Instruction::LoopHeader { back_edge } => Some(header..back_edge.0 + 1),
                _ => None,
            });
            let definition = Some((source, Instructions::Bytecode(template.clone(), body.clone())));
            Function { name: display_name(template), definition, loops: loops.collect() }
        })
    }

    fn intern_wasm(&mut self, module: &Arc<Module>, index: usize) -> FunctionId {
        self.intern(FunctionKey::Wasm(Arc::as_ptr(module).addr(), index), |catalog| {
            let (source, (offsets, loops)) =
                (catalog.sources.push(Source::Wasm(module.clone(), index)), module.scan_offsets(index));
            Function {
                name: module.function_name(index),
                definition: Some((source, Instructions::Wasm(offsets))),
                loops,
            }
        })
    }

    /// Interns a function without source: a built-in, a regular expression or an engine activity.
    pub fn intern_engine_function(&mut self, name: String) -> FunctionId {
        self.intern(FunctionKey::Engine(name.clone()), |_| Function { name, definition: None, loops: Vec::new() })
    }

    pub fn location(&self, CodePosition { function, instruction }: CodePosition) -> Option<Location> {
        let (source, instructions) = self.functions[function].definition.as_ref()?;
        let LineColumn { line, column } = match instructions {
            Instructions::Bytecode(template, body) => template
                .source
                .line_column(instruction.map_or(template.span.start, |pc| body.position(bytecode::Pc(pc)))),
            Instructions::Wasm(offsets) => {
                let operators = instruction.map_or(0, |offset| offsets.partition_point(|&start| start <= offset));
                LineColumn { line: operators as u32 + 1, column: 1 }
            }
        };
        Some(Location { source: source.index(), line, column })
    }

    pub fn start_location(&self, function: FunctionId) -> Option<Location> {
        self.location(CodePosition { function, instruction: None })
    }
}
